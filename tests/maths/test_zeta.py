"""The zeta function outside the region that the accuracy command samples."""

from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from tests.support.special_functions import FLOATS, assert_within


@pytest.mark.parametrize("dtype", FLOATS)
def test_poles_and_limits(dtype):
    rows = [
        (1, 2, inf),
        (1, -0.5, inf),
        (0.5, 2, nan),
        (-inf, 2, nan),
        (nan, 2, nan),
        (2, nan, nan),
    ]
    rows += [(2, 0, inf), (3, -4, inf), (2.5, -4, inf), (2, -1e30, inf), (2.5, -0.5, nan)]
    rows += [(2, inf, 0), (inf, 2, 0), (inf, 1, 1), (inf, 0.5, inf), (1e30, 1e-20, inf)]
    rows += [(1e30, 1e30, 0), (2001, -0.4, -inf), (2001, -0.6, inf), (2001, -2.5, 0)]
    s, q, expected = np.array(rows, dtype).T
    np.testing.assert_array_equal(lw.zeta(s, q), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("s", [400, 5000, 10**6])
def test_large_exponents(dtype, s):
    q = np.exp(np.linspace(-80, 80, 30) / s).astype(dtype)
    assert_within(2, lambda q: lw.zeta(s, q), lambda q: q**-s + (q + 1) ** -s, q)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("s", [2, 3, 8, 25])
def test_negative_offsets(dtype, s):
    """An odd power's terms cancel, so the error is beside the largest, which exceeds 2^s."""
    q = np.array([-1e-3, -0.25, -0.49, -0.5, -0.51, -0.999, -1.3, -7.7, -1000.6, -4e6 - 0.5], dtype)

    def exact(q):
        fraction = q - mp.floor(q)
        return mp.zeta(s, fraction) + (-1) ** s * (mp.zeta(s, 1 - fraction) - mp.zeta(s, 1 - q))

    assert_within(4 if dtype == "float32" else 8, lambda q: lw.zeta(s, q), exact, q, 2.0**s)


def test_scipys_function_of_one_argument_is_riemanns():
    special = pytest.importorskip("scipy.special")
    riemann = lw.kernel(lambda x: special.zeta(x))
    x = np.array([-260.5, -101.3, -7, -2.001, -0.2, -0.1, -1e-20, 0, 0.5, 0.999, 1.001, 2, 60])
    np.testing.assert_allclose(riemann(x), [float(mp.zeta(each)) for each in x], 1e-12)
    edges = np.array([-400, -4, 1, inf, -inf, nan])
    np.testing.assert_array_equal(riemann(edges), [0, 0, inf, 1, nan, nan])
    slopes = [float(mp.zeta(each, derivative=1)) for each in (-3, -2, 0, 0.5, 3)]
    np.testing.assert_allclose(lw.grad(riemann)(np.array([-3, -2, 0, 0.5, 3])), slopes, 1e-12)
