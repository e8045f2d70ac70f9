"""Combines the first levels of the tree within a stage's loop, along rows or across them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.codegen.builder import I64, PTR, Function, Val, constant, integer
from lanewise.codegen.cpu_folds import RADIX, Tree, first_lanes
from lanewise.codegen.cpu_prefetch import CACHE_LINE
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType


def partial_lanes(dtype: DType, width: int, target: Target) -> int:
    """Along a row, a step combines its terms into this many."""
    return min(width, target.vector_bytes // dtype.itemsize)


def is_running(combiner: str) -> bool:
    """Whether the order cannot matter, so that a row leaves only one step's worth of terms."""
    return combiner in ("maximum", "minimum")


class Terms:
    """Takes a row's terms a step at a time, and leaves fewer for the launcher to combine."""

    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        self._f = f
        self._tree = Tree(f, combiner, dtype)
        self._type = self._tree.type.by(lanes)
        self._partial = partial_lanes(dtype, lanes, f.target)

    def open(self) -> None:
        """Before a row's loop."""

    def enter(self, entry: str) -> None:
        """At the top of a step."""

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        """The step for `index` on has these terms from `at` on."""

    def repeat(self) -> None:
        """At the end of a step."""

    def close(self, start: Val) -> None:
        """After the loop."""


class Pairwise(Terms):
    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        super().__init__(f, combiner, dtype, lanes)
        self._spare = f.emit(PTR, f"alloca {self._type.by(2 * lanes)}, align {CACHE_LINE}")

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        f, lanes, scalar = self._f, self._type.lanes, self._type.by(1)
        x, left = f.bitcast(raw, self._type), f.binary("sub", length, index)
        with f.when(f.compare("slt", left, lanes), unlikely=True) as ragged:
            f.store(x, self._spare, CACHE_LINE)
            moved = f.load(self._type, f.offset(self._spare, f.binary("sub", index, at), scalar), 1)
            padded = self._tree.padded(moved, first_lanes(f, left, lanes, scalar.bits))
        totals = self._tree.along(f.split(ragged.merge(padded, x), self._partial))
        f.store(totals, f.offset(start, f.binary("udiv", index, lanes // self._partial), scalar), 1)


class Running(Terms):
    """An extreme, which terms that come twice do not change.

    On x86 the extreme of floats takes six instructions. But whatever their signs and NaNs, it is
    one of three that are extreme as integers, and each of those takes one.
    """

    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        super().__init__(f, combiner, dtype, lanes)
        has_instructions = f.target.family == "x86" and (
            dtype.bits == 32 or f.target.mask_registers
        )
        self._orders = ("smax", "umax", "umin") if dtype.kind == "f" and has_instructions else ()
        self._held = integer(dtype.bits, self._partial)

    def open(self) -> None:
        identity = self._f.bitcast(self._tree.identity(self._partial), self._held)
        self._values = [identity] * (len(self._orders) or 1)

    def enter(self, entry: str) -> None:
        self._phis = [self._f.phi(self._held, (x, entry)) for x in self._values]

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        f, lanes = self._f, self._type.lanes
        with f.when(f.compare("slt", length, lanes), unlikely=True) as short:
            present = first_lanes(f, length, lanes, self._type.bits)
            padded = f.bitcast(self._tree.padded(f.bitcast(raw, self._type), present), raw.type)
        pieces = f.split(short.merge(padded, raw), self._partial)
        self._values = [
            reduce(partial(f.overloaded, order), [*pieces, phi.value])
            for order, phi in zip(self._orders, self._phis, strict=False)
        ] or [self._extreme([*pieces, self._phis[0].value])]

    def repeat(self) -> None:
        for phi, x in zip(self._phis, self._values, strict=True):
            phi.add(x, self._f.block)

    def close(self, start: Val) -> None:
        self._f.store(self._extreme(self._values), start, 1)

    def _extreme(self, raws: Sequence[Val]) -> Val:
        numbers = [self._f.bitcast(x, self._type.by(self._partial)) for x in raws]
        return self._f.bitcast(self._tree.down(numbers), self._held)


class Across:
    """Holds a strip of the terms of `RADIX` rows, and leaves one row of their totals."""

    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int, strip: int) -> None:
        self._f = f
        self._tree = Tree(f, combiner, dtype)
        self._type, self._row = self._tree.type.by(lanes), self._tree.type.by(strip)
        self._held = f.emit(PTR, f"alloca {self._row}, i32 {RADIX}, align {CACHE_LINE}")

    def open(self, rows: Val) -> None:
        """Before a group of this many rows. Those that it lacks hold the identity."""
        f = self._f
        with f.counting(constant(I64, RADIX), start=rows) as row:
            f.store(self._tree.identity(self._row.lanes), f.offset(self._held, row, self._row), 1)

    def start(self, row: Val, first: Val) -> Val:
        """Where a row would start, for its strip from `first` on to be held here."""
        f = self._f
        return f.offset(f.offset(self._held, row, self._row), f.negated(first), self._type.by(1))

    def combine(self, totals: Val, first: Val, last: Val) -> None:
        """Stores the strip's totals. No step starts after `last`."""
        f, lanes, scalar = self._f, self._type.lanes, self._type.by(1)
        for place in range(0, self._row.lanes, lanes):
            index = f.binary("add", first, place)
            with f.when(f.compare("slt", index, f.binary("add", last, lanes))):
                starts = [f.offset(self._held, row, self._row) for row in range(RADIX)]
                rows = [f.load(self._type, f.offset(x, place, scalar), 1) for x in starts]
                at = f.overloaded("smin", index, last)
                f.store(self._tree.down(rows), f.offset(totals, at, scalar), 1)
