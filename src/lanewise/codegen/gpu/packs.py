"""Loads and stores of a thread's elements.

Values here are as they lie in memory: vectors of raw integers, a complex element taking two lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce

from lanewise.codegen.builder import Function, Type, Val, raw_type
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.walker import Offsets, Walker
from lanewise.ir.dtypes import DType
from lanewise.layout.walk import Addressing, Rows, Step


def memory_type(dtype: DType, count: int = 1) -> Type:
    return raw_type(dtype, count * len(dtype.parts))


class Operands:
    """The arrays of a launch, in global memory."""

    def __init__(
        self,
        thread: Thread,
        pointers: Sequence[Val],
        dtypes: Sequence[DType],
        addressing: Addressing,
    ) -> None:
        self.thread = thread
        self.function = thread.function
        self.dtypes = dtypes
        self.itemsizes = [dtype.itemsize for dtype in dtypes]
        self._pointers = pointers
        self._alignments = addressing.alignments

    def address(self, operand: int, offset: Val | None) -> Val:
        pointer = self._pointers[operand]
        return self.function.offset(pointer, offset) if offset else pointer

    def load(self, operand: int, address: Val, count: int = 1) -> Val:
        """One element, or an aligned vector of them."""
        type = memory_type(self.dtypes[operand], count)
        return self.thread.load(type, address, self._alignment(operand, count))

    def store(self, operand: int, address: Val, value: Val, count: int = 1) -> None:
        self.thread.store(value, address, self._alignment(operand, count))

    def _alignment(self, operand: int, count: int) -> int:
        return self._alignments[operand] if count == 1 else count * self.itemsizes[operand]

    def elements(self, operand: int, value: Val, count: int = 1) -> list[Val]:
        """A value in pieces of `count` elements."""
        return self.function.split(value, count * len(self.dtypes[operand].parts))


class Pack:
    """Consecutive positions of a walk. It is stored only if `present` holds, or is None."""

    def __init__(
        self,
        operands: Operands,
        walker: Walker,
        position: Val,
        bases: Offsets | None = None,
        present: Val | None = None,
    ) -> None:
        self._operands = operands
        self._function = operands.function
        self._walk = walker.walk
        self.walker = walker
        self.position = position
        self.present = present
        self._bases = bases
        self.offsets = walker.offsets(position, bases)
        self._lane_offsets: list[Offsets] = []
        self._in_first_row: list[Val] = []
        if self._walk.rows is Rows.SHORT:
            self._lane_offsets = [self._offsets_of(lane) for lane in range(self._walk.width)]
        elif self._walk.rows is Rows.WRAPPED:
            self._find_wrap()

    def _offsets_of(self, lane: int) -> Offsets:
        return self.walker.offsets(self._function.binary("add", self.position, lane), self._bases)

    def _find_wrap(self) -> None:
        """Lanes in the first lane's row count on from it, and the others back from the last."""
        row = self.walker.divisors[0]
        left = self._function.binary("sub", row.length, row.divide(self.position)[1])
        lanes = range(self._walk.width)
        self._in_first_row = [self._function.compare("ugt", left, lane) for lane in lanes]
        self._lane_offsets = [self._offsets_of(lanes[-1])]

    def load(self, operand: int) -> Val:
        """A whole pack's elements, or one if they are all the same."""
        operands, function, walk = self._operands, self._function, self._walk
        step = walk.steps[operand]
        start = operands.address(operand, self.offsets[operand])
        if walk.vectors[operand]:
            return operands.load(operand, start, walk.width)
        if step is Step.STILL or (step is Step.REPEATED and walk.rows is Rows.WHOLE):
            return operands.load(operand, start)
        if step is Step.REPEATED and walk.rows is Rows.WRAPPED:
            end = operands.address(operand, self._lane_offsets[0][operand])
            first, last = operands.load(operand, start), operands.load(operand, end)
            return function.join([function.select(way, first, last) for way in self._in_first_row])
        return function.join([operands.load(operand, each) for each in self._addresses(operand)])

    def store(self, operand: int, value: Val) -> None:
        """Stores a whole pack."""
        operands, walk = self._operands, self._walk
        if walk.vectors[operand]:
            start = operands.address(operand, self.offsets[operand])
            operands.store(operand, start, value, walk.width)
            return
        elements = operands.elements(operand, value)
        for address, element in zip(self._addresses(operand), elements, strict=True):
            operands.store(operand, address, element)

    def _addresses(self, operand: int) -> Iterator[Val]:
        function, walk = self._function, self._walk
        step, first = walk.steps[operand], self.offsets[operand]
        for lane in range(walk.width):
            if lane == 0:
                yield self._operands.address(operand, first)
            elif walk.rows is Rows.SHORT and step.has_strides:
                yield self._operands.address(operand, self._lane_offsets[lane][operand])
            elif walk.rows is Rows.WRAPPED and step.has_strides:
                last = self._lane_offsets[0][operand]
                assert first and last
                span = function.binary("mul", self.walker.row_stride(operand), walk.width - 1)
                before = function.binary("sub", last, span)
                start = function.select(self._in_first_row[lane], first, before)
                yield self._along_row(operand, start, lane)
            else:
                assert first
                yield self._along_row(operand, first, lane)

    def _along_row(self, operand: int, start: Val, lane: int) -> Val:
        function, operands = self._function, self._operands
        if self._walk.steps[operand] is Step.STRIDED:
            distance = function.binary("mul", self.walker.row_stride(operand), lane)
            return operands.address(operand, function.binary("add", start, distance))
        return function.offset(operands.address(operand, start), lane * operands.itemsizes[operand])

    def lanes(self) -> Iterator[tuple[Offsets, Val]]:
        """Each lane's offsets and whether it is to be stored, for a pack that may be partial.

        Lanes past the end of the walk repeat its last element, which is this pack's own.
        """
        function, count = self._function, self.walker.count
        last = function.binary("sub", count, 1)
        for lane in range(self._walk.width):
            position = function.binary("add", self.position, lane)
            inside = function.compare("ult", position, count)
            offsets = self.walker.offsets(function.select(inside, position, last), self._bases)
            yield offsets, function.binary("and", inside, self.present) if self.present else inside


