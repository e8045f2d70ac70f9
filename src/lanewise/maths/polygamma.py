"""The higher derivatives of digamma, from ψ⁽ⁿ⁾(x) = (−1)ⁿ⁺¹·n!·Σ 1/(x + k)ⁿ⁺¹."""

from lanewise.frontend.intrinsics import cast, copysign, fma, isinf, minimum, rare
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
# Beside a negative zero the sum is cancelled to 25 bits below its size, so it must be longer.
REFLECTED_DIRECT_TERMS = 13
# Every order has underflowed to 0 by here, and stopping here keeps inf out of the low parts.
VANISHING_POINT = 2.0**600


def polygamma(n: int, x: Value) -> Value:
    """ψ⁽ⁿ⁾(x): a few terms of the sum, and the Euler–Maclaurin formula for the rest, in float64.

    Worst error: float32 0.53 ULP at (20, 4.28838);
    float64 5.53 ULP at (20, 1.6734702178361564e+16).
    For x < 0, in ULP of max(|result|, 1): float64 8.24 ULP at (18, -0.7626909926251184).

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
    total = _long_sum(n, minimum(abs(x), VANISHING_POINT), 0, DOUBLE_DIRECT_TERMS)
    if isinf(total.high):
        return total.high if n % 2 else copysign(total.high, x)
    return _times_factor(n, total)


def _long_sum(n: int, x: Value, first: int, direct_terms: int) -> TwoFloat:
    """Σ (root/(x + k))ⁿ⁺¹ from k = first on, for a finite float64 x ≥ 0.

    A power multiplies the error of its base by n, so the bases are held in two floats. So is the
    sum, since the reflection formula can cancel it. Overflow shows in the high part.
    """
    root = ORDERS[n].root
    inverse = reciprocal(two_sum(first + direct_terms, x))
    lead = _long_power(multiply_float(inverse, root), n)
    total = multiply_float(lead, _series(n, inverse.high, DOUBLE_SERIES_TERMS))
    for k in reversed(range(first, first + direct_terms)):
        base = multiply_float(reciprocal(two_sum(cast(k, FLOAT64), x)), root)
        total = add(total, _long_power(base, n + 1))
    return total


def _times_factor(n: int, total: TwoFloat) -> Value:
    """total·n!/rootⁿ⁺¹, rounded once, so that it overflows just where it should."""
    high, low = ORDERS[n].factor
    return fma(total.high, high, fma(total.high, low, total.low * high))


def _series(n: int, inverse: Value, terms: int) -> Value:
    """root·zⁿ·Σ 1/(z + k)ⁿ⁺¹ by the Euler–Maclaurin formula, given 1/z."""
    root = ORDERS[n].root
    coefficients = [root * BERNOULLI_RATIOS[k] * _rising(n + 1, 2 * k + 1) for k in range(terms)]
    return fma(inverse, fma(inverse, horner(inverse * inverse, coefficients), root / 2), root / n)


def _reflected(n: int, x: Value) -> Value:
    """ψ⁽ⁿ⁾(x) for a float64 x < 0."""
    lead = _pole_terms(n, x)
    mirrored = _long_sum(n, -x, 1, REFLECTED_DIRECT_TERMS)
    if n % 2 == 0 and is_pole(x):
        return cast(NAN, FLOAT64)
    if isinf(lead.high):
        return lead.high
    return _times_factor(n, add(lead, negated(mirrored)))


def _pole_terms(n: int, x: Value) -> TwoFloat:
    """The n-th derivative of −π·cot(πx), over the order's factor. Overflow shows in `high`."""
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
