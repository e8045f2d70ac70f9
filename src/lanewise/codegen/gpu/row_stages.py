"""Cuts a program at its `reduce` nodes into the stages of one fused launch.

In each stage a thread first works out what is the same along the row, and then runs the rest on
its elements. Both parts are programs without reductions.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from lanewise.codegen.gpu.row_hopes import Hope, assume_finite
from lanewise.ir.dtypes import DType
from lanewise.ir.lowering import element
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.primitives import cost, usual_arguments
from lanewise.ir.program import Program
from lanewise.ir.reductions import is_storable, stages, varying_in_row
from lanewise.ir.simplify import const, rewrite

# A value is held for a later stage if computing it again would cost this much.
LEAST_HELD_COST = 8


class Part(NamedTuple):
    """Its program's inputs are those of the whole program, and then the values that it `takes`."""

    program: Program
    takes: tuple[Node, ...]
    gives: tuple[Node, ...]


class Pick(NamedTuple):
    """A sum of zeros but for the `term` where an operand's `position` equals the `label`.

    So one element is read for it, as for `gather` or the label's logit in a loss.
    """

    total: Node
    position: int
    label: Part
    term: Part


class Stage(NamedTuple):
    """`elements` gives the terms of the `totals`, the values to hold, and some that are `watched`.

    The last stage has no totals. Its `elements` gives the outputs that vary along the row in their
    place, and its `row` gives the other outputs first.
    """

    row: Part
    elements: Part
    totals: tuple[Node, ...]
    picks: tuple[Pick, ...]
    held: tuple[Node, ...]
    watched: int
    watched_sums: frozenset[Node | int]
    """The totals, and the operands summed down the columns, that must be finite too."""
    needs_real_data: bool
    """Whether made-up elements past the row's end might keep a loop going, or not be finite."""


@lru_cache(maxsize=64)
def cut(
    program: Program,
    moving: frozenset[int],
    summed: frozenset[int],
    holds: bool,
    hopes: bool,
    counting: frozenset[int] = frozenset(),
) -> list[Stage]:
    """`moving` has the operands that vary along the row, and `summed` the sums down the columns.

    Unless it `holds`, a stage starts anew. If it `hopes`, the results are right only if all that is
    watched is finite (`row_hopes.py`). `counting` has the positions that go up by one in a row.
    """
    moves = [each in moving for each in range(len(program.inputs))]
    hope = Hope(list(program.results), [], frozenset())
    if hopes and not program.has_loops:
        operands = enumerate(program.outputs, len(program.inputs))
        places = [at for at, dtype in operands for _ in dtype.parts]
        terms = {index: at for index, at in enumerate(places) if at in summed}
        hope = assume_finite(program.results, terms, varying_in_row(program.results, moves))
    results, tested, sums = hope
    varying, parts = varying_in_row([*results, *tested], moves), iter(results)
    outputs = [(dtype, [next(parts) for _ in dtype.parts]) for dtype in program.outputs]
    numbered = list(enumerate(outputs, len(program.inputs)))
    once = [output for operand, output in numbered if operand not in moving]
    groups = stages([*results, *tested])
    watched = [[x for x in tested if len(stages([x])) == at] for at in range(len(groups) + 1)]
    groups = _postponed(groups, watched)
    picked = [_picks(program, group, counting, varying, sums) for group in [*groups, []]]
    groups = [[x for x in group if x not in picked[at]] for at, group in enumerate(groups)]
    wanted = [_plain([total.args[0] for total in group]) for group in groups]
    wanted.append([output for operand, output in numbered if operand in moving])
    roots = [_roots(each) + more for each, more in zip(wanted, watched, strict=True)]

    known: set[Node] = set()
    made = []
    for at, totals in enumerate([*groups, []]):
        shared = _row_values(roots[at], varying, known)
        row = _part(program, ([] if totals else once) + _plain(shared), known)
        known.update(shared)
        picks = tuple(
            Pick(total, position, *(_part(program, _plain([x]), known - varying) for x in nodes))
            for total, (position, *nodes) in picked[at].items()
        )
        later = [x for each in roots[at + 1 :] for x in each]
        held = _worth_holding(roots[at], later, varying, known) if holds else []
        elements = _part(program, wanted[at] + _plain(held + watched[at]), known)
        is_fussy = program.has_loops or bool(tested or sums)
        made.append(
            Stage(
                row, elements, tuple(totals), picks, tuple(held), len(watched[at]), sums, is_fussy
            )
        )
        known.update(held, totals, picked[at])
    return made


