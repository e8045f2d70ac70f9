"""A float's parts, neighbours and decimal digits, bit for bit against Python and NumPy."""

import math

import numpy as np
import pytest
import torch

import lanewise as lw
from tests.support.libraries import assert_same_bits, numpy_dtype
from tests.support.spellings import assert_like_python, every_pair

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def floats(dtype, count=300, seed=0):
    """The edges of a dtype, with both signs, and random bit patterns."""
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1.5, 2.5, 1000, info.max, np.inf]
    edges = np.array(sizes, dtype)
    noise = np.frombuffer(np.random.default_rng(seed).bytes(count * edges.itemsize), dtype)
    return np.concatenate([edges, -edges, np.array([np.nan], dtype), noise])


def in_numpy(a, b, n):
    return *np.modf(a), *np.frexp(a), np.ldexp(a, n), np.nextafter(a, b), np.spacing(abs(a))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_numpys_spellings(library, dtype):
    a, b = every_pair(floats(dtype), floats(dtype, 3))
    reach = 2.2 * np.finfo(dtype).maxexp
    n = np.random.default_rng(1).uniform(-reach, reach, len(a)).astype(np.int32)
    n[::50], n[1::50] = 2**31 - 1, -(2**31)
    results = lw.kernel(in_numpy)(*map(library.array, (a, b, n)))
    expected = list(in_numpy(a, b, n))
    expected[5] = np.where(a == b, b, expected[5])  # Between zeros NumPy's float16 departs from C.
    for actual, wanted in zip(results, expected, strict=True):
        assert_same_bits(library.numpy(actual), wanted)


def test_spacing_has_the_sign_of_its_argument():
    x = floats("float64")
    assert_same_bits(lw.kernel(lambda x: np.spacing(x))(x), np.spacing(x))


def test_the_neighbours_of_every_bfloat16():
    x = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    for end in (math.inf, -math.inf, 0.0):
        expected = torch.nextafter(x, torch.full_like(x, end)).float().numpy()
        assert_same_bits(lw.nextafter(x, end).float().numpy(), expected)


def test_widened_arithmetic_keeps_the_spacing_of_the_dtype():
    x = floats("float32")
    step = lw.kernel(lambda x: lw.nextafter(x, 7), compute="float64")
    assert_same_bits(step(x), np.nextafter(x, np.float32(7)))


def test_the_spellings_of_math(library):
    def function(a, b):
        return *math.modf(a), *math.frexp(a), math.nextafter(a, b), math.ulp(a), math.ldexp(a, -9)

    assert_like_python(library, function, *every_pair(floats("float64"), floats("float64", 0)))


def test_pythons_exponent_does_not_widen_a_float():
    x = np.float32([3, 1e-40])
    assert_same_bits(lw.kernel(lambda x: math.ldexp(*math.frexp(x)) + 0 * math.frexp(x)[1])(x), x)
    with pytest.raises(TypeError, match="must be an integer"):
        lw.kernel(lambda x: math.ldexp(x, x))(x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_ieee_remainder(library, dtype):
    a, b = every_pair(np.concatenate([floats(dtype, 30), np.arange(-8, 9, dtype=dtype)]))
    defined = ~np.isinf(a) & (b != 0)
    rows = zip(a.tolist(), b.tolist(), defined, strict=True)
    expected = np.array([math.remainder(x, y) if ok else np.nan for x, y, ok in rows], dtype)
    actual = lw.kernel(lambda a, b: math.remainder(a, b))(library.array(a), library.array(b))
    assert_same_bits(library.numpy(actual), expected)


def test_a_floating_exponent_does_not_overflow_on_its_own():
    x, n = np.float32([2.0**-149, 2.0**127, 3, 3]), np.float32([200.5, -200.5, np.inf, -np.inf])
    np.testing.assert_allclose(lw.ldexp(x, n), [2**51.5, 2**-73.5, np.inf, 0], rtol=2e-7)


def test_gradients():
    def function(x, y):
        significand, exponent = lw.frexp(x)
        parts = 2 * math.modf(x)[0] + math.modf(x)[1] + round(x, 1) + math.ulp(x)
        return significand + parts + lw.ldexp(y, exponent) + math.remainder(x, y)

    x, y = np.array([5.0, -12.5]), np.array([3.0, 4.0])
    assert lw.grad(lw.kernel(function))(x, y).tolist() == [3 + 1 / 8, 3 + 1 / 16]
    assert lw.grad(lw.kernel(function), 1)(x, y).tolist() == [8 - 2, 16 + 3]


def test_pythons_round_is_exact(library):
    rng = np.random.default_rng(0)
    digits = rng.integers(-25, 26, 3000)
    tops = rng.integers(0, 10 ** rng.integers(1, 17, 3000))
    ties = [float(f"{top}5e{-n - 1}") for top, n in zip(tops, digits, strict=True)]
    noise = floats("float64", 3000)
    noise = noise[~(abs(noise) > 1e307) | np.isinf(noise)]
    sizes = np.nan_to_num(np.log10(abs(noise)), posinf=0, neginf=0).astype(int)
    x = np.concatenate([ties, noise, [2.675, -0.4, 1e300, 1e-300]])
    n = np.concatenate([digits, rng.integers(-2, 18, len(noise)) - sizes, [2, 0, -999, 999]])
    assert_like_python(library, lambda x, n: round(x, n), x, n)
    subnormal = rng.uniform(-3e-308, 3e-308, 200)
    assert_like_python(library, lambda x, n: round(x, n), subnormal, rng.integers(305, 326, 200))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_round_of_numpy_scales(dtype):
    x = np.random.default_rng(0).integers(-99999, 99999, 500).astype(dtype) / 1000
    spelled = lw.kernel(lambda x, n: np.round(x, n))
    for decimals in (-2, -1, 0, 1, 2, 5):
        assert_same_bits(spelled(x, decimals), np.round(x, decimals))
        assert_same_bits(lw.round(x, decimals=decimals), np.round(x, decimals))
    ends = np.array([np.finfo(dtype).max, -1.5, 0, np.inf, np.nan], dtype)
    assert_same_bits(lw.round(ends, decimals=400), ends)
    assert_same_bits(lw.round(ends[1:3], decimals=-400), np.array([-0.0, 0], dtype))
    with pytest.raises(TypeError, match="digits must be an integer"):
        lw.round(x, decimals=1.5)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_integers_are_rounded_exactly(library, dtype):
    info = np.iinfo(numpy_dtype(dtype))
    values = [0, 5, 15, 25, 50, 51, info.max, info.max // 2, info.min, max(info.min, -25)]
    x, n = every_pair(np.array(values, dtype), np.arange(-22, 3))
    expected = [round(a, b) % 2**64 for a, b in zip(x.tolist(), n.tolist(), strict=True)]
    actual = lw.kernel(lambda x, n: round(x, n))(library.array(x), library.array(n))
    assert_same_bits(library.numpy(actual), np.array(expected, np.uint64).astype(dtype))
