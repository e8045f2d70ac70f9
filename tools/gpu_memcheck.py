"""Launches each kind of GPU kernel at awkward sizes, for NVIDIA's compute-sanitizer to watch:

    compute-sanitizer --error-exitcode 1 python -m tools.gpu_memcheck

Add `--tool racecheck` or `--tool synccheck` for shared memory and barriers. A library's pool would
hide an overrun, so each operand has an allocation of its own, which ends at its last byte.
"""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

import lanewise as lw
from lanewise.devices.cuda import cuda_device
from lanewise.devices.device import Counters
from lanewise.devices.memo import MemoisingDevice
from lanewise.frontend.intrinsics import rare
from lanewise.kernel.job import job_for
from lanewise.ops.reducers import SUM
from lanewise.planning.tables import table_slots
from lanewise.runtime import _native
from lanewise.runtime.cuda import Driver
from tests.support.gpu_launch import (
    assert_holds,
    filled,
    laid_out,
    launch,
    layout_of,
    plan_for,
    reduce,
    variant_of,
)
from tests.support.gpu_rows import check_columns, run_kernel
from tests.support.libraries import assert_same_bits, numpy_dtype
from tests.support.plans import guarded_bytes

# A shape, and the arguments of `laid_out` for the second input and for the output.
LAYOUTS = [
    ((1,), {}, {}),
    ((1031,), {}, {}),
    ((1031,), {"shape": ()}, {}),
    ((1031,), {"shift": 4}, {}),
    ((1031,), {"shift": 1}, {"shift": 3}),
    ((13, 48), {"shape": (48,)}, {}),
    ((13, 51), {"shape": (51,)}, {}),
    ((13, 51), {"shape": (13, 1)}, {}),
    ((347, 3), {"shape": (3,)}, {}),
    ((5, 6, 7, 7), {"shape": (6, 1, 1)}, {}),
    ((21, 35), {"steps": (2, -1)}, {"steps": (-1, 2)}),
    ((144, 80), {"order": (0, 1)}, {}),
    ((131, 77), {"order": (0, 1)}, {}),
    ((2, 96, 7, 11), {"order": (1, 3, 2, 0)}, {}),
    ((3, 13, 19, 19), {}, {"order": (1, 3, 2, 0)}),
]
# A shape, and the axes that are summed. The longer sums take a second launch.
SUMS = [
    ((1,), (0,)),
    ((300_007,), (0,)),
    ((70, 101), (1,)),
    ((1001, 3), (1,)),
    ((3, 100_000), (1,)),
    ((70, 96), (0,)),
    ((5001, 37), (0,)),
    ((5, 3, 301), (0, 2)),
    ((5, 33, 16), (1,)),
]


class ExactGpu:
    """The first GPU. An operand keeps its address modulo 16, so up to 15 bytes come before it."""

    def __init__(self) -> None:
        self.device = cuda_device(0)
        self._driver = Driver()
        context = ctypes.c_void_p()
        self._driver.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._driver.call("cuCtxPushCurrent_v2", context)

    def _call(self, name: str, *words: int) -> None:
        self._driver.call(name, *map(ctypes.c_size_t, words))

    @contextmanager
    def _copy(self, array: np.ndarray) -> Iterator[int]:
        low, high = byte_bounds(array)
        allocation = ctypes.c_size_t()
        self._call("cuMemAlloc_v2", ctypes.addressof(allocation), low % 16 + high - low)
        start = allocation.value + low % 16
        self._call("cuMemcpyHtoD_v2", start, low, high - low)
        yield start + array.ctypes.data - low
        if array.flags.writeable:
            self._call("cuMemcpyDtoH_v2", low, start, high - low)
        self._call("cuMemFree_v2", allocation.value)

    @contextmanager
    def memory(self, arrays: Sequence[np.ndarray]) -> Iterator[list[int]]:
        with ExitStack() as stack:
            yield [stack.enter_context(self._copy(array)) for array in arrays]
            self._call("cuCtxSynchronize")


def product(a, b):
    return a * b


def backward(a, b, scale):
    return a * scale, a * b


def costly(x):
    return lw.lgamma(x) + lw.sin(x)


def looping(x, index):
    while x > 2:
        x = x / 2
    return x + (0.5, 1.5, 2.5, 3.5, 4.5)[index]


