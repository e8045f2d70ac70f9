"""Cuts a program with reductions into passes, each of which a device runs as one launch.

Totals that later passes need are kept in temporaries. Every pass walks the same merged axes, so the
bits do not depend on how the program was cut.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType
from lanewise.ir.lowering import element, uniform
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.program import Program
from lanewise.ir.reductions import IDENTITIES, Span, spans_of, stages
from lanewise.ir.simplify import build, cast, const, rebuild, rewrite


class Fusion(Enum):
    """How much the first pass computes, from the most to the least."""

    COLUMNS = "the totals along rows, what they are needed for, and the totals across the rows"
    ROWS = "the totals along rows, and what they are needed for"
    NONE = "one stage"


class Shapes(NamedTuple):
    """All that the cutting depends on in a layout."""

    spans: tuple[Span, ...]
    """For each operand, the axes along which it varies."""
    reduced: tuple[Span, ...]
    """The layout's axes for each entry of `Program.reduced`."""
    empty: Span
    short: Span
    """The axes that are within `NARROW_RUN`."""
    in_place: bool
    """Whether an output may be an input, so that it can be stored only by the last pass."""


class Temporary(NamedTuple):
    dtype: DType
    span: Span


class Pass(NamedTuple):
    """One launch. It takes the program's arrays, `earlier` temporaries, and then any positions."""

    program: Program
    finish: Program | None
    combiners: tuple[str | None, ...]
    earlier: int
    targets: tuple[int, ...]
    """For each output, its index among the whole program's outputs and then the temporaries."""
    axes: tuple[int, ...]
    is_fused: bool
    """Whether it has `reduce` nodes of its own, along its first axis."""


@lru_cache(maxsize=512)
def cut(program: Program, shapes: Shapes, fusion: Fusion) -> tuple[list[Pass], list[Temporary]]:
    """Returns a program's passes and temporaries. A device may decline a fused first pass."""
    cutter = _Cutter(program, shapes)
    if fusion is not Fusion.NONE:
        cutter.fuse_rows(with_columns=fusion is Fusion.COLUMNS)
    while groups := stages(cutter.roots()):
        cutter.reduce_some(groups[0])
    cutter.store_the_rest()
    return cutter.passes, cutter.temporaries


