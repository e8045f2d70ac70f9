"""What a call needs from the device that its arrays are on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from lanewise.ir.program import Program
    from lanewise.layout.iteration import Layout
    from lanewise.runtime._native import Plan


class Counters:
    """How many variants of one kernel the devices have built, and read from disk."""

    __slots__ = ("compiled", "loaded")

    def __init__(self) -> None:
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
        summed: tuple[bool, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
    ) -> Plan:
        """A launch that adds each `summed` output along the axes where its stride is 0."""

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        """The loop that `plan` chooses and why, then its machine code if that is asked for."""

    def check(self, program: Program, numbers: Sequence[int]) -> int:
        """Runs the prologue alone. Returns 0, or the number of the check that failed."""
