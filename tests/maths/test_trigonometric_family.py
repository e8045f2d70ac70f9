"""Special values, hard angles and edges of the trigonometric and hyperbolic functions."""

import itertools
import math

import numpy as np
import pytest

import lanewise as lw
from tests.support.elementary import assert_accurate
from tests.support.floats import every_binade, neighbours, special_values
from tests.support.libraries import assert_same_bits
from tools.accuracy.points.trigonometric import hardest_angles

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])

CIRCULAR = ["sin", "cos", "tan"]
ODD = ["sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh"]
EVEN = ["cos", "cosh"]
UNARY = [*ODD, *EVEN, "acos", "acosh"]


def usual_values(dtype):
    return np.random.default_rng(0).uniform(-3, 3, 512).astype(dtype)


@pytest.mark.parametrize("name", UNARY)
def test_special_values(name, dtype):
    assert_accurate(name, special_values(dtype))


@pytest.mark.parametrize("name", UNARY)
def test_every_binade(name, dtype):
    assert_accurate(name, every_binade(dtype))


@pytest.mark.parametrize("name", [*ODD, *EVEN])
def test_symmetry_is_exact(name, dtype):
    x = np.concatenate([usual_values(dtype), every_binade(dtype)])
    function = getattr(lw, name)
    assert_same_bits(function(-x), -function(x) if name in ODD else function(x))


@pytest.mark.parametrize("name", UNARY)
def test_a_rare_element_leaves_its_neighbours_alone(name, dtype):
    function, usual = getattr(lw, name), usual_values(dtype)
    unusual = special_values(dtype)
    places = 13 * np.arange(len(unusual))
    mixed, expected = usual.copy(), function(usual)
    mixed[places] = unusual
    expected[places] = [function(np.full(1, value))[0] for value in unusual]
    assert_same_bits(function(mixed), expected)


@pytest.mark.parametrize("name", CIRCULAR)
def test_angles_nearest_to_a_quarter_turn_at_every_exponent(name, dtype):
    assert_accurate(name, hardest_angles(np.dtype(dtype).name).astype(dtype))


def test_the_hard_angles_include_the_known_worst_case(dtype):
    worst = {np.float32: math.ldexp(16367173, 72), np.float64: math.ldexp(6381956970095103, 797)}
    assert worst[dtype] in hardest_angles(np.dtype(dtype).name)


@pytest.mark.parametrize("name", CIRCULAR)
def test_both_sides_of_every_octant(name, dtype):
    eighths = np.array([start + k for start in (1, 2**16, 2**17, 2**39) for k in range(16)])
    assert_accurate(name, neighbours(eighths * math.pi / 4, dtype))


@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_finite_up_to_the_true_overflow(name, dtype):
    exp_overflows = math.log(np.finfo(dtype).max)
    edges = neighbours([exp_overflows, exp_overflows + math.log(2)], dtype)
    across = np.linspace(exp_overflows - 4, exp_overflows + 2, 200).astype(dtype)
    assert_accurate(name, np.concatenate([edges, -edges, across]))


@pytest.mark.parametrize("name", ["sinh", "cosh", "tanh"])
def test_both_sides_of_every_step_of_the_reduction(name, dtype):
    assert_accurate(name, neighbours(np.arange(1, 140) * math.log(2) / 4, dtype))


@pytest.mark.parametrize("name", ["asin", "acos", "atanh", "acosh"])
def test_approach_to_the_ends_of_the_domain_from_both_sides(name, dtype):
    gaps = every_binade(dtype)
    gaps = gaps[(gaps < 1) & (gaps > np.finfo(dtype).eps / 4)]
    assert_accurate(name, np.concatenate([1 - gaps, 1 + gaps, gaps - 1, -1 - gaps]))


def test_tanh_reaches_one_and_never_passes_it(dtype):
    values = lw.tanh(np.linspace(5, 40, 20_000).astype(dtype))
    assert values.max() == values[-1] == 1
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_peak_never_passes_one(name, dtype):
    peaks = neighbours(np.arange(1, 2000) * math.pi / 2, dtype)
    assert np.abs(getattr(lw, name)(peaks)).max() == 1


def test_atan2_of_every_pair_of_special_values(dtype):
    assert_accurate("atan2", *np.array(list(itertools.product(special_values(dtype), repeat=2))).T)


@pytest.mark.parametrize("slope", [1.0, 0.73, 0.41, -0.73, 1e-9])
def test_atan2_at_every_distance_from_the_origin(slope, dtype):
    long = every_binade(dtype)
    short = (long * slope).astype(dtype)
    assert_accurate("atan2", np.concatenate([short, long]), np.concatenate([long, short]))


@pytest.mark.parametrize("x", [1e-30, 3.0, 5e9, 1e38, -3.0])
def test_atan2_at_every_slope_down_to_underflow(x, dtype):
    y = every_binade(dtype)
    assert_accurate("atan2", y, np.full_like(y, x))
