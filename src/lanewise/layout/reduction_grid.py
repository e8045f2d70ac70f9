"""Chooses the GPU grid of a reduction.

The kept axes and the summed axes are two walks. A block's threads form a rectangle over both, and
each thread loops along the summed one. When that leaves too few blocks to fill the GPU, the summed
walk is shared among several *splits*, whose partial sums a second launch adds up.

The grid, and so the order of the additions, depends on the layout alone and not on the GPU.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple

from lanewise.layout.grid import Grid, pack_count, plan_inner_walk
from lanewise.layout.iteration import Layout, dense_strides
from lanewise.layout.walk import (
    VECTOR_BYTES,
    Addressing,
    Placement,
    Walk,
    ceil_div,
    divisor,
    next_power_of_two,
    place,
    plan_walk,
    walk_values,
)

THREADS = 256
BYTES_IN_FLIGHT = 64
# Enough blocks to fill a large GPU a few times over, so that its last round is a small share.
WANTED_BLOCKS = 2048
# A second launch costs about as much as this many turns of a thread's loop.
MOST_UNSPLIT_TURNS = 8
FEWEST_SPLIT_TURNS = 2
# The least that neighbouring threads cover of the innermost axis, so that they read whole cache
# lines: a warp along a row, and this many elements across columns.
ROW_THREADS = 32
COLUMN_ELEMENTS = 64
# Partial sums are few and still in the cache, so larger teams matter more than whole lines.
SECOND_COLUMN_ELEMENTS = 8
# Of running totals per thread and output, which live in registers.
MOST_TOTAL_BYTES = 32


class ReductionKind(NamedTuple):
    """Each turn of a thread's loop takes `packs` packs, spread along the `summed` walk.

    A pack lies along whichever walk holds the innermost axis: the summed one if `along_rows`.
    """

    addressing: Addressing
    threads: int
    packs: int
    along_rows: bool
    kept: Walk
    summed: Walk


class ReductionGrids(NamedTuple):
    """`second` is launched only if `splits` is above 1.

    Its inputs are the partial sums, which start at `partial_offsets` in the scratch memory.
    """

    first: Grid[ReductionKind]
    second: Grid[ReductionKind]
    splits: int
    summed_count: int
    partial_offsets: tuple[int, ...]
    scratch_bytes: int


def plan_reduction_grid(
    placement: Placement, summed: Sequence[bool], total_sizes: Sequence[int], most_lanes: int
) -> ReductionGrids:
    """`total_sizes` holds the accumulator's item size for each summed output."""
    totals = [each for each, flag in zip(placement.outputs, summed, strict=True) if flag]
    stored = [each for each in placement.outputs if each not in totals]
    kept_axes, summed_axes = _part_axes(placement, totals[0])
    along_rows = 0 in summed_axes
    if along_rows:
        kept = plan_walk(placement, kept_axes)
        inner = walk = plan_inner_walk(placement, summed_axes, stored, most_lanes)
    else:
        widest = min(most_lanes, MOST_TOTAL_BYTES // max(total_sizes))
        inner = kept = plan_inner_walk(placement, kept_axes, stored, widest)
        walk = plan_walk(placement, summed_axes)
    # A pack wider than a vector of the output is stored element by element.
    kept = kept._replace(
        vectors=tuple(
            is_vector and kept.width * itemsize <= VECTOR_BYTES
            for is_vector, itemsize in zip(kept.vectors, placement.itemsizes, strict=True)
        )
    )
    packs = pack_count(placement, inner, most_lanes, BYTES_IN_FLIGHT)
    kind = ReductionKind(placement.addressing, THREADS, packs, along_rows, kept, walk)
    first, splits = _size_grid(placement, kind, kept_axes, summed_axes, may_split=True)

    partial_count = splits * prod(placement.shape[axis] for axis in kept_axes)
    sizes = [ceil_div(partial_count * size, VECTOR_BYTES) * VECTOR_BYTES for size in total_sizes]
    *offsets, scratch_bytes = accumulate(sizes, initial=0)
    second = _plan_second(placement, totals, total_sizes, kept_axes, splits)
    summed_count = prod(placement.shape[axis] for axis in summed_axes)
    scratch_bytes = scratch_bytes if splits > 1 else 0
    return ReductionGrids(first, second, splits, summed_count, tuple(offsets), scratch_bytes)


def _part_axes(placement: Placement, total: int) -> tuple[list[int], list[int]]:
    strides = placement.strides[total]
    axes = range(len(strides))
    return [axis for axis in axes if strides[axis]], [axis for axis in axes if not strides[axis]]


def _size_grid(
    placement: Placement,
    kind: ReductionKind,
    kept_axes: Sequence[int],
    summed_axes: Sequence[int],
    *,
    may_split: bool,
) -> tuple[Grid[ReductionKind], int]:
    kept_values = walk_values(placement, kept_axes, kind.kept)
    summed_values = walk_values(placement, summed_axes, kind.summed)
    kept_packs = ceil_div(kept_values[0], kind.kept.width)
    shares = ceil_div(summed_values[0], kind.summed.width * kind.packs)
    team = _team_size(kind, kept_packs, shares, may_split)
    kept_blocks = ceil_div(kept_packs, THREADS // team)
    splits = _split_count(ceil_div(shares, team), kept_blocks) if may_split else 1
    values = [
        *kept_values,
        *summed_values,
        *divisor(kept_blocks, placement.addressing.bits),
        team.bit_length() - 1,
        splits,
    ]
    return Grid(kind, kept_blocks * splits, values), splits


def _team_size(kind: ReductionKind, kept_packs: int, shares: int, may_split: bool) -> int:
    """How many threads of a block add into one total: few, when there are totals enough."""
    fewest, most = ROW_THREADS, THREADS
    if not kind.along_rows:
        columns = COLUMN_ELEMENTS if may_split else SECOND_COLUMN_ELEMENTS
        fewest, most = 1, THREADS // min(columns // kind.kept.width, next_power_of_two(kept_packs))
    team = min(most, next_power_of_two(shares))
    while team > fewest and kept_packs * team >= 2 * WANTED_BLOCKS * THREADS:
        team //= 2
    return team


def _split_count(turns: int, kept_blocks: int) -> int:
    if turns <= MOST_UNSPLIT_TURNS:
        return 1
    wanted = max(WANTED_BLOCKS // kept_blocks, 1)
    return ceil_div(turns, max(ceil_div(turns, wanted), FEWEST_SPLIT_TURNS))


def _plan_second(
    placement: Placement,
    totals: Sequence[int],
    total_sizes: Sequence[int],
    kept_axes: Sequence[int],
    splits: int,
) -> Grid[ReductionKind]:
    """Adds up partial sums that are laid out as the kept axes, then the splits."""
    shape = (*(placement.shape[axis] for axis in kept_axes), splits)
    axes = range(len(shape))
    strides = (
        *(dense_strides(shape, axes, size) for size in total_sizes),
        *((*(placement.strides[each][axis] for axis in kept_axes), 0) for each in totals),
    )
    itemsizes = (*total_sizes, *(placement.itemsizes[each] for each in totals))
    layout = Layout(shape, strides, itemsizes, len(totals), (False,) * len(strides))
    pointers = [0] * len(totals) + [placement.pointers[each] for each in totals]
    partials = place(layout, pointers, [True] * len(totals), [True] * len(totals))
    kept, summed = plan_walk(partials, axes[:-1]), plan_walk(partials, axes[-1:])
    packs = pack_count(partials, summed, THREADS, BYTES_IN_FLIGHT)
    kind = ReductionKind(partials.addressing, THREADS, packs, not kept_axes, kept, summed)
    return _size_grid(partials, kind, axes[:-1], axes[-1:], may_split=False)[0]
