"""Which nodes of a graph a derivative passes through."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from lanewise.ir.node import Node, postorder, slots
from lanewise.ops.catalogue import EVERY_OP

# These ops treat the two parts of a complex number differently.
_NOT_HOLOMORPHIC = ("real", "imag", "conj", "abs")


class Dependence:
    """The graph between some roots and the `leaves`, behind which it does not look.

    Derivatives are of all the roots, or of those that are `wanted`.
    """

    def __init__(
        self, roots: Sequence[Node], leaves: Collection[Node], wanted: Sequence[Node] | None = None
    ) -> None:
        self.roots = roots
        self.leaves = leaves
        self.order = postorder(roots, leaves)
        self._homes = {
            slot[0]: (x, slot) for x in self.order if x.op == "loop" for slot in slots(x)
        }
        self._needed = set(postorder(roots if wanted is None else wanted, edges=self._sources))
        self._users = self._inverted(self._sources)

    def active(self, seeds: Iterable[Node]) -> set[Node]:
        """The nodes on a differentiable path from one of these leaves to a root."""
        return _reach(seeds, self._users) & self._needed

    def dependent(self, seeds: Iterable[Node]) -> set[Node]:
        """The nodes whose values depend on these leaves. A loop counts as one whole."""
        return _reach(
            seeds, self._inverted(lambda x: self._homes[x][:1] if x in self._homes else x.args)
        )

    def is_holomorphic(self, seed: Node) -> bool:
        """Whether the roots depend on a leaf only through complex-differentiable ops."""
        path = self.active([seed]) - {seed}
        return not any(x.op in _NOT_HOLOMORPHIC or x.dtype.kind != "c" for x in path)

    def _sources(self, x: Node) -> Iterable[Node]:
        """The nodes whose tangents a node's tangent is made of. In a loop they form cycles."""
        if x in self.leaves or not x.dtype.is_inexact:
            return ()
        if x in self._homes:
            return self._homes[x][1][1:]
        if x.op == "result":
            return (x.args[0].args[x.attr],)
        if x.op == "custom":
            return x.args[1 + x.attr[0].result_count :]
        if x.op == "with_slopes":
            return x.args[1::2]
        if x.op in EVERY_OP and x.op != "cast" and not EVERY_OP[x.op].partials:
            return ()
        return [arg for arg in x.args if arg.dtype.is_inexact]

    def _inverted(self, edges: Callable[[Node], Iterable[Node]]) -> dict[Node, list[Node]]:
        users: dict[Node, list[Node]] = {}
        for x in self.order:
            for source in edges(x):
                users.setdefault(source, []).append(x)
        return users


def _reach(seeds: Iterable[Node], users: dict[Node, list[Node]]) -> set[Node]:
    return set(postorder(seeds, edges=lambda x: users.get(x, ())))
