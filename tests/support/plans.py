"""Runs the C executor on hand-written loops and on operands that lie against guard pages."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Sequence
from functools import cache

import numpy as np

from lanewise.layout.iteration import Layout, axis_order, merge_axes
from lanewise.runtime import _native, llvm


def guarded_bytes(size: int, *, at_end: bool) -> np.ndarray:
    """Memory whose first byte, or last, is next to a page that cannot be touched."""
    inner = size + -size % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + inner):
        page = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (inner - size if at_end else 0)
    return memory[start : start + size]


def random_view(
    rng: np.random.Generator, shape: Sequence[int], dtype: np.dtype, *, broadcast: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Random bytes with random strides, and exactly the guarded memory that they span."""
    order = list(reversed(range(len(shape))))
    if rng.random() < 0.4:
        rng.shuffle(order)
    plain = rng.random() < 0.5
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in order:
        if broadcast and rng.random() < 0.2:
            continue
        if not plain and stride < 1 << 16:
            stride = stride * int(rng.choice([1, 1, 1, 2, 3, 4, 5])) + int(rng.random() < 0.1)
        strides[axis] = -stride if not plain and rng.random() < 0.25 else stride
        stride *= shape[axis]
    reaches = [(length - 1) * step for length, step in zip(shape, strides, strict=True)]
    size = sum(map(abs, reaches)) + dtype.itemsize
    memory = guarded_bytes(size, at_end=rng.random() < 0.5)
    memory[:] = np.resize(rng.integers(0, 256, min(size, 65521), np.uint8), size)
    offset = -sum(min(reach, 0) for reach in reaches)
    return np.ndarray(shape, dtype, memory, offset, strides), memory


def random_shape(rng: np.random.Generator, limit: int) -> tuple[int, ...]:
    lengths = [1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 32, 33, 64, 100, 128, 257, 513, 1001, 5000, 40001]
    while True:
        shape = tuple(int(n) for n in rng.choice(lengths, rng.integers(1, 6)))
        if np.prod(shape, dtype=float) <= limit:
            return shape


def layout_of(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> Layout:
    """All the arrays have one shape. A summed output is a broadcast view of its results."""
    arrays = [*inputs, *outputs]
    strides = [array.strides for array in arrays]
    leaders = [x.strides for x in outputs if 0 not in x.strides] + strides
    shape, merged = merge_axes(arrays[0].shape, strides, axis_order(arrays[0].shape, leaders))
    swapped = tuple(not array.dtype.isnative for array in arrays)
    return Layout(shape, merged, tuple(x.itemsize for x in arrays), len(inputs), swapped)


def addresses(*arrays: np.ndarray) -> list[int]:
    return [array.ctypes.data for array in arrays]


@cache
def subtracting_loop(itemsize: int, width: int, kind: str, outputs: int) -> llvm.Loaded:
    """Stores the first input less all the others, byte by byte, in each output."""
    vector = f"<{itemsize * width} x i8>"
    lines = ["define void @loop(ptr %all, i64 %count, ptr %uniforms, ptr %watch) nounwind {"]
    lines += ["entry:", "br label %step", "step:", "%i = phi i64 [0, %entry], [%next, %step]"]
    lines.append(f"%offset = mul i64 %i, {itemsize}")
    for n in range(len(kind) + outputs):
        lines.append(f"%slot{n} = getelementptr ptr, ptr %all, i64 {n}")
        lines.append(f"%base{n} = load ptr, ptr %slot{n}")
        lines.append(f"%at{n} = getelementptr i8, ptr %base{n}, i64 %offset")
    for n, route in enumerate(kind):
        if route == "b":
            item, lanes = f"<{itemsize} x i8>", itemsize * width
            mask = ", ".join(f"i32 {lane % itemsize}" for lane in range(lanes))
            lines.append(f"%one{n} = load {item}, ptr %base{n}, align 1")
            lines.append(
                f"%x{n} = shufflevector {item} %one{n}, {item} poison, <{lanes} x i32> <{mask}>"
            )
        else:
            lines.append(f"%x{n} = load {vector}, ptr %at{n}, align 1")
        first = f"%y0 = add {vector} %x0, zeroinitializer"
        lines.append(f"%y{n} = sub {vector} %y{n - 1}, %x{n}" if n else first)
    for n in range(len(kind), len(kind) + outputs):
        lines.append(f"store {vector} %y{len(kind) - 1}, ptr %at{n}, align 1")
    lines += [f"%next = add i64 %i, {width}", "%more = icmp ne i64 %next, %count"]
    lines += ["br i1 %more, label %step, label %done", "done:", "ret void", "}"]
    return llvm.load_object(llvm.compile_object("\n".join(lines), llvm.host()), ["loop"])


def subtracting_plan(
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    *,
    width: int = 8,
    instructions: float = 1.0,
) -> _native.CpuPlan:
    """A plan for `subtracting_loop` on arrays of one dtype, byte order aside."""
    dtype, count = inputs[0].dtype, len(inputs) + len(outputs)
    part_size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    types = bytes([dtype.itemsize] * count), bytes([part_size] * count)
    traits = (*types, bytes(count), width, 1, instructions, 0, 0, 0)
    plan = _native.CpuPlan(layout_of(inputs, outputs), traits)
    kind = plan.routes[: len(inputs)].replace("s", "d")
    loop = subtracting_loop(dtype.itemsize, width, kind, len(outputs))
    plan.bind(loop, loop.addresses[0], 0)
    return plan


def native_bytes(array: np.ndarray) -> np.ndarray:
    """Each element's bytes in the host's order, moved without reading them as numbers."""
    copy = array.copy(order="C") if array.dtype.isnative else array.copy(order="C").byteswap()
    return copy.reshape(-1).view(np.uint8)
