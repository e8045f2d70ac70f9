"""Range reduction: an angle as a whole number of quarter turns and a remainder within ±π/4.

No float32 comes nearer than 2^-30 of a quarter turn to a multiple of π/2, and no float64 nearer
than 2^-62 (6381956970095103·2^797). Both methods keep a few bits beyond the dtype's even there.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    fma,
    from_bits,
    lookup,
    multiply_high,
    rare,
    reinterpret,
    to_bits,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType
from lanewise.maths.coefficients.trigonometric import ANGLES
from lanewise.maths.floats import FORMATS, constant_bits, nearest_multiple
from lanewise.maths.twofloat import TwoFloat, constant, fast_two_sum, multiply

# Up to here the rounded 2/π counts the quarter turns well enough to stay within the range of the
# fitted polynomials, and three parts of π/2 outlast the worst cancellation.
CODY_WAITE_LIMIT = {FLOAT32: 2.0**16, FLOAT64: 2.0**39}


class Reduced(NamedTuple):
    """The angle quarter_turns·π/2 + high + low, modulo 2π."""

    quarter_turns: Value  # A signed integer of the dtype's size. Only its two lowest bits count.
    high: Value
    low: Value  # Small beside high, but near a multiple of π/2 it may be many of high's ULPs.


def reduce_angle(angle: Value) -> Reduced:
    """Reduces an angle that is not negative. An infinity leaves NaN."""
    if rare(angle > CODY_WAITE_LIMIT[angle.dtype]):
        return _payne_hanek(angle)
    return _cody_waite(angle)


def _cody_waite(angle: Value) -> Reduced:
    """Subtracts n·π/2 in three parts."""
    table = ANGLES[angle.dtype]
    first, second, third = table.half_pi
    count, quarter_turns = nearest_multiple(angle, table.two_over_pi)
    exact = fma(count, -first, angle)
    # The product is rounded on purpose: only then is `exact - high` exact when they cancel.
    high = exact - count * second
    low = fma(count, -second, exact - high)
    return Reduced(quarter_turns, high, fma(count, -third, low))


def _payne_hanek(angle: Value) -> Reduced:
    """Multiplies by the bits of 2/π that matter at this exponent, in integers."""
    dtype = angle.dtype
    point = dtype.bits - 2
    upper, lower = _quarter_turns_fixed_point(angle)
    upper = upper + (1 << (point - 1))  # Half a quarter turn, so that truncation rounds.
    fraction = _centred_fraction(upper, lower, dtype)
    remainder = multiply(fraction, constant(ANGLES[dtype].half_pi, dtype))
    quarter_turns = reinterpret(upper >> point, FORMATS[dtype].signed)
    return Reduced(quarter_turns, remainder.high + (angle - angle), remainder.low)


def _quarter_turns_fixed_point(angle: Value) -> tuple[Value, Value]:
    """angle·2/π modulo 4, as two unsigned words with two bits before the point."""
    format = FORMATS[angle.dtype]
    bits = reinterpret(to_bits(angle), format.unsigned)
    hidden_bit = 1 << format.fraction_bits
    significand = (bits & (hidden_bit - 1)) | hidden_bit
    # With angle = significand·2^e, bits of 2/π above 2^(1 − e) only add whole turns.
    offset = format.bias + format.fraction_bits + 2 - angle.dtype.bits
    first, second, third = _window((bits >> format.fraction_bits) - offset, angle.dtype)
    middle = significand * second
    lower = middle + multiply_high(significand, third)
    carry = cast(lower < middle, format.unsigned)
    return significand * first + multiply_high(significand, second) + carry, lower


def _window(position: Value, dtype: DType) -> tuple[Value, Value, Value]:
    """Three words of the table of 2/π, starting at any bit of it."""
    size = dtype.bits
    index, shift = position >> (size.bit_length() - 1), position & (size - 1)
    table, unsigned = ANGLES[dtype].words, FORMATS[dtype].unsigned
    words = [lookup(table, index + step, unsigned) for step in range(4)]
    first, second, third = [
        (words[step] << shift) | (words[step + 1] >> (size - shift)) for step in range(3)
    ]
    return first, second, third


def _centred_fraction(upper: Value, lower: Value, dtype: DType) -> TwoFloat:
    """The fraction of that fixed-point number, less 1/2, converted a significand at a time."""
    format = FORMATS[dtype]
    spare = dtype.bits - 2 - format.fraction_bits  # Bits of `upper` that the first piece leaves.
    borrowed = format.fraction_bits - spare  # Bits of `lower` that fill the second piece.
    rest = dtype.bits - borrowed
    first = _one_point(upper >> spare, dtype) - 1.5
    second = _one_point((upper << borrowed) | (lower >> rest), dtype) - 1.0
    third = _one_point(lower << (format.fraction_bits - rest), dtype) - 1.0
    leading = fast_two_sum(first, second * format.epsilon)
    return fast_two_sum(leading.high, fma(third, format.epsilon**2, leading.low))


def _one_point(bits: Value, dtype: DType) -> Value:
    """The float in [1, 2) whose fraction is the low bits of an unsigned word."""
    format = FORMATS[dtype]
    fraction = bits & ((1 << format.fraction_bits) - 1)
    return from_bits(reinterpret(fraction, format.signed) | constant_bits(1.0, dtype))
