"""Launches Python functions on NumPy arrays through a GPU device, simulated or real."""

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest
from hypothesis import strategies as st

from lanewise.devices.cuda import cuda_device
from lanewise.devices.device import Counters
from lanewise.ir.dtypes import BY_NAME, FLOAT64, INT64
from lanewise.ir.lowering import element, uniform
from lanewise.ir.program import Program
from lanewise.ir.promotion import NUMPY, Strength
from lanewise.ir.reductions import TERM_DTYPES, accumulator
from lanewise.ir.simplify import build, cast
from lanewise.layout.iteration import Layout, axis_order, merge_axes
from lanewise.runtime.cuda import Driver
from lanewise.variants.definition import Definition
from lanewise.variants.kinds import ArrayArgument, NumberArgument, slots_of
from lanewise.variants.variant import Variant
from tests.support.libraries import numpy_dtype
from tests.support.simulated_gpu import simulated_gpu

FILLER = 0x5A


class RealGpu:
    """Copies the buffers behind some arrays to the GPU, and back afterwards."""

    def __init__(self) -> None:
        self.device = cuda_device(0)
        self._driver = Driver()
        self._context = ctypes.c_void_p()
        self._driver.call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), 0)

    def _call(self, name: str, *arguments: Any) -> None:
        words = [ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments]
        self._driver.call(name, *words)

    @contextmanager
    def memory(self, arrays: Sequence[np.ndarray]) -> Iterator[list[int]]:
        self._call("cuCtxPushCurrent_v2", self._context)
        buffers = {id(_buffer(array)): _buffer(array) for array in arrays}
        copies = {}
        try:
            for key, buffer in buffers.items():
                address = ctypes.c_size_t()
                self._call("cuMemAlloc_v2", ctypes.byref(address), buffer.nbytes + 16)
                copies[key] = address.value + buffer.ctypes.data % 16
                self._call("cuMemcpyHtoD_v2", copies[key], buffer.ctypes.data, buffer.nbytes)
            yield [
                copies[id(_buffer(array))] + array.ctypes.data - _buffer(array).ctypes.data
                for array in arrays
            ]
            for key, buffer in buffers.items():
                self._call("cuMemcpyDtoH_v2", buffer.ctypes.data, copies[key], buffer.nbytes)
        finally:
            for copy in copies.values():
                self._driver.status("cuMemFree_v2", ctypes.c_size_t(copy - copy % 16))
            self._call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def _buffer(array: np.ndarray) -> np.ndarray:
    while array.base is not None:
        array = array.base
    return array


real_gpu = functools.cache(RealGpu)

# Gives a test the argument `gpu`: a function that returns the simulated GPU, or the real one.
on_each_gpu = pytest.mark.parametrize(
    "gpu",
    [
        pytest.param(simulated_gpu, id="simulated"),
        pytest.param(real_gpu, id="real", marks=pytest.mark.gpu),
    ],
)


@functools.cache
def _variant(function: Callable, arguments: tuple) -> Any:
    return Variant(Definition(function), arguments, {}, NUMPY)


def variant_of(function: Callable, arrays: Sequence[np.ndarray], numbers: Sequence = ()) -> Any:
    """The function takes the arrays, and then the numbers."""
    arguments = [ArrayArgument(BY_NAME[array.dtype.name], Strength.STRONG) for array in arrays]
    return _variant(function, (*arguments, *map(NumberArgument.of, numbers)))


def layout_of(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], lead: int) -> Layout:
    """Axes are ordered by the operand `lead`. Smaller operands are broadcast, or summed into."""
    operands = [*inputs, *outputs]
    shape = np.broadcast_shapes(*(array.shape for array in operands))
    strides = [np.broadcast_to(array, shape).strides for array in operands]
    merged = merge_axes(shape, strides, axis_order(shape, [strides[lead], *strides]))
    itemsizes = tuple(array.itemsize for array in operands)
    return Layout(*merged, itemsizes, len(inputs), (False,) * len(operands))


def _dtypes(arrays: Sequence[np.ndarray]) -> tuple:
    return tuple(BY_NAME[array.dtype.name] for array in arrays)


def plan_for(
    gpu: Any,
    function: Callable,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    pointers: Sequence[int],
    numbers: Sequence = (),
    counters: Counters | None = None,
    batched: bool = False,
) -> Any:
    program = variant_of(function, inputs, numbers).program(_dtypes(outputs))
    layout = layout_of(inputs, outputs, len(inputs))
    return gpu.device.plan(program, layout, pointers, counters or Counters(), batched=batched)


def launch(
    gpu: Any,
    function: Callable,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    numbers: Sequence = (),
    counters: Counters | None = None,
) -> int:
    with gpu.memory([*inputs, *outputs]) as pointers:
        plan = plan_for(gpu, function, inputs, outputs, pointers, numbers, counters)
        return plan.run(pointers, slots_of(numbers))