def check_layouts(gpu: Any) -> None:
    cases = [(dtype, layout) for dtype in ("int8", "float32") for layout in LAYOUTS]
    cases += [(dtype, layout) for dtype in ("bfloat16", "complex128") for layout in LAYOUTS[1::5]]
    for dtype, (shape, second, output) in cases:
        a, b = laid_out(shape, dtype), laid_out(**{"shape": shape, **second}, dtype=dtype)
        out = laid_out(shape, dtype, **output)
        launch(gpu, product, [filled(a, 1), filled(b, 2)], [out])
        assert_holds(out, a * b)


def check_wide_offsets(gpu: Any) -> None:
    far = np.ndarray((2, 37), np.int8, np.zeros(2**31 + 37, np.int8), 0, (2**31, 1))
    filled(far).flags.writeable = False
    out, total = laid_out((2, 37), "int8"), laid_out((1, 37), "int64")
    near = filled(laid_out((2, 37), "int8"), 1)
    launch(gpu, product, [near, far], [out])
    assert_holds(out, near * far)
    reduce(gpu, product, [near, far], [total])
    assert_holds(total, (near * far).sum(0))
    check_columns(gpu, np.ndarray((2, 9), np.int32, far.base, 0, (2**31, 4)), "maximum")


def check_sums(gpu: Any) -> None:
    cases = [("float32", "float32", each) for each in SUMS]
    cases += [("int8", "int64", each) for each in SUMS[1::5]]
    cases += [("float64", "float64", each) for each in SUMS[2::4]]
    for dtype, wide, (shape, axes) in cases:
        a, b = (filled(laid_out(shape, dtype), seed) for seed in (1, 2))
        total = laid_out([1 if axis in axes else n for axis, n in enumerate(shape)], wide)
        reduce(gpu, product, [a, b], [total])
        assert_holds(total, (a * b).astype(wide).sum(axes, keepdims=True))
    for shape, axes in (((76, 68), (0, 1)), ((67, 71), (0,))):
        a, b = (filled(laid_out(shape, "float32", order)) for order in ((1, 0), (0, 1)))
        total = laid_out([1 if axis in axes else n for axis, n in enumerate(shape)], "float32")
        reduce(gpu, product, [a, b], [total])
        assert_holds(total, (a * b).sum(axes, keepdims=True))


def check_gradients(gpu: Any) -> None:
    """One output is whole, and the other summed."""
    for kept in ((1, 37), (2001, 1)):
        a, b = filled(laid_out((2001, 37), "float32"), 1), filled(laid_out(kept, "float32"), 2)
        whole, total = laid_out(a.shape, "float32"), laid_out(kept, "float32")
        reduce(gpu, backward, [a, b], [whole, total], (None, "add"), numbers=[3.0])
        assert_holds(whole, a * 3)
        assert_holds(total, (a * b).sum(kept.index(1), keepdims=True))


def check_batches(gpu: Any) -> None:
    """More entries than one launch holds, some of them transposed."""
    shapes = [(1 + 37 * entry % 1100,) for entry in range(140)] + [(33, 47), (65, 41)]
    entries = [
        [filled(laid_out(shape, "float32", order=range(len(shape))), seed) for seed in (1, 2)]
        + [laid_out(shape, "float32")]
        for shape in shapes
    ]
    with gpu.memory([array for entry in entries for array in entry]) as addresses:
        pointers = [addresses[first : first + 3] for first in range(0, len(addresses), 3)]
        plans = [
            plan_for(gpu, product, entry[:2], entry[2:], places, batched=True)
            for entry, places in zip(entries, pointers, strict=True)
        ]
        _native.run_many(plans, pointers, [[]] * len(plans))
    for a, b, out in entries:
        assert_holds(out, a * b)


def _any_bits(dtype: str) -> np.ndarray:
    size = 1031 * numpy_dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, np.uint8).view(numpy_dtype(dtype))


def check_lookups(gpu: Any) -> None:
    """The constants of the maths functions' rare paths, and a tuple at any index."""
    index = _any_bits("int8") >> 4
    for function, inputs in (
        (costly, [_any_bits("float32")]),
        (costly, [_any_bits("float64")]),
        (looping, [filled(laid_out(index.shape, "float32")), index]),
    ):
        out = np.zeros_like(inputs[0])
        launch(gpu, function, inputs, [out])
        assert_same_bits(out, lw.kernel(function)(*inputs))


def check_memos(gpu: Any) -> None:
    x, out = _any_bits("float16"), laid_out((1031,), "float16")
    x.view(np.uint16)[:2] = 0, 2**16 - 1
    device = MemoisingDevice(gpu.device, 0, gpu.device.upload)
    with gpu.memory([x, out]) as pointers:
        program = variant_of(costly, [x]).program()
        device.plan(program, layout_of([x], [out], 1), pointers, Counters()).run(pointers, [])
    assert_same_bits(out, lw.kernel(costly)(x))


