"""Reverse-mode differentiation: one sweep from the results gives the gradient for every leaf.

The sweep is first made with plain products. Only an element whose gradient then is inf or NaN takes
a second, careful look, which is kept off the usual path: the same sweep with guarded products, and
where that fails too, a forward sweep. The last one sees tangents that cancel before they meet an
infinite slope, as in `sqrt(x - abs(x))`.

A complex cotangent `c` stands for the change `(c * dz).real`, so holomorphic steps just multiply.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import takewhile

from lanewise.autodiff.edges import Edge, tangent_of
from lanewise.autodiff.linearisation import Edges
from lanewise.autodiff.products import (
    Factor,
    Term,
    add,
    apply,
    at_precision,
    choose,
    from_parts,
    is_harmless,
    is_not_finite,
    negative,
    real_part,
    total,
    widest,
)
from lanewise.frontend.trace import current
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, postorder
from lanewise.ir.simplify import both, build, const, rewrite, select
from lanewise.ops.catalogue import EVERY_OP

# Forward sweeps take code for each leaf apart. Beyond this many products in all they would take
# seconds to compile, so a graph that large gets the guarded sweep alone.
MOST_RETRIED_PRODUCTS = 1024
# Nested forward sweeps repeat each other's products, which are then shared. Nested reverse sweeps
# do not, and would triple in size with each order.
_HIGHEST_REVERSE_ORDER = 2
# More conditions than this are joined, or a chain of n selects would take n² in its derivative.
_MOST_NESTED_CONDITIONS = 3

Weights = Sequence[tuple[Node, Node]]
"""Some roots, each with its cotangent."""


def pull_back(
    edges: Edges, weights: Weights, leaves: Sequence[Node], sweeps: int = 1
) -> list[Node]:
    """The cotangent of each leaf. So many `sweeps` of one graph share the limit on its size."""
    if max(map(_order, [*leaves, *edges]), default=0) > _HIGHEST_REVERSE_ORDER:
        return [_by_forward_sweep(edges, weights, leaf) for leaf in leaves]
    guarded = _sweep(edges, weights, leaves, guarded=True)
    risky = _risky(edges, weights, leaves)
    if not risky or sweeps * _forward_products(edges, risky) > MOST_RETRIED_PRODUCTS:
        return [guarded[leaf] for leaf in leaves]
    forward = [_by_forward_sweep(edges, weights, leaf) for leaf in risky]
    careful = [_first_finite(guarded[leaf], x) for leaf, x in zip(risky, forward, strict=True)]
    # A derivative that is differentiated again has no plain sweep, which would double its size.
    if not current().differentiating:
        plain = list(_sweep(edges, weights, risky, guarded=False).values())
        failed = is_not_finite(plain)
        careful = [
            choose(build("rare", BOOL, failed), choose(is_not_finite([x]), again, x), x)
            for x, again in zip(plain, _recomputed(careful, failed), strict=True)
        ]
    found = guarded | dict(zip(risky, careful, strict=True))
    return [found[leaf] for leaf in leaves]


def _order(x: Node) -> int:
    """How many nested derivatives are being taken by a seed."""
    return 1 + _order(x.args[0]) if x.op == "seed" else 0


def _sweep(
    edges: Edges, weights: Weights, leaves: Sequence[Node], *, guarded: bool
) -> dict[Node, Node]:
    """A select's condition travels with the cotangent, and is applied as late as it can be.

    So what a branch not taken computes is never used, and a costly one can be skipped.
    """
    terms: dict[Node, list[Term]] = {}
    for root, weight in weights:
        terms.setdefault(root, []).append(Term((), weight))
    for x in reversed(edges):
        if x in terms:
            conditions, cotangent = _gathered(terms.pop(x))
            cotangent = at_precision(cotangent, widest([cotangent, x]))
            for edge in edges[x]:
                passed = edge.leaving(_across(edge, cotangent, guarded))
                term = Term(_nested(conditions, edge.conditions), passed)
                terms.setdefault(edge.source, []).append(term)
    return {leaf: total(terms.get(leaf, ())) for leaf in leaves}


def _gathered(terms: Sequence[Term]) -> Term:
    """The sum of some terms, under the outer conditions that they all share."""
    levels = zip(*(term.conditions for term in terms), strict=False)
    shared = tuple(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
    return Term(shared, total([Term(x.conditions[len(shared) :], x.node) for x in terms]))


def _nested(outer: tuple[Node, ...], inner: tuple[Node, ...]) -> tuple[Node, ...]:
    conditions = tuple(dict.fromkeys((*outer, *inner)))
    while len(conditions) > _MOST_NESTED_CONDITIONS:
        conditions = (both(*conditions[:2]), *conditions[2:])
    return conditions


def _across(edge: Edge, cotangent: Node, guarded: bool) -> Node:
    """A cotangent meets the factors in turn. If that overflows, their product might not."""
    in_turn = apply(cotangent, edge.factors, guarded=guarded)
    if not guarded or _products(edge) < 2:
        return in_turn
    first, *rest = sorted(edge.factors, key=lambda factor: factor.divides)
    slope = apply(const(1, first.node.dtype.part), [first, *rest], guarded=True)
    return _first_finite(in_turn, apply(cotangent, [Factor(slope)], guarded=True))


def _first_finite(usual: Node, other: Node) -> Node:
    """The usual value, unless only the other is finite."""
    better = choose(is_not_finite([other]), usual, other)
    return choose(build("rare", BOOL, is_not_finite([usual])), better, usual)


def _products(edge: Edge) -> int:
    """How many of an edge's factors might be zero, infinite or NaN."""
    return sum(not is_harmless(factor.node) for factor in edge.factors)


