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


@lw.kernel
def collatz_steps(n, **unused):
    steps = 0
    while n != 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def test_a_loop_that_would_not_end_on_masked_data_is_not_entered():
    x = np.ma.masked_equal([6, 0, 7], 0)
    assert collatz_steps(x).tolist() == [8, None, 16]
    assert (collatz_steps.sum(x), collatz_steps.mean(x)) == (24, 12)
    first, second = collatz_steps.foreach([x, np.array([2])])
    assert (first.tolist(), second.tolist()) == ([8, None, 16], [1])


def test_terms_are_added_before_they_are_divided_or_rounded():
    def with_a_gap(values):
        return np.ma.masked_invalid(np.float16([*values, np.nan]))

    assert lw.mse_loss(with_a_gap([300] + [0] * 9), 0.0) == 9000
    assert lw.mul.sum(with_a_gap([300, -300]), np.float16(300)) == 0
    assert lw.abs.mean(np.ma.ones(49)) == 1


def test_an_output_that_shares_a_mask_with_an_input_gets_its_own():
    a, b = np.ma.array([1.0, 2.0], mask=[0, 0]), np.ma.array([1.0, 2.0], mask=[1, 0])
    out = lw.add(a, b, out=np.ma.array(np.empty(2), mask=a.mask))
    assert (out.tolist(), a.tolist()) == ([None, 4], [1, 2])


def test_masks_that_do_not_broadcast_are_refused_by_name():
    for form in (both, both.sum):
        with pytest.raises(ValueError, match="'b'"):
            form(masked(), masked().T)


def test_a_loop_on_python_numbers_stays_in_float64():
    def corrected(x, beta, steps):
        power = 1.0
        while steps > 0:
            power, steps = power * beta, steps - 1
        return x / (1 - power)

    x, kernel = np.ma.array([1, 2], np.float32, mask=[0, 1]), lw.kernel(corrected)
    expected = pytest.approx(corrected(1, 1 - 1e-9, 2), rel=1e-6)
    assert kernel(x, 1 - 1e-9, 2)[0] == expected == kernel.sum(x, 1 - 1e-9, 2)
