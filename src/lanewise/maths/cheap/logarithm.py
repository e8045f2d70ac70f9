"""The logarithms, as e·ln 2 + log(1 + f) with no low parts."""

from lanewise.frontend.intrinsics import cast, copysign, fma, from_bits, rare, to_bits
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.maths import logarithm as usual
from lanewise.maths import logistic
from lanewise.maths.coefficients.cheap import LOG, LOG2
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.floats import FORMATS, constant_bits, is_not_positive_normal, split_exponent
from lanewise.maths.logarithm_core import tail_factors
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
    return copysign(log1p_of(level, x), x)


def log_of(level: int, x: Value) -> Value:
    """log x for a positive normal x."""
    significand, exponent, unit = _split(x)
    return _assembled(level, significand - 1.0, exponent, unit)


def log2_of(level: int, x: Value) -> Value:
    """log₂ x for a positive normal x."""
    significand, exponent = split_exponent(x, LOGARITHM[x.dtype].least)
    f = significand - 1.0
    return fma(f, horner(f, LOG2[x.dtype][level]), exponent)


def log1p_of(level: int, x: Value) -> Value:
    """log(1 + x) for x above −1 and below a quarter of the largest float. −0 gives +0."""
    significand, exponent, unit = _split(1.0 + x)
    factor = from_bits(constant_bits(1.0, x.dtype) - (to_bits(1.0 + x) - to_bits(significand)))
    return _assembled(level, fma(x, factor, factor - 1.0), exponent, unit)


def _split(x: Value) -> tuple[Value, Value, float]:
    """(m, k, unit) with x = m·2^(k·unit). In float32 the exponent is converted with no shift."""
    significand, exponent = split_exponent(x, LOGARITHM[x.dtype].least)
    if x.dtype is FLOAT32:
        return (
            significand,
            cast(to_bits(x) - to_bits(significand), FLOAT32),
            FORMATS[FLOAT32].epsilon,
        )
    return significand, exponent, 1.0


def _assembled(level: int, f: Value, exponent: Value, unit: float) -> Value:
    series = LOG[f.dtype][level]
    a, b = tail_factors(f, series, leading=len(series))
    return fma(exponent, unit * EXPONENTIAL[f.dtype].ln2[0], fma(a, b, f))
