"""Rounding to a number of decimal digits, which may be negative."""

from fractions import Fraction

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    lookup,
    maximum,
    minimum,
    rare,
    rint,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, INT32, UINT64
from lanewise.maths.floats import FORMATS
from lanewise.maths.representation import times_power_of_two
from lanewise.maths.twofloat import TwoFloat, multiply_float, normalised

# With this many digits no float64 changes, and with as many below the point each becomes 0.
MOST_DIGITS = 324
# With no more digits than this, a result is 0 or a normal number.
MOST_NORMAL_DIGITS = 307
LEAST = 5e-324
# With more digits than this below the point, each integer becomes 0.
MOST_INTEGER_DIGITS = 19
# A tie, multiplied by an inexact power of five in two floats, is off by less than this part.
TIE_TOLERANCE = 2.0**-102

_FIVES = [Fraction(5) ** n for n in range(-MOST_DIGITS, MOST_DIGITS + 1)]
_HIGHS = tuple(map(float, _FIVES))
_LOWS = tuple(float(exact - Fraction(high)) for exact, high in zip(_FIVES, _HIGHS, strict=True))
_TENS = tuple(10**n for n in range(MOST_INTEGER_DIGITS + 1))


def _limited(digits: Value) -> Value:
    return minimum(maximum(digits, -MOST_DIGITS), MOST_DIGITS)


def _power_of_five(n: Value) -> TwoFloat:
    index = cast(n + MOST_DIGITS, INT32)
    return TwoFloat(lookup(_HIGHS, index, FLOAT64), lookup(_LOWS, index, FLOAT64))


def round_scaled(x: Value, digits: Value) -> Value:
    """rint(x·10^digits)/10^digits with each step rounded, as NumPy and PyTorch have it."""
    count = abs(_limited(cast(digits, FLOAT64)))
    power = cast(times_power_of_two(_power_of_five(count).high, count), x.dtype)
    whole = rint(x / power if digits < 0 else x * power)
    if whole == 0:
        return whole
    if ~(abs(whole) < 2 / FORMATS[x.dtype].epsilon):
        return x
    return whole * power if digits < 0 else whole / power


def round_exactly(x: Value, digits: Value) -> Value:
    """The float nearest to the decimal that is nearest to x, as Python has it."""
    wide, n = cast(x, FLOAT64), _limited(cast(digits, FLOAT64))
    high, low = normalised(multiply_float(_power_of_five(n), times_power_of_two(wide, n)))
    if ~(abs(high) < 2.0**53):
        return x
    whole = rint(high)
    is_tie = abs(low) <= where(n < 0, TIE_TOLERANCE * abs(high), 0.0)
    if (abs(high - whole) == 0.5) & ~is_tie:
        whole = high + copysign(0.5, low)
    high, low = normalised(multiply_float(_power_of_five(-n), whole))
    decimal = times_power_of_two(high, -n)
    if rare(n > MOST_NORMAL_DIGITS):
        # A subnormal result was rounded twice, which is wrong if the first rounding made a tie.
        lost = high - times_power_of_two(decimal, n)
        if (2 * abs(lost) == times_power_of_two(cast(LEAST, FLOAT64), n)) & (lost / low > 0):
            decimal = decimal + copysign(LEAST, lost)
    return copysign(cast(decimal, x.dtype), x)


def round_integer(x: Value, places: Value) -> Value:
    """The nearest multiple of 10^places, with a tie going to the even one. It wraps."""
    size = cast(abs(x), UINT64)
    if x.dtype.kind == "i":
        size = size & (2**x.dtype.bits - 1)  # The least integer is its own absolute value.
    step = lookup(_TENS, places, UINT64)
    count = size // step
    rest = size - count * step
    up = (rest > step - rest) | ((rest == step - rest) & ((count & 1) == 1))
    nearest = where(places > MOST_INTEGER_DIGITS, 0, (count + cast(up, UINT64)) * step)
    return where(x < 0, -cast(nearest, x.dtype), cast(nearest, x.dtype))
