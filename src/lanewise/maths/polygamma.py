"""The higher derivatives of digamma, from ψ⁽ⁿ⁾(x) = (−1)ⁿ⁺¹·n!·Σ 1/(x + k)ⁿ⁺¹."""

from lanewise.frontend.intrinsics import cast, copysign, fma, isinf, rare
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.coefficients.polygamma import BERNOULLI_RATIOS, ORDERS
from lanewise.maths.floats import NAN
from lanewise.maths.gamma import digamma, trigamma
from lanewise.maths.polynomial import horner
from lanewise.maths.reflection import cotangent, is_pole
from lanewise.maths.twofloat import (
    TwoFloat,
    add,
    constant,
    multiply,
    multiply_float,
    negated,
    reciprocal,
    two_product,
    two_sum,
)

# How many terms are summed directly, and how many of the Euler–Maclaurin series stand for the
# rest. The series is poor only where x is small beside n, and there the direct terms outweigh
# it, so these serve every x and every order.
SINGLE_DIRECT_TERMS, SINGLE_SERIES_TERMS = 3, 7
DOUBLE_DIRECT_TERMS, DOUBLE_SERIES_TERMS = 8, 10
# Every order has underflowed to 0 by here, and stopping here keeps inf out of the low parts.
VANISHING_POINT = 2.0**600


def polygamma(n: int, x: Value) -> Value:
    """ψ⁽ⁿ⁾(x): a few terms of the sum, and the Euler–Maclaurin formula for the rest, in float64.

    Worst error: float32 0.00 ULP at (2, 1.0); float64 0.00 ULP at (2, 1.0).

    For x < 0 it is ±ψ⁽ⁿ⁾(1 − x) less the n-th derivative of π·cot(πx). Even orders are NaN at
    the negative integers, where the two sides disagree.
    """
    if n == 0:
        return digamma(x)
    if n == 1:
        return trigamma(x)
    wide = cast(x, FLOAT64)
    if rare(x < 0):
        return cast(_reflected(n, wide), x.dtype)
    total = cast(_short_sum(n, wide), FLOAT32) if x.dtype is FLOAT32 else _sum(n, wide)
    return total if n % 2 else -total


def _short_sum(n: int, x: Value) -> Value:
    """n!·Σ 1/(x + k)ⁿ⁺¹ for a float64 x ≥ 0, to the precision of float32."""
    order = ORDERS[n]
    inverse = 1.0 / (x + SINGLE_DIRECT_TERMS)
    total = _power(order.root * inverse, n) * _series(n, inverse, SINGLE_SERIES_TERMS)
    for k in reversed(range(SINGLE_DIRECT_TERMS)):
        total = total + _power(order.root / (x + k if k else x), n + 1)
    return order.factor[0] * total


def _sum(n: int, x: Value) -> Value:
    """n!·Σ 1/(x + k)ⁿ⁺¹ for a float64 x ≥ 0."""
    high, low = _long_sum(n, x)
    if isinf(high):
        return high if n % 2 else copysign(high, x)
    return high + low


def _long_sum(n: int, x: Value) -> TwoFloat:
    """n!·Σ 1/(y + k)ⁿ⁺¹ in float64, where y is x, or 1 − x if x is negative.

    A power multiplies the error of its base by n, so the bases are held in two floats. So is the
    sum, since the reflection formula can cancel it. Overflow shows in the high part.
    """
    order = ORDERS[n]
    size = min(abs(x), VANISHING_POINT)
    start = cast(x < 0, FLOAT64)
    inverse = reciprocal(two_sum(start + DOUBLE_DIRECT_TERMS, size))
    lead = _long_power(multiply_float(inverse, order.root), n)
    total = multiply_float(lead, _series(n, inverse.high, DOUBLE_SERIES_TERMS))
    for k in reversed(range(DOUBLE_DIRECT_TERMS)):
        inverse = reciprocal(two_sum(start + k, size))
        total = add(total, _long_power(multiply_float(inverse, order.root), n + 1))
    return multiply(total, constant(order.factor, FLOAT64))


def _series(n: int, inverse: Value, terms: int) -> Value:
    """root·zⁿ·Σ 1/(z + k)ⁿ⁺¹ by the Euler–Maclaurin formula, given 1/z."""
    root = ORDERS[n].root
    coefficients = [root * BERNOULLI_RATIOS[k] * _rising(n + 1, 2 * k + 1) for k in range(terms)]
    return fma(inverse, fma(inverse, horner(inverse * inverse, coefficients), root / 2), root / n)


def _reflected(n: int, x: Value) -> Value:
    """ψ⁽ⁿ⁾(x) for a float64 x < 0."""
    lead, mirrored = _pole_terms(n, x), _long_sum(n, x)
    if n % 2 == 0 and is_pole(x):
        return cast(NAN, FLOAT64)
    if isinf(lead.high):
        return lead.high
    return (lead.high - mirrored.high) + (lead.low - mirrored.low)


def _pole_terms(n: int, x: Value) -> TwoFloat:
    """The n-th derivative of −π·cot(πx). Overflow shows in the high part."""
    order = ORDERS[n]
    coefficients = order.cotangent
    slopes = [k * coefficients[k] for k in range(1, len(coefficients))]
    cot = cotangent(x)
    square, square_low = _square(cot)
    # Beside the zeros of even orders the constant term is nearly all, so it is added exactly.
    high, low = two_sum(coefficients[0], square * horner(square, coefficients[1:]))
    even = TwoFloat(high, fma(horner(square, slopes), square_low, low + order.constant_low))
    return even if n % 2 else multiply(even, negated(cot))


def _rising(first: int, count: int) -> float:
    """first·(first + 1)·…, with `count` factors."""
    return 1.0 if count == 0 else first * _rising(first + 1, count - 1)


def _power(base: Value, exponent: int) -> Value:
    if exponent == 1:
        return base
    half = _power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _long_power(base: TwoFloat, exponent: int) -> TwoFloat:
    if exponent == 1:
        return base
    even = _square(_long_power(base, exponent // 2))
    return multiply(even, base) if exponent % 2 else even


def _square(a: TwoFloat) -> TwoFloat:
    high, low = two_product(a.high, a.high)
    return TwoFloat(high, fma(a.high + a.high, a.low, low))
