"""Divisors, roots, bits and combinations, against Python's integers."""

import math

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.spellings import assert_like_python, every_pair

LARGEST = 2**63 - 1


def integers(dtype):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    edges = np.array([0, 1, 6, 89, 55, info.max, info.min, max(info.min, -6)], dtype)
    noise = np.frombuffer(rng.bytes(20 * edges.itemsize), dtype)
    return np.concatenate([edges, noise, noise >> info.bits // 2])


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_divisors_and_bits(library, dtype):
    a, b = every_pair(integers(dtype))
    kernel = lw.kernel(lambda a, b: (np.gcd(a, b), np.lcm(a, b), np.bitwise_count(a)))
    *results, ones = map(library.numpy, kernel(library.array(a), library.array(b)))
    for actual, function in zip(results, (math.gcd, math.lcm), strict=True):
        exact = [function(*row) % 2**64 for row in zip(a.tolist(), b.tolist(), strict=True)]
        assert_same_bits(actual, np.array(exact, np.uint64).astype(dtype))
    assert_same_bits(ones, np.array([x.bit_count() for x in a.tolist()], np.uint8))


def test_pythons_divisors_take_any_number_of_narrow_integers(library):
    def function(a, b):
        return math.gcd(a), math.gcd(a, b, 360), math.lcm(a, b, 7)

    assert_like_python(library, function, *every_pair(integers("int8")))


def test_isqrt_beside_every_size_of_square(library):
    roots = [*(2**k + j for k in range(1, 32) for j in (-1, 0, 1)), 2**32 - 1, 3037000499]
    n = np.array([0, 2**64 - 1, *(r * r + j for r in roots for j in (-1, 0, 1))], np.uint64)
    assert_like_python(library, lambda n: math.isqrt(n), n)


def test_counts_are_exact_until_they_saturate(library):
    n, k = every_pair(np.arange(-1, 72))
    large = np.array([2**21, 2**21 + 2, 3810779, 3810780, 2**32, 2**32 + 1, 3037000501, LARGEST])
    far_n, far_k = every_pair(large, np.arange(5))
    n, k = np.concatenate([n, far_n]), np.concatenate([k, far_k])
    kernel = lw.kernel(lambda n, k: (math.comb(n, k), math.perm(n, k), math.factorial(k)))
    functions = math.comb, math.perm, lambda n, k: math.factorial(k)
    results = kernel(library.array(n), library.array(k))
    for actual, function in zip(results, functions, strict=True):
        valid = (k >= 0) & ((n >= 0) | (function is functions[2]))
        rows = zip(n.tolist(), k.tolist(), valid, strict=True)
        expected = [min(function(a, b), LARGEST) if ok else 0 for a, b, ok in rows]
        assert library.numpy(actual).tolist() == expected


def test_the_loops_end_for_huge_arguments():
    kernel = lw.kernel(lambda n, k: (math.comb(n, k), math.perm(n, k), math.perm(n)))
    results = kernel(np.array([LARGEST] * 2), np.array([LARGEST // 2, LARGEST]))
    assert np.array(results).tolist() == [[LARGEST, 1], [LARGEST] * 2, [LARGEST] * 2]


def test_a_count_does_not_widen_a_float():
    def series(x, terms):
        total = 0.0
        for n in range(terms):
            total += x**n / math.factorial(n)
        return total

    result = lw.kernel(series)(np.float32([1]), 15)
    assert result.dtype == np.float32 and result == pytest.approx(math.e)


def test_python_numbers_raise_as_in_python():
    kernel = lw.kernel(lambda x, n: x * math.factorial(n))
    assert kernel(np.ones(1, int), 20) == math.factorial(20)
    for n, error in ((-1, ValueError), (21, OverflowError), (2.0, TypeError)):
        with pytest.raises(error, match="factorial"):
            kernel(np.ones(1), n)
