"""The orthogonal polynomials: their degrees, their overflow and SciPy's spellings."""

from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.special_functions import FLOATS, assert_within
from tools.accuracy.special_functions import POLYNOMIALS

HIGHEST = 2**20
each_dtype = pytest.mark.parametrize("dtype", FLOATS)
each_family = pytest.mark.parametrize("name", POLYNOMIALS)


@each_dtype
@each_family
def test_a_degree_is_truncated_and_has_limits(name, dtype):
    function = getattr(lw, name)
    n = np.array([-inf, -1e30, -1, -0.5, 0, 0.9, 3.9, HIGHEST + 1, 1e30, inf, nan], dtype)
    x = np.full(len(n), 0.3, dtype)
    cubic = function(x, np.full(len(n), 3, dtype))[0]
    np.testing.assert_array_equal(function(x, n), [0, 0, 0, 1, 1, 1, cubic, nan, nan, nan, nan])


@each_dtype
@each_family
def test_overflow_has_the_sign_of_the_leading_term(name, dtype):
    x = np.array([inf, inf, -inf, -inf, 1e30, -1e30, -1e30, 1e4, -inf, nan, nan], dtype)
    n = np.array([1, 2, 1, 2, 15, 15, 16, 601, 0, 0, 2], dtype)
    signs = np.array([1, 1, -1, 1, 1, -1, 1, 1]) * (-1) ** (n[:8] * ("laguerre" in name))
    np.testing.assert_array_equal(getattr(lw, name)(x, n), [*(signs * inf), 1, 1, nan])


@each_family
def test_no_step_overflows_before_the_result(name):
    largest = np.finfo(float).max
    for n in (1, 2, 3):
        x = largest ** (1 / n) * np.linspace(0.05, 1 if n == 1 else 2, 24)
        exact = POLYNOMIALS[name]
        assert_within(1, lambda x: getattr(lw, name)(x, 0 * x + n), lambda x: exact(mp, x, n), x)  # noqa: B023


@each_dtype
def test_the_highest_degree(dtype):
    x, n = np.array([0.3, -0.9999, 1 - np.finfo(dtype).epsneg], dtype), HIGHEST - 1
    degree = np.full(3, n, dtype)
    first = lambda x: mp.cos(n * mp.acos(x))  # noqa: E731
    assert_within(1, lambda x: lw.chebyshev_polynomial_t(x, degree), first, x, 1)
    shifted, tiny = lw.shifted_chebyshev_polynomial_t, np.array([1e-9, 3e-12, 1e-15], dtype)
    assert_within(1, lambda x: shifted(x, degree), lambda x: first(2 * x - 1), tiny, 1)
    laguerre = lw.laguerre_polynomial_l
    assert_within(1, lambda x: laguerre(x, degree), lambda x: mp.laguerre(n, 0, x), 1e3 * tiny, 0.1)
    legendre, last = lw.legendre_polynomial_p, x[2:]
    exact = lambda x: mp.hyp2f1(-n, n + 1, 1, (1 - x) / 2)  # noqa: E731
    assert_within(1, lambda x: legendre(x, degree[2:]), exact, last, 0.04)


def test_an_odd_hermite_polynomial_is_finite_beside_zero_where_its_neighbours_overflow():
    x = np.array([0, 5e-324, 1e-300, -1e-200, 1e-3])
    assert_within(1, lambda x: lw.hermite_polynomial_h(x, 0 * x + 301), _odd_hermite, x)


def _odd_hermite(x):
    return POLYNOMIALS["hermite_polynomial_h"](mp, x, 301)


@pytest.mark.parametrize(
    "name", "chebyt chebyu sh_chebyt sh_chebyu hermite hermitenorm laguerre legendre".split()
)
def test_scipys_negative_degrees(name):
    function = getattr(pytest.importorskip("scipy.special"), f"eval_{name}")
    n, kernel = np.arange(-6, 7), lw.kernel(lambda n, x: function(n, x))
    np.testing.assert_allclose(kernel(n, 0.3), function(n, 0.3), 1e-13)
    with pytest.raises((TypeError, lw.KernelError), match="pass the degree as an integer"):
        kernel(n + 0.5, 0.3)


@pytest.mark.parametrize("name", ["shifted_chebyshev_polynomial_v", "laguerre_polynomial_l"])
def test_each_library_gives_the_same_bits(library, name):
    x, n = np.linspace(-3, 3, 64, dtype="float32"), np.arange(64, dtype="float32") ** 2
    found = getattr(lw, name)(library.array(x), library.array(n))
    assert_same_bits(library.numpy(found), getattr(lw, name)(x, n))