class _Cutter:
    def __init__(self, program: Program, shapes: Shapes) -> None:
        self._program = program
        self._shapes = shapes
        self._input_spans = shapes.spans[: len(program.inputs)]
        self._output_spans = shapes.spans[len(program.inputs) :]
        self._merged = dict(zip(program.reduced, shapes.reduced, strict=True))
        self.passes: list[Pass] = []
        self.temporaries: list[Temporary] = []
        parts = iter(rewrite(program.results, self._on_merged_axes))
        results = [[next(parts) for _ in dtype.parts] for dtype in program.outputs]
        self._pending = {
            i: x for i, x in enumerate(results) if self._output_spans[i].isdisjoint(shapes.empty)
        }
        """The parts of each output that is still to be stored."""
        self._survey()

    def roots(self) -> list[Node]:
        return [part for parts in self._pending.values() for part in parts]

    def _on_merged_axes(self, old: Node, args: list[Node]) -> Node:
        if old.op != "reduce":
            return rebuild(old, args)
        combiner, axes = old.attr[0], self._merged[old.attr[1]]
        if axes & self._shapes.empty:
            return const(IDENTITIES[combiner](old.dtype), old.dtype)
        return (
            node("reduce", old.dtype, tuple(args), (combiner, axes))
            if axes
            else cast(args[0], old.dtype)
        )

    def _survey(self) -> None:
        """Notes each pending node's users, and the axes along which it varies."""
        self._spans = spans_of(self.roots(), self._leaf_span)
        self._users: dict[Node, list[Node]] = {x: [] for x in self._spans}
        for x in self._spans:
            for arg in x.args:
                self._users[arg].append(x)

    def _leaf_span(self, x: Node) -> Span:
        if x.op != "input":
            return Span()
        index: int = x.attr[0] - self._program.positions.start
        span: Span = self.temporaries[index].span if index >= 0 else self._input_spans[x.attr[0]]
        return span

    def _finished(self, total: Node) -> Node:
        """The last node that depends on this total alone, and through which all its uses go."""
        own, unvisited = {total}, [total]
        while unvisited:
            for x in self._users[unvisited.pop()]:
                args = [
                    arg for arg in x.args[: 1 if x.op == "average" else None] if arg.op != "const"
                ]
                if x not in own and own.issuperset(args) and x.op not in ("reduce", "loop", "rare"):
                    own.add(x)
                    unvisited.append(x)
        roots = self.roots()
        last = [x for x in own if x in roots or not own.issuperset(self._users[x])]
        return last[0] if len(last) == 1 else total

    def _output_of(self, total: Node) -> int | None:
        """The output that is this total, finished, if nothing else needs it."""
        finished = self._finished(total)
        found = [i for i, parts in self._pending.items() if finished in parts]
        is_alone = len(found) == 1 and not (self._users[finished] or self._pending[found[0]][1:])
        return found[0] if is_alone else None

    def _domain(self, total: Node) -> Span:
        """The axes that a pass walks for a total."""
        output = self._output_of(total)
        own: Span = self._spans[total.args[0]] | total.attr[1]
        return own if output is None else own | self._output_spans[output]

    def reduce_some(self, ready: Sequence[Node]) -> None:
        """Adds a pass for some of the totals that are ready, with the outputs that it can store.

        Totals that are only stored come last, since they can share a pass with the other outputs.
        """
        first = min(ready, key=lambda x: self._output_of(x) is not None)
        domain = self._domain(first)
        totals = [x for x in ready if x.attr[1] == first.attr[1] and self._domain(x) == domain]
        stored = [
            i
            for i, parts in self._pending.items()
            if self._output_spans[i] == domain and not (self._shapes.in_place or stages(parts))
        ]
        self._add(sorted(domain), stored, totals)

    def fuse_rows(self, *, with_columns: bool) -> None:
        """Takes all the totals along one axis in one pass, with what they are needed for."""
        groups, every = stages(self.roots()), Span().union(*self._shapes.spans)
        reused = [x for x in groups[0] if self._output_of(x) is None] if groups else []
        if not reused or len(row := reused[0].attr[1]) != 1 or self._shapes.empty:
            return

        def is_within(roots: Iterable[Node]) -> bool:
            return all(x.attr[1] == row for x in postorder(roots) if x.op == "reduce")

        totals = [x for group in groups for x in group]
        stored = [
            i
            for i, parts in self._pending.items()
            if is_within(parts) and self._output_spans[i] in (every, every - row)
        ]
        across = [x for x in totals if x.attr[1] == every - row and is_within(x.args)]
        across = across if with_columns else []
        rest = [x for i, parts in self._pending.items() if i not in stored for x in parts]
        inside = {x for x in totals if is_within([x])}
        needed = postorder(rest, edges=lambda x: () if x in inside or x in across else x.args)
        kept = [x for x in needed if x in inside]
        has_gain = stored or len(stages(kept)) > 1
        if has_gain and not (self._shapes.in_place and rest):
            self._add([*row, *sorted(every - row)], stored, across, kept, is_fused=True)

    def store_the_rest(self) -> None:
        """Adds the elementwise passes, the largest last, since only its outputs may be inputs."""
        for span in sorted({self._output_spans[i] for i in self._pending}, key=len):
            self._add(sorted(span), [i for i in self._pending if self._output_spans[i] == span], [])

    def _add(
        self,
        axes: Sequence[int],
        stored: Sequence[int],
        totals: Sequence[Node],
        kept: Sequence[Node] = (),
        is_fused: bool = False,
    ) -> None:
        """A pass that stores some outputs, keeps some rows' totals, and reduces some others."""
        whole, earlier = self._program, len(self.temporaries)
        inputs = [*whole.inputs[: whole.positions.start], *[x.dtype for x in self.temporaries]]
        targets, leaves = list(stored), {}

        def keep(total: Node) -> Node:
            finished = self._finished(total)
            leaves[finished] = element(
                whole.positions.start + len(self.temporaries), finished.dtype
            )
            targets.append(len(whole.outputs) + len(self.temporaries))
            self.temporaries.append(Temporary(finished.dtype, Span(axes) - total.attr[1]))
            return finished

        results = [x for i in stored for x in self._pending[i]] + list(map(keep, kept))
        dtypes = [whole.outputs[i] for i in stored] + [x.dtype for x in leaves]
        combiners, finished = (None,) * len(targets) + tuple([x.attr[0] for x in totals]), []
        for x in totals:
            output = self._output_of(x)
            if output is not None and self._output_spans[output] == Span(axes) - x.attr[1]:
                targets.append(output)
                finished.append(self._finished(x))
            else:
                finished.append(keep(x))
        terms = [x.args[0] for x in totals]
        program = Program(
            inputs,
            dtypes + [x.dtype for x in terms],
            _lowered([*results, *terms], is_fused and axes[0] in self._shapes.short),
            whole.uniforms,
            whole.prologue,
            whole.number_count,
            whole.axes,
        )
        finish = _finishing(totals, finished) if totals else None
        made = Pass(program, finish, combiners, earlier, tuple(targets), tuple(axes), is_fused)
        self.passes.append(made)
        self._replace(leaves, targets)

    def _replace(self, leaves: Mapping[Node, Node], done: Sequence[int]) -> None:
        self._pending = {i: parts for i, parts in self._pending.items() if i not in done}
        parts = iter(rewrite(self.roots(), replacements=leaves))
        self._pending = {i: [next(parts) for _ in old] for i, old in self._pending.items()}
        self._survey()


def _finishing(totals: Sequence[Node], finished: Sequence[Node]) -> Program:
    """The program that takes accumulators and their count, and gives what is stored for each."""
    leaves = {x: element(i, x.dtype) for i, x in enumerate(totals)}
    leaves |= {
        x.args[1]: uniform(0, FLOAT64) for x in postorder(finished, leaves) if x.op == "average"
    }
    results = _lowered(rewrite(finished, replacements=leaves), False)
    return Program([x.dtype for x in totals], [x.dtype for x in finished], results, [FLOAT64])


def _lowered(roots: Sequence[Node], is_short: bool) -> list[Node]:
    """Gives `reduce` and `average` nodes the form that a device takes.

    A short row's total and count are exact in float32, so their quotient is computed in that.
    """

    def change(old: Node, args: list[Node]) -> Node:
        if old.op == "reduce":
            dtype = args[0].dtype if is_short else old.dtype
            return cast(node("reduce", dtype, tuple(args), (old.attr[0], 0)), old.dtype)
        if old.op == "average":
            return build("div", FLOAT64, *args)
        if is_short and old.op == "cast" and old.dtype is FLOAT32 and old.args[0].op == "average":
            operands = args[0].args if args[0].op == "div" else ()
            if operands and operands[0].op == "cast" and operands[0].args[0].dtype is FLOAT32:
                return build("div", FLOAT32, *[cast(x, FLOAT32) for x in operands])
        return rebuild(old, args)

    return rewrite(roots, change)
