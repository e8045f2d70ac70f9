"""The hyperbolic functions from one reduction by ln 2, and their inverses from log1p."""

from lanewise.frontend.intrinsics import bounded_div, copysign, fma, maximum, rare, sqrt
from lanewise.frontend.value import Value
from lanewise.maths import hyperbolic as usual
from lanewise.maths.cheap.core import FINE, ratio, remainder, saturating
from lanewise.maths.cheap.exponential import SATURATED, scaled_expm1
from lanewise.maths.cheap.logarithm import log1p_of
from lanewise.maths.coefficients.cheap import COSH, SINH, TANH
from lanewise.maths.exponential_core import normal_limit, reduce
from lanewise.maths.polynomial import horner

# Up to here x² is far from overflow, and from the end of `bounded_div`'s range.
SQUARABLE = 2.0**48


def sinh(level: int, x: Value) -> Value:
    """(S·cosh(r) + C·sinh(r))/2, where |x| = n·ln 2 + r and C, S = 2^n ± 2^-n."""
    if rare(abs(x) > normal_limit(x.dtype)):
        return usual.sinh(x)
    total, difference, even, odd = _halves(level, x)
    return copysign(0.5 * fma(total, odd, fma(difference, even, difference)), x)


def cosh(level: int, x: Value) -> Value:
    """(C·cosh(r) + S·sinh(r))/2."""
    if rare(abs(x) > normal_limit(x.dtype)):
        return usual.cosh(x)
    total, difference, even, odd = _halves(level, x)
    return 0.5 * fma(difference, odd, fma(total, even, total))


def _halves(level: int, x: Value) -> tuple[Value, Value, Value, Value]:
    """C, S, cosh(r) − 1 and sinh(r)."""
    reduction = reduce(abs(x))
    r, power, inverse = remainder(level, reduction), reduction.power, reduction.inverse_power
    z = r * r
    even = z * horner(z, COSH[x.dtype][level])
    return power + inverse, power - inverse, even, fma(r * z, horner(z, SINH[x.dtype][level]), r)


def tanh(level: int, x: Value) -> Value:
    """−m/(2 + m) with m = e^(−2|x|) − 1; at level 256, a rational function."""
    if level != FINE:
        return saturating(x, TANH[x.dtype])
    reduction = reduce(maximum(-2.0 * abs(x), SATURATED))
    # The low part of ln 2 counts only where m is near −1, and there too little to matter.
    m = scaled_expm1(level, reduction.r, reduction.power)
    return copysign(bounded_div(m, 2.0 + m), x)


def asinh(level: int, x: Value) -> Value:
    """log1p(|x| + x²/(1 + √(1 + x²)))."""
    a = abs(x)
    if rare(a > SQUARABLE):
        return usual.asinh(x)
    share = ratio(level, a, 1.0 + sqrt(fma(a, a, 1.0)))
    return copysign(log1p_of(level, fma(a, share, a)), x)


def acosh(level: int, x: Value) -> Value:
    """log1p(d + √(d² + 2d)), where d = x − 1."""
    if rare((x < 1.0) | (x > SQUARABLE)):
        return usual.acosh(x)
    d = x - 1.0
    return log1p_of(level, d + sqrt(fma(d, d, d + d)))


def atanh(level: int, x: Value) -> Value:
    """log1p(2|x|/(1 − |x|))/2."""
    a = abs(x)
    if rare(a >= 1.0):
        return usual.atanh(x)
    return copysign(0.5 * log1p_of(level, ratio(level, a + a, 1.0 - a)), x)
