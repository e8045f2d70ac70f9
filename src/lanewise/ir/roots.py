"""Compares a square root with a constant without taking the root, as in `abs(z) > 2`.

A correctly rounded root never falls as its operand rises, so the answer is exactly the same.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.evaluate import evaluate, from_bits, to_bits
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.primitives import is_rare_select
from lanewise.ir.simplify import both, build, const, rebuild, rewrite


def compare_squares(results: Sequence[Node]) -> list[Node]:
    """Rewrites an expanded graph. Before expansion, a `sqrt` might still become a cheaper one."""

    def change(old: Node, args: list[Node]) -> Node:
        return _compared(old.op, *args) if _applies(old.op, args) else rebuild(old, args)

    if any(_applies(x.op, x.args) for x in postorder(results)):
        return rewrite(results, change)
    return list(results)


def _applies(op: str, args: Sequence[Node]) -> bool:
    if op not in ("lt", "le"):
        return False
    bound, x = args if args[0].op == "const" else reversed(args)
    usual = x.args[2] if is_rare_select(x) else x
    return usual.op == "sqrt" and bound.op == "const" and 0 < bound.attr < math.inf


def _compared(op: str, a: Node, b: Node) -> Node:
    bound, x = (a, b) if a.op == "const" else (b, a)
    if x.op == "select":
        condition, rare, usual = x.args
        if x is b:
            branches = build(op, BOOL, a, rare), _compared(op, a, usual)
        else:
            branches = build(op, BOOL, rare, b), _compared(op, usual, b)
        return node("select", BOOL, (condition, *branches))
    square, inclusive = x.args[0], (op == "le") == (x is b)
    least = const(_least_square(bound.attr, x.dtype, inclusive), x.dtype)
    if x is b:
        return build("le", BOOL, least, square)
    return both(build("lt", BOOL, square, least), build("le", BOOL, const(0, x.dtype), square))


def _least_square(bound: float, dtype: DType, inclusive: bool) -> float:
    """The least float whose rounded root is above the bound, or with `inclusive` not below it."""

    def root(bits: int) -> float:
        return float(evaluate("sqrt", dtype, dtype, [from_bits(bits, dtype)]))

    search = bisect_left if inclusive else bisect_right
    return float(from_bits(search(range(to_bits(math.inf, dtype)), bound, key=root), dtype))
