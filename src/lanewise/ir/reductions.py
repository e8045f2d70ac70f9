"""How terms are combined, and in what order. Every device reads this, and so gives the same bits.

A `reduce` node combines its argument along some axes of a launch. Its `attr` opens with the name
of a combiner, which is a primitive of two operands. An `average` node divides a total by its
`count`, in float64.

The order is a binary tree: neighbours in pairs, then pairs of pairs, with the earlier operand on
the left. Each reduced axis is padded with the identity to a power of two, and the terms are taken
by index, with the layout's innermost axis varying fastest. Any aligned run of a power of two terms
is then a subtree, so a device may split the work as it likes. Runs of up to `NARROW_RUN` places,
padding included, are combined in the terms' dtype, and the levels above in the accumulator's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from lanewise.ir.node import Node, node, postorder

Span = frozenset[int]
"""A set of axes."""

# A run this long is rounded only twelve times on any path, so float32 is accurate enough for it.
NARROW_RUN = 4096
TERM_DTYPES = (FLOAT32, FLOAT64, INT32, INT64, UINT64)

IDENTITIES: dict[str, Callable[[DType], float]] = {
    "add": lambda dtype: 0,
    "mul": lambda dtype: 1,
    "maximum": lambda dtype: -math.inf if dtype.kind == "f" else dtype.min,
    "minimum": lambda dtype: math.inf if dtype.kind == "f" else dtype.max,
}
"""The identity of each combiner.

A finished sum has 0 added to it, so the sign of a zero total does not depend on the tree.
"""


def is_ordered(combiner: str, dtype: DType) -> bool:
    """Whether the order of combining can change a total."""
    return dtype.kind == "f" and combiner in ("add", "mul")


def accumulator(combiner: str, term: DType) -> DType:
    """The dtype of a total. With the upper levels in float64, the error stops growing."""
    return FLOAT64 if term is FLOAT32 and combiner in ("add", "mul") else term


def count(axes: tuple[int, ...]) -> Node:
    """The leaf for the number of elements along some axes of the launch."""
    return node("count", FLOAT64, attr=axes) if axes else node("const", FLOAT64, attr=1.0)


def totals_in(roots: Sequence[Node]) -> list[Node]:
    """A graph's `reduce` nodes, each after those that it depends on."""
    return [x for x in postorder(roots) if x.op == "reduce"]


def spans_of(roots: Sequence[Node], leaf_span: Callable[[Node], Span]) -> dict[Node, Span]:
    """The axes along which each node of a graph may vary, given those of its leaves."""
    spans: dict[Node, Span] = {}
    for x in postorder(roots):
        own = Span().union(*[spans[arg] for arg in x.args]) if x.args else leaf_span(x)
        spans[x] = own.difference(x.attr[1]) if x.op == "reduce" else own
    return spans


def varying_in_row(roots: Sequence[Node], moves: Sequence[bool]) -> set[Node]:
    """The nodes of a fused launch that change along its row, given which of its inputs do."""
    found: set[Node] = set()
    for x in postorder(roots):
        is_source = x.op == "input" and moves[x.attr[0]]
        if is_source or (x.op != "reduce" and not found.isdisjoint(x.args)):
            found.add(x)
    return found


def is_storable(x: Node) -> bool:
    """Whether it is computed, and means the same when it is handed from one stage to another."""
    return bool(x.args) and not x.free and x.op not in ("loop", "rare")


def stages(roots: Sequence[Node]) -> list[list[Node]]:
    """A graph's `reduce` nodes, in groups that each need only the totals of earlier groups."""
    depths: dict[Node, int] = {}
    groups: dict[int, list[Node]] = {}
    for x in postorder(roots):
        depths[x] = max([depths[arg] for arg in x.args], default=0) + (x.op == "reduce")
        if x.op == "reduce":
            groups.setdefault(depths[x], []).append(x)
    return [groups[depth] for depth in sorted(groups)]
