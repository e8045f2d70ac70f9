"""Each method of integer division, against Python's, where a quotient is about to change."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.codegen import float_division, integer_division
from lanewise.codegen.builder import I32, constant
from tests.support.emitted import run_emitted

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def any_size(rng, dtype, count):
    """Integers with random bits and a random length."""
    values = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    return values >> rng.integers(0, np.iinfo(dtype).bits, count).astype(dtype)


def hard_pairs(dtype, count):
    """The edges of the range, and dividends at and beside a multiple of the divisor."""
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    edges = {limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 2 + 1}
    edges |= {n for n in range(-3, 4) if n >= limits.min}
    grid = np.meshgrid(*[np.array(sorted(edges), dtype)] * 2)
    a, b = any_size(rng, dtype, count), any_size(rng, dtype, count)
    with np.errstate(all="ignore"):
        a = a // b * b + rng.integers(-1, 2, count).astype(dtype)
    return np.concatenate([grid[0].ravel(), a]), np.concatenate([grid[1].ravel(), b])


def expected(a, b):
    pairs = zip(a.tolist(), np.broadcast_to(b, a.shape).tolist(), strict=True)
    exact = np.array([divmod(x, y) if y else (0, 0) for x, y in pairs], object).T
    return (exact % 2**64).astype(np.uint64).astype(a.dtype)


@lw.kernel
def both(a, b):
    return a // b, a % b


@pytest.mark.parametrize("dtype", INTEGERS)
def test_divisors_that_vary(library, dtype):
    a, b = hard_pairs(dtype, 20_000)
    # Sorted by size, so that some whole vectors are small enough to be divided as floats.
    order = np.argsort(np.maximum(abs(a.astype(float)), abs(b.astype(float))))
    a, b = a[order], b[order]
    found = [library.numpy(x) for x in both(library.array(a), library.array(b))]
    np.testing.assert_array_equal(found, expected(a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_constant_divisors(library, dtype):
    limits = np.iinfo(dtype)
    wanted = (-7, -1, 0, 1, 2, 3, 7, 10, 64, 127, 641, 10**9 + 7, limits.max // 2 + 1, limits.max)
    divisors = tuple(b for b in wanted if limits.min <= b <= limits.max)
    top = [limits.max // b * b + step for b in divisors if b > 0 for step in (-1, 0)]
    a = np.concatenate([np.array(top, dtype), ~np.array(top, dtype), hard_pairs(dtype, 500)[0]])
    found = lw.kernel(lambda x: [y for b in divisors for y in (x // b, x % b)])(library.array(a))
    wanted = [y for b in divisors for y in expected(a, np.array(b, dtype))]
    np.testing.assert_array_equal([library.numpy(x) for x in found], wanted)


def test_a_constant_divisor_needs_no_prologue_and_a_power_of_two_no_product():
    def code(function):
        return lw.kernel(function).explain(np.arange(4), assembly=True)

    assert "prologue" not in code(lambda x: x // 10) and "mul" in code(lambda x: x // 10)
    assert "mul" not in code(lambda x: x // 8 + x % 2)


@pytest.mark.parametrize("error", [-(2.0**-22), 0, 2.0**-22])
def test_int32_bears_the_error_of_the_gpus_estimate(monkeypatch, error):
    def estimate(f, name, x):
        return f.binary("fdiv", constant(x.type, 1 + error), x)

    monkeypatch.setattr(float_division, "estimate", estimate)
    a, b = hard_pairs("int32", 50_000)
    # The first step leaves most where the quotient is just above 512.
    large = np.arange(2**31 - 4000, 2**31).astype(np.int32)
    a, b = np.concatenate([a, large, ~large]), np.concatenate([b, large // 512, large // 512])
    a, b = a[b != 0], b[b != 0]
    found = run_emitted(integer_division.by_estimate, I32, a, b)
    np.testing.assert_array_equal(found, expected(a, b))
