"""sigmoid, silu, softplus, logaddexp and xlogy of real numbers."""

from lanewise.frontend.intrinsics import bounded_div, cast, fma, isinf, maximum, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.exponential import exp
from lanewise.maths.exponential_core import (
    exp_reduced,
    normal_limit,
    reduce,
    rounded_remainder,
    scale_or_saturate,
    secant_slope,
)
from lanewise.maths.floats import FORMATS, INF, exact_power_of_two, is_not_positive_normal
from lanewise.maths.logarithm import log_at_edge
from lanewise.maths.logarithm_core import log_of, log_of_any, tail_factors
from lanewise.maths.twofloat import rounded, two_sum

MODERATE = 69.0  # Up to this |x|, e^x lies between 2^-100 and 2^100.


def sigmoid(x: Value) -> Value:
    """1/(1 + e^-x) = 2^n/(2^n + e^-r), where r = x − n·ln 2; e^-r is never rounded on its own.

    Worst error: float32 2.00 ULP at -0.0003449918; float64 2.00 ULP at 12.821367176140031.
    """
    reduction = reduce(x)
    minus_r = -rounded_remainder(reduction)
    slope = secant_slope(minus_r)
    if rare(is_extreme_for_sigmoid(x)):
        lower_tail = scale_or_saturate(1.0 / fma(minus_r, slope, 1.0), reduction.n, x)
        return where(x > 0, 1.0, lower_tail)
    return bounded_div(reduction.power, 1.0 + fma(minus_r, slope, reduction.power))


def is_extreme_for_sigmoid(x: Value) -> Value:
    return abs(x) > (MODERATE if x.dtype is FLOAT32 else normal_limit(x.dtype))


def is_extreme_for_silu(x: Value) -> Value:
    """Below the first limit 1 + 2^n is not exact; above the second x·2^n could overflow."""
    lower = -(FORMATS[x.dtype].fraction_bits + 0.49) * EXPONENTIAL[x.dtype].ln2[0]
    return (x < lower) | (x > 0.9 * normal_limit(x.dtype))


def silu(x: Value) -> Value:
    """x/(1 + e^-x) = x·2^n/(2^n + e^-r), with one rounding in the divisor and none above it.

    Worst error: float32 1.64 ULP at -5.1187854; float64 1.64 ULP at -21.105710558107795.
    """
    if rare(is_extreme_for_silu(x)):
        return x if x > 0 else _silu_lower_tail(x)
    reduction = reduce(x)
    minus_r = -rounded_remainder(reduction)
    divisor = fma(minus_r, secant_slope(minus_r), 1.0 + reduction.power)
    # Where x is tiny the divisor is 2, so `bounded_div` takes it.
    return bounded_div(x * reduction.power, divisor)


def _silu_lower_tail(x: Value) -> Value:
    """x·e^x·(1 − e^x), scaled last, since e^x underflows before the product does."""
    reduction = reduce(x)
    high, low = exp_reduced(reduction)
    negligible = -2.0 * FORMATS[x.dtype].fraction_bits  # From this n down, 1 − e^x is 1.
    low = fma(-high * high, exact_power_of_two(maximum(reduction.n, negligible)), low)
    return -scale_or_saturate(fma(-x, high, -x * low), reduction.n, x)


def softplus(x: Value) -> Value:
    """log(1 + e^x) = max(x, 0) + log(1 + e^-|x|), with one series for the whole of (0, 1].

    Worst error: float32 1.87 ULP at -0.43889445; float64 1.93 ULP at -0.4408490461347032.
    """
    return _add_log1p(where(x > 0, x, 0.0), exp(-abs(x)))


def logaddexp(a: Value, b: Value) -> Value:
    """log(e^a + e^b) = max + log(1 + e^(min − max)), with that difference in two floats.

    The two terms can cancel, so the ULP is that of the result or of max, whichever is larger.
    Worst error: float32 2.98 ULP at (-0.2259115, -0.7663423);
    float64 3.16 ULP at (-0.22357861441358223, -0.7606608848484293).
    """
    larger = a if a > b else b
    smaller = b if a > b else a
    gap, gap_low = two_sum(smaller, -larger)
    reduction = reduce(gap, gap_low)
    significand = rounded(exp_reduced(reduction))
    if rare(~(gap >= -normal_limit(a.dtype))):
        # Equal infinities have no difference.
        return a if a == b else larger + scale_or_saturate(significand, reduction.n, gap)
    return _add_log1p(larger, significand * reduction.power)


def _add_log1p(addend: Value, f: Value) -> Value:
    """addend + log(1 + f), for 0 ≤ f ≤ 1."""
    series = LOGARITHM[f.dtype].unit_series
    # Near 1 the even and the odd terms would cancel, so all go by Horner's rule.
    a, b = tail_factors(f, series, leading=len(series))
    return f + fma(a, b, addend)


def xlogy(x: Value, y: Value) -> Value:
    """x·log y with the logarithm in two floats, and 0 where x is 0 and y is not NaN.

    Worst error: float32 1.28 ULP at (7.0630185e-38, 1.3926295);
    float64 1.28 ULP at (1.4505957701691168e-307, 1.3345744046902548).
    """
    if (x == 0) & (y == y):
        return cast(0.0, x.dtype)
    if rare(is_not_positive_normal(y) | isinf(x)):
        if ~((y > 0) & (y < INF)):
            return x * log_at_edge(y)
        high, low = log_of_any(y)
        return x * high if isinf(x) else fma(x, high, x * low)
    high, low = log_of(y)
    return fma(x, high, x * low)
