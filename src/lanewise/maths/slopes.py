"""Derivatives that need care to stay accurate in the tails."""

from __future__ import annotations

from lanewise.frontend.intrinsics import fma, isfinite, isinf, maximum, minimum, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths import complex_trigonometric
from lanewise.maths.exponential import exp

# exp(-x) is still a normal number here.
_NEAR_UNDERFLOW = {FLOAT32: 80.0, FLOAT64: 700.0}
# Every tail below has underflowed by here.
_VANISHED = 2000.0
# From here on 1 + x² is x², which may overflow.
_LARGE = 2.0**60


def scale(tangent: Value, factor: Value) -> Value:
    return where(tangent == 0, 0, tangent * factor)


def guarded_mul(a: Value, b: Value) -> Value:
    return where((a == 0) | (b == 0), 0, a * b)


def guarded_div(a: Value, b: Value) -> Value:
    return where((a == 0) | isinf(b), 0, a / b)


def bell(width: float, x: Value) -> Value:
    """exp(-width·x²). The rounding error of x² is put back, as exp would magnify it x² times."""
    x = minimum(abs(x), _VANISHED)
    square = x * x
    height = exp(-width * square)
    return fma(-width * fma(x, x, -square), height, height)


def sigmoid_slope(x: Value) -> Value:
    """e / (1 + e)², with e = exp(-|x|)."""
    e = exp(-abs(x))
    return e / fma(e, e + 2, 1)


def tanh_slope(x: Value) -> Value:
    """4e / (1 + e)², with e = exp(-2|x|). In the tail e would be subnormal before the result is."""
    if x.dtype.kind == "c":
        return _complex_tanh_slope(x)
    if rare(2 * abs(x) > _NEAR_UNDERFLOW[x.dtype]):
        return (2 * exp(-abs(x))) ** 2
    return 4 * sigmoid_slope(2 * x)


def _complex_tanh_slope(z: Value) -> Value:
    """1 / cosh², which is 0 where cosh overflows."""
    cosh = complex_trigonometric.cosh(z)
    return where(isfinite(z) & ~isfinite(cosh), 0, (1 / cosh) ** 2)


def silu_slope(x: Value) -> Value:
    """s·(1 + x·(1 - s)), where s = sigmoid(x) and 1 - s are r and e·r in one order or the other."""
    if rare(abs(x) > _NEAR_UNDERFLOW[x.dtype]):
        root = exp(0.5 * x)
        return where(x > 0, 1, (1 + maximum(x, -_VANISHED)) * root * root)
    e = exp(-abs(x))
    r = 1 / (1 + e)
    small = e * r
    return where(x < 0, small, r) * fma(x, where(x < 0, r, small), 1)


def atan_slope(x: Value) -> Value:
    if rare(abs(x) > _LARGE):
        return 1 / x / x
    return 1 / fma(x, x, 1)
