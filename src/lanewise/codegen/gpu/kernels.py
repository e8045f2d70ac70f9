"""Describes each GPU kernel, so that it can be looked up in a cache before it is emitted."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from lanewise.codegen.builder import Module
from lanewise.codegen.gpu.argument import MOST_ARGUMENT_BYTES, Argument
from lanewise.codegen.gpu.elementwise import emit_elementwise, has_two_paths
from lanewise.codegen.gpu.reduction import Reduced, emit_pass
from lanewise.codegen.gpu.resources import pass_register_cap, register_cap, wrapping_register_cap
from lanewise.codegen.gpu.rows import emit_rows
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.ir.lowering import element
from lanewise.ir.program import Program
from lanewise.ir.simplify import cast
from lanewise.layout.grid import FlatKind, Grid, TileKind
from lanewise.layout.reduction_kind import ReductionKind
from lanewise.layout.row_grid import RowGrid


class GpuKernel(NamedTuple):
    """Kernels with equal keys have equal code."""

    key: Hashable
    threads: int
    program: Program
    argument: Argument
    emit: Callable[[Thread], None]
    registers: int = 0
    """The most that a thread may have, if the program alone does not decide that."""
    dynamic_bytes: int = 0
    """The shared memory that this launch gives a block. Other launches of the code may differ."""

    def text(self, target: Target, thread_type: type[Thread] = Thread) -> str:
        """The LLVM module."""
        if self.argument.size > MOST_ARGUMENT_BYTES:
            raise ValueError(
                f"too many arrays, numbers and axes for one GPU launch: they take "
                f"{self.argument.size} bytes, and a launch holds {MOST_ARGUMENT_BYTES}"
            )
        module = Module(target)
        registers = self.registers or register_cap(self.program)
        self.emit(thread_type(module, self.argument.size, self.threads, registers))
        return str(module)


def elementwise_kernel(
    program: Program, grid: Grid[FlatKind | TileKind], batched: bool
) -> GpuKernel:
    kind = grid.kind
    pointers = program.pointer_count
    argument = Argument(
        pointers, len(program.uniforms), len(grid.values), kind.addressing.bits, batched
    )
    return GpuKernel(
        ("elementwise", program.key, kind, batched),
        kind.threads,
        program,
        argument,
        lambda thread: emit_elementwise(thread, argument, program, kind),
        wrapping_register_cap(program) if has_two_paths(program, kind) else 0,
    )


def row_kernel(program: Program, combiners: tuple[str | None, ...], rows: RowGrid) -> GpuKernel:
    kind = rows.grid.kind
    pointers = program.pointer_count + sum(map(bool, combiners))
    argument = Argument(
        pointers, len(program.uniforms), len(rows.grid.values), kind.addressing.bits
    )
    return GpuKernel(
        ("rows", program.key, combiners, kind),
        rows.threads,
        program,
        argument,
        lambda thread: emit_rows(thread, argument, program, combiners, kind),
        kind.registers,
        rows.shared_bytes,
    )


def first_kernel(
    program: Program,
    finish: Program,
    outputs: tuple[Reduced, ...],
    grid: Grid[ReductionKind],
    batched: bool,
) -> GpuKernel:
    """The pass of a reduction that runs the program."""
    return _pass_kernel(program, finish, outputs, grid, batched, is_first=True)


def later_kernel(
    finish: Program,
    outputs: tuple[Reduced, ...],
    grid: Grid[ReductionKind],
    batched: bool,
    is_wide: bool,
    is_narrow: bool,
    stored: Sequence[DType],
) -> GpuKernel:
    """A pass over partial totals, which are `stored` as terms or as accumulators.

    If they are known to be above the narrow levels, it `is_wide`. If they are terms that stay among
    those levels while in registers, it `is_narrow`, and takes them as a first pass would.
    """
    taken = stored if is_narrow else finish.inputs
    partials = [cast(element(at, x), taken[at]) for at, x in enumerate(stored)]
    program = Program(stored, taken, partials)
    outputs = tuple(
        Reduced(len(outputs) + at, each.combiner, finish.inputs[at] if is_wide else each.term)
        for at, each in enumerate(outputs)
    )
    return _pass_kernel(program, finish, outputs, grid, batched, is_first=is_narrow)


def _pass_kernel(
    program: Program,
    finish: Program,
    outputs: tuple[Reduced, ...],
    grid: Grid[ReductionKind],
    batched: bool,
    *,
    is_first: bool,
) -> GpuKernel:
    kind = grid.kind
    pointers = program.pointer_count + len(outputs)
    uniforms = len(program.uniforms) + len(finish.uniforms)
    argument = Argument(pointers, uniforms, len(grid.values), kind.addressing.bits, batched)
    return GpuKernel(
        ("pass", program.key, finish.key, outputs, kind, is_first, batched),
        kind.threads,
        program,
        argument,
        lambda thread: emit_pass(thread, argument, program, finish, outputs, kind, is_first),
        pass_register_cap(program, kind, len(outputs)) if is_first else 0,
    )