def _risky(edges: Edges, weights: Weights, leaves: Sequence[Node]) -> list[Node]:
    """The leaves whose paths have more than one product in all. One guard does for the rest."""
    counts = {root: 0 for root, _ in weights}
    for x in filter(counts.__contains__, reversed(edges)):
        for edge in edges[x]:
            counts[edge.source] = min(2, counts.get(edge.source, 0) + counts[x] + _products(edge))
    return [leaf for leaf in leaves if counts.get(leaf, 0) > 1]


def _forward_products(edges: Edges, leaves: Sequence[Node]) -> int:
    """How many products the forward sweeps from all these leaves would take."""
    reaching = {leaf: 1 << i for i, leaf in enumerate(leaves)}
    count = 0
    for x, incoming in edges.items():
        reaching[x] = 0
        for edge in incoming:
            sources = reaching.get(edge.source, 0)
            reaching[x] |= sources
            count += sources.bit_count() * max(1, _products(edge))
    return count


def _by_forward_sweep(edges: Edges, weights: Weights, leaf: Node) -> Node:
    def slope(direction: Node) -> Node:
        tangents = {leaf: direction}
        for x, incoming in edges.items():
            if tangent := tangent_of(x, incoming, tangents):
                tangents[x] = tangent
        pairs = [(weight, tangents[root]) for root, weight in weights if root in tangents]
        return add([real_part(apply(w, [Factor(t)], guarded=True)) for w, t in pairs])

    along_real = slope(const(1, leaf.dtype.part))
    if leaf.dtype.kind != "c":
        return along_real
    return from_parts(along_real, negative(slope(const(1j, leaf.dtype))))


def _recomputed(roots: Sequence[Node], wanted: Node) -> list[Node]:
    """A copy of a graph that shares only its operands, loops and large built-ins with the original.

    Were more shared, the usual path would have to compute all of it and hold it in registers.
    """

    def is_shared(x: Node) -> bool:
        is_operand = x.op == "input" or (x.op == "cast" and x.args[0].op == "input")
        is_large = x.op in EVERY_OP and EVERY_OP[x.op].is_large
        is_opaque = x.op in ("seed", "result", "carried", "reduce")
        return is_operand or is_large or x.is_uniform or is_opaque

    shared = filter(is_shared, postorder(roots, edges=lambda x: () if is_shared(x) else x.args))
    copies: Mapping[Node, Node] = {
        x: x if x.is_uniform else select(wanted, x, const(0, x.dtype)) for x in shared
    }
    return rewrite(roots, replacements=copies)
