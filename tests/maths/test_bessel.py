"""Bessel's and Airy's functions: special values, symmetry and the ends of their ranges."""

from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from tests.support.special_functions import (
    FLOATS,
    assert_exact,
    assert_lanes_independent,
    assert_within,
)

pytestmark = pytest.mark.parametrize("dtype", FLOATS)

# The values at −inf, −0, 0 and inf.
LIMITS = {
    "bessel_j0 spherical_bessel_j0 i0e": (0.0, 1.0, 1.0, 0.0),
    "bessel_j1 i1e": (0.0, -0.0, 0.0, 0.0),
    "bessel_y0 bessel_y1": (nan, -inf, -inf, 0.0),
    "i0": (inf, 1.0, 1.0, inf),
    "i1": (-inf, -0.0, 0.0, inf),
    "modified_bessel_k0 modified_bessel_k1": (nan, inf, inf, 0.0),
    "scaled_modified_bessel_k0 scaled_modified_bessel_k1": (nan, inf, inf, 0.0),
}
CASES = [(name, values) for names, values in LIMITS.items() for name in names.split()]


@pytest.mark.parametrize(("name", "values"), CASES, ids=[name for name, _ in CASES])
def test_limits_and_negative_arguments(dtype, name, values):
    function = getattr(lw, name)
    assert_exact(function, [(-0.0, values[1]), (0.0, values[2]), (nan, nan)], dtype)
    np.testing.assert_array_equal(function(np.array([-inf, inf], dtype)), values[::3])
    x = np.geomspace(1e-44, 1e38, 200).astype(dtype)
    parity = nan if np.isnan(values[0]) else -1 if "1" in name else 1
    np.testing.assert_array_equal(function(-x), parity * function(x))


def test_overflow_and_underflow_come_with_the_exact_values(dtype):
    info = np.finfo(dtype)
    top, bottom = np.log(float(info.max)), -np.log(float(info.smallest_subnormal))
    assert_within(4, lw.i1, lambda x: mp.besseli(1, x), np.linspace(top, top + 6, 20, dtype=dtype))
    x = np.linspace(bottom - 20, bottom, 20, dtype=dtype)
    assert_within(4, lw.modified_bessel_k0, lambda x: mp.besselk(0, x), x)
    assert_within(4, lw.airy_ai, mp.airyai, (1.5 * x) ** (2 / 3))


def test_airy_is_nan_only_where_its_phase_is_out_of_reach(dtype):
    pairs = [
        (-inf, 0.0),
        (-(2.0**32) - 512, nan),
        (-1e38, nan),
        (1e38, 0.0),
        (inf, 0.0),
        (nan, nan),
    ]
    assert_exact(lw.airy_ai, pairs, dtype)


@pytest.mark.parametrize("name", ["bessel_j0", "bessel_y1", "i0", "airy_ai"])
def test_rare_lanes_leave_the_others_alone(dtype, name):
    usual, others = np.linspace(-9, 9, 100, dtype=dtype), [1e30, -5000, 0.0, 1e-44, nan, 90, -inf]
    assert_lanes_independent(getattr(lw, name), usual, others)
