"""C99 Annex G, for every pair of ±0, ±finite, ±inf and NaN.

The expected values are NumPy's, which are the C library's, taken in the widest complex dtype.
"""

import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tools.accuracy.formats import from_parts, rounded_to

pytestmark = [
    pytest.mark.parametrize("dtype", ["complex64", "complex128"]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

INF, NAN = np.inf, np.nan
ANNEX_G = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
}
UNARY = [*ANNEX_G, "expm1", "log1p", "rsqrt", "reciprocal"]
# The part of the argument that is an angle. Where that is not finite, Annex G leaves open the
# signs of the result, except that of tanh's ±1.
ANGLE_PART = dict.fromkeys(("exp", "sinh", "cosh", "tanh"), "imag")
ANGLE_PART |= dict.fromkeys(("sin", "cos", "tan"), "real")


def grid(dtype, sizes=None):
    """Every pair of these sizes, of either sign."""
    info = np.finfo(dtype)
    finite = (info.smallest_subnormal, 1e-20, 0.5, 1.0, 2.0, 4.0, 100.0, 800.0, info.max)
    sizes = sizes or (0.0, *finite, INF, NAN)
    parts = np.array([sign * float(size) for size in sizes for sign in (1, -1)])
    parts = np.copysign(parts, [1, -1] * len(sizes))
    return rounded_to(from_parts(*np.meshgrid(parts, parts)).ravel(), dtype)


def pairs(dtype):
    values = grid(dtype, (0.0, 0.5, 3.0, INF, NAN))
    return map(np.array, zip(*itertools.product(values, values), strict=True))


def with_nans_negated(z):
    return from_parts(*(np.where(np.isnan(part), -part, part) for part in (z.real, z.imag)))


def check_part(z, actual, expected, signed):
    """Equal NaNs, infinities and zeros, and otherwise near; `signed` says where signs count."""
    info = np.finfo(actual.dtype)
    near = np.isclose(abs(actual), abs(expected), 8 * info.eps, info.smallest_subnormal, True)
    right = near & (np.isnan(expected) | ~signed | (np.signbit(actual) == np.signbit(expected)))
    assert right.all(), list(zip(z[~right], actual[~right], expected[~right], strict=True))[:8]


@pytest.mark.parametrize("name", ANNEX_G)
def test_functions_follow_annex_g(name, dtype, library):
    z = grid(dtype)
    actual = library.numpy(getattr(lw, name)(library.array(z)))
    expected, mirrored = (
        ANNEX_G[name](w.astype(np.clongdouble)).astype(actual.dtype)
        for w in (z, with_nans_negated(z))
    )
    has_angle = np.isfinite(getattr(z, ANGLE_PART[name])) if name in ANGLE_PART else True
    for part in (np.real, np.imag):
        signed = np.signbit(part(expected)) == np.signbit(part(mirrored))
        signed &= has_angle | (abs(part(expected)) == 1)
        if name in ("cos", "cosh"):  # The sign of the zero in cosh(NaN + i0) is open as well.
            signed &= ~np.isnan(z)
        check_part(z, part(actual), part(expected), signed)


def test_expm1_and_log1p_have_the_special_values_of_exp_and_log(dtype):
    z = grid(dtype, (0.0, 1.0, 2.0, 4.0, 800.0, INF, NAN))
    wide = z.astype(np.clongdouble)
    shifted = wide.copy()
    shifted.real += 1
    exp = np.exp(wide)
    exp.real -= 1
    for actual, expected in [(lw.expm1(z), exp), (lw.log1p(z), np.log(shifted))]:
        expected = expected.astype(dtype)
        check_part(z, actual.real, expected.real, np.isfinite(z.imag) & (expected.real != 0))
        check_part(z, actual.imag, expected.imag, np.isfinite(z.imag))


def test_rsqrt_is_infinite_at_zero_and_zero_at_infinity(dtype):
    z = grid(dtype)
    result = lw.rsqrt(z)
    assert (result[z == 0] == INF).all()
    assert (result[np.isinf(z)] == 0).all()
    assert np.isnan(result[np.isnan(z) & ~np.isinf(z)].view(z.real.dtype)).all()
    known = ~np.isnan(z)
    assert not np.signbit(result.real[known]).any()
    assert (np.signbit(result.imag) != np.signbit(z.imag))[known].all()


@pytest.mark.parametrize("name", UNARY)
def test_the_sign_of_a_nan_changes_nothing(name, dtype):
    """Devices disagree on the sign of a computed NaN, so it must not reach a number."""
    z = grid(dtype)
    function = getattr(lw, name)
    assert_same_bits(function(rounded_to(with_nans_negated(z), dtype)), function(z))


@pytest.mark.parametrize("name", UNARY)
def test_special_neighbours_leave_an_element_alone(name, dtype):
    special = grid(dtype)
    ordinary = np.random.default_rng(1).uniform(-2, 2, (len(special), 2)).view(complex)[:, 0]
    ordinary = ordinary.astype(dtype)
    function = getattr(lw, name)
    together = function(np.stack([ordinary, special], axis=1))
    assert_same_bits(together[:, 0], function(ordinary))
    assert_same_bits(together[:, 1], function(np.repeat(special, 128))[::128])


def kinds(z):
    """Annex G's infinities, zeros, other finite numbers and NaNs."""
    return np.isinf(z), z == 0, np.isfinite(z) & (z != 0), np.isnan(z) & ~np.isinf(z)


def test_products_of_infinities_and_zeros(dtype, library):
    z, w = pairs(dtype)
    product = library.numpy(lw.mul(library.array(z), library.array(w)))
    (z_inf, z_zero, z_plain, z_nan), (w_inf, w_zero, w_plain, w_nan) = kinds(z), kinds(w)
    infinite, zero, _, nan = kinds(product)
    assert (infinite == (z_inf & (w_inf | w_plain)) | (w_inf & z_plain)).all()
    assert (zero == (z_zero | w_zero) & np.isfinite(z) & np.isfinite(w)).all()
    assert (nan == z_nan | w_nan | (z_inf & w_zero) | (z_zero & w_inf)).all()
    assert_same_bits(product, lw.mul(w, z))


def test_quotients_of_infinities_and_zeros(dtype, library):
    z, w = pairs(dtype)
    quotient = library.numpy(lw.div(library.array(z), library.array(w)))
    (z_inf, z_zero, z_plain, z_nan), (w_inf, w_zero, w_plain, w_nan) = kinds(z), kinds(w)
    infinite, zero, _, nan = kinds(quotient)
    assert infinite[(z_inf & np.isfinite(w)) | (z_plain & w_zero)].all()
    assert (zero == (np.isfinite(z) & w_inf) | (z_zero & w_plain)).all()
    assert nan[(z_nan & ~w_zero) | w_nan | (z_inf & w_inf) | (z_zero & w_zero)].all()


def test_the_largest_numbers_over_an_infinity_are_zero(dtype):
    huge = np.full(1, np.finfo(dtype).max * (1 + 1j), dtype)
    assert lw.div(huge, np.full(1, complex(INF, INF), dtype)) == 0


def test_zero_parts_of_a_quotient_have_the_signs_of_the_formula(dtype):
    z, w = pairs(dtype)
    usable = np.isfinite(z) & np.isfinite(w) & (w != 0)
    for scale in (1.0, 2.0 ** (np.finfo(dtype).maxexp - 3)):
        a, b, c, d = (part[usable] for part in (z.real, z.imag, w.real, w.imag))
        top, bottom = (
            rounded_to(from_parts(p * scale, q * scale), dtype) for p, q in [(a, b), (c, d)]
        )
        norm = c * c + d * d
        expected = from_parts((a * c + b * d) / norm, (b * c - a * d) / norm)
        assert_same_bits(lw.div(top, bottom), rounded_to(expected, dtype))


def test_powers_of_zero_and_zeroth_powers(dtype):
    z = grid(dtype)
    assert (lw.pow(z, np.zeros_like(z)) == 1).all()
    zero = np.zeros(3, dtype)
    assert (lw.pow(zero, np.array([2, 0.5, 1 + 3j], dtype)) == 0).all()
    assert np.isinf(lw.pow(zero, np.array([-2, -0.5, -1 + 3j], dtype))).all()
    assert np.isnan(lw.pow(zero + 2, np.full(3, NAN, dtype))).all()
