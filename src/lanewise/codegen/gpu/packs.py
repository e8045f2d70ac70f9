"""Loads and stores of a thread's elements.

Values here are as they lie in memory: vectors of raw integers, a complex element taking two lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from functools import reduce
from itertools import pairwise

from lanewise.codegen.builder import I32, I64, Type, Val, constant, integer, raw_type
from lanewise.codegen.gpu.argument import NO_MEMORY
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.walker import Offsets, Walker
from lanewise.ir.dtypes import DType
from lanewise.layout.walk import Addressing, Rows, Step, Walk

_WITHIN_A_ROW = (Rows.WHOLE, Rows.SINGLE)


def _is_one_a_pack(walk: Walk, operand: int) -> bool:
    step = walk.steps[operand]
    return step is Step.STILL or (step is Step.REPEATED and walk.rows in _WITHIN_A_ROW)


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
        self.positions = [i for i, pointer in enumerate(pointers) if pointer is NO_MEMORY]
        self.itemsizes = [1 if i in self.positions else x.itemsize for i, x in enumerate(dtypes)]
        self._pointers = pointers
        self._alignments = addressing.alignments
        self._addresses: dict[tuple[int, Val, str], Val] = {}

    def address(self, operand: int, offset: Val | None) -> Val:
        """Within one block, equal offsets give the very same value."""
        if offset is None:
            return self._pointers[operand]
        key = operand, offset, self.function.block
        if key not in self._addresses:
            self._addresses[key] = self.function.offset(self._pointers[operand], offset)
        return self._addresses[key]

    def load(self, operand: int, address: Val, count: int = 1) -> Val:
        """One element, or an aligned vector of them."""
        if operand in self.positions:
            first = self.function.convert("ptrtoint", address, I64)
            return self.function.pack([self.function.binary("or", first, i) for i in range(count)])
        type = memory_type(self.dtypes[operand], count)
        return self.thread.load(type, address, self._alignment(operand, count))

    def has_halves(self, operand: int) -> bool:
        """Whether its elements are aligned halves of 32-bit words."""
        return self.itemsizes[operand] == self._alignments[operand] == 2

    def load_halves(self, address: Val, count: int) -> Val:
        """An even number of them from any address, in fewer loads than one for each.

        The aligned words among them leave the last element, and the first or the last but one.
        """
        function, load, half = self.function, self.thread.load, integer(16)
        skew = function.binary("and", function.convert("ptrtoint", address, I32), 2)
        is_skewed, inner = function.compare("ne", skew, 0), function.offset(address, skew)
        words = [load(I32, function.offset(inner, 4 * at), 4) for at in range(count // 2 - 1)]
        places = function.select(is_skewed, constant(I32, 0), 2 * count - 4), 2 * count - 2
        spare, last = (load(half, function.offset(address, at), 2) for at in places)
        ends = [function.select(is_skewed, last, spare), last]
        before, after = (function.bitcast(function.pack(x), I32) for x in ([spare, spare], ends))
        shift = function.binary("shl", skew, 3)
        pairs = pairwise([before, *words, after])
        shifted = [function.overloaded("fshl", high, low, shift) for low, high in pairs]
        return function.bitcast(function.pack(shifted), half.by(count))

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
        offsets = walker.offsets(position, bases)
        self.starts = [operands.address(*each) for each in enumerate(offsets)]
        self._lane_offsets: list[Offsets] = []
        self._in_first_row: list[Val] = []
        if self._walk.rows is Rows.SHORT:
            self._lane_offsets = [self._offsets_of(lane) for lane in range(self._walk.width)]
        elif self._walk.rows is Rows.WRAPPED:
            self._find_wrap()

    def moved(self, distances: Offsets, present: Val) -> Pack:
        """The same positions, in rows that lie further on in memory."""
        assert self._walk.rows is Rows.WHOLE
        pack = copy(self)
        pack.present = present
        pack.starts = [
            self._function.offset(start, distance) if distance else start
            for start, distance in zip(self.starts, distances, strict=True)
        ]
        return pack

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
        step, start = walk.steps[operand], self.starts[operand]
        if walk.vectors[operand]:
            return operands.load(operand, start, walk.width)
        if _is_one_a_pack(walk, operand):
            return operands.load(operand, start)
        if step is Step.REPEATED and walk.rows is Rows.WRAPPED:
            end = operands.address(operand, self._lane_offsets[0][operand])
            first, last = operands.load(operand, start), operands.load(operand, end)
            return function.join([function.select(way, first, last) for way in self._in_first_row])
        if step is Step.DENSE and walk.width >= 8 and operands.has_halves(operand):
            return operands.load_halves(start, walk.width)
        addresses = [self._address(operand, lane) for lane in range(walk.width)]
        return function.join([operands.load(operand, address) for address in addresses])

    def store(self, values: Mapping[int, Val]) -> None:
        """Stores a whole pack of each operand."""
        operands, walk = self._operands, self._walk
        for operand, value in values.items():
            if walk.vectors[operand]:
                operands.store(operand, self._address(operand, 0), value, walk.width)
            else:
                for lane, element in enumerate(operands.elements(operand, value)):
                    operands.store(operand, self._address(operand, lane), element)

    def _address(self, operand: int, lane: int) -> Val:
        function, walk, start = self._function, self._walk, self.starts[operand]
        if lane == 0:
            return start
        stride, has_strides = self.walker.row_stride(operand), walk.steps[operand].has_strides
        if has_strides and walk.rows is Rows.SHORT:
            return self._operands.address(operand, self._lane_offsets[lane][operand])
        if has_strides and walk.rows is Rows.WRAPPED:
            end = self._operands.address(operand, self._lane_offsets[0][operand])
            before = function.offset(end, function.binary("mul", stride, 1 - walk.width))
            start = function.select(self._in_first_row[lane], start, before)
        return function.offset(start, function.binary("mul", stride, lane))

    def load_by_lane(self, wanted: Sequence[int]) -> list[list[Val]]:
        """Each lane of each operand. Lanes past the end of the walk repeat the first."""
        operands, left = self._operands, self.elements_left()
        lanes = [[operands.load(each, self._address(each, 0)) for each in wanted]]
        for lane in range(1, self._walk.width):
            with self._function.when(self._function.compare("ugt", left, lane)) as inside:
                values = [operands.load(each, self._address(each, lane)) for each in wanted]
            lanes.append([inside.merge(*pair) for pair in zip(values, lanes[0], strict=True)])
        return lanes

    def store_by_lane(self, values: Mapping[int, Val]) -> None:
        """Stores the lanes that lie before the end of the walk."""
        operands, left = self._operands, self.elements_left()
        elements = {each: operands.elements(each, value) for each, value in values.items()}
        for lane in range(self._walk.width):
            with self._function.when(self._function.compare("ugt", left, lane)):
                for each in values:
                    operands.store(each, self._address(each, lane), elements[each][lane])

    def elements_left(self) -> Val:
        """From this pack's first to the end of the walk."""
        return self.walker.elements_left(self.position)


