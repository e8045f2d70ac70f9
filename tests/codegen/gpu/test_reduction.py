"""Reductions against NumPy and exact sums, on the simulated GPU and on a real one."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.devices.device import Counters
from tests.support.gpu_launch import (
    arrays,
    assert_holds,
    filled,
    laid_out,
    on_each_gpu,
    reduce,
    shapes,
)
from tests.support.simulated_gpu import SimulatedGpu


def identity(x):
    return x


def product(a, b):
    return a * b


def product_backward(grad, x, alpha, scale):
    return grad * alpha * scale, grad * x, grad


def summed_shape(shape, axes):
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def exact_sum(values, axes, dtype):
    wide = {"c": np.complex128, "i": np.int64, "u": np.uint64}.get(values.dtype.kind, np.float64)
    return values.astype(wide).sum(tuple(axes), keepdims=True).astype(dtype)


CASES = {
    "one element": ((1,), (0,)),
    "all": ((1003,), (0,)),
    "all, split": ((300_007,), (0,)),
    "rows": ((70, 96), (1,)),
    "odd rows": ((70, 101), (1,)),
    "long odd rows": ((9, 1001), (1,)),
    "many odd columns": ((90, 1001), (0,)),
    "odd channels": ((5, 3, 301), (0, 2)),
    "short rows": ((1001, 3), (1,)),
    "long rows, split": ((3, 100_000), (1,)),
    "columns": ((70, 96), (0,)),
    "odd columns, split": ((5001, 37), (0,)),
    "columns, split": ((5001, 32), (0,)),
    "channels": ((5, 12, 64), (0, 2)),
    "middle": ((5, 33, 16), (1,)),
    "axis of one": ((1, 515), (0,)),
}


@on_each_gpu
@pytest.mark.parametrize(
    ("dtype", "total"), [("bfloat16",) * 2, ("float32",) * 2, ("complex64",) * 2, ("int8", "int64")]
)
@pytest.mark.parametrize("name", CASES)
def test_named_sums(gpu, name, dtype, total):
    shape, axes = CASES[name]
    x, out = filled(laid_out(shape, dtype)), laid_out(summed_shape(shape, axes), total)
    plan = reduce(gpu(), identity, [x], [out])
    assert_holds(out, exact_sum(x, axes, out.dtype))
    if "split" in name and dtype == "float32":
        assert 0 < plan.scratch_bytes < x.nbytes / 16


@on_each_gpu
@settings(max_examples=80)
@given(st.data())
def test_any_axes_of_any_layout(gpu, data):
    shape = data.draw(shapes(100_000))
    axes = data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    dtype = data.draw(st.sampled_from(["float32", "float16", "float64", "complex128"]))
    a = filled(data.draw(arrays(shape, dtype)), 1)
    b = filled(data.draw(arrays(shape, dtype, may_broadcast=True)), 2)
    out = data.draw(arrays(summed_shape(shape, axes), dtype))
    reduce(gpu(), product, [a, b], [out])
    assert_holds(out, exact_sum(a * b, axes, dtype))


@on_each_gpu
@pytest.mark.parametrize("shape", [(6, 12, 64), (7, 5, 51), (3000, 24, 1), (2, 3, 60_000)])
def test_full_and_summed_outputs_in_one_pass_and_in_place(gpu, shape):
    channels = (1, shape[1], 1)
    grad, x = (filled(laid_out(shape, "float32"), seed) for seed in (1, 2))
    alpha = filled(laid_out(channels, "float32"), 3)
    expected = product_backward(grad.copy(), x, alpha, 2.0)
    outputs = [grad, laid_out(channels, "float32"), laid_out(channels, "float32")]
    reduce(gpu(), product_backward, [grad, x, alpha], outputs, (False, True, True), numbers=[2.0])
    assert_holds(grad, expected[0])
    assert_holds(outputs[1], exact_sum(expected[1], (0, 2), "float32"))
    assert_holds(outputs[2], exact_sum(expected[2], (0, 2), "float32"))


@on_each_gpu
@pytest.mark.parametrize("size", [1000, 250_000])
def test_mean(gpu, size):
    x, out = filled(laid_out((size, 2), "float32")), laid_out((1, 2), "float32")
    reduce(gpu(), identity, [x], [out], mean=True)
    assert_holds(out, x.mean(0, np.float64).astype(np.float32))


@on_each_gpu
def test_long_loops_of_one_thread_lose_no_accuracy(gpu, monkeypatch):
    """With one block, each thread takes as many turns as on billions of elements."""
    monkeypatch.setattr("lanewise.layout.reduction_grid.WANTED_BLOCKS", 1)
    x, out = laid_out((2**21,), "float32"), laid_out((1,), "float32")
    x[...] = 0.1
    reduce(gpu(), identity, [x], [out])
    assert abs(float(out[0]) - math.fsum(x)) <= np.spacing(out[0])


@on_each_gpu
def test_bits_repeat_and_the_error_is_a_few_ulp(gpu):
    x, outs = laid_out((500_003,), "float32"), [laid_out((1,), "float32") for _ in range(3)]
    x[...] = np.random.default_rng(0).uniform(0, 1, x.shape)
    for out in outs:
        reduce(gpu(), identity, [x], [out])
    assert outs[0] == outs[1] == outs[2]
    assert abs(float(outs[0][0]) - math.fsum(x)) <= 2 * np.spacing(outs[0][0])


@on_each_gpu
@pytest.mark.parametrize(
    ("terms", "expected"),
    [([np.inf], np.inf), ([np.inf, -np.inf], np.nan), ([np.nan], np.nan), ([-3e38] * 2, -np.inf)],
)
def test_sums_that_are_not_finite(gpu, terms, expected):
    x, out = filled(laid_out((20_001,), "float32")), laid_out((1,), "float32")
    x[-len(terms) :] = terms
    reduce(gpu(), identity, [x], [out])
    assert_holds(out, np.float32(expected))


def test_new_sizes_compile_nothing():
    gpu, counters = SimulatedGpu(), Counters()
    loads = gpu.variable("load_count").value
    for size in (2, 7, 4096, 200_001):
        x, out = filled(laid_out((size,), "float32")), laid_out((1,), "float32")
        reduce(gpu, identity, [x], [out], counters=counters)
        assert out == x.sum()
        assert (counters.compiled, gpu.variable("load_count").value - loads) == (1, 2)
