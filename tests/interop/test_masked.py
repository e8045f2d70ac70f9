"""Masked arrays give masked results."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm


@lw.kernel
def both(a, b):
    return a + b, a * b


def masked(dtype=np.float64):
    return np.ma.array([[1, 2, 3], [4, 5, 6]], dtype, mask=[[0, 1, 0], [0, 1, 1]])


def assert_equal(actual, expected):
    assert isinstance(actual, np.ma.MaskedArray)
    assert (actual.tolist(), actual.dtype) == (expected.tolist(), expected.dtype)


def test_masks_broadcast_and_join():
    a, b = masked(), np.ma.array([1.0, 2.0, 3.0], mask=[1, 0, 0])
    warm(both, a.data, b=b.data)
    total, product = both(a, b=b)
    assert_equal(total, a + b)
    assert_equal(product, a * b)
    total[0, 2] = np.ma.masked
    assert not product.mask[0, 2]
    assert not a.mask[0, 2]
    assert "float64" in both.explain(a, b)


def test_an_output_takes_the_mask_and_must_be_able_to():
    out = np.ma.zeros((2, 3))
    assert lw.neg(masked(), out=out) is out
    assert_equal(out, -masked())
    assert not lw.neg(np.ones((2, 3)), out=out).mask.any()
    plain = np.zeros((2, 3))
    with pytest.raises(TypeError, match="'out' must be a masked array"):
        lw.neg(masked(), out=plain)
    assert not plain.any()


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_sum_and_mean_leave_masked_elements_out(dtype):
    x = masked(dtype)
    assert_equal(lw.abs.sum(x, axis=0), x.sum(axis=0))
    assert_equal(lw.abs.mean(x, axis=1, keepdims=True), x.mean(axis=1, keepdims=True))
    assert lw.abs.sum(x) == 8
    assert lw.abs.mean(x[:, 1]) is np.ma.masked


def test_foreach_masks_each_entry_alone():
    first, second = lw.neg.foreach([masked(), np.ones(2)])
    assert_equal(first, -masked())
    assert type(second) is np.ndarray


def test_cross_masks_the_whole_vector():
    a = np.ma.array([[1.0, 0, 0], [1, 0, 0]], mask=[[0, 0, 0], [0, 1, 0]])
    assert lw.cross(a, np.array([0.0, 1, 0])).tolist() == [[0, 0, 1], [None] * 3]


def test_an_empty_foreach_keeps_its_outputs():
    assert lw.kernel(lambda x, y: (x + y, x - y)).foreach([], np.ma.array([1.0])) == ([], [])