class Share:
    """The packs that a thread computes together. They are of one walk."""

    def __init__(self, operands: Operands, packs: Sequence[Pack]) -> None:
        self._operands = operands
        self._function = function = operands.function
        self._walk = walk = packs[0].walker.walk
        self.packs = packs
        self.lanes = len(packs) * walk.width
        self._has_partial = None
        if walk.rows is not Rows.WHOLE:
            ends = [function.binary("add", pack.position, walk.width) for pack in packs]
            beyond = [function.compare("ugt", end, packs[0].walker.count) for end in ends]
            self._has_partial = reduce(lambda a, b: function.binary("or", a, b), beyond)

    def load(self, wanted: Sequence[int]) -> dict[int, Val]:
        """All the lanes of each operand, or one element if they are all the same."""
        moving = [each for each in wanted if self._walk.steps[each] is not Step.STILL]
        if self._has_partial is None or not moving:
            return {operand: self._load_whole(operand) for operand in wanted}
        function = self._function
        values = {each: self._load_whole(each) for each in wanted if each not in moving}
        partial, whole, after = function.label(), function.label(), function.label()
        function.branch(self._has_partial, partial, whole, unlikely=True)
        edges = []
        for label, load in ((whole, self._load_all_whole), (partial, self._load_all_by_lane)):
            function.begin(label)
            edges.append([(value, function.block) for value in load(moving)])
            function.jump(after)
        function.begin(after)
        for operand, *ways in zip(moving, *edges, strict=True):
            values[operand] = function.phi(ways[0][0].type, *ways).value
        return values

    def _load_all_whole(self, wanted: Sequence[int]) -> list[Val]:
        return [self._load_whole(operand) for operand in wanted]

    def _load_whole(self, operand: int) -> Val:
        if len({pack.offsets[operand] for pack in self.packs}) == 1:
            values = [self.packs[0].load(operand)] * len(self.packs)
            if values[0].type == memory_type(self._operands.dtypes[operand]):
                return values[0]
        else:
            values = [pack.load(operand) for pack in self.packs]
        repeats = memory_type(self._operands.dtypes[operand], self._walk.width).lanes
        repeats //= values[0].type.lanes
        return self._function.join([value for value in values for _ in range(repeats)])

    def _load_all_by_lane(self, wanted: Sequence[int]) -> list[Val]:
        operands = self._operands
        lanes = [offsets for pack in self.packs for offsets, _ in pack.lanes()]
        return [
            self._function.join(
                [operands.load(each, operands.address(each, offsets[each])) for offsets in lanes]
            )
            for each in wanted
        ]

    def store(self, values: Mapping[int, Val]) -> None:
        if self._has_partial is None or not values:
            self._store_whole(values)
            return
        function = self._function
        partial, whole, after = function.label(), function.label(), function.label()
        function.branch(self._has_partial, partial, whole, unlikely=True)
        for label, store in ((whole, self._store_whole), (partial, self._store_by_lane)):
            function.begin(label)
            store(values)
            function.jump(after)
        function.begin(after)

    def _store_whole(self, values: Mapping[int, Val]) -> None:
        width = self._walk.width
        pieces = {each: self._operands.elements(each, values[each], width) for each in values}
        for index, pack in enumerate(self.packs):
            with only_if(self._function, pack.present):
                for operand in values:
                    pack.store(operand, pieces[operand][index])

    def _store_by_lane(self, values: Mapping[int, Val]) -> None:
        operands = self._operands
        elements = {each: operands.elements(each, values[each]) for each in values}
        lanes = [lane for pack in self.packs for lane in pack.lanes()]
        for index, (offsets, present) in enumerate(lanes):
            with self._function.when(present):
                for each in values:
                    address = operands.address(each, offsets[each])
                    operands.store(each, address, elements[each][index])


def only_if(function: Function, condition: Val | None) -> AbstractContextManager[object]:
    return function.when(condition) if condition else nullcontext()
