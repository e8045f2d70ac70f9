"""Chooses the GPU grid of an elementwise launch: flat, or tiled for transposed operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from lanewise.layout.walk import (
    VECTOR_BYTES,
    Addressing,
    Placement,
    Rows,
    Step,
    Walk,
    ceil_div,
    divisor,
    next_power_of_two,
    plan_walk,
    walk_values,
)

FLAT_THREADS = 128
TILE_THREADS = 256
# Unaligned rows end in sectors that two tiles share, and a larger tile has fewer ends for its size.
UNALIGNED_TILE_THREADS = 512

# What a thread should have asked of memory before it first waits, and the most packs that it takes
# to get there.
BYTES_IN_FLIGHT = 32
MOST_PACKS = 8
MOST_LANES = 16
# In shorter rows too many packs would be partial, for no vector in return.
SHORTEST_UNALIGNED_ROW = 256
# From here on, at most one warp in eight meets the end of a row.
SHORTEST_SELDOM_WRAPPED_ROW = 4096

# A thread's share of each operand of a tile.
TILE_THREAD_BYTES = 32
# Below these lengths the flat grid's neighbouring threads already share each cache sector.
SHORTEST_TILED_ACROSS = 9
SHORTEST_TILED_DOWN = 5
NARROW_TILE_SIDE = 16
SECTOR_BYTES = 32
# A block may declare 48 KiB of shared memory, and staged rows are padded.
MOST_STAGED_BYTES = 32 * 1024


class FlatKind(NamedTuple):
    """Each thread takes `packs` packs of one walk over all the axes, `threads` packs apart."""

    addressing: Addressing
    threads: int
    packs: int
    walk: Walk
    seldom_wraps: bool
    """Whether few packs cross into the next row, so most can share one of each repeated input."""


class TileKind(NamedTuple):
    """Each block takes a tile of two axes: `across` is the innermost, and `down` another.

    The `staged` inputs are read along `down` into shared memory. Everything else, and the
    arithmetic, goes along `across`. `sides` is the tile's extent across and down.
    """

    addressing: Addressing
    threads: int
    sides: tuple[int, int]
    staged: tuple[int, ...]
    across: Walk
    down: Walk
    outer: Walk

    @property
    def lanes(self) -> int:
        return self.sides[0] * self.sides[1] // self.threads

    @property
    def packs(self) -> int:
        return self.lanes // self.across.width


_Kind = TypeVar("_Kind", covariant=True)


class Grid(NamedTuple, Generic[_Kind]):
    """`kind` decides the machine code, which reads `values` in order."""

    kind: _Kind
    blocks: int
    values: list[int]


def plan_grid(placement: Placement, most_lanes: int) -> Grid[FlatKind | TileKind]:
    """`most_lanes`, a power of two, limits how many elements one thread computes at once."""
    most_lanes = min(most_lanes, MOST_LANES)
    return _plan_tiles(placement, most_lanes) or _plan_flat(placement, most_lanes)


def _plan_flat(placement: Placement, most_lanes: int) -> Grid[FlatKind]:
    axes = range(len(placement.shape))
    walk = plan_inner_walk(placement, axes, placement.outputs, most_lanes)
    packs = pack_count(placement, walk, most_lanes, BYTES_IN_FLIGHT)
    values = walk_values(placement, axes, walk)
    blocks = ceil_div(values[0], FLAT_THREADS * packs * walk.width)
    is_long = placement.shape[0] >= SHORTEST_SELDOM_WRAPPED_ROW
    seldom_wraps = is_long and walk.rows is Rows.WRAPPED and Step.REPEATED in walk.steps
    kind = FlatKind(placement.addressing, FLAT_THREADS, packs, walk, seldom_wraps)
    return Grid(kind, blocks, values)


def plan_inner_walk(
    placement: Placement, axes: Sequence[int], stored: Sequence[int], most_lanes: int
) -> Walk:
    """Packs of one vector of the widest operand, or single elements if that would scatter stores.

    Caches put together what a warp loads piecemeal, but piecemeal stores each go to memory. A
    sum stores nothing on its way, so packs serve it even where no vector is aligned.
    """
    moving = [operand for operand in (*placement.inputs, *stored) if placement.strides[operand][0]]
    widest = max((placement.itemsizes[operand] for operand in moving), default=VECTOR_BYTES)
    walk = plan_walk(placement, axes, min(VECTOR_BYTES // widest, most_lanes))
    if stored:
        suits = all(walk.vectors[each] for each in stored)
    else:
        is_long = len(placement.shape) == 1 or placement.shape[0] >= SHORTEST_UNALIGNED_ROW
        is_gapless = [walk.steps[each] in (Step.DENSE, Step.ADJACENT) for each in moving]
        suits = any(walk.vectors[each] for each in moving) or (is_long and any(is_gapless))
    return walk if suits else plan_walk(placement, axes)


def pack_count(placement: Placement, walk: Walk, most_lanes: int, wanted_bytes: int) -> int:
    """How many packs a thread takes at once, to keep memory busy."""
    streamed = [
        placement.itemsizes[operand]
        for operand in placement.inputs
        if walk.steps[operand] not in (Step.STILL, Step.REPEATED)
    ]
    pack_bytes = walk.width * (sum(streamed) or max(placement.itemsizes))
    wanted = next_power_of_two(ceil_div(wanted_bytes, pack_bytes))
    return min(wanted, MOST_PACKS, most_lanes // walk.width)


def _plan_tiles(placement: Placement, most_lanes: int) -> Grid[TileKind] | None:
    down_axis, staged = transposed_inputs(placement)
    if not staged:
        return None
    staged_bytes = sum(placement.itemsizes[operand] for operand in staged)
    widest = max(placement.itemsizes[each] for each in (*placement.inputs, *placement.outputs))
    lanes = min(max(TILE_THREAD_BYTES // widest, 4), most_lanes)
    while lanes and TILE_THREADS * lanes * staged_bytes > MOST_STAGED_BYTES:
        lanes //= 2
    if not lanes:
        return None
    width = min(VECTOR_BYTES // widest, lanes)
    across = _tile_walk(placement, 0, placement.outputs, width)
    down = _tile_walk(placement, down_axis, staged, width)
    lanes = min(lanes, max(MOST_PACKS * min(across.width, down.width), across.width, down.width))
    lengths = placement.shape[0], placement.shape[down_axis]
    fits = UNALIGNED_TILE_THREADS * lanes * staged_bytes <= MOST_STAGED_BYTES
    is_unaligned = min(across.width, down.width) < width and min(lengths) > 2 * NARROW_TILE_SIDE
    threads = UNALIGNED_TILE_THREADS if fits and is_unaligned else TILE_THREADS
    sides = _tile_sides(threads * lanes, lengths)
    outer_axes = [axis for axis in range(1, len(placement.shape)) if axis != down_axis]
    outer = plan_walk(placement, outer_axes)
    outer_values = walk_values(placement, outer_axes, outer)
    tiles = ceil_div(lengths[0], sides[0]), ceil_div(lengths[1], sides[1])
    values = [
        *walk_values(placement, [0], across),
        *walk_values(placement, [down_axis], down),
        *outer_values,
        *divisor(tiles[0], placement.addressing.bits),
        *divisor(tiles[1], placement.addressing.bits),
    ]
    kind = TileKind(placement.addressing, threads, sides, staged, across, down, outer)
    return Grid(kind, tiles[0] * tiles[1] * outer_values[0], values)


def transposed_inputs(placement: Placement) -> tuple[int, tuple[int, ...]]:
    """The outer axis along which most input bytes lie close together, and those inputs."""
    if len(placement.shape) == 1 or placement.shape[0] < SHORTEST_TILED_ACROSS:
        return 0, ()
    groups: dict[int, tuple[int, ...]] = {}
    for operand in placement.inputs:
        strides = placement.strides[operand]
        if strides[0]:
            step, axis = min((abs(step), axis) for axis, step in enumerate(strides) if step)
            if axis and step < SECTOR_BYTES and placement.shape[axis] >= SHORTEST_TILED_DOWN:
                groups[axis] = (*groups.get(axis, ()), operand)
    return max(
        groups.items(),
        key=lambda group: sum(placement.itemsizes[operand] for operand in group[1]),
        default=(0, ()),
    )


def _tile_sides(area: int, lengths: tuple[int, int]) -> tuple[int, int]:
    """As square as can be, unless one axis is too short to fill half of such a tile."""
    down = 1 << (area.bit_length() - 1) // 2
    if 2 * lengths[1] <= down:
        down = NARROW_TILE_SIDE
    elif 2 * lengths[0] <= down:
        down = area // NARROW_TILE_SIDE
    return area // down, down


def _tile_walk(placement: Placement, axis: int, operands: Sequence[int], width: int) -> Walk:
    """Vectors if they fit the axis exactly and suit these operands; otherwise single elements."""
    walk = plan_walk(placement, [axis], width)
    if placement.shape[axis] % width == 0 and all(walk.vectors[each] for each in operands):
        return walk._replace(rows=Rows.WHOLE)
    return plan_walk(placement, [axis])
