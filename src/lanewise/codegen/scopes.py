"""Decides where each node is computed: inside which loops, and behind which tests.

A node goes in the innermost scope that holds all its uses, but outside any loop that does not
change it. What only one arm of a select needs is skipped when no lane takes that arm.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.ir.node import Node, slots
from lanewise.ir.primitives import LOOP_TURNS, single_cost

# The least cost for which an arm is worth a test; less when all lanes are sure to agree.
_COSTLY_ARM = 28
_COSTLY_UNIFORM_ARM = 6
# Deeper arms are not tested for, which keeps the work linear in the size of the graph.
_DEEPEST = 24


class Scope:
    """The whole function, the body of a loop, or an arm of the selects on one condition."""

    def __init__(self, parent: Scope | None, least_cost: int = 0, loop: Node | None = None) -> None:
        self.parent = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.body: Scope | None = self if loop else parent and parent.body
        self.tokens = frozenset(leaf.attr for leaf, _, _ in slots(loop)) if loop else frozenset()
        self.least_cost = least_cost
        self.cost = 0
        self.inner: dict[object, Scope] = {}

    @property
    def is_kept(self) -> bool:
        return self.cost >= self.least_cost

    def arm(self, condition: Node, side: bool) -> Scope:
        if self.depth >= _DEEPEST:
            return self
        if (condition, side) not in self.inner:
            least = _COSTLY_ARM if condition.per_element else _COSTLY_UNIFORM_ARM
            self.inner[condition, side] = Scope(self, least)
        return self.inner[condition, side]


def _common(a: Scope, b: Scope) -> Scope:
    while a is not b:
        a, b = (a.parent, b) if a.depth >= b.depth else (a, b.parent)
    return a


class Placement:
    """The scope of each node of a graph, given in post-order."""

    def __init__(self, order: Sequence[Node], roots: Sequence[Node]) -> None:
        self.root = Scope(None)
        self._scopes = dict.fromkeys(roots, self.root)
        for x in reversed(order):
            scope = self._scopes[x]
            while scope.body and scope.body.tokens.isdisjoint(x.free):
                scope = scope.body.parent
            self._scopes[x] = scope
            for arg, use in self._uses(x, scope):
                self._scopes[arg] = _common(self._scopes.get(arg, use), use)
            weight = single_cost(x) + (_COSTLY_ARM if x.op == "loop" else 0)
            while scope is not self.root:
                scope.cost += weight
                weight *= LOOP_TURNS if scope.body is scope else 1
                scope = scope.parent

    @staticmethod
    def _uses(x: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
        if x.op == "select":
            condition, a, b = x.args
            yield from ((condition, scope), (a, scope.arm(condition, True)))
            yield b, scope.arm(condition, False)
        elif x.op == "loop":
            body = scope.inner[x] = Scope(scope, loop=x)
            for leaf, first, following in slots(x):
                yield from ((leaf, body), (first, scope), (following, body))
        else:
            yield from ((arg, scope) for arg in x.args)

    def scope(self, x: Node) -> Scope:
        """Where a node is computed."""
        scope = self._scopes[x]
        while not scope.is_kept:
            scope = scope.parent
        return scope

    def inner(self, x: Node, key: object) -> Scope | None:
        """A loop's body, or the arm `(condition, side)` of a select if that is tested for."""
        scope = self._scopes[x].inner.get(key)
        return scope if scope and scope.is_kept else None
