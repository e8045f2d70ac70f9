"""Comparisons, extremes and clamps."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value, convert, is_weak_integer, outside
from lanewise.frontend.integers import difference
from lanewise.frontend.intrinsics import where
from lanewise.frontend.operators import MIRRORED
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, FLOAT64, UINT64
from lanewise.ir.lowering import parts
from lanewise.ir.node import TRUE, Node
from lanewise.ir.promotion import Typed
from lanewise.ir.simplify import both, build, cast, const, either, negate, select
from lanewise.ops.record import EVERY, ORDERED, Op


def _primitive(name: str, a: Node, b: Node) -> Node:
    if name in ("gt", "ge"):
        return _primitive(MIRRORED[name], b, a)
    if a.dtype.kind == "c":
        real, imag = (_primitive(name, *pair) for pair in zip(parts(a), parts(b), strict=True))
        return both(real, imag) if name == "eq" else either(real, imag)
    if a.dtype is BOOL:
        if name in ("lt", "le"):
            return (both if name == "lt" else either)(negate(a), b)
        differs = build("bitwise_xor", BOOL, a, b)
        return differs if name == "ne" else negate(differs)
    return build(name, BOOL, a, b)


def _by_value(name: str, a: Node, b: Node) -> Node:
    """Compares two integers, of which the second may not fit the dtype of the first."""
    below, above = outside(b, a.dtype)
    if_below, if_above = (const(getattr(operator, name)(0, x), BOOL) for x in (-1, 1))
    return select(below, if_below, select(above, if_above, _primitive(name, a, cast(b, a.dtype))))


def _leads(a: Value, b: Value) -> bool:
    """Whether two integers are compared by value, in the dtype of the first."""
    if not (a.node.dtype.is_integer and b.dtype.is_integer) or a.node.dtype is b.node.dtype:
        return False
    if is_weak_integer(a) == is_weak_integer(b):
        return b.node.dtype is FLOAT64 or (a.node.dtype is UINT64 and b.dtype.kind == "i")
    return is_weak_integer(b)


def _comparison(name: str, symbol: str, spellings: str) -> Op:
    def formula(a: Any, b: Any, /) -> Value:
        a, b = as_value(a), as_value(b)
        if (gap := difference(name, a, b)) is not None:
            node = _primitive(name, gap, const(0, FLOAT64))
        elif _leads(a, b):
            node = _by_value(name, a.node, b.node)
        elif _leads(b, a):
            node = _by_value(MIRRORED[name], b.node, a.node)
        else:
            node = _primitive(name, *(x.node for x in op.unify(a, b)))
        return Value(node, BOOL, max(a.strength, b.strength))

    kinds = EVERY if name in ("eq", "ne") else ORDERED
    op = Op(name, "", f"`a {symbol} b`.", kinds, formula=formula, spellings=spellings)
    return op


def _within(bound: Any, typed: Typed, upper: bool) -> Value:
    """A bound, moved to the end of an integer dtype's range if it lies beyond on its own side."""
    value, dtype = as_value(bound), typed.dtype
    if not (dtype.is_integer and is_weak_integer(value)):
        return value
    beyond = outside(value.node, dtype)[upper]
    with current().under(negate(beyond)):
        inside = cast(value.node, dtype) if beyond is TRUE else convert(value, dtype)
    return Value(select(beyond, const(dtype.max if upper else dtype.min, dtype), inside), *typed)


def clamp(x: Any, /, min: Any = None, max: Any = None) -> Value:
    if min is None and max is None:
        raise ValueError("clamp needs `min`, `max` or both")
    x = as_value(x)
    typed = CLAMP.typed([x, *(as_value(bound) for bound in (min, max) if bound is not None)])
    sides = [(CLAMP_MIN, min), (CLAMP_MAX, max)]
    bounds = {op: _within(b, typed, op is CLAMP_MAX) for op, b in sides if b is not None}
    clamped, *values = CLAMP.unify(x, *bounds.values())
    for op, bound in zip(bounds, values, strict=True):
        clamped = op.atom(clamped, bound)
    return clamped


def clamp_min(x: Any, /, min: Any) -> Value:
    return clamp(x, min=min)


def clamp_max(x: Any, /, max: Any) -> Value:
    return clamp(x, max=max)


def _shares(loses: Callable[[Value, Value], Value]) -> Callable[..., Any]:
    """The partial derivatives of an extreme, which splits a tie in halves."""

    def share(a: Value, b: Value) -> tuple[Value, Value]:
        return ~loses(a, b), where(a == b, 0.5, 1.0)

    return lambda y, a, b: (share(a, b), share(b, a))


CLAMP = Op(
    "clamp",
    "",
    "`minimum(maximum(x, min), max)`; either bound may be None.",
    ORDERED,
    formula=clamp,
    spellings="torch.clamp torch.clip",
)
CLAMP_MIN = Op(
    "clamp_min",
    "x min",
    "`clamp(x, min=min)`.",
    ORDERED,
    bodies={ORDERED: "exact.larger"},
    partials=lambda y, x, bound: (x >= bound, x < bound),
    gates=True,
    formula=clamp_min,
    spellings="torch.clamp_min",
)
CLAMP_MAX = Op(
    "clamp_max",
    "x max",
    "`clamp(x, max=max)`.",
    ORDERED,
    bodies={ORDERED: "exact.smaller"},
    partials=lambda y, x, bound: (x <= bound, x > bound),
    gates=True,
    formula=clamp_max,
    spellings="torch.clamp_max",
)

RECORDS = (
    *(CLAMP, CLAMP_MIN, CLAMP_MAX),
    Op(
        "maximum",
        "a b",
        "The larger. NaN propagates, and -0 is below +0.",
        ORDERED,
        bodies={"b": "exact.either"},
        partials=_shares(operator.lt),
        gates=True,
        spellings="numpy.maximum torch.maximum",
    ),
    Op(
        "minimum",
        "a b",
        "The smaller. NaN propagates, and -0 is below +0.",
        ORDERED,
        bodies={"b": "exact.both"},
        partials=_shares(operator.gt),
        gates=True,
        spellings="numpy.minimum torch.minimum",
    ),
    _comparison("eq", "==", "numpy.equal torch.eq"),
    _comparison("ne", "!=", "numpy.not_equal torch.ne torch.not_equal"),
    _comparison("lt", "<", "numpy.less torch.lt torch.less"),
    _comparison("le", "<=", "numpy.less_equal torch.le torch.less_equal"),
    _comparison("gt", ">", "numpy.greater torch.gt torch.greater"),
    _comparison("ge", ">=", "numpy.greater_equal torch.ge torch.greater_equal"),
)
