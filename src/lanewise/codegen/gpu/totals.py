"""Combines terms in the order of `ir/reductions.py`: in a thread, across a warp, across a block.

Values are in registers' types, and the lanes of a vector are separate totals. A value's `level` is
its height in the tree: it stands for 2^level places. Where the level is only known at run time,
values must have been through `widen`, and the low levels are rounded as the terms' dtype would be.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import Type, Val, constant
from lanewise.codegen.casts import register_type
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.operations import Operations
from lanewise.ir.dtypes import DType
from lanewise.ir.lowering import element
from lanewise.ir.node import node
from lanewise.ir.reductions import IDENTITIES, NARROW_RUN, accumulator, is_ordered
from lanewise.layout.walk import VECTOR_BYTES, WARP

Level = int | Val

NARROW_LEVELS = NARROW_RUN.bit_length() - 1


class Combiner:
    """One of the combiners, on terms of one dtype. All of them commute, bit for bit."""

    def __init__(self, thread: Thread, name: str, term: DType) -> None:
        self._thread = thread
        self._function = thread.function
        self._name = name
        self.term = term
        self.total = accumulator(name, term)
        self.is_exact = not is_ordered(name, term)
        """Whether any order gives the same total."""

    def identity(self, type: Type) -> Val:
        return constant(type, IDENTITIES[self._name](self.term))

    def padded(self, value: Val, present: Val | None) -> Val:
        """The value where `present` holds or is None, and elsewhere the identity."""
        if present is None:
            return value
        return self._function.select(present, value, self.identity(value.type))

    def widen(self, value: Val) -> Val:
        """In the accumulator's dtype."""
        return self._function.convert("fpext", value, register_type(self.total, value.type.lanes))

    def above(self, level: Level, steps: int = 1) -> Level:
        if isinstance(level, int):
            return level + steps
        return self._function.binary("add", level, steps)

    def combine(self, a: Val, b: Val, level: Level = 0) -> Val:
        function = self._function
        if self.total is self.term or (isinstance(level, int) and level < NARROW_LEVELS):
            return self._apply(self.term, a, b)
        wide = self._apply(self.total, self.widen(a), self.widen(b))
        if isinstance(level, int):
            return wide
        # Rounding twice is harmless, since float64 has more than twice the digits of float32.
        narrow = function.convert("fptrunc", wide, register_type(self.term, wide.type.lanes))
        is_narrow = function.compare("ult", level, NARROW_LEVELS)
        return function.select(is_narrow, self.widen(narrow), wide)

    def _apply(self, dtype: DType, a: Val, b: Val) -> Val:
        primitive = node(self._name, dtype, (element(0, dtype), element(1, dtype)))
        return Operations(self._function).apply(primitive, [a, b])

    def pairwise(self, values: Sequence[Val], level: Level = 0) -> Val:
        """The total of neighbouring subtrees in one thread, of any number."""
        while len(values) > 1:
            values = [*values, self.identity(values[0].type)] if len(values) % 2 else values
            pairs = zip(values[::2], values[1::2], strict=True)
            values, level = [self.combine(a, b, level) for a, b in pairs], self.above(level)
        return values[0]

    def across_lanes(self, value: Val, members: int, level: Level = 0) -> Val:
        """The total of the threads whose places in their warp differ only in the bits `members`.

        All the threads of the warp must take part, and each gets its own group's total.
        """
        for distance in [1 << bit for bit in range(members.bit_length()) if members >> bit & 1]:
            value = self.combine(value, self._thread.exchange(value, distance), level)
            level = self.above(level)
        return value

    def packs_across_lanes(self, values: Sequence[Val], lanes: int, level: Level = 0) -> Val:
        """The total of a team of `lanes` neighbours, whose every value is one of a run of `lanes`.

        The runs follow each other, and their number is a power of two. At each of the first levels
        a thread keeps half of its values and hands over the rest, which saves most exchanges.
        """
        function, distance = self._function, 1
        while len(values) > 1 and distance < lanes:
            is_odd = function.compare("ne", function.binary("and", self._thread.index, distance), 0)
            halves = []
            for a, b in zip(values[::2], values[1::2], strict=True):
                received = self._thread.exchange(function.select(is_odd, a, b), distance)
                halves.append(self.combine(function.select(is_odd, b, a), received, level))
            values, distance, level = halves, 2 * distance, self.above(level)
        for members in (lanes - distance, distance - 1):
            values = [self.across_lanes(value, members, level) for value in values]
            level = self.above(level, members.bit_count())
        return self.pairwise(values, level)


def across_block(
    thread: Thread,
    combiners: Sequence[Combiner],
    values: Sequence[Val],
    slots: Sequence[Val],
    warps: int,
    count: Val,
    level: int,
) -> list[Val]:
    """The totals of a block of `count` warps, all of whose threads hold their warp's totals.

    The whole block must take part. Each slot is shared memory for as many values as `warps`, a
    power of two, and may not be written again until after another barrier.
    """
    function = thread.function
    warp, lane = (function.binary(op, thread.index, WARP) for op in ("udiv", "urem"))
    with function.when(function.compare("eq", lane, 0)):
        for slot, value in zip(slots, values, strict=True):
            thread.store(value, function.offset(slot, warp, value.type), alignment(value.type))
    thread.barrier()
    member, totals = function.binary("urem", lane, warps), []
    present = function.compare("ult", member, count)
    for combiner, slot, (_, type) in zip(combiners, slots, values, strict=True):
        value = thread.load(type, function.offset(slot, member, type), alignment(type))
        totals.append(combiner.across_lanes(combiner.padded(value, present), warps - 1, level))
    return totals


def alignment(type: Type) -> int:
    """That of a value in an array of its own type."""
    return min(type.lanes * type.bits // 8, VECTOR_BYTES)
