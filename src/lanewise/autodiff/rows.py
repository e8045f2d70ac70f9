"""Reverse mode for a graph whose values differ in shape, because some of them are reduced.

A cotangent has a *span*: the axes along which it is still to be summed. The graph is cut where a
total, or a value made of totals, spreads over its row again. Between the cuts the sweep is that of
an elementwise kernel. At a cut the row's cotangents are summed, so what lies behind it is swept
once a row. All other sums wait until the leaves, where nothing depends on them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise.autodiff.dependence import Dependence
from lanewise.autodiff.edges import Edge
from lanewise.autodiff.factoring import factored_sum, polynomial_paths
from lanewise.autodiff.linearisation import Edges, linearise
from lanewise.autodiff.products import add, at_precision, widest
from lanewise.autodiff.reverse import Weights, pull_back
from lanewise.axes import span
from lanewise.frontend.trace import current
from lanewise.ir.dtypes import DType
from lanewise.ir.node import Node, fresh, postorder
from lanewise.ir.reductions import Span, stages, totals_in
from lanewise.ir.simplify import cast, const, rebuild, rewrite
from lanewise.ops.expansion import unmarked
from lanewise.ops.reducers import SUM

# A sum in an earlier stage than this waits for no other total, or for one that its terms need.
FEWEST_FACTORED_STAGES = 3


class Weight(NamedTuple):
    root: Node
    cotangent: Node
    span: Span


def pull_back_rows(weights: Sequence[Weight], leaves: Mapping[Node, Span]) -> list[Node]:
    """The cotangent of each leaf, summed along the axes that the leaf does not have."""
    constant = _constant_axes([x.root for x in weights])
    cuts = _cuts(weights, leaves, constant)
    seeds: dict[Node, Span] = {}

    def seeded(old: Node, args: list[Node]) -> Node:
        made = rebuild(old, args)
        if old in cuts:
            made = fresh("seed", made.dtype, made)
            seeds[made] = constant[old]
        return made

    roots = rewrite([x.root for x in weights], seeded, {leaf: leaf for leaf in leaves})
    known = [x._replace(root=root) for x, root in zip(weights, roots, strict=True)]
    edges = linearise(Dependence([*roots, *(x.args[0] for x in seeds)], {*leaves, *seeds}))
    if seeds:
        edges = {x: list(map(_constants_first, incoming)) for x, incoming in edges.items()}
    for seed, axes in reversed(seeds.items()):
        (behind,) = seed.args
        spread = frozenset(behind.attr[1] if behind.op == "reduce" else ())
        for own, group in _by_span(known).items():
            if x := _spread_cotangent(edges, group, seed, own & axes, len(seeds)):
                known.append(Weight(behind, x, own - axes | spread))
    found = {own: pull_back(edges, group, list(leaves)) for own, group in _by_span(known).items()}
    return [
        add(
            [
                _summed(x[i], own - axes, widest([leaf, x[i]]))
                for own, x in found.items()
                if not _is_zero(x[i])
            ]
        )
        for i, (leaf, axes) in enumerate(leaves.items())
    ]


def _constant_axes(roots: Sequence[Node]) -> dict[Node, Span]:
    """For each node, the reduced axes along which it cannot vary."""
    order, frames = postorder(roots), current().frames
    every = frozenset([axis for x in order if x.op == "reduce" for axis in x.attr[1]])
    constant: dict[Node, Span] = {}
    for x in order:
        constant[x] = every.intersection(*[constant[arg] for arg in x.args])
        if x.op == "reduce":
            constant[x] |= frozenset(x.attr[1])
        elif x.op == "input":
            constant[x] = (every & frames.seen) - span(frames[x.attr[0]])
        elif x.op == "position":
            constant[x] = frozenset()
    return constant


def _cuts(
    weights: Sequence[Weight], leaves: Mapping[Node, Span], constant: Mapping[Node, Span]
) -> set[Node]:
    graph = Dependence([x.root for x in weights], leaves)
    active = graph.active(leaves)
    totals = {x for x in graph.order if x.op == "reduce" and x in active}
    spreading = {x.root for x in weights if x.span & constant[x.root]}
    spreading |= {arg for x in graph.order for arg in x.args if constant[arg] - constant[x]}
    return totals | {x for x in spreading & active & graph.dependent(totals) if not x.free}


def _constants_first(edge: Edge) -> Edge:
    """A total's cotangent then meets them once a row, and not in each element."""
    if any(x.divides for x in edge.factors):  # their order keeps a quotient in range
        return edge
    return edge._replace(factors=tuple(sorted(edge.factors, key=lambda x: x.node.op != "const")))


def _by_span(weights: Sequence[Weight]) -> dict[Span, list[tuple[Node, Node]]]:
    groups: dict[Span, list[tuple[Node, Node]]] = {}
    for root, cotangent, axes in weights:
        groups.setdefault(axes, []).append((root, cotangent))
    return groups


def _spread_cotangent(
    edges: Edges, weights: Weights, seed: Node, axes: Span, cut_count: int
) -> Node | None:
    """A cut's cotangent summed along some axes, in the way that takes the fewest stages."""

    def plain_sum(some: Weights) -> Node | None:
        (x,) = pull_back(edges, some, [seed], cut_count)
        return None if _is_zero(x) else _summed(x, axes, seed.dtype)

    def inner_sum(x: Node) -> Node:
        """It may fit the cut's dtype only once it has met the other factors."""
        return _summed(x, axes, widest([seed, x]))

    plain = plain_sum(weights)
    if plain is None or not axes or (depth := len(stages([plain]))) < FEWEST_FACTORED_STAGES:
        return plain
    found = {weight: polynomial_paths(edges, *weight, seed) for weight in weights}
    paths = [path for weight in weights for path in found[weight] or ()]
    if not paths:
        return plain
    constant = _constant_axes([plain, *(x.node for path in paths for x in path)])
    factored = factored_sum(paths, lambda x: axes <= constant[x], inner_sum, seed.dtype)
    if not factored:
        return plain
    rest = plain_sum([weight for weight in weights if found[weight] is None])
    whole = at_precision(add([factored, rest] if rest else [factored]), seed.dtype)
    return whole if len(stages([whole])) < depth else plain


def _is_zero(x: Node) -> bool:
    return x is const(0, x.dtype)


def _summed(x: Node, axes: Span, precision: DType) -> Node:
    return SUM.over(at_precision(x, precision), tuple(sorted(axes)))


def totals_of(results: Sequence[Node]) -> list[Node]:
    """What a forward pass may save: its totals, in an order that its backward pass finds too."""
    return totals_in(unmarked(results))


def recalling(saved: Sequence[Node], results: Sequence[Node], roots: Sequence[Node]) -> list[Node]:
    """A graph that reads the results' `saved` totals. It can no longer be differentiated."""
    plain = unmarked([*results, *roots])
    totals = totals_in(plain[: len(results)])
    if len(totals) != len(saved):  # seeds may have kept equal totals of loops apart
        return list(roots)
    pairs = zip(totals, saved, strict=True)
    return rewrite(plain[len(results) :], replacements={x: cast(y, x.dtype) for x, y in pairs})
