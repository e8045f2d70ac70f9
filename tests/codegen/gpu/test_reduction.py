"""Reductions against the promised order, on the simulated GPU and on a real one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise as lw
from lanewise.codegen.gpu import resources
from lanewise.devices.device import Counters
from lanewise.layout.iteration import axis_order, merge_axes
from tests.support.gpu_launch import (
    arrays,
    assert_holds,
    filled,
    laid_out,
    on_each_gpu,
    reduce,
    shapes,
)
from tests.support.pairwise import pairwise
from tests.support.simulated_gpu import SimulatedGpu

COMBINERS = ("add", "mul", "maximum", "minimum")


def identity(x):
    return x


def product(a, b):
    return a * b


def product_backward(grad, x, alpha, scale):
    return grad * alpha * scale, grad * x, grad


def fourfold(x):
    return x, x, x, x


def widened_product(a, b):
    return lw.cast(a, "float32") * b


def reduced_shape(shape, axes):
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def noisy(array, seed=0):
    """Values whose sums and products show any change of order, and neither vanish nor overflow."""
    generator = np.random.default_rng(seed)
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        array[...] = generator.integers(limits.min, limits.max, array.shape, array.dtype) | 1
    else:
        signs = generator.choice([-1, 1], array.shape)
        array[...] = (signs * np.exp(generator.normal(0, 0.02, array.shape))).astype(array.dtype)
    return array


def assert_totals(out, terms, operands, combiner="add"):
    """Axes are taken in the first operand's order, merged where all the operands allow."""
    strides = [np.broadcast_to(each, terms.shape).strides for each in (*operands, out)]
    order = axis_order(terms.shape, strides)
    shape, (*_, steps) = merge_axes(terms.shape, strides, order)
    axes = [-1 - axis for axis, step in enumerate(steps) if not step]
    totals = pairwise(terms.transpose(order[::-1]).reshape(shape[::-1]), axes, combiner)
    totals = totals.reshape([out.shape[axis] for axis in order[::-1]])
    assert_holds(out, totals.transpose(np.argsort(order[::-1])).astype(out.dtype))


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
    "padded axes": ((9, 2, 17, 3, 37), (0, 2, 4)),
    "padded columns": ((70, 2, 67, 4), (0, 2)),
    "axis of one": ((1, 515), (0,)),
}


@on_each_gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int8"])
@pytest.mark.parametrize("name", CASES)
def test_named_sums(gpu, name, dtype):
    shape, axes = CASES[name]
    term, total = ("int64", "int64") if dtype == "int8" else ("float32", "float64")
    x, out = noisy(laid_out(shape, dtype)), laid_out(reduced_shape(shape, axes), total)
    plan = reduce(gpu(), identity, [x], [out])
    assert_totals(out, x.astype(term), [x])
    if "split" in name and dtype == "float32":
        assert 0 < plan.scratch_bytes < x.nbytes / 16


@on_each_gpu
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_every_combiner(gpu, dtype, axis):
    x = noisy(laid_out((3, 40_001) if axis else (5001, 12), dtype))
    if x.dtype.kind == "f":
        x[1, 1] = np.nan
    total = "float64" if dtype == "float32" else dtype
    outputs = [laid_out(reduced_shape(x.shape, [axis]), total) for _ in COMBINERS]
    reduce(gpu(), fourfold, [x], outputs, COMBINERS)
    for out, combiner in zip(outputs, COMBINERS, strict=True):
        assert_totals(out, x, [x], combiner)


