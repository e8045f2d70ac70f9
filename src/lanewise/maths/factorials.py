"""The gamma function itself, the beta function and binomial coefficients.

Each is the exponential of a logarithm that `stirling.py` gives in two floats. Negative arguments
are reflected, on the rare path.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    fma,
    isinf,
    isnan,
    maximum,
    minimum,
    rare,
    rint,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.exponential_core import exp_reduced, reduce
from lanewise.maths.floats import FORMATS, INF, NAN, split_any_exponent
from lanewise.maths.logarithm import log1p
from lanewise.maths.logarithm_core import log_of_sum, long_log, reduce_any
from lanewise.maths.logarithm_core import reduce as reduce_normal
from lanewise.maths.reflection import cotangent, sine_magnitude
from lanewise.maths.stirling import (
    digamma_excess,
    exp_times,
    long_log_of,
    remainder,
    trigamma_excess,
)
from lanewise.maths.twofloat import (
    TwoFloat,
    add,
    divided,
    exact,
    fast_two_sum,
    multiply,
    multiply_float,
    negated,
    normalised,
    rounded,
    scaled,
    two_sum,
)

# Up to here gamma and its power of two are finite.
_USUAL_GAMMA = {FLOAT32: 34.5, FLOAT64: 171.0}
# By here gamma has overflowed, and has underflowed at every negative float.
_SATURATED_GAMMA = {FLOAT32: 48.0, FLOAT64: 200.0}
# Beyond this log B is proportional to its arguments, whose sum or products could overflow.
_HUGE = {FLOAT32: 2.0**100, FLOAT64: 2.0**900}
_SHRINKING = 2.0**-16


class Signed(NamedTuple):
    """The number sign·e^log."""

    log: TwoFloat
    sign: Value


def gamma(x: Value) -> Value:
    """Γ(x) = e^L, with L from Stirling's formula in two floats. Exact where a factorial is a float.

    Worst error: float32 1.74 ULP at -3.6814997; float64 1.96 ULP at -170.44784915082465.
    """
    if rare(~((x >= 2 * FORMATS[x.dtype].smallest_normal) & (x <= _USUAL_GAMMA[x.dtype]))):
        return _unusual_gamma(x)
    high, low = _log_gamma(x, long_log(*reduce_normal(x)))
    reduction = reduce(*two_sum(high, low))
    return rounded(exp_reduced(reduction)) * reduction.power


def _log_gamma(x: Value, log: TwoFloat) -> TwoFloat:
    """log Γ(x) for a positive x, given log x."""
    rest = remainder(x)
    linear = fast_two_sum(-x, rest.high)
    power = multiply_float(log, where(x < 1.0, -1.0, x - 0.5))
    return add(power, TwoFloat(linear.high, linear.low + rest.low))


def _unusual_gamma(x: Value) -> Value:
    """Γ(x) for any x. Below 0 it is π/(sin(πx)·Γ(1 − x))."""
    size = minimum(abs(x), _SATURATED_GAMMA[x.dtype])
    log = long_log(*reduce_any(size))
    log_gamma = _log_gamma(size, log)
    if ~(size >= FORMATS[x.dtype].epsilon ** 2):
        return 1.0 / x
    if (x < 0) & (x == rint(x)):
        return cast(NAN, x.dtype)
    exponent = log_gamma if x > 0 else negated(add(log_gamma, log))
    sine = _sine(exact(x))
    magnitude = exp_times(exponent, exact(1.0 / abs(sine) if x < 0 else cast(1.0, x.dtype)))
    return -magnitude if (x < 0) & (sine < 0) else magnitude


def _is_odd(whole: Value) -> Value:
    return rint(0.5 * whole) != 0.5 * whole


def _sine(z: TwoFloat) -> Value:
    """sin(πz)/π."""
    distance = cast(z.high - rint(z.high), FLOAT64) + cast(z.low - rint(z.low), FLOAT64)
    size = cast(sine_magnitude(distance), z.high.dtype)
    return -size if _is_odd(rint(z.high)) ^ _is_odd(rint(z.low)) ^ (distance < 0) else size


def beta(a: Value, b: Value) -> Value:
    """Γ(a)·Γ(b)/Γ(a + b), as the exponential of `betaln` in two floats.

    Worst error: float32 2.20 ULP at (-0.33175772, -0.0002467294);
    float64 2.06 ULP at (-0.00027281202761735777, -0.009961682225300552).
    """
    log, sign = _beta(a, b)
    return sign * exp_times(log, exact(cast(1.0, a.dtype)))


def betaln(a: Value, b: Value) -> Value:
    """log|B(a, b)| from three logarithms in two floats, so that the large terms never cancel.

    It passes through 0, so the ULP is that of the result or of 1, whichever is larger.
    Worst error: float32 1.18 ULP at (-2.9990122, 1.9622717);
    float64 1.42 ULP at (1.9769835956756463, -2.4675192057823825).
    """
    return rounded(_beta(a, b).log)


def binom(n: Value, k: Value) -> Value:
    """1/((n + 1)·B(k + 1, n − k + 1)), rounded to a whole number if n and k are whole.

    Worst error: float32 1.92 ULP at (-9.010995, 25.969078);
    float64 2.31 ULP at (-8.612384383305255, -0.000965207882994895).
    """
    high, low = add(two_sum(n, -k), exact(cast(1.0, n.dtype)))
    # Two floats cannot always hold n − k + 1, but they do hold n − k, which gives its sine.
    rest, sine = two_sum(high, low), -_sine(two_sum(n, -k))
    log, sign = _gamma_quotient(two_sum(1.0, k), rest, two_sum(2.0, n), sine)
    count = two_sum(1.0, n)
    log = add(log, long_log_of(_magnitude(count))) if abs(log.high) < INF else log
    size = exp_times(negated(log), exact(cast(1.0, n.dtype)))
    if rare(~((n >= 0) & (n < INF) & (k >= 0) & (k <= n))):
        if ((n < 0) & (n == rint(n))) | isinf(k) | isnan(n + k):
            return cast(NAN, n.dtype)
        if n == INF:
            return where(k > 0, n, cast(k == 0, n.dtype))
        size = -(sign * size) if n < -1.0 else sign * size
        return where(log.high == INF, 0.0, where((k == 0) | (k == n), 1.0, size))
    return rint(size) if (k == rint(k)) & ((n == rint(n)) | (k == 0)) else size


def digamma_rise(z: Value, step: Value) -> Value:
    """ψ(z + step) − ψ(z), without the cancellation of the logarithms at a large z."""
    start, change = cast(z, FLOAT64), cast(step, FLOAT64)
    end = start + change
    before, after = maximum(abs(start), 1.0), maximum(abs(end), 1.0)
    growth = change if minimum(start, end) >= 1.0 else after - before
    logs = copysign(log1p(abs(growth) / minimum(before, after)), growth)
    if rare(~((minimum(start, end) > 0) & (end < INF))):
        cancel = (start < 0) & (end <= 0) & (start == rint(start)) & (change == rint(change))
        poles = where(cancel & (change > 0), 0.0, _pole_term(start) - _pole_term(end))
    else:
        poles = change / end / start
    share = abs(change) / before
    if rare((share * share * abs(change) < FORMATS[FLOAT64].epsilon) & (minimum(start, end) > 0)):
        # So short a step loses less by the midpoint rule than by the difference.
        middle = fma(0.5, change, start)
        return cast(
            fma(change, trigamma_excess(middle) + 1.0 / maximum(middle, 1.0), poles), z.dtype
        )
    return cast(logs + ((digamma_excess(abs(end)) - digamma_excess(abs(start))) + poles), z.dtype)


def _pole_term(z: Value) -> Value:
    """ψ(1 + |z|) − ψ(z)."""
    return 1.0 / z if z > -FORMATS[FLOAT64].epsilon else rounded(cotangent(z))


def _beta(a: Value, b: Value) -> Signed:
    sign = cast(1.0, a.dtype)
    low, high = (a, b) if a < b else (b, a)
    first, total = exact(low), two_sum(a, b)
    if rare((total.high <= 0) & (high > 0) & (low == rint(low)) & (high == rint(high))):
        # The poles of Γ(low) and Γ(a + b) cancel, and leave ±B(1 − a − b, high).
        first, total = two_sum(1.0 - total.low, -total.high), two_sum(1.0, -low)
        sign = -sign if _is_odd(high) else sign
    quotient = _gamma_quotient(first, exact(high), total, _sine(exact(high)))
    if rare(~((low > -INF) & (high < INF))):
        if not (high == INF and abs(low) < INF):
            return Signed(exact(cast(NAN, a.dtype)), cast(NAN, a.dtype))
        sign = -sign if (low < 0) & (_sine(exact(low)) < 0) & (low != rint(low)) else sign
        return Signed(exact(where(low > 0, -high, high)), sign)
    return Signed(quotient.log, sign * quotient.sign)


def _magnitude(z: TwoFloat) -> TwoFloat:
    return negated(z) if z.high < 0 else z


def _gamma_quotient(p: TwoFloat, q: TwoFloat, total: TwoFloat, sine_of_q: Value) -> Signed:
    """Γ(p)·Γ(q)/Γ(total), where the total is p + q, for finite and normalised p and q.

    Of the three magnitudes, one is the sum of the others. So reflection turns any such quotient
    into the beta function of the two smaller ones, or its reciprocal, times some sines.
    """
    low, high = (p, q) if p.high < q.high else (q, p)
    small, large = low, high
    is_reflected, is_inverted = rare(low.high <= 0), (high.high <= 0) | (total.high > 0)
    if is_reflected:
        first = negated(low) if is_inverted else high
        second = _magnitude(high) if high.high <= 0 else _magnitude(total)
        small, large = (first, second) if first.high < second.high else (second, first)
    log = _log_beta(small, large)
    if is_reflected:
        divisors = _divisor(p, _sine(p)), _divisor(q, sine_of_q), _divisor(total, _sine(total))
        return _reflected(negated(log) if is_inverted else log, divisors)
    return Signed(log, cast(1.0, p.high.dtype))


def _log_beta(p: TwoFloat, q: TwoFloat) -> TwoFloat:
    """log B(p, q) for 0 < p ≤ q, from log Γ(z) = weight(z)·log z − z + remainder(z)."""
    dtype = p.high.dtype
    shrinking = where(p.high > _HUGE[dtype], _SHRINKING, cast(1.0, dtype))
    p, q = scaled(p, shrinking), scaled(q, shrinking)
    total = normalised(add(q, p))
    weight = _weight(total)
    # The total's logarithm is that of q plus log(1 + p/q).
    share = _share(p, q)
    if share.high < FORMATS[dtype].epsilon ** 3 and q.high > 1 / FORMATS[dtype].epsilon ** 2:
        growth = p
    else:
        growth = multiply(weight, _long_log1p(share))
    excess = p if q.high >= 1.0 else add(weight, exact(cast(1.0, dtype)))
    powers = add(multiply(_weight(p), long_log_of(p)), negated(multiply(excess, long_log_of(q))))
    remainders = add(add(remainder(*p), remainder(*q)), negated(remainder(*total)))
    high, low = add(add(powers, negated(growth)), remainders)
    high, low = two_sum(high, low)
    if rare(shrinking < 1.0):
        return exact(high * (1 / _SHRINKING))
    return TwoFloat(high, low)


def _share(p: TwoFloat, q: TwoFloat) -> TwoFloat:
    """p/q, scaled so that the division's residual cannot underflow."""
    lift = where(q.high < 1.0, _HUGE[p.high.dtype], cast(1.0, p.high.dtype))
    return divided(scaled(p, lift), scaled(q, lift))


