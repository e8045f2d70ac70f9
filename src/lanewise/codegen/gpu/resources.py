"""How many elements a thread takes, how many of them go in step, and its cap on registers."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from lanewise.codegen.lanes import conditions_last, diverges
from lanewise.codegen.outlining import outline
from lanewise.codegen.scopes import Placement
from lanewise.ir.draws import WORDS
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, postorder
from lanewise.ir.primitives import LOOP_TURNS
from lanewise.ir.program import Program
from lanewise.layout.reduction_kind import ReductionKind

# Beyond this, registers cost more threads than the further loads are worth.
MOST_LANES = 32
# Each lane is a copy of the program, and the driver's compiler takes time in proportion. A program
# that is too large for more lanes has arithmetic enough to hide its narrower loads.
MOST_NODES = 880
# With inputs of two bytes, arithmetic sets the pace, and more lanes share a thread's overhead.
MOST_NARROW_NODES = 2 * MOST_NODES
# A loop that elements leave at different iterations is run for one element at a time. If it is
# this costly a thread takes only one, so a warp's elements are neighbours, which often agree.
# A cheaper one may end at once, and then needs the wider loads of several.
COSTLY_LOOP = 24 * LOOP_TURNS
MOST_DIVERGING_LANES = 8

# A kernel is given the registers of its hungriest path, so a large rare arm would keep threads off
# the GPU. Under a cap it spills instead. A larger usual path may need more itself, and gets no cap.
REGISTER_CAP = 64
FEWEST_CAPPED_RARE_NODES = 100
MOST_CAPPED_NODES = 500
# A short usual path of four-byte values may fit in fewer still.
LOW_REGISTER_CAP = 40
MOST_LOW_CAPPED_NODES = 80
# A reduction's pass also holds the totals that wait, and across columns it has them for each lane.
# So a program that needs a cap takes fewer lanes there, and the cap grows with its totals.
MOST_CAPPED_PASS_LANES = {REGISTER_CAP: 8, LOW_REGISTER_CAP: 16}
PASS_REGISTER_CAP, HIGH_REGISTER_CAP = 80, 128
FEW_TOTALS, MANY_TOTALS = 2, 5
# Left to itself, the assembler saves registers by holding back some of a pass's loads. Under a cap
# it spends them. That pays for a light program of few operands, unless it has the most lanes.
MOST_LIGHT_PASS_OPERANDS = 3
# A pack that crosses rows has two of each repeated input, and needs twice the usual registers.
WRAPPING_REGISTER_CAP = 48
MOST_WRAPPING_COST = 64

# Lanes that go through a program in step share its branches and constants, but each needs its own
# registers. A thread has too few predicates for more than two to hold a truth value over a branch.
FEWEST_IN_STEP, MOST_IN_STEP = 2, 4
# With wider inputs memory sets the pace, and beyond this too few threads fit to keep it busy.
MOST_WIDE_REGISTERS = 56
# The registers that addresses and constants take.
RESERVED = 8
# A program up to this cost has too few values to matter.
CHEAP_COST = 12

_BRANCHING = ("outlined", "loop", "div", "sqrt")


def most_lanes(program: Program, *, in_row: bool = False) -> int:
    """How many elements one thread may take: a power of two.

    `in_row` is for a row's stage or a reduction's pass, where they share the work of combining.
    """
    lanes = MOST_LANES
    if diverges(program):
        lanes = 1 if program.cost >= COSTLY_LOOP else MOST_DIVERGING_LANES
    most_nodes = MOST_NARROW_NODES if in_row or _is_narrow(program) else MOST_NODES
    while lanes > 1 and lanes * len(program.usual) > most_nodes:
        lanes //= 2
    return lanes


def _is_narrow(program: Program) -> bool:
    return all(dtype.itemsize <= 2 for dtype in program.inputs)


def register_cap(program: Program) -> int:
    """The most registers that a thread may have, or 0 for no limit."""
    usual = [x for x in program.usual if x.op != "const"]
    if program.size - len(usual) < FEWEST_CAPPED_RARE_NODES or len(usual) > MOST_CAPPED_NODES:
        return 0
    is_light = len(usual) <= MOST_LOW_CAPPED_NODES and all(x.dtype.itemsize <= 4 for x in usual)
    if is_light and _pressure(program).registers(FEWEST_IN_STEP) <= LOW_REGISTER_CAP:
        return LOW_REGISTER_CAP
    return REGISTER_CAP


def most_pass_lanes(program: Program) -> int:
    """`most_lanes` for one turn of a reduction's pass."""
    most = MOST_CAPPED_PASS_LANES.get(register_cap(program), MOST_LANES)
    return min(most_lanes(program, in_row=True), most)


