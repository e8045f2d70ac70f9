"""An NVIDIA GPU as a device: programs and layouts in, plans out."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

from lanewise.codegen.gpu import kernels, resources
from lanewise.codegen.gpu.reduction import Reduced
from lanewise.codegen.gpu.rows import row_demand
from lanewise.devices.cpu import cpu_device
from lanewise.devices.cuda_code import Functions, compile_ptx
from lanewise.devices.cuda_explain import describe_grid
from lanewise.devices.device import Counters
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program
from lanewise.ir.reductions import NARROW_RUN
from lanewise.layout.grid import Grid, plan_grid
from lanewise.layout.iteration import Layout
from lanewise.layout.reduction_grid import ReductionGrids, plan_reduction_grid, scratch_areas
from lanewise.layout.reduction_kind import Total
from lanewise.layout.row_grid import place_partials, plan_row_grid
from lanewise.layout.segment_grid import plan_segment_grid, segment_walk
from lanewise.layout.walk import Placement, place
from lanewise.runtime import _native
from lanewise.runtime.cuda import Driver, Gpu

# Function, blocks, threads, shared bytes, the argument's words, the value that is added to each
# leading word, and the argument's `batching`.
GpuLaunch = tuple[int, int, int, int, bytes, bytes, tuple[int, int]]


@cache
def _driver() -> Driver:
    return Driver()


@cache
def cuda_device(index: int) -> CudaDevice:
    return CudaDevice(Functions(Gpu(_driver(), index)))


def _reduced(program: Program, combiners: Sequence[str | None]) -> tuple[Reduced, ...]:
    outputs = enumerate(zip(combiners, program.outputs, strict=True), len(program.inputs))
    return tuple(Reduced(operand, name, dtype) for operand, (name, dtype) in outputs if name)


def _word(count: int) -> int:
    """A count as the float64 uniform that a reduction's finish takes."""
    return int.from_bytes(struct.pack("<d", count), "little")


def _elementwise(
    program: Program, placement: Placement, batched: bool
) -> tuple[kernels.GpuKernel, Grid[Any]]:
    if not (batched or program.has_loops) and (row := segment_walk(placement)):
        combiners = (None,) * len(program.outputs)
        if rows := plan_segment_grid(placement, row, row_demand(program, placement, combiners)):
            return kernels.row_kernel(program, combiners, rows), rows.grid
    grid = plan_grid(placement, resources.most_lanes(program))
    return kernels.elementwise_kernel(program, grid, batched), grid


