"""log, log2, log10 and log1p of real numbers."""

from collections.abc import Callable

from lanewise.frontend.intrinsics import copysign, fma, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOG1P, LOGARITHM
from lanewise.maths.floats import FORMATS, INF, NAN, is_not_positive_normal
from lanewise.maths.logarithm_core import (
    add_exponent,
    log1p_of,
    log1p_reduced,
    reduce,
    reduce_any,
    short_log1p,
    tail_factors,
)
from lanewise.maths.twofloat import constant, fast_two_fma, multiply, rounded


def log(x: Value) -> Value:
    """log x = e·ln 2 + log(1 + f), where x = (1 + f)·2^e and √½ < 1 + f < √2.

    Worst error: float32 0.92 ULP at 1.5664918; float64 0.92 ULP at 1.2729154917934695.
    """
    return _over_whole_domain(_log, x)


def log2(x: Value) -> Value:
    """log₂ x = e + log(1 + f)/ln 2, in two floats. Exact for powers of two.

    Worst error: float32 0.84 ULP at 1.4047675; float64 0.90 ULP at 1.4093087470554193.
    """
    return _over_whole_domain(_log2, x)


def log10(x: Value) -> Value:
    """log₁₀ x = log(x)/ln 10, in two floats. Exact for the powers of ten that are floats.

    Worst error: float32 0.75 ULP at 1.3309814; float64 0.88 ULP at 1.3334031478565336.
    """
    return _over_whole_domain(_log10, x)


def log1p(x: Value) -> Value:
    """log(1 + x) = e·ln 2 + log(1 + f), where f = x·2^-e + (2^-e − 1) never rounds 1 + x.

    Worst error: float32 0.96 ULP at -0.6251571; float64 0.79 ULP at 0.42006441451669535.
    """
    huge = FORMATS[x.dtype].largest / 4  # Beyond this 2^-e is not normal.
    if rare((x <= -1) | (x > huge)):
        f, exponent = reduce(x)
        return _log(f, exponent) if (x > 0) & (x < INF) else log_at_edge(1.0 + x)
    if x.dtype is FLOAT32:
        # With 1 + f between 3/4 and 3/2, f needs no low part: it is exact for all but one x.
        return short_log1p(x, 0.75, LOG1P[FLOAT32])
    return copysign(rounded(log1p_of(x)), x)


def log_at_edge(x: Value) -> Value:
    """The logarithm, to any base above 1, of an x that is not positive and finite."""
    return where(x == 0, -INF, where(x > 0, x, NAN))


def _over_whole_domain(of_reduced: Callable[[Value, Value], Value], x: Value) -> Value:
    if rare(is_not_positive_normal(x)):
        f, exponent = reduce_any(x)
        return of_reduced(f, exponent) if (x > 0) & (x < INF) else log_at_edge(x)
    f, exponent = reduce(x)
    return of_reduced(f, exponent)


def _log(f: Value, exponent: Value) -> Value:
    ln2_high, ln2_low = EXPONENTIAL[f.dtype].ln2
    a, b = tail_factors(f, LOGARITHM[f.dtype].series)
    # ln 2 lies within 0.04 ULP of a float32, so only float64 needs its low part.
    reduced = fma(a, b, f) if f.dtype is FLOAT32 else f + fma(a, b, exponent * ln2_low)
    return fma(exponent, ln2_high, reduced)


def _log2(f: Value, exponent: Value) -> Value:
    factor_high, factor_low = EXPONENTIAL[f.dtype].inverse_ln2
    natural = log1p_reduced(f)
    high, low = fast_two_fma(natural.high, factor_high, exponent)
    return high + fma(natural.low, factor_high, fma(natural.high, factor_low, low))


def _log10(f: Value, exponent: Value) -> Value:
    natural = add_exponent(log1p_reduced(f), exponent)
    return rounded(multiply(natural, constant(LOGARITHM[f.dtype].inverse_ln10, f.dtype)))
