"""The arithmetic of tangents and cotangents.

In a *guarded* product, zero times anything is zero, even times inf or NaN. A derivative stays real
until it meets a complex factor, and a product is as precise as the wider of its operands.
"""

from __future__ import annotations

import cmath
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from lanewise.ir.dtypes import BOOL, FLOAT64, DType, complex_of
from lanewise.ir.lowering import parts
from lanewise.ir.node import Node
from lanewise.ir.simplify import build, cast, const, negate, select


class Factor(NamedTuple):
    node: Node
    divides: bool = False


class Term(NamedTuple):
    """A value that counts only where all its conditions hold. The outermost comes first."""

    conditions: tuple[Node, ...]
    node: Node


def at_precision(x: Node, dtype: DType) -> Node:
    """A real or complex node, with the precision in which a dtype is computed."""
    part = dtype.part.computed
    return cast(x, complex_of(part) if x.dtype.kind == "c" else part)


def widest(nodes: Iterable[Node]) -> DType:
    """The real dtype that is as precise as each of these nodes."""
    return max((x.dtype.part.computed for x in nodes), key=lambda dtype: dtype.itemsize)


def real_part(x: Node) -> Node:
    return parts(x)[0]


def imaginary_part(x: Node) -> Node:
    return parts(x)[1] if x.dtype.kind == "c" else const(0, x.dtype)


def from_parts(real: Node, imaginary: Node) -> Node:
    part = widest([real, imaginary])
    return build("complex", complex_of(part), cast(real, part), cast(imaginary, part))


def negative(x: Node) -> Node:
    return build("neg", x.dtype, x)


def conjugate(x: Node) -> Node:
    return build("conj", x.dtype, x) if x.dtype.kind == "c" else x


def is_harmless(x: Node) -> bool:
    """Whether it is known to be finite and not zero, so that its products need no guard."""
    choices = x.args[1:] if x.op == "select" else (x,)
    return all(c.op == "const" and c.attr != 0 and cmath.isfinite(c.attr) for c in choices)


def is_not_finite(values: Iterable[Node]) -> Node:
    """Whether any part of any value is inf or NaN, or their sum overflows."""
    total = add([part for x in values for part in parts(x)])
    size = build("abs", total.dtype, total)
    return negate(build("lt", BOOL, size, const(cmath.inf, total.dtype)))


def apply(x: Node, factors: Iterable[Factor], *, guarded: bool) -> Node:
    """A derivative multiplied or divided by each factor in turn."""
    for factor in factors:
        x = _product(x, factor, guarded)
    return x


def _product(x: Node, factor: Factor, guarded: bool) -> Node:
    part = widest([x, factor.node])
    x, by = at_precision(x, part), at_precision(factor.node, part)
    if not factor.divides:
        if by.op == "const" and by.attr == 1j:
            return from_parts(negative(imaginary_part(x)), real_part(x))
        if x.dtype.kind != "c" and by.dtype.kind == "c":
            x, by = by, x
    if x.dtype.kind == "c" and by.dtype.kind != "c":
        return from_parts(*(_product(p, Factor(by, factor.divides), guarded) for p in parts(x)))
    op = "div" if factor.divides else "mul"
    if guarded and not (is_harmless(x) or is_harmless(by)):
        op = f"guarded_{op}"
    return build(op, by.dtype, cast(x, by.dtype), by)


def _alike(nodes: Sequence[Node]) -> list[Node]:
    part = widest(nodes)
    dtype = complex_of(part) if any(x.dtype.kind == "c" for x in nodes) else part
    return [cast(x, dtype) for x in nodes]


def add(nodes: Sequence[Node]) -> Node:
    if not nodes:
        return const(0, FLOAT64)
    return reduce(lambda a, b: build("add", a.dtype, a, b), _alike(nodes))


def choose(condition: Node, a: Node, b: Node) -> Node:
    return select(condition, *_alike([a, b]))


def total(terms: Sequence[Term]) -> Node:
    """The sum of some terms. Those under a condition and under its opposite share one select."""
    found = [term.node for term in terms if not term.conditions]
    branches: dict[Node, tuple[list[Term], list[Term]]] = {}
    for conditions, x in terms:
        if conditions:
            is_negated = conditions[0].op == "bitwise_not"
            tested = negate(conditions[0]) if is_negated else conditions[0]
            branches.setdefault(tested, ([], []))[is_negated].append(Term(conditions[1:], x))
    for condition, sides in branches.items():
        zero = const(0, widest(term.node for side in sides for term in side))
        found.append(choose(condition, *(total(side) if side else zero for side in sides)))
    return add(found)
