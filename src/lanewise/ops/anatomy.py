"""A number's parts, sign and class, and the whole numbers beside it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value, unwrap
from lanewise.frontend.intrinsics import where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, complex_of, of_kind
from lanewise.ir.simplify import build, const
from lanewise.ops.record import (
    ELEMENTARY,
    EVERY,
    ORDERED,
    Linear,
    Op,
    Typing,
    everywhere,
    in_array_libraries,
    lw,
)
from lanewise.ops.slopes import cosine_of


def _real_valued(op: Op, x: Any) -> Value:
    """The node of an op that takes a complex number to a real one."""
    (x,) = op.unify(x)
    return Value(build(op.name, x.node.dtype.part, x.node), x.dtype.part, x.strength, x.wide)


def real(x: Any, /) -> Value:
    return _real_valued(REAL, x) if as_value(x).dtype.kind == "c" else as_value(x)


def imag(x: Any, /) -> Value:
    x = as_value(x)
    return _real_valued(IMAG, x) if x.dtype.kind == "c" else Value(const(0, x.node.dtype), *x.typed)


def conj(x: Any, /) -> Value:
    return CONJ.atom(x) if as_value(x).dtype.kind == "c" else as_value(x)


def complex_(real: Any, imag: Any, /) -> Value:
    a, b = COMPLEX.unify(real, imag)
    node = build("complex", complex_of(a.node.dtype), a.node, b.node)
    return Value(node, complex_of(a.dtype), a.strength)


def abs_(x: Any, /) -> Value:
    return as_value(x) if as_value(x).dtype.kind in "bu" else _real_valued(ABS, x)


def _abs_slope(y: Value, x: Value) -> Value:
    """For a complex number, the factor whose product with a tangent has the answer as real part."""
    if x.dtype.kind != "c":
        return lw.sign(x)
    return complex_(cosine_of(x.real, x.imag, y), -cosine_of(x.imag, x.real, y))


def _rounding(name: str, doc: str, spellings: str) -> Op:
    def formula(x: Any, /) -> Value:
        return op.atom(x) if as_value(x).dtype.is_inexact else as_value(x)

    op = Op(
        name, "x", f"{doc} Integers pass through.", ORDERED, formula=formula, spellings=spellings
    )
    return op


def round_(x: Any, /, *, decimals: Any = 0) -> Value:
    if type(unwrap(decimals)) is not int or unwrap(decimals):
        return lw.round_scaled(x, decimals)
    return ROUND.atom(x) if as_value(x).dtype.is_inexact else as_value(x)


def _class(name: str, doc: str, test: Callable[[Value], Value], every_part: bool = False) -> Op:
    def formula(x: Any, /) -> Value:
        x = as_value(x)
        if not x.dtype.is_inexact:
            return Value(const(every_part, BOOL), BOOL, x.strength)
        if x.dtype.kind == "f":
            return test(x)
        return test(x.real) & test(x.imag) if every_part else test(x.real) | test(x.imag)

    return Op(name, "", doc, EVERY, formula=formula, spellings=f"{everywhere(name)} cmath.{name}")


def signbit(x: Any, /) -> Value:
    x = as_value(x)
    SIGNBIT.require(x.dtype)
    if x.node.dtype.kind != "f":
        return lw.lt(x, 0)
    bits = of_kind("i", x.node.dtype.itemsize)
    return Value(
        build("lt", BOOL, build("bitcast", bits, x.node), const(0, bits)), BOOL, x.strength
    )


def _copysign_partials(y: Value, a: Value, b: Value) -> tuple[Any, ...]:
    return where(signbit(b), -lw.sign(a), lw.sign(a)), None


REAL = Op(
    "real",
    "x",
    "The real part.",
    partials=Linear,
    formula=real,
    spellings=in_array_libraries("real"),
)
IMAG = Op(
    "imag",
    "x",
    "The imaginary part, which for a real number is 0.",
    partials=Linear,
    formula=imag,
    spellings=in_array_libraries("imag"),
)
CONJ = Op(
    "conj",
    "x",
    "The complex conjugate.",
    bodies={"c": "exact.conj"},
    partials=Linear,
    formula=conj,
    spellings="numpy.conj torch.conj torch.conj_physical",
)
COMPLEX = Op(
    "complex",
    "real imag",
    "The complex number with these parts.",
    "f",
    Typing.FLOATING,
    partials=Linear,
    formula=complex_,
    spellings="torch.complex",
)
ABS = Op(
    "abs",
    "x",
    "The absolute value, or the modulus of a complex number.",
    bodies={"c": "complex_arithmetic.abs_"},
    partials=_abs_slope,
    formula=abs_,
    spellings="numpy.abs torch.abs torch.absolute",
    bound=ELEMENTARY._replace(float32=0, float64=0),
)
SIGNBIT = Op(
    "signbit",
    "",
    "Whether the sign is negative, as it is for -0.",
    ORDERED,
    formula=signbit,
    spellings=in_array_libraries("signbit"),
)
ROUND = Op(
    "round",
    "x",
    "The nearest whole number, or multiple of `10**-decimals`; a tie goes to the even one.",
    ORDERED,
    formula=round_,
    spellings="torch.round torch.special.round",
)

RECORDS = (
    *(REAL, IMAG, CONJ, COMPLEX, ABS, SIGNBIT),
    Op(
        "sign",
        "x",
        "-1, 0 or 1; 0 for NaN. A bool is its own sign.",
        ORDERED,
        bodies={ORDERED: "exact.sign"},
        spellings="torch.sign",
    ),
    Op(
        "copysign",
        "a b",
        "The size of `a` with the sign of `b`.",
        "f",
        Typing.FLOATING,
        partials=_copysign_partials,
        spellings=everywhere("copysign"),
    ),
    _rounding("ceil", "The next whole number up.", everywhere("ceil")),
    _rounding("floor", "The next whole number down.", everywhere("floor")),
    _rounding(
        "trunc", "The next whole number toward zero.", f"{everywhere('trunc')} torch.fix numpy.fix"
    ),
    ROUND,
    _class("isnan", "Whether a number, or either part of it, is NaN.", lambda x: x != x),
    _class("isinf", "Whether a number, or either part, is infinite.", lambda x: abs(x) == math.inf),
    _class("isfinite", "Whether no part is infinite or NaN.", lambda x: abs(x) < math.inf, True),
)

ADAPTED: dict[str, Callable[..., Any]] = {
    "numpy.round numpy.around": lambda a, decimals=0: round_(a, decimals=decimals)
}
