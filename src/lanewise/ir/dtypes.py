"""The element types that a kernel can read, compute in and write."""

from __future__ import annotations

import math
import sys
from typing import Literal

from lanewise.tuples import NamedTuple

Kind = Literal["b", "i", "u", "f", "c"]


class Format(NamedTuple):
    """A binary floating-point format: a sign bit, then an exponent and a fraction of these widths.

    One without infinities uses its top exponent for numbers too, but for one NaN whose bits are
    all ones. What overflows in it saturates.
    """

    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def epsilon(self) -> float:
        """The distance from 1 to the next number."""
        return math.ldexp(1, -self.fraction_bits)

    @property
    def least_normal(self) -> float:
        return math.ldexp(1, 1 - self.bias)

    @property
    def least(self) -> float:
        """The least positive number."""
        return self.least_normal * self.epsilon

    @property
    def largest(self) -> float:
        """The largest finite number."""
        if self.has_infinity:
            return math.ldexp(2 - self.epsilon, self.bias)
        return math.ldexp(2 - 2 * self.epsilon, self.bias + 1)

    @property
    def nan_code(self) -> int:
        """All ones but for the sign, which is a NaN in every format."""
        return (1 << self.exponent_bits + self.fraction_bits) - 1

    @property
    def overflow_code(self) -> int:
        """The encoding of what too large a number becomes: infinity, or else the largest number."""
        return self.nan_code - ((1 << self.fraction_bits) - 1 if self.has_infinity else 1)


class DType:
    """An element type. There is one instance of each, so `is` compares them.

    A dtype also equals its name and any array library's object for it, so that a kernel may ask
    `x.dtype == "float32"` or `x.dtype == torch.float32`.
    """

    __slots__ = ("_format", "bits", "itemsize", "kind", "name")

    def __init__(self, name: str, kind: Kind, itemsize: int, format: Format | None = None) -> None:
        self._format = format
        self.name = name
        self.kind = kind
        self.itemsize = itemsize
        self.bits = 8 * itemsize

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        found = find_dtype(other)
        return NotImplemented if found is None else self is found

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_inexact(self) -> bool:
        return self.kind in "fc"

    @property
    def is_narrow(self) -> bool:
        """Whether it is a float that is for storage only: a half type or a float8."""
        return self.kind == "f" and self.itemsize < 4

    @property
    def format(self) -> Format:
        """The format of a real floating dtype."""
        assert self._format is not None, self
        return self._format

    @property
    def part(self) -> DType:
        """The dtype of a complex number's parts; any other dtype is its own."""
        return of_kind("f", self.itemsize // 2) if self.kind == "c" else self

    @property
    def parts(self) -> tuple[DType, ...]:
        """The real dtypes that one element is made of, in memory order."""
        return (self.part, self.part) if self.kind == "c" else (self,)

    @property
    def computed(self) -> DType:
        """The dtype that arithmetic is done in."""
        return FLOAT32 if self.is_narrow else self

    @property
    def min(self) -> int:
        """The least value of an integer dtype."""
        return -(1 << (self.bits - 1)) if self.kind == "i" else 0

    @property
    def max(self) -> int:
        """The greatest value of an integer dtype."""
        return 1 if self.kind == "b" else self.min + (1 << self.bits) - 1


BOOL = DType("bool", "b", 1)
INT8 = DType("int8", "i", 1)
INT16 = DType("int16", "i", 2)
INT32 = DType("int32", "i", 4)
INT64 = DType("int64", "i", 8)
UINT8 = DType("uint8", "u", 1)
UINT16 = DType("uint16", "u", 2)
UINT32 = DType("uint32", "u", 4)
UINT64 = DType("uint64", "u", 8)
FLOAT8_E4M3FN = DType("float8_e4m3fn", "f", 1, Format(4, 3, has_infinity=False))
FLOAT8_E5M2 = DType("float8_e5m2", "f", 1, Format(5, 2))
FLOAT16 = DType("float16", "f", 2, Format(5, 10))
BFLOAT16 = DType("bfloat16", "f", 2, Format(8, 7))
FLOAT32 = DType("float32", "f", 4, Format(8, 23))
FLOAT64 = DType("float64", "f", 8, Format(11, 52))
COMPLEX64 = DType("complex64", "c", 8)
COMPLEX128 = DType("complex128", "c", 16)

DTYPES = (
    *(BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64),
    *(FLOAT8_E4M3FN, FLOAT8_E5M2, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128),
)
BY_NAME = {dtype.name: dtype for dtype in DTYPES}
FROM_ML_DTYPES = tuple([dtype for dtype in DTYPES if dtype.is_narrow and dtype is not FLOAT16])
"""The dtypes that NumPy has only through the package `ml_dtypes`."""

_BY_KIND = {(x.kind, x.itemsize): x for x in DTYPES if not x.is_narrow or x is FLOAT16}
_PYTHON_TYPES: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}


def of_kind(kind: Kind, itemsize: int) -> DType:
    """The dtype of a kind and size; the two-byte float is float16."""
    return _BY_KIND[kind, itemsize]


def complex_of(dtype: DType) -> DType:
    """The narrowest complex dtype that holds a floating dtype."""
    return COMPLEX128 if dtype.part is FLOAT64 else COMPLEX64


def find_dtype(spelling: object) -> DType | None:
    """The dtype meant by a name, a Python type, or a dtype of NumPy, PyTorch or JAX."""
    if isinstance(spelling, DType):
        return spelling
    if isinstance(spelling, str):
        return BY_NAME.get(spelling)
    if isinstance(spelling, type):
        return _PYTHON_TYPES.get(spelling) or BY_NAME.get(spelling.__name__)
    for library in ("numpy", "torch"):
        if library in sys.modules and isinstance(spelling, sys.modules[library].dtype):
            return BY_NAME.get(str(spelling).removeprefix("torch."))
    return None
