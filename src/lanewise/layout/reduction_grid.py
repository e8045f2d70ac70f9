"""Chooses the GPU grids of a reduction.

A *team* of threads makes the totals of one pack of the kept walk. Its *near* members share a warp,
and go along the reduced walk together, a *turn* at a time. Its *far* members are warps, each with
its own run of turns. When that leaves too few blocks to fill the GPU, the reduced walk is shared
among several *splits*, whose partial totals a further launch reduces.

All these shares are aligned powers of two, so no choice made here can change a result.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple

from lanewise.layout.grid import Grid
from lanewise.layout.iteration import Layout, dense_strides
from lanewise.layout.reduction_kind import (
    REGISTER_LEVELS,
    Axes,
    ReductionKind,
    Total,
    first_kind,
    padded,
    part_axes,
    partials_kind,
)
from lanewise.layout.walk import (
    VECTOR_BYTES,
    WARP,
    Placement,
    Rows,
    ceil_div,
    divisor,
    log2,
    next_power_of_two,
    place,
    walk_values,
)

# Enough blocks to fill a large GPU a few times over, so that its last round is a small share.
WANTED_BLOCKS = 4096
# Blocks along rows write few partial totals, and the shorter they are, the more nearly memory is
# read in order.
WANTED_ROW_BLOCKS = 16384
# So many blocks across columns all run at once, and write few partial totals. That saves a few
# microseconds, unless the job is so long that blocks drift apart.
ONE_ROUND, MOST_ONE_ROUND_TURNS = range(432, 528), 64
# Tiles, and costly programs on narrow inputs, leave room for few blocks at a time, which hide
# little of each other's start and end.
WANTED_LARGE_BLOCKS = 2048
COSTLY_LANES = 16
# Large teams make no partial totals, so they are kept until there are this many times the blocks.
TEAM_SURPLUS = 4
# A further launch costs about as much as this many turns of a thread's loop.
MOST_UNSPLIT_TURNS = 8
# Across columns a team ends by combining the totals of every lane. With this many blocks, more
# turns for each are worth more than further blocks.
ENOUGH_COLUMN_BLOCKS = 1024
FEWEST_COLUMN_TEAM_TURNS, MOST_UNSPLIT_COLUMN_TURNS = 8, 32
# The turns of a split. Along rows, where it writes few partial totals, it takes half as many if
# the blocks would not fill one round.
FEWEST_TURNS = 4
# Beyond this, as in a sum over all pairs of a million points, fewer teams get deeper stacks.
MOST_PARTIAL_BYTES = 2**24


class Pass(NamedTuple):
    """One launch. Its partial totals start at `offsets` in the scratch memory."""

    grid: Grid[ReductionKind]
    offsets: tuple[int, ...]
    level: int
    """The height in the tree of what it is given: each stands for 2^level places."""
    top: int
    """The height at which totals leave a thread's registers."""


class ReductionGrids(NamedTuple):
    """Each pass after the first takes the partial totals of the one before as its inputs.

    There are always two or more, of which the first `needed` are launched.
    """

    passes: list[Pass]
    needed: int
    term_count: int
    scratch_bytes: int


class _Shares(NamedTuple):
    near: int
    far: int
    turns: int
    splits: int


def scratch_areas(count: int, sizes: Iterable[int], start: int) -> tuple[tuple[int, ...], int]:
    """Where `count` partial totals of each size begin, from `start` on, and where the last end."""
    areas = [ceil_div(count * size, VECTOR_BYTES) * VECTOR_BYTES for size in sizes]
    *offsets, end = accumulate(areas, initial=start)
    return tuple(offsets), end