def _weight(z: TwoFloat) -> TwoFloat:
    if z.high < 1.0:
        return exact(cast(-1.0, z.high.dtype))
    high, low = fast_two_sum(z.high, cast(-0.5, z.high.dtype))
    return TwoFloat(high, low + z.low)


def _long_log1p(f: TwoFloat) -> TwoFloat:
    """log(1 + f) for 0 ≤ f ≤ 1, to 12 bits more than the dtype holds."""
    halved = f.high > 0.4140625
    half = fast_two_sum(-0.5, 0.5 * f.high)
    reduced = TwoFloat(half.high, fma(0.5, f.low, half.low)) if halved else f
    high, low = long_log(reduced.high, cast(halved, f.high.dtype))
    return TwoFloat(high, low + reduced.low / (1.0 + reduced.high))


def _reflected(log: TwoFloat, divisors: Sequence[tuple[TwoFloat, Value]]) -> Signed:
    """e^log, divided by the first two of the divisors and multiplied by the third."""
    dtype = log.high.dtype
    (first, a), (second, b), (third, c) = divisors
    divisor = divided(multiply(first, second), third)
    if (first.high == 0) | (second.high == 0):
        return Signed(exact(cast(INF, dtype)), cast(1.0, dtype))
    if third.high == 0:
        return Signed(exact(cast(-INF, dtype)), cast(1.0, dtype))
    sign = where(divisor.high < 0, -1.0, cast(1.0, dtype))
    if isinf(log.high):
        return Signed(log, sign)
    log_divisor = log_of_sum(_magnitude(divisor), a + b - c)
    return Signed(add(log, negated(log_divisor)), sign)


def _divisor(z: TwoFloat, sine: Value) -> tuple[TwoFloat, Value]:
    """(m, e) with Γ(z)·Γ(−z) = 1/(m·2^e) for z ≤ 0, where m is 0 at a pole. Above 0 it is 1."""
    dtype = z.high.dtype
    if z.high > 0:
        return exact(cast(1.0, dtype)), cast(0.0, dtype)
    size, size_exponent = split_any_exponent(-z.high)
    height, height_exponent = split_any_exponent(abs(sine))
    product = multiply_float(
        TwoFloat(size, size * (z.low / z.high)), -height if sine < 0 else height
    )
    return (exact(cast(0.0, dtype)) if sine == 0 else product), size_exponent + height_exponent
