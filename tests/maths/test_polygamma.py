"""polygamma at low, middle and high orders of both parities."""

import functools
import math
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
)
from tools.accuracy.points.gamma import polygamma_zeros

pytestmark = pytest.mark.parametrize("dtype", FLOATS)
each_order = pytest.mark.parametrize("n", [2, 3, 8, 19, 20])
BOUNDS = {"float32": 4, "float64": 16}


def of_order(n: int):
    return functools.partial(lw.polygamma, n)


def assert_accurate(n: int, x: np.ndarray, least_size: float = 0.0) -> None:
    exact = functools.partial(mp.psi, n)
    assert_within(BOUNDS[x.dtype.name], of_order(n), exact, x, least_size)


def test_first_orders_are_digamma_and_trigamma(dtype: str) -> None:
    x = np.linspace(-6, 6, 97, dtype=dtype)
    np.testing.assert_array_equal(lw.polygamma(0, x), lw.digamma(x))
    np.testing.assert_array_equal(lw.polygamma(1, x), lw.trigamma(x))


@each_order
def test_special_values(n: int, dtype: str) -> None:
    poles = [(x, inf if n % 2 else nan) for x in (-1.0, -2.0, -37.0, float(np.finfo(dtype).min))]
    sign = 1.0 if n % 2 else -1.0
    ends = [(0.0, sign * inf), (-0.0, inf), (inf, sign * 0.0), (-inf, nan), (nan, nan)]
    assert_exact(of_order(n), [*poles, *ends], dtype)


@each_order
def test_where_the_direct_terms_give_way_to_the_series(n: int, dtype: str) -> None:
    assert_accurate(n, np.geomspace(0.2, 70, 60).astype(dtype))


@each_order
def test_overflow_and_underflow_come_no_sooner_than_the_results(n: int, dtype: str) -> None:
    info = np.finfo(dtype)
    overflow = float(mp.root(mp.factorial(n) / float(info.max), n + 1))
    edge = [*neighbours([overflow], dtype), *(overflow * np.linspace(0.99, 1.1, 9))]
    small = np.array([*edge, info.smallest_subnormal], dtype)
    assert_accurate(n, np.concatenate([small, -small]))
    last = math.factorial(n - 1) ** (1 / n) * float(info.smallest_subnormal) ** (-1 / n)
    large = last * np.exp2(np.linspace(-150, 3, 40) / n)
    assert_accurate(n, np.array([*large, info.max], dtype))


@each_order
def test_negative_arguments(n: int, dtype: str) -> None:
    x = neighbours([-0.25, -0.5, -1.0, -1.75, -3.5, -6.0, -20.5, -99.1], dtype, reach=1)
    assert_accurate(n, x[x != np.rint(x)])


@pytest.mark.parametrize("n", [2, 8, 14, 20])
def test_beside_the_zeros_of_even_orders(n: int, dtype: str) -> None:
    assert_accurate(n, neighbours(polygamma_zeros(n), dtype, reach=2), int(dtype == "float64"))


def test_derivatives_reach_beyond_the_highest_order(dtype: str) -> None:
    derivative = lw.kernel(lambda x: lw.polygamma(20, x))
    for _ in range(12):
        derivative = lw.grad(derivative)
    x = np.array([1.0, 2.5, 9.0, 15.0, 33.0, 150.0, -4.5], dtype)
    assert_within(BOUNDS[dtype], derivative, functools.partial(mp.psi, 32), x)


def test_rare_lanes_leave_the_others_alone(dtype: str) -> None:
    usual = np.linspace(0.01, 20, 100, dtype=dtype)
    assert_lanes_independent(of_order(3), usual, [-2.5, 0.0, -4.0, nan, inf, -inf])
