"""Sums, products and quotients."""

from __future__ import annotations

from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, common
from lanewise.frontend.intrinsics import where
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ops.record import (
    MEASURED,
    ROUNDED,
    Bound,
    Linear,
    Op,
    Typing,
    everywhere,
    in_array_libraries,
    lw,
)
from lanewise.ops.slopes import unsigned_zero


def _is_default(factor: Any) -> bool:
    return type(factor) is int and factor == 1


def _with_factor(op: Op, factor: Any, *operands: Any) -> list[Value]:
    """A factor and the operands in one type. An integer factor leaves bools as they are."""
    factor, values = as_value(factor), [as_value(x) for x in operands]
    if common(values).dtype is BOOL and not factor.dtype.is_inexact:
        factor = factor != 0
    return op.unify(factor, *values)


def _scaled(factor: Value, x: Value) -> Value:
    """`factor * x`, where a factor of 1 leaves an infinite complex part clean."""
    product = MUL.atom(factor, x)
    if x.dtype.kind == "c" and factor.node.is_uniform:
        return where(factor == 1, x, product)
    return product


def _combine(op: Op, a: Any, b: Any, alpha: Any) -> Value:
    if _is_default(alpha):
        return op.atom(a, b)
    alpha, a, b = _with_factor(op, alpha, a, b)
    return op.atom(a, _scaled(alpha, b))


def add(a: Any, b: Any, /, *, alpha: Any = 1) -> Value:
    return _combine(ADD, a, b, alpha)


def sub(a: Any, b: Any, /, *, alpha: Any = 1) -> Value:
    return _combine(SUB, a, b, alpha)


def div(a: Any, b: Any, /, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return DIV.atom(a, b)
    if not isinstance(rounding_mode, str) or rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"rounding_mode is None, 'trunc' or 'floor', not {rounding_mode!r}")
    if common([as_value(a), as_value(b)]).dtype.kind == "c":
        raise TypeError("div with a rounding_mode takes integer and floating dtypes, not complex")
    return (FLOOR_DIVIDE if rounding_mode == "floor" else TRUNC_DIVIDE).atom(a, b)


def addcmul(a: Any, b: Any, c: Any, /, *, value: Any = 1) -> Value:
    value, a, b, c = _with_factor(ADDCMUL, value, a, b, c)
    return ADD.atom(a, MUL.atom(_scaled(value, b), c))


def addcdiv(
    a: Any, b: Any, c: Any, /, *, value: Any = 1, rounding_mode: str | None = None
) -> Value:
    a, b, c, value = map(as_value, (a, b, c, value))
    whole = not (b.dtype.is_inexact or c.dtype.is_inexact)
    if whole and rounding_mode is None:
        raise TypeError(
            f"addcdiv of {b.dtype} by {c.dtype} needs rounding_mode='trunc' or 'floor'; "
            "for true division, make one of them floating"
        )
    if not (whole and (a.dtype.is_inexact or value.dtype.is_inexact)):
        value, a, b, c = ADDCDIV.unify(value, a, b, c)
    value, a, ratio = ADDCDIV.unify(value, a, div(b, c, rounding_mode=rounding_mode))
    return ADD.atom(a, _scaled(value, ratio))


def square(x: Any, /) -> Value:
    x = as_value(x)
    if x.dtype is BOOL:
        x = cast_value(x, current().rules.counted_bool or INT64)
    return MUL.atom(x, x)


def fma(a: Any, b: Any, c: Any, /) -> Value:
    a, b, c = FMA.unify(a, b, c)
    return FMA.atom(a, b, c) if a.dtype.kind == "f" else ADD.atom(MUL.atom(a, b), c)


