"""The logarithms, as e·ln 2 + log(1 + f) with no low parts."""

from lanewise.frontend.intrinsics import cast, fma, rare
from lanewise.frontend.value import Value
from lanewise.maths import logarithm as usual
from lanewise.maths import logistic
from lanewise.maths.coefficients.cheap import LOG, LOG2
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.floats import FORMATS, is_not_positive_normal, split_exponent
from lanewise.maths.logarithm_core import short_log, short_log1p
from lanewise.maths.polynomial import horner


def log(level: int, x: Value) -> Value:
    """e·ln 2 + f + f²·P(f), where x = (1 + f)·2^e."""
    if rare(is_not_positive_normal(x)):
        return usual.log(x)
    return log_of(level, x)


def log2(level: int, x: Value) -> Value:
    """e + f·P(f). Exact for powers of two."""
    if rare(is_not_positive_normal(x)):
        return usual.log2(x)
    return log2_of(level, x)


def log10(level: int, x: Value) -> Value:
    """log(x)/ln 10."""
    if rare(is_not_positive_normal(x)):
        return usual.log10(x)
    return log_of(level, x) * LOGARITHM[x.dtype].inverse_ln10[0]


def xlogy(level: int, x: Value, y: Value) -> Value:
    """x·log(y), and +0 where x is 0."""
    if (x == 0) & (y == y):
        return cast(0.0, x.dtype)
    if rare(is_not_positive_normal(y)):
        return logistic.xlogy(x, y)
    return x * log_of(level, y)


def log1p(level: int, x: Value) -> Value:
    """e·ln 2 + log(1 + f), where f = x·2^-e + (2^-e − 1) is rounded once."""
    if rare((x <= -1) | (x > FORMATS[x.dtype].largest / 4)):
        return usual.log1p(x)
    return log1p_of(level, x)


def log_of(level: int, x: Value) -> Value:
    """log x for a positive normal x."""
    series = LOG[x.dtype][level]
    return short_log(x, series, leading=len(series))


def log2_of(level: int, x: Value) -> Value:
    """log₂ x for a positive normal x."""
    significand, exponent = split_exponent(x, LOGARITHM[x.dtype].least)
    f = significand - 1.0
    return fma(f, horner(f, LOG2[x.dtype][level]), exponent)


def log1p_of(level: int, x: Value) -> Value:
    """log(1 + x) for x above −1 and below a quarter of the largest float."""
    series = LOG[x.dtype][level]
    return short_log1p(x, LOGARITHM[x.dtype].least, series, leading=len(series))
