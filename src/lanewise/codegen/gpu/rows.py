"""The kernel of a launch that reduces along rows and goes on. `layout.row_grid` has its grid.

A gradient has long rare arms for values that are not finite, and their registers would crowd out
the row. So such a kernel first runs without them, and runs again in full if it met such a value.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.codegen.builder import F32, I1, I64, Val, constant
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.packs import Operands
from lanewise.codegen.gpu.resources import most_lanes
from lanewise.codegen.gpu.row_body import RowBody, RowLaunch
from lanewise.codegen.gpu.row_columns import Columns
from lanewise.codegen.gpu.row_stages import Stage, cut, held_bytes
from lanewise.codegen.gpu.row_team import RowTeam, chunk_of
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.totals import Combiner
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.program import Program
from lanewise.layout.row_grid import ROWS_AHEAD, RowDemand, RowKind, streamed_inputs
from lanewise.layout.walk import WARP, Placement, Step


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
    )


def emit_rows(
    thread: Thread,
    argument: Argument,
    program: Program,
    combiners: Sequence[str | None],
    kind: RowKind,
) -> None:
    """The pointers are the operands', then one for the partial totals of each reduced output."""
    function, reader = thread.function, Reader(thread, argument, program.positions)
    dtypes = program.inputs + program.outputs
    team = RowTeam(Operands(thread, reader.pointers, dtypes, kind.addressing), reader, kind)
    named = enumerate(combiners, len(program.inputs))
    reduced = {each: Combiner(thread, name, dtypes[each]) for each, name in named if name}
    columns = Columns(team, reader, reduced, reader.pointers[len(dtypes) :]) if reduced else None
    uniforms, doubt = reader.uniforms(program.uniforms), function.variable(F32)
    launch = RowLaunch(program, team, reader.pointers, uniforms, columns, doubt)

    moving = frozenset([each for each, step in enumerate(kind.row.steps) if step is not Step.STILL])
    staged = partial(cut, program, moving, _summed(program, combiners), kind.holds)
    hopeful = staged(True)
    if any(stage.watched or stage.watched_sums for stage in hopeful):
        with function.when(function.binary("xor", _is_in_place(launch), 1)):
            function.store(constant(F32, 0), doubt, 4)
            _emit_team(launch, hopeful)
            thread.leave_unless(_has_doubt(launch))
    _emit_team(launch, staged(False))
    function.finish()


def _summed(program: Program, combiners: Sequence[str | None]) -> frozenset[int]:
    outputs = enumerate(zip(combiners, program.outputs, strict=True), len(program.inputs))
    return frozenset([each for each, output in outputs if output == ("add", FLOAT32)])


def _emit_team(launch: RowLaunch, stages: Sequence[Stage]) -> None:
    team, columns, function = launch.team, launch.columns, launch.team.operands.function
    if columns:
        with columns.turns() as turn:
            body = RowBody(launch, *columns.row(turn), turn)
            chunk_of(team, *columns.row(function.binary("add", turn, 1))).prefetch(launch.streamed)
            body.run(stages)
        return
    present = team.rows.holds(team.number) if team.kind.warps == 1 else None
    body = RowBody(launch, team.number, present)
    if team.kind.prefetches:
        later = function.binary("add", team.number, ROWS_AHEAD)
        chunk_of(team, later, team.rows.holds(later)).prefetch(launch.streamed)
    body.run(stages)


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
