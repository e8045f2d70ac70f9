"""Looks a costly kernel of one 16-bit operand up in a memo of its own 65,536 results.

Every device gives the same bits, so the memo is always computed on the CPU. Nothing is launched
on the caller's stream to build it, and a CUDA graph that is being captured is not disturbed. The
choice does not depend on the array's size, so a new size never compiles anything.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from lanewise.devices.cpu import cpu_device
from lanewise.devices.device import Counters, Device
from lanewise.ir.program import Program, memo_program
from lanewise.layout.iteration import Layout
from lanewise.runtime import _native

ENTRIES = 1 << 16
# Memos are never freed, since a CUDA graph may hold one's address. Further kernels are computed.
MOST_MEMOS = 256
# The cost from which reading a memo is quicker than computing.
CPU_LEAST_COST = 48
GPU_LEAST_COST = 30

_reader = cache(memo_program)


class MemoisingDevice:
    """A device, with memos. `upload` copies one to memory that is never freed."""

    def __init__(self, device: Device, least_cost: int, upload: Callable[[bytes], int]) -> None:
        self._device = device
        self._least_cost = least_cost
        self._upload = upload
        self._addresses: dict[str, int] = {}
        self.plan_reduction = device.plan_reduction
        self.plan_rows = device.plan_rows
        self.check = device.check

    def plan(
        self,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> _native.Plan:
        if batched or not self._suits(program):
            return self._device.plan(program, layout, pointers, counters, batched=batched)
        if program.key not in self._addresses:
            self._addresses[program.key] = self._upload(_all_results(program, counters))
        reader = _reader(*program.inputs, *program.outputs)
        inner = self._device.plan(reader, layout, pointers, Counters(counters.name))
        return _native.MemoPlan(inner, self._addresses[program.key])

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        if not self._suits(program):
            return self._device.explain(program, layout, pointers, assembly)
        reader = _reader(*program.inputs, *program.outputs)
        return (
            f"memo: all {ENTRIES:,} results are computed once and then looked up, because the "
            f"kernel is costly and has one 16-bit operand\n"
            f"{self._device.explain(reader, layout, pointers, assembly)}"
        )

    def _suits(self, program: Program) -> bool:
        return (
            program.cost >= self._least_cost
            and [dtype.itemsize for dtype in program.inputs] == [2]
            and [dtype.itemsize for dtype in program.outputs] == [2]
            and not program.number_count
            # A user's loop need not end for values that the array does not hold.
            and all(x.op != "loop" for x in program.usual)
            and (program.key in self._addresses or len(self._addresses) < MOST_MEMOS)
        )


def _all_results(program: Program, counters: Counters) -> bytes:
    memo = np.arange(ENTRIES, dtype=np.uint16)
    pointers = [memo.ctypes.data] * 2
    layout = Layout((ENTRIES,), ((2,), (2,)), (2, 2), 1, (False, False))
    cpu_device().plan(program, layout, pointers, counters).run(pointers, ())
    return memo.tobytes()


_host_memos: list[np.ndarray] = []


def keep_on_host(memo: bytes) -> int:
    kept = np.frombuffer(memo, np.uint16)
    _host_memos.append(kept)
    return kept.ctypes.data
