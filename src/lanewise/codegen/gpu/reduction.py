"""The kernels of reductions. `layout.reduction_grid` describes their grid.

A sum is built in three stages, each in a fixed order: pairwise among the lanes of one turn, with
compensation over a thread's turns, and pairwise again across its team.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import Val, constant
from lanewise.codegen.gpu import compensated as totals
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.compute import compute, used_inputs
from lanewise.codegen.gpu.packs import Operands, Pack, Share, memory_type
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.walker import Divisor, Walker, spread
from lanewise.codegen.lookups import addresses
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program
from lanewise.layout.reduction_grid import ReductionKind
from lanewise.layout.walk import Rows


def emit_first(
    thread: Thread,
    argument: Argument,
    program: Program,
    finish: Program,
    summed: Sequence[bool],
    kind: ReductionKind,
) -> None:
    """Runs the program and adds its `summed` outputs.

    The pointers are the operands', then one for the partial sums of each summed output. The
    uniforms are the program's, then those of `finish`.
    """
    function, reader = thread.function, Reader(thread, argument, program.positions)
    outputs = [each for each, flag in enumerate(summed, len(program.inputs)) if flag]
    dtypes = list(program.inputs + program.outputs)
    for operand, dtype in zip(outputs, finish.outputs, strict=True):
        dtypes[operand] = dtype
    operands = Operands(thread, reader.pointers, dtypes, kind.addressing)
    reducer = _Reducer(operands, reader, kind, finish.inputs)
    uniforms = reader.uniforms(program.uniforms)
    uniforms += addresses(function, program, reader.pointers)

    share = reducer.begin_turn()
    inputs = share.load(used_inputs(program))
    values = compute(function, program, inputs, uniforms, share.lanes, share.runs)
    share.store({each: value for each, value in values.items() if each not in outputs})
    sums = reducer.end_turn(share, [values[each] for each in outputs])

    with function.when(function.compare("ugt", reducer.splits, 1)):
        reducer.store_partial(sums, reader.pointers[len(dtypes) :])
    thread.leave_unless(function.compare("eq", reducer.splits, 1))
    reducer.finish(finish, reader.uniforms(finish.uniforms, len(uniforms)), sums, outputs)


def emit_second(thread: Thread, argument: Argument, finish: Program, kind: ReductionKind) -> None:
    """Adds partial sums, which are its inputs."""
    reader, count = Reader(thread, argument), len(finish.inputs)
    operands = Operands(thread, reader.pointers, finish.inputs + finish.outputs, kind.addressing)
    reducer = _Reducer(operands, reader, kind, finish.inputs)
    share = reducer.begin_turn()
    sums = reducer.end_turn(share, list(share.load(range(count)).values()))
    reducer.finish(finish, reader.uniforms(finish.uniforms), sums, range(count, 2 * count))


class _Reducer:
    """One thread's loop, and what follows it. `dtypes` are those of the accumulators."""

    def __init__(
        self, operands: Operands, reader: Reader, kind: ReductionKind, dtypes: Sequence[DType]
    ) -> None:
        self._operands = operands
        self._function = function = operands.function
        self._kind = kind
        self._dtypes = dtypes
        self._types = [
            totals.number_type(dtype, kind.kept.width * len(dtype.parts)) for dtype in dtypes
        ]
        self._kept = Walker(function, reader, kind.kept, operands.itemsizes)
        self._summed = Walker(function, reader, kind.summed, operands.itemsizes)
        self._split, kept_block = Divisor(function, reader).divide(reader.block)
        team_bits, self.splits = reader.value(), reader.value()
        self._place_thread(reader.thread, kept_block, team_bits)

    def _place_thread(self, index: Val, kept_block: Val, team_bits: Val) -> None:
        """Neighbouring threads go along the walk that holds the innermost axis."""
        function, kind = self._function, self._kind
        one = constant(index.type, 1)
        all_bits = constant(index.type, kind.threads.bit_length() - 1)
        team_count_bits = function.binary("sub", all_bits, team_bits)
        self._team = function.binary("shl", one, team_bits)
        team_count = function.binary("shl", one, team_count_bits)
        inner, inner_bits = (
            (self._team, team_bits) if kind.along_rows else (team_count, team_count_bits)
        )
        low = function.binary("and", index, function.binary("sub", inner, 1))
        high = function.binary("lshr", index, inner_bits)
        self._member, team = (low, high) if kind.along_rows else (high, low)
        self._spacing = one if kind.along_rows else team_count
        pack = function.binary("add", function.binary("mul", kept_block, team_count), team)
        position = function.binary("mul", pack, kind.kept.width)
        self._is_active = function.compare("ult", position, self._kept.count)
        self._kept_position = function.select(self._is_active, position, 0)

    def begin_turn(self) -> Share:
        """Opens the loop. Returns the packs of one turn."""
        function, kind, operands = self._function, self._kind, self._operands
        pack_step = function.binary("mul", self._team, kind.summed.width)
        split_step = function.binary("mul", pack_step, kind.packs)
        self._turn_step = function.binary("mul", split_step, self.splits)
        start = function.binary(
            "add",
            function.binary("mul", self._split, split_step),
            function.binary("mul", self._member, kind.summed.width),
        )
        bases = self._kept.offsets(self._kept_position)
        has_work = function.compare("ult", start, self._summed.count)
        self._before, self._loop, self._after = function.block, function.label(), function.label()
        function.branch(function.binary("and", self._is_active, has_work), self._loop, self._after)

        function.begin(self._loop)
        self._position = function.phi(start.type, (start, self._before))
        self._running = [
            [function.phi(type, (constant(type, 0), self._before)) for _ in ("total", "error")]
            for type in self._types
        ]
        spots = spread(function, self._position.value, pack_step, kind.packs, self._summed.count)
        if kind.along_rows:
            packs = [Pack(operands, self._summed, at, bases, present) for at, present in spots]
        else:
            packs = [
                Pack(operands, self._kept, self._kept_position, self._summed.offsets(at), present)
                for at, present in spots
            ]
        return Share(operands, packs)

    def end_turn(self, share: Share, values: Sequence[Val]) -> list[Val]:
        """Adds a turn's values and closes the loop. Only each team's first thread goes on."""
        function = self._function
        results = []
        for dtype, value, running in zip(self._dtypes, values, self._running, strict=True):
            term = self._fold(share, dtype, value)
            results.append(totals.accumulate(function, running[0].value, running[1].value, term))
        following = function.binary("add", self._position.value, self._turn_step)
        last = function.block
        self._position.add(following, last)
        for running, result in zip(self._running, results, strict=True):
            for phi, value in zip(running, result, strict=True):
                phi.add(value, last)
        is_unfinished = function.compare("ult", following, self._summed.count)
        function.branch(is_unfinished, self._loop, self._after)

        function.begin(self._after)
        ends = [
            [
                function.phi(type, (constant(type, 0), self._before), (value, last)).value
                for value in result
            ]
            for type, result in zip(self._types, results, strict=True)
        ]
        return self._add_across_team([totals.settle(function, *end) for end in ends])

    def _fold(self, share: Share, dtype: DType, value: Val) -> Val:
        """The sum of one turn's lanes, less those that only stand in."""
        function, walk, parts = self._function, self._kind.summed, len(dtype.parts)
        value = function.bitcast(value, totals.number_type(dtype, value.type.lanes))
        pieces = function.split(value, value.type.lanes // len(share.packs))
        sums = []
        for pack, piece in zip(share.packs, pieces, strict=True):
            terms = function.split(piece, parts * self._kind.kept.width)
            if walk.rows is not Rows.WHOLE:
                left = pack.elements_left()
                terms[1:] = [
                    function.select(function.compare("ugt", left, lane), term, 0)
                    for lane, term in enumerate(terms[1:], 1)
                ]
            total = totals.add_pairwise(function, terms)
            sums.append(function.select(pack.present, total, 0) if pack.present else total)
        return totals.add_pairwise(function, sums)

    def _add_across_team(self, values: Sequence[Val]) -> list[Val]:
        function, thread = self._function, self._operands.thread
        largest = max(type.lanes * type.bits // 8 for type in self._types)
        memory = thread.shared_memory(self._kind.threads * largest)
        team = self._member, self._team, self._spacing
        sums: list[Val] = []
        for value, dtype in zip(values, self._dtypes, strict=True):
            if sums:
                thread.barrier()
            total = totals.add_across_team(thread, memory, value, *team)
            sums.append(function.bitcast(total, memory_type(dtype, self._kind.kept.width)))
        is_first = function.compare("eq", self._member, 0)
        thread.leave_unless(function.binary("and", self._is_active, is_first))
        return sums

    def store_partial(self, sums: Sequence[Val], pointers: Sequence[Val]) -> None:
        function, count = self._function, self._kept.count
        start = function.binary("mul", self._split, count)
        for lane in range(self._kind.kept.width):
            position = function.binary("add", self._kept_position, lane)
            with function.when(function.compare("ult", position, count)):
                index = function.binary("add", start, position)
                for dtype, value, pointer in zip(self._dtypes, sums, pointers, strict=True):
                    element = function.split(value, len(dtype.parts))[lane]
                    address = function.offset(pointer, index, element.type)
                    self._operands.thread.store(element, address, dtype.itemsize)

    def finish(
        self, finish: Program, uniforms: Sequence[Val], sums: Sequence[Val], outputs: Sequence[int]
    ) -> None:
        """Turns the sums into results, and stores them."""
        share = Share(self._operands, [Pack(self._operands, self._kept, self._kept_position)])
        results = compute(self._function, finish, dict(enumerate(sums)), uniforms, share.lanes)
        share.store(dict(zip(outputs, results.values(), strict=True)))
        self._function.finish()
