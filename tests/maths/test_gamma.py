"""lgamma, digamma and trigamma: poles, zeros, thresholds and the ends of the range."""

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
from tools.accuracy.points.gamma import DIGAMMA_ROOT, lgamma_zeros

pytestmark = pytest.mark.parametrize("dtype", FLOATS)

EXACT = {
    "lgamma": lambda x: mp.loggamma(x).real,
    "digamma": lambda x: mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * cotpi(x),
    "trigamma": lambda x: mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x),
}
each_function = pytest.mark.parametrize("name", EXACT)


def cotpi(x):
    return mp.cospi(x) / mp.sinpi(x)


def assert_accurate(name: str, x: np.ndarray) -> None:
    """The bound holds away from the poles. float64 has an absolute one beside negative zeros."""
    dtype = x.dtype.name
    for side, least_size in [(x > 0, 0), ((x < 0) & (x != np.rint(x)), int(dtype == "float64"))]:
        if side.any():
            assert_within(bound(dtype), getattr(lw, name), EXACT[name], x[side], least_size)


def test_special_values(dtype: str) -> None:
    poles = [-1.0, -2.0, -3.0, -37.0, -(2.0**23), -(2.0**60), float(np.finfo(dtype).min)]
    infinite = [(x, inf) for x in (0.0, -0.0, *poles)]
    assert_exact(lw.lgamma, [*infinite, (inf, inf), (-inf, inf), (nan, nan)], dtype)
    assert_exact(lw.lgamma, [(1.0, 0.0), (2.0, 0.0)], dtype)
    undefined = [(x, nan) for x in (*poles, -inf, nan)]
    assert_exact(lw.digamma, [(0.0, -inf), (-0.0, inf), (inf, inf), *undefined], dtype)
    assert_exact(lw.trigamma, [*infinite, (inf, 0.0), (-inf, nan), (nan, nan)], dtype)


@each_function
def test_both_sides_of_each_threshold_and_positive_zero(name: str, dtype: str) -> None:
    x = neighbours([0.25, 0.5, 0.75, 1.0, DIGAMMA_ROOT, 2.0, 2.25, 3.0], dtype)
    assert_accurate(name, np.concatenate([x, -x]))


@each_function
def test_tiny_arguments_and_overflow_beside_zero(name: str, dtype: str) -> None:
    info = np.finfo(dtype)
    edges = [float(info.smallest_normal), 1 / float(info.max), float(info.max) ** -0.5]
    spread = np.geomspace(float(info.smallest_subnormal), 0.1, 40).astype(dtype)
    x = np.concatenate([spread, neighbours([*edges, edges[-1] / 2], dtype)])
    assert_accurate(name, np.concatenate([x, -x]))


@each_function
def test_huge_arguments(name: str, dtype: str) -> None:
    largest = float(np.finfo(dtype).max)
    overflow = float(mp.findroot(lambda t: t * (mp.log(t * largest) - 1) - 1, 0.005)) * largest
    x = [*np.geomspace(10, largest / 2, 60), *neighbours([overflow], dtype), largest]
    assert_accurate(name, np.array(x, dtype))


@each_function
def test_beside_the_negative_poles(name: str, dtype: str) -> None:
    last = 1 / float(np.finfo(dtype).eps)
    assert_accurate(name, neighbours([-1, -2, -3, -7, -18, -100, -12345, -last / 8, -last], dtype))


def test_lgamma_beside_its_negative_zeros(dtype: str) -> None:
    assert_accurate("lgamma", neighbours(lgamma_zeros(), dtype))


def test_digamma_beside_its_negative_zeros(dtype: str) -> None:
    brackets = [(-k - 0.95, -k - 0.5) for k in (*range(12), 100, 1000, 54321)]
    zeros = [
        float(mp.findroot(EXACT["digamma"], ends, solver="anderson", verify=False))
        for ends in brackets
    ]
    assert_accurate("digamma", neighbours(zeros, dtype))


@each_function
def test_rare_lanes_leave_the_others_alone(name: str, dtype: str) -> None:
    others = [-2.5, 0.0, -4.0, nan, inf, float(np.finfo(dtype).smallest_subnormal), -1e6 - 0.25]
    assert_lanes_independent(getattr(lw, name), np.linspace(0.01, 20, 100, dtype=dtype), others)
