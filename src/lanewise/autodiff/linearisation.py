"""Turns a graph into one without cycles, whose edges are partial derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from lanewise.autodiff.dependence import Dependence
from lanewise.autodiff.edges import Edge, Part, edges_of
from lanewise.autodiff.forward import Forward
from lanewise.autodiff.products import Factor
from lanewise.ir.node import Node, postorder
from lanewise.ir.simplify import const, rebuild

Edges = dict[Node, list[Edge]]
"""The edges into each node that a derivative passes through. Sources come before their users."""


def linearise(graph: Dependence) -> Edges:
    """The edges between a graph's leaves and its roots.

    A loop counts as one step from the values that enter it to its results. Its partial derivatives
    are taken in forward mode.
    """
    active, entering = graph.active(graph.leaves), cache(_entering)
    order = postorder(
        graph.roots, graph.leaves, lambda x: entering(x) if x.op == "loop" else x.args
    )
    results: dict[Node, list[Node]] = {}
    for x in order:
        if x.op == "result":
            results.setdefault(x.args[0], []).append(x)

    edges: Edges = {}
    replaced: dict[Node, Node] = {}

    def value(x: Node) -> Node:
        return replaced.get(x, x)

    for x in order:
        if x.op == "loop":
            leaves = {leaf: value(leaf) for leaf in entering(x)}
            edges |= _through_loop(results[x], leaves, active, replaced)
        elif x.op != "result":
            if not replaced.keys().isdisjoint(x.args):
                replaced[x] = rebuild(x, [value(arg) for arg in x.args])
            if x in active:
                edges[x] = edges_of(x, value, active, graph.leaves)
    return edges


def _entering(loop: Node) -> list[Node]:
    """The values that a loop reads and that are the same in all its iterations."""

    def is_outside(x: Node) -> bool:
        return x.free <= loop.free

    inside = postorder(loop.args, edges=lambda x: () if is_outside(x) else x.args)
    return list(filter(is_outside, inside))


def _through_loop(
    results: Sequence[Node], leaves: dict[Node, Node], active: set[Node], replaced: dict[Node, Node]
) -> Edges:
    """The edges into a loop's results, whose new values are added to those `replaced`."""
    wanted = [x for x in results if x in active]
    graph = Dependence(results, leaves, wanted)
    steps: list[tuple[Node, Part]] = []
    for leaf in filter(active.__contains__, leaves):
        is_whole = leaf.dtype.kind != "c" or graph.is_holomorphic(leaf)
        steps += [(leaf, "whole")] if is_whole else [(leaf, "real"), (leaf, "imag")]
    directions = [
        {leaf: const(1j, leaf.dtype) if part == "imag" else const(1, leaf.dtype.part)}
        for leaf, part in steps
    ]
    changed = {old: new for old, new in leaves.items() if new is not old}
    forward = Forward(graph, directions, changed)
    replaced |= {x: forward.value(x) for x in results if forward.value(x) is not x}
    return {
        x: [
            Edge(leaf, (Factor(tangents[x]),), part=part)
            for (leaf, part), tangents in zip(steps, forward.tangents, strict=True)
            if x in tangents
        ]
        for x in wanted
    }
