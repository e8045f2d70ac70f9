"""erfcx, log_ndtr, ndtri, entr, xlog1py and multigammaln: special values and domains."""

from math import inf, nan

import numpy as np
import pytest

import lanewise as lw
from tests.support.special_functions import FLOATS, assert_exact, assert_lanes_independent

pytestmark = pytest.mark.parametrize("dtype", FLOATS)


def test_special_values(dtype):
    huge = float(np.finfo(dtype).max)
    assert_exact(lw.erfcx, [(0.0, 1.0), (inf, 0.0), (-inf, inf), (-30.0, inf), (nan, nan)], dtype)
    assert_exact(lw.log_ndtr, [(-inf, -inf), (-huge, -inf), (inf, 0.0), (nan, nan)], dtype)
    ends = [(0.0, -inf), (-0.0, -inf), (0.5, 0.0), (1.0, inf)]
    outside = [(p, nan) for p in (-1e-30, 1 + float(np.finfo(dtype).eps), inf, -inf, nan)]
    assert_exact(lw.ndtri, ends + outside, dtype)
    assert_exact(lw.entr, [(0.0, 0.0), (-0.0, 0.0), (-1e-30, -inf), (inf, -inf), (nan, nan)], dtype)


def test_xlog1py_is_zero_with_its_first_argument_unless_the_second_is_nan(dtype):
    y = np.array([-2, -1, 0.5, inf, nan], dtype)
    np.testing.assert_array_equal(lw.xlog1py(0, y), [0, 0, 0, 0, nan])
    np.testing.assert_array_equal(lw.xlog1py(-2, y[[0, 1, 3]]), [nan, inf, -inf])


def test_ndtri_is_odd_about_a_half_and_keeps_its_lanes_apart(dtype):
    p = (np.arange(1, 2**13) / 2**13).astype(dtype)
    np.testing.assert_array_equal(lw.ndtri(p), -lw.ndtri(1 - p))
    assert_lanes_independent(lw.ndtri, p[100:200], [1e-30, 0.0, 1.0, 2.0, nan, 0.99999])


def test_multigammaln_needs_a_whole_dimension_within_its_limit(dtype):
    p = np.array([0, -1, 2.5, 4097, 1e30, inf, nan], dtype)
    assert np.isnan(lw.multigammaln(np.full(7, 5000, dtype), p)).all()


def test_multigammaln_at_its_ends(dtype):
    special = pytest.importorskip("scipy.special")
    x = np.array([2048, 1e6, inf, nan], dtype)
    expected = [*special.multigammaln(x[:2].astype(float), 4096), inf, nan]
    np.testing.assert_allclose(lw.multigammaln(x, p=4096), expected, 20 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(lw.multigammaln(x, 1), lw.lgamma(x))
    assert lw.multigammaln(np.array([1.0], dtype), 3) == inf
