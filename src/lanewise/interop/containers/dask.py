"""Dask arrays: a call adds one task for each chunk to the graph, and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from lanewise.arrays.numpy_arrays import to_numpy_dtype
from lanewise.axes import Frame, frame_for
from lanewise.devices.cpu import cpu_device
from lanewise.interop.containers.values import abstract, arrays_of, replaced
from lanewise.interop.errors import changed_error, no_positions
from lanewise.interop.pieces import placed, run_masked
from lanewise.kernel.derivations import Reduced
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.kernel.piecewise import Piecewise, SplitTotal, Step, plan_steps, run_steps
from lanewise.planning.call import Call
from lanewise.planning.launch import check_numbers
from lanewise.planning.results import as_tuple
from lanewise.runtime import _native
from lanewise.variants.variant import MayRaise
from lanewise.versions import require

require(dask)

# Dask's own `max` and `min` fail on a chunk that is empty along an axis that stays.
_COMBINERS = {"add": np.sum, "mul": np.prod, "maximum": np.max, "minimum": np.min}


class Dask(Library):
    name = "Dask"
    types = (da.Array,)

    def unwrap(self, value: Any, label: str) -> Any:
        """Describes an array. A length that is not known until it is computed counts as 1."""
        return abstract(value, label, tuple([1 if math.isnan(n) else n for n in value.shape]))

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        arrays = {
            position: x if isinstance(x, da.Array) else da.from_array(x, asarray=False)
            for position, x in arrays_of(self, job, values).items()
        }
        values = replaced(values, arrays)
        frames = [frame_for(arrays[i].shape) if i in arrays else None for i in range(len(values))]
        call = job.framed(frames).describe(values)
        if call.variant.frames is None:
            results = _map_chunks(job, values)
        elif any(map(_is_masked, arrays.values())) or _may_meet_masks(job):
            results = _reduce_masked(job.framed(frames), values, arrays)
        else:
            results = _reduce(job.framed(frames), call, values, arrays, frames)
        return tuple(results) if call.variant.returns_tuple else results[0]

    def knows_count(self, values: Sequence[Any]) -> bool:
        arrays = [each for each in values if isinstance(each, da.Array)]
        is_masked = any(map(np.ma.isMaskedArray, values)) or any(map(_is_masked, arrays))
        return not (is_masked or any(math.isnan(each.size) for each in arrays))

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return da.concatenate(parts, axis)


def _is_masked(array: Any) -> bool:
    return bool(np.ma.isMaskedArray(meta_from_array(array)))


def _may_meet_masks(job: Job) -> bool:
    """Whether the job is a `Kernel.sum` or `mean`, which allow for masks that `meta` hides."""
    return bool(job.derivations) and isinstance(job.derivations[-1], Reduced)


def _indexed(arrays: Sequence[Any]) -> list[Any]:
    """Each array followed by its indices for `blockwise`: the call's axes, counted from the end."""
    return [x for each in arrays for x in (each, tuple(range(-each.ndim, 0)))]


def _reduce_masked(job: Job, values: Values, arrays: Mapping[int, Any]) -> list[Any]:
    """Reduces masked chunks. Their masks are taken off, and passed as one more array."""
    meta = np.empty(0, bool)
    masks = {i: x.map_blocks(np.ma.getmaskarray, meta=meta) for i, x in arrays.items()}
    bare = {i: x.map_blocks(np.asarray, meta=np.empty(0, x.dtype)) for i, x in arrays.items()}
    found = run_masked(job, replaced(values, bare), masks)
    if not any(map(_is_masked, arrays.values())):
        return [x for x, _ in found]
    return [da.map_blocks(np.ma.MaskedArray, *x, meta=np.ma.empty(0, x[0].dtype)) for x in found]


