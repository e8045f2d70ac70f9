"""Dask arrays: a call adds one task for each chunk to the graph, and computes nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.interop.arguments import (
    Arguments,
    abstract,
    call_each,
    cannot_join,
    changed_error,
    is_array,
    refuse_out,
)
from lanewise.interop.containers.totals import totals
from lanewise.interop.results import as_tuple
from lanewise.kernel.kernel import Kernel
from lanewise.layout.broadcast import broadcast_shape, normalise_axes
from lanewise.planning.launch import Reduction
from lanewise.runtime import _native


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, da.Array) for value in values)


def unwrap(value: Any) -> Any:
    if not isinstance(value, da.Array):
        return value
    return abstract(value, "an argument", _known(value.shape))


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "Dask")
    arguments = Arguments.of(kernel, args, kwargs)
    return _map_chunks(arguments, _lazy_arrays(arguments), None)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """Each chunk is summed as it is computed, and Dask adds the chunks' sums."""
    arguments = Arguments.of(kernel, args, kwargs)
    arrays = _lazy_arrays(arguments)
    axes = tuple(normalise_axes(reduction.axis, max(each.ndim for each in arrays.values())))

    def add(terms: Kernel) -> list[Any]:
        parts = _map_chunks(Arguments(terms, arguments.values, arguments.keywords), arrays, axes)
        return [each.sum(axis=axes, keepdims=reduction.keepdims) for each in parts]

    return totals(arguments.replaced(arrays), add, mean=reduction.mean, skip_nan=False)


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "Dask")
    return call_each(kernel, args, kwargs)


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    refuse_out(out, "Dask")
    return da.concatenate(parts, axis)


def _known(shape: Sequence[Any]) -> tuple[int, ...]:
    """A shape with 1 for each length that is not known until it is computed."""
    return tuple([1 if math.isnan(length) else length for length in shape])


def _lazy_arrays(arguments: Arguments) -> dict[int, Any]:
    """The arrays by position. NumPy's are cut into chunks too."""
    arrays, labels = {}, arguments.labels()
    for position, label in labels.items():
        value = arguments.values[position]
        if isinstance(value, (list, tuple)):
            value = NUMPY.read(value, label).array
        if isinstance(value, da.Array):
            arrays[position] = value
        elif isinstance(value, np.ndarray):
            arrays[position] = da.from_array(value, asarray=False)
        elif is_array(value):
            raise cannot_join(label, value, "Dask")
    broadcast_shape([_known(each.shape) for each in arrays.values()], [labels[i] for i in arrays])
    return arrays


def _map_chunks(arguments: Arguments, arrays: dict[int, Any], axes: tuple[int, ...] | None) -> Any:
    """The results, or with `axes` their sums within each chunk."""
    # A call on empty chunks gives the results' types, and raises what a real one would.
    empty = {position: meta_from_array(each, ndim=1) for position, each in arrays.items()}
    models = arguments.replaced(empty).run()
    rank = max(each.ndim for each in arrays.values())
    metas = [meta_from_array(each, ndim=rank) for each in as_tuple(models)]
    if axes is not None:
        metas = [each.astype(np.sum(np.zeros(1, each.dtype)).dtype) for each in metas]
    indexed = [x for each in arrays.values() for x in (each, tuple(range(rank - each.ndim, rank)))]
    pattern = arguments.replaced({i: np.empty(0, each.dtype) for i, each in arrays.items()})
    blocks = da.blockwise(
        partial(_run_chunk, pattern, pattern.variant().digest, tuple(arrays), axes),
        tuple(range(rank)),
        *indexed,
        token=arguments.kernel.__name__,
        adjust_chunks=dict.fromkeys(axes or (), 1),
        meta=metas[0],
    )
    if not isinstance(models, tuple):
        return blocks
    return tuple([blocks.map_blocks(operator.getitem, i, meta=x) for i, x in enumerate(metas)])


def _run_chunk(
    arguments: Arguments,
    digest: str,
    positions: tuple[int, ...],
    axes: tuple[int, ...] | None,
    *chunks: Any,
) -> Any:
    """Dask already runs a task on each core, so a task keeps to its own thread."""
    if arguments.variant().digest != digest:
        raise changed_error(arguments.kernel, "its call on Dask arrays (or differs on a worker)")
    arguments = arguments.replaced(dict(zip(positions, chunks, strict=True)))
    was_alone = _native.work_alone(True)
    try:
        if axes is None:
            return arguments.run()
        return arguments.pass_to(arguments.kernel.sum, axis=axes, keepdims=True)
    finally:
        _native.work_alone(was_alone)
