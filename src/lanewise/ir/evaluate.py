"""The meaning of each primitive, on Python numbers. The simplifier folds constants with it."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType, Format

_CODES = {FLOAT32: "<f", FLOAT64: "<d"}


def round_ratio(top: int, bottom: int, dtype: DType) -> float:
    """`top / bottom`, for a positive `bottom`, rounded once to the nearest value of a dtype."""
    form = dtype.format
    sign, top = (-1.0 if top < 0 else 1.0), abs(top)
    exponent = top.bit_length() - bottom.bit_length()
    exponent += top << max(-exponent, 0) >= bottom << max(exponent, 0)
    unit = max(exponent - 1, 1 - form.bias) - form.fraction_bits
    divisor = bottom << max(unit, 0)
    digits, rest = divmod(top << max(-unit, 0), divisor)
    digits += 2 * rest + (digits & 1) > divisor
    if digits and digits.bit_length() + unit > form.bias + 1:
        return sign * (math.inf if form.has_infinity else min(digits << unit, form.largest))
    return sign * math.ldexp(digits, unit)


def convert(value: Any, dtype: DType) -> Any:
    """A number as `cast` would give it: integers wrap, and floats saturate in an integer."""
    if dtype.kind == "b":
        return bool(value)
    if dtype.kind == "c":
        return complex(convert(value.real, dtype.part), convert(value.imag, dtype.part))
    value = value.real
    if dtype.kind == "f":
        if isinstance(value, float):
            if value != value:
                return math.nan
            if dtype is FLOAT64 or value == 0:
                return value
            if math.isinf(value):
                form = dtype.format
                return value if form.has_infinity else math.copysign(form.largest, value)
        top, bottom = value.as_integer_ratio()
        return round_ratio(top, bottom, dtype)
    if isinstance(value, float):
        return 0 if value != value else int(min(max(value, dtype.min), dtype.max))
    return (value - dtype.min) % (1 << dtype.bits) + dtype.min


def to_bits(value: Any, dtype: DType) -> int:
    """A real number's encoding, as an unsigned integer."""
    if dtype.is_narrow:
        return (math.copysign(1, value) < 0) << dtype.bits - 1 | _encode(abs(value), dtype.format)
    if dtype.kind == "f":
        return int.from_bytes(struct.pack(_CODES[dtype], value), "little")
    return int(value) % (1 << dtype.bits)


def from_bits(bits: int, dtype: DType) -> Any:
    if dtype.is_narrow:
        size = _decode(bits & dtype.format.nan_code, dtype.format)
        return -size if bits >> dtype.bits - 1 else size
    if dtype.kind == "f":
        return struct.unpack(_CODES[dtype], bits.to_bytes(dtype.itemsize, "little"))[0]
    return convert(bits, dtype)


def _encode(size: float, form: Format) -> int:
    if not math.isfinite(size):
        quiet = 1 << form.fraction_bits - 1 if form.has_infinity else 1
        return form.overflow_code + quiet * math.isnan(size)
    exponent = math.frexp(max(size, form.least_normal))[1] - 1
    digits = int(math.ldexp(size, form.fraction_bits - exponent))
    return (exponent + form.bias - 1 << form.fraction_bits) + digits


def _decode(code: int, form: Format) -> float:
    if code > form.overflow_code:
        return math.nan
    if code == form.overflow_code and form.has_infinity:
        return math.inf
    binades = max((code >> form.fraction_bits) - 1, 0)
    return math.ldexp(form.least * (code - (binades << form.fraction_bits)), binades)


def divide(a: float, b: float) -> float:
    """IEEE division, which does not raise."""
    return a / b if b else a * math.copysign(math.inf, b)


def _fma(dtype: DType, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    (p, q), (r, s), (t, u) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    return round_ratio(p * r * u + t * q * s, q * s * u, dtype)


def _to_whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def _extreme(choose: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    def extreme(a: Any, b: Any) -> Any:
        if a != a or b != b:
            return math.nan
        return choose(a, b, key=lambda x: (x, math.copysign(1, x)))

    return extreme


# Functions whose result, rounded or wrapped to the dtype, is the primitive's. For float32 the
# detour through float64 is harmless in each of these.
_PLAIN: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "maximum": _extreme(max),
    "minimum": _extreme(min),
    "div": divide,
    "bounded_div": divide,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "floor": _to_whole(math.floor),
    "ceil": _to_whole(math.ceil),
    "trunc": _to_whole(math.trunc),
    "round": _to_whole(round),
    "copysign": math.copysign,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "quotient": lambda a, b: a // (b or 1),
    "modulo": lambda a, b: a % (b or 1),
    "is_constant": lambda x: True,
    "select": lambda condition, a, b: a if condition else b,
    "cast": lambda x: x,
    "rare": lambda x: x,
}

# Functions that are also given their last argument's dtype.
_SIZED: dict[str, Callable[..., Any]] = {
    "fma": _fma,
    "bitwise_not": lambda dtype, x: (not x) if dtype.kind == "b" else ~x,
    "shift_left": lambda dtype, x, count: x << count % dtype.bits,
    "shift_right": lambda dtype, x, count: x >> count % dtype.bits,
    "multiply_high": lambda dtype, a, b: a * b >> dtype.bits,
    "leading_zeros": lambda dtype, x: dtype.bits - to_bits(x, dtype).bit_length(),
}


def evaluate(op: str, dtype: DType, source: DType, values: Sequence[Any], attr: Any = None) -> Any:
    """A primitive's result, of `dtype`. `source` is the dtype of its last argument."""
    if op == "bitcast":
        return from_bits(to_bits(values[0], source), dtype)
    if op == "lookup":
        return attr[min(max(values[0], 0), len(attr) - 1)]
    return convert(_PLAIN[op](*values) if op in _PLAIN else _SIZED[op](source, *values), dtype)