def indexing(i, x, t):
    entry = t[int(x), i] if x > 0 else t[i, -1]
    return entry, t[0, i]


def searching(x, t):
    return np.interp(x, t, t), np.searchsorted(t, x)


def _at_an_edge(values: np.ndarray, at_end: bool) -> np.ndarray:
    """The simulated GPU does not check a table's loads, so an unreadable page does."""
    table = guarded_bytes(values.nbytes, at_end=at_end).view(values.dtype).reshape(values.shape)
    table[...] = values
    return table


def _run_with_table(gpu: Any, function: Any, *arrays: np.ndarray) -> None:
    """Elementwise, batched and summed, against the CPU."""
    kernel = lw.kernel(function, tables="t")
    job = job_for(kernel, len(arrays))
    for each, batched in ((job, False), (job, True), (job.reducing(SUM), False)):
        call = each.describe(arrays)
        planned, expected = each.launch(call), each.run(arrays)
        outs = [laid_out(shape or (1,), dtype.name) for shape, _, dtype in planned.results]
        with gpu.memory([*arrays, *outs, laid_out((2**16,), "uint8")]) as pointers:
            plan = planned.plan(gpu.device, pointers[:-1], batched)
            assert plan.run(pointers[:-1], table_slots(call), 0, pointers[-1]) == 0
        for out, wanted in zip(outs, expected, strict=True):
            np.testing.assert_array_equal(out, wanted.reshape(out.shape))


def check_tables(gpu: Any) -> None:
    """Wild, negative and NaN-derived indices, in lanes past the end and branches not taken."""
    x = _any_bits("float32")
    x[::2] = np.linspace(-4, 4, x[::2].size)
    for index, dtype in (("uint8", "uint8"), ("int64", "complex64"), ("int8", "float64")):
        i = _any_bits(index)
        i[::3] = (np.arange(i[::3].size) % 17 - 8).astype(index)
        for at_end in (False, True):
            table = _at_an_edge(filled(np.empty((3, 7), dtype)), at_end)
            _run_with_table(gpu, indexing, i, x, table[::-1].T if at_end else table)
    for length in (1, 2, 37):
        _run_with_table(gpu, searching, x, _at_an_edge(np.linspace(-3, 3, length), True))


def softmax(x, weight):
    return lw.softmax(x * weight), lw.amax(x, -1)


def normaliser(x, weight):
    return lw.logsumexp(x * weight, -1), lw.amax(x, -1)


def picking(x, weight):
    """Picks from beyond the row too, and runs again for the first row's infinities."""
    own = lw.sum(lw.where(lw.index(-1) == lw.index(0) * 1000, x * weight, 0), -1, keepdims=True)
    y = (x + own) / (lw.amax(x, -1, keepdims=True) * lw.index(0))
    return 7 if rare(not abs(y) < np.inf) else y, own


def scaled(x, total):
    return lw.cast(x * (1 / total), "bfloat16")


def check_segments(gpu: Any) -> None:
    x, out = filled(laid_out((3, 4360), "bfloat16")), laid_out((3, 4360), "bfloat16")
    total = np.float32([[1], [2], [4]])
    launch(gpu, scaled, [x, total], [out])
    assert_holds(out, x / total)


def check_rows(gpu: Any) -> None:
    """Teams within a warp and of a block, rows that are read again, and runs of rows."""
    cases = [(softmax, shape) for shape in ((131, 24), (3, 1001), (3, 5120), (2, 40_000))]
    for function, shape in [
        *cases,
        (normaliser, (3, 1001)),
        (picking, (3, 1001)),
        (picking, (3, 4096)),
    ]:
        kernel = lw.kernel(function)
        x, weight = (filled(laid_out(each, "bfloat16")) for each in (shape, shape[1:]))
        for pair in zip(run_kernel(gpu, kernel, x, weight)[0], kernel(x, weight), strict=True):
            assert_same_bits(*pair)
    for shape in ((301, 24), (37, 1030), (37, 32), (37, 1024)):
        check_columns(gpu, filled(laid_out(shape, "float32")))


CHECKS = (
    *(check_layouts, check_sums, check_gradients, check_segments, check_rows, check_batches),
    *(check_lookups, check_memos, check_tables, check_wide_offsets),
)


def main() -> int:
    gpu = ExactGpu()
    for check in CHECKS:
        check(gpu)
        print(f"{check.__name__}: right values", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
