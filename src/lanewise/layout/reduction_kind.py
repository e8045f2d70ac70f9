"""Chooses the kind of kernel for one pass of a GPU reduction: what its machine code depends on.

The kept axes and the reduced axes are two walks, and the second counts the padding of
`ir/reductions.py`. `reduction_grid.py` shares them out among threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.layout.grid import MOST_PACKS, pack_count, plan_inner_walk, transposed_inputs
from lanewise.layout.walk import (
    VECTOR_BYTES,
    WARP,
    Addressing,
    Placement,
    Rows,
    Step,
    Walk,
    ceil_div,
    index_bits,
    log2,
    next_power_of_two,
    plan_walk,
)

THREADS = 256
BYTES_IN_FLIGHT = 64
# What a warp covers of the kept walk when packs lie along it, so that it reads whole cache lines.
COLUMN_ELEMENTS = 64
# Partial totals are few and still in the cache, so larger teams matter more than whole lines.
PARTIAL_COLUMN_ELEMENTS = 8
# A warp reads two cache lines at a time of a turned operand, and a block's warps one of the others.
TILE_TEAMS = 2
# In shorter rows, one turn of a warp takes whole sectors of a transposed operand as it is.
SHORTEST_TILED_ROW = 64

# A cache line. A thread takes fewer packs if a row is too short for its team to read that at once.
LINE_PACKS = 8

# Of a pack along the kept walk, each of whose lanes holds a total at every level of the tree.
MOST_KEPT_WIDTH = 4
# Finding a column along several kept axes takes registers, and with more lanes too few threads fit.
MOST_BATCHED_COLUMN_LANES = 16
# Even where no vector is aligned, packs of this many share the cost of finding a padded row.
PADDED_WIDTH = 4
# The lowest levels of the tree over a thread's turns are in registers, and the others on stacks in
# shared memory. In local memory, even one store in eight turns takes 6% off the speed.
REGISTER_LEVELS = 2
STACK_BYTES = 16 * 1024
MOST_STACK_LEVELS = 16


class Total(NamedTuple):
    """A reduced output: its operand's number, and the size of its accumulator."""

    operand: int
    size: int


