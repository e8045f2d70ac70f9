"""Chooses the GPU grids of a reduction.

The kept axes and the reduced axes are two walks, and the second counts the padding of
`ir/reductions.py`. A *team* of threads makes the totals of one kept pack. Its *near* members share
a warp, and go along the reduced walk together, a *turn* at a time. Its *far* members are warps,
each with its own run of turns. When that leaves too few blocks to fill the GPU, the reduced walk is
shared among several *splits*, whose partial totals a further launch reduces.

All these shares are aligned powers of two, so no choice made here can change a result.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple

from lanewise.layout.grid import MOST_PACKS, Grid, pack_count, plan_inner_walk, transposed_inputs
from lanewise.layout.iteration import Layout, dense_strides
from lanewise.layout.walk import (
    VECTOR_BYTES,
    WARP,
    Addressing,
    Placement,
    Rows,
    Walk,
    ceil_div,
    divisor,
    index_bits,
    log2,
    next_power_of_two,
    place,
    plan_walk,
    walk_values,
)

THREADS = 256
BYTES_IN_FLIGHT = 64
# Enough blocks to fill a large GPU a few times over, so that its last round is a small share.
WANTED_BLOCKS = 2048
# A further launch costs about as much as this many turns of a thread's loop.
MOST_UNSPLIT_TURNS = 8
FEWEST_SPLIT_TURNS = 2
LATER_UNSPLIT_TURNS = 8
# What a warp covers of the kept walk when packs lie along it, so that it reads whole cache lines.
COLUMN_ELEMENTS = 64
# Partial totals are few and still in the cache, so larger teams matter more than whole lines.
PARTIAL_COLUMN_ELEMENTS = 8
# The threads of a warp that lie along the kept walk, when the others read along the reduced one.
TILE_COLUMN_THREADS = 8
TILE_FAR = 1
TILE_WIDTH = 8
# In shorter rows, one turn of a warp takes whole sectors of a transposed operand as it is.
SHORTEST_TILED_ROW = 64

# Of a pack's terms for one output. A thread holds that much at each level of its tree.
MOST_TERM_BYTES = 32
# The lowest levels of the tree over a thread's turns are in registers, and the others in a stack in
# shared memory. In local memory even one store for every eight turns cost 6% of the speed.
REGISTER_LEVELS = 2
STACK_BYTES = 16 * 1024
MOST_STACK_LEVELS = 16
# Beyond this, as in a sum over all pairs of a million points, fewer teams get deeper stacks.
MOST_PARTIAL_BYTES = 2**24
SHORT_PACKS = 0
WHOLE = 1


class Total(NamedTuple):
    """A reduced output: its operand's number, and the sizes of its terms and its accumulator."""

    operand: int
    term_size: int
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


class Pass(NamedTuple):
    """One launch. Its partial totals start at `offsets` in the scratch memory."""

    grid: Grid[ReductionKind]
    offsets: tuple[int, ...]
    level: int
    """The height in the tree of what it is given: each stands for 2^level places."""


class ReductionGrids(NamedTuple):
    """Each pass after the first takes the partial totals of the one before as its inputs.

    There are always two or more, of which the first `needed` are launched.
    """

    passes: list[Pass]
    needed: int
    term_count: int
    scratch_bytes: int


class _Axes(NamedTuple):
    """The axes of one pass, and what each of its partial totals stands for."""

    kept: list[int]
    reduced: list[int]
    deferred: list[int]
    """Those of the kept axes that the next pass reduces."""


class _Shares(NamedTuple):
    near: int
    far: int
    turns: int
    splits: int


