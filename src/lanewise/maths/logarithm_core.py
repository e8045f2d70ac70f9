"""The steps of log x = e·ln 2 + log(1 + f), for every function that is built on the logarithm.

`log_of`, `log_of_sum` and `log1p_of` give two floats, whose sum is within 0.4 ULP of the
logarithm, and much nearer where that exceeds 1: the absolute error stays below 0.1 ULP of 1.
Nothing here tests its argument: outside the stated domain the results mean nothing.
"""

from lanewise.frontend.intrinsics import bounded_div, cast, fma, from_bits, to_bits
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, INT32
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.floats import FORMATS, constant_bits, split_any_exponent, split_exponent
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.twofloat import TwoFloat, fast_add, fast_two_fma, multiply, two_product


def reduce(x: Value) -> tuple[Value, Value]:
    """(f, e) with x = (1 + f)·2^e exactly and √½ < 1 + f < √2, for a positive normal x."""
    significand, exponent = split_exponent(x, LOGARITHM[x.dtype].least)
    return significand - 1.0, exponent


def reduce_any(x: Value) -> tuple[Value, Value]:
    """`reduce` for a positive finite x that may be subnormal."""
    significand, exponent = split_any_exponent(x, LOGARITHM[x.dtype].least)
    return significand - 1.0, exponent


def tail_factors(f: Value, series: tuple[float, ...], leading: int = 2) -> tuple[Value, Value]:
    """(a, b) with log(1 + f) = f + a·b, given one of the fitted series.

    In float64 a division replaces 14 terms: with s = f/(2 + f), the series' first term 2s is
    f − s·f, so the error of s reaches only the tail. `leading` is `shallow_horner`'s, for
    float32.
    """
    if f.dtype is FLOAT32:
        return f * f, shallow_horner(f, series, leading)
    s = f / (2.0 + f)
    square = s * s
    return s, fma(square, shallow_horner(square, series, 1), -f)


def log1p_reduced(f: Value) -> TwoFloat:
    """log(1 + f) for a reduced f."""
    a, b = tail_factors(f, LOGARITHM[f.dtype].series)
    return fast_two_fma(a, b, f)


def add_exponent(reduced: TwoFloat, exponent: Value) -> TwoFloat:
    """exponent·ln 2 + reduced, where that is the logarithm of a reduced argument."""
    ln2_high, ln2_low = EXPONENTIAL[exponent.dtype].ln2
    high = fma(exponent, ln2_high, reduced.high)
    lost = fma(exponent, ln2_high, -high) + reduced.high
    return TwoFloat(high, lost + fma(exponent, ln2_low, reduced.low))


def log_of(x: Value) -> TwoFloat:
    """log x for a positive normal x."""
    f, exponent = reduce(x)
    return add_exponent(log1p_reduced(f), exponent)


def log_of_any(x: Value) -> TwoFloat:
    """log x for a positive finite x that may be subnormal."""
    f, exponent = reduce_any(x)
    return add_exponent(log1p_reduced(f), exponent)


def log_of_sum(x: TwoFloat, doublings: Value | float | None = None) -> TwoFloat:
    """log(x·2^doublings), for a positive normal x.high and a low part of a few ULP at most.

    The relative error stays small next to 1. `doublings` is a whole number, as a float.
    """
    f, exponent = reduce(x.high)
    # 2^(1−e) falls to 0 for the largest x, where the low part no longer matters.
    total = fast_two_fma(0.5 * x.low, _unscaling(x.high, 2.0), f)
    return _log_reduced_sum(total, exponent if doublings is None else exponent + doublings)


def log1p_of(x: Value) -> TwoFloat:
    """log(1 + x) for x above −1 and below a quarter of the largest float. −0 gives +0."""
    _, exponent = reduce(1.0 + x)
    factor = _unscaling(1.0 + x, 1.0)
    return _log_reduced_sum(fast_two_fma(x, factor, factor - 1.0), exponent)


def short_log(x: Value, series: tuple[float, ...], leading: int = 2) -> Value:
    """log x in one float, for a positive normal x."""
    field = _negated_field(x, LOGARITHM[x.dtype].least)
    return _short_log(from_bits(to_bits(x) + field) - 1.0, field, series, leading)


def short_log1p(x: Value, least: float, series: tuple[float, ...], leading: int = 2) -> Value:
    """`log1p_of` in one float, with a series for least ≤ 1 + f ≤ 2·least. −0 gives −0."""
    field = _negated_field(1.0 + x, least)
    factor = from_bits(constant_bits(1.0, x.dtype) + field)
    return _short_log(fma(x, factor, -(1.0 - factor)), field, series, leading)


def _negated_field(x: Value, least: float) -> Value:
    """−e in the place of a float's exponent, for the e that `split_exponent` finds."""
    one = 1 << FORMATS[x.dtype].fraction_bits
    return (constant_bits(least, x.dtype) + one - 1 - to_bits(x)) & -one


def _short_log(f: Value, field: Value, series: tuple[float, ...], leading: int) -> Value:
    """e·ln 2 + log(1 + f), without the low part of ln 2."""
    # The field is converted where it lies, which saves a shift. AVX2 converts only 32 bits.
    dropped = f.dtype.bits - 32
    whole = cast(cast(cast(field, FORMATS[f.dtype].unsigned) >> dropped, INT32), f.dtype)
    unit = FORMATS[f.dtype].epsilon * 2.0**dropped * EXPONENTIAL[f.dtype].ln2[0]
    return fma(whole, -unit, fma(*tail_factors(f, series, leading), f))


def long_log(f: Value, exponent: Value) -> TwoFloat:
    """log((1 + f)·2^exponent) for a reduced f, to about 12 bits more than the dtype holds.

    The first two terms of 2s + s³·series(s²), with s = f/(2 + f), are carried in two floats.
    """
    constants = LOGARITHM[f.dtype]
    inverse = bounded_div(1.0, 2.0 + f)
    s = f * inverse
    s_low = fma(-s, f, fma(s, -2.0, f)) * inverse
    twice = TwoFloat(s + s, s_low + s_low)
    square, square_low = two_product(s, s)
    square_low = fma(s, twice.low, square_low)
    rest = horner(square, constants.long_series[1:])
    series, series_low = fast_two_fma(square, rest, constants.long_series[0])
    series_low = series_low + fma(square_low, rest, constants.long_series_low)
    cube = multiply(TwoFloat(square, square_low), TwoFloat(s, s_low))
    return add_exponent(fast_add(twice, multiply(cube, TwoFloat(series, series_low))), exponent)


def _unscaling(x: Value, factor: float) -> Value:
    """factor·2^-e, for the e that `reduce` finds and a constant power of two."""
    significand, _ = split_exponent(x, LOGARITHM[x.dtype].least)
    return from_bits(constant_bits(factor, x.dtype) + (to_bits(significand) - to_bits(x)))


def _log_reduced_sum(f: TwoFloat, exponent: Value) -> TwoFloat:
    high, low = log1p_reduced(f.high)
    # The low part counts through the derivative 1/(1 + f), for which 1 − f is near enough.
    return add_exponent(TwoFloat(high, low + fma(-f.high, f.low, f.low)), exponent)
