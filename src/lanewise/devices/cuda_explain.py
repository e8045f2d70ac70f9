"""Says in words which grid a GPU launch has, and why."""

from __future__ import annotations

from lanewise.layout.grid import FlatKind, Grid, TileKind
from lanewise.layout.row_grid import TEAMS_THREADS, RowKind
from lanewise.layout.walk import Placement, Step, Walk


def describe_grid(placement: Placement, grid: Grid[FlatKind | TileKind | RowKind]) -> str:
    kind = grid.kind
    threads = TEAMS_THREADS if isinstance(kind, RowKind) else kind.threads
    if isinstance(kind, TileKind):
        walk, staged = kind.across, kind.staged
        shape = f"tiles of {kind.sides[0]} x {kind.sides[1]}, because an input is transposed"
    elif isinstance(kind, RowKind):
        walk, staged = kind.row, ()
        shape = "segments of rows, because some costly values are the same along a row"
    else:
        walk, staged = kind.walk, ()
        shape = f"flat; {walk.rows.value}" if walk.width > 1 else "flat"
    lines = [
        f"GPU grid: {shape}",
        f"  {grid.blocks} blocks of {threads} threads, {kind.addressing.bits}-bit offsets",
        f"  each thread takes {kind.packs} x {walk.width} elements",
    ]
    for operand in (*placement.inputs, *placement.outputs):
        output = operand - placement.outputs[0]
        name = f"input {operand}" if output < 0 else f"output {output}"
        access = "turned in shared memory" if operand in staged else _access(walk, operand)
        lines.append(f"  {name}: {access}")
    return "\n".join(lines)


def _access(walk: Walk, operand: int) -> str:
    step = walk.steps[operand]
    if step in (Step.STILL, Step.REPEATED):
        return str(step.value)
    return f"{step.value}, {'in vectors' if walk.vectors[operand] else 'element by element'}"
