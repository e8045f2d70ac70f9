"""Floating remainders, and the whole quotients that go with them. `fmod` is exact."""

from __future__ import annotations

import math

from lanewise.frontend.intrinsics import cast, copysign, floor, fma, isinf, rare, trunc, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64

# Below this a rounded quotient is within a quarter of the true one, so its whole part is the
# true one's or one more.
_SMALL_QUOTIENT = {FLOAT32: 2.0**21, FLOAT64: 2.0**50}


def _reduce(a: Value, b: Value) -> Value:
    """a mod b, for positive numbers with a small quotient. The residual of an FMA is exact."""
    rest = fma(-trunc(a / b), b, a)
    return where(rest < 0, rest + b, rest)


def _reduce_in_steps(a: Value, b: Value) -> Value:
    """a mod b for any numbers that are not negative: by b·2^k first, for ever smaller k."""
    if not (a < math.inf and b > 0):
        return cast(math.nan, a.dtype)
    if a < b:
        return a
    step, multiple = _SMALL_QUOTIENT[a.dtype], b
    while multiple * step <= a:
        multiple = multiple * step
    while multiple >= b:
        a = _reduce(a, multiple)
        multiple = where(multiple > b, multiple / step, 0)
    return a


def _is_hard(a: Value, b: Value) -> Value:
    return rare(~(abs(a / b) < _SMALL_QUOTIENT[a.dtype]) | isinf(b))


def fmod(a: Value, b: Value) -> Value:
    size, divisor = abs(a), abs(b)
    if _is_hard(size, divisor):
        return copysign(_reduce_in_steps(size, divisor), a)
    return copysign(_reduce(size, divisor), a)


def _is_opposed(rest: Value, b: Value) -> Value:
    return (rest != 0) & ((rest < 0) ^ (b < 0))


def remainder(a: Value, b: Value) -> Value:
    rest = fmod(a, b)
    return copysign(where(_is_opposed(rest, b), rest + b, rest), b)


def trunc_divide(a: Value, b: Value) -> Value:
    return trunc(a / b)


def floor_divide(a: Value, b: Value) -> Value:
    """floor(a/b) is one too many where a/b was rounded up to a whole number; the residual tells."""
    if _is_hard(a, b):
        return _floor_divide_by_remainder(a, b)
    whole = floor(a / b)
    return where(_is_opposed(fma(-whole, b, a), b), whole - 1, whole)


def _floor_divide_by_remainder(a: Value, b: Value) -> Value:
    """As Python does it: (a - a mod b) / b is a whole number but for its roundings."""
    if b == 0:
        return a / b
    rest = copysign(_reduce_in_steps(abs(a), abs(b)), a)
    near = (a - rest) / b - cast(_is_opposed(rest, b), a.dtype)
    whole = floor(near)
    return copysign(where(near - whole > 0.5, whole + 1, whole), a / b)
