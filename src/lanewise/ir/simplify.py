"""Builds nodes, simplifying as it goes. No rule changes a bit of any result but a NaN's."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.evaluate import convert, evaluate
from lanewise.ir.node import FALSE, TRUE, Node, fresh, node, postorder, slots
from lanewise.ir.primitives import is_primitive


def const(value: complex, dtype: DType) -> Node:
    """A constant, converted as `cast` would."""
    return node("const", dtype, attr=convert(value, dtype))


def build(op: str, dtype: DType, *args: Node, attr: Any = None) -> Node:
    """A node for this operation, or a simpler one of the same value."""
    if args and args[0].op == "const" and all(arg.op == "const" for arg in args):
        source = args[-1].dtype
        if op == "cast" or (is_primitive(op, source.kind) and op != "gather"):
            value = evaluate(op, dtype, source, [arg.attr for arg in args], attr)
            # Integer code may look at a NaN's sign and payload, which constants do not keep.
            if op != "bitcast" or value == value:
                return node("const", dtype, attr=value)
    rule = _RULES.get(op)
    return (rule and rule(dtype, *args)) or node(op, dtype, args, attr)


def select(condition: Node, a: Node, b: Node) -> Node:
    return build("select", a.dtype, condition, a, b)


def cast(x: Node, dtype: DType) -> Node:
    return build("cast", dtype, x)


def both(a: Node, b: Node) -> Node:
    return build("bitwise_and", BOOL, a, b)


def either(a: Node, b: Node) -> Node:
    return build("bitwise_or", BOOL, a, b)


def negate(a: Node) -> Node:
    return build("bitwise_not", BOOL, a)


def rebuild(old: Node, args: list[Node]) -> Node:
    """The same operation on new arguments."""
    if tuple(args) == old.args:
        return old
    return build(old.op, old.dtype, *args, attr=old.attr)


def rewrite(
    roots: Iterable[Node],
    change: Callable[[Node, list[Node]], Node] = rebuild,
    replacements: Mapping[Node, Node] | None = None,
) -> list[Node]:
    """A new graph, in which `change(old node, new arguments)` gives each node.

    Each loop gets new carried leaves, so that copies of one loop never share them.
    """
    roots = list(roots)
    new = dict(replacements or {})
    order = postorder(roots, new)
    bound = {leaf for old in order if old.op == "loop" for leaf, _, _ in slots(old)}
    for old in order:
        source = fresh("carried", old.dtype, per_element=old.per_element) if old in bound else old
        new[old] = change(source, [new[arg] for arg in old.args])
    return [new[root] for root in roots]


def stripped(
    roots: Iterable[Node], ops: Container[str], replacements: Mapping[Node, Node] | None = None
) -> list[Node]:
    """A new graph, in which each node of these ops is replaced by its first argument."""
    return rewrite(
        roots, lambda x, args: args[0] if x.op in ops else rebuild(x, args), replacements
    )


def _is(x: Node, value: float) -> bool:
    """Whether a node is this real constant, with this sign if it is a floating zero."""
    if x.op != "const" or x.dtype.kind == "c" or x.attr != value:
        return False
    return x.dtype.kind != "f" or math.copysign(1, x.attr) == math.copysign(1, value)


def _add(dtype: DType, a: Node, b: Node) -> Node | None:
    if _is(a, -0.0) or _is(b, -0.0):
        return b if _is(a, -0.0) else a
    return build("sub", dtype, a, b.args[0]) if b.op == "neg" else None


def _sub(dtype: DType, a: Node, b: Node) -> Node | None:
    return a if _is(b, 0.0) else None


def _mul(dtype: DType, a: Node, b: Node) -> Node | None:
    for x, factor in ((a, b), (b, a)):
        if _is(factor, 1):
            return x
        if _is(factor, -1):
            return build("neg", dtype, x)
    return None


def _div(dtype: DType, a: Node, b: Node) -> Node | None:
    if b.op == "const" and dtype.kind == "f" and abs(math.frexp(b.attr)[0]) == 0.5:
        inverse = const(1 / b.attr, dtype)
        if inverse.attr * b.attr == 1:
            return build("mul", dtype, a, inverse)
    return None


def _neg(dtype: DType, x: Node) -> Node | None:
    return x.args[0] if x.op == "neg" else None


def _abs(dtype: DType, x: Node) -> Node | None:
    if x.op in ("neg", "abs") and x.args[0].dtype.kind == "f":
        return build("abs", dtype, x.args[0])
    return None


def _not(dtype: DType, x: Node) -> Node | None:
    return x.args[0] if x.op == "bitwise_not" else None


def _opposed(a: Node, b: Node) -> bool:
    return any(x.op == "bitwise_not" and x.args[0] is y for x, y in ((a, b), (b, a)))


def _plain(x: Node) -> Node:
    return x.args[0] if x.op == "rare" else x


def _and(dtype: DType, a: Node, b: Node) -> Node | None:
    if a is b or b is TRUE or _is(a, 0):
        return a
    if a is TRUE or _is(b, 0):
        return b
    if dtype is BOOL and _opposed(a, b):
        return FALSE
    if "rare" in (a.op, b.op):
        return build("rare", BOOL, both(_plain(a), _plain(b)))
    return None


def _or(dtype: DType, a: Node, b: Node) -> Node | None:
    if a is b or a is TRUE or _is(b, 0):
        return a
    if b is TRUE or _is(a, 0):
        return b
    if dtype is BOOL and _opposed(a, b):
        return TRUE
    if a.op == b.op == "rare":
        return build("rare", BOOL, either(_plain(a), _plain(b)))
    return None


def _shift(dtype: DType, x: Node, count: Node) -> Node | None:
    return x if _is(count, 0) else None


def _rare(dtype: DType, x: Node) -> Node | None:
    return x if x.op == "rare" else None


def _is_constant(dtype: DType, x: Node) -> Node | None:
    return None if x.op == "variable" else FALSE


def _select(dtype: DType, condition: Node, a: Node, b: Node) -> Node | None:
    if a is b or condition is TRUE:
        return a
    if condition is FALSE:
        return b
    if condition.op == "bitwise_not":
        return select(condition.args[0], b, a)
    if a.op == "select" and a.args[0] is condition:
        return select(condition, a.args[1], b)
    if b.op == "select" and b.args[0] is condition:
        return select(condition, a, b.args[2])
    if dtype is not BOOL:
        return None
    if a is TRUE or a is condition:
        return either(condition, b)
    if b is FALSE or b is condition:
        return both(condition, a)
    if a is FALSE:
        return both(negate(condition), b)
    return either(negate(condition), a) if b is TRUE else None


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of one dtype is a value of another."""
    if wide.is_integer and not narrow.is_inexact:
        return wide.min <= narrow.min and narrow.max <= wide.max
    return wide.kind == narrow.kind and wide.itemsize > narrow.itemsize


