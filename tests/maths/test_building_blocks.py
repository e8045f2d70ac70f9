"""The tools that the maths functions share keep the accuracy that their docstrings promise."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.maths import exponential_core, floats, logarithm_core, polynomial, twofloat
from lanewise.maths.twofloat import TwoFloat
from tests.support.floats import every_binade, special_values

gmpy2 = pytest.importorskip("gmpy2")

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])
COUNT = 2000


@pytest.fixture(autouse=True)
def multiple_precision():
    with gmpy2.context(precision=300):
        yield


def exact(*parts):
    """The exact elementwise sum of arrays."""
    return sum(np.array([gmpy2.mpfr(x) for x in part.tolist()]) for part in parts)


def relative_error(parts, expected):
    """The worst relative error of a two-float result, in ULP of 1."""
    return max(abs(exact(*parts) / expected - 1)) / float(np.finfo(parts[0].dtype).eps)


def draw_two_floats(low, high, dtype, seed):
    rng = np.random.default_rng(seed)
    highs = rng.uniform(low, high, COUNT).astype(dtype)
    return highs, (np.spacing(highs) * rng.uniform(-0.5, 0.5, COUNT)).astype(dtype)


def test_sums_and_products_lose_nothing(dtype):
    rng = np.random.default_rng(0)
    a, b = np.ldexp(rng.normal(size=(2, COUNT)), rng.integers(-30, 30, (2, COUNT))).astype(dtype)
    assert relative_error(lw.kernel(twofloat.two_sum)(a, b), exact(a, b)) == 0
    assert relative_error(lw.kernel(twofloat.two_product)(a, b), exact(a) * exact(b)) == 0
    larger, smaller = np.where(abs(a) > abs(b), (a, b), (b, a))
    assert relative_error(lw.kernel(twofloat.fast_two_sum)(larger, smaller), exact(a, b)) == 0


@pytest.mark.parametrize(
    ("operation", "oracle"), [(twofloat.add, np.add), (twofloat.multiply, np.multiply)]
)
def test_two_float_arithmetic_has_twice_the_precision(operation, oracle, dtype):
    @lw.kernel
    def apply(a_high, a_low, b_high, b_low):
        return operation(TwoFloat(a_high, a_low), TwoFloat(b_high, b_low))

    a, b = draw_two_floats(0.1, 9, dtype, 1), draw_two_floats(0.1, 9, dtype, 2)
    assert relative_error(apply(*a, *b), oracle(exact(*a), exact(*b))) < 4 * np.finfo(dtype).eps


@pytest.mark.parametrize("scheme", [polynomial.horner, polynomial.shallow_horner])
@pytest.mark.parametrize("terms", [2, 5, 6, 9])
def test_each_scheme_evaluates_the_same_polynomial(scheme, terms, dtype):
    coefficients = (3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0, -6.0, 5.0)[:terms]

    @lw.kernel
    def evaluate(x):
        return scheme(x, coefficients)

    x = np.arange(-4, 5, dtype=dtype)
    np.testing.assert_array_equal(evaluate(x), np.polyval(coefficients[::-1], x))


def test_scaling_rounds_once_and_saturates(dtype):
    n = np.concatenate([np.arange(-1200, 1200), [-(10**9), 10**9]])
    x = np.ldexp(np.random.default_rng(3).uniform(-2, 2, len(n)), n % 41 - 20).astype(dtype)
    with np.errstate(over="ignore", under="ignore"):
        expected = np.ldexp(x, n)
    np.testing.assert_array_equal(lw.kernel(floats.scale)(x, n.astype(dtype)), expected)


def test_the_logarithms_reduction_is_exact(dtype):
    x = every_binade(dtype)
    f, exponent = lw.kernel(logarithm_core.reduce_any)(x)
    np.testing.assert_array_equal(np.ldexp(1 + f, exponent.astype(int)), x)
    assert 0.5 < min(exact(1 + f) ** 2) < max(exact(1 + f) ** 2) < 2


def test_positive_normal_numbers_are_told_from_all_others(dtype):
    info = np.finfo(dtype)
    all_ones = np.array([-1, np.iinfo(f"i{info.bits // 8}").max], f"i{info.bits // 8}").view(dtype)
    x = np.concatenate([special_values(dtype), every_binade(dtype), all_ones])
    expected = ~((x >= info.smallest_normal) & (x <= info.max))
    np.testing.assert_array_equal(lw.kernel(floats.is_not_positive_normal)(x), expected)


def test_the_two_float_exponential(dtype):
    @lw.kernel
    def parts(high, low):
        reduction = exponential_core.reduce(high, low)
        significand = exponential_core.exp_reduced(reduction)
        return reduction.n, significand.high, significand.low

    limit = np.finfo(dtype).maxexp
    x = draw_two_floats(-limit, limit, dtype, 4)
    n, *significand = parts(*x)
    expected = [gmpy2.exp(a) / gmpy2.exp2(b) for a, b in zip(exact(*x), exact(n), strict=True)]
    assert relative_error(significand, np.array(expected)) < 0.1


@pytest.mark.parametrize("span", [(0.3, 3), (1 - 1e-6, 1 + 1e-6), (1e37, 3.4e38)])
def test_the_two_float_logarithm(span, dtype):
    @lw.kernel
    def parts(high, low):
        return logarithm_core.log_of_sum(TwoFloat(high, low))

    x = draw_two_floats(*span, dtype, 5)
    assert relative_error(parts(*x), np.array([gmpy2.log(a) for a in exact(*x)])) < 0.25


def test_the_long_logarithm(dtype):
    @lw.kernel
    def parts(x):
        f, exponent = logarithm_core.reduce(x)
        return logarithm_core.long_log(f, exponent)

    x, _ = draw_two_floats(0.3, 3, dtype, 6)
    assert relative_error(parts(x), np.array([gmpy2.log(a) for a in exact(x)])) < 2.0**-12
