"""Hurwitz's zeta function Σ (q + k)^−s: a few terms, and then the Euler–Maclaurin formula."""

import math

from lanewise.frontend.intrinsics import cast, ceil, floor, fma, isinf, minimum, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths import logarithm_core
from lanewise.maths.asymptotic import times_exp
from lanewise.maths.coefficients.polygamma import BERNOULLI_RATIOS
from lanewise.maths.floats import FORMATS, INF, NAN
from lanewise.maths.logarithm import log
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import TwoFloat, fast_two_sum, multiply_float, two_sum

# The series is poor only where q is small beside s, and there the direct terms outweigh it, so
# these counts hold for all arguments.
DIRECT_TERMS = {FLOAT32: 3, FLOAT64: 8}
SERIES_TERMS = {FLOAT32: 7, FLOAT64: 10}
# Where s over the series' base exceeds this, the series is negligible, and must only stay finite.
STEEPEST = 16.0


def zeta(s: Value, q: Value) -> Value:
    """ζ(s, q) for s > 1, with each base and each logarithm in two floats.

    Worst error: float32 2.54 ULP at (1.1255032, 1.8141999);
    float64 3.41 ULP at (6.3622058144822535, 98516260953554.05).

    For q < 0 the terms with negative bases are the difference of two more such sums.
    """
    if rare(~((s > 1.0) & (q > 0) & (q < INF))):
        if (s < 1.0) | (s != s) | (q != q):
            return cast(NAN, s.dtype)
        if (s == 1.0) | (q == floor(q)):
            return where((s > 1.0) & (q == INF), 0.0, cast(INF, s.dtype))
        return _reflected(s, q) if s == floor(s) else cast(NAN, s.dtype)
    return _sum(s, q)


def zeta_slope(order: int, s: Value, q: Value) -> Value:
    """The derivative of that order by s, which exists only for q > 0, and is 0 elsewhere."""
    value = cast(_derivative(order, cast(s, FLOAT64), cast(q, FLOAT64)), s.dtype)
    return where(s >= 1.0, where((q <= 0) | (q == INF), 0.0, value), NAN)


def continued_zeta(order: int, s: Value) -> Value:
    """Riemann's function or a derivative, for s > −1. Below 1 the sum loses five bits."""
    wide, one = cast(s, FLOAT64), cast(1.0, FLOAT64)
    return cast(_derivative(order, wide, one) if order else _sum(wide, one), s.dtype)


def _sum(s: Value, q: Value, q_low: Value | None = None) -> Value:
    """The sum for a positive finite q, or q + q_low."""
    s = minimum(s, FORMATS[s.dtype].largest)

    def base(k: Value) -> TwoFloat:
        high, low = two_sum(k, q)
        return TwoFloat(high, low if q_low is None else low + q_low)

    # The first iteration finds the series' leading power, so that the code has just one power.
    # The others add the direct terms, from the least to the greatest.
    last = DIRECT_TERMS[s.dtype]
    k, exponent, total = cast(last, s.dtype), 1.0 - s, cast(0.0, s.dtype)
    factor = _series(s, 1.0 / (q + last))
    while k >= 0:
        total = fma(_power(base(k), exponent), factor, total)
        k, exponent, factor = k - 1.0, -s, cast(1.0, s.dtype)
    return total


def _series(s: Value, inverse: Value) -> Value:
    """a^(s − 1)·ζ(s, a) by the Euler–Maclaurin formula, given 1/a."""
    ratio = minimum(s * inverse, STEEPEST)
    terms = SERIES_TERMS[s.dtype]
    total = cast(BERNOULLI_RATIOS[terms - 1], s.dtype)
    for k in reversed(range(1, terms)):
        step = fma(inverse, 2 * k - 1, ratio) * fma(inverse, 2 * k, ratio)
        total = fma(total, step, BERNOULLI_RATIOS[k - 1])
    return fma(inverse, fma(ratio, total, 0.5), 1.0 / (s - 1.0))


def _power(base: TwoFloat, exponent: Value) -> Value:
    """base^exponent, for a positive finite base and a finite exponent."""
    if rare(base.high < FORMATS[exponent.dtype].smallest_normal):
        f, doublings = logarithm_core.reduce_any(base.high)
    else:
        f, doublings = logarithm_core.reduce(base.high)
    high, low = logarithm_core.long_log(f, doublings)
    high, low = multiply_float(fast_two_sum(high, low + base.low / base.high), exponent)
    return times_exp(cast(1.0, exponent.dtype), high, low)


def _reflected(s: Value, q: Value) -> Value:
    """ζ(s, q) for a whole s and a negative q that is not whole."""
    above, below, beyond = two_sum(-floor(q), q), ceil(q) - q, two_sum(1.0, -q)
    positive, negative = _sum(s, *above), _sum(s, below)
    if floor(0.5 * s) == 0.5 * s:
        return positive + (negative - _sum(s, *beyond))
    if isinf(positive) & isinf(negative) & (below != 0.5):
        return (below - 0.5) * INF
    return where(below == 0.5, 0.0, positive - negative) + _sum(s, *beyond)


def _derivative(order: int, s: Value, q: Value) -> Value:
    """The derivative of `_sum` by s, in float64. Each power gains a factor of −log(base)."""
    s = minimum(s, FORMATS[FLOAT64].largest)
    last = DIRECT_TERMS[FLOAT64]
    log_last = log(q + last)
    factor = horner(-log_last, _series_derivatives(order, s, 1.0 / (q + last)))
    k, exponent, total = cast(last, FLOAT64), 1.0 - s, cast(0.0, FLOAT64)
    while k >= 0:
        base = two_sum(k, q)
        if k < last:
            factor = (-log(base.high) - base.low / base.high) ** order
        total = fma(_power(base, exponent), factor, total)
        k, exponent = k - 1.0, -s
    return total


def _series_derivatives(order: int, s: Value, inverse: Value) -> list[Value]:
    """The derivatives of `_series` by s, highest first, each times its binomial coefficient."""
    ratio = minimum(s * inverse, STEEPEST)

    def times(taylor: list[Value], offset: int) -> list[Value]:
        """Multiplies a Taylor series about s by (s + offset)/a."""
        factor = fma(inverse, offset, ratio)
        return [c * factor + (taylor[j - 1] * inverse if j else 0) for j, c in enumerate(taylor)]

    taylor = [cast(0.0, FLOAT64) for _ in range(order + 1)]
    for k in reversed(range(SERIES_TERMS[FLOAT64])):
        taylor = times([taylor[0] + BERNOULLI_RATIOS[k], *taylor[1:]], 2 * k)
        taylor = times(taylor, 2 * k - 1) if k else [taylor[0] + 0.5, *taylor[1:]]
    pole = -1.0 / (s - 1.0)
    return [
        math.perm(order, j) * (inverse * taylor[j] - pole ** (j + 1))
        for j in reversed(range(order + 1))
    ]
