"""Index arithmetic: from a position in a walk to each operand's offset."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import Function, Val, constant, integer
from lanewise.codegen.gpu.argument import Reader
from lanewise.layout.walk import Step, Walk

# In bytes, for each operand. None stands for zero.
Offsets = Sequence[Val | None]


class Divisor:
    """Division by a run-time length, as a multiplication and a shift."""

    def __init__(self, function: Function, reader: Reader) -> None:
        self._function = function
        self.length, self._magic, self._shift = reader.value(), reader.value(), reader.value()

    def divide(self, number: Val) -> tuple[Val, Val]:
        """The quotient and remainder of a number whose top bit is clear."""
        function, bits = self._function, number.type.bits
        doubled = function.resize(function.binary("shl", number, 1), 2 * bits)
        product = function.binary("mul", doubled, function.resize(self._magic, 2 * bits))
        high = function.convert("trunc", function.binary("lshr", product, bits), integer(bits))
        quotient = function.binary("lshr", high, self._shift)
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


def spread(
    function: Function, first: Val, step: Val | int, count: int, end: Val
) -> list[tuple[Val, Val | None]]:
    """`count` positions `step` apart, each with the truth that it lies before `end`.

    The first is taken to. One that does not is replaced by the first, so its lanes compute on real
    data; another thread's element would not do, for in place it may already hold a result.
    """
    spots: list[tuple[Val, Val | None]] = [(first, None)]
    position = first
    for _ in range(1, count):
        position = function.binary("add", position, step)
        present = function.compare("ult", position, end)
        spots.append((function.select(present, position, first), present))
    return spots
