"""Rounding exact numbers to float32 and float64, in one part or in several."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from mpmath import mp

Real = Any  # An mpmath number, or anything that converts to one.
T = TypeVar("T")


def round_to_bits(value: Real, bits: int) -> float:
    """The nearest number with that many significant bits."""
    significand, exponent = mp.frexp(value)
    return float(mp.ldexp(mp.nint(mp.ldexp(significand, bits)), exponent - bits))


class Format(NamedTuple):
    """A binary floating-point format."""

    name: str
    precision: int  # Significant bits, the hidden one included.
    max_exponent: int

    def choose(self, single: T, double: T) -> T:
        """The one of two settings that is meant for this format."""
        return single if self is SINGLE else double

    def round(self, value: Real) -> float:
        """The nearest number of this format, which may be subnormal."""
        quantum = mp.ldexp(1, 2 - self.max_exponent - self.precision)
        if abs(value) < mp.ldexp(1, 1 - self.max_exponent):
            return float(mp.nint(value / quantum) * quantum)
        rounded = round_to_bits(value, self.precision)
        if abs(rounded) >= mp.ldexp(2, self.max_exponent):
            raise OverflowError(f"{mp.nstr(value)} does not fit {self.name}")
        return rounded

    def split(self, value: Real, parts: int = 2, *, bits: int | None = None) -> tuple[float, ...]:
        """Numbers of falling size whose sum is nearest to the value.

        With `bits`, all but the last are that short, so that their small multiples are exact.
        """
        if parts == 1:
            return (self.round(value),)
        first = self.round(round_to_bits(value, bits) if bits else value)
        return (first, *self.split(mp.mpf(value) - first, parts - 1, bits=bits))


SINGLE = Format("float32", 24, 127)
DOUBLE = Format("float64", 53, 1023)


def per_format(make: Callable[[Format], T]) -> dict[Format, T]:
    """A table with one entry for float32 and one for float64."""
    return {format: make(format) for format in (SINGLE, DOUBLE)}
