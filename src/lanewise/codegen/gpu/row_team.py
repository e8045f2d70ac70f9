"""A thread's place in the team that takes a row: its packs, and how the team's warps meet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.codegen.builder import I1, Val, constant
from lanewise.codegen.gpu.argument import Reader
from lanewise.codegen.gpu.packs import Operands, Pack, Share
from lanewise.codegen.gpu.totals import Combiner, across_block
from lanewise.codegen.gpu.walker import Divisor, Offsets, Walker, spread
from lanewise.layout.row_grid import TEAMS_THREADS, TOTAL_BYTES, RowKind
from lanewise.layout.walk import Rows, Step, log2

_ALWAYS = constant(I1, 1)


class RowTeam:
    """Reads the grid's leading values. `number` is that of the team's row, or run of rows."""

    def __init__(self, operands: Operands, reader: Reader, kind: RowKind) -> None:
        self.operands = operands
        self.kind = kind
        function = operands.function
        self.row = Walker(function, reader, kind.row, operands.itemsizes)
        self.rows = Walker(function, reader, kind.rows, operands.itemsizes)
        self._warp_count = function.resize(reader.value(), 32)
        self.pack_step = kind.members * kind.row.width
        self.chunk_length = self.pack_step * kind.packs
        self.groups = [range(at, at + kind.group) for at in range(0, kind.packs, kind.group)]
        upper, member = (function.binary(x, reader.thread, kind.members) for x in ("udiv", "urem"))
        self.start = function.binary("mul", member, kind.row.width)
        """The position in the row of this thread's first element."""
        if kind.warps > 1:
            self.number = reader.block
            before = function.binary("mul", upper, self.chunk_length * kind.chunks)
            self.start = function.binary("add", self.start, before)
        else:
            before = function.binary("mul", reader.block, TEAMS_THREADS // kind.members)
            self.number = function.binary("add", before, upper)
        if kind.in_segments:
            self.number, segment = Divisor(function, reader).divide(self.number)
            before = function.binary("mul", segment, self.chunk_length)
            self.start = function.binary("add", self.start, before)

    def across_warps(
        self,
        combiners: Sequence[Combiner],
        values: Sequence[Val],
        slot: int,
        turn: Val | None = None,
    ) -> list[Val]:
        """The row's totals, from those of each warp. They use the slots from `slot` on.

        Successive turns of a loop use different slots, so that a warp may run ahead of the others.
        """
        thread, function, kind = self.operands.thread, self.operands.function, self.kind
        if kind.warps == 1 or not values:
            return list(values)
        size = kind.warps * TOTAL_BYTES
        memory = function.offset(thread.dynamic_memory(), slot * size)
        if turn:
            is_odd = function.binary("and", turn, 1)
            memory = function.offset(
                memory, function.binary("mul", is_odd, kind.total_count * size)
            )
        slots = [function.offset(memory, at * size) for at in range(len(values))]
        level = log2(self.chunk_length * kind.chunks)
        return across_block(thread, combiners, values, slots, kind.warps, self._warp_count, level)


class Chunk:
    """A thread's packs from `start` on, in the row at `bases`.

    Those past the row's end are absent, and so are all of a row that is not `present`.
    """

    def __init__(self, team: RowTeam, bases: Offsets, start: Val, present: Val | None) -> None:
        self._team = team
        self._function = function = team.operands.function
        self._bases, self._start, self.present = bases, start, present
        length = function.select(present, team.row.count, 0) if present else team.row.count
        self._is_ragged = team.kind.row.rows is not Rows.WHOLE
        """If so the last pack may be partial, each group is one pack, and nothing is stored."""
        self._left = function.binary("sub", length, start)
        self.first = Pack(team.operands, team.row, start, bases)
        steps = enumerate(team.kind.row.steps)
        self._strides = [None if x is Step.STILL else team.row.row_stride(at) for at, x in steps]

    def further(self, chunks: Val) -> Chunk:
        function, team = self._function, self._team
        skipped = function.binary("mul", chunks, team.chunk_length)
        start = function.binary("add", self._start, function.resize(skipped, self._start.type.bits))
        return Chunk(team, self._bases, start, self.present)

    def has(self, pack: int) -> Val:
        if self._team.kind.is_full:
            return self.present or _ALWAYS
        return self._function.compare("sgt", self._left, pack * self._team.pack_step)

    def reads(self, pack: int) -> Val:
        """Whether a pack is loaded, and counts in the row's totals. It does if it is present."""
        return _ALWAYS if self._team.kind.is_full else self.has(pack)

    def element(self, operand: int, position: Val) -> Val:
        """Loads one element from anywhere in the row."""
        operands, offsets = self._team.operands, self._team.row.offsets(position, self._bases)
        return operands.load(operand, operands.address(operand, offsets[operand]))

    def _pack(self, pack: int) -> Pack:
        function, team, elements = self._function, self._team, pack * self._team.pack_step
        if self._is_ragged:
            return Pack(
                team.operands, team.row, function.binary("add", self._start, elements), self._bases
            )
        distances = [x and function.binary("mul", x, elements) for x in self._strides]
        return self.first.moved(distances, self.reads(pack))

    def load(self, wanted: Sequence[int]) -> list[dict[int, list[Val]]]:
        """For each group, each operand's packs. An absent one after a group's first is zeros."""
        function, team, operands = self._function, self._team, self._team.operands
        if not (self._is_ragged and wanted):
            return [self.load_group(wanted, group) for group in team.groups]
        with function.when(self.has(0)) as inside:
            spots = spread(function, self._start, team.pack_step, team.kind.packs, team.row)
            packs = [Pack(operands, team.row, at, self._bases) for at, _ in spots]
            values = Share(operands, packs).load(wanted)
        values = {each: inside.merge(x) for each, x in values.items()}
        pieces = {x: operands.elements(x, y, team.kind.row.width) for x, y in values.items()}
        return [{each: [x[at]] for each, x in pieces.items()} for at in range(len(packs))]

    def load_group(
        self, wanted: Sequence[int], group: range, *, is_present: bool = False
    ) -> dict[int, list[Val]]:
        packs: dict[int, list[Val]] = {each: [] for each in wanted}
        for number in group if wanted else ():
            share = Share(self._team.operands, [self._pack(number)])
            if is_present and number == group[0]:
                packs = {each: [x] for each, x in share.load(wanted).items()}
                continue
            with self._function.when(self.reads(number)) as inside:
                values = share.load(wanted)
            for each, x in values.items():
                packs[each].append(inside.merge(x, constant(x.type, 0)))
        return packs

    def totals(self, combiner: Combiner, terms: Val, group: range) -> list[Val]:
        """The total of each pack of a group whose first is present."""
        function, width = self._function, self._team.kind.row.width
        if self._is_ragged:
            left = function.binary("sub", self._left, group[0] * self._team.pack_step)
            with function.when(function.compare("slt", left, width), unlikely=True) as last:
                inside = [function.compare("sgt", left, lane) for lane in range(width)]
                padded = function.pack(list(map(combiner.padded, function.split(terms, 1), inside)))
            terms = last.merge(padded, terms)
        packs = function.split(terms, width)
        first, *rest = [combiner.pairwise(function.split(pack, 1)) for pack in packs]
        return [first, *map(combiner.padded, rest, map(self.reads, group[1:]))]

    def prefetch(self, wanted: Sequence[int]) -> None:
        for number in range(self._team.kind.packs):
            pack = self._pack(number)
            with self._function.when(self.reads(number)):
                for each in wanted:
                    self._team.operands.thread.prefetch(pack.starts[each])

    def store(self, values: Mapping[int, Val], group: range) -> None:
        """Stores a group whose first pack is present."""
        operands, width = self._team.operands, self._team.kind.row.width
        pieces = {each: operands.elements(each, x, width) for each, x in values.items()}
        self._pack(group[0]).store({each: x[0] for each, x in pieces.items()})
        for at, number in enumerate(group[1:] if values else (), 1):
            pack = self._pack(number)
            with self._function.when(self.reads(number)):
                pack.store({each: x[at] for each, x in pieces.items()})


def chunk_of(team: RowTeam, row: Val, present: Val | None) -> Chunk:
    """The thread's first chunk of a row."""
    row = team.operands.function.select(present, row, 0) if present else row
    return Chunk(team, team.rows.offsets(row), team.start, present)
