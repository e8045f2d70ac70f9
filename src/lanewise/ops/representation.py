"""A float's parts, neighbours and decimal digits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise.frontend.conversion import as_value, convert, derive, weaken
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, INT32, INT64, DType
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import cast
from lanewise.ops.anatomy import ROUND
from lanewise.ops.record import Op, Typing, floating_function, in_array_libraries, lw
from lanewise.ops.spellings import floating


def _stored_dtype(x: Value) -> DType:
    return x.dtype if x.strength else x.node.dtype


def stored(x: Value) -> Value:
    """A float as its array would hold it: a half type is otherwise rounded only at the end."""
    return Value(cast(cast(x.node, _stored_dtype(x)), x.node.dtype), *x.typed)


def spacing_of(x: Value) -> tuple[float, float, float]:
    """The ULP of 1, the least positive number and the largest finite one in a float's dtype."""
    form = _stored_dtype(x).format
    return form.epsilon, form.least, form.largest


def python_integer(x: Value) -> Value:
    """A whole number as one of Python's functions returns it."""
    return Value(weaken(x, INT64).node, INT64, Strength.WEAK, x.node.per_element)


def _as_float_of(x: Value, whole: Any, name: str) -> Value:
    """An integer operand in the type of a float, so that it takes no part in promotion."""
    value = as_value(whole)
    if value.dtype.is_inexact:
        raise TypeError(f"{name} must be an integer, not {value.dtype}")
    is_weak = x.strength is Strength.WEAK
    return weaken(value, FLOAT64) if is_weak else Value(convert(value, x.node.dtype), *x.typed)


def frac(x: Any, /) -> Value:
    (x,) = FRAC.unify(x)
    return lw.sub(x, lw.trunc(x))


def modf(x: Any, /) -> tuple[Value, Value]:
    (x,) = FRACTION.unify(x)
    return FRACTION.atom(x), lw.trunc(x)


def frexp(x: Any, /) -> tuple[Value, Value]:
    x = stored(*FREXP.unify(x))
    return SIGNIFICAND.atom(x), lw.cast(EXPONENT.atom(x), INT32)


class _Parts(NamedTuple):
    """The results of `frexp`, by PyTorch's names."""

    mantissa: Value
    exponent: Value


def _python_frexp(x: Any, /) -> tuple[Value, Value]:
    significand, exponent = frexp(floating(x))
    return significand, python_integer(exponent)


def _shifted(x: Any, n: Any, /) -> Value:
    (x,) = POWER_OF_TWO.unify(x)
    return POWER_OF_TWO.atom(x, _as_float_of(x, n, "the exponent of ldexp"))


def ldexp(x: Any, n: Any, /) -> Value:
    x, n = as_value(x), as_value(n)
    if n.dtype.kind == "c":
        return lw.mul(x, lw.exp2(n))
    if x.dtype.kind == "c":
        return lw.complex(ldexp(x.real, n), ldexp(x.imag, n))
    if n.dtype.kind != "f":
        return _shifted(x, n)
    # 2**n alone could overflow where the product does not.
    x, n = LDEXP.unify(x, n)
    return lw.mul(POWER_OF_TWO.atom(x, lw.trunc(n)), lw.exp2(FRACTION.atom(n)))


def nextafter(a: Any, b: Any, /) -> Value:
    a, b = map(stored, NEXTAFTER.unify(a, b))
    return stored(NEXTAFTER.atom(a, b, option=spacing_of(a)))


def ulp(x: Any, /) -> Value:
    x = stored(*UNIT.unify(x))
    return UNIT.atom(x, option=spacing_of(x))


def spacing(x: Any, /) -> Value:
    x = stored(*UNIT.unify(x))
    step = lw.where(abs(x) == spacing_of(x)[2], math.inf, ulp(x))
    return lw.where(lw.isinf(x), math.nan, lw.where(x < 0, -step, step))


