"""The float32 and float64 formats: their constants, powers of two, exponents and significands."""

import math
import struct
from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, from_bits, maximum, minimum, to_bits
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64, DType

INF = math.inf
NAN = math.nan


class Format(NamedTuple):
    """What a maths function needs to know of its dtype: `FORMATS[x.dtype]`."""

    signed: DType  # The integer dtypes of the same size.
    unsigned: DType
    fraction_bits: int  # Stored bits of the significand.
    bias: int  # Also the largest exponent.
    epsilon: float  # The ULP of 1.
    smallest_normal: float
    largest: float
    # Adding this to a float below a third of it rounds that to an integer, which the sum's low
    # bits then hold in two's complement. Subtracting it again gives the integer as a float.
    rounder: float


def _format(signed: DType, unsigned: DType, fraction_bits: int, bias: int) -> Format:
    epsilon = 2.0**-fraction_bits
    largest = (2 - epsilon) * 2.0**bias
    return Format(
        signed, unsigned, fraction_bits, bias, epsilon, 2.0 ** (1 - bias), largest, 1.5 / epsilon
    )


FORMATS = {FLOAT32: _format(INT32, UINT32, 23, 127), FLOAT64: _format(INT64, UINT64, 52, 1023)}
_PACKINGS = {FLOAT32: ("f", "i"), FLOAT64: ("d", "q")}


def constant_bits(number: float, dtype: DType) -> int:
    """What `to_bits` would give for a Python number, as a Python int."""
    as_float, as_integer = _PACKINGS[dtype]
    return int(struct.unpack(as_integer, struct.pack(as_float, number))[0])


def is_not_positive_normal(x: Value) -> Value:
    """Whether x is negative, zero, subnormal, infinite or NaN, by one comparison."""
    # Adding 1 to the exponent carries inf and NaN into the sign, or out of it and back to 0.
    one = 1 << FORMATS[x.dtype].fraction_bits
    return to_bits(x) + one < 2 * one


def nearest_multiple(x: Value, inverse_step: float) -> tuple[Value, Value]:
    """The integer n nearest to x·inverse_step, as a float, and an integer whose low bits are n's.

    |n| must be below 2^22 in float32 and 2^51 in float64.
    """
    rounder = FORMATS[x.dtype].rounder
    shifted = x + rounder if inverse_step == 1 else fma(x, inverse_step, rounder)
    return shifted - rounder, to_bits(shifted)


def exact_power_of_two(n: Value) -> Value:
    """2^n for a normal result, where n is a float that holds a whole number."""
    format = FORMATS[n.dtype]
    return from_bits(to_bits(n + (format.rounder + format.bias)) << format.fraction_bits)


def scale(x: Value, n: Value) -> Value:
    """x·2^n, where n is a float that holds a whole number of any size.

    For 2^-30 < |x| < 2^30 this rounds once, and overflows and underflows as it should.
    """
    format = FORMATS[x.dtype]
    limit = 1.5 * (format.bias - 1)  # Enough to saturate, while x·2^(n/2) stays normal.
    clamped = minimum(maximum(n, -limit), limit)
    half, _ = nearest_multiple(clamped, 0.5)
    return x * exact_power_of_two(half) * exact_power_of_two(clamped - half)


def split_exponent(x: Value, least: float = 1.0) -> tuple[Value, Value]:
    """(m, e) with x = m·2^e and least ≤ m < 2·least, both floats, for a positive normal x.

    `least` is a constant in (1/2, 1].
    """
    format = FORMATS[x.dtype]
    offset = to_bits(x) - constant_bits(least, x.dtype)
    field = offset & (-1 << format.fraction_bits)
    significand = from_bits(to_bits(x) - field)
    if x.dtype is FLOAT32:
        return significand, cast(offset >> format.fraction_bits, FLOAT32)
    # AVX2 can neither shift a signed 64-bit integer nor convert one, so the biased exponent is
    # placed in the low bits of a float instead.
    biased = cast(offset + constant_bits(1.0, FLOAT64), UINT64) >> format.fraction_bits
    shifted = from_bits(cast(biased, INT64) | constant_bits(format.rounder, FLOAT64))
    return significand, shifted - (format.rounder + format.bias)


def split_any_exponent(x: Value, least: float = 1.0) -> tuple[Value, Value]:
    """`split_exponent` for a positive finite x that may be subnormal."""
    format = FORMATS[x.dtype]
    tiny = x < format.smallest_normal
    significand, exponent = split_exponent(x * (1 / format.epsilon) if tiny else x, least)
    return significand, (exponent - format.fraction_bits if tiny else exponent)
