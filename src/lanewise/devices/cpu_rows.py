"""Chooses how the CPU takes a program with `reduce` nodes through a layout, a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from lanewise.codegen.cpu import loop_width
from lanewise.codegen.cpu_folds import RADIX
from lanewise.codegen.cpu_prefetch import CACHE_LINE
from lanewise.codegen.cpu_rows import RowsKind
from lanewise.codegen.cpu_stages import Stage, Staged, cut_stages, reducing_stage
from lanewise.codegen.cpu_terms import is_running, partial_lanes
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program
from lanewise.layout.iteration import Layout
from lanewise.runtime.threads import get_num_threads

# A block whose operands and temporaries have this size stays in cache, and hides its calls.
_BLOCK_BYTES = 64 << 10
# Long rows that share a weight go several to a block, up to this size. The second-level cache must
# hold the next block too.
_SHARING_BYTES = 256 << 10
# Past this size a block is in no cache of a core's own, and separate passes need less memory.
_MOST_BLOCK_BYTES = 8 << 20
# Strided rows come from memory in short pieces, which pays only while the second-level cache holds
# all the lines that they lie in.
_MOST_STRIDED_BYTES = 384 << 10
# Runs across strided rows are this long at least, since memory is slow in shorter pieces.
_LEAST_STRIP = 64
# Up to this length, rows are worth transposing, so that each lane has a row of its own.
_SHORT_ROW = 15
# From this length on, if there are fewer rows than threads, separate passes are faster because they
# share a row among the threads.
_SHARED_ROW = 1 << 16
# A block with fewer elements costs more to set up than to compute.
_LEAST_BLOCK = 64
# A reduction's block costs about this many instructions, so that threads can share the work, but
# its number of terms stays between these limits.
_BLOCK_COST = 1 << 19
_LEAST_TERMS, _MOST_TERMS = 1 << 9, 1 << 15
# Shorter rows are reduced faster from a buffer that holds many as one run.
_LEAST_REDUCED = 96
# What a step costs apart from its elements, in instructions on one lane.
_STEP_COST = 96


class RowBlocks(NamedTuple):
    """A block is the layout's first two axes: `length` elements of each of `rows` rows."""

    layout: Layout
    """The layout, with the axis along which the runs go first."""
    staged: Staged
    kind: RowsKind
    length: int
    rows: int

    def width(self, per_row: bool) -> int:
        """The widest step of the per-row stages, or of the per-element ones.

        If the runs go across the rows, both kinds of stage count.
        """
        pairs = zip(self.staged.stages, self.kind.widths, strict=True)
        return max([n for x, n in pairs if x.per_row == per_row or not self.kind.along], default=1)


