"""A function of another package with some arguments, and how its kernel fares."""

import importlib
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


def _check_whole_gradient(case, kernel):
    """That of each result's sum by the first array, against central differences in each element.

    `lw.grad` takes no kernel that reduces, so this one goes through PyTorch.
    """
    torch = importlib.import_module("torch")
    given = {**dict(enumerate(case.args)), **case.kwargs}
    which = next(key for key, x in given.items() if isinstance(x, np.ndarray))
    x = given[which]

    def sums(step):
        moved = given | {which: x + step}
        results = case.function(*[moved.pop(i) for i in range(len(case.args))], **moved)
        return np.array([y.sum() for y in leaves(results)])

    def slopes(h):
        return np.array([sums(step) - sums(-step) for step in np.diag(h * x)]).T / (2 * h * x)

    wide, narrow, sizes = slopes(1e-4), slopes(1e-5), abs(sums(0))[:, None]
    smooth = np.isclose(wide, narrow, 1e-5, 0) & (abs(narrow * x) > 1e-4 * sizes)
    tensors = {k: torch.tensor(y) if isinstance(y, np.ndarray) else y for k, y in given.items()}
    leaf = tensors[which].requires_grad_()
    results = kernel(*[tensors.pop(i) for i in range(len(case.args))], **tensors)
    found = [
        torch.autograd.grad(y.sum(), leaf, retain_graph=True, materialize_grads=True)[0].numpy()
        for y in (results if isinstance(results, tuple) else [results])
    ]
    assert_close(np.array(found)[smooth], narrow[smooth], 1e-3)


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
            _check_whole_gradient(case, kernel)
        else:
            assert_close(result, case.expected, case.tolerance)
            case.check_gradient(kernel)
    except Exception as error:
        is_wrong = isinstance(error, AssertionError) and "Not equal to" in str(error)
        return "wrong" if is_wrong else "refused", f"{type(error).__name__}: {error}"
    return "runs", ""