def plan_reduction_for(
    gpu: Any,
    function: Callable,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    combiners: tuple[str | None, ...] = ("add",),
    mean: bool = False,
    numbers: Sequence = (),
    counters: Counters | None = None,
    batched: bool = False,
) -> Any:
    """An output with a combiner has length 1 on the reduced axes."""
    variant = variant_of(function, inputs, numbers)
    dtypes, totals, results = list(_dtypes(outputs)), [], []
    for output, combiner in enumerate(combiners):
        if combiner:
            term = variant.dtypes[output].computed
            stored, dtypes[output] = dtypes[output], term if term in TERM_DTYPES else INT64
            totals.append(accumulator(combiner, dtypes[output]))
            total = element(len(results), totals[-1])
            total = build("div", FLOAT64, total, uniform(0, FLOAT64)) if mean else total
            results.append(cast(total, stored))
    return gpu.device.plan_reduction(
        variant.program(dtypes),
        Program(totals, [each.dtype for each in results], results, [FLOAT64]),
        combiners,
        layout_of(inputs, outputs, 0),
        [array.ctypes.data for array in (*inputs, *outputs)],
        counters or Counters(),
        batched=batched,
    )


def reduce(
    gpu: Any,
    function: Callable,
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    combiners: tuple[str | None, ...] = ("add",),
    numbers: Sequence = (),
    **options: Any,
) -> Any:
    """Runs the plan of `plan_reduction_for`, and returns it."""
    plan = plan_reduction_for(gpu, function, inputs, outputs, combiners, numbers=numbers, **options)
    operands = [*inputs, *outputs]
    scratch = laid_out((max(plan.scratch_bytes, 1),), "uint8")
    with gpu.memory([*operands, scratch]) as pointers:
        assert plan.run(pointers[:-1], slots_of(numbers), 0, pointers[-1]) == 0
    return plan


def laid_out(
    shape: Sequence[int],
    dtype: str,
    order: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
    padding: int = 0,
    shift: int = 0,
) -> np.ndarray:
    """An array in a buffer of `FILLER` bytes.

    Its axes lie in `order`, innermost first, and take every `steps[axis]`th element. Rows are
    `padding` elements apart, and it starts `shift` bytes past a vector's boundary.
    """
    item = numpy_dtype(dtype)
    order = list(reversed(range(len(shape))) if order is None else order)
    strides, size, start = [0] * len(shape), item.itemsize, 0
    for axis in order:
        step = steps[axis] if steps else 1
        strides[axis] = step * size
        start += -strides[axis] * (shape[axis] - 1) if step < 0 else 0
        size *= abs(step) * shape[axis] + (padding if axis == order[0] else 0)
    buffer = np.full(size + shift + 48, FILLER, np.uint8)
    start += -buffer.ctypes.data % 16 + 16 + shift
    return np.ndarray(tuple(shape), item, buffer, start, strides)


def filled(array: np.ndarray, seed: int = 0) -> np.ndarray:
    """Small integers, so that products and sums are exact in any order."""
    generator = np.random.default_rng(seed)
    values = generator.integers(0 if array.dtype.kind in "bu" else -7, 8, array.shape)
    if array.dtype.kind == "c":
        values = values + 1j * generator.integers(-7, 8, array.shape)
    array[...] = values.astype(array.dtype)
    return array


def assert_holds(output: np.ndarray, expected: np.ndarray) -> None:
    """The output has these values, and the rest of its buffer is as `laid_out` left it."""
    np.testing.assert_array_equal(output, np.broadcast_to(expected, output.shape))
    buffer = _buffer(output).copy()
    start = output.ctypes.data - _buffer(output).ctypes.data
    shape, strides = (*output.shape, output.itemsize), (*output.strides, 1)
    np.ndarray(shape, np.uint8, buffer, start, strides)[...] = FILLER
    assert (buffer == FILLER).all()


@st.composite
def shapes(draw: Any, most_elements: int = 20_000) -> tuple[int, ...]:
    """Lengths on both sides of a vector, a warp and a tile."""
    shape: list[int] = []
    for _ in range(draw(st.integers(1, 4))):
        room = most_elements // int(np.prod(shape))
        lengths = [64, 33, 16, 3, 8, 1, 2, 5, 7, 9, 24, 65, 96, 130, 1001, 4096]
        shape.append(draw(st.sampled_from([length for length in lengths if length <= room])))
    return tuple(shape)


@st.composite
def arrays(draw: Any, shape: Sequence[int], dtype: str, may_broadcast: bool = False) -> np.ndarray:
    """Mostly regular, as each irregularity hides the vector path of the others."""

    def sometimes(strategy: Any, usual: Any = None) -> Any:
        return draw(strategy) if draw(st.integers(0, 3)) == 3 else usual

    rank, itemsize = len(shape), numpy_dtype(dtype).itemsize
    if may_broadcast:
        shape = sometimes(st.tuples(*[st.sampled_from([length, 1]) for length in shape]), shape)
    return laid_out(
        shape,
        dtype,
        order=sometimes(st.permutations(range(rank))),
        steps=sometimes(st.tuples(*[st.sampled_from([1, -1, 2, -3])] * rank)),
        padding=sometimes(st.sampled_from([1, 16]), 0),
        shift=sometimes(st.sampled_from([itemsize, 1]), 0),
    )
