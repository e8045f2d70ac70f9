"""The kernels of elementwise launches: flat, and tiled through shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from math import gcd

from lanewise.codegen.builder import Val, constant
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.compute import compute, used_inputs
from lanewise.codegen.gpu.packs import Operands, Pack, Share, memory_type
from lanewise.codegen.gpu.resources import CHEAP_COST
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.walker import Divisor, Offsets, Walker, spread
from lanewise.codegen.lookups import addresses
from lanewise.ir.program import Program
from lanewise.layout.grid import FlatKind, TileKind
from lanewise.layout.walk import VECTOR_BYTES, Rows, ceil_div

# Shared memory is 32 banks of this many bytes; a warp's accesses to one bank take turns.
_BANK_BYTES = 4


def has_two_paths(program: Program, kind: FlatKind | TileKind) -> bool:
    """Whether the few packs that cross into the next row run code of their own."""
    return isinstance(kind, FlatKind) and kind.seldom_wraps and program.cost > CHEAP_COST


def emit_elementwise(
    thread: Thread, argument: Argument, program: Program, kind: FlatKind | TileKind
) -> None:
    function, reader = thread.function, Reader(thread, argument, program.positions)
    dtypes = program.inputs + program.outputs
    operands = Operands(thread, reader.pointers, dtypes, kind.addressing)

    def run(share: Share, inputs: dict[int, Val]) -> None:
        uniforms = reader.uniforms(program.uniforms)
        uniforms += addresses(function, program, reader.pointers)
        share.store(compute(function, program, inputs, uniforms, share.lanes, share.runs))

    if isinstance(kind, TileKind):
        run(*_Tile(operands, reader, kind).load(used_inputs(program)))
        function.finish()
        return
    walker = Walker(function, reader, kind.walk, operands.itemsizes)
    spots = _flat_spots(thread, reader, walker, kind)

    def run_flat(walker: Walker) -> None:
        share = Share(operands, [Pack(operands, walker, at, None, x) for at, x in spots])
        run(share, share.load(used_inputs(program)))

    if has_two_paths(program, kind):
        # Within a row, what depends on the repeated inputs alone is computed once for a pack.
        row = walker.divisors[0]
        last = function.binary("sub", row.length, kind.walk.width)
        wrapping = [function.compare("ugt", row.divide(at)[1], last) for at, _ in spots]
        wraps = reduce(partial(function.binary, "or"), wrapping)
        with function.when(function.binary("xor", wraps, 1)):
            run_flat(walker.in_packs(kind.walk._replace(rows=Rows.WHOLE)))
        thread.leave_unless(wraps)
    run_flat(walker)
    function.finish()


def _flat_spots(
    thread: Thread, reader: Reader, walker: Walker, kind: FlatKind
) -> list[tuple[Val, Val | None]]:
    function, width = thread.function, kind.walk.width
    block_start = function.binary("mul", reader.block, kind.threads * kind.packs)
    first = function.binary("mul", function.binary("add", block_start, reader.thread), width)
    thread.leave_unless(function.compare("ult", first, walker.count))
    return spread(function, first, kind.threads * width, kind.packs, walker)


class _Pass:
    """A block's threads laid over the tile in lines of packs.

    The lines run `along` one axis, and a thread has one pack in each of several lines. `column` and
    `line` count from the tile's corner. A thread that is not `inside` the array stands in at the
    corner, so that it can go on to the barrier.
    """

    def __init__(
        self,
        operands: Operands,
        reader: Reader,
        kind: TileKind,
        along: tuple[Walker, Val, int],
        over: tuple[Walker, Val, int],
        bases: Offsets,
    ) -> None:
        function = operands.function
        (walker, start, side), (other, other_start, _) = along, over
        per_line = side // walker.walk.width
        self.line_step = kind.threads // per_line
        self.line = function.binary("udiv", reader.thread, per_line)
        pack = function.binary("urem", reader.thread, per_line)
        self.column = function.binary("mul", pack, walker.walk.width)
        position = function.binary("add", start, self.column)
        line_count = function.binary("sub", other.count, other_start)
        self.inside = function.binary(
            "and",
            function.compare("ult", position, walker.count),
            function.compare("ult", self.line, line_count),
        )
        position = function.select(self.inside, position, start)
        line = function.binary("add", other_start, function.select(self.inside, self.line, 0))
        packs = [Pack(operands, walker, position, other.offsets(line, bases))]
        lines_after = function.binary("sub", function.binary("sub", other.count, line), 1)
        last_turn = function.binary("udiv", lines_after, self.line_step)
        self.turns = [constant(line.type, 0)]
        """Each pack's distance from the first, in steps. Past the edge, the last is repeated."""
        steps = [
            function.resize(step, 64, signed=True) if step else None
            for step in other.offsets(constant(line.type, self.line_step))
        ]
        for turn in range(1, kind.lanes // walker.walk.width):
            self.turns.append(function.overloaded("umin", last_turn, constant(line.type, turn)))
            times = function.resize(self.turns[-1], 64, signed=True)
            distances = [function.binary("mul", times, step) if step else None for step in steps]
            packs.append(packs[0].moved(distances, function.compare("uge", last_turn, turn)))
        self.share = Share(operands, packs)


class _Tile:
    """Turns the staged inputs: they go into shared memory along `down`, and out along `across`."""

    def __init__(self, operands: Operands, reader: Reader, kind: TileKind) -> None:
        self._operands = operands
        self._function = function = operands.function
        self._kind = kind
        across, down, outer = (
            Walker(function, reader, walk, operands.itemsizes)
            for walk in (kind.across, kind.down, kind.outer)
        )
        rest, axes = reader.block, []
        for walker, side in zip((across, down), kind.sides, strict=True):
            rest, tile = Divisor(function, reader).divide(rest)
            axes.append((walker, function.binary("mul", tile, side), side))
        bases = outer.offsets(rest)
        self._staging = _Pass(operands, reader, kind, axes[1], axes[0], bases)
        self._working = _Pass(operands, reader, kind, axes[0], axes[1], bases)

    def load(self, wanted: Sequence[int]) -> tuple[Share, dict[int, Val]]:
        """Every load from global memory is under way before the first is waited for."""
        thread, kind = self._operands.thread, self._kind
        staged = self._staging.share.load(kind.staged)
        inputs = self._working.share.load([each for each in wanted if each not in staged])
        areas = self._allocate()
        for operand, value in staged.items():
            self._stage(operand, areas[operand], value)
        thread.barrier()
        thread.leave_unless(self._working.inside)
        for operand in staged:
            inputs[operand] = self._fetch(operand, areas[operand])
        return self._working.share, inputs

    def _pitches(self, operand: int) -> tuple[int, int]:
        """The bytes of one line down, and of the lines that one pack across covers.

        The second is padded, so that the packs of neighbouring threads lie in different banks.
        """
        width, itemsize = self._kind.across.width, self._operands.itemsizes[operand]
        line = self._kind.sides[1] * itemsize
        return line, width * line + max(width * itemsize, _BANK_BYTES)

    def _allocate(self) -> dict[int, Val]:
        kind, starts, end = self._kind, {}, 0
        for operand in kind.staged:
            starts[operand] = end
            size = kind.sides[0] // kind.across.width * self._pitches(operand)[1]
            end += ceil_div(size, VECTOR_BYTES) * VECTOR_BYTES
        memory = self._operands.thread.shared_memory(end)
        return {operand: self._function.offset(memory, start) for operand, start in starts.items()}

    def _address(self, operand: int, area: Val, across: Val, down: Val) -> Val:
        function, width = self._function, self._kind.across.width
        line, group = self._pitches(operand)
        padding = function.binary(
            "mul", function.binary("udiv", across, width), group - width * line
        )
        offset = function.binary("add", function.binary("mul", across, line), padding)
        within = function.binary("mul", down, self._operands.itemsizes[operand])
        return function.offset(function.offset(area, offset), within)

    def _stage(self, operand: int, area: Val, value: Val) -> None:
        """Each thread fills its own places; those beyond the array's edge are never read."""
        function, staging, width = self._function, self._staging, self._kind.down.width
        first = self._address(operand, area, staging.line, staging.column)
        line, group = self._pitches(operand)
        align = gcd(width * self._operands.itemsizes[operand], group)
        for turn, pack in enumerate(self._operands.elements(operand, value, width)):
            groups, lines = divmod(turn * staging.line_step, self._kind.across.width)
            address = function.offset(first, groups * group + lines * line)
            self._operands.thread.store(pack, address, align)

    def _fetch(self, operand: int, area: Val) -> Val:
        function, working, dtype = self._function, self._working, self._operands.dtypes[operand]
        first = self._address(operand, area, working.column, working.line)
        line, elements = self._pitches(operand)[0], []
        for turn in working.turns:
            distance = function.binary("mul", turn, working.line_step * dtype.itemsize)
            start = function.offset(first, distance)
            for lane in range(self._kind.across.width):
                address = function.offset(start, lane * line)
                elements.append(
                    self._operands.thread.load(memory_type(dtype), address, dtype.itemsize)
                )
        return function.join(elements)
