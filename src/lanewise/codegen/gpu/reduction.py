"""The kernel of one pass of a reduction. `layout.reduction_grid` describes its grid.

The tree of `ir/reductions.py` is climbed in steps: within a pack, across the near members of a
team, over a thread's turns, and across the far members.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise.codegen.builder import Val, constant
from lanewise.codegen.casts import register_type
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.compute import compute, used_inputs
from lanewise.codegen.gpu.packs import Operands, Pack, Share, memory_type
from lanewise.codegen.gpu.reduction_team import Team
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.totals import Combiner, Level
from lanewise.codegen.gpu.walker import Divisor, PaddedWalker, Walker, spread
from lanewise.codegen.lookups import addresses
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program
from lanewise.layout.reduction_kind import ReductionKind
from lanewise.layout.walk import Rows


class Reduced(NamedTuple):
    """An output that is reduced. A pass after the first is given accumulators in place of terms."""

    operand: int
    combiner: str
    term: DType


def emit_pass(
    thread: Thread,
    argument: Argument,
    program: Program,
    finish: Program,
    outputs: Sequence[Reduced],
    kind: ReductionKind,
    is_first: bool,
) -> None:
    """The pointers are the operands', then one for the partial totals of each reduced output.

    The uniforms are the program's, then those of `finish`.
    """
    function, reader = thread.function, Reader(thread, argument, program.positions)
    dtypes = list(program.inputs + program.outputs)
    for output, dtype in zip(outputs, finish.outputs, strict=True):
        dtypes[output.operand] = dtype
    operands = Operands(thread, reader.pointers, dtypes, kind.addressing)
    kept = Walker(function, reader, kind.kept, operands.itemsizes)
    reduced = PaddedWalker(function, reader, kind.reduced, operands.itemsizes)
    split, kept_block = Divisor(function, reader).divide(reader.block)
    team = Team(thread, reader, kind)
    partial_steps = reader.value(), reader.value()
    uniforms = reader.uniforms(program.uniforms)
    uniforms += addresses(function, program, reader.pointers)

    combiners = [Combiner(thread, each.combiner, each.term) for each in outputs]
    types = [register_type(x.term if is_first else x.total, kind.kept.width) for x in combiners]
    position = function.binary("mul", team.number(kept_block), kind.kept.width)
    is_active = function.compare("ult", position, kept.count)
    position = function.select(is_active, position, 0)
    elements = _Elements(operands, kind, kept, reduced, position)

    def take_turn(place: Val, level: Level) -> list[Val]:
        values = elements.run(program, uniforms, place, team.pack_step, outputs)
        return [
            elements.fold(combiner, function.bitcast(value, type.by(value.type.lanes)), level)
            for combiner, type, value in zip(combiners, types, values, strict=True)
        ]

    if kind.is_short:
        thread.leave_unless(is_active)
        packs = zip(combiners, take_turn(constant(position.type, 0), 0), strict=True)
        totals = [each.widen(each.pairwise(function.split(x, 1))) for each, x in packs]
    else:
        totals = team.reduce(take_turn, combiners, types, reduced, split, is_active, is_first)

    thread.leave_unless(function.binary("and", is_active, team.is_leader))
    totals = [
        function.bitcast(total, memory_type(dtype, kind.kept.width))
        for total, dtype in zip(totals, finish.inputs, strict=True)
    ]
    is_last = function.compare("eq", partial_steps[0], 0)
    with function.when(function.binary("xor", is_last, 1)):
        partials = zip(totals, reader.pointers[len(dtypes) :], strict=True)
        _store_partials(thread, kept, position, split, partial_steps, list(partials))
    thread.leave_unless(is_last)
    share = Share(operands, [Pack(operands, kept, position)])
    uniforms = reader.uniforms(finish.uniforms, len(program.uniforms))
    results = compute(function, finish, dict(enumerate(totals)), uniforms, share.lanes).values()
    share.store({each.operand: x for each, x in zip(outputs, results, strict=True)})
    function.finish()


def _store_partials(
    thread: Thread,
    kept: Walker,
    first: Val,
    split: Val,
    steps: tuple[Val, Val],
    partials: Sequence[tuple[Val, Val]],
) -> None:
    """`partials` holds values and pointers, and `steps` those between elements and splits."""
    function, width = thread.function, kept.walk.width
    start = function.binary("mul", split, steps[1])
    for lane in range(width):
        position = function.binary("add", first, lane)
        with function.when(kept.holds(position)):
            index = function.binary("add", start, function.binary("mul", position, steps[0]))
            for value, pointer in partials:
                element = function.extract(value, lane)
                address = function.offset(pointer, index, element.type)
                thread.store(element, address, element.type.bits // 8)


class _Elements:
    """What a thread loads, computes and stores in a turn, for its pack of the `kept` walk."""

    def __init__(
        self, operands: Operands, kind: ReductionKind, kept: Walker, reduced: Walker, position: Val
    ) -> None:
        self._operands = operands
        self._function = function = operands.function
        self._kind = kind
        self._kept, self._reduced, self._position = kept, reduced, position
        lanes = kind.kept.width if kind.turned else 1
        spots = spread(function, position, 1, lanes, kept)
        self._bases = [(kept.offsets(at), present) for at, present in spots]

    def run(
        self,
        program: Program,
        uniforms: Sequence[Val],
        place: Val,
        step: Val | int,
        outputs: Sequence[Reduced],
    ) -> list[Val]:
        """Returns the terms of each reduced output. Packs are `step` places apart."""
        function, kind, operands = self._function, self._kind, self._operands
        spots: list[tuple[Val, Val | None]]
        if kind.turning and kind.turning.rows is Rows.WHOLE:
            spots = [(function.binary("add", place, each), None) for each in range(kind.packs)]
        else:
            spots = spread(function, place, step, kind.packs, self._reduced)
        self._share = share = Share(operands, [self._pack(*spot) for spot in spots])
        wanted = used_inputs(program)
        inputs = share.load([each for each in wanted if each not in kind.turned])
        if kind.turning and kind.turned:
            walker = self._reduced.in_packs(kind.turning)
            other = Share(operands, [Pack(operands, walker, place, *x) for x in self._bases])
            loaded = other.load([each for each in wanted if each in kind.turned])
            inputs |= self._transposed(loaded, kind.packs)
        values = compute(function, program, inputs, uniforms, share.lanes, share.runs)
        terms = [values.pop(each.operand) for each in outputs]
        turned = {each: values.pop(each) for each in kind.turned if each in values}
        share.store(values)
        if turned:
            other.store(self._transposed(turned, kind.kept.width))
        return terms

    def _pack(self, place: Val, present: Val | None) -> Pack:
        operands = self._operands
        if self._kind.along_rows:
            return Pack(operands, self._reduced, place, self._bases[0][0], present)
        return Pack(operands, self._kept, self._position, self._reduced.offsets(place), present)

    def _transposed(self, values: Mapping[int, Val], row: int) -> dict[int, Val]:
        """Tiles that were in rows of `row` elements. This only renames registers."""
        tiles = {each: self._operands.elements(each, value) for each, value in values.items()}
        return {
            each: self._function.join([x for column in range(row) for x in tile[column::row]])
            for each, tile in tiles.items()
        }

    def fold(self, combiner: Combiner, terms: Val, level: Level) -> Val:
        """The total of each pack along a row, or else one total of all the packs."""
        function, share, width = self._function, self._share, self._kind.reduced.width
        lanes = self._kind.kept.width
        if self._kind.along_rows and share.has_partial:
            with function.when(share.has_partial, unlikely=True) as partial:
                lefts = [pack.elements_left() for pack in share.packs]
                inside = [function.compare("ugt", x, lane) for x in lefts for lane in range(width)]
                padded = list(map(combiner.padded, function.split(terms, 1), inside))
                whole = function.pack(padded)
            terms = partial.merge(whole, terms)
        totals = [
            combiner.padded(combiner.pairwise(function.split(piece, lanes)), pack.present)
            for pack, piece in zip(share.packs, function.split(terms, lanes * width), strict=True)
        ]
        return function.join(totals) if self._kind.along_rows else combiner.pairwise(totals, level)
