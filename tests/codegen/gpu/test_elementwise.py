"""Elementwise grids against NumPy, on the simulated GPU and on a real one."""

import mmap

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
    launch,
    on_each_gpu,
    shapes,
)
from tests.support.libraries import DTYPE_NAMES
from tests.support.simulated_gpu import SimulatedGpu, simulated_gpu


def product(a, b):
    return a * b


def second(a, b):
    return b


def sum_and_difference(a, b, scale):
    return (a + b) * scale, a - b


def cross(a0, a1, a2, b0, b1, b2):
    return a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0


def negated_product(a, b):
    """Runs practically for ever on its own result, and on the filler around arrays."""
    total = a - a
    while a != 0:
        a = a - 1
        total = total - b
    return total


def check_product(gpu, a, b, out):
    launch(gpu, product, [filled(a, 1), filled(b, 2)], [out])
    assert_holds(out, a * b)


# Keyword arguments of `laid_out` for b and for the output; a is C-ordered.
LAYOUTS = {
    "one element": ((1,), {}, {}),
    "partial pack": ((5003,), {}, {}),
    "number": ((2050,), {"shape": ()}, {}),
    "row": ((37, 48), {"shape": (48,)}, {}),
    "column": ((37, 48), {"shape": (37, 1)}, {}),
    "odd row": ((37, 51), {"shape": (51,)}, {}),
    "odd column": ((37, 51), {"shape": (37, 1)}, {}),
    "odd channel": ((5, 6, 7, 7), {"shape": (6, 1, 1)}, {}),
    "short row": ((1001, 3), {"shape": (3,)}, {}),
    "halves": ((21, 64), {"padding": 64}, {}),
    "odd and reversed": ((21, 35), {"steps": (2, -1)}, {}),
    "offset input": ((3001,), {"shift": 8}, {}),
    "offset output": ((3001,), {}, {"shift": 8}),
    "odd address": ((3001,), {"shift": 1}, {"shift": 3}),
    "stepped output": ((30, 33), {}, {"steps": (1, -2)}),
    "transposed": ((144, 80), {"order": (0, 1)}, {}),
    "odd transposed": ((131, 77), {"order": (0, 1)}, {}),
    "odd pixels": ((2, 96, 7, 11), {"order": (1, 3, 2, 0)}, {}),
    "to odd pixels": ((2, 96, 11, 13), {}, {"order": (1, 3, 2, 0)}),
    "five channels": ((2, 5, 300), {"order": (1, 2, 0)}, {}),
    "channels last": ((3, 16, 9, 16), {"order": (1, 3, 2, 0)}, {}),
    "to channels last": ((3, 13, 19, 19), {}, {"order": (1, 3, 2, 0)}),
}


@on_each_gpu
@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_named_layouts(gpu, name, dtype):
    shape, b, out = LAYOUTS[name]
    a, out = laid_out(shape, dtype), laid_out(shape, dtype, **out)
    check_product(gpu(), a, laid_out(**{"shape": shape, **b}, dtype=dtype), out)


@on_each_gpu
@settings(max_examples=150)
@given(st.data())
def test_any_layout_and_mix_of_widths(gpu, data):
    shape = data.draw(shapes())
    first = data.draw(st.sampled_from(["int16", "float32", "int8", "float64", "complex128"]))
    other = data.draw(st.sampled_from([first, first, "int8", "float32"]))
    a = data.draw(arrays(shape, first, may_broadcast=True))
    b = data.draw(arrays(shape, other, may_broadcast=True))
    check_product(gpu(), a, b, data.draw(arrays(shape, np.result_type(a, b).name)))


@on_each_gpu
@pytest.mark.parametrize("dtype", DTYPE_NAMES)
def test_every_dtype_survives_a_transposition(gpu, dtype):
    b, out = filled(laid_out((48, 80), dtype, order=(0, 1))), laid_out((48, 80), dtype)
    launch(gpu(), second, [laid_out((1,), "int8"), b], [out])
    assert_holds(out, b)


@on_each_gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shift", [1, 2, 4])
def test_elements_at_any_address(gpu, dtype, shift):
    check_product(gpu(), *(laid_out((300,), dtype, shift=shift) for _ in range(3)))


