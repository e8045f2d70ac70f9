"""A function of another package with some arguments, and how its kernel fares."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw

COUNT = 12
"""Elements in each array."""


class Case(NamedTuple):
    function: Callable[..., Any]
    args: tuple
    kwargs: dict
    expected: Any
    """The plain function's result."""
    check_gradient: Callable[[lw.Kernel], None]
    tolerance: float = 1e-7


def leaves(result):
    """The arrays of a result, whatever holds them."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    if result is None:
        return []
    return [np.asarray(result.detach() if hasattr(result, "detach") else result)]


def assert_close(actual, expected, tolerance):
    """Each element agrees to the tolerance, or to a thousandth of it beside the largest one."""
    for ours, theirs in zip(leaves(actual), leaves(expected), strict=True):
        theirs = theirs.astype(complex)
        if ours.dtype.kind != "c":
            # Python's fractional power of a negative float is complex, where an array's is NaN.
            theirs = np.where(theirs.imag == 0, theirs, np.nan)
        floor = 1e-3 * tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, np.broadcast_to(theirs, ours.shape), tolerance, floor)


def attempt(case):
    """One of "runs", "refused" and "wrong", and the reason for the last two."""
    try:
        kernel = lw.kernel(case.function)
        result = kernel(*case.args, **case.kwargs)
        if leaves(result)[0].ndim < leaves(case.expected)[0].ndim:
            # It reduces, which the calls on single numbers could not show.
            whole = case.function(*case.args, **case.kwargs)
            shapes = [[x.shape for x in leaves(each)] for each in (result, whole)]
            assert shapes[0] == shapes[1], f"Not equal to the plain function's shapes: {shapes}"
            assert_close(result, whole, case.tolerance)
        else:
            assert_close(result, case.expected, case.tolerance)
            case.check_gradient(kernel)
    except Exception as error:
        is_wrong = isinstance(error, AssertionError) and "Not equal to" in str(error)
        return "wrong" if is_wrong else "refused", f"{type(error).__name__}: {error}"
    return "runs", ""
