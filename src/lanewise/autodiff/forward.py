"""Forward-mode differentiation of a graph whose built-ins are not yet written out.

A tangent travels beside each value, through selects and around loops, so no tape is needed. A node
with no entry among the tangents has one that is zero everywhere.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.autodiff.dependence import Dependence
from lanewise.autodiff.edges import edges_of, tangent_of
from lanewise.ir.node import Node, fresh, loop, result, slots
from lanewise.ir.simplify import cast, const, rebuild
from lanewise.ops.reducers import SUM


class Forward:
    """The tangents of a graph in several directions, each of which gives some leaves' tangents.

    A loop carries the tangents of all directions at once. That makes it a new loop, so all that
    depends on it is made anew, as is all that depends on the leaves that are `replaced`.
    """

    def __init__(
        self,
        graph: Dependence,
        directions: Sequence[Mapping[Node, Node]],
        replaced: Mapping[Node, Node] | None = None,
    ) -> None:
        self.tangents = [dict(direction) for direction in directions]
        self._values = dict(replaced or {})
        self._active = [graph.active(direction) for direction in directions]
        active: set[Node] = set().union(*self._active)
        dependent = graph.dependent([*self._values, *(x for d in directions for x in d)])
        for x in graph.order:
            if x in dependent:
                self._values[x] = self._remade(x)
            if x in active:
                is_in_loop = x.op in ("carried", "result")
                edges = [] if is_in_loop else edges_of(x, self.value, active, graph.leaves)
                for tangents, reached in zip(self.tangents, self._active, strict=True):
                    if is_in_loop and x in reached:
                        tangents[x] = self._carried_tangent(x, tangents)
                    elif tangent := tangent_of(x, edges, tangents):
                        tangents[x] = SUM.over(tangent, x.attr[1] if x.op == "reduce" else ())

    def value(self, x: Node) -> Node:
        """The node that stands for one of the original graph."""
        return self._values.get(x, x)

    def _remade(self, x: Node) -> Node:
        if x.op == "carried":
            return fresh("carried", x.dtype, per_element=x.per_element)
        if x.op != "loop":
            return rebuild(x, [self.value(arg) for arg in x.args])
        carried = [tuple(map(self.value, slot)) for slot in slots(x)]
        for tangents, reached in zip(self.tangents, self._active, strict=True):
            carried += [
                tuple(cast(tangents.get(y) or const(0, y.dtype), y.dtype) for y in slot)
                for slot in slots(x)
                if slot[0] in reached
            ]
        return loop(*zip(*carried, strict=True))

    def _carried_tangent(self, x: Node, tangents: Mapping[Node, Node]) -> Node:
        if x.op == "carried":
            return fresh("carried", x.dtype, per_element=x.per_element)
        made = self.value(x.args[0])
        return result(made, made.args.index(tangents[x.args[0].args[x.attr]]))
