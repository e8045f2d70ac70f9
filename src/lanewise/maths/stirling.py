"""Stirling's formula with its remainder, for products and quotients of gamma functions.

    log Γ(1 + z) = (z + 1/2)·log max(z, 1) − z + remainder(z)

The remainder lies between 0 and 1 for every z ≥ 0. So the large terms of several gamma functions
can be cancelled on paper, and what is left is carried in two floats into one exponential.
"""

from lanewise.frontend.intrinsics import cast, fma, maximum, where
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.gamma import DIGAMMA, TRIGAMMA
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.coefficients.stirling import STIRLING
from lanewise.maths.exponential_core import exp_reduced, reduce, saturation_limit
from lanewise.maths.floats import INF, scale
from lanewise.maths.logarithm_core import log_of, long_log, reduce_any, tail_factors
from lanewise.maths.polynomial import shallow_horner
from lanewise.maths.twofloat import TwoFloat, exact, multiply, rounded, two_product, two_sum


def long_log_of(x: TwoFloat) -> TwoFloat:
    """log x to 12 bits more than the dtype holds, for a positive x that may be subnormal."""
    high, low = long_log(*reduce_any(x.high))
    return TwoFloat(high, low + x.low / x.high)


def log1p_excess(f: Value) -> Value:
    """log(1 + f) − f, with a small relative error, for −0.3 ≤ f ≤ 1 in float64."""
    a, b = tail_factors(f, LOGARITHM[f.dtype].unit_series)
    return a * b


def exp_parts(log: TwoFloat, factor: TwoFloat) -> tuple[TwoFloat, Value]:
    """(m, n) with factor·e^log = m·2^n, for a logarithm of any size that is not NaN."""
    high, low = two_sum(log.high, log.low)
    reduction = reduce(high, low)
    if not abs(high) < saturation_limit(high.dtype):
        return exact(where(log.high > 0, INF, cast(0.0, high.dtype))), cast(0.0, high.dtype)
    return multiply(exp_reduced(reduction), factor), reduction.n


def exp_times(log: TwoFloat, factor: TwoFloat) -> Value:
    """factor·e^log, rounded once."""
    significand, n = exp_parts(log, factor)
    return scale(rounded(significand), n)


def small_log_factorial(z: Value) -> Value:
    """log Γ(1 + z) for 0 ≤ z ≤ 1, with a small relative error."""
    high, low = two_product(z, z)
    zeros = (high - z) + low
    return fma(zeros, shallow_horner(z - 0.5, STIRLING[z.dtype].near), 0.5 * zeros)


def remainder(z: Value, z_low: Value | None = None) -> TwoFloat:
    """The remainder, within 0.15 ULP of 1. Its low part is not small: it reaches 1/8."""
    table = STIRLING[z.dtype]
    if z < 1.0:
        low = small_log_factorial(z)
        # The slope is 1 + ψ(1 + z), for which 1/2 + z is near enough.
        return TwoFloat(z, low if z_low is None else fma(z_low, 0.5 + z, low))
    inverse = 1.0 / z
    low = fma(inverse, shallow_horner(inverse - 0.5, table.far), table.offset[1])
    return TwoFloat(cast(table.offset[0], z.dtype), low)


def log_gamma_rise(z: Value, step: Value) -> Value:
    """log Γ(z + step) − log Γ(z) − step·log(z + step) in float64, for z ≥ 1 ≥ step ≥ 0.

    The error is proportional to the step, as the fitted remainder's divided difference is used.
    """
    before, after = 1.0 / z, 1.0 / (z + step)
    coefficients = STIRLING[z.dtype].far
    value, slope = cast(coefficients[-1], z.dtype), cast(0.0, z.dtype)
    for coefficient in reversed(coefficients[:-1]):
        slope = fma(slope, before - 0.5, value)
        value = fma(value, after - 0.5, coefficient)
    share = step * before
    return fma(z - 0.5, log1p_excess(share), -share * fma(after, fma(before, slope, value), 0.5))


def digamma_excess(z: Value) -> Value:
    """ψ(1 + z) − log max(z, 1) for z ≥ 0. It falls like 1/(2z), and keeps its digits."""
    table = DIGAMMA[z.dtype]
    if z < table.split:
        distance = z - table.root
        value = fma(distance, shallow_horner(distance, table.near), table.at_root[0])
        return value - rounded(log_of(maximum(z, 1.0)))
    inverse = 1.0 / z
    return inverse * fma(-inverse, shallow_horner(inverse * inverse, table.far), 0.5)


def trigamma_excess(z: Value) -> Value:
    """ψ′(1 + z) − 1/max(z, 1) for z ≥ 0. It falls like −1/(2z²), and keeps its digits."""
    table = TRIGAMMA[z.dtype]
    inverse = 1.0 / maximum(z, 1.0)
    if z < table.split:
        return (0.5 - inverse) + shallow_horner(z - table.centre, table.near)
    square = inverse * inverse
    return square * fma(inverse, shallow_horner(square, table.far), -0.5)