class CudaDevice:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._gpu = functions.gpu
        self.upload = functions.gpu.upload

    def plan(
        self,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> _native.Plan:
        kernel, grid = _elementwise(program, place(layout, pointers, program.used), batched)
        sources = range(len(pointers) + len(program.uniforms))
        launch = self._launch(kernel, grid, [0] * len(sources), sources, counters)
        return self._plan(program, [launch])

    def plan_reduction(
        self,
        program: Program,
        finish: Program,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> _native.Plan:
        outputs = _reduced(program, combiners)
        totals = [
            Total(each.operand, dtype.itemsize)
            for each, dtype in zip(outputs, finish.inputs, strict=True)
        ]
        placement = place(layout, pointers, program.used, [bool(each) for each in combiners])
        grids = plan_reduction_grid(placement, totals, resources.most_pass_lanes(program))
        uniforms = range(len(pointers), len(pointers) + len(program.uniforms))
        grid, offsets, *_ = grids.passes[0]
        first = self._launch(
            kernels.first_kernel(program, finish, outputs, grid, batched),
            grid,
            [*[0] * len(pointers), *offsets, *[0] * len(uniforms), _word(grids.term_count)],
            [*range(len(pointers)), *[uniforms.stop] * len(outputs), *uniforms],
            counters,
        )
        # A second kernel is loaded even if this size needs none, so that a larger size finds it
        # ready.
        rest = grids._replace(passes=grids.passes[1:], needed=grids.needed - 1)
        later = self._later_passes(program, finish, outputs, rest, offsets, finish.inputs, batched)
        return self._plan(program, [first, *later], grids.scratch_bytes)

    def plan_rows(
        self,
        program: Program,
        finish: Program | None,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
    ) -> _native.Plan | None:
        placement = place(layout, pointers, program.used)
        demand = row_demand(program, placement, combiners)
        rows = plan_row_grid(placement, demand, self._gpu.most_shared_bytes)
        if rows is None:
            return None
        offsets, scratch_bytes, later = tuple[int, ...](), 0, list[GpuLaunch]()
        if finish:
            outputs = _reduced(program, combiners)
            accumulators = enumerate(finish.inputs, len(outputs))
            totals = [Total(at, dtype.itemsize) for at, dtype in accumulators]
            partials = place_partials(placement, rows, demand.columns)
            grids = plan_reduction_grid(partials, totals, resources.MOST_LANES, rows.level)
            grids = grids._replace(term_count=prod(layout.shape[1:]))
            offsets, scratch_bytes = scratch_areas(
                prod(partials.shape), demand.columns.values(), grids.scratch_bytes
            )
            terms = [each.term for each in outputs]
            later = self._later_passes(program, finish, outputs, grids, offsets, terms, False)
        uniforms = range(len(pointers), len(pointers) + len(program.uniforms))
        first = self._launch(
            kernels.row_kernel(program, combiners, rows),
            rows.grid,
            [*[0] * len(pointers), *offsets, *[0] * len(uniforms)],
            [*range(len(pointers)), *[uniforms.stop] * len(offsets), *uniforms],
            counters,
        )
        return self._plan(program, [first, *later], scratch_bytes)

    def _later_passes(
        self,
        program: Program,
        finish: Program,
        outputs: tuple[Reduced, ...],
        grids: ReductionGrids,
        offsets: Sequence[int],
        stored: Sequence[DType],
        batched: bool,
    ) -> list[GpuLaunch]:
        """The launches that finish the partial totals which are `stored` at `offsets` in scratch.

        All kernels share their code, so it is not counted as a variant of any.
        """
        scratch = [program.pointer_count + len(program.uniforms)] * len(outputs)
        sources = [*scratch, *[each.operand - len(program.axes) for each in outputs], *scratch]
        launches = []
        for grid, following, level, top in grids.passes:
            is_wide = not grid.kind.kept.rank and (not grids.needed or 1 << level >= NARROW_RUN)
            is_narrow = list(stored) != list(finish.inputs) and 1 << top <= NARROW_RUN
            kernel = kernels.later_kernel(
                finish, outputs, grid, batched, is_wide, is_narrow, stored
            )
            words = [*offsets, *[0] * len(outputs), *following, _word(grids.term_count)]
            launches.append(self._launch(kernel, grid, words, sources, Counters("totals")))
            offsets, stored = following, finish.inputs
        return launches[: grids.needed]

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        placement = place(layout, pointers, program.used)
        kernel, grid = _elementwise(program, placement, batched=False)
        text = describe_grid(placement, grid)
        if assembly:
            text += "\n" + compile_ptx(kernel, self._gpu.capability)
        return text

    def check(self, program: Program, numbers: Sequence[int]) -> int:
        return cpu_device().check(program, numbers)

    def _launch(
        self,
        kernel: kernels.GpuKernel,
        grid: Grid[Any],
        words: Sequence[int],
        sources: Sequence[int],
        counters: Counters,
    ) -> GpuLaunch:
        """`sources` index a call's pointers, then its uniforms, then its scratch address."""
        return (
            self._functions.handle(kernel, counters),
            grid.blocks,
            kernel.threads,
            kernel.dynamic_bytes,
            kernel.argument.pack(words, grid.values),
            struct.pack(f"<{len(sources)}I", *sources),
            kernel.argument.batching,
        )

    def _plan(
        self, program: Program, launches: Sequence[GpuLaunch], scratch_bytes: int = 0
    ) -> _native.Plan:
        prologue, code = cpu_device().prologue(program)
        return _native.GpuPlan(
            driver=self._gpu.launcher,
            make_error=self._gpu.driver.error,
            launches=tuple(launches),
            pointer_count=program.pointer_count,
            number_count=program.number_count,
            uniform_count=len(program.uniforms),
            prologue=prologue,
            owner=code,
            scratch_bytes=scratch_bytes,
        )
