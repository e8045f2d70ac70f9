"""Exact properties of complex arithmetic. Error bounds are held by tests/tools/test_accuracy.py."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tools.accuracy.formats import from_parts

pytestmark = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def numbers(dtype, seed, binades, count=3000):
    rng = np.random.default_rng(seed)
    parts = rng.normal(size=(2, count)) * np.exp2(rng.integers(-binades, binades + 1, (2, count)))
    return from_parts(*parts).astype(dtype)


def test_a_product_commutes_and_a_norm_is_real(dtype):
    z, w = numbers(dtype, 1, 20), numbers(dtype, 2, 20)
    assert_same_bits(lw.mul(z, w), lw.mul(w, z))
    assert (lw.mul(z, z.conj()).imag == 0).all()


def test_the_cross_product_of_a_vector_with_itself_is_zero(dtype):
    vectors = numbers(dtype, 3, 20).reshape(-1, 3)
    assert (lw.cross(vectors, vectors) == 0).all()


def test_a_number_over_itself_is_one_at_every_scale(dtype):
    z = numbers(dtype, 4, np.finfo(dtype).maxexp - 4)
    assert (lw.div(z, z) == 1).all()


def test_whole_quotients_are_exact(dtype):
    rng = np.random.default_rng(5)
    quotient, divisor = (from_parts(*rng.integers(1, 2000, (2, 3000))) for _ in range(2))
    result = lw.div((quotient * divisor).astype(dtype), divisor.astype(dtype))
    assert_same_bits(result, quotient.astype(dtype))


def test_a_real_divisor_divides_each_part(dtype):
    z, divisor = numbers(dtype, 6, 20), numbers(dtype, 7, 20).real
    expected = from_parts(z.real / divisor, z.imag / divisor).astype(dtype)
    assert_same_bits(lw.div(z, divisor.astype(dtype)), expected)


def test_roots_of_whole_squares_are_exact(dtype):
    root = from_parts(*np.random.default_rng(8).integers(1, 40, (2, 1000)))
    assert_same_bits(lw.sqrt((root * root).astype(dtype)), root.astype(dtype))
