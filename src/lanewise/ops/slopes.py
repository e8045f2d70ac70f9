"""Ops and helpers that only derivatives use.

Each op is a node of its own because its formula, written out, would lose digits in the tails or
give NaN when it is differentiated again.
"""

from __future__ import annotations

from typing import Any

from lanewise.frontend.intrinsics import rare, where
from lanewise.frontend.value import Value
from lanewise.ir.simplify import const
from lanewise.ops.record import Op, Typing, floating_function, lw


def scale(a: Any, b: Any) -> Value:
    tangent, factor = SCALE.unify(a, b)
    known, by = tangent.node, factor.node
    if known.op == "const":
        return Value(const(0, known.dtype), *tangent.typed) if known.attr == 0 else tangent * factor
    if by.op == "const" and by.attr - by.attr == 0:
        return tangent * factor
    return SCALE.atom(tangent, factor)


SCALE = Op(
    "scale",
    "tangent factor",
    "`tangent * factor`, but 0 where the tangent is 0, even if the factor is infinite or NaN.",
    "fc",
    Typing.FLOATING,
    {"fc": "slopes.scale"},
    partials=lambda y, tangent, factor: (factor, tangent),
    formula=scale,
)


def unsigned_zero(x: Value) -> Value:
    """`x`, but +0 for -0: a domain that ends at zero is approached from above."""
    return x + 0.0


def zero_if_none(y: Value, slope: Any) -> Value:
    """A slope whose formula gives NaN where it has no limit, with 0 there unless `y` is NaN."""
    return where(lw.isnan(slope) & (y == y), 0, slope)


def cosine_of(side: Value, other: Value, radius: Value) -> Value:
    """`side / radius`, for a radius of `hypot(side, other)`, or its limit; 0 if there is none."""
    halved = lw.guarded_div(0.5 * side, lw.hypot(0.5 * side, 0.5 * other))
    at_edge = where(lw.isinf(side) & lw.isfinite(other), lw.sign(side), halved)
    return where(rare((radius == 0) | lw.isinf(radius)), at_edge, side / radius)


BELL: Op = floating_function(
    "bell",
    "`exp(-width * x * x)`, for a constant `width` that is a power of two.",
    "slopes",
    partials=lambda y, width, x: lw.scale(y, -2 * width * x),
    formula=lambda width, x: BELL.atom(x, option=width),
)

INTERNAL = (
    SCALE,
    BELL,
    floating_function(
        "guarded_mul",
        "`a * b`, but 0 where either is 0, even if the other is infinite or NaN.",
        "slopes",
        "slopes",
        operands="a b",
        partials=lambda y, a, b: (b, a),
    ),
    floating_function(
        "guarded_div",
        "`a / b`, but 0 where `a` is 0 or `b` is infinite, whatever the other is.",
        "slopes",
        "slopes",
        operands="a b",
        partials=lambda y, a, b: (1 / b, (1 / b, -y)),
    ),
    floating_function(
        "tanh_slope",
        "The derivative of `tanh`.",
        "slopes",
        "slopes",
        partials=lambda y, x: -2 * y * lw.tanh(x),
    ),
    floating_function(
        "atan_slope",
        "The derivative of `atan`.",
        "slopes",
        partials=lambda y, x: -2 * lw.scale(y, x) * y,
    ),
    floating_function(
        "sigmoid_slope",
        "The derivative of `sigmoid`.",
        "slopes",
        partials=lambda y, x: -y * lw.tanh(0.5 * x),
    ),
    floating_function(
        "softplus_slope",
        "The derivative of `softplus`, which is `sigmoid` but for its last bits.",
        "slopes",
        partials=lambda y, x: lw.sigmoid_slope(x),
    ),
    floating_function(
        "silu_slope",
        "The derivative of `silu`.",
        "slopes",
        partials=lambda y, x: lw.scale(lw.sigmoid_slope(x), 2 - x * lw.tanh(0.5 * x)),
    ),
)