def _rounding(op: Op, x: Any, digits: Any) -> Value:
    x = as_value(x)
    ROUND.require(x.dtype)
    if x.dtype.kind == "f":
        return op.atom(x, _as_float_of(x, digits, "the number of digits"))
    places = -_as_float_of(as_value(0.0), digits, "the number of digits")
    # Each integer dtype holds this many places, and has no more digits.
    count = cast(lw.clamp(places, 0, 127).node, x.node.dtype)
    return x if x.dtype.kind == "b" else ROUND_INTEGER.atom(x, Value(count, *x.typed))


def _internal(
    name: str, operands: str, doc: str, module: str = "representation", **more: Any
) -> Op:
    return floating_function(name, doc, module, operands=operands, **more)


def _formula(function: Callable[..., Any], doc: str, spellings: str, kinds: str = "f") -> Op:
    typing = Typing.FLOATING
    return Op(function.__name__, "", doc, kinds, typing, formula=function, spellings=spellings)


FRAC = _formula(frac, "`x - trunc(x)`.", "torch.frac")
FREXP = _formula(
    frexp,
    "A significand, of size from 1/2 to below 1, and an int32 exponent. 0, inf and NaN have 0.",
    "numpy.frexp",
)
LDEXP = _formula(
    ldexp,
    "`x * 2**n`. An integer `n` rounds once, and keeps the dtype of `x`.",
    "torch.ldexp",
    "fc",
)
NEXTAFTER = _internal(
    "nextafter",
    "a b",
    "The neighbour of `a` in its dtype, on the side of `b`.",
    partials=lambda y, spacing, a, b: (1, None),
    formula=nextafter,
    spellings=f"math.nextafter {in_array_libraries('nextafter')}",
)

RECORDS = (FRAC, FREXP, LDEXP, NEXTAFTER)

SPELLED = (
    _formula(modf, "The fraction and the whole part, each with the sign.", "math.modf numpy.modf"),
    _formula(ulp, "The value of the last bit of `x`, in its dtype.", "math.ulp"),
    _formula(spacing, "The step from `x` to its neighbour away from 0.", "numpy.spacing"),
    _internal(
        "nearest_remainder",
        "a b",
        "IEEE 754's remainder: `a` less the nearest multiple of `b`, or the even one of two.",
        partials=lambda y, a, b: (1, -lw.round((a - y) / b)),
        spellings="math.remainder",
    ),
)

FRACTION = _internal("fraction", "x", "The first result of `modf`.", partials=lambda y, x: 1)
EXPONENT = _internal("exponent", "x", "The second result of `frexp`, as a float.")
SIGNIFICAND = _internal(
    "significand",
    "x",
    "The first result of `frexp`.",
    partials=lambda y, x: POWER_OF_TWO.atom(1, -EXPONENT.atom(x)),
)
POWER_OF_TWO: Op = _internal(
    "times_power_of_two",
    "x n",
    "`x * 2**n`, for a float `n` that is a whole number.",
    partials=lambda y, x, n: (POWER_OF_TWO.atom(1, n), None),
)
UNIT = _internal("unit_in_last_place", "x", "`ulp`, for the dtype that the option describes.")
ROUND_INTEGER = Op(
    "round_integer",
    "x places",
    "The nearest multiple of a power of ten.",
    "iu",
    bodies={"iu": "decimals.round_integer"},
)


def _decimal_rounding(name: str, doc: str) -> Op:
    def formula(x: Any, digits: Any, /) -> Value:
        return _rounding(op, x, digits)

    op = Op(name, "x digits", doc, "biuf", bodies={"f": f"decimals.{name}"}, formula=formula)
    return op


INTERNAL = (
    *(FRACTION, EXPONENT, SIGNIFICAND, POWER_OF_TWO, UNIT, ROUND_INTEGER),
    _decimal_rounding("round_scaled", "Rounds to decimal digits as NumPy and PyTorch do."),
    _decimal_rounding("round_exactly", "Rounds to decimal digits as Python does."),
)

ADAPTED: dict[str, Callable[..., Any]] = {
    "math.frexp": _python_frexp,
    "torch.frexp": lambda input: _Parts(*derive(frexp(input), [input])),
    "math.ldexp": lambda x, i: _shifted(floating(x), i),
    "numpy.ldexp": _shifted,
    "numpy.divmod": lambda a, b: (lw.floor_divide(a, b), lw.remainder(a, b)),
}