def _picks(
    program: Program,
    totals: Sequence[Node],
    counting: Container[int],
    varying: Container[Node],
    watched: Container[Node | int],
) -> dict[Node, tuple[int, Node, Node]]:
    """The position, label and term of each `Pick` among a stage's totals.

    Some total must remain, since its exchange puts all the team's picks ahead of any store.
    """
    found = {}
    for total in totals:
        term = total.args[0]
        if total.attr[0] != "add" or term.op != "select" or total in watched:
            continue
        test, chosen, other = term.args
        is_lone = test.op == "eq" and other is const(0, term.dtype)
        for x, label in permutations(test.args if is_lone else (), 2):
            operand = x.attr[0] % len(program.inputs) if x.op == "input" else -1
            if operand in counting and label not in varying:
                found[total] = operand, label, chosen
    return found if len(found) < len(totals) and not program.has_loops else {}


def _postponed(groups: list[list[Node]], watched: Sequence[list[Node]]) -> list[list[Node]]:
    """A total waits for the next stage if that computes its terms anyway, and does not need it."""
    groups = list(groups)
    for at in range(1, len(groups)):
        roots = [*(x.args[0] for x in groups[at]), *watched[at]]
        computed = set(postorder(roots, edges=lambda x: () if x.op == "reduce" else x.args))
        needed = set(postorder(roots))
        waiting = [x for x in groups[at - 1] if x.args[0] in computed and x not in needed]
        groups[at - 1] = [x for x in groups[at - 1] if x not in waiting]
        groups[at] = groups[at] + waiting
    return groups


def held_bytes(cuts: Sequence[Stage], loaded: Collection[int]) -> int:
    """The most that is held of one element between stages, if the `loaded` inputs are read once."""
    most, needed, operands = 0, set[Node](), set[int]()
    held = {x for stage in cuts for x in stage.held}
    for stage in reversed(cuts):
        program = stage.elements.program
        needed = needed.difference(stage.held) | held.intersection(stage.elements.takes)
        operands |= {each for each in loaded if program.used[each]}
        dtypes = [*(x.dtype for x in needed), *(program.inputs[each] for each in operands)]
        most = max(most, sum(dtype.itemsize for dtype in dtypes))
    return most


_Output = tuple[DType, list[Node]]


def _plain(nodes: Sequence[Node]) -> list[_Output]:
    return [(x.dtype, [x]) for x in nodes]


def _roots(outputs: Sequence[_Output]) -> list[Node]:
    return [x for _, parts in outputs for x in parts]


def _frontier(roots: Sequence[Node], among: Container[Node], known: set[Node]) -> list[Node]:
    """The values `among` some that the roots reach first, each after those that it depends on."""

    def stops(x: Node) -> bool:
        return x in among and is_storable(x)

    reached = set(postorder(roots, known, lambda x: () if stops(x) else x.args))
    return [x for x in postorder(roots, known) if x in reached and stops(x)]


def _row_values(roots: Sequence[Node], varying: set[Node], known: set[Node]) -> list[Node]:
    return _frontier(roots, set(postorder(roots, known)) - varying, known)


def _worth_holding(
    roots: Sequence[Node], later: Sequence[Node], varying: set[Node], known: set[Node]
) -> list[Node]:
    computed = varying.intersection(postorder(roots, known, usual_arguments))
    held: list[Node] = []
    for x in _frontier(later, computed, known):
        if sum(map(cost, postorder([x], known.union(held), usual_arguments))) >= LEAST_HELD_COST:
            held.append(x)
    return held


def _part(whole: Program, outputs: Sequence[_Output], known: set[Node]) -> Part:
    roots, count = _roots(outputs), len(whole.inputs)
    reached = postorder(roots, edges=lambda x: () if x in known else x.args)
    takes = tuple(x for x in reached if x in known)
    leaves = {x: element(slot, x.dtype) for slot, x in enumerate(takes, count)}
    # A position is counted from the last input, and here it is an input like any other.
    for x in reached:
        if x.op == "input" and x.attr[0] < 0:
            leaves[x] = node("input", x.dtype, attr=(x.attr[0] % count, 0))
    program = Program(
        (*whole.inputs, *(x.dtype for x in takes)),
        [dtype for dtype, _ in outputs],
        rewrite(roots, replacements=leaves),
        whole.uniforms,
    )
    return Part(program, takes, tuple(parts[0] for _, parts in outputs))