def _reduce(
    job: Job, call: Call, values: Values, arrays: Mapping[int, Any], frames: Sequence[Frame | None]
) -> list[Any]:
    """Each chunk is reduced as it is computed, and Dask combines the chunks' accumulators."""
    whole = [x.rechunk({i: 1 for i, n in enumerate(x.shape) if n == 1}) for x in arrays.values()]
    chunks, unified = da.core.unify_chunks(*_indexed(whole), warn=False)
    arrays = dict(zip(arrays, unified, strict=True))
    cut = sorted([axis for axis, lengths in chunks.items() if len(lengths) > 1])
    if not (steps := plan_steps(job, call, frames, frozenset(cut))):
        return _map_chunks(job, replaced(values, arrays))
    lengths = [_length(unified, axis, sum(chunks[axis])) for axis in cut]

    def run(step: Step, totals: Values) -> list[Any]:
        own = {i: _without(x, step.lacking) for i, x in arrays.items()}
        # Waiting for a length that is not known would keep every chunk in memory.
        sizes = [n if step.reads_lengths or isinstance(n, int) else 1 for n in lengths]
        across = [each.across for each in step.totals]
        return _map_chunks(step.job, (*replaced(values, own), *totals, *sizes), across, len(sizes))

    def combine(total: SplitTotal, parts: Any) -> Any:
        join = _COMBINERS[total.reducer.combiner]
        return da.reduction(parts, join, join, total.across, keepdims=True, dtype=parts.dtype)

    return run_steps(steps, run, combine)


def _length(arrays: Sequence[Any], axis: int, known: float) -> Any:
    """The call's length along an axis: a number, or else an array without axes that has it."""
    if not math.isnan(known):
        return int(known)
    x = next(x for x in arrays if x.ndim >= -axis and math.isnan(x.shape[axis]))
    line = x.blocks[tuple([slice(None) if i == axis else 0 for i in range(-x.ndim, 0)])]
    ones = (1,) * x.ndim
    return line.map_blocks(partial(_size, axis), chunks=ones, meta=np.empty(ones, np.int64)).sum()


def _size(axis: int, chunk: Any) -> Any:
    return np.full((1,) * chunk.ndim, chunk.shape[axis])


def _without(x: Any, lacking: frozenset[int]) -> Any:
    """A cheap stand-in for an array that a step does not read, since it has a `lacking` axis.

    Any other array is returned as it is.
    """
    axes = tuple([axis for axis in lacking if x.ndim >= -axis and x.numblocks[axis] > 1])
    if not axes:
        return x
    chunks = tuple([(1,) if i in axes else x.chunks[i] for i in range(-x.ndim, 0)])
    shape = tuple(map(sum, chunks))
    if any(map(math.isnan, shape)):
        return x.any(axes, keepdims=True).astype(x.dtype)
    return da.zeros(shape, chunks=chunks, dtype=x.dtype)


def _map_chunks(
    job: Job, values: Values, across: Sequence[tuple[int, ...]] = (), numbers: int = 0
) -> list[Any]:
    """The job's results on each chunk.

    The first results are accumulators, with one entry for each chunk along their axes in `across`.
    The last `numbers` values are passed as Python numbers, though Dask may have to compute them.
    """
    arrays = {i: x for i, x in enumerate(values) if isinstance(x, da.Array)}
    lazy = frozenset([i for i in arrays if i >= len(values) - numbers])
    samples = {i: 1 if i in lazy else np.zeros((1,) * x.ndim, x.dtype) for i, x in arrays.items()}
    pattern = replaced(values, samples)
    call = job.describe(pattern)
    variant, rank = call.variant, max(each.ndim for each in arrays.values())
    if variant.frames is None:
        # A call on empty chunks gives the results' types, and raises what a real one would.
        empty = {i: meta_from_array(x, ndim=max(rank, 1)) for i, x in arrays.items()}
        models = as_tuple(job(*replaced(values, empty)))
    else:
        lengths = replaced(values, dict.fromkeys(lazy, 2))
        models = _checked(job, lengths)
    indexed, axes = _indexed(list(arrays.values())), tuple(range(-rank, 0))
    corners = _corners(job, indexed, axes) if variant.axes and rank else None
    blocks = da.blockwise(
        partial(_run_chunk, job, pattern, variant.digest, tuple(arrays), lazy),
        axes,
        *((None, None) if corners is None else (corners, axes)),
        *indexed,
        token=job.kernel.__name__,
        meta=meta_from_array(models[0], ndim=rank),
    )
    if variant.frames is None and not variant.returns_tuple:
        return [blocks]
    frames = list(variant.result_frames(axes))
    summed = dict(enumerate(across))
    for i, own in summed.items():
        frames[i] = tuple([x if x in own else y for x, y in zip(axes, frames[i], strict=True)])
    return [
        _output(blocks, i if variant.returns_tuple else None, frame, models[i], summed.get(i, ()))
        for i, frame in enumerate(frames)
    ]


