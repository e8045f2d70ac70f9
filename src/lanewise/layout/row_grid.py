"""Chooses the GPU grid of a launch that reduces along its first axis, the row, and goes on.

A *team* takes a row: some neighbouring threads of a warp, or a whole block. Each warp of a team
takes an aligned part of the row, in *chunks*, and a chunk is a few packs for each of its threads. A
row of one chunk a warp stays in registers. A longer one is read again for each stage.

If outputs are also reduced down the columns, a team takes an aligned *run* of rows, one at a time.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from lanewise.layout.grid import SECTOR_BYTES, SHORTEST_UNALIGNED_ROW, Grid
from lanewise.layout.iteration import Layout, dense_strides
from lanewise.layout.walk import (
    VECTOR_BYTES,
    WARP,
    Addressing,
    Placement,
    Rows,
    Step,
    Walk,
    ceil_div,
    divisor,
    log2,
    next_power_of_two,
    place,
    plan_walk,
    walk_values,
)

MOST_THREADS = 1024
BLOCK_REGISTERS = 65536
# Of a block that has several teams.
TEAMS_THREADS = 128
# A thread's cap. It gets more for the totals of its columns, if its block leaves room.
REGISTERS, MOST_REGISTERS = 64, 128
# Registers are handed out this many at a time, to this many threads at a time.
REGISTER_STEP, REGISTER_THREADS = 8, 128

# What a thread should have asked of memory before it first waits.
BYTES_IN_FLIGHT = 64
# What it may hold of a row. Each pack takes a register at least, and a test of the row's end.
MOST_HELD_BYTES = 128
MOST_PACKS = 16
# A thread that takes a whole row needs no team, so it may have more packs and more registers.
MOST_CROSSWISE_PACKS = 32
# Narrow packs are skipped or computed in groups of this many lanes.
GROUP_LANES = 4
# What neighbouring threads cover of a row, if it is that long.
LEAST_TEAM_BYTES = 64
# Few blocks of this size fit at once, so memory idles while they compute. If that takes this long
# for an element, each asks for a row that a block of the next round will take.
FEWEST_PREFETCHING_THREADS, LEAST_PREFETCHING_COST = 512, 20
ROWS_AHEAD = 132

# Smaller teams hide each other's loads, and compute less that is the same along the row. That is
# worth reading a row again if nothing is stored, while rows are enough and stay in the cache.
REREADING_THREADS, MANY_ROWS, MOST_CACHED_CHUNKS = 256, 512, 4

# A launch for each stage spreads a row over the whole GPU. That wins if rows are this few and long.
FEW_ROWS, LONG_ROW = 64, 2**16
# Up to this, further launches cost more than scattered accesses do.
FEW_ELEMENTS = 2**16

# The levels of the tree over a run of rows. The lowest is in registers, and the others are in
# shared memory. With too few, the partial totals cost as much as reading the operands again.
REGISTER_LEVELS = 1
FEWEST_SHARED_LEVELS, MOST_SHARED_LEVELS = 3, 5
# Of a thread's terms for one row, and so of each level.
MOST_LEVEL_BYTES = 128
# A larger team has too few registers a thread for that level, and is only a last resort.
MOST_COLUMN_THREADS = 512
# Runs are shortened to leave about this many elements in the teams' first rows, to fill the GPU.
WANTED_WIDTH = 2**22

TOTAL_BYTES = 8
"""The room for each warp's share of each total, in shared memory."""


class RowDemand(NamedTuple):
    """What a program asks of a thread."""

    most_lanes: int
    cost: int
    row_cost: int
    """That of the values which are the same along a row."""
    total_count: int
    loaded_bytes: int
    """What is held of one element between stages, if each stage starts from the inputs."""
    held_bytes: int
    """The same if costly values are held too."""
    columns: dict[int, int]
    """The size of a term, for each operand that is reduced down the columns."""
    has_loops: bool


class RowKind(NamedTuple):
    """A team has `members` threads of each of at most `warps` warps. All are powers of two."""

    addressing: Addressing
    row: Walk
    rows: Walk
    packs: int
    members: int
    warps: int
    chunks: int
    holds: bool
    registers: int
    total_count: int
    prefetches: bool
    is_full: bool
    """Whether the row fills its team's packs, which then need no test. Spare teams read row 0."""
    stack_bytes: int = 0
    """A thread's shared memory for its columns."""
    in_segments: bool = False
    """Whether a team takes only a part of a row (`segment_grid.py`)."""

    @property
    def group(self) -> int:
        """How many packs are skipped or computed together."""
        return min(ceil_div(GROUP_LANES, self.row.width), self.packs)

    @property
    def slot_bytes(self) -> int:
        """The shared memory where warps meet: for each total twice, and once more."""
        return (2 * self.total_count + 1) * self.warps * TOTAL_BYTES if self.warps > 1 else 0

    def entry_bytes(self, term_size: int) -> int:
        """The room for one group's terms on a stack."""
        return max(self.group * self.row.width * term_size, VECTOR_BYTES)