def plan_reduction_grid(
    placement: Placement, totals: Sequence[Total], most_lanes: int
) -> ReductionGrids:
    term_count = prod(placement.shape[axis] for axis in _part_axes(placement, totals).reduced)
    passes: list[Pass] = []
    level = end = needed = 0
    while not needed or len(passes) < 2:
        axes, kind = (
            _partials_kind(placement, totals)
            if passes
            else _tile_kind(placement, totals, most_lanes)
            or _flat_kind(placement, totals, most_lanes)
        )
        padded = _padded(placement, axes.reduced)
        kept_count = prod(placement.shape[axis] for axis in axes.kept)
        places = prod(padded.shape[axis] for axis in axes.reduced)
        kept_packs = ceil_div(kept_count, kind.kept.width)
        shares = _share_out(kind, kept_packs, places, is_first=not passes)
        total_bytes = kept_count * sum(each.size for each in totals)
        while kind.teams > 1 and (shares.splits - 1) * total_bytes > MOST_PARTIAL_BYTES:
            levels = min(2 * kind.stack_levels, MOST_STACK_LEVELS)
            kind = kind._replace(teams=kind.teams // 2, stack_levels=levels)
            shares = _share_out(kind, kept_packs, places, is_first=not passes)
        is_last = shares.splits == 1 and not axes.deferred
        kept_blocks = ceil_div(kept_packs * shares.near * shares.far, THREADS)
        values = [
            *walk_values(padded, axes.kept, kind.kept),
            *walk_values(padded, axes.reduced, kind.reduced),
            *[placement.shape[axis] for axis in axes.reduced[:-1]],
            *divisor(kept_blocks, kind.addressing.bits),
            *map(log2, (shares.near, shares.far, shares.turns)),
            level,
            *((0, 0) if is_last else (shares.splits, 1) if axes.deferred else (1, kept_count)),
        ]
        count = 0 if is_last else kept_count * shares.splits
        sizes = [ceil_div(count * each.size, VECTOR_BYTES) * VECTOR_BYTES for each in totals]
        *offsets, end = accumulate(sizes, initial=end)
        passes.append(Pass(Grid(kind, kept_blocks * shares.splits, values), tuple(offsets), level))
        needed = needed or is_last * len(passes)
        level += log2(next_power_of_two(places)) - log2(next_power_of_two(shares.splits))
        placement, totals = _place_partials(placement, totals, axes, shares.splits)
    return ReductionGrids(passes, needed, term_count, end)


def _part_axes(placement: Placement, totals: Sequence[Total]) -> _Axes:
    strides = placement.strides[totals[0].operand]
    kept = [axis for axis, stride in enumerate(strides) if stride]
    return _Axes(kept, [axis for axis, stride in enumerate(strides) if not stride], [])


def _padded(placement: Placement, reduced: Sequence[int]) -> Placement:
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
    walk = plan_walk(_padded(placement, axes), axes, width)
    is_partial = width > 1 and placement.shape[axes[0]] % width
    return walk._replace(rows=Rows.SINGLE) if is_partial else _whole(placement, axes, walk)


def _whole(placement: Placement, axes: Sequence[int], walk: Walk) -> Walk:
    """Without code for a partial pack, which takes many registers, if the rows have none."""
    is_row = WHOLE and walk.rows is Rows.SINGLE and len(placement.shape) > 1
    is_whole = is_row and placement.shape[axes[0]] % walk.width == 0
    return walk._replace(rows=Rows.WHOLE) if is_whole else walk


def _stored(placement: Placement, totals: Sequence[Total]) -> list[int]:
    return sorted(set(placement.outputs) - {each.operand for each in totals})


def _kind(
    placement: Placement,
    totals: Sequence[Total],
    axes: _Axes,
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
        _padded(placement, axes.reduced).addressing,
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
) -> tuple[_Axes, ReductionKind]:
    """Packs lie along the innermost axis."""
    axes, stored = _part_axes(placement, totals), _stored(placement, totals)
    if 0 in axes.kept:
        widest = min(most_lanes, MOST_TERM_BYTES // max(each.term_size for each in totals))
        kept = plan_inner_walk(placement, axes.kept, stored, widest)
        walks = kept, _reduced_walk(placement, axes.reduced)
        packs = pack_count(placement, kept, most_lanes, BYTES_IN_FLIGHT)
        return axes, _kind(placement, totals, axes, walks, packs, COLUMN_ELEMENTS // kept.width)
    width = plan_inner_walk(placement, [0], stored, most_lanes).width
    if len(axes.reduced) > 1 and placement.shape[0] < width:
        width = 1
    if SHORT_PACKS and len(axes.reduced) > 1 and not stored and width == 1:
        width = min(SHORT_PACKS, next_power_of_two(placement.shape[0]), most_lanes)
    reduced = _reduced_walk(placement, axes.reduced, width)
    packs = pack_count(placement, reduced, most_lanes, BYTES_IN_FLIGHT)
    kind = _kind(placement, totals, axes, (plan_walk(placement, axes.kept), reduced), packs, 1)
    row_packs = next_power_of_two(ceil_div(placement.shape[0], width))
    if axes.kept and len(axes.reduced) == 1 and row_packs <= packs:
        kind = kind._replace(packs=row_packs, is_short=True)
    return axes, kind


def _tile_kind(
    placement: Placement, totals: Sequence[Total], most_lanes: int
) -> tuple[_Axes, ReductionKind] | None:
    """For operands that lie along two axes. Packs go along a kept one, and across a reduced one.

    If both are reduced, the outer one and all beyond it are left for the next pass.
    """
    down, transposed = transposed_inputs(placement)
    axes, stored = _part_axes(placement, totals), _stored(placement, totals)
    if not transposed or (0 in axes.kept and axes.reduced[:1] != [down]):
        return None
    if 0 in axes.reduced:
        deferred = [axis for axis in axes.reduced if axis >= down] if down in axes.reduced else []
        if deferred and placement.shape[0] < SHORTEST_TILED_ROW:
            return None
        kept = [down, *sorted({*axes.kept, *deferred} - {down})]
        axes = _Axes(kept, [axis for axis in axes.reduced if axis not in deferred], deferred)
    moved = [*placement.inputs, *stored]
    side = VECTOR_BYTES // max(placement.itemsizes[each] for each in moved)
    row = next_power_of_two(placement.shape[axes.reduced[0]])
    packs = min(side, MOST_PACKS, row, 1 << most_lanes.bit_length() // 2)
    widest = MOST_TERM_BYTES // max(each.term_size for each in totals)
    width = min(side, widest, most_lanes // packs, TILE_WIDTH)
    walk = plan_walk(placement, axes.kept, width)
    turning = _reduced_walk(placement, axes.reduced, packs)
    if not all(walk.vectors[each] or turning.vectors[each] for each in stored):
        return None
    walks = walk, _reduced_walk(placement, axes.reduced)
    kind = _kind(placement, totals, axes, walks, packs, TILE_COLUMN_THREADS)
    turned = tuple(each for each in moved if turning.vectors[each] and not walk.vectors[each])
    return axes, kind._replace(along_rows=False, turning=turning, turned=turned)


def _partials_kind(placement: Placement, totals: Sequence[Total]) -> tuple[_Axes, ReductionKind]:
    """Single elements, so that the kind does not depend on the number of splits."""
    axes = _part_axes(placement, totals)
    kept, reduced = plan_walk(placement, axes.kept), _reduced_walk(placement, axes.reduced)
    packs = pack_count(placement, reduced, MOST_PACKS, BYTES_IN_FLIGHT)
    teams = PARTIAL_COLUMN_ELEMENTS if 0 in axes.kept else 1
    return axes, _kind(placement, totals, axes, (kept, reduced), packs, teams)


def _share_out(kind: ReductionKind, kept_packs: int, places: int, is_first: bool) -> _Shares:
    """Teams are small when there are totals enough to fill the GPU."""
    left = ceil_div(places, kind.reduced.width * kind.packs)
    near = min(WARP // min(kind.teams, next_power_of_two(kept_packs)), next_power_of_two(left))
    far = THREADS // WARP if kind.stack_levels else 1
    if kind.turning and kept_packs * near >= THREADS:
        far = min(far, TILE_FAR)
    far = min(far, next_power_of_two(ceil_div(left, near)))
    most_turns = 1 << REGISTER_LEVELS + kind.stack_levels
    fewest = ceil_div(left, near * most_turns)
    while far >= 2 * fewest and kept_packs * near * far >= 2 * WANTED_BLOCKS * THREADS:
        far //= 2
    turns = left = ceil_div(left, near * far)
    if left > (MOST_UNSPLIT_TURNS if is_first else LATER_UNSPLIT_TURNS):
        wanted = max(WANTED_BLOCKS // ceil_div(kept_packs * near * far, THREADS), 1)
        turns = max(ceil_div(left, wanted), FEWEST_SPLIT_TURNS if is_first else 1)
    turns = min(next_power_of_two(turns), most_turns)
    return _Shares(near, far, turns, ceil_div(left, turns))


def _place_partials(
    placement: Placement, totals: Sequence[Total], axes: _Axes, splits: int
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
    following = [Total(at, each.size, each.size) for at, each in enumerate(totals, count)]
    return place(layout, pointers, [True] * count, [True] * count), following
