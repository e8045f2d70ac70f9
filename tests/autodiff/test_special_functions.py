"""Higher derivatives of the special functions, at 0, across each change of method and far out."""

from math import inf

import numpy as np
import pytest

import lanewise as lw
from tools.accuracy.oracle import Arb, Mpmath
from tools.accuracy.special_functions import FORMULAS, POLYNOMIALS

AROUND_ZERO = [0, 1e-9, -0.7, 1.99, 2.01, -7.3, 30]
POSITIVE = [1e-9, 0.7, 1.99, 2.01, 9.9, 10.1, 21.9, 22.1]
POINTS = {
    "erfcx": [-3, 0, 1, 4.9, 5.1, 6.9, 7.1, 1e4],
    "log_ndtr": [-1e4, -30, -9, -1, 0, 2, 9],
    "airy_ai": [-50, -2.1, -1, 0, 1, 2.1, 12],
    **dict.fromkeys(("bessel_j0", "spherical_bessel_j0", "i0"), AROUND_ZERO),
    **dict.fromkeys(("i0e", "i1e"), (*POSITIVE, -3, -1e6)),
    **dict.fromkeys(("scaled_modified_bessel_k0", "scaled_modified_bessel_k1"), (*POSITIVE, 1e6)),
}
EXACT = FORMULAS | {"spherical_bessel_j0": lambda m, x: m.sinc(x)}


def derivatives(function, count):
    """One kernel that gives the first `count` derivatives by the first argument."""
    kernels = [function := lw.grad(function) for _ in range(count)]
    return lw.kernel(lambda *args: tuple([each(*args) for each in kernels]))


def exact(name, x, *rest):
    """The first three derivatives, from central differences in Arb."""
    arb = Arb()
    with arb.flint.ctx.workprec(1500):
        step = arb.mpf(2.0**-100)
        a, b, c, d, e = (EXACT[name](arb, x + k * step, *rest) for k in range(-2, 3))
        differences = (d - b) / 2, b - 2 * c + d, (e - a) / 2 - (d - b)
        return [float(each / step**order) for order, each in enumerate(differences, 1)]


@pytest.mark.parametrize("name", POINTS)
def test_three_derivatives(name):
    x = np.array(POINTS[name], "float32")
    expected = np.transpose([exact(name, each) for each in x.tolist()])
    found = derivatives(getattr(lw, name), 3)(x.astype(float))
    np.testing.assert_allclose(found[0], expected[0], 1e-13, 1e-30)
    np.testing.assert_allclose(found[1], expected[1], 1e-11, 1e-30)
    # Far to the left, the third derivative of log_ndtr is tiny beside the terms that make it.
    np.testing.assert_allclose(found[2], expected[2], 1e-9, 1e-18 if name == "log_ndtr" else 1e-30)
    np.testing.assert_allclose(lw.grad(getattr(lw, name))(x), expected[0], 2e-5, 1e-30)


@pytest.mark.parametrize(
    ("name", "slopes"),
    {
        "bessel_j1": (0.5, 0),
        "bessel_y1": (inf, 0),
        "spherical_bessel_j0": (0, 0),
        "i1": (0.5, inf),
        "i0e": (0, 0),
        "i1e": (0.5, 0),
        "modified_bessel_k1": (-inf, 0),
        "scaled_modified_bessel_k0": (-inf, 0),
        "scaled_modified_bessel_k1": (-inf, 0),
        "entr": (inf, -inf),
    }.items(),
)
def test_slopes_at_zero_and_infinity(name, slopes):
    found = lw.grad(getattr(lw, name))(np.array([0.0, -0.0, inf], "float32"))
    np.testing.assert_array_equal(found, [slopes[0], *slopes])


@pytest.mark.parametrize("name", ["shifted_chebyshev_polynomial_t", *list(POLYNOMIALS)[-3:]])
def test_polynomials(name):
    x, n = np.array([-1, 0, 0.3, 1, 2.5, 0.3, 0.3, 0.3]), np.array([7, 7, 8, 8, 9, 0, 1, 2])
    expected = [exact(name, *point)[:2] for point in zip(x.tolist(), n.tolist(), strict=True)]
    found = derivatives(getattr(lw, name), 2)(x, n)
    np.testing.assert_allclose(np.transpose(found), expected, 1e-15, 1e-25)


def test_zeta_by_its_exponent_and_then_by_either_argument():
    s, q = np.array([1.01, 2, 3.5, 40, 2]), np.array([0.5, 1, 20, 1.5, 1e9])
    by_exponent, hurwitz = lw.grad(lw.zeta), Mpmath().hurwitz
    kernels = {(1, 0): by_exponent, (2, 0): lw.grad(by_exponent), (1, 1): lw.grad(by_exponent, 1)}
    library = hurwitz.__self__.mp
    for orders, kernel in kernels.items():
        expected = [float(library.diff(hurwitz, point, orders)) for point in zip(s, q, strict=True)]
        np.testing.assert_allclose(kernel(s, q), expected, 1e-13)
