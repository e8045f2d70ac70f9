"""From a draw's words to numbers. The words are the binary digits of a number U in [0, 1)."""

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    floor,
    fma,
    from_bits,
    multiply_high,
    rare,
    reinterpret,
    to_bits,
    where,
)
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value, builtin
from lanewise.ir.dtypes import FLOAT32, INT32, INT64, UINT64, DType, Format

# A first word below this leaves a float32 normal too coarse, so the second is computed as well.
_FAR_TAIL = 1 << 16


@native
def _ndtri(p: Value) -> Value:
    return builtin("ndtri", p)


def _small(word: Value, dtype: DType) -> Value:
    """A word below 2^31 as a float. Processors convert signed integers more cheaply."""
    return cast(reinterpret(word, INT32), dtype)


def unit(dtype: DType, first: Value, second: Value) -> Value:
    """U, cut to the 24 or 53 bits that the dtype holds."""
    if dtype is FLOAT32:
        return _small(first >> 8, dtype) * 2.0**-24
    leading = fma(_small(first ^ 1 << 31, dtype), 2.0**-32, 0.5)
    return fma(_small(second >> 11, dtype), 2.0**-53, leading)


def normal(dtype: DType, first: Value, second: Value) -> Value:
    """The quantile at the middle of the interval that 64 bits of U give, which reaches 9.1.

    The upper half is reflected first, so that both tails have the precision of small numbers.
    """
    flips = reinterpret(reinterpret(first, INT32) >> 31, first.dtype)
    whole, rest = first ^ flips, cast(0.5, dtype)
    if dtype is not FLOAT32 or rare(reinterpret(whole, INT32) < _FAR_TAIL):
        rest = fma(cast(second ^ flips, dtype), 2.0**-32, 2.0**-33)
    size = _ndtri((_small(whole, dtype) + rest) * 2.0**-32)
    return where(flips != 0, -size, size)


def _joined(high: Value, low: Value) -> Value:
    return cast(high, UINT64) << 32 | cast(low, UINT64)


def integer(low: Value, high: Value, a: Value, b: Value, c: Value, d: Value) -> Value:
    """low + floor(U·(high − low)) for 128 bits of U, or `low` if the range is empty."""
    count = reinterpret(where(low < high, high - low, 0), UINT64)
    leading = _joined(a, b)
    offset, fraction = multiply_high(leading, count), leading * count
    # The later bits add less than `count` to the fraction, so they seldom matter.
    if rare(fraction > ~count):
        offset += cast(multiply_high(_joined(c, d), count) > ~fraction, UINT64)
    return low + reinterpret(offset, INT64)


def round_randomly(form: Format, x: Value, word: Value) -> Value:
    """x at a format's precision: away from 0 if U and the fraction that is lost add up to 1.

    U has 32 bits, or 24 for a subnormal result. Overflow is left to the cast that follows.
    """
    own, bits = x.dtype.format, to_bits(x)
    dropped = own.fraction_bits - form.fraction_bits
    noise = word >> 32 - dropped if dropped < 32 else cast(word, UINT64) << dropped - 32
    rounded = from_bits(bits + cast(noise, bits.dtype) & -1 << dropped)
    if form.least_normal > own.least_normal and abs(x) < form.least_normal:
        steps = abs(x) * (1 / form.least)
        goes_up = steps - floor(steps) >= 1 - _small(word >> 8, x.dtype) * 2.0**-24
        rounded = copysign((floor(steps) + cast(goes_up, x.dtype)) * form.least, x)
    return where(x == x, rounded, x)