@on_each_gpu
def test_two_outputs_of_different_orders_and_a_number(gpu):
    a, b = filled(laid_out((70, 52), "float32"), 1), filled(laid_out((70, 52), "int16", (0, 1)), 2)
    outputs = [laid_out((70, 52), "float32"), laid_out((70, 52), "float32", (0, 1))]
    launch(gpu(), sum_and_difference, [a, b], outputs, [0.5])
    assert_holds(outputs[0], (a + b) * 0.5)
    assert_holds(outputs[1], a - b)


@on_each_gpu
def test_cross_product_in_place(gpu):
    a, b = (filled(laid_out((1001, 3), "float32"), seed) for seed in (1, 2))
    expected = np.cross(a, b)
    launch(gpu(), cross, [*a.T, *b.T], [*a.T])
    assert_holds(a, expected)


@on_each_gpu
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_six_transposed_inputs_do_not_overfill_shared_memory(gpu, dtype):
    inputs = [filled(laid_out((40, 50), dtype, (0, 1)), seed) for seed in range(6)]
    outputs = [laid_out((40, 50), dtype) for _ in range(3)]
    launch(gpu(), cross, inputs, outputs)
    for output, expected in zip(outputs, cross(*inputs), strict=True):
        assert_holds(output, expected)


@on_each_gpu
@pytest.mark.parametrize("name", ["partial pack", "odd column", "offset output", "odd transposed"])
def test_spare_lanes_hold_real_data_in_place(gpu, name):
    shape, b, out = LAYOUTS[name]
    a, b = laid_out(shape, "int64", **out), laid_out(**{"shape": shape, **b}, dtype="int64")
    a[...], b[...] = abs(filled(a, 1)), abs(filled(b, 2))
    expected = -a * b
    launch(gpu(), negated_product, [a, b], [a])
    assert_holds(a, expected)


@on_each_gpu
def test_many_axes_that_do_not_merge(gpu):
    shape = (2,) * 14
    b = laid_out(shape, "float32", order=range(14))
    check_product(gpu(), laid_out(shape, "float32"), b, laid_out(shape, "float32"))


def test_new_sizes_compile_nothing():
    gpu, counters = SimulatedGpu(), Counters()
    for size in (1, 2, 7, 8, 1024, 4099):
        a, out = filled(laid_out((size,), "float32")), laid_out((size,), "float32")
        launch(gpu, product, [a, a], [out], counters=counters)
        assert_holds(out, a * a)
    assert counters.compiled == 1


@pytest.mark.parametrize(
    ("shape", "strides"),
    [((2**32 + 77,), (1,)), ((70_001, 65_537), (1, 0)), ((70_001, 65_537), (1, 70_001))],
    ids=["flat", "broadcast", "transposed"],
)
def test_the_end_of_a_grid_past_2_to_the_32(shape, strides):
    """Only the last blocks run, so only the last pages of these arrays come to exist."""
    gpu, size = simulated_gpu(), int(np.prod(shape))
    b = np.ndarray(shape, np.int8, _untouched(size), 0, strides)
    out = _untouched(size).reshape(shape)
    corner = (slice(-1, None),) * len(shape)
    b[corner] = 7
    with gpu.setting("only_last_blocks", 2):
        launch(gpu, product, [np.full((), 3, np.int8), b], [out])
    assert out[corner] == 21


def test_a_small_view_whose_offsets_pass_2_to_the_32():
    b = np.ndarray((3, 50), np.int8, _untouched(2**32 + 2**20), 0, (2**31 + 5, 1))
    check_product(simulated_gpu(), laid_out((3, 50), "int8"), b, laid_out((3, 50), "int8"))


def _untouched(size):
    no_reserve = 0x4000
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
    return np.frombuffer(mmap.mmap(-1, size, flags), np.int8)


def scaled_by_row(x, scale):
    return x / scale + x / (scale + 1)


@on_each_gpu
@pytest.mark.parametrize("length", [4097, 4099])
def test_packs_within_long_odd_rows_and_across_their_ends(gpu, length):
    x, out = filled(laid_out((9, length), "float32")), laid_out((9, length), "float32")
    scale = np.arange(1, 10, dtype=np.float32)[:, None]
    launch(gpu(), scaled_by_row, [x, scale], [out])
    assert_holds(out, scaled_by_row(x, scale))
