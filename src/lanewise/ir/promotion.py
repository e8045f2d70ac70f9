"""Each array library's rules for the dtype of a result."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from functools import reduce
from typing import Literal

from lanewise.ir.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    UINT32,
    UINT64,
    DType,
    complex_of,
    of_kind,
)
from lanewise.tuples import NamedTuple


class Strength(IntEnum):
    """How firmly a value holds to its dtype beside others of the same category."""

    WEAK = 0
    """A Python number: only its category counts."""
    ZERO_D = 1
    """A PyTorch tensor without axes."""
    STRONG = 2


class Typed(NamedTuple):
    """All that promotion looks at."""

    dtype: DType
    strength: Strength
    wide: bool = False
    """An integer that `int` made from an element, so that no check can tell whether it fits."""


_CATEGORY = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_WEAK = {"b": BOOL, "i": INT64, "u": INT64, "f": FLOAT64, "c": COMPLEX128}
_WITHOUT_X64 = {INT64: INT32, UINT64: UINT32, FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}


def can_cast_same_kind(source: DType, target: DType) -> bool:
    """Whether a result may be stored in an output: never down to a lower kind of number."""
    return "buifc".index(source.kind) <= "buifc".index(target.kind)


class Rules(NamedTuple):
    """One library's promotion, under its current settings."""

    library: Literal["NumPy", "CuPy", "PyTorch", "JAX"]
    default_float: DType = FLOAT64
    default_int: DType = INT64

    @property
    def _by_range(self) -> bool:
        """Whether integers widen a floating dtype until it holds them, as in NumPy."""
        return self.library in ("NumPy", "CuPy")

    def promote(self, operands: Iterable[Typed]) -> Typed:
        """The common type of an operation's operands. Raises TypeError where there is none."""
        levels: dict[Strength, DType] = {}
        has_wide = False
        for dtype, strength, wide in operands:
            has_wide |= wide
            if strength is Strength.WEAK:
                known = levels.get(strength, BOOL)
                levels[strength] = _WEAK[max(known.kind, dtype.kind, key=_CATEGORY.__getitem__)]
            else:
                levels[strength] = self._pair(levels.get(strength, dtype), dtype)
        typed = reduce(self._yield_to, (Typed(levels[level], level) for level in sorted(levels)))
        return self._widened(typed) if has_wide and typed.dtype.is_integer else typed

    def _widened(self, typed: Typed) -> Typed:
        if typed.strength is Strength.WEAK:
            return typed._replace(wide=True)
        is_narrow = typed.dtype.bits < self.default_int.bits
        dtype = self.default_int if is_narrow else typed.dtype
        return Typed(dtype, typed.strength, typed.strength is not Strength.STRONG)

    def floating(self, operands: Iterable[Typed], *, dividing: bool = False) -> Typed:
        """The type of a floating function, or of a true division, of these operands."""
        operands = list(operands)
        if self._by_range and not dividing:
            operands = [
                Typed(_holding(dtype), strength)
                if strength and not dtype.is_inexact and not any(map(_is_inexact, operands))
                else Typed(dtype, strength)
                for dtype, strength, _ in operands
            ]
        dtype, strength, _ = self.promote(operands)
        if dtype.is_inexact:
            return Typed(dtype, strength)
        if strength is Strength.WEAK:
            return Typed(FLOAT64, strength)
        if self.library == "JAX":
            return Typed(FLOAT64 if dtype.itemsize == 8 else FLOAT32, strength)
        return Typed(self.default_float, strength)

    @property
    def counted_bool(self) -> DType | None:
        """The dtype in which bools are divided, shifted or raised to a power, if they can be."""
        return INT8 if self._by_range else INT32 if self.library == "JAX" else None

    def weak_float(self, arrays: Iterable[Typed]) -> DType:
        """The dtype that weak floats take in a call on arrays of these types."""
        floats = [
            Typed(x.dtype.part, x.strength) for x in arrays if x.dtype.is_inexact and x.strength
        ]
        return self.promote(floats).dtype if floats else self.default_float

    def sum_dtype(self, dtype: DType) -> DType:
        if dtype.is_inexact:
            return dtype
        if dtype.kind == "u" and self.library != "PyTorch":
            return self.available(UINT64)
        return self.default_int

    def mean_dtype(self, dtype: DType) -> DType:
        return self.floating([Typed(dtype, Strength.STRONG)], dividing=True).dtype

    def available(self, dtype: DType) -> DType:
        """The dtype that the library uses in place of this one: JAX may have no 64-bit types."""
        return _WITHOUT_X64.get(dtype, dtype) if self.default_int is INT32 else dtype

    def _pair(self, a: DType, b: DType) -> DType:
        """The promotion of two dtypes of equal strength."""
        if a is b:
            return a
        low, high = sorted((a, b), key=lambda dtype: (_CATEGORY[dtype.kind], dtype.itemsize))
        limited = any(dtype.kind == "u" and dtype.bits > 8 for dtype in (low, high))
        if self.library == "PyTorch" and limited and high.kind != "f":
            raise TypeError(f"PyTorch does not promote {low} with {high}; use lw.cast on one")
        if low is BOOL:
            return high
        if not high.is_inexact:
            return self._integers(low, high)
        if not low.is_inexact:
            if not self._by_range or low.itemsize == 1:
                return high
            low = _holding(low)
        if low.is_narrow and low.itemsize == high.itemsize and low is not high:
            return FLOAT32
        part = max(high.part, low.part, key=lambda dtype: dtype.itemsize)
        return complex_of(part) if high.kind == "c" else part

    def _integers(self, low: DType, high: DType) -> DType:
        if low.kind == high.kind:
            return high
        signed, unsigned = (low, high) if low.kind == "i" else (high, low)
        if unsigned is UINT64:
            return self.available(FLOAT64)
        return self.available(of_kind("i", max(signed.itemsize, 2 * unsigned.itemsize)))

    def _yield_to(self, weaker: Typed, stronger: Typed) -> Typed:
        """Promotes types of two strengths. The weaker counts only if its category is higher."""
        low, high = stronger.dtype, weaker.dtype
        if _CATEGORY[high.kind] <= _CATEGORY[low.kind]:
            return stronger
        if low.kind == "f":
            if low is FLOAT16 and self.library == "PyTorch":
                raise TypeError(
                    "PyTorch promotes float16 with a complex number to complex32, which lanewise "
                    "does not support; use lw.cast to widen the float16 operand"
                )
            return Typed(complex_of(low), stronger.strength)
        if weaker.strength is not Strength.WEAK:
            return Typed(high if high.is_inexact else self._pair(low, high), stronger.strength)
        if self.library == "JAX":
            return weaker
        return Typed(self.default(high), stronger.strength)

    def default(self, weak: DType) -> DType:
        """The dtype that the library gives a Python number."""
        if weak.is_inexact:
            return self.default_float if weak.kind == "f" else complex_of(self.default_float)
        return self.default_int if weak is INT64 else self.available(weak)


def _is_inexact(typed: Typed) -> bool:
    return typed.dtype.is_inexact


def _holding(dtype: DType) -> DType:
    """The narrowest float that NumPy takes to hold an integer dtype."""
    return of_kind("f", min(8, 2 * dtype.itemsize))


NUMPY = Rules("NumPy")
CUPY = Rules("CuPy")


def torch_rules(default_float: DType) -> Rules:
    assert default_float in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64), default_float
    return Rules("PyTorch", default_float)


def jax_rules(x64: bool) -> Rules:
    return Rules("JAX") if x64 else Rules("JAX", FLOAT32, INT32)
