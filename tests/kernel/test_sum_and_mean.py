"""`sum` and `mean`: axes, dtypes, empty arrays, and kernels with reductions of their own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise as lw
from lanewise.arrays.adapter import Operand
from lanewise.ir.dtypes import FLOAT32, INT8
from lanewise.ir.promotion import jax_rules
from lanewise.kernel.job import job_for
from lanewise.ops.reducers import SUM
from lanewise.planning.launch import Launch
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


@lw.kernel
def centred(x):
    mean = lw.mean(x, -1, keepdims=True)
    return x - mean, lw.amax(x, -1), mean


def test_axis_counts_in_the_shape_of_each_result(library):
    values = np.arange(24.0).reshape(2, 3, 4) ** 2
    x, mean = library.array(values), values.mean(-1, keepdims=True)
    for axis in (None, 0, -1, (0, 1)):
        warm(centred.sum, x, axis=axis, keepdims=True)
        with only_replays():
            found = centred.sum(x, axis=axis, keepdims=True)
        for each, whole in zip(found, (values - mean, values.max(-1), mean), strict=True):
            assert_same_bits(library.numpy(each), whole.sum(axis, keepdims=True))
    with pytest.raises(ValueError, match="out of range for 2 axes"):
        centred.mean(x, axis=2)


@pytest.mark.parametrize("length", [5, 9000], ids=["recomputed", "saved"])
def test_the_mean_of_a_loss_for_each_row_has_gradients_and_compiles(length):
    torch = pytest.importorskip("torch")
    row_loss = lw.kernel(lambda x, w: lw.logsumexp(x * w, -1))

    def loss(x, w):
        return row_loss.mean(x, w, axis=-1, dtype=torch.float64)

    inputs = [torch.rand(shape, requires_grad=True) for shape in ((2, 3, length), length)]
    expected = torch.logsumexp(inputs[0] * inputs[1], -1).mean(-1, dtype=torch.float64)
    gradients = torch.autograd.grad(expected.sum(), inputs)
    for function in (loss, torch.compile(loss, backend="aot_eager", fullgraph=True)):
        found = function(*inputs)
        torch.testing.assert_close(found, expected, rtol=1e-6, atol=0)
        ours = torch.autograd.grad(found.sum(), inputs)
        torch.testing.assert_close(ours, gradients, rtol=1e-5, atol=0)


def test_dtype_is_that_of_the_terms_and_the_result(library):
    x = library.array(np.float32([2**24, 1, 1.5]))
    for dtype, total in ((np.float64, 2**24 + 2.5), ("int32", 2**24 + 2)):
        warm(lw.abs.sum, x, dtype=dtype)
        with only_replays():
            assert_same_bits(library.numpy(lw.abs.sum(x, dtype=dtype)), np.array(total, dtype))
    assert_same_bits(library.numpy(lw.abs.mean(x, dtype=float)), np.float64((2**24 + 2.5) / 3))
    assert library.numpy(lw.abs.sum(x, dtype=None)).dtype == np.float32
    with pytest.raises(TypeError, match="floating or complex, not int32"):
        lw.abs.mean(x, dtype="int32")


def test_a_function_keeps_its_own_dtype_parameter():
    total = lw.kernel(lambda x, dtype: lw.cast(x, dtype)).sum(np.full(3, 100.5), dtype="int8")
    assert_same_bits(total, np.int64(300))


def test_a_launch_is_worked_out_from_shapes_alone():
    operands = (Operand.abstract(INT8, (5, 1)), Operand.abstract(FLOAT32, (7,)))
    call = job_for(both, 2).describe(operands, rules=jax_rules(x64=False))
    assert (call.shape, call.variant.dtypes) == ((5, 7), (FLOAT32, FLOAT32))
    assert Launch(call).results == [((5, 7), (28, 4), FLOAT32)] * 2
    summing = job_for(both, 2).reducing(SUM, 0).describe(operands, rules=jax_rules(x64=False))
    assert Launch(summing).layout.strides[2] == (4, 0)
