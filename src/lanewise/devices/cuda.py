"""An NVIDIA GPU as a device: programs and layouts in, plans out."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from lanewise.codegen.gpu import kernels, resources
from lanewise.codegen.gpu.reduction import Reduced
from lanewise.devices.cpu import cpu_device
from lanewise.devices.cuda_code import Functions, compile_ptx
from lanewise.devices.cuda_explain import describe_grid
from lanewise.devices.device import Counters
from lanewise.ir.program import Program
from lanewise.ir.reductions import NARROW_RUN
from lanewise.layout.grid import Grid, plan_grid
from lanewise.layout.iteration import Layout
from lanewise.layout.reduction_grid import plan_reduction_grid
from lanewise.layout.reduction_kind import Total
from lanewise.layout.walk import place
from lanewise.runtime import _native
from lanewise.runtime.cuda import Driver, Gpu

# Function, blocks, threads, the argument's words, the value that is added to each leading word, and
# the argument's `batching`.
GpuLaunch = tuple[int, int, int, bytes, bytes, tuple[int, int]]


@cache
def _driver() -> Driver:
    return Driver()


@cache
def cuda_device(index: int) -> CudaDevice:
    return CudaDevice(Functions(Gpu(_driver(), index)))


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
        grid = plan_grid(place(layout, pointers, program.used), resources.most_lanes(program))
        kernel = kernels.elementwise_kernel(program, grid, batched)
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
        outputs = tuple(
            Reduced(operand, combiner, dtype)
            for operand, (combiner, dtype) in enumerate(
                zip(combiners, program.outputs, strict=True), len(program.inputs)
            )
            if combiner
        )
        totals = [
            Total(each.operand, dtype.itemsize)
            for each, dtype in zip(outputs, finish.inputs, strict=True)
        ]
        placement = place(layout, pointers, program.used, [bool(each) for each in combiners])
        grids = plan_reduction_grid(placement, totals, resources.most_lanes(program))
        uniforms = range(len(pointers), len(pointers) + len(program.uniforms))
        scratch = [uniforms.stop] * len(outputs)
        (count,) = struct.unpack("<Q", struct.pack("<d", grids.term_count))

        grid, offsets, _ = grids.passes[0]
        kernel = kernels.first_kernel(program, finish, outputs, grid, batched)
        words = [*[0] * len(pointers), *offsets, *[0] * len(uniforms), count]
        sources = [*range(len(pointers)), *scratch, *uniforms]
        launches = [self._launch(kernel, grid, words, sources, counters)]
        # A second is loaded even if this size has no use for it, so that a larger one finds it
        # ready. It is shared by all kernels, and not counted as a variant of this one.
        sources = [*scratch, *[each.operand - len(program.axes) for each in outputs], *scratch]
        for before, (grid, offsets, level) in pairwise(grids.passes):
            is_wide = not grid.kind.kept.rank and (grids.needed == 1 or 1 << level >= NARROW_RUN)
            kernel = kernels.later_kernel(finish, outputs, grid, batched, is_wide)
            words = [*before.offsets, *[0] * len(outputs), *offsets, count]
            launches.append(self._launch(kernel, grid, words, sources, Counters("totals")))
        return self._plan(program, launches[: grids.needed], grids.scratch_bytes)

    def plan_rows(
        self,
        program: Program,
        finish: Program | None,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
    ) -> _native.Plan | None:
        return None

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        placement = place(layout, pointers, program.used)
        grid = plan_grid(placement, resources.most_lanes(program))
        text = describe_grid(placement, grid)
        if assembly:
            kernel = kernels.elementwise_kernel(program, grid, batched=False)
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
