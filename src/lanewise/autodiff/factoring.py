"""Takes the factors that are the same along a row out of the sum of its cotangents.

Such a factor is often made of a total, which the sum would have to wait for. Without them, the
gradient of a layer norm finds all its sums together with the variance.

Only paths of sums and products are factored. Their slopes have no poles, so guarded products give
the right value without the forward sweep of `reverse.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.autodiff.linearisation import Edges
from lanewise.autodiff.products import Factor, add, apply
from lanewise.ir.dtypes import DType
from lanewise.ir.node import Node
from lanewise.ir.simplify import const

# Each path may need a sum of its own.
MOST_PATHS = 4

_POLYNOMIAL = ("add", "sub", "neg", "mul", "div", "cast", "framed", "seed", "reduce")

Path = tuple[Factor, ...]


def polynomial_paths(edges: Edges, root: Node, cotangent: Node, leaf: Node) -> list[Path] | None:
    """The factors along each path from a root to a leaf, if those are few, real and plain."""
    paths: dict[Node, list[Path] | None] = {leaf: [()]}
    for x, incoming in edges.items():
        reaching = [edge for edge in incoming if edge.source in paths]
        if x is leaf or not reaching:
            continue
        is_plain = x.op in _POLYNOMIAL and x.dtype.kind == "f"
        is_plain &= all(paths[edge.source] and not edge.conditions for edge in reaching)
        found = [edge.factors + rest for edge in reaching for rest in paths[edge.source] or ()]
        paths[x] = found if is_plain and len(found) <= MOST_PATHS else None
    found_paths = paths.get(root, [])
    if found_paths is None or leaf.dtype.kind != "f" or cotangent.dtype.kind != "f":
        return None
    return [(Factor(cotangent), *path) for path in found_paths]


def factored_sum(
    paths: Sequence[Path],
    is_constant: Callable[[Node], bool],
    summed: Callable[[Node], Node],
    dtype: DType,
) -> Node | None:
    """The sum along a row of these paths' products, or None if one divides by what varies."""
    groups: dict[Path, list[Node]] = {}
    for path in paths:
        inside = tuple([x for x in path if not is_constant(x.node)])
        if any(x.divides for x in inside):
            return None
        outside = [x for x in path if is_constant(x.node)]
        groups.setdefault(inside, []).append(apply(const(1, dtype), outside, guarded=True))
    totals = [summed(apply(const(1, dtype), inside, guarded=True)) for inside in groups]
    pairs = zip(totals, groups.values(), strict=True)
    return add([apply(total, [Factor(add(outside))], guarded=True) for total, outside in pairs])
