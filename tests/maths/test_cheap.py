"""The versions for `max_ulp` keep their bounds, and what the usual ones mean at the edges."""

import functools
import itertools

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from tests.support.floats import every_binade, special_values
from tests.support.libraries import assert_same_bits
from tools.accuracy import measure, results
from tools.accuracy.levels import cheap_subjects

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_version = pytest.mark.parametrize("subject", cheap_subjects(), ids=lambda x: x.key)
each_level = pytest.mark.parametrize("level", [4, 256])


@functools.cache
def cheaper(name, level):
    function = getattr(lw, name.removesuffix("_tanh"))
    if name == "gelu_tanh":
        return lw.kernel(lambda x: function(x, approximate="tanh"), max_ulp=level)
    return lw.kernel(lambda *operands: function(*operands), max_ulp=level)


@each_version
def test_errors_are_within_the_level(subject):
    saved = results.project_results().get(subject.key, {})
    for finding in (measure.sample(subject, 400, seed=1), *saved.values()):
        assert not results.faults(subject, finding), finding


@each_version
def test_nan_infinities_and_zeros_are_where_the_usual_version_has_them(subject):
    values = special_values(np.dtype(subject.dtype).type)
    operands = np.array(list(itertools.product(values, repeat=subject.arity))).T.copy()
    found, usual = subject(*operands), subject._replace(level=0)(*operands)
    tiny = abs(usual) < np.finfo(subject.dtype).smallest_normal
    edge = ~np.isfinite(usual) | ~np.isfinite(found)
    assert_same_bits(found[edge], usual[edge])
    assert (abs(found[tiny]) <= np.finfo(subject.dtype).smallest_normal).all()
    assert (found[(usual == 0) & (operands == 0).any(0)] == 0).all()
    assert (np.signbit(found) == np.signbit(usual))[~np.isnan(usual)].all()
    limit = np.isinf(operands).any(0) & (usual == np.round(usual))
    assert_same_bits(found[limit], usual[limit])


@each_level
@pytest.mark.parametrize(
    ("name", "low"), [("sin", -1), ("cos", -1), ("tanh", -1), ("erf", -1), ("sigmoid", 0)]
)
def test_a_bounded_function_reaches_its_bounds_and_stays_within_them(name, low, level):
    y = cheaper(name, level)(np.linspace(-100, 100, 2**20, dtype=np.float32))
    assert (y.min(), y.max()) == (low, 1)


@each_level
def test_simple_values_are_exact(level):
    n = np.arange(-30, 31, dtype=np.float32)
    powers, zero = np.ldexp(np.float32(1), n.astype(int)), np.zeros(1, np.float32)
    assert_same_bits(cheaper("exp2", level)(n), powers)
    assert_same_bits(cheaper("pow", level)(np.full_like(n, 2), n), powers)
    assert_same_bits(cheaper("log2", level)(powers), n)
    assert_same_bits(cheaper("rsqrt", level)(powers * powers), powers[::-1])
    at_zero = [cheaper(name, level)(zero).item() for name in ("exp", "cos", "cosh", "sigmoid")]
    assert at_zero == [1, 1, 1, 0.5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_division_by_any_constant_is_within_two_roundings(dtype):
    info = np.finfo(dtype)
    sizes = (3 * info.smallest_subnormal, 1.9 * info.smallest_normal, info.max / 4.1, info.max)
    divisors = tuple(map(float, dtype([*sizes, 0, -0.0, np.inf, np.nan, -0.3, 49])))
    x = np.concatenate([special_values(dtype), every_binade(dtype)])
    found = lw.kernel(lambda x: [x / divisor for divisor in divisors], max_ulp=4)(x)
    for quotient, divisor in zip(found, divisors, strict=True):
        expected = x / dtype(divisor)
        assert_same_bits(np.isnan(quotient), np.isnan(expected))
        bits = [y[y == y].view(f"i{info.bits // 8}").astype(object) for y in (quotient, expected)]
        assert max(abs(bits[0] - bits[1]), default=0) <= 2, divisor


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def tanh_form_slope(x):
    linear, cubic = mp.sqrt(8 / mp.pi) * x, mp.sqrt(8 / mp.pi) * mp.mpf("0.044715") * x**3
    z = linear + cubic
    return [logistic(z), (linear + 3 * cubic) * logistic(z) * logistic(-z)]


def mish_slope(x):
    softplus = mp.log1p(mp.exp(x))
    return [mp.tanh(softplus), x * logistic(x) * mp.sech(softplus) ** 2]


# Each derivative as terms, of which the largest sets the ULP, since they may cancel.
SLOPES = {
    "tanh": lambda x: [mp.sech(x) ** 2],
    "sigmoid": lambda x: [logistic(x) * logistic(-x)],
    "softplus": lambda x: [logistic(x)],
    "silu": lambda x: [logistic(x), x * logistic(x) * logistic(-x)],
    "ndtr": lambda x: [mp.npdf(x)],
    "gelu": lambda x: [mp.ncdf(x), x * mp.npdf(x)],
    "gelu_tanh": tanh_form_slope,
    "mish": mish_slope,
}


@pytest.mark.parametrize(("dtype", "level"), [("float32", 4), ("float32", 256), ("float64", 4)])
@pytest.mark.parametrize("name", SLOPES)
def test_the_activations_derivatives_are_within_the_level(name, dtype, level):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    underflow = np.log(info.smallest_normal)
    spans = [(-8, 8), (-50, 50), (underflow - 5, underflow + 1), (underflow / 2 - 1, underflow / 2)]
    x = np.concatenate([*(rng.uniform(*span, 100) for span in spans), [0, 1e4, -1e4]]).astype(dtype)
    found = lw.grad(cheaper(name, level))(x)
    with mp.workprec(100):
        for operand, result in zip(x.tolist(), found.tolist(), strict=True):
            terms = SLOPES[name](mp.mpf(operand))
            if result or abs(sum(terms)) >= float(info.smallest_normal):
                size = np.dtype(dtype).type(max(*map(abs, terms), abs(sum(terms))))
                assert abs(result - sum(terms)) <= level * float(np.spacing(size)), operand


@pytest.mark.gpu
@each_version
def test_the_gpu_gives_the_bits_of_the_cpu(subject, gpu_library):
    dtype = np.dtype(subject.dtype).type
    edges = np.concatenate([special_values(dtype), every_binade(dtype), -every_binade(dtype)])
    operands = [
        np.concatenate([drawn, np.random.default_rng(seed).permutation(edges)])
        for seed, drawn in enumerate(measure.inputs_for(subject, 20_000, 1))
    ]
    found = subject(*map(gpu_library.array, operands))
    assert_same_bits(gpu_library.numpy(found), subject(*operands))