class Share:
    """The packs that a thread computes together. They are of one walk."""

    def __init__(self, operands: Operands, packs: Sequence[Pack]) -> None:
        self._operands = operands
        self._function = function = operands.function
        self._walk = walk = packs[0].walker.walk
        self.packs = packs
        self.lanes = len(packs) * walk.width
        self.runs = [each for each in operands.positions if walk.vectors[each] and walk.width >= 4]
        """The positions that count up by one, from a multiple of 4, in each group of four lanes."""
        self.has_partial = None
        if walk.rows is not Rows.WHOLE:
            partial = [function.compare("ult", pack.elements_left(), walk.width) for pack in packs]
            self.has_partial = reduce(lambda a, b: function.binary("or", a, b), partial)

    def load(self, wanted: Sequence[int]) -> dict[int, Val]:
        """All the lanes of each operand, or one element if they are all the same."""
        moving = [each for each in wanted if not _is_one_a_pack(self._walk, each)]
        if self.has_partial is None or not moving:
            return {operand: self._load_whole(operand) for operand in wanted}
        function = self._function
        values = {each: self._load_whole(each) for each in wanted if each not in moving}
        partial, whole, after = function.label(), function.label(), function.label()
        function.branch(self.has_partial, partial, whole, unlikely=True)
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
        if len({pack.starts[operand] for pack in self.packs}) == 1:
            values = [self.packs[0].load(operand)] * len(self.packs)
            if values[0].type == memory_type(self._operands.dtypes[operand]):
                return values[0]
        else:
            values = [pack.load(operand) for pack in self.packs]
        repeats = memory_type(self._operands.dtypes[operand], self._walk.width).lanes
        repeats //= values[0].type.lanes
        return self._function.join([value for value in values for _ in range(repeats)])

    def _load_all_by_lane(self, wanted: Sequence[int]) -> list[Val]:
        lanes = [lane for pack in self.packs for lane in pack.load_by_lane(wanted)]
        return [self._function.join(elements) for elements in zip(*lanes, strict=True)]

    def store(self, values: Mapping[int, Val]) -> None:
        if self.has_partial is None or not values:
            self._store(values, Pack.store)
            return
        function = self._function
        partial, whole, after = function.label(), function.label(), function.label()
        function.branch(self.has_partial, partial, whole, unlikely=True)
        for label, store in ((whole, Pack.store), (partial, Pack.store_by_lane)):
            function.begin(label)
            self._store(values, store)
            function.jump(after)
        function.begin(after)

    def _store(
        self, values: Mapping[int, Val], store: Callable[[Pack, Mapping[int, Val]], None]
    ) -> None:
        width = self._walk.width
        pieces = {each: self._operands.elements(each, values[each], width) for each in values}
        for index, pack in enumerate(self.packs):
            with self._function.when(pack.present) if pack.present else nullcontext():
                store(pack, {each: pieces[each][index] for each in values})
