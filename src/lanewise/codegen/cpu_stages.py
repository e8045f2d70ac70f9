"""Cuts a program with `reduce` nodes into the stages that the CPU runs on a block of rows.

Stages hand values on in *slots*: the program's operands, and then temporaries. What is the same
along a row has stages of its own, whose lanes hold different rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from lanewise.ir.dtypes import DType
from lanewise.ir.lowering import element
from lanewise.ir.node import Node, postorder
from lanewise.ir.primitives import cost, usual_arguments
from lanewise.ir.program import Program
from lanewise.ir.reductions import is_storable, stages, varying_in_row
from lanewise.ir.simplify import rewrite

# A value that takes this many instructions is cheaper to store and load than to compute again.
_WORTH_KEEPING = 10


class Temporary(NamedTuple):
    dtype: DType
    per_row: bool


class Total(NamedTuple):
    """A row's terms are in one slot, and their total goes to another."""

    combiner: str
    terms: int
    total: int


class Stage(NamedTuple):
    """An elementwise program, with the slot of each of its inputs and outputs."""

    program: Program
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    per_row: bool
    totals: tuple[Total, ...]

    @property
    def slots(self) -> list[int]:
        """Those that it reads, and then those that it writes."""
        pairs = zip(self.sources, self.program.used, strict=True)
        return [*[slot for slot, is_used in pairs if is_used], *self.targets]


class Staged(NamedTuple):
    stages: tuple[Stage, ...]
    temporaries: tuple[Temporary, ...]

    def routes(self, operands: str) -> str:
        """The routes of all the slots, from those of the operands."""
        return operands + "".join("r" if x.per_row else "s" for x in self.temporaries)


@lru_cache(maxsize=256)
def cut_stages(program: Program, varies: tuple[bool, ...]) -> Staged:
    """`varies` says which operands change along the row."""
    cutter = _Cutter(program, varies)
    for totals in stages(program.results):
        cutter.reduce(totals)
    parts = iter(program.results)
    outputs = {
        slot: [next(parts) for _ in dtype.parts]
        for slot, dtype in enumerate(program.outputs, len(program.inputs))
    }
    cutter.for_elements({slot: x for slot, x in outputs.items() if varies[slot]})
    cutter.add({slot: x for slot, x in outputs.items() if not varies[slot]}, per_row=True)
    return cutter.finished()


@lru_cache(maxsize=256)
def reducing_stage(program: Program, combiners: tuple[str | None, ...]) -> Staged:
    """The one stage of a program whose outputs with combiners are terms."""
    first = len(program.inputs) + len(program.outputs)
    targets, totals, temporaries = [], list[Total](), []
    for slot, (name, dtype) in enumerate(
        zip(combiners, program.outputs, strict=True), len(program.inputs)
    ):
        targets.append(first + len(totals) if name else slot)
        if name:
            totals.append(Total(name, targets[-1], slot))
            temporaries.append(Temporary(dtype, per_row=False))
    stage = Stage(program, tuple(range(len(program.inputs))), tuple(targets), False, tuple(totals))
    return Staged((stage,), tuple(temporaries))


class _Draft(NamedTuple):
    outputs: dict[int, list[Node]]
    """Later stages add the values that they want kept."""
    known: dict[Node, int]
    per_row: bool
    totals: tuple[Total, ...]


class _Cutter:
    def __init__(self, program: Program, varies: Sequence[bool]) -> None:
        self._program = program
        self._first_temporary = len(varies)
        self._temporaries: list[Temporary] = []
        self._drafts: list[_Draft] = []
        self._slots: dict[Node, int] = {}
        self._computed: dict[Node, _Draft] = {}
        """The first stage that computes a value for each element."""
        self._varying = varying_in_row(program.results, varies[: len(program.inputs)])

    def _temporary(self, x: Node, per_row: bool) -> int:
        self._temporaries.append(Temporary(x.dtype, per_row))
        return self._first_temporary + len(self._temporaries) - 1

    def _frontier(self, roots: Sequence[Node], wanted: Callable[[Node], bool]) -> list[Node]:
        """The wanted nodes nearest to the roots that can be stored, and are not yet."""

        def is_found(x: Node) -> bool:
            return is_storable(x) and wanted(x)

        reached = postorder(roots, self._slots, lambda x: () if is_found(x) else x.args)
        return [x for x in reached if is_found(x)]

    def reduce(self, nodes: Sequence[Node]) -> None:
        terms = {self._temporary(x.args[0], False): [x.args[0]] for x in nodes}
        slots = {x: self._temporary(x, True) for x in nodes}
        pairs = zip(slots.items(), terms, strict=True)
        self.for_elements(terms, tuple(Total(x.attr[0], at, slot) for (x, slot), at in pairs))
        self._slots |= slots

    def for_elements(self, outputs: dict[int, list[Node]], totals: tuple[Total, ...] = ()) -> None:
        """Adds a stage, after one for the rows' values that it needs."""
        roots = [x for parts in outputs.values() for x in parts]
        shared = self._frontier(roots, lambda x: x not in self._varying)
        slots = {x: self._temporary(x, True) for x in shared}
        self.add({slot: [x] for x, slot in slots.items()}, per_row=True)
        self._slots |= slots
        for x in self._frontier(roots, self._computed.__contains__):
            if sum(map(cost, postorder([x], self._slots, usual_arguments))) >= _WORTH_KEEPING:
                self._slots[x] = self._temporary(x, False)
                self._computed[x].outputs[self._slots[x]] = [x]
        self.add(outputs, False, totals)
        for x in postorder(roots, self._slots, usual_arguments):
            self._computed.setdefault(x, self._drafts[-1])

    def add(
        self, outputs: dict[int, list[Node]], per_row: bool, totals: tuple[Total, ...] = ()
    ) -> None:
        if outputs:
            self._drafts.append(_Draft(outputs, dict(self._slots), per_row, totals))

    def finished(self) -> Staged:
        return Staged(tuple(map(self._stage, self._drafts)), tuple(self._temporaries))

    def _stage(self, draft: _Draft) -> Stage:
        """Temporaries come between the arrays and the positions, which count from the end."""
        whole, first = self._program, self._first_temporary
        arrays, held = whole.positions.start, [each.dtype for each in self._temporaries]
        leaves = {x: element(arrays + slot - first, x.dtype) for x, slot in draft.known.items()}
        dtypes = (*whole.inputs, *whole.outputs, *held)
        program = Program(
            [*whole.inputs[:arrays], *held],
            [dtypes[slot] for slot in draft.outputs],
            rewrite([x for parts in draft.outputs.values() for x in parts], replacements=leaves),
            whole.uniforms,
            axes=whole.axes,
        )
        sources = (*range(arrays), *range(first, len(dtypes)), *whole.positions)
        return Stage(program, sources, tuple(draft.outputs), draft.per_row, draft.totals)
