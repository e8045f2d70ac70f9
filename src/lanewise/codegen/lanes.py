"""Which values differ from lane to lane."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lanewise.ir.node import Node, postorder, slots
from lanewise.ir.program import Program


def varying(order: Sequence[Node], leaves: Iterable[Node]) -> set[Node]:
    """The nodes whose lanes may differ if those of the leaves do. Most loop counters' do not."""
    found = set(leaves)
    sources = {leaf: rest for x in order if x.op == "loop" for leaf, *rest in slots(x)}
    for x in order:
        if x.op == "result" and x.args[0].op == "loop":
            sources[x] = [x.args[0].args[0], x.args[0].args[x.attr]]
    count = -1
    while sources and count != len(found):
        count = len(found)
        for x in order:
            if not found.isdisjoint(sources.get(x, x.args)):
                found.add(x)
    return found


def diverges(program: Program) -> bool:
    """Whether elements may leave a loop, outside the rare branches, at different iterations."""
    if not program.has_loops:
        return False
    order = postorder(program.results)
    differing = varying(order, (x for x in order if x.op == "input"))
    return any(x.op == "loop" and x.args[0] in differing for x in program.usual)


def conditions_last(x: Node) -> Sequence[Node]:
    """A node's arguments, in the order that holds a predicate for the shortest time."""
    return (*x.args[1:], x.args[0]) if x.op in ("select", "outlined") else x.args
