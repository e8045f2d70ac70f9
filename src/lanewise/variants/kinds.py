"""What a variant depends on in each argument, and how Python numbers are passed to it."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

from lanewise.frontend.conversion import holder_of
from lanewise.frontend.observation import may_change
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType
from lanewise.ir.evaluate import convert
from lanewise.ir.promotion import Strength
from lanewise.tuples import NamedTuple

_INTEGER_KINDS = {INT64: "int", UINT64: "uint", FLOAT64: "huge"}
# For each kind of Python number, its dtype and the dtype in which it is passed.
NUMBER_DTYPES = {
    "bool": (BOOL, BOOL),
    "float": (FLOAT64, FLOAT64),
    "complex": (COMPLEX128, COMPLEX128),
    **{kind: (INT64, holder) for holder, kind in _INTEGER_KINDS.items()},
}


class ArrayArgument(NamedTuple):
    dtype: DType
    strength: Strength = Strength.STRONG
    is_scalar: bool = False
    """Whether it is a NumPy scalar, which is read as an array but which code can tell from one."""


class TableArgument(NamedTuple):
    """An array that is indexed. Code for an empty one loads nothing."""

    dtype: DType
    strength: Strength
    rank: int
    is_empty: bool


class NumberArgument(NamedTuple):
    """A Python number. An integer beyond int64 is a "uint", and beyond uint64 is "huge"."""

    kind: str

    @staticmethod
    def of(number: complex) -> NumberArgument:
        if isinstance(number, float | complex):
            return NumberArgument("float" if isinstance(number, float) else "complex")
        return NumberArgument(
            "bool" if isinstance(number, bool) else _INTEGER_KINDS[holder_of(number)]
        )


class ConstantArgument:
    """A value that is compiled in. 1, 1.0 and True are different ones, as are 0.0 and -0.0."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = identity(value)

    def __repr__(self) -> str:
        return repr(self.value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstantArgument) and self._key == other._key


def is_mutable(constant: Any) -> bool:
    """Whether it is, or holds, an object that can equal another now and differ from it later."""
    if isinstance(constant, tuple):
        return any(map(is_mutable, constant))
    if getattr(getattr(type(constant), "__dataclass_params__", None), "frozen", False):
        return any(is_mutable(getattr(constant, name)) for name in constant.__dataclass_fields__)
    kind: Any = type(constant)
    return may_change(constant) and kind.__eq__ is not object.__eq__


def identity(value: Any) -> object:
    """A key that is equal only for constants that compile alike."""
    if isinstance(value, tuple):
        return type(value), tuple(map(identity, value))
    if isinstance(value, float | complex):
        return type(value), repr(value)
    kind: Any = type(value)
    has_no_text = kind.__repr__ is object.__repr__
    if isinstance(value, int | str) or has_no_text:
        return type(value), value
    # Equal sets or records may still hold different constants, which their text shows.
    return type(value), value, repr(value)


Argument = ArrayArgument | TableArgument | NumberArgument | ConstantArgument


def number_slots(number: complex) -> tuple[int, ...]:
    """A Python number as the prologue reads it."""
    if isinstance(number, complex):
        return struct.unpack("=2Q", struct.pack("=2d", number.real, number.imag))
    if isinstance(number, int) and holder_of(number) is not FLOAT64:
        return (number & UINT64.max,)
    return struct.unpack("=Q", struct.pack("=d", convert(number, FLOAT64)))


def slots_of(numbers: Iterable[complex]) -> list[int]:
    """The slots of all of a call's numbers."""
    return [slot for number in numbers for slot in number_slots(number)]
