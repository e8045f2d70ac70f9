"""Describes each GPU kernel, so that it can be looked up in a cache before it is emitted."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from lanewise.codegen.builder import Module
from lanewise.codegen.gpu.argument import MOST_ARGUMENT_BYTES, Argument
from lanewise.codegen.gpu.elementwise import emit_elementwise
from lanewise.codegen.gpu.reduction import emit_first, emit_second
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.target import Target
from lanewise.ir.program import Program
from lanewise.layout.grid import FlatKind, Grid, TileKind
from lanewise.layout.reduction_grid import ReductionKind

# Beyond this, registers cost more threads than the further loads are worth.
MOST_LANES = 32
# Each lane is a copy of the program, and the driver's compiler takes time in proportion. A program
# that is too large for more lanes has arithmetic enough to hide its narrower loads.
MOST_NODES = 880
# A kernel is given the registers of its hungriest path, so a large rare arm would keep threads off
# the GPU. Under a cap it spills instead. A larger usual path may need more itself, and gets no cap.
REGISTER_CAP = 64
FEWEST_CAPPED_RARE_NODES = 100
MOST_CAPPED_NODES = 500
# A short usual path of four-byte values fits in fewer still.
LOW_REGISTER_CAP = 40
MOST_LOW_CAPPED_NODES = 80
# A thread holds eight or more elements of each of these, so a backward pass would spill.
MOST_LOW_CAPPED_NARROW_OPERANDS = 3


def most_lanes(program: Program) -> int:
    """How many elements one thread may compute at once: a power of two."""
    lanes = MOST_LANES
    while lanes > 1 and lanes * len(program.usual) > MOST_NODES:
        lanes //= 2
    return lanes


def _register_cap(program: Program) -> int:
    usual = [x for x in program.usual if x.op != "const"]
    if program.size - len(usual) < FEWEST_CAPPED_RARE_NODES or len(usual) > MOST_CAPPED_NODES:
        return 0
    is_light = len(usual) <= MOST_LOW_CAPPED_NODES and all(x.dtype.itemsize <= 4 for x in usual)
    narrow = sum(dtype.itemsize <= 2 for dtype in program.inputs + program.outputs)
    return (
        LOW_REGISTER_CAP if is_light and narrow <= MOST_LOW_CAPPED_NARROW_OPERANDS else REGISTER_CAP
    )


class GpuKernel(NamedTuple):
    """Kernels with equal keys have equal code."""

    key: Hashable
    threads: int
    registers: int
    argument: Argument
    emit: Callable[[Thread], None]

    def text(self, target: Target, thread_type: type[Thread] = Thread) -> str:
        """The LLVM module."""
        if self.argument.size > MOST_ARGUMENT_BYTES:
            raise ValueError(
                f"too many arrays, numbers and axes for one GPU launch: they take "
                f"{self.argument.size} bytes, and a launch holds {MOST_ARGUMENT_BYTES}"
            )
        module = Module(target)
        self.emit(thread_type(module, self.argument.size, self.threads, self.registers))
        return str(module)


def elementwise_kernel(
    program: Program, grid: Grid[FlatKind | TileKind], batched: bool
) -> GpuKernel:
    kind = grid.kind
    pointers = len(program.inputs) + len(program.outputs)
    argument = Argument(
        pointers, len(program.uniforms), len(grid.values), kind.addressing.bits, batched
    )
    return GpuKernel(
        ("elementwise", program.key, kind, batched),
        kind.threads,
        _register_cap(program),
        argument,
        lambda thread: emit_elementwise(thread, argument, program, kind),
    )


def first_kernel(
    program: Program, finish: Program, summed: tuple[bool, ...], grid: Grid[ReductionKind]
) -> GpuKernel:
    kind = grid.kind
    pointers = len(program.inputs) + len(program.outputs) + sum(summed)
    uniforms = len(program.uniforms) + len(finish.uniforms)
    argument = Argument(pointers, uniforms, len(grid.values), kind.addressing.bits)
    return GpuKernel(
        ("first", program.key, finish.key, summed, kind),
        kind.threads,
        _register_cap(program),
        argument,
        lambda thread: emit_first(thread, argument, program, finish, summed, kind),
    )


def second_kernel(finish: Program, grid: Grid[ReductionKind]) -> GpuKernel:
    kind = grid.kind
    pointers = len(finish.inputs) + len(finish.outputs)
    argument = Argument(pointers, len(finish.uniforms), len(grid.values), kind.addressing.bits)
    return GpuKernel(
        ("second", finish.key, kind),
        kind.threads,
        0,
        argument,
        lambda thread: emit_second(thread, argument, finish, kind),
    )
