"""erf, erfc, ndtr and erfinv: special values, thresholds and the far tails."""

from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from tests.support.floats import neighbours
from tests.support.special_functions import (
    FLOATS,
    assert_exact,
    assert_lanes_independent,
    assert_within,
    bound,
)

pytestmark = pytest.mark.parametrize("dtype", FLOATS)


def test_special_values(dtype: str) -> None:
    huge = float(np.finfo(dtype).max)
    ends = [(inf, 1.0), (huge, 1.0), (-huge, -1.0), (-inf, -1.0), (nan, nan)]
    assert_exact(lw.erf, [(0.0, 0.0), (-0.0, -0.0), (6.0, 1.0), *ends], dtype)
    assert_exact(lw.erfc, [(0.0, 1.0), (-0.0, 1.0), *((x, 1 - y) for x, y in ends)], dtype)
    assert_exact(lw.ndtr, [(0.0, 0.5), (-0.0, 0.5), *((x, (1 + y) / 2) for x, y in ends)], dtype)
    outside = [(x, nan) for x in (1 + float(np.finfo(dtype).eps), -2.0, huge, inf, -inf, nan)]
    assert_exact(lw.erfinv, [(0.0, 0.0), (-0.0, -0.0), (1.0, inf), (-1.0, -inf), *outside], dtype)


def test_small_arguments_keep_their_digits(dtype: str) -> None:
    x = np.geomspace(float(np.finfo(dtype).smallest_subnormal), 0.5, 120).astype(dtype)
    assert_within(bound(dtype), lw.erf, mp.erf, -x)
    assert_within(bound(dtype), lw.erfinv, mp.erfinv, x)


def test_both_sides_of_each_threshold(dtype: str) -> None:
    assert_within(bound(dtype), lw.erf, mp.erf, neighbours([1.0, -1.0, 4.0, 6.0], dtype))
    assert_within(bound(dtype), lw.erfinv, mp.erfinv, neighbours([0.999, -0.999], dtype))


def test_tails_underflow_gradually(dtype: str) -> None:
    """From a few units out, through the subnormals, to beyond the last non-zero result."""
    last = np.sqrt(-np.log(float(np.finfo(dtype).smallest_subnormal)))
    x = last * np.concatenate([np.linspace(0.1, 0.9, 100), np.linspace(0.9, 1.02, 200)])
    assert_within(bound(dtype), lw.erfc, mp.erfc, x.astype(dtype))
    assert_within(bound(dtype), lw.ndtr, mp.ncdf, (-np.sqrt(2) * x).astype(dtype))


def test_inverse_up_to_the_last_float_below_one(dtype: str) -> None:
    x = (1 - np.geomspace(float(np.finfo(dtype).epsneg), 0.5, 100)).astype(dtype)
    assert_within(bound(dtype), lw.erfinv, mp.erfinv, np.concatenate([x, -x[::7]]))


def test_results_stay_in_range(dtype: str) -> None:
    x = np.concatenate([np.geomspace(1e-20, 1, 20_000), np.linspace(1, 45, 200_000)]).astype(dtype)
    assert lw.erf(x).max() == 1
    assert (lw.erfc(x).min(), lw.erfc(x).max(), lw.erfc(-x).max()) == (0, 1, 2)
    assert (lw.ndtr(-x).min(), lw.ndtr(-x).max(), lw.ndtr(x).max()) == (0, 0.5, 1)


def test_rare_lanes_leave_the_others_alone(dtype: str) -> None:
    usual = np.linspace(-0.99, 0.99, 100, dtype=dtype)
    assert_lanes_independent(lw.erfinv, usual, [0.9999, -1.0, 7.0, nan, -0.999999])
