"""The steps that the cheap functions share. Equal steps on one operand are computed only once."""

from lanewise.frontend.intrinsics import bounded_div, from_bits, maximum, minimum, to_bits
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.cheap import EXP, Saturating
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.exponential_core import Reduced, reduce, rounded_remainder
from lanewise.maths.floats import FORMATS
from lanewise.maths.polynomial import horner

FINE = 4


def ratio(level: int, a: Value, b: Value) -> Value:
    """a/b within the range of `bounded_div`. A GPU saves two steps by rounding twice."""
    return bounded_div(a, b) if level == FINE else a * bounded_div(1.0, b)


def remainder(level: int, reduction: Reduced) -> Value:
    """x − n·ln 2. Leaving out the low part of ln 2 costs at most 4 ULP of e^x in float32."""
    return rounded_remainder(reduction) if level == FINE else reduction.r


def exp_factors(level: int, x: Value) -> tuple[Value, Value]:
    """e^r and 2^n, whose product is e^x while 2^n is normal."""
    reduction = reduce(x)
    return horner(remainder(level, reduction), (1.0, *EXP[x.dtype][level])), reduction.power


def decay(level: int, x: Value, doublings: int = 0) -> Value:
    """2^doublings·e^x where that does not overflow. It takes −inf without a branch."""
    format = FORMATS[x.dtype]
    # Here the exponent field of the power of two is 0, so the product is too.
    vanished = -(format.bias + doublings) * EXPONENTIAL[x.dtype].ln2[0]
    significand, power = exp_factors(level, maximum(x, vanished))
    if doublings:
        power = from_bits(to_bits(power) + (doublings << format.fraction_bits))
    return significand * power


def saturating(x: Value, table: Saturating) -> Value:
    """An odd function that tends to ±1. Past the limit it grows with x until it is clamped."""
    z = minimum(x * x, table.limit)
    value = x * (horner(z, table.above) * bounded_div(1.0, horner(z, table.below)))
    return maximum(minimum(value, 1.0), -1.0)
