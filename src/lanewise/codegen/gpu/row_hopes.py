"""Simplifies a gradient on the assumption that its float32 values are finite.

The rare arms for other values are left out, and so are the guards of products that are summed. The
kernel watches what those would have tested, and runs again in full if any of it is inf or NaN.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from lanewise.ir.dtypes import BOOL, FLOAT32
from lanewise.ir.node import Node, postorder
from lanewise.ir.primitives import is_rare_select, usual_arguments
from lanewise.ir.simplify import build, const, either, rebuild, rewrite

_ZERO = const(0, FLOAT32)


class Hope(NamedTuple):
    results: list[Node]
    tested: list[Node]
    """The values of each element that must be finite."""
    sums: frozenset[Node | int]
    """The totals and summed operands that must be finite. They are only if all their terms are."""


def assume_finite(
    results: Sequence[Node], summed: Mapping[int, int], varying: Container[Node]
) -> Hope:
    """`summed` has the operand for each result that is a term of a sum down the columns."""
    usual = postorder(results, edges=usual_arguments)
    retries = {x: value for x in usual if (value := _tested(x)) and value in varying}
    sums: set[Node | int] = set()

    def change(old: Node, args: list[Node]) -> Node:
        if old in retries:
            return args[2]
        if _is_sum(old) and (term := _unguarded(args[0])) is not args[0]:
            sums.add(made := rebuild(old, [term]))
            return made
        return rebuild(old, args)

    changed = rewrite([*results, *retries.values()], change)
    made, tested = changed[: len(results)], dict.fromkeys(changed[len(results) :])
    for index, operand in summed.items():
        term = _unguarded(made[index])
        if term is not made[index] or term in tested:
            sums.add(operand)
        made[index] = term
    totals = [x for x in postorder(made) if _is_sum(x) and x.args[0] in tested]
    covered = {*(x.args[0] for x in totals), *(made[index] for index in summed)}
    return Hope(made, [x for x in tested if x not in covered], frozenset([*sums, *totals]))


def _is_sum(x: Node) -> bool:
    return x.op == "reduce" and x.attr[0] == "add" and x.args[0].dtype is FLOAT32


def _tested(x: Node) -> Node | None:
    """The value `v`, if this node is `a if rare(not abs(v) < inf) else b`."""
    if not is_rare_select(x):
        return None
    for op in ("rare", "bitwise_not", "lt", "abs"):
        parent, x = x, x.args[0]
        if x.op != op:
            return None
    return x.args[0] if parent.args[1] is const(math.inf, FLOAT32) else None


def _unguarded(x: Node) -> Node:
    """The plain product for a guarded one. If finite, it differs at most in the sign of a zero."""
    if x.op != "select" or x.args[1] is not _ZERO or x.args[2].op != "mul":
        return x
    factors = x.args[2].args
    if x.args[0] is not either(*[build("eq", BOOL, factor, _ZERO) for factor in factors]):
        return x
    return build("mul", FLOAT32, *map(_unguarded, factors))
