"""The distribution functions of the gamma, beta and t distributions, and their inverses.

Each derivative is a node of its own, whose option holds its order by each operand.
"""

from __future__ import annotations

import math
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.value import Value
from lanewise.ops.factorials import in_scipy, large_function
from lanewise.ops.record import Bound, Op, Typing, lw
from lanewise.ops.slopes import zero_if_none

HIGHEST_ORDER = 2


def _slope_record(name: str, module: str, operands: str) -> Op:
    def partials(y: Value, orders: tuple[int, ...], *values: Value) -> tuple[Value, ...]:
        if sum(orders) == HIGHEST_ORDER:
            raise KernelError(f"{name} has no derivative beyond order {HIGHEST_ORDER}")
        return _slopes(op, *values, orders=orders)

    doc = f"A derivative of `{name}`."
    op = large_function(f"{name}_slope", doc, module, operands=operands, partials=partials)
    return op


def _slopes(op: Op, *values: Value, orders: tuple[int, ...] = (0, 0, 0)) -> tuple[Value, ...]:
    """The derivatives that are one order higher, by each operand in turn."""
    places = range(len(values))
    return tuple(
        op.atom(*values, option=tuple(orders[i] + (i == place) for i in places)) for place in places
    )


GAMMAINC_SLOPE = _slope_record("gammainc", "incomplete_gamma", "a x")
BETAINC_SLOPE = _slope_record("betainc", "incomplete_beta", "a b offset")
STDTR_SLOPE = _slope_record("stdtr", "student", "df t")


def _betainc_partials(y: Value, a: Value, b: Value, x: Value) -> tuple[Value, ...]:
    """A negative x is outside the domain, and must not be read as an offset from 1."""
    return _slopes(BETAINC_SLOPE, a, b, x + lw.where(x < 0, math.nan, 0.0))


def _inverse_partials(slope: Op, *values: Value) -> tuple[Value, ...]:
    """By the implicit function theorem, given the shapes and the solution."""
    *by_shapes, density = _slopes(slope, *values)
    partials = *(lw.scale(each, -1 / density) for each in by_shapes), 1 / density
    return tuple(zero_if_none(values[-1], each) for each in partials)


def betaincinv(a: Any, b: Any, p: Any, /) -> Value:
    offset = lw.betaincinv_offset(a, b, p)
    return offset + lw.where(lw.signbit(offset), 1.0, 0.0)


RECORDS = (
    large_function(
        "gammainc",
        "The regularised lower incomplete gamma function: the gamma distribution function.",
        "incomplete_gamma",
        operands="a x",
        partials=lambda y, a, x: _slopes(GAMMAINC_SLOPE, a, x),
        spellings=f"torch.igamma torch.special.gammainc jax.lax.igamma {in_scipy('gammainc')}",
        bound=Bound(1, 16),
    ),
    large_function(
        "gammaincc",
        "`1 - gammainc(a, x)`, accurate in the tail.",
        "incomplete_gamma",
        operands="a x",
        partials=lambda y, a, x: tuple(-each for each in _slopes(GAMMAINC_SLOPE, a, x)),
        spellings=f"torch.igammac torch.special.gammaincc jax.lax.igammac {in_scipy('gammaincc')}",
        bound=Bound(1, 32),
    ),
    large_function(
        "betainc",
        "The regularised incomplete beta function: the beta distribution function.",
        "incomplete_beta",
        operands="a b x",
        partials=_betainc_partials,
        spellings=f"jax.lax.betainc {in_scipy('betainc')}",
        bound=Bound(1, 32),
    ),
    large_function(
        "stdtr",
        "The distribution function of Student's t, with `df` degrees of freedom.",
        "student",
        operands="df t",
        partials=lambda y, df, t: _slopes(STDTR_SLOPE, df, t),
        spellings="scipy.special.stdtr",
        bound=Bound(1, 32),
    ),
    large_function(
        "gammaincinv",
        "The `x` at which `gammainc(a, x)` is `p`.",
        "quantiles",
        operands="a p",
        partials=lambda y, a, p: _inverse_partials(GAMMAINC_SLOPE, a, y),
        spellings="scipy.special.gammaincinv",
        bound=Bound(1, 16),
    ),
    Op(
        "betaincinv",
        "a b p",
        "The `x` at which `betainc(a, b, x)` is `p`.",
        "f",
        Typing.FLOATING,
        formula=betaincinv,
        spellings="scipy.special.betaincinv",
        bound=Bound(2, 32),
    ),
)

INTERNAL = (
    GAMMAINC_SLOPE,
    BETAINC_SLOPE,
    STDTR_SLOPE,
    large_function(
        "betaincinv_offset",
        "`betaincinv` less the nearer of 0 and 1, so that its derivatives keep their digits.",
        "quantiles",
        operands="a b p",
        partials=lambda y, a, b, p: _inverse_partials(BETAINC_SLOPE, a, b, y),
    ),
)