class ReductionKind(NamedTuple):
    """In each turn a thread takes `packs` packs, at different places along the `reduced` walk.

    They lie along that walk if `along_rows`, and else side by side along the `kept` one. Such a
    tile can also be read the other way: the `turned` operands are, in packs of the walk `turning`.

    The stack has `stack_levels` places for each of `teams` teams a warp. A warp with more teams
    than that has no use for it. If the walk `is_short`, one thread takes it all in one turn.
    """

    addressing: Addressing
    threads: int
    packs: int
    along_rows: bool
    kept: Walk
    reduced: Walk
    teams: int
    stack_levels: int
    is_short: bool = False
    turning: Walk | None = None
    turned: tuple[int, ...] = ()

    @property
    def turn_bits(self) -> int:
        """The levels of the tree that one thread's places in a turn amount to."""
        return log2(self.packs * self.reduced.width)

    @property
    def most_turns(self) -> int:
        return 1 << REGISTER_LEVELS + self.stack_levels

    def with_fewer_teams(self) -> ReductionKind:
        levels = min(2 * self.stack_levels, MOST_STACK_LEVELS)
        return self._replace(teams=self.teams // 2, stack_levels=levels)


class Axes(NamedTuple):
    """The axes of one pass. The `deferred` ones are kept, and left for the next pass to reduce."""

    kept: list[int]
    reduced: list[int]
    deferred: list[int]


def first_kind(
    placement: Placement, totals: Sequence[Total], most_lanes: int
) -> tuple[Axes, ReductionKind]:
    return _tile_kind(placement, totals, most_lanes) or _flat_kind(placement, totals, most_lanes)


def partials_kind(placement: Placement, totals: Sequence[Total]) -> tuple[Axes, ReductionKind]:
    """Single elements, so that the kind does not depend on the number of splits."""
    axes = part_axes(placement, totals)
    kept, reduced = plan_walk(placement, axes.kept), _reduced_walk(placement, axes.reduced)
    packs = pack_count(placement, reduced, MOST_PACKS, BYTES_IN_FLIGHT)
    teams = PARTIAL_COLUMN_ELEMENTS if 0 in axes.kept else 1
    return axes, _kind(placement, totals, axes, (kept, reduced), packs, teams)


def part_axes(placement: Placement, totals: Sequence[Total]) -> Axes:
    strides = placement.strides[totals[0].operand]
    kept = [axis for axis, stride in enumerate(strides) if stride]
    return Axes(kept, [axis for axis, stride in enumerate(strides) if not stride], [])


def padded(placement: Placement, reduced: Sequence[int]) -> Placement:
    """With a power of two as the length of each reduced axis but the last."""
    shape = [
        next_power_of_two(length) if axis in reduced[:-1] else length
        for axis, length in enumerate(placement.shape)
    ]
    bits = max(placement.addressing.bits, index_bits(tuple(shape), [(0,) * len(shape)]))
    addressing = placement.addressing._replace(bits=bits)
    return placement._replace(shape=tuple(shape), addressing=addressing)


def _reduced_walk(placement: Placement, axes: Sequence[int], width: int = 1) -> Walk:
    """A pack never leaves its row, but the row may end within it."""
    walk = plan_walk(padded(placement, axes), axes, width)
    is_partial = width > 1 and placement.shape[axes[0]] % width
    return walk._replace(rows=Rows.SINGLE) if is_partial else _whole(placement, axes, walk)


def _whole(placement: Placement, axes: Sequence[int], walk: Walk) -> Walk:
    """Without code for a partial pack, which takes many registers, if the rows have none."""
    is_row = walk.rows is Rows.SINGLE and len(placement.shape) > 1
    is_whole = is_row and placement.shape[axes[0]] % walk.width == 0
    return walk._replace(rows=Rows.WHOLE) if is_whole else walk


def _stored(placement: Placement, totals: Sequence[Total]) -> list[int]:
    return sorted(set(placement.outputs) - {each.operand for each in totals})


def _kind(
    placement: Placement,
    totals: Sequence[Total],
    axes: Axes,
    walks: tuple[Walk, Walk],
    packs: int,
    teams: int,
) -> ReductionKind:
    kept, reduced = walks
    # A pack wider than a vector of an output is stored element by element.
    sizes = zip(kept.vectors, placement.itemsizes, strict=True)
    vectors = tuple(is_vector and kept.width * size <= VECTOR_BYTES for is_vector, size in sizes)
    places = STACK_BYTES // (THREADS // WARP * kept.width * sum(each.size for each in totals))
    teams = min(teams, WARP, next_power_of_two(places // 2 + 1))
    return ReductionKind(
        padded(placement, axes.reduced).addressing,
        THREADS,
        packs,
        0 not in axes.kept,
        _whole(placement, axes.kept, kept._replace(vectors=vectors)),
        reduced,
        teams,
        min(places // teams, MOST_STACK_LEVELS),
    )


def _flat_kind(
    placement: Placement, totals: Sequence[Total], most_lanes: int
) -> tuple[Axes, ReductionKind]:
    """Packs lie along the innermost axis."""
    axes, stored = part_axes(placement, totals), _stored(placement, totals)
    if 0 in axes.kept:
        kept = plan_inner_walk(placement, axes.kept, stored, min(most_lanes, MOST_KEPT_WIDTH))
        walks = kept, _reduced_walk(placement, axes.reduced)
        # An input that is the same in every row comes from the cache.
        moving = tuple(x for x in placement.inputs if walks[1].steps[x] is not Step.STILL)
        lanes = min(most_lanes, MOST_BATCHED_COLUMN_LANES) if kept.rank > 1 else most_lanes
        packs = pack_count(placement._replace(inputs=moving), kept, lanes, BYTES_IN_FLIGHT)
        return axes, _kind(placement, totals, axes, walks, packs, COLUMN_ELEMENTS // kept.width)
    width = plan_inner_walk(placement, [0], stored, most_lanes).width
    if len(axes.reduced) > 1 and (width == 1 or placement.shape[0] < width):
        width = (
            1 if stored else min(PADDED_WIDTH, next_power_of_two(placement.shape[0]), most_lanes)
        )
    reduced = _reduced_walk(placement, axes.reduced, width)
    packs = pack_count(placement, reduced, most_lanes, BYTES_IN_FLIGHT)
    kind = _kind(placement, totals, axes, (plan_walk(placement, axes.kept), reduced), packs, 1)
    row_packs = next_power_of_two(ceil_div(placement.shape[0], width))
    if axes.kept and len(axes.reduced) == 1 and row_packs <= packs:
        kind = kind._replace(packs=row_packs, is_short=True)
    elif axes.kept and len(axes.reduced) == 1 and LINE_PACKS <= row_packs < LINE_PACKS * packs:
        kind = kind._replace(packs=packs // 2)
    elif axes.reduced[1:] and width >= 8 and not any(reduced.vectors[x] for x in placement.inputs):
        # Finding padded rows and loading them piecemeal leaves few registers.
        kind = kind._replace(packs=ceil_div(packs, 2))
    return axes, kind


def _tile_kind(
    placement: Placement, totals: Sequence[Total], most_lanes: int
) -> tuple[Axes, ReductionKind] | None:
    """For operands that lie along two axes. Packs go along a kept one, and across a reduced one.

    If both are reduced, the outer one and all beyond it are left for the next pass.
    """
    down, transposed = transposed_inputs(placement)
    axes, stored = part_axes(placement, totals), _stored(placement, totals)
    if not transposed or (0 in axes.kept and axes.reduced[:1] != [down]):
        return None
    if 0 in axes.reduced:
        deferred = [axis for axis in axes.reduced if axis >= down] if down in axes.reduced else []
        if deferred and placement.shape[0] < SHORTEST_TILED_ROW:
            return None
        kept = [down, *sorted({*axes.kept, *deferred} - {down})]
        axes = Axes(kept, [axis for axis in axes.reduced if axis not in deferred], deferred)
    moved = [*placement.inputs, *stored]
    side = VECTOR_BYTES // max(placement.itemsizes[each] for each in moved)
    row = next_power_of_two(placement.shape[axes.reduced[0]])
    packs = min(side, MOST_PACKS, row, 1 << most_lanes.bit_length() // 2)
    width = min(side, MOST_KEPT_WIDTH, most_lanes // packs)
    walk = plan_walk(placement, axes.kept, width)
    turning = _reduced_walk(placement, axes.reduced, packs)
    if not all(walk.vectors[each] or turning.vectors[each] for each in stored):
        return None
    walks = walk, _reduced_walk(placement, axes.reduced)
    kind = _kind(placement, totals, axes, walks, packs, TILE_TEAMS)
    turned = tuple(each for each in moved if turning.vectors[each] and not walk.vectors[each])
    return axes, kind._replace(along_rows=False, turning=turning, turned=turned)
