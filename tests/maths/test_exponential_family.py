"""Special values, exact cases and edges of the functions built on exp and log, against MPFR."""

import itertools
import math

import numpy as np
import pytest

import lanewise as lw
from lanewise.ops.expansion import SIMPLE_EXPONENTS
from tests.support import elementary
from tests.support.floats import every_binade, neighbours, special_values
from tests.support.gpu_launch import variant_of

gmpy2 = pytest.importorskip("gmpy2")

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def exact_logaddexp(a, b):
    if a == b:
        return a + gmpy2.log(2)
    larger, smaller = (a, b) if a > b else (b, a)
    return larger + gmpy2.log1p(gmpy2.exp(smaller - larger))


UNARY = {
    "exp": gmpy2.exp,
    "exp2": gmpy2.exp2,
    "expm1": gmpy2.expm1,
    "log": gmpy2.log,
    "log2": gmpy2.log2,
    "log10": gmpy2.log10,
    "log1p": gmpy2.log1p,
    "rsqrt": lambda x: 1 / gmpy2.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + gmpy2.exp(-x)),
    "silu": lambda x: -0.0 if x == -math.inf else x / (1 + gmpy2.exp(-x)),
    "softplus": lambda x: exact_logaddexp(x, 0),
}
BINARY = {
    "pow": lambda x, y: x**y,
    "hypot": gmpy2.hypot,
    "logaddexp": exact_logaddexp,
    "xlogy": lambda x, y: 0.0 if x == 0 and y == y else x * gmpy2.log(y),
}
BOUNDS = {"sigmoid": 2, "silu": 2, "softplus": 2, "logaddexp": 2, "xlogy": 2}


def assert_accurate(name, *arguments):
    oracle = (UNARY | BINARY)[name]
    elementary.assert_accurate(name, *arguments, oracle=oracle, bound=BOUNDS.get(name, 1))


@pytest.mark.parametrize("name", UNARY)
def test_special_values(name, dtype):
    assert_accurate(name, special_values(dtype))


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_special_values(name, dtype):
    x, y = np.array(list(itertools.product(special_values(dtype), repeat=2))).T
    if name == "logaddexp":  # Its error is stated beside the larger operand, so skip cancellation.
        cancels = (np.maximum(x, y) < 0) & (np.minimum(x, y) > -4)
        x, y = x[~cancels], y[~cancels]
    assert_accurate(name, x, y)


@pytest.mark.parametrize("name", ["exp", "exp2", "expm1", "sigmoid", "silu", "softplus"])
def test_every_binade_of_the_result_from_underflow_to_overflow(name, dtype):
    info = np.finfo(dtype)
    step = 1 if name == "exp2" else math.log(2)
    halves = np.arange(2 * (info.minexp - info.nmant - 14), 2 * info.maxexp + 4)
    assert_accurate(name, neighbours(halves[halves != 0] * step / 2, dtype, reach=1))


@pytest.mark.parametrize("name", UNARY)
def test_every_binade_of_the_argument(name, dtype):
    x = every_binade(dtype)
    assert_accurate(name, np.concatenate([x, -x]))


@pytest.mark.parametrize("name", ["log", "log2", "log10", "log1p"])
def test_logarithms_beside_their_zero_and_the_seams_of_their_reduction(name, dtype):
    centres = np.sqrt(2.0) ** np.arange(-4, 5)
    x = neighbours(centres, dtype, reach=20)
    assert_accurate(name, np.concatenate([x, x - 1]))


