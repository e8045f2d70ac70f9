"""Checks of one-argument built-ins against mpmath, for the tests of the special functions."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from mpmath import mp

Function = Callable[[Any], Any]
FLOATS = ("float32", "float64")


def bound(dtype: str) -> int:
    """The ULP allowed to every special function but polygamma."""
    return 2 if dtype == "float32" else 4


def assert_within(
    ulps: float, function: Function, exact: Function, x: np.ndarray, least_size: float = 0.0
) -> None:
    """Each result is that near the exact value, or is infinite where that value overflows.

    A value below `least_size` has the ULP of that size.
    """
    info = np.finfo(x.dtype)
    results = function(x)
    assert results.dtype == x.dtype
    assert x.size
    with mp.workprec(192):
        for argument, result in zip(x.tolist(), results.tolist(), strict=True):
            expected = exact(mp.mpf(argument))
            if abs(expected) > float(info.max):
                assert result == mp.sign(expected) * mp.inf, argument
                continue
            size = max(abs(expected), least_size, float(info.smallest_normal))
            error = abs(result - expected) / mp.ldexp(1, mp.frexp(size)[1] - info.nmant - 1)
            assert error <= ulps, f"{float(error):.2f} ULP at {argument!r}"


def assert_exact(function: Function, pairs: Iterable[tuple[float, float]], dtype: str) -> None:
    """Each input gives exactly its paired result, with the sign of a zero."""
    x, expected = np.array(list(pairs), dtype).T
    assert list(map(repr, function(x).tolist())) == list(map(repr, expected.tolist()))


def assert_lanes_independent(function: Function, usual: np.ndarray, others: list[float]) -> None:
    """Inputs that take a rare path change neither their neighbours' bits nor their own."""
    expected, mixed = function(usual), usual.copy()
    for place, other in zip(range(1, len(usual), 11), others, strict=False):
        mixed[place] = other
        expected[place] = function(mixed[place : place + 1])[0]
    np.testing.assert_array_equal(function(mixed), expected)
