"""`sum` and `mean`: axes, dtypes, empty arrays, and the forms that gradients use."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise as lw
from lanewise.arrays.adapter import Operand
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT8
from lanewise.ir.promotion import jax_rules
from lanewise.kernel.job import job_for
from lanewise.ops.reducers import MEAN, SUM
from lanewise.planning.launch import Launch
from lanewise.planning.reduction import Reduction
from tests.support.libraries import assert_same_bits
from tests.support.paths import only_replays, warm
from tests.support.views import broadcastable, shapes, views


@lw.kernel
def both(a, b):
    return a + b, a * b


@settings(max_examples=100)
@given(data=st.data(), shape=shapes, keepdims=st.booleans())
def test_any_axes_of_any_layout(library, data, shape, keepdims):
    reversible = library.has_negative_strides
    a, a_numpy = data.draw(views(shape, reversible)).make(library, "float64", 0)
    other = data.draw(broadcastable(shape))
    b, b_numpy = data.draw(views(other, reversible)).make(library, "float64", 1)
    axes = tuple(axis - len(shape) for axis in range(len(shape)) if data.draw(st.booleans()))
    axis = data.draw(st.sampled_from([axes, list(axes), None, *axes]))
    numpy_axis = tuple(axis) if isinstance(axis, list) else axis
    for method in ("sum", "mean"):
        result = getattr(lw.mul, method)(a, b, axis=axis, keepdims=keepdims)
        expected = getattr(np, method)(a_numpy * b_numpy, numpy_axis, keepdims=keepdims)
        assert_same_bits(library.numpy(result), expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "complex64"])
def test_a_sum_has_the_dtype_of_the_librarys_own(library, dtype):
    x = library.array(np.arange(600) % 2, dtype)
    assert_same_bits(library.numpy(lw.mul.sum(x, x)), library.numpy(x.sum()))


def test_half_types_accumulate_unrounded(library):
    x = library.array(np.full(100000, 300), "float16")
    shrunk = lw.kernel(lambda x: x / 3000)
    assert library.numpy(lw.abs.mean(x)) == 300
    assert library.numpy(shrunk.sum(x)) == 10000


def test_an_empty_sum_is_zero_and_an_empty_mean_nan(library):
    x = library.array(np.ones((0, 3)), "float32")
    assert_same_bits(library.numpy(lw.abs.sum(x, axis=0)), np.zeros(3, np.float32))
    assert_same_bits(library.numpy(lw.abs.mean(x)), np.float32(np.nan))
    assert library.numpy(lw.abs.mean(x, axis=1)).shape == (0,)


def test_several_outputs_are_replayed_for_each_choice_of_axes(library):
    values = np.arange(9.0).reshape(3, 3)
    x = library.array(values)
    for axis in (0, 1, None):
        warm(both.sum, x, 2.0, axis=axis)
    with only_replays():
        for axis in (0, 1, None):
            total, product = both.sum(x, 3.0, axis=axis)
            assert_same_bits(library.numpy(total), (values + 3).sum(axis))
            assert_same_bits(library.numpy(product), (values * 3).sum(axis))


def test_bad_axes_and_reserved_names():
    x = np.ones((2, 2))
    warm(lw.abs.sum, x, axis=1)
    with pytest.raises(ValueError, match="'axis' is 2"):
        lw.abs.sum(x, axis=2)
    with pytest.raises(TypeError, match="'axis' takes integers"):
        lw.abs.sum(x, axis=1.0)
    with pytest.raises(TypeError, match="parameter named 'axis'"):
        lw.kernel(lambda x, axis=1: x * axis).sum(x)


def test_some_outputs_summed_to_a_shape_and_others_whole(library):
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    x = library.array(values)
    reduction = Reduction((None, SUM), axes=(0, 2), kept=(2,))
    job = job_for(both, 2).replace(reduction=reduction, dtypes=(FLOAT32, FLOAT64))
    for _ in range(3):
        whole, summed = job(x, 2.0)
        assert_same_bits(library.numpy(whole), values + 2)
        assert_same_bits(library.numpy(summed), (2.0 * values).sum((0, 2), np.float64)[:, None])


def test_each_output_has_its_own_reducer(library):
    values = np.arange(6, dtype=np.int32).reshape(2, 3)
    job = job_for(both, 2).replace(reduction=Reduction((MEAN, SUM), axes=(1,)))
    for rows, means, sums in ((values, [3, 6], [6, 24]), (values[:, :0], [np.nan] * 2, [0, 0])):
        mean, total = map(library.numpy, job(library.array(rows), 2))
        assert (mean.dtype.kind, total.dtype) == ("f", np.int64)
        np.testing.assert_array_equal([mean, total], [means, sums])


def test_a_launch_is_worked_out_from_shapes_alone():
    operands = (Operand.abstract(INT8, (5, 1)), Operand.abstract(FLOAT32, (7,)))
    call = job_for(both, 2).describe(operands, rules=jax_rules(x64=False))
    assert (call.shape, call.variant.dtypes) == ((5, 7), (FLOAT32, FLOAT32))
    assert Launch(call).results == [((5, 7), (28, 4), FLOAT32)] * 2
    assert Launch(call, Reduction(SUM, (0,))).layout.strides[2] == (4, 0)
