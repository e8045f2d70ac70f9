"""Special values, exact cases and derivatives of gamma, beta, the integrals and their like."""

import math
from itertools import product

import numpy as np
import pytest
from mpmath import mp
from scipy import special

import lanewise as lw
from tests.support.special_functions import FLOATS, assert_exact

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "pairs"),
    {
        "gamma": [(0, INF), (-0.0, -INF), (-3, NAN), (200, INF), (-200.5, -0.0), (-INF, NAN)],
        "loggamma": [(0, INF), (-0.0, INF), (1, 0), (2, 0), (-1.5, NAN), (INF, INF)],
        "erfcinv": [(0, INF), (1, 0), (2, -INF), (-1, NAN), (3, NAN)],
        "log_expit": [(-INF, -INF), (-1000, -1000), (INF, -0.0)],
        "exprel": [(0, 1), (-0.0, 1), (-INF, 0), (800, INF), (INF, INF)],
        "exp1": [(0, INF), (-1, NAN), (800, 0), (INF, 0)],
        "ellipk": [(0, math.pi / 2), (1, INF), (2, NAN), (-INF, 0)],
        "ellipe": [(0, math.pi / 2), (1, 1), (2, NAN), (-INF, INF)],
        "lambertw": [(0, 0), (-0.0, -0.0), (-0.5, NAN), (INF, INF), (-INF, NAN)],
    }.items(),
)
def test_special_values_of_one_argument(name, pairs, dtype):
    assert_exact(getattr(lw, name), [*pairs, (NAN, NAN)], dtype)


@pytest.mark.parametrize("name", ["beta", "betaln", "binom", "rel_entr", "kl_div"])
def test_poles_zeros_and_limits_of_two_arguments_are_scipys(name):
    values = [0, 0.5, 1, 2, 5, -0.5, -1, -1.5, -3]
    a, b = np.array([*product(values, values), *product([2.5], [INF, NAN]), (NAN, 1)], float).T
    found, expected = getattr(lw, name)(a, b), getattr(special, name)(a, b)
    # The sign of a pole depends on the side from which it is approached.
    found, expected = (np.where(np.isinf(x) & (name == "beta"), INF, x) for x in (found, expected))
    np.testing.assert_allclose(found, expected, 1e-14, 1e-15)


@pytest.mark.parametrize(("dtype", "count"), [("float32", 14), ("float64", 23)])
def test_factorials_that_are_floats_are_exact(dtype, count):
    assert_exact(lw.gamma, [(n + 1, math.factorial(n)) for n in range(count)], dtype)


@pytest.mark.parametrize(("dtype", "limit"), [("float32", 2**22), ("float64", 2**51)])
def test_binomial_coefficients_are_exact_while_they_are_small(dtype, limit):
    pairs = [(n, k) for n in range(200) for k in range(n + 3) if math.comb(n, k) < limit]
    assert lw.binom(*np.array(pairs, dtype).T).tolist() == [math.comb(*pair) for pair in pairs]


def slopes(function, x):
    first = lw.grad(function)
    second = lw.grad(first)
    return lw.kernel(lambda x: (first(x), second(x)))(np.array(x, float))


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (lw.gamma, mp.gamma, [1e-3, 2.5, 100, -2.5]),
        (lw.erfcinv, lambda y: mp.erfinv(1 - y), [1e-9, 0.4, 1.9]),
        (lw.exprel, lambda x: mp.hyp1f1(1, 2, x), [0, 1e-9, 2, -2, 2.1, -2.1, -40, 712]),
        (lw.exp1, mp.e1, [1e-3, 3, 200]),
        (lw.ellipk, mp.ellipk, [0, 1e-9, 0.25, 0.26, -0.26, 1 - 1e-9, -1e6]),
        (lw.ellipe, mp.ellipe, [0, 1e-9, 0.25, 0.26, -0.26, 1 - 1e-9, -1e6]),
        (lw.lambertw, mp.lambertw, [0, 1e-9, -0.36, 0.7, 0.9, 1e9]),
        (lw.kernel(lambda x: lw.lambertw(x, -1)), lambda x: mp.lambertw(x, -1), [-0.36, -1e-9]),
        (lw.kernel(lambda b: lw.betaln(0.5, b)), lambda b: mp.log(mp.beta(0.5, b)), [0.1, 3, 90]),
        (lw.kernel(lambda x: lw.kl_div(x, 2.0)), lambda x: x * mp.log(x / 2) - x, [1e-9, 7]),
    ],
)
def test_first_and_second_derivatives(function, exact, points):
    with mp.workprec(100):
        expected = [[float(mp.diff(exact, x, order)) for x in points] for order in (1, 2)]
    np.testing.assert_allclose(slopes(function, points), expected, 1e-12)


