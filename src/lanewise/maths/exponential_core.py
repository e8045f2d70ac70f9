"""The steps of e^x = 2^n·e^r, for every function that is built on the exponential.

    reduction = reduce(x)
    significand = exp_reduced(reduction)     # e^r, in two floats
    rounded(significand) * reduction.power   # e^x, for |x| ≤ normal_limit(x.dtype)
    scale(rounded(significand), reduction.n) # e^x, for |x| ≤ saturation_limit(x.dtype)

Nothing here tests its argument: beyond the saturation limit the results mean nothing.
"""

import math
from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, from_bits, to_bits, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.floats import FORMATS, INF, scale
from lanewise.maths.polynomial import shallow_horner
from lanewise.maths.twofloat import TwoFloat, fast_two_fma, fast_two_sum


class Reduced(NamedTuple):
    """x = n·ln 2 + r + correction. A field that is not used costs nothing."""

    n: Value  # A whole number, as a float.
    power: Value  # 2^n, if that is a normal number.
    inverse_power: Value  # 2^-n, if that is a normal number.
    r: Value  # Exact, and at most ln(2)/2 in size.
    correction: Value  # About an ULP of x at most.


def normal_limit(dtype: DType) -> float:
    """Up to this |x|, both 2^n and 2^-n are normal: 87 in float32 and 708 in float64."""
    return float(math.floor((FORMATS[dtype].bias - 1) * EXPONENTIAL[dtype].ln2[0]))


def underflow_limit(dtype: DType) -> float:
    """Beyond this x, e^-x rounds to 0: 104 in float32 and 746 in float64."""
    format = FORMATS[dtype]
    return float(math.ceil((format.bias + format.fraction_bits) * EXPONENTIAL[dtype].ln2[0]))


def saturation_limit(dtype: DType) -> float:
    """Beyond this |x|, e^x is out of range even after a factor of 2^±30: 130 and 1062."""
    return 1.5 * normal_limit(dtype)


def round_to_power(x: Value, factor: float) -> tuple[Value, Value, Value]:
    """n, 2^n and 2^-n for the integer n that is nearest to x·factor."""
    format = FORMATS[x.dtype]
    # The sum's low bits hold n with the exponent's bias already added.
    rounder = format.rounder + format.bias
    shifted = x + rounder if factor == 1 else fma(x, factor, rounder)
    field = to_bits(shifted) << format.fraction_bits
    inverse_field = (2 * format.bias << format.fraction_bits) - field
    return shifted - rounder, from_bits(field), from_bits(inverse_field)


def reduce(x: Value, low: Value | None = None) -> Reduced:
    """Cody and Waite's reduction of x, or of x + low for a low part of a few ULP."""
    constants = EXPONENTIAL[x.dtype]
    n, power, inverse_power = round_to_power(x, constants.inverse_ln2[0])
    ln2_high, ln2_low = constants.ln2
    correction = n * -ln2_low if low is None else fma(n, -ln2_low, low)
    return Reduced(n, power, inverse_power, fma(n, -ln2_high, x), correction)


def rounded_remainder(reduction: Reduced) -> Value:
    """r + correction in one operation, for a reduction that was given no low part."""
    return fma(reduction.n, -EXPONENTIAL[reduction.r.dtype].ln2[1], reduction.r)


def secant_slope(r: Value) -> Value:
    """(e^r − 1)/r for a reduced r, so that `fma(r, slope, 1)` is e^r within 0.75 ULP."""
    return shallow_horner(r, (1.0, *EXPONENTIAL[r.dtype].exp))


def split_exp(x: Value) -> tuple[Value, Value, Value]:
    """(E, 2^n, n) with e^x = E·2^n, where E is one float."""
    reduction = reduce(x)
    r = rounded_remainder(reduction)
    return fma(r, secant_slope(r), 1.0), reduction.power, reduction.n


def curvature(r: Value) -> Value:
    """(e^r − 1 − r)/r² for a reduced r."""
    return shallow_horner(r, EXPONENTIAL[r.dtype].expm1)


def expm1_reduced(reduction: Reduced) -> TwoFloat:
    """e^(r + correction) − 1, with an absolute error below 0.07 ULP of 1."""
    r, correction = reduction.r, reduction.correction
    high, low = fast_two_fma(r * r, curvature(r), r)
    return TwoFloat(high, low + fma(correction, high, correction))


def exp_reduced(reduction: Reduced) -> TwoFloat:
    """e^(r + correction), between 0.7 and 1.42, with a relative error below 0.1 ULP of 1.

    The low part carries the correction, so it can be as large as an ULP of x.
    """
    excess = expm1_reduced(reduction)
    high, low = fast_two_sum(1.0, excess.high)
    return TwoFloat(high, low + excess.low)


def scale_or_saturate(significand: Value, n: Value, x: Value) -> Value:
    """significand·2^n, where n came from reducing x, or 0 or inf where x is far out of range."""
    if abs(x) > saturation_limit(x.dtype):
        return where(x > 0, INF, cast(0.0, x.dtype))
    return scale(significand, n)
