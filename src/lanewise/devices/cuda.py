"""An NVIDIA GPU as a device: programs and layouts in, plans out."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

from lanewise.codegen.gpu import kernels, resources
from lanewise.devices.cpu import cpu_device
from lanewise.devices.cuda_code import Functions, compile_ptx
from lanewise.devices.cuda_explain import describe_grid
from lanewise.devices.device import Counters
from lanewise.devices.sums_only import sums_only
from lanewise.ir.program import Program
from lanewise.layout.grid import Grid, plan_grid
from lanewise.layout.iteration import Layout
from lanewise.layout.reduction_grid import plan_reduction_grid
from lanewise.layout.walk import place
from lanewise.runtime import _native
from lanewise.runtime.cuda import Driver, Gpu

# Function, blocks, threads, the argument's words, and the value that is added to each leading word.
GpuLaunch = tuple[int, int, int, bytes, bytes]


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
        return self._plan(program, (launch,), 0, kernel.argument.batching)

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
        summed, finish = sums_only(program, finish, combiners)
        reduction = plan_reduction_grid(
            place(layout, pointers, program.used, summed),
            summed,
            [dtype.itemsize for dtype in finish.inputs],
            resources.most_lanes(program),
        )
        uniforms = range(len(pointers), len(pointers) + len(program.uniforms))
        scratch = [uniforms.stop] * sum(summed)
        offsets = reduction.partial_offsets
        (count,) = struct.unpack("<Q", struct.pack("<d", reduction.summed_count))
        first = self._launch(
            kernels.first_kernel(program, finish, summed, reduction.first),
            reduction.first,
            [*[0] * len(pointers), *offsets, *[0] * len(uniforms), count],
            [*range(len(pointers)), *scratch, *uniforms],
            counters,
        )
        # Loaded even if this size has no use for it, so that a larger one finds it ready. It is
        # shared by all kernels, and not counted as a variant of this one.
        second = self._launch(
            kernels.second_kernel(finish, reduction.second),
            reduction.second,
            [*offsets, *[0] * len(offsets), count],
            [
                *scratch,
                *(each for each, flag in enumerate(summed, program.positions.start) if flag),
            ],
            Counters(),
        )
        launches = (first, second) if reduction.splits > 1 else (first,)
        return self._plan(program, launches, reduction.scratch_bytes, (0, 0))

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
        )

    def _plan(
        self,
        program: Program,
        launches: tuple[GpuLaunch, ...],
        scratch_bytes: int,
        batching: tuple[int, int],
    ) -> _native.Plan:
        prologue, code = cpu_device().prologue(program)
        return _native.GpuPlan(
            driver=self._gpu.launcher,
            make_error=self._gpu.driver.error,
            launches=launches,
            pointer_count=program.pointer_count,
            number_count=program.number_count,
            uniform_count=len(program.uniforms),
            prologue=prologue,
            owner=code,
            scratch_bytes=scratch_bytes,
            batching=batching,
        )