def test_the_derivative_of_betaln_keeps_its_digits_at_a_large_argument():
    found = lw.grad(lw.betaln, wrt="a")(np.float32([1e6]), np.float32([0.5]))
    assert found == pytest.approx(float(mp.psi(0, 10**6) - mp.psi(0, 10**6 + 0.5)), 1e-6)


def test_the_derivative_of_beta_keeps_its_digits_beside_a_tiny_argument():
    found = lw.grad(lw.beta, wrt="b")(np.array([1e-200, 1e-14]), 1.0)
    np.testing.assert_allclose(found, -(math.pi**2) / 6, 1e-13)


def test_binom_has_its_derivatives_where_it_is_zero():
    points = [(3, 5), (0, 1), (1, 4), (2.5, -1), (4, -2), (-0.5, 1.5), (6, 2), (-2.5, 3)]
    rows = [lw.grad(lw.grad(lw.binom, wrt=name), wrt=("n", "k")) for name in "nk"]
    first = lw.grad(lw.binom, wrt=("n", "k"))
    kernel = lw.kernel(lambda n, k: (*first(n, k), *rows[0](n, k), *rows[1](n, k)))
    orders = (1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2)
    with mp.workprec(100):
        expected = [[float(mp.diff(mp.binomial, x, order)) for x in points] for order in orders]
    np.testing.assert_allclose(kernel(*np.array(points, float).T), expected, 1e-12, 1e-15)


def test_beta_has_its_derivatives_where_it_is_zero():
    points = [(-2.5, -2.5), (0.25, -3.25), (-1.5, 1.5), (-4.75, 1.75)]
    by_a = lw.grad(lw.beta, 0)
    derivatives = {(1, 0): by_a, (0, 1): lw.grad(lw.beta, 1), (1, 1): lw.grad(by_a, 1)}
    for orders, derivative in derivatives.items():
        with mp.workdps(40):
            exact = [float(mp.diff(mp.beta, point, orders)) for point in points]
        np.testing.assert_allclose(derivative(*np.array(points).T), exact, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "rows"),
    {
        # B(a, 2) is 1/(a·(a + 1)), and as b falls to 0 the slope by a approaches −ψ′(a).
        "beta": [(-3, 2, 5 / 36, 0), (1, 0, -(math.pi**2) / 6, -INF), (INF, -1.5, INF, -INF)],
        "betaln": [(-3, 2, 5 / 6, 0), (2, -2, 0, 3 / 2), (-2.5, -2.5, 0, 0)],
        "binom": [(INF, 2, INF, INF), (INF, 1, 1, INF), (INF, 0.5, 0, INF), (INF, -1, 0, 0)],
        "gammaincinv": [(0, 0, 0, 0), (INF, 1, 0, 0)],
    }.items(),
)
def test_a_derivative_at_a_pole_is_its_limit_or_zero(name, rows):
    function = getattr(lw, name)
    gradient = lw.grad(function, (0, 1))
    a, b, *limits = np.array(rows, float).T
    for actual, limit in zip(gradient(a, b), limits, strict=True):
        np.testing.assert_allclose(actual, limit, rtol=1e-13)
    a, b = np.array(list(product([-INF, -3, -2.5, -1, 0, 0.3, 1, 2, INF], repeat=2))).T
    assert not (np.isnan(gradient(a, b)) & ~np.isnan(function(a, b))).any()


def test_scipys_lambertw_is_complex_and_ours_is_real():
    x = np.float32([-0.25, -0.5])
    upper, lower = lw.kernel(lambda x: (special.lambertw(x), special.lambertw(x, k=-1)))(x)
    assert upper.dtype == special.lambertw(x).dtype and lw.lambertw(x, k=-1).dtype == np.float32
    np.testing.assert_allclose([upper[0], lower[0]], special.lambertw(-0.25, [0, -1]), 1e-15)
    assert np.isnan([upper[1].real, upper[1].imag]).all()
    with pytest.raises(ValueError, match="real branches"):
        lw.lambertw(x, k=1)
    with pytest.raises(TypeError, match="complex128"):
        lw.kernel(lambda z: special.lambertw(z))(x.astype(complex))


def test_jaxs_spellings_mean_what_scipys_do():
    in_jax = pytest.importorskip("jax.scipy.special")

    def formulas(module, a, x):
        return module.gammaincc(a, x), module.gamma(-x), module.kl_div(a, x), module.exp1(x)

    arguments = np.array([2.5]), np.array([0.4])
    found = lw.kernel(lambda a, x: formulas(in_jax, a, x))(*arguments)
    np.testing.assert_allclose(found, formulas(special, *arguments), 1e-14)