class RowGrid(NamedTuple):
    """The columns' partial totals, each of 2^level rows, lie densely in `partial_shape`."""

    grid: Grid[RowKind]
    threads: int
    level: int
    partial_shape: tuple[int, ...]

    @property
    def shared_bytes(self) -> int:
        return self.grid.kind.slot_bytes + self.threads * self.grid.kind.stack_bytes


def streamed_inputs(placement: Placement) -> list[int]:
    """The inputs of which each element has its own, unlike a weight or a label."""
    strides = {each: placement.strides[each] for each in placement.inputs}
    return [each for each, (along, *down) in strides.items() if along and (any(down) or not down)]


def team_values(placement: Placement, kind: RowKind, threads: int) -> list[int]:
    """The values that a grid opens with, for blocks of so many threads."""
    return [
        *walk_values(placement, [0], kind.row),
        *walk_values(placement, range(1, len(placement.shape)), kind.rows),
        threads // WARP,
    ]


def wanted_lanes(demand: RowDemand) -> int:
    """How many elements a thread must take to keep memory busy."""
    return next_power_of_two(ceil_div(BYTES_IN_FLIGHT, max(demand.loaded_bytes, 1)))


def plan_row_grid(placement: Placement, demand: RowDemand, most_shared: int) -> RowGrid | None:
    """None if several launches would do better. A block may have `most_shared` bytes."""
    (length, *others), kind = placement.shape, _plan_kind(placement, demand)
    if kind is None:
        return None
    threads, teams = TEAMS_THREADS, TEAMS_THREADS // kind.members
    if kind.warps > 1:
        threads = WARP * ceil_div(length, WARP * kind.row.width * kind.packs * kind.chunks)
        teams = 1
    values = team_values(placement, kind, threads)
    level, runs = 0, others
    if demand.columns:
        kind, most_levels = _with_stack(kind, demand, threads, most_shared)
        wanted = log2(next_power_of_two(ceil_div(prod(placement.shape), WANTED_WIDTH)))
        level = min(max(wanted, REGISTER_LEVELS), most_levels, log2(next_power_of_two(others[0])))
        run = 1 << max(level, REGISTER_LEVELS)
        runs = [ceil_div(others[0], run), *others[1:]]
        values += [run, others[0], prod(runs), *divisor(runs[0], placement.addressing.bits)]
    grid = RowGrid(Grid(kind, ceil_div(prod(runs), teams), values), threads, level, (length, *runs))
    return grid if grid.shared_bytes <= most_shared else None


def place_partials(placement: Placement, rows: RowGrid, columns: dict[int, int]) -> Placement:
    """The operands of the reduction that makes the columns' outputs from their partial totals."""
    shape, count = rows.partial_shape, len(columns)
    strides = (
        *(dense_strides(shape, range(len(shape)), size) for size in columns.values()),
        *(placement.strides[each] for each in columns),
    )
    itemsizes = (*columns.values(), *(placement.itemsizes[each] for each in columns))
    layout = Layout(shape, strides, itemsizes, count, (False,) * len(strides))
    pointers = [0] * count + [placement.pointers[each] for each in columns]
    return place(layout, pointers, [True] * count, [True] * count)