def choose_blocks(
    program: Program, combiners: Sequence[str | None], layout: Layout, target: Target
) -> RowBlocks | None:
    """The blocks for a fused pass over rows, or None if separate passes would be faster."""
    length, used = layout.shape[0], program.used + (True,) * len(program.outputs)
    varies = tuple([x and steps[0] != 0 for x, steps in zip(used, layout.strides, strict=True)])
    reduced = (None,) * layout.input_count + tuple(combiners)
    has_few_rows = length >= _SHARED_ROW and layout.size < length * get_num_threads()
    if (
        length == 1
        or has_few_rows
        or any(x and not y for x, y in zip(reduced, varies, strict=True))
    ):
        return None
    whole = [i for i, flag in enumerate(varies) if flag]
    arrays = [i for i in whole if i not in program.positions and not reduced[i]]
    along, layout = _arranged(layout, arrays, may_reorder=not any(combiners))
    staged = cut_stages(program, varies)
    count = layout.shape[along]
    dtypes = program.inputs + program.outputs
    held = [dtypes[i] for i in whole if i not in program.positions]
    terms = {x.terms for stage in staged.stages for x in stage.totals if along}
    temporaries = enumerate(staged.temporaries, len(varies))
    held += [x.dtype for slot, x in temporaries if not x.per_row and slot not in terms]
    row_bytes = length * sum(dtype.itemsize for dtype in held)
    routes = "".join(_route(program, layout, i, varies[i], reduced[i]) for i in range(len(varies)))
    if along and count > 1:
        pairs = zip(routes, layout.strides, strict=True)
        routes = "".join("w" if x == "d" and not steps[1] else x for x, steps in pairs)
    # Across rows, a stage does not know which lanes are spare, and a loop must not count in them.
    kind = RowsKind(
        along,
        routes if along or not program.has_loops else routes.replace("c", "s"),
        _widths(staged, target, routes, layout.shape[0], along),
    )
    fitting = _power_of_two(_BLOCK_BYTES // max(row_bytes, length))
    # A block's sums across rows are then joined to the others', which takes more rows to repay.
    summed = max(RADIX, 2 * fitting) if any(combiners) else 1
    least = summed if along else max(_LEAST_STRIP, *kind.widths)
    shared = length * sum(x.itemsize for x, y in zip(dtypes, routes, strict=True) if y == "w")
    if shared:
        own = max(row_bytes - shared, 1)
        least = max(least, min(RADIX, _power_of_two(_SHARING_BYTES // own)))
    rows = min(count, max(fitting, least))
    # Taken whole, each of these rows would push what they share out of the first-level cache.
    if along and rows > 1 and fitting < RADIX and (shared or any(combiners)):
        kind = kind._replace(in_strips=True, across=tuple(combiners) if any(combiners) else ())
    is_strided = not along or _adjacent_bytes(layout, arrays, 1) > _adjacent_bytes(
        layout, arrays, 0
    )
    touched = row_bytes * (min(count, max(rows, _SHORT_ROW)) if is_strided else rows)
    if touched > (_MOST_STRIDED_BYTES if is_strided else _MOST_BLOCK_BYTES) or _is_scattered(
        layout
    ):
        return None
    return RowBlocks(layout, staged, kind, length, rows)


def choose_reducing_blocks(
    program: Program, combiners: tuple[str | None, ...], layout: Layout, target: Target
) -> RowBlocks | None:
    """The blocks for a plain reduction of adjacent terms, or None if the layout does not suit.

    One stage then combines the first levels of the tree in registers.
    """
    reduced = (None,) * layout.input_count + combiners
    keeps_rows = any(name and x[0] for name, x in zip(reduced, layout.strides, strict=True))
    if layout.shape[0] < _LEAST_REDUCED or keeps_rows:
        return None
    routes = "".join(_route(program, layout, i, True, each) for i, each in enumerate(reduced))
    layout = _with_two_axes(layout)
    if "s" in routes or _is_scattered(layout):
        return None
    staged = reducing_stage(program, combiners)
    kind = RowsKind(True, routes, _widths(staged, target, routes, layout.shape[0], True), combiners)
    volume = _power_of_two(min(max(_BLOCK_COST // program.cost, _LEAST_TERMS), _MOST_TERMS))
    length = min(layout.shape[0], volume)
    return RowBlocks(
        layout, staged, kind, length, min(layout.shape[1], _power_of_two(volume // length))
    )


def _power_of_two(most: int) -> int:
    """The largest power of two up to `most`, and at least 1."""
    return 1 << max(most, 1).bit_length() - 1


def _is_scattered(layout: Layout) -> bool:
    """Whether the layout would be many blocks that are each too small to be worth setting up."""
    return layout.shape[0] * layout.shape[1] < _LEAST_BLOCK < layout.size // _LEAST_BLOCK


def _with_two_axes(layout: Layout) -> Layout:
    if len(layout.shape) > 1:
        return layout
    return layout._replace(
        shape=(*layout.shape, 1), strides=tuple([(*x, 0) for x in layout.strides])
    )


def _adjacent_bytes(layout: Layout, arrays: Sequence[int], axis: int) -> int:
    """The bytes of one element of all the arrays that are contiguous along an axis."""
    sizes = [(layout.itemsizes[i], abs(layout.strides[i][axis])) for i in arrays]
    return sum(size for size, step in sizes if size == step)


def _arranged(layout: Layout, arrays: Sequence[int], may_reorder: bool) -> tuple[bool, Layout]:
    """Whether runs go along the rows, and the layout with the axes of a block first."""
    shape, strides = layout.shape, layout.strides
    if len(shape) == 1:
        return True, _with_two_axes(layout)

    def adjacent_bytes(axis: int) -> int:
        return _adjacent_bytes(layout, arrays, axis) * (shape[axis] > _SHORT_ROW)

    # Sums across the rows take the other axes in their order.
    others = range(1, len(shape) if may_reorder else 2)
    second = max(others, key=lambda x: (adjacent_bytes(x), min(shape[x], _LEAST_STRIP)))
    is_short = shape[0] <= _SHORT_ROW and shape[0] < shape[second]
    along = not is_short and adjacent_bytes(0) >= adjacent_bytes(second)
    order = [0, second] if along else [second, 0]
    order += [axis for axis in range(1, len(shape)) if axis != second]
    return along, layout._replace(
        shape=tuple([shape[axis] for axis in order]),
        strides=tuple([tuple([steps[axis] for axis in order]) for steps in strides]),
    )


def _route(program: Program, layout: Layout, i: int, varies: bool, combiner: str | None) -> str:
    """The letter that tells runtime/native/cpu/rows.c how a stage reaches operand `i`."""
    step, is_input = layout.strides[i][0], i < layout.input_count
    if is_input and not program.used[i]:
        return "u"
    if combiner or not varies:
        return "+" if combiner else "r"
    if i in program.positions:
        return {0: "p", 1: "c"}.get(step, "s")
    if layout.swapped[i]:
        return "s"
    return "d" if step == layout.itemsizes[i] else "b" if is_input and not step else "s"


@lru_cache(maxsize=256)
def _usual_widths(staged: Staged, target: Target, unloaded: frozenset[int]) -> list[int]:
    widths = []
    for stage in staged.stages:
        inputs = [stage.sources[x.attr[0]] for x in stage.program.usual if x.op == "input"]
        widths.append(loop_width(stage.program, target, sum(x in unloaded for x in inputs)))
    pairs = zip(staged.stages, widths, strict=True)
    return [min(n, target.native_lanes) if stage.per_row else n for stage, n in pairs]


def _widths(staged: Staged, target: Target, routes: str, run: int, along: bool) -> tuple[int, ...]:
    """The width of each stage's step, narrowed where a run is too short for the usual one."""
    # Along a row, its own values and its positions stay in registers.
    slots = enumerate(staged.routes(routes) if along else "")
    usual = _usual_widths(staged, target, frozenset([slot for slot, x in slots if x in "rbpc"]))
    least, widths = min(*usual, target.native_lanes), []
    for stage, width in zip(staged.stages, usual, strict=True):
        while width > least and not (along and stage.per_row) and _is_too_wide(width, run, stage):
            width //= 2
        widths.append(width)
    return tuple(widths)


def _is_too_wide(width: int, run: int, stage: Stage) -> bool:
    """Whether the elements that the last step repeats cost more than halving the width would."""
    return run < width or -run % width * stage.program.cost > run * _STEP_COST / width


def describe_blocks(
    blocks: RowBlocks,
    target: Target,
    loops: Sequence[int],
    combiner: Callable[[str, DType], object],
) -> tuple[object, ...]:
    """What `plan_rows` in runtime/native/cpu/rows.c reads."""
    along, length, first = blocks.kind.along, blocks.length, len(blocks.kind.routes)
    run, runs = (length, blocks.rows) if along else (blocks.rows, length)
    stages, temporaries = blocks.staged
    rooms = [_whole_lines(max(run, blocks.width(False)), x.dtype.itemsize) for x in temporaries]
    totals = []
    for stage, width in zip(stages, blocks.kind.widths, strict=True):
        for name, source, slot in stage.totals:
            at, dtype = source - first, temporaries[source - first].dtype
            terms = length, rooms[at], length, 0
            if along:
                lanes = partial_lanes(dtype, width, target)
                radix = 1 if is_running(name) else width // lanes
                rooms[at] = lanes if is_running(name) else -(-length // width) * lanes
                terms = rooms[at], 1, rooms[at], radix.bit_length() - 1
            size = (temporaries[slot - first].dtype if slot >= first else dtype).itemsize
            totals.append((source, slot, size, terms, combiner(name, dtype)))
    row_room = max(blocks.rows, blocks.width(True)) + CACHE_LINE
    buffers = [
        (size * along, size * row_room) if x.per_row else (size * room, size * room * runs)
        for x, room in zip(temporaries, rooms, strict=True)
        for size in [x.dtype.itemsize]
    ]
    calls = [(loop, x.per_row, len(x.totals)) for loop, x in zip(loops, stages, strict=True)]
    sizes = int(not along), length, blocks.rows, blocks.width(True), bool(blocks.kind.across)
    return *sizes, blocks.kind.routes, tuple(calls), tuple(totals), tuple(buffers)


def _whole_lines(count: int, itemsize: int) -> int:
    return count + -count % (CACHE_LINE // itemsize)
