"""The GPU grid of an elementwise launch that has costly values for each of its long rows.

The flat grid computes those for every pack, which on narrow elements costs more than memory does.
Here each warp takes a *segment* of one row, and runs it as the row kernel would a whole row.
"""

from __future__ import annotations

from math import prod

from lanewise.layout.grid import Grid
from lanewise.layout.row_grid import (
    REGISTERS,
    TEAMS_THREADS,
    RowDemand,
    RowGrid,
    RowKind,
    streamed_inputs,
    team_values,
    wanted_lanes,
)
from lanewise.layout.walk import (
    VECTOR_BYTES,
    WARP,
    Placement,
    Rows,
    Walk,
    ceil_div,
    divisor,
    plan_walk,
)

# With wider elements, memory is slow enough to hide the flat grid's work.
MOST_ITEMSIZE = 2
# In shorter rows, the last segment would leave too many threads idle.
SHORTEST_ROW = 4096
# What the values that are the same along a row must cost. This much is one division.
LEAST_ROW_COST = 8


def segment_walk(placement: Placement) -> Walk | None:
    """The walk along a row, if the layout suits segments."""
    (length, *others), width = placement.shape, VECTOR_BYTES // MOST_ITEMSIZE
    if length < SHORTEST_ROW or length % width or not others:
        return None
    operands = (*placement.inputs, *placement.outputs)
    moving = [each for each in operands if placement.strides[each][0]]
    walk = plan_walk(placement, [0], width)
    suits = all(walk.vectors[x] and placement.itemsizes[x] <= MOST_ITEMSIZE for x in moving)
    has_both = streamed_inputs(placement) and len(moving) < len(operands)
    return walk._replace(rows=Rows.WHOLE) if suits and has_both else None


def plan_segment_grid(placement: Placement, row: Walk, demand: RowDemand) -> RowGrid | None:
    """None if the flat grid would do as well."""
    lanes = min(wanted_lanes(demand), demand.most_lanes)
    if demand.row_cost < LEAST_ROW_COST or lanes <= row.width:
        return None
    (length, *others), axes = placement.shape, range(1, len(placement.shape))
    rows, segments = plan_walk(placement, axes), ceil_div(length, WARP * lanes)
    kind = RowKind(
        placement.addressing,
        row,
        rows,
        packs=lanes // row.width,
        members=WARP,
        warps=1,
        chunks=1,
        holds=False,
        registers=REGISTERS,
        total_count=0,
        prefetches=False,
        is_full=False,
        in_segments=True,
    )
    values = team_values(placement, kind, TEAMS_THREADS)
    values += divisor(segments, placement.addressing.bits)
    blocks = ceil_div(segments * prod(others), TEAMS_THREADS // WARP)
    return RowGrid(Grid(kind, blocks, values), TEAMS_THREADS, 0, ())
