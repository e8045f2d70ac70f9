"""The graph: immutable, interned nodes, and ways to walk them.

A branch is a `select`, so a graph has no control flow but loops. A `loop` has three equal groups of
arguments: its `carried` leaves, their first values, and their next values, which may refer to the
leaves. It repeats while its first carried value is true, and `result` reads a final value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakValueDictionary

from lanewise.ir.dtypes import BOOL, DType
from lanewise.locks import NODES

_CLOSED: frozenset[int] = frozenset()
_interned: WeakValueDictionary[object, Node] = WeakValueDictionary()
_tokens = itertools.count()


class Node:
    """One operation on one element. Make nodes with `node`, or with `simplify.build`."""

    __slots__ = ("__weakref__", "args", "attr", "dtype", "free", "op", "per_element")

    def __init__(self, op: str, dtype: DType, args: tuple[Node, ...], attr: Any) -> None:
        self.op = op
        self.dtype = dtype
        self.args = args
        self.attr = attr
        per_element = op in ("input", "address", "position", "reduce")
        free = frozenset((attr,)) if op == "carried" else _CLOSED
        for arg in args:
            per_element = per_element or arg.per_element
            if not arg.free <= free:
                free = free | arg.free
        if op == "loop":
            free = free - {leaf.attr for leaf in args[: len(args) // 3]}
        self.per_element: bool = per_element
        """Whether it depends on an array's elements, or on their positions."""
        self.free: frozenset[int] = free
        """The tokens of the enclosing loops' carried values that it depends on."""

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{'' if self.attr is None else f' {self.attr!r}'}>"

    @property
    def is_uniform(self) -> bool:
        """Whether it can be worked out once, before the launch."""
        return not (self.per_element or self.free)


def node(op: str, dtype: DType, args: tuple[Node, ...] = (), attr: Any = None) -> Node:
    """The one node with these contents."""
    # Equal numbers may differ in the sign of a zero, and NaN does not equal itself.
    key = (op, dtype.name, args, repr(attr) if op in ("const", "lookup") else attr)
    found = _interned.get(key)
    if found is None:
        with NODES:
            found = _interned.setdefault(key, Node(op, dtype, args, attr))
    return found


TRUE = node("const", BOOL, attr=True)
FALSE = node("const", BOOL, attr=False)


def fresh(op: str, dtype: DType, *args: Node, per_element: bool = False) -> Node:
    """A node unlike any other, such as a `carried` value or a `variable` to be replaced."""
    made = Node(op, dtype, args, next(_tokens))
    made.per_element |= per_element
    return made


def loop(carried: Sequence[Node], first: Sequence[Node], following: Sequence[Node]) -> Node:
    return node("loop", BOOL, (*carried, *first, *following))


def slots(loop: Node) -> Iterator[tuple[Node, Node, Node]]:
    """Each of a loop's carried leaves, with its first and its next value."""
    count = len(loop.args) // 3
    return zip(loop.args, loop.args[count:], loop.args[2 * count :], strict=False)


def result(loop: Node, position: int) -> Node:
    return node("result", loop.args[position].dtype, (loop,), position)


def postorder(
    roots: Iterable[Node],
    known: Container[Node] = (),
    edges: Callable[[Node], Iterable[Node]] | None = None,
) -> list[Node]:
    """The nodes that the roots need, each after its arguments, leaving out those `known`."""
    order: list[Node] = []
    seen: set[Node] = set()
    parents: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for child in pending[-1]:
            if child not in seen and child not in known:
                seen.add(child)
                if edges is None and not child.args:
                    order.append(child)
                    continue
                parents.append(child)
                pending.append(iter(edges(child) if edges else child.args))
                break
        else:
            pending.pop()
            if parents:
                order.append(parents.pop())
    return order
