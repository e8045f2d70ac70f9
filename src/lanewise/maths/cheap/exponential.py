"""exp, exp2 and expm1, with shorter polynomials and no branch for underflow."""

from lanewise.frontend.intrinsics import copysign, fma, maximum, rare
from lanewise.frontend.value import Value
from lanewise.maths import exponential as usual
from lanewise.maths.cheap.core import decay, remainder
from lanewise.maths.coefficients.cheap import EXP2, EXPM1
from lanewise.maths.exponential_core import normal_limit, reduce, round_to_power
from lanewise.maths.floats import FORMATS
from lanewise.maths.polynomial import horner

SATURATED = -40.0  # Here e^x − 1 has rounded to −1 in both dtypes.


def exp(level: int, x: Value) -> Value:
    """2^n·P(r), where r = x − n·ln 2."""
    if rare(x > normal_limit(x.dtype)):
        return usual.exp(x)
    return decay(level, x)


def exp2(level: int, x: Value) -> Value:
    """2^n·P(x − n). Exact for whole numbers."""
    bias = FORMATS[x.dtype].bias
    if rare(x > bias):
        return usual.exp2(x)
    clamped = maximum(x, -bias)
    n, power, _ = round_to_power(clamped, 1)
    return horner(clamped - n, (1.0, *EXP2[x.dtype][level])) * power


def expm1(level: int, x: Value) -> Value:
    """(2^n − 1) + 2^n·(r + r²·P(r))."""
    if rare(x > normal_limit(x.dtype)):
        return usual.exp(x)
    reduction = reduce(maximum(x, SATURATED))
    return copysign(scaled_expm1(level, remainder(level, reduction), reduction.power), x)


def scaled_expm1(level: int, r: Value, power: Value) -> Value:
    """power·e^r − 1, for a reduced r and a power of two."""
    return fma(power, fma(r * r, horner(r, EXPM1[r.dtype][level]), r), power - 1.0)
