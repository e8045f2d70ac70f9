"""Index arithmetic: from a position in a walk to each operand's offset."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

from lanewise.codegen.builder import Function, Val, constant, integer
from lanewise.codegen.gpu.argument import Reader
from lanewise.layout.walk import Step, Walk

# In bytes, for each operand. None stands for zero.
Offsets = Sequence[Val | None]


class Divisor:
    """Division by a run-time length, as a multiplication and a shift."""

    def __init__(self, function: Function, reader: Reader) -> None:
        self._function = function
        self.length, self._magic, self.shift = reader.value(), reader.value(), reader.value()

    def divide(self, number: Val) -> tuple[Val, Val]:
        """The quotient and remainder of a number whose top bit is clear."""
        function, bits = self._function, number.type.bits
        doubled = function.resize(function.binary("shl", number, 1), 2 * bits)
        product = function.binary("mul", doubled, function.resize(self._magic, 2 * bits))
        high = function.convert("trunc", function.binary("lshr", product, bits), integer(bits))
        quotient = function.binary("lshr", high, self.shift)
        taken = function.binary("mul", quotient, self.length)
        return quotient, function.binary("sub", number, taken)


class Walker:
    """Reads a walk's values, in the order of `walk_values`."""

    def __init__(
        self, function: Function, reader: Reader, walk: Walk, itemsizes: Sequence[int]
    ) -> None:
        self._function = function
        self._itemsizes = itemsizes
        self.walk = walk
        self.count = reader.value()
        self.divisors = [Divisor(function, reader) for _ in range(walk.rank - 1)]
        self._strides = [
            [reader.value() for _ in range(walk.rank)] if step.has_strides else []
            for step in walk.steps
        ]

    def in_packs(self, walk: Walk) -> Walker:
        """The same axes, for packs of another width."""
        walker = copy(self)
        walker.walk = walk
        return walker

    def holds(self, position: Val) -> Val:
        """Whether there is an element at a position."""
        return self._function.compare("ult", position, self.count)

    def elements_left(self, position: Val) -> Val:
        """From a position that holds one, up to the first that does not."""
        return self._function.binary("sub", self.count, position)

    def row_stride(self, operand: int) -> Val:
        """The stride along the innermost axis: a constant, where the kind of walk tells it."""
        step = self.walk.steps[operand]
        if step is Step.STRIDED:
            return self._strides[operand][0]
        is_gapless = step in (Step.DENSE, Step.ADJACENT)
        return constant(self.count.type, self._itemsizes[operand] if is_gapless else 0)

    def offsets(self, position: Val, bases: Offsets | None = None) -> Offsets:
        """The offsets of the element at a position, added to `bases`."""
        coordinates = self._coordinates(position) if any(self._strides) else []
        return [
            self._offset(operand, position, coordinates, bases[operand] if bases else None)
            for operand in range(len(self.walk.steps))
        ]

    def _coordinates(self, position: Val) -> list[Val]:
        coordinates = []
        for divisor in self.divisors:
            position, coordinate = divisor.divide(position)
            coordinates.append(coordinate)
        return [*coordinates, position]

    def _offset(
        self, operand: int, position: Val, coordinates: Sequence[Val], total: Val | None
    ) -> Val | None:
        step = self.walk.steps[operand]
        terms = []
        if step is Step.DENSE:
            terms = [(position, self.row_stride(operand))]
        elif step.has_strides:
            terms = list(zip(coordinates, self._strides[operand], strict=True))
        for coordinate, stride in terms[step is Step.REPEATED :]:
            term = self._function.binary("mul", coordinate, stride)
            total = self._function.binary("add", total, term) if total else term
        return total


class PaddedWalker(Walker):
    """A walk whose inner axes are padded. Their true lengths follow its other values."""

    def __init__(
        self, function: Function, reader: Reader, walk: Walk, itemsizes: Sequence[int]
    ) -> None:
        super().__init__(function, reader, walk, itemsizes)
        self._lengths = [reader.value() for _ in self.divisors]

    def holds(self, position: Val) -> Val:
        function, holds = self._function, super().holds(position)
        for coordinate, length in zip(self._coordinates(position), self._lengths, strict=False):
            holds = function.binary("and", holds, function.compare("ult", coordinate, length))
        return holds

    def elements_left(self, position: Val) -> Val:
        if not self._lengths:
            return super().elements_left(position)
        return self._function.binary("sub", self._lengths[0], self._coordinates(position)[0])

    def _coordinates(self, position: Val) -> list[Val]:
        function, coordinates = self._function, []
        for divisor in self.divisors:
            mask = function.binary("sub", divisor.length, 1)
            coordinates.append(function.binary("and", position, mask))
            position = function.binary("lshr", position, divisor.shift)
        return [*coordinates, position]


def spread(
    function: Function, first: Val, step: Val | int, count: int, walker: Walker
) -> list[tuple[Val, Val | None]]:
    """`count` positions `step` apart, each with the truth that it holds an element.

    The first is taken to. One that does not is replaced by the first, so its lanes compute on real
    data; another thread's element would not do, for in place it may already hold a result.
    """
    spots: list[tuple[Val, Val | None]] = [(first, None)]
    position = first
    for _ in range(1, count):
        position = function.binary("add", position, step)
        present = walker.holds(position)
        spots.append((function.select(present, position, first), present))
    return spots