def _checked(job: Job, values: Values) -> Values:
    """Raises if a check on the call's numbers fails, and returns a model of each result."""
    launch = job.launch(job.describe(values))
    if launch.program.has_prologue:
        call = launch.call
        slots = launch.slots(call.numbers)
        if failed := check_numbers(cpu_device(), launch.program, slots):
            with suppress(MayRaise):
                raise call.failure(failed, call.numbers)
    return tuple([np.empty(0, to_numpy_dtype(x.dtype)) for x in launch.results])


def _output(blocks: Any, index: int | None, frame: Frame, model: Any, across: Any) -> Any:
    """One of the results of each task. The call has one chunk along each axis that it lacks."""
    indices = tuple([i if axis is None else axis for i, axis in enumerate(frame)])
    return da.blockwise(
        partial(_picked, index),
        indices,
        blocks,
        tuple(range(-blocks.ndim, 0)),
        new_axes={i: 1 for i in indices if i >= 0},
        adjust_chunks=dict.fromkeys(across, 1),
        align_arrays=False,
        token="result",
        meta=meta_from_array(model, ndim=len(frame)),
    )


def _picked(index: int | None, results: Any) -> Any:
    while isinstance(results, list):  # Dask nests the one chunk of each axis that is dropped
        (results,) = results
    return results if index is None else results[index]


def _corners(job: Job, indexed: Sequence[Any], axes: tuple[int, ...]) -> Any:
    """An array with the results' chunks, each of which is only a description of its own place."""
    lengths = da.core.unify_chunks(*indexed, warn=False)[0]
    chunks = tuple([lengths[axis] for axis in axes])
    if any(math.isnan(sum(each)) for each in chunks):
        raise no_positions(job, "in chunks of unknown size", "call compute_chunk_sizes() first")
    return da.map_blocks(_place, chunks=chunks, meta=np.empty((0,) * len(axes), object))


def _place(block_info: Any) -> tuple[Any, ...]:
    """A chunk's starts and shape, and the whole array's shape."""
    own = block_info[None]
    starts = [start for start, _ in own["array-location"]]
    return tuple([tuple(map(int, each)) for each in (starts, own["chunk-shape"], own["shape"])])


def _run_chunk(
    job: Job,
    pattern: Values,
    digest: str,
    positions: tuple[int, ...],
    numbers: frozenset[int],
    place: Any,
    *chunks: Any,
) -> Any:
    """Runs the job on one chunk, and on one thread, since Dask already has a task on each core."""
    call = job.describe(pattern)
    if call.variant.digest != digest:
        raise changed_error(job, "its call on Dask arrays (or differs on a worker)")
    is_step = any(isinstance(each, Piecewise) for each in job.derivations)
    if is_step and any(map(np.ma.isMaskedArray, chunks)):
        raise TypeError(
            f"`{job.name}` reduces a masked chunk of a Dask array that does not say it has masks; "
            "make that array with a masked `meta`, or pass it through da.ma.masked_array"
        )
    given = {i: int(x) if i in numbers else x for i, x in zip(positions, chunks, strict=True)}
    job, extra = placed(job, call, *place) if place else (job, ())
    was_alone = _native.work_alone(True)
    try:
        return job(*replaced(pattern, given), *extra)
    finally:
        _native.work_alone(was_alone)


LIBRARY = Dask()
