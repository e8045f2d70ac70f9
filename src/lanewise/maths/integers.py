"""Integer division, powers and shifts, with an answer for every input."""

from __future__ import annotations

from lanewise.frontend.intrinsics import (
    cast,
    is_constant,
    is_uniform,
    leading_zeros,
    modulo,
    multiply_high,
    quotient,
    reinterpret,
    shift_left,
    shift_right,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import UINT8, UINT16, UINT32, UINT64

_UNSIGNED = {1: UINT8, 2: UINT16, 4: UINT32, 8: UINT64}


def unsigned(x: Value) -> Value:
    return reinterpret(x, _UNSIGNED[x.dtype.itemsize])


def _scaled_ratio(top: Value, divisor: Value) -> Value:
    """floor(2^N · top / divisor) for N-bit integers with top < divisor."""
    if top.dtype is UINT32:
        return cast(quotient(cast(top, UINT64) << 32, cast(divisor, UINT64)), UINT32)
    digits = cast(0, UINT64)
    for _ in range(64):
        fits = top >= divisor - top
        top = top + top - where(fits, divisor, 0)
        digits = digits + digits + cast(fits, UINT64)
    return digits


def _needs_multiplier(a: Value, b: Value) -> Value | bool:
    """Whether all elements share a divisor. The code generator sees to a positive constant."""
    return is_uniform(b) and not is_uniform(a) and ~(is_constant(b) & (b > 0))


def _divide(a: Value, b: Value) -> Value:
    """The quotient of unsigned integers, and 0 for a divisor of 0.

    A divisor that all elements share is turned, once, into a multiplier and two shifts (Granlund
    and Montgomery, "Division by invariant integers using multiplication", 1994).
    """
    if a.dtype.bits < 32:
        return cast(_divide(cast(a, UINT32), cast(b, UINT32)), a.dtype)
    length = a.dtype.bits - leading_zeros(b - 1)
    multiplier = _scaled_ratio((cast(1, a.dtype) << length) - b, b) + 1
    first = cast(b > 1, a.dtype)
    high = multiply_high(multiplier, a)
    whole = shift_right(high + shift_right(a - high, first), length - first)
    return whole & where(b == 0, 0, ~cast(0, a.dtype))


def trunc_divide(a: Value, b: Value) -> Value:
    """Divides the sizes, so the least integer over -1 wraps to itself and does not trap."""
    if a.dtype.kind == "u":
        return floor_divide(a, b)
    top, bottom = unsigned(abs(a)), unsigned(abs(b))
    if _needs_multiplier(a, b):
        size = reinterpret(_divide(top, bottom), a.dtype)
    else:
        size = reinterpret(where(b == 0, 0, quotient(top, bottom)), a.dtype)
    return where((a ^ b) < 0, -size, size)


def floor_divide(a: Value, b: Value) -> Value:
    if _needs_multiplier(a, b):
        return _floor_by_multiplier(a, b)
    return where(b == 0, 0, quotient(a, b))


def _floor_by_multiplier(a: Value, b: Value) -> Value:
    """With opposite signs, floor(a/b) is the complement of (|a| - 1) / |b|."""
    if a.dtype.kind == "u":
        return _divide(a, b)
    opposed = ((a ^ b) < 0) & (a != 0) & (b != 0)
    flip = where(opposed, -1, cast(0, a.dtype))
    return reinterpret(_divide(unsigned(abs(a) + flip), unsigned(abs(b))), a.dtype) ^ flip


def fmod(a: Value, b: Value) -> Value:
    return where(b == 0, 0, a - trunc_divide(a, b) * b)


def remainder(a: Value, b: Value) -> Value:
    if _needs_multiplier(a, b):
        return where(b == 0, 0, a - _floor_by_multiplier(a, b) * b)
    return modulo(a, b)


def power(base: Value, exponent: Value) -> Value:
    """By squaring. A negative power is a fraction, and so 0, unless the base is 1 or -1."""
    product, square, rest = cast(1, base.dtype), base, unsigned(abs(exponent))
    while rest != 0:
        product = where((rest & 1) != 0, product * square, product)
        square = square * square
        rest = rest >> 1
    return where((exponent < 0) & (abs(base) != 1), 0, product)


def left_shift(x: Value, count: Value) -> Value:
    return where(unsigned(count) < x.dtype.bits, shift_left(x, count), 0)


def right_shift(x: Value, count: Value) -> Value:
    within = unsigned(count) < x.dtype.bits
    if x.dtype.kind == "i":
        return shift_right(x, where(within, count, x.dtype.bits - 1))
    return where(within, shift_right(x, count), 0)