def plan_reduction_grid(
    placement: Placement, totals: Sequence[Total], most_lanes: int, level: int = 0
) -> ReductionGrids:
    """Each term stands for 2^level places of the tree."""
    term_count = prod(placement.shape[axis] for axis in part_axes(placement, totals).reduced)
    axes, kind = first_kind(placement, totals, most_lanes)
    wanted = WANTED_ROW_BLOCKS if kind.along_rows else WANTED_BLOCKS
    is_narrow = all(placement.itemsizes[each] <= 2 for each in placement.inputs)
    if kind.turning or (is_narrow and most_lanes <= COSTLY_LANES):
        wanted = WANTED_LARGE_BLOCKS
    is_plain = most_lanes > COSTLY_LANES and len(placement.outputs) == 1
    passes: list[Pass] = []
    end = needed = 0
    while not needed or len(passes) < 2:
        walked = padded(placement, axes.reduced)
        kept, places = (prod(walked.shape[axis] for axis in each) for each in axes[:2])
        if is_plain and wanted == WANTED_BLOCKS and _fills_one_round(kind, kept, places):
            wanted = ONE_ROUND.stop
        shares = _share_out(kind, kept, places, wanted)
        total_bytes = kept * sum(each.size for each in totals)
        while kind.teams > 1 and (shares.splits - 1) * total_bytes > MOST_PARTIAL_BYTES:
            kind = kind.with_fewer_teams()
            shares = _share_out(kind, kept, places, wanted)
        is_last = shares.splits == 1 and not axes.deferred
        kept_blocks = _kept_blocks(kind, kept, shares.near * shares.far)
        partial_steps = (shares.splits, 1) if axes.deferred else (1, kept)
        values = [
            *walk_values(walked, axes.kept, kind.kept),
            *walk_values(walked, axes.reduced, kind.reduced),
            *[placement.shape[axis] for axis in axes.reduced[:-1]],
            *divisor(kept_blocks, kind.addressing.bits),
            *map(log2, (shares.near, shares.far, shares.turns)),
            level,
            *((0, 0) if is_last else partial_steps),
        ]
        count = 0 if is_last else kept * shares.splits
        offsets, end = scratch_areas(count, [each.size for each in totals], end)
        top = level + kind.turn_bits + log2(shares.near) + REGISTER_LEVELS
        passes.append(Pass(Grid(kind, kept_blocks * shares.splits, values), offsets, level, top))
        if is_last and not needed:
            needed = len(passes)
        level += log2(next_power_of_two(places) // next_power_of_two(shares.splits))
        placement, totals = _place_partials(placement, totals, axes, shares.splits)
        axes, kind = partials_kind(placement, totals)
    return ReductionGrids(passes, needed, term_count, end)


def _kept_blocks(kind: ReductionKind, kept: int, team: int) -> int:
    return ceil_div(ceil_div(kept, kind.kept.width) * team, kind.threads)


def _fills_one_round(kind: ReductionKind, kept: int, places: int) -> bool:
    near, far, turns, splits = _share_out(kind, kept, places, ONE_ROUND.stop)
    suits = turns <= MOST_ONE_ROUND_TURNS and kind.kept.rows is Rows.WHOLE
    return suits and splits > 1 and _kept_blocks(kind, kept, near * far) * splits in ONE_ROUND


def _share_out(kind: ReductionKind, kept: int, places: int, wanted: int) -> _Shares:
    """Teams are small when there are totals enough to fill the GPU."""
    left = ceil_div(places, kind.reduced.width * kind.packs)
    teams = min(kind.teams, next_power_of_two(ceil_div(kept, kind.kept.width)))
    near = min(WARP // teams, next_power_of_two(left))
    left = ceil_div(left, near)
    far = min(kind.threads // WARP if kind.stack_levels else 1, next_power_of_two(left))
    # The warps of a tile go side by side as soon as they can fill a block that way.
    most_blocks = 1 if kind.turning else TEAM_SURPLUS * wanted - 1
    fewest = ceil_div(left, kind.most_turns)
    blocks = _kept_blocks(kind, kept, near * far)
    while far >= 2 * fewest:
        is_brief = not kind.along_rows and ceil_div(left, far) < FEWEST_COLUMN_TEAM_TURNS
        if blocks <= most_blocks and not (is_brief and blocks >= 2 * ENOUGH_COLUMN_BLOCKS):
            break
        far //= 2
        blocks = _kept_blocks(kind, kept, near * far)
    turns = left = ceil_div(left, far)
    has_enough = not kind.along_rows and blocks >= ENOUGH_COLUMN_BLOCKS
    if left > (MOST_UNSPLIT_COLUMN_TURNS if has_enough else MOST_UNSPLIT_TURNS):
        is_small = kind.along_rows and blocks * left < FEWEST_TURNS * ONE_ROUND.start
        turns = max(FEWEST_TURNS >> is_small, ceil_div(left, max(wanted // blocks, 1)))
    turns = min(next_power_of_two(turns), kind.most_turns)
    return _Shares(near, far, turns, ceil_div(left, turns))


def _place_partials(
    placement: Placement, totals: Sequence[Total], axes: Axes, splits: int
) -> tuple[Placement, list[Total]]:
    """The operands of the next pass. The splits are its innermost reduced axis."""
    at = 0 if axes.deferred else len(axes.kept)

    def with_splits(values: Sequence[int], value: int) -> tuple[int, ...]:
        kept = [values[axis] for axis in axes.kept]
        return (*kept[:at], value, *kept[at:])

    shape, count = with_splits(placement.shape, splits), len(totals)
    strides = (
        *(dense_strides(shape, range(len(shape)), each.size) for each in totals),
        *(with_splits(placement.strides[each.operand], 0) for each in totals),
    )
    sizes = (*(each.size for each in totals), *(placement.itemsizes[x.operand] for x in totals))
    layout = Layout(shape, strides, sizes, count, (False,) * len(strides))
    pointers = [0] * count + [placement.pointers[each.operand] for each in totals]
    following = [Total(at, each.size) for at, each in enumerate(totals, count)]
    return place(layout, pointers, [True] * count, [True] * count), following