def test_results_that_are_floats_are_exact(dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    powers, whole = np.ldexp(1.0, n).astype(dtype), n.astype(dtype)
    np.testing.assert_array_equal(lw.exp2(whole), powers)
    np.testing.assert_array_equal(lw.log2(powers), whole)
    np.testing.assert_array_equal(lw.pow(np.full_like(whole, 2), whole), powers)
    even = n % 2 == 0
    np.testing.assert_array_equal(lw.rsqrt(powers[even]), np.ldexp(1.0, -n[even] // 2))
    tens = [k for k in range(23) if int(dtype(10**k)) == 10**k]
    np.testing.assert_array_equal(lw.log10(np.array([float(10**k) for k in tens], dtype)), tens)
    np.testing.assert_array_equal(lw.hypot(3 * powers[:-2], 4 * powers[:-2]), 5 * powers[:-2])


def test_whole_powers_of_whole_numbers_are_exact(dtype):
    pairs = itertools.product(range(-60, 61), range(34))
    limit = 2 << np.finfo(dtype).nmant
    x, y = zip(*((x, y) for x, y in pairs if abs(x**y) < limit), strict=True)
    expected = [base**power for base, power in zip(x, y, strict=True)]
    np.testing.assert_array_equal(lw.pow(np.array(x, dtype), np.array(y, dtype)), expected)


def test_pow_keeps_its_bound_where_the_exponent_magnifies_the_logarithms_error(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(1)
    x = np.concatenate([rng.uniform(0.68, 0.73, 500), rng.uniform(1.38, 1.45, 500)]).astype(dtype)
    x = np.concatenate([x, neighbours([1 - 40 * info.eps, 1 + 40 * info.eps], dtype, reach=39)])
    for binade in (info.minexp - info.nmant, info.minexp - 1, info.minexp, info.maxexp):
        assert_accurate("pow", x, (binade / np.log2(x)).astype(dtype))


@pytest.mark.parametrize("exponent", SIMPLE_EXPONENTS)
def test_a_simple_constant_exponent_keeps_the_bound_and_the_special_values(exponent, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(3)
    edges = [
        rng.uniform(info.minexp - 4, info.minexp + 4, 600),
        np.linspace(-1, 1, 99) + info.maxexp,
    ]
    x = np.concatenate([every_binade(dtype), np.exp2(np.concatenate(edges) / 3).astype(dtype)])
    elementary.assert_accurate(
        "pow",
        np.concatenate([x, -x, special_values(dtype)]),
        oracle=lambda x: x ** gmpy2.mpfr(exponent),
        kernel=lw.kernel(lambda x: lw.pow(x, exponent)),
    )


@pytest.mark.parametrize(
    "power", [lambda x: x.pow(2), lambda x: np.power(x, 3.0), lambda x: x**2.0, lambda x: x**-1.0]
)
def test_a_simple_power_takes_few_operations(power, dtype):
    assert variant_of(power, [np.ones(3, dtype)]).program().cost < 12


def test_exp_of_masked_entries_beside_others(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(4)
    masked, others = [-np.inf, info.min, -1e4, 0.5], [np.nan, 1e4, math.log(info.tiny) - 3]
    for values in (masked, masked * 20 + others):
        assert_accurate("exp", rng.choice(values, 500).astype(dtype))


def test_hypot_neither_overflows_nor_underflows_before_its_result(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(2)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    x, y = np.ldexp(rng.uniform(-1.99, 1.99, (2, len(exponents))), exponents).astype(dtype)
    assert_accurate("hypot", x, y)


def test_logaddexp_keeps_the_rounding_error_of_the_difference(dtype):
    b = np.linspace(-40, -4, 400).astype(dtype)
    assert_accurate("logaddexp", np.spacing(-b) * dtype(0.45), b)


def test_sigmoid_stays_between_0_and_1(dtype):
    results = lw.sigmoid(np.linspace(-800, 800, 400_001).astype(dtype))
    assert (results.min(), results.max()) == (0, 1)


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_a_special_neighbour_changes_no_bits(name, dtype):
    function, arity = getattr(lw, name), 1 + (name in BINARY)
    arguments = np.random.default_rng(3).uniform(0.01, 6, (arity, 31 * 8)).astype(dtype)
    alone = function(*arguments).reshape(31, 8)
    arguments[:, ::8] = special_values(dtype)
    np.testing.assert_array_equal(function(*arguments).reshape(31, 8)[:, 1:], alone[:, 1:])