def lerp(start: Any, end: Any, weight: Any, /) -> Value:
    """Works from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    start, end, weight = LERP.unify(start, end, weight)
    near = weight.real < 0.5
    return fma(where(near, weight, weight - 1), end - start, where(near, start, end))


ADD = Op(
    "add",
    "a b",
    "`a + alpha * b`. For bools, logical or.",
    bodies={"b": "exact.either", "c": "exact.complex_add"},
    partials=Linear,
    formula=add,
    spellings="numpy.add torch.add",
)
SUB = Op(
    "sub",
    "a b",
    "`a - alpha * b`.",
    "iufc",
    bodies={"c": "exact.complex_sub"},
    partials=Linear,
    formula=sub,
    spellings="numpy.subtract torch.sub torch.subtract",
)
MUL = Op(
    "mul",
    "a b",
    "`a * b`. For bools, logical and.",
    bodies={"b": "exact.both", "c": "complex_arithmetic.mul"},
    partials=lambda y, a, b: (b, a),
    spellings="numpy.multiply torch.mul torch.multiply",
    bound=Bound(0.5, 0.5, None),
)
DIV = Op(
    "div",
    "a b",
    '`a / b`; `rounding_mode="trunc"` rounds that toward zero, and `"floor"` is `floor_divide`.',
    "fc",
    Typing.DIVIDING,
    {"c": "complex_arithmetic.div"},
    partials=lambda y, a, b: (1 / b, (1 / b, -y)),
    formula=div,
    spellings="numpy.divide torch.div torch.divide torch.true_divide",
    bound=ROUNDED,
)
FLOOR_DIVIDE = Op(
    "floor_divide",
    "a b",
    "Python's `a // b`, which for floats follows from the exact remainder.",
    "iuf",
    Typing.COUNTING,
    {"f": "remainders.floor_divide", "iu": "integers.floor_divide"},
    spellings=in_array_libraries("floor_divide"),
)
TRUNC_DIVIDE = Op(
    "trunc_divide",
    "a b",
    "`a / b`, rounded toward zero.",
    "iuf",
    Typing.COUNTING,
    {"f": "remainders.trunc_divide", "iu": "integers.trunc_divide"},
)
ADDCMUL = Op("addcmul", "", "`a + (value * b) * c`.", formula=addcmul, spellings="torch.addcmul")
ADDCDIV = Op(
    "addcdiv",
    "",
    "`a + value * (b / c)`. Integer `b` and `c` need a `rounding_mode`, as in `div`.",
    "iufc",
    Typing.COUNTING,
    formula=addcdiv,
    spellings="torch.addcdiv",
)
FMA = Op(
    "fma",
    "a b c",
    "`a * b + c`; for real floats, rounded once.",
    partials=lambda y, a, b, c: (b, a, 1),
    formula=fma,
)
LERP = Op(
    "lerp",
    "",
    "`start + weight * (end - start)`, exact at both ends.",
    "fc",
    Typing.FLOATING,
    formula=lerp,
    spellings="torch.lerp",
    bound=MEASURED,
)

RECORDS = (
    *(ADD, SUB, MUL, DIV, FLOOR_DIVIDE, ADDCMUL, ADDCDIV, FMA, LERP),
    Op(
        "fmod",
        "a b",
        "The exact remainder of `a / b`, with the sign of `a`.",
        "iuf",
        Typing.COUNTING,
        {"f": "remainders.fmod", "iu": "integers.fmod"},
        partials=lambda y, a, b: (1, -lw.round((a - y) / b)),
        spellings=in_array_libraries("fmod"),
    ),
    Op(
        "remainder",
        "a b",
        "Python's `a % b`, with the sign of `b`.",
        "iuf",
        Typing.COUNTING,
        {"f": "remainders.remainder", "iu": "integers.remainder"},
        partials=lambda y, a, b: (1, -FLOOR_DIVIDE(a, b)),
        spellings=in_array_libraries("remainder"),
    ),
    Op(
        "neg",
        "x",
        "`-x`.",
        "iufc",
        bodies={"c": "exact.complex_neg"},
        partials=Linear,
        spellings="numpy.negative torch.neg torch.negative",
    ),
    Op("square", "", "`x * x`.", formula=square, spellings=in_array_libraries("square")),
    Op(
        "reciprocal",
        "x",
        "`1 / x`.",
        "fc",
        Typing.FLOATING,
        {"f": "exact.reciprocal", "c": "complex_arithmetic.reciprocal"},
        partials=lambda y, x: (-y, y),
        spellings="torch.reciprocal",
        bound=ROUNDED,
    ),
    Op(
        "sqrt",
        "x",
        "The square root.",
        "fc",
        Typing.FLOATING,
        {"c": "complex_arithmetic.sqrt"},
        partials=lambda y, x: 0.5 / unsigned_zero(y),
        spellings=everywhere("sqrt"),
        bound=ROUNDED,
    ),
)
INTERNAL = (TRUNC_DIVIDE,)