@on_each_gpu
@settings(max_examples=50)
@given(st.data())
def test_any_axes_of_any_layout(gpu, data):
    shape = data.draw(shapes(100_000))
    axes = data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    dtype = data.draw(st.sampled_from(["float32", "float16", "float64"]))
    combiner = data.draw(st.sampled_from(("add", *COMBINERS)))
    a = noisy(data.draw(arrays(shape, "float16")), 1)
    b = noisy(data.draw(arrays(shape, dtype, may_broadcast=True)), 2)
    out = data.draw(arrays(reduced_shape(shape, axes), "float64"))
    reduce(gpu(), widened_product, [a, b], [out], (combiner,))
    assert_totals(out, a.astype("float32") * b, [a, b], combiner)


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "order", "dtype"),
    [
        ((136, 1000), (0, 1), "float16"),
        ((4100, 68), (0, 1), "float32"),
        ((67, 101), (0, 1), "float32"),
        ((12, 5, 76), (0, 2, 1), "float32"),
    ],
)
@pytest.mark.parametrize("axes", [(0,), (-1,), (0, -1)])
def test_transposed_operands(gpu, shape, order, dtype, axes):
    a, b = noisy(laid_out(shape, dtype), 1), noisy(laid_out(shape, dtype, order), 2)
    out = laid_out(reduced_shape(shape, [axis % len(shape) for axis in axes]), "float64")
    reduce(gpu(), widened_product, [a, b], [out])
    assert_totals(out, a.astype("float32") * b, [a, b])


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        *[(shape, None) for shape in [(6, 12, 64), (7, 5, 51), (3000, 24, 1), (2, 3, 60_000)]],
        *[((1, 20, 76), (1, 2, 0)), ((12, 3, 76), (0, 1, 2)), ((76, 20, 1), (0, 1, 2))],
    ],
)
def test_full_and_summed_outputs_in_one_pass_and_in_place(gpu, shape, order):
    channels = (1, shape[1], 1)
    grad, x = noisy(laid_out(shape, "float32"), 1), noisy(laid_out(shape, "float32", order), 2)
    alpha = noisy(laid_out(channels, "float32"), 3)
    expected = product_backward(grad.copy(), x, alpha, 2.0)
    outputs = [grad, laid_out(channels, "float32"), laid_out(channels, "float32")]
    reduce(gpu(), product_backward, [grad, x, alpha], outputs, (None, "add", "add"), [2.0])
    assert_holds(grad, expected[0])
    for out, terms in zip(outputs[1:], expected[1:], strict=True):
        assert_totals(out, terms, [grad, x])


@on_each_gpu
@pytest.mark.parametrize("lanes", [4, 8])
def test_one_number_a_row_beside_rows_that_end_within_a_pack(gpu, lanes, monkeypatch):
    monkeypatch.setattr(resources, "most_pass_lanes", lambda program: lanes)
    a, b = noisy(laid_out((5, 250), "float32"), 1), noisy(laid_out((5, 1), "float32"), 2)
    out = laid_out((1, 1), "float64")
    reduce(gpu(), product, [a, b], [out])
    assert_totals(out, a * b, [a, b])


@on_each_gpu
@pytest.mark.parametrize("size", [1000, 250_000])
def test_mean(gpu, size):
    x, out = filled(laid_out((size, 2), "float32")), laid_out((1, 2), "float32")
    reduce(gpu(), identity, [x], [out], mean=True)
    assert_holds(out, x.mean(0, np.float64).astype(np.float32))


@on_each_gpu
@pytest.mark.parametrize(
    "limits",
    [
        {"grid.WANTED_BLOCKS": 1, "grid.WANTED_ROW_BLOCKS": 1},
        {"grid.WANTED_BLOCKS": 1, "grid.WANTED_ROW_BLOCKS": 1, "kind.MOST_STACK_LEVELS": 1},
        {"kind.STACK_BYTES": 1},
        {"grid.MOST_PARTIAL_BYTES": 0},
        {"grid.ENOUGH_COLUMN_BLOCKS": 0},
    ],
    ids=["long loops", "a full stack", "no room for a stack", "fewer teams", "small teams"],
)
@pytest.mark.parametrize(("shape", "axis"), [((750_001,), 0), ((43_001, 16), 0), ((20, 23_001), 1)])
def test_the_grids_of_far_larger_arrays_give_the_same_bits(gpu, limits, shape, axis, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(f"lanewise.layout.reduction_{name}", value)
    x, out = noisy(laid_out(shape, "float32")), laid_out(reduced_shape(shape, [axis]), "float64")
    reduce(gpu(), identity, [x], [out])
    assert_totals(out, x, [x])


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
