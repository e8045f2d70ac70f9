"""Dask arrays: a call adds one task for each chunk to the graph, and computes nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from lanewise.interop.containers.values import abstract, arrays_of, replaced
from lanewise.interop.errors import changed_error, no_positions
from lanewise.interop.pieces import placed, reduce_present
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.planning.results import as_tuple
from lanewise.runtime import _native
from lanewise.versions import require

require(dask)


class Dask(Library):
    name = "Dask"
    types = (da.Array,)

    def unwrap(self, value: Any, label: str) -> Any:
        """A length that is not known until it is computed counts as 1."""
        return abstract(value, label, tuple([1 if math.isnan(n) else n for n in value.shape]))

    def rank(self, job: Job, values: Values) -> int:
        return int(max(each.ndim for each in arrays_of(self, job, values).values()))

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        arrays = {
            position: x if isinstance(x, da.Array) else da.from_array(x, asarray=False)
            for position, x in arrays_of(self, job, values).items()
        }
        values = replaced(values, arrays)
        return reduce_present(job, values, _reduce) if job.reduction else _map_chunks(job, values)

    def knows_count(self, values: Sequence[Any]) -> bool:
        arrays = [each for each in values if isinstance(each, da.Array)]
        chunks = [meta_from_array(each) for each in arrays]
        is_masked = any(np.ma.isMaskedArray(each) for each in (*values, *chunks))
        return not (is_masked or any(math.isnan(each.size) for each in arrays))

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return da.concatenate(parts, axis)


def _reduce(job: Job, values: Values) -> tuple[Any, ...]:
    """Each chunk is reduced as it is computed, and Dask combines the chunks' accumulators."""
    assert job.reduction is not None
    _, axes, kept = job.reduction
    parts = as_tuple(_map_chunks(job.replace(reduction=job.reduction._replace(kept=axes)), values))
    pairs = zip(parts, job.reducers(len(parts)), strict=True)
    return tuple([getattr(x, each.name)(axes, keepdims=bool(kept)) for x, each in pairs if each])


def _map_chunks(job: Job, values: Values) -> Any:
    """The job's results on each chunk. A reduced axis has length 1 in each."""
    arrays = {i: x for i, x in enumerate(values) if isinstance(x, da.Array)}
    variant = job.describe(values).variant
    # A call on empty chunks gives the results' types, and raises what a real one would.
    empty = {position: meta_from_array(each, ndim=1) for position, each in arrays.items()}
    rank = max(each.ndim for each in arrays.values())
    if variant.axes:
        empty = {position: meta_from_array(x, ndim=max(rank, 1)) for position, x in empty.items()}
    models = job.replace(reduction=None)(*replaced(values, empty))
    metas = [meta_from_array(each, ndim=rank) for each in as_tuple(models)]
    indexed = [x for each in arrays.values() for x in (each, tuple(range(rank - each.ndim, rank)))]
    pattern = replaced(values, {i: np.empty(0, each.dtype) for i, each in arrays.items()})
    corners = _corners(job, indexed, rank) if variant.axes and rank else None
    blocks = da.blockwise(
        partial(_run_chunk, job, pattern, variant.digest, tuple(arrays)),
        tuple(range(rank)),
        *((None, None) if corners is None else (corners, tuple(range(rank)))),
        *indexed,
        token=job.kernel.__name__,
        adjust_chunks=dict.fromkeys(job.reduction.axes if job.reduction else (), 1),
        meta=metas[0],
    )
    if not isinstance(models, tuple):
        return blocks
    return tuple([blocks.map_blocks(operator.getitem, i, meta=x) for i, x in enumerate(metas)])


def _corners(job: Job, indexed: Sequence[Any], rank: int) -> Any:
    """An array with the results' chunks, each of which is only a description of its own place."""
    lengths = da.core.unify_chunks(*indexed, warn=False)[0]
    chunks = tuple([lengths[axis] for axis in range(rank)])
    if any(math.isnan(sum(each)) for each in chunks):
        raise no_positions(job, "in chunks of unknown size", "call compute_chunk_sizes() first")
    return da.map_blocks(_place, chunks=chunks, meta=np.empty((0,) * rank, object))


def _place(block_info: Any) -> tuple[Any, ...]:
    """A chunk's starts and shape, and the whole array's shape."""
    own = block_info[None]
    starts = [start for start, _ in own["array-location"]]
    return tuple([tuple(map(int, each)) for each in (starts, own["chunk-shape"], own["shape"])])


def _run_chunk(
    job: Job, pattern: Values, digest: str, positions: tuple[int, ...], place: Any, *chunks: Any
) -> Any:
    """Dask already runs a task on each core, so a task keeps to its own thread."""
    call = job.describe(pattern)
    if call.variant.digest != digest:
        raise changed_error(job, "its call on Dask arrays (or differs on a worker)")
    job, extra = placed(job, call, *place) if place else (job, ())
    was_alone = _native.work_alone(True)
    try:
        return job(*replaced(pattern, dict(zip(positions, chunks, strict=True))), *extra)
    finally:
        _native.work_alone(was_alone)


LIBRARY = Dask()
