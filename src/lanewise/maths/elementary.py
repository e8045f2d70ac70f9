"""cbrt, sinc, logit and logaddexp2 of real numbers."""

import math
from fractions import Fraction

from lanewise.frontend.intrinsics import bounded_div, copysign, fma, rare, rint, where
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.maths.coefficients.elementary import CUBE_ROOT, SINC
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.exponential import exp2
from lanewise.maths.floats import (
    FORMATS,
    INF,
    NAN,
    exact_power_of_two,
    is_not_positive_normal,
    nearest_multiple,
    split_any_exponent,
    split_exponent,
)
from lanewise.maths.logarithm_core import log1p_of, log_of_any, log_of_sum
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import (
    TwoFloat,
    constant,
    fast_two_fma,
    fast_two_sum,
    multiply,
    multiply_float,
    rounded,
    two_product,
    two_sum,
)

# Within this of 1/2, three terms of the series of logit are enough for float64.
NEAR_HALF = 2.0**-12
# The terms of the series for a derivative of sinc, which are enough up to |x| = 1.
SINC_TERMS = {4: 9, 8: 15}


def cbrt(x: Value) -> Value:
    """∛x = 2^q·∛t for t in [1/2, 4), as t·y² with y ≈ 1/∛t, and then one exact Newton step.

    It needs no division, and is exact for cubes.

    Worst error: float32 0.51 ULP at 48.362965; float64 0.51 ULP at 1.1754952049069043e-38.
    """
    size = abs(x)
    if rare(is_not_positive_normal(size)):
        if ~((size > 0) & (size < INF)):
            return x
        return copysign(_cube_root(*split_any_exponent(size)), x)
    return copysign(_cube_root(*split_exponent(size)), x)


def _cube_root(significand: Value, exponent: Value) -> Value:
    table = CUBE_ROOT[significand.dtype]
    third, _ = nearest_multiple(exponent, 1 / 3)
    rest = fma(third, -3.0, exponent)
    t = significand * exact_power_of_two(rest)
    y = horner(significand, table.guess) * horner(rest, table.step)
    if t.dtype is not FLOAT32:
        y = fma(y * (1 / 3), fma(-t * y, y * y, 1.0), y)
    root = t * (y * y)
    square, square_low = two_product(root, root)
    residual = fma(-square_low, root, fma(-square, root, t))
    return fma(residual, y * y * (1 / 3), root) * exact_power_of_two(third)


def _reduced_sinc(distance: Value) -> TwoFloat:
    """sinc of a distance of at most 1/2."""
    table = SINC[distance.dtype]
    square = two_product(distance, distance)
    high, low = fast_two_fma(square.high, horner(square.high, table.tail), table.curvature[0])
    value = fast_two_fma(square.high, high, 1.0)
    rest = fma(square.high, low + table.curvature[1], fma(square.low, high, value.low))
    return TwoFloat(value.high, rest)


def _parity(whole: Value) -> Value:
    """(−1)^whole."""
    return fma(abs(fma(rint(0.5 * whole), -2.0, whole)), -2.0, 1.0)


def sinc(x: Value) -> Value:
    """sin(πx)/(πx) = ±sinc(d)·d/x in two floats, where d is x less the nearest integer.

    Worst error: float32 0.58 ULP at 10.505842; float64 0.55 ULP at -3.499144160834464.
    """
    size = abs(x)
    whole = rint(size)
    reduced = _reduced_sinc(size - whole)
    high, low = multiply_float(reduced, (size - whole) * _parity(whole))
    inverse = 1.0 / size
    quotient = high * inverse
    far = fma(fma(-quotient, size, high) + low, inverse, quotient)
    return where(whole == 0, rounded(reduced), far)


@native
def _sinc_series(order: int, terms: int) -> tuple[float, ...]:
    """The Taylor coefficients, in x², of a derivative of sinc, divided by x if its order is odd."""
    powers = range(order + order % 2, order + 2 * terms, 2)
    return tuple(
        float((-1) ** (k // 2) * Fraction(math.pi) ** k / ((k + 1) * math.factorial(k - order)))
        for k in powers
    )


def sinc_derivative(order: int, x: Value) -> Value:
    """Its series near 0. Beyond, x·f⁽ⁿ⁾ + n·f⁽ⁿ⁻¹⁾ is the nth derivative of sin(πx)/π."""
    if abs(x) < (0.5 if order < 3 else 1.0):
        even = horner(x * x, _sinc_series(order, SINC_TERMS[x.dtype.itemsize]))
        return x * even if order % 2 else even
    whole = rint(x)
    distance, sign = x - whole, _parity(whole)
    complement = 0.5 - abs(distance)
    wave = sign * distance * rounded(_reduced_sinc(distance))
    next_wave = sign * math.pi * complement * rounded(_reduced_sinc(complement))
    inverse = 1.0 / x
    derivative = wave * inverse
    for n in tuple(range(1, order + 1)):
        wave, next_wave = next_wave, -(math.pi**2) * wave
        derivative = fma(derivative, -n, wave) * inverse
    return derivative


def logit(x: Value) -> Value:
    """log(x/(1 − x)), with that quotient in two floats. Beside 1/2 it is 2·atanh(2x − 1).

    Worst error: float32 0.80 ULP at 0.5593425; float64 0.71 ULP at 0.4181251285060744.
    """
    if rare(~((x >= FORMATS[x.dtype].smallest_normal) & (x < 1))):
        if (x > 0) & (x < 1):
            return rounded(log_of_any(x))
        return where(x == 0, -INF, where(x == 1, x * INF, NAN))
    if rare(abs(x - 0.5) < NEAR_HALF):
        t = fma(x, 4.0, -2.0)
        return fma(t * t * t, fma(t * t, 1 / 80, 1 / 12), t)
    rest = fast_two_sum(1.0, -x)
    inverse = bounded_div(1.0, rest.high)
    odds = x * inverse
    odds_low = fma(-odds, rest.low, fma(-odds, rest.high, x)) * inverse
    return rounded(log_of_sum(TwoFloat(odds, odds_low)))


def logaddexp2(a: Value, b: Value) -> Value:
    """log₂(2^a + 2^b) = max + log(1 + 2^(min − max))/ln 2, with that difference in two floats.

    The two terms can cancel, so the ULP is that of the result or of max, whichever is larger.
    Worst error: float32 2.69 ULP at (-0.12383116, -2.57568);
    float64 1.66 ULP at (1.0000173084795988e-06, -16.98793821707065).
    """
    larger = a if a > b else b
    gap, gap_low = two_sum(b if a > b else a, -larger)
    # The low part is NaN if the difference overflows or an operand is infinite.
    if rare((gap_low != gap_low) | (gap == 0)):
        return a + 1.0 if a == b else where(gap == gap, larger, NAN)
    f = exp2(gap)
    high, low = multiply(log1p_of(f), constant(EXPONENTIAL[a.dtype].inverse_ln2, a.dtype))
    # The low part counts through the derivative f/(1 + f), for which f·(1 − f/2) is near enough.
    return (larger + high) + fma(gap_low, fma(-0.5 * f, f, f), low)