def pass_register_cap(program: Program, kind: ReductionKind, totals: int) -> int:
    """`register_cap` for a reduction's pass."""
    if cap := register_cap(program):
        held = totals + (not kind.along_rows)
        # Wider inputs, and the further lanes of a program with the low cap, need more too.
        if held <= FEW_TOTALS and cap == REGISTER_CAP and _is_narrow(program):
            return REGISTER_CAP
        return PASS_REGISTER_CAP if held < MANY_TOTALS else HIGH_REGISTER_CAP
    has_few = sum(program.used) + len(program.outputs) <= MOST_LIGHT_PASS_OPERANDS
    if kind.turned:
        return PASS_REGISTER_CAP if has_few and program.cost <= CHEAP_COST else 0
    if _pressure(program).registers(FEWEST_IN_STEP) > LOW_REGISTER_CAP:
        return 0
    if has_few:
        lanes = kind.packs * kind.reduced.width * kind.kept.width
        return REGISTER_CAP if lanes < MOST_LANES else 0
    return 0 if kind.along_rows else PASS_REGISTER_CAP


def wrapping_register_cap(program: Program) -> int:
    """`register_cap` where the packs that cross rows have a path of their own, which may spill."""
    fits = _pressure(program).registers(FEWEST_IN_STEP) <= REGISTER_CAP
    return WRAPPING_REGISTER_CAP if fits and program.cost <= MOST_WRAPPING_COST else 0


def lanes_in_step(program: Program, lanes: int) -> int:
    """How many of a thread's lanes go through the program together."""
    if diverges(program):
        return 1
    if program.cost <= CHEAP_COST:
        return lanes
    if any(x.op == "draw" for x in program.usual):
        return min(lanes, WORDS)  # so that they share a block of random words
    pressure = _pressure(program)
    most = REGISTER_CAP if _is_narrow(program) else MOST_WIDE_REGISTERS
    fits = pressure.registers(MOST_IN_STEP) <= min(most, register_cap(program) or most)
    return min(lanes, MOST_IN_STEP if fits and not pressure.holds_predicates else FEWEST_IN_STEP)


def lanes_in_step_in_row(program: Program, lanes: int) -> int:
    """The same for a stage of a row, whose registers go to the row rather than to more threads."""
    if diverges(program):
        return 1
    if program.cost <= CHEAP_COST:
        return lanes
    return min(lanes, FEWEST_IN_STEP if _pressure(program).holds_predicates else MOST_IN_STEP)


class _Pressure(NamedTuple):
    """An estimate of the 32-bit registers that a program needs."""

    shared: int
    at_branch: int
    at_peak: int
    holds_predicates: bool

    def registers(self, lanes: int) -> int:
        """Between branches, the assembler can finish one lane before it starts on the next."""
        return self.shared + (lanes - 1) * self.at_branch + self.at_peak


@lru_cache(maxsize=64)
def _pressure(program: Program) -> _Pressure:
    roots = outline(program.results, retest=True)
    order = [x for x in postorder(roots, edges=conditions_last) if x.op not in ("const", "uniform")]
    placement = Placement(postorder(roots), roots)
    # An arm that is behind a test holds its condition.
    holds_predicates = any(
        x.args[0].per_element and placement.inner(x, (x.args[0], side))
        for x in order
        if x.op == "select"
        for side in (True, False)
    )
    uses = Counter([*roots, *(arg for x in order for arg in set(x.args))])
    held: set[Node] = set()
    registers = predicates = at_branch = at_peak = 0
    for x in order:
        uses.subtract(set(x.args))
        finished = [arg for arg in held.intersection(x.args) if not uses[arg]]
        predicates -= sum(map(_is_predicate, finished))
        if x.op in _BRANCHING:
            at_branch = max(at_branch, registers)
            holds_predicates |= predicates > 0
        held.add(x)
        registers += _words(x) - sum(map(_words, finished))
        predicates += _is_predicate(x)
        at_peak = max(at_peak, registers)
    # The other lanes' operands wait meanwhile, in about four registers for each operand.
    waiting = 4 * (sum(program.used) + len(program.outputs))
    return _Pressure(RESERVED + waiting, at_branch, at_peak, holds_predicates)


def _words(x: Node) -> int:
    return 0 if x.dtype is BOOL else max(1, x.dtype.itemsize // 4)


def _is_predicate(x: Node) -> bool:
    return x.dtype is BOOL and x.op not in ("outlined", "loop")
