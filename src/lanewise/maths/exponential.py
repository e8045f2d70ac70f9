"""exp, exp2 and expm1 of real numbers."""

from lanewise.frontend.intrinsics import cast, fma, maximum, minimum, rare
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.exponential_core import (
    curvature,
    exp_reduced,
    normal_limit,
    reduce,
    round_to_power,
    scale_or_saturate,
    split_exp,
    underflow_limit,
)
from lanewise.maths.floats import FORMATS, exact_power_of_two, scale
from lanewise.maths.polynomial import shallow_horner


def exp(x: Value) -> Value:
    """e^x = 2^n·(1 + r + r²·P(r)), where r = x − n·ln 2.

    Worst error: float32 0.90 ULP at 26.722153; float64 0.91 ULP at -708.746528707297.
    """
    significand, power, n = split_exp(x)
    if rare(abs(x) > normal_limit(x.dtype)):
        if x < -underflow_limit(x.dtype):  # As under a mask. A leading 0 needs no call.
            return cast(0.0, x.dtype)
        return scale_or_saturate(significand, n, x)
    return significand * power


def exp2(x: Value) -> Value:
    """2^x = 2^n·(1 + f·P(f)), where f = x − n. Exact for whole numbers.

    Worst error: float32 0.88 ULP at -126.4965; float64 0.90 ULP at -1022.4927948626905.
    """
    normal_exponents = FORMATS[x.dtype].bias - 1
    if rare(abs(x) > normal_exponents):
        saturated = 2 * normal_exponents  # The result is 0 or inf well before this.
        significand, n, _ = _exp2_parts(minimum(maximum(x, -saturated), saturated))
        return scale(significand, n)
    significand, _, power = _exp2_parts(x)
    return significand * power


def _exp2_parts(x: Value) -> tuple[Value, Value, Value]:
    n, power, _ = round_to_power(x, 1)
    f = x - n
    return shallow_horner(f, (1.0, *EXPONENTIAL[x.dtype].exp2), 3), n, power


def expm1(x: Value) -> Value:
    """e^x − 1 = (2^n − 1 + 2^n·r) + 2^n·r²·P(r), with the first sum held in two floats.

    Worst error: float32 0.86 ULP at 0.35343105; float64 0.87 ULP at 0.34829337090928575.
    """
    precision = FORMATS[x.dtype].fraction_bits + 1
    exact_limit = precision * EXPONENTIAL[x.dtype].ln2[0]  # Up to here 2^n − 1 is exact.
    if rare(x > exact_limit):
        return _expm1_large(x)
    minus_one_limit = -2 * exact_limit  # The result has rounded to −1 well before this.
    reduction = reduce(maximum(x, minus_one_limit))
    power, r, correction = reduction.power, reduction.r, reduction.correction
    # The correction counts through the derivative e^r, for which 1 + r + r²/2 is near enough.
    tail = fma(r * r, curvature(r), fma(correction, fma(r * r, 0.5, r), correction))
    # The low part is kept negated, and subtracted, so that −0 gives −0.
    deficit = 1.0 - power
    high = fma(power, r, -deficit)
    excess = fma(-power, r, high + deficit)
    return high - fma(-power, tail, excess)


def _expm1_large(x: Value) -> Value:
    reduction = reduce(x)
    high, low = exp_reduced(reduction)
    negligible = 2.0 * FORMATS[x.dtype].fraction_bits  # From this n on, the 1 changes nothing.
    one = exact_power_of_two(-minimum(reduction.n, negligible))
    return scale_or_saturate(high + (low - one), reduction.n, x)
