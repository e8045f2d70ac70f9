"""What a call needs from the device that its arrays are on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from lanewise.ir.program import Program
    from lanewise.layout.iteration import Layout
    from lanewise.runtime._native import Plan


class Counters:
    """A kernel's name, and how many variants of it the devices have built and read from disk."""

    __slots__ = ("compiled", "loaded", "name")

    def __init__(self, name: str = "kernel") -> None:
        self.name = name
        self.compiled = 0
        self.loaded = 0


class Device(Protocol):
    """Turns a program and a layout into a plan.

    The caller holds the planning lock, and has dealt with empty arrays and with all overlap but
    that of an output which is exactly an input. A CPU plan holds for any pointers, and a GPU plan
    for pointers equal modulo 16 to those it was made for.
    """

    def plan(
        self,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> Plan:
        """An elementwise launch. A `batched` plan is one that will go to `run_many`."""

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
    ) -> Plan:
        """A launch that reduces each output that has a combiner, as `ir/reductions.py` says.

        Those outputs are terms, and all have stride 0 along the same axes, the reduced ones.
        `finish` takes their accumulators, and the number of terms as its one uniform, and gives
        what is stored for each. The other outputs are stored for every element.
        """

    def plan_rows(
        self,
        program: Program,
        finish: Program | None,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
    ) -> Plan | None:
        """One launch for a program with `reduce` nodes, or None if separate passes would do better.

        They all reduce along the layout's first axis, the row, which may have any strides. Each has
        the dtype of its term if the row is within `NARROW_RUN`, and else that of its accumulator.
        An output with stride 0 along the row is stored once a row. One with a combiner is reduced
        along all the other axes, and finished as for `plan_reduction`. No output is stored before
        the last stage, since it may be an input.
        """

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        """The loop that `plan` chooses and why, then its machine code if that is asked for."""

    def check(self, program: Program, numbers: Sequence[int]) -> int:
        """Runs the prologue alone. Returns 0, or the number of the check that failed."""