def _cast(dtype: DType, x: Node) -> Node | None:
    if x.dtype is dtype:
        return x
    if x.op == "cast" and _holds(x.dtype, x.args[0].dtype):
        return cast(x.args[0], dtype)
    if x.op == "select" and x.args[1].op == x.args[2].op == "const":
        return select(x.args[0], cast(x.args[1], dtype), cast(x.args[2], dtype))
    return None


def _bitcast(dtype: DType, x: Node) -> Node | None:
    if x.dtype is dtype:
        return x
    return build("bitcast", dtype, x.args[0]) if x.op == "bitcast" else None


def _part(position: int) -> Callable[[DType, Node], Node | None]:
    def rule(dtype: DType, z: Node) -> Node | None:
        if z.op == "const":
            return const((z.attr.real, z.attr.imag)[position], dtype)
        return z.args[position] if z.op == "complex" else None

    return rule


_RULES: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "neg": _neg,
    "abs": _abs,
    "bitwise_not": _not,
    "bitwise_and": _and,
    "bitwise_or": _or,
    "shift_left": _shift,
    "shift_right": _shift,
    "rare": _rare,
    "is_constant": _is_constant,
    "select": _select,
    "cast": _cast,
    "bitcast": _bitcast,
    "real": _part(0),
    "imag": _part(1),
}
