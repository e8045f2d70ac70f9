"""The kernel of a launch that reduces along rows and goes on. `layout.row_grid` has its grid.

A gradient has long rare arms for values that are not finite, and their registers would crowd out
the row. So such a kernel first runs without them, and runs again out of line if it met one.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.codegen.builder import F32, I1, I32, I64, Val, constant
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.packs import Operands
from lanewise.codegen.gpu.resources import most_lanes
from lanewise.codegen.gpu.row_body import RowBody, RowLaunch
from lanewise.codegen.gpu.row_columns import Columns
from lanewise.codegen.gpu.row_stages import Stage, cut, held_bytes
from lanewise.codegen.gpu.row_team import Chunk, RowTeam, chunk_of
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.totals import Combiner
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.program import Program
from lanewise.layout.row_grid import ROWS_AHEAD, RowDemand, RowKind, streamed_inputs
from lanewise.layout.walk import WARP, Placement, Step

# What a thread that takes a run of rows may keep of its weights, and again of its next row.
MOST_KEPT_BYTES = 64


def row_demand(
    program: Program, placement: Placement, combiners: Sequence[str | None]
) -> RowDemand:
    moving = frozenset([each for each, strides in enumerate(placement.strides) if strides[0]])
    staged = partial(cut, program, moving, _summed(program, combiners))
    anew, holding = staged(False, True), staged(True, True)
    outputs = zip(placement.outputs, program.outputs, combiners, strict=True)
    return RowDemand(
        min(most_lanes(stage.elements.program, in_row=True) for stage in anew),
        sum(stage.elements.program.cost for stage in holding),
        sum(stage.row.program.cost for stage in holding),
        sum(len(stage.totals) for stage in staged(False, False)),
        held_bytes(anew, streamed_inputs(placement)),
        held_bytes(holding, streamed_inputs(placement)),
        {operand: dtype.itemsize for operand, dtype, combiner in outputs if combiner},
        program.has_loops,
    )


def emit_rows(
    thread: Thread,
    argument: Argument,
    program: Program,
    combiners: Sequence[str | None],
    kind: RowKind,
) -> None:
    """The pointers are the operands', then one for the partial totals of each reduced output."""
    moving = frozenset([each for each, step in enumerate(kind.row.steps) if step is not Step.STILL])
    counting = frozenset([x for x in program.positions if kind.row.steps[x] is Step.DENSE])
    staged = partial(
        cut, program, moving, _summed(program, combiners), kind.holds, counting=counting
    )

    def in_full(thread: Thread) -> None:
        _emit_team(_start(thread, argument, program, combiners, kind), staged(False))
        thread.function.finish()

    function, hopeful = thread.function, staged(True)
    if not any(stage.watched or stage.watched_sums for stage in hopeful):
        in_full(thread)
        return
    launch = _start(thread, argument, program, combiners, kind)
    with function.when(function.binary("xor", _is_in_place(launch), 1)):
        function.store(constant(F32, 0), launch.doubt, 4)
        _emit_team(launch, hopeful)
        thread.leave_unless(_has_doubt(launch))
    thread.call(in_full)
    function.finish()


def _start(
    thread: Thread,
    argument: Argument,
    program: Program,
    combiners: Sequence[str | None],
    kind: RowKind,
) -> RowLaunch:
    reader, dtypes = Reader(thread, argument, program.positions), program.inputs + program.outputs
    team = RowTeam(Operands(thread, reader.pointers, dtypes, kind.addressing), reader, kind)
    named = enumerate(combiners, len(program.inputs))
    reduced = {each: Combiner(thread, name, dtypes[each]) for each, name in named if name}
    columns = Columns(team, reader, reduced, reader.pointers[len(dtypes) :]) if reduced else None
    uniforms, doubt = reader.uniforms(program.uniforms), thread.function.variable(F32)
    return RowLaunch(program, team, reader.pointers, uniforms, columns, doubt)


def _summed(program: Program, combiners: Sequence[str | None]) -> frozenset[int]:
    outputs = enumerate(zip(combiners, program.outputs, strict=True), len(program.inputs))
    return frozenset([each for each, output in outputs if output == ("add", FLOAT32)])


def _emit_team(launch: RowLaunch, stages: Sequence[Stage]) -> None:
    team, function = launch.team, launch.team.operands.function
    if launch.columns:
        _emit_run(launch, launch.columns, stages)
        return
    chunk = chunk_of(
        team, team.number, team.rows.holds(team.number) if team.kind.warps == 1 else None
    )
    body = RowBody(launch, chunk, chunk.load(launch.streamed if team.kind.chunks == 1 else []))
    if team.kind.prefetches:
        later = function.binary("add", team.number, ROWS_AHEAD)
        chunk_of(team, later, team.rows.holds(later)).prefetch(launch.streamed)
    body.run(stages)


def _emit_run(launch: RowLaunch, columns: Columns, stages: Sequence[Stage]) -> None:
    """Few warps fit beside the columns' totals, and they cannot hide each other's loads.

    So a row is asked into the cache a turn before it is loaded. If registers allow, the weights
    stay in them, and a row is loaded a turn before it is used.
    """
    team, function, streamed = launch.team, launch.team.operands.function, launch.streamed

    def chunk_at(turn: Val, ahead: int = 0) -> Chunk:
        return chunk_of(team, *columns.row(function.binary("add", turn, ahead)))

    def fitting(operands: list[int]) -> list[int]:
        size = sum(team.operands.itemsizes[each] for each in operands)
        return operands * (size * team.kind.packs * team.kind.row.width <= MOST_KEPT_BYTES)

    first, early = chunk_at(constant(I32, 0)), fitting(streamed) if team.kind.warps > 1 else []
    weights, opening = first.load(fitting(launch.weights)), first.load(early)
    before = function.block
    with columns.turns() as turn:
        places = [(at, each) for at in range(len(team.groups)) for each in early]
        phis = {
            (at, each): [function.phi(x.type, (x, before)) for x in opening[at][each]]
            for at, each in places
        }
        newest = chunk_at(turn, bool(early)).load(streamed)
        chunk_at(turn, bool(early) + 1).prefetch(streamed)
        loaded = [kept | own for kept, own in zip(weights, newest, strict=True)]
        for at, each in places:
            loaded[at][each] = [phi.value for phi in phis[at, each]]
        RowBody(launch, chunk_at(turn), loaded, turn).run(stages)
        for at, each in places:
            for phi, pack in zip(phis[at, each], newest[at][each], strict=True):
                phi.add(pack, function.block)


def _is_in_place(launch: RowLaunch) -> Val:
    """Whether an output is an input, so that a row cannot be run twice."""
    function, program = launch.team.operands.function, launch.program
    addresses = [function.convert("ptrtoint", pointer, I64) for pointer in launch.pointers]
    outputs = addresses[len(program.inputs) :][: len(program.outputs)]
    same = [
        function.compare("eq", x, y) for x in addresses[: program.positions.start] for y in outputs
    ]
    return reduce(partial(function.binary, "or"), same, constant(I1, 0))


def _has_doubt(launch: RowLaunch) -> Val:
    """Whether any thread that this one exchanges with has. NaN is the maximum of anything."""
    team, thread = launch.team, launch.team.operands.thread
    combiner = Combiner(thread, "maximum", FLOAT32)
    own = thread.function.binary(
        "fmul", thread.function.load(F32, launch.doubt, 4), constant(F32, 0)
    )
    doubt = combiner.across_lanes(own, WARP - 1)
    (doubt,) = team.across_warps([combiner], [doubt], 2 * team.kind.total_count)
    return thread.function.compare("uno", doubt, doubt)
