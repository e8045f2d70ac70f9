"""Counts the draws that an element has made, through branches, loops and helpers.

A count stays a constant, or one sum with a loop's counter, wherever the code allows it. That is
what lets draws share their blocks (see `ir/draws.py`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from lanewise.frontend.errors import KernelError
from lanewise.frontend.mutation import path_conditions
from lanewise.frontend.trace import current
from lanewise.ir.draws import split_count
from lanewise.ir.dtypes import INT64
from lanewise.ir.loops import implied
from lanewise.ir.node import Node, fresh
from lanewise.ir.simplify import build, const, negate, select


class Counter:
    """`node` is the count of each element that meets the `known` conditions."""

    def __init__(self) -> None:
        self.node = const(0, INT64)
        self.known = frozenset(path_conditions())
        current().counters.append(self)

    def advance(self) -> Node:
        """Adds one for the elements that get here, and returns their count before that."""
        if self not in current().counters:
            raise KernelError(
                "this lw.Random was made inside a loop that has ended; make it before the loop"
            )
        count = self.read()
        base, offset = split_count(count)
        self.write(build("add", INT64, base, const(offset + 1, INT64)))
        return count

    def read(self) -> Node:
        return _given(self.node, path_conditions(self.known))

    def write(self, count: Node) -> None:
        current().journal.append(partial(setattr, self, "node", self.node))
        conditions = path_conditions(self.known)
        while conditions:
            last = conditions.pop()
            count = select(last, count, _given(self.node, [*conditions, negate(last)]))
        self.node = count


def _given(count: Node, conditions: Sequence[Node]) -> Node:
    """A count without the choices that some conditions settle."""
    truths = {x: truth for condition in conditions for x, truth in implied(condition).items()}
    while count.op == "select" and count.args[0] in truths:
        count = count.args[1 if truths[count.args[0]] else 2]
    return count


class LoopCounts:
    """Carries through a loop the counters that were made before it. Make it on entry."""

    def __init__(self) -> None:
        self._firsts = {x: x.read() for x in current().counters}
        self._varying = {x for x, first in self._firsts.items() if first.per_element}
        self._slots: dict[Counter, tuple[Node, Node, Node]] = {}
        self.are_settled = True
        """False if a count turned out to differ between elements, so the body is read again."""

    @contextmanager
    def in_body(self) -> Iterator[None]:
        counters = current().counters
        before = {x: (x.node, x.known) for x in counters}
        leaves = {x: fresh("carried", INT64, per_element=x in self._varying) for x in before}
        for x, leaf in leaves.items():
            x.node, x.known = leaf, frozenset(path_conditions())
        changes = len(current().journal)
        try:
            yield
            self._slots = {
                x: (y, self._firsts[x], x.node) for x, y in leaves.items() if x.node is not y
            }
        finally:
            del counters[len(before) :]
            for x, (node, known) in before.items():
                x.node, x.known = node, known
                current().journal.insert(changes, partial(setattr, x, "node", node))
        varying = {x for x, (_, _, last) in self._slots.items() if last.per_element}
        self.are_settled = varying <= self._varying
        self._varying |= varying

    def carry(self, add: Callable[..., int]) -> Callable[[Callable[[int], Node]], None]:
        """Adds a slot for each count that changes. Returns what sets them after the loop."""
        positions = {counter: add(*slot) for counter, slot in self._slots.items()}

        def finish(result: Callable[[int], Node]) -> None:
            for counter, position in positions.items():
                counter.write(result(position))

        return finish
