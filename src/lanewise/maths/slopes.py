"""Derivatives that need care to stay accurate in the tails.

Those of the activations repeat their functions' first steps exactly. Equal nodes are one node, so a
kernel that needs both a function and its derivative computes those steps once.
"""

from __future__ import annotations

from lanewise.frontend.intrinsics import (
    bounded_div,
    fma,
    isfinite,
    isinf,
    maximum,
    minimum,
    rare,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.maths import complex_trigonometric
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.exponential import exp
from lanewise.maths.exponential_core import reduce, rounded_remainder, secant_slope
from lanewise.maths.hyperbolic import SATURATED, tanh_parts
from lanewise.maths.logistic import is_extreme_for_sigmoid, is_extreme_for_silu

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


def _logistic_terms(x: Value) -> tuple[Value, Value, Value]:
    """2^n, −r and (e^-r − 1)/−r, where r = x − n·ln 2."""
    reduction = reduce(x)
    minus_r = -rounded_remainder(reduction)
    return reduction.power, minus_r, secant_slope(minus_r)


def sigmoid_slope(x: Value) -> Value:
    """s·(1 − s), where s = sigmoid(-|x|) = min(2^n, e^-r)/(2^n + e^-r)."""
    if rare(is_extreme_for_sigmoid(x)):
        return exp(-abs(x))
    power, minus_r, slope = _logistic_terms(x)
    significand = fma(minus_r, slope, 1.0)
    s = bounded_div(where(x < 0, power, significand), 1.0 + fma(minus_r, slope, power))
    return fma(-s, s, s)


def softplus_slope(x: Value) -> Value:
    """The sigmoid, from the e^-|x| that softplus takes."""
    e = exp(-abs(x))
    return where(x > 0, 1.0, e) * bounded_div(1.0, 1.0 + e)


def tanh_slope(x: Value) -> Value:
    """u·(2 − u), where u = 1 − |tanh(x)| comes from tanh's own quotient with no cancellation."""
    if x.dtype.kind == "c":
        return _complex_tanh_slope(x)
    if rare(abs(x) > SATURATED):
        # exp(-2|x|) would be subnormal before the result is.
        return (2 * exp(-abs(x))) ** 2
    b, quotient, n = tanh_parts(x)
    u = fma(b, quotient, 1.0 - b)
    # In float32 tanh can do without the low part of ln 2, but its slope cannot.
    rest = fma(n, 2 * EXPONENTIAL[x.dtype].ln2[1], -u) if x.dtype is FLOAT32 else -u
    return fma(u, rest, u + u)


def _complex_tanh_slope(z: Value) -> Value:
    """1 / cosh², which is 0 where cosh overflows."""
    cosh = complex_trigonometric.cosh(z)
    return where(isfinite(z) & ~isfinite(cosh), 0, (1 / cosh) ** 2)


def silu_slope(x: Value) -> Value:
    """s + silu(x)·(1 − s), with s and 1 − s as for the sigmoid's slope."""
    if rare(is_extreme_for_silu(x)):
        root = exp(0.5 * x)
        return where(x > 0, 1, (1 + maximum(x, -_VANISHED)) * root * fma(-2 * root**2, root, root))
    power, minus_r, slope = _logistic_terms(x)
    divisor = fma(minus_r, slope, 1.0 + power)
    silu = bounded_div(x * power, divisor)
    return bounded_div(fma(silu, fma(minus_r, slope, 1.0), power), divisor)


def atan_slope(x: Value) -> Value:
    if rare(abs(x) > _LARGE):
        return 1 / x / x
    return 1 / fma(x, x, 1)