def _plan_kind(placement: Placement, demand: RowDemand) -> RowKind | None:
    (length, *others), columns = placement.shape, demand.columns
    if length == 1 or (length > LONG_ROW and prod(others) < FEW_ROWS):
        return None
    if columns and not (others and all(placement.strides[each][0] for each in columns)):
        return None
    streamed = streamed_inputs(placement)
    stored = [x for x in placement.outputs if placement.strides[x][0] and x not in columns]
    moved, most = [*streamed, *stored], demand.most_lanes
    most = _fitting(most, sum(columns.values()), MOST_LEVEL_BYTES)
    widest = max((placement.itemsizes[each] for each in moved), default=1)
    width = min(VECTOR_BYTES // widest, _fitting(most, demand.loaded_bytes, MOST_HELD_BYTES))
    row = _row_walk(placement, moved, width, may_be_ragged=not (stored or columns))
    padded, is_crosswise = next_power_of_two(length), _is_crosswise(placement, moved)
    most_packs = MOST_CROSSWISE_PACKS if is_crosswise and padded <= WARP else MOST_PACKS
    most = min(most, row.width * _fitting(most_packs, len(streamed), 2 * most_packs))
    needed = max(padded // (MOST_COLUMN_THREADS if columns else MOST_THREADS), row.width)
    holds = needed <= _fitting(most, demand.held_bytes, MOST_HELD_BYTES)
    most = _fitting(most, demand.held_bytes if holds else demand.loaded_bytes, MOST_HELD_BYTES)

    fewest_members = ceil_div(LEAST_TEAM_BYTES, row.width * widest)
    lanes = max(min(max(wanted_lanes(demand), needed), most, padded // fewest_members), row.width)
    if is_crosswise:
        # Neighbouring threads read neighbouring elements only if each has a row to itself.
        if padded <= most and not columns:
            lanes = padded
        elif prod(placement.shape) > FEW_ELEMENTS:
            return None
    if columns and padded == 2 * WARP * lanes and 4 * length <= 3 * padded:
        # Of two warps, one would wait for the other half the time.
        lanes = max(lanes // 2, row.width)
    chunks = ceil_div(padded, lanes * MOST_THREADS)
    if chunks > (1 if columns else WARP):
        return None
    if not (columns or (stored and holds)) and prod(others) >= MANY_ROWS:
        chunks = max(chunks, min(padded // (lanes * REREADING_THREADS), MOST_CACHED_CHUNKS))
        holds &= chunks == 1
    threads = padded // (lanes * chunks)
    # Two registers for four bytes of a level: its own, and the terms on their way to it.
    registers = REGISTERS + lanes * sum(columns.values()) // 2
    registers = MOST_REGISTERS if lanes > MOST_PACKS * row.width else registers
    is_lone = threads >= FEWEST_PREFETCHING_THREADS and chunks == 1 and not columns
    return RowKind(
        placement.addressing,
        row,
        plan_walk(placement, range(1, len(placement.shape))),
        lanes // row.width,
        min(threads, WARP),
        ceil_div(threads, WARP),
        chunks,
        holds,
        min(registers, BLOCK_REGISTERS // threads),
        demand.total_count,
        is_lone and demand.cost >= LEAST_PREFETCHING_COST,
        # In place, a spare team may meet the first row's results, on which a loop might not end.
        length % (min(threads, WARP) * lanes * chunks) == 0 and not demand.has_loops,
    )


def _fitting(count: int, size: int, room: int) -> int:
    """The count, halved until that many of this size fit, but at least 1."""
    while count > 1 and count * size > room:
        count //= 2
    return count


def _row_walk(
    placement: Placement, operands: Sequence[int], most_width: int, *, may_be_ragged: bool
) -> Walk:
    """The widest packs that end where the row does, and are vectors of the gapless operands.

    Caches put together what a warp loads piecemeal. So where nothing is stored, wide packs that are
    no vectors, and of which the last may be partial, do better than narrow ones.
    """
    widest = plan_walk(placement, [0], most_width)
    gapless = [each for each in operands if widest.steps[each] is Step.DENSE]
    may_be_ragged &= placement.shape[0] >= SHORTEST_UNALIGNED_ROW and most_width >= GROUP_LANES
    width = most_width if gapless else 1
    while width > 1:
        walk = plan_walk(placement, [0], width)
        if placement.shape[0] % width == 0 and all(walk.vectors[each] for each in gapless):
            return walk._replace(rows=Rows.WHOLE)
        if may_be_ragged and width == GROUP_LANES:
            return widest
        width //= 2
    return plan_walk(placement, [0])


def _is_crosswise(placement: Placement, operands: Sequence[int]) -> bool:
    """Whether some operand's neighbours in memory are in other rows."""
    return any(
        0 < abs(step) < min(abs(placement.strides[each][0]), SECTOR_BYTES)
        for each in operands
        for step in placement.strides[each][1:]
    )


def _with_stack(
    kind: RowKind, demand: RowDemand, threads: int, most_shared: int
) -> tuple[RowKind, int]:
    """As many levels as leave room for all the blocks that the registers do, and their number."""
    level_bytes = kind.packs // kind.group * sum(map(kind.entry_bytes, demand.columns.values()))
    blocks = BLOCK_REGISTERS // (kind.registers * threads)
    room = (most_shared // blocks - kind.slot_bytes) // threads - 2 * VECTOR_BYTES
    levels = min(max(room // level_bytes, FEWEST_SHARED_LEVELS), MOST_SHARED_LEVELS)
    # An odd number of vectors apart, neighbouring threads use different banks.
    stack_bytes = levels * level_bytes | VECTOR_BYTES
    # If the stacks leave room for fewer blocks, those may have the registers of the others.
    blocks = min(blocks, max(most_shared // (kind.slot_bytes + threads * stack_bytes), 1))
    registers = BLOCK_REGISTERS // (ceil_div(blocks * threads, REGISTER_THREADS) * REGISTER_THREADS)
    kind = kind._replace(
        registers=min(registers // REGISTER_STEP * REGISTER_STEP, MOST_REGISTERS),
        stack_bytes=stack_bytes,
    )
    return kind, REGISTER_LEVELS + levels
