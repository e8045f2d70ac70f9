"""DTensor: a kernel runs on each rank's shards, once its operands are laid out alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from lanewise.interop.errors import no_positions
from lanewise.interop.pieces import Pieces, placed
from lanewise.interop.torch.abstract import describe
from lanewise.ir.dtypes import find_dtype
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import dense_strides
from lanewise.planning.reduction import Reduction
from lanewise.planning.results import as_tuple, by_entry, by_output, map_with_outs
from lanewise.variants.kinds import ConstantArgument
from lanewise.variants.specialiser import Selection, all_hold

Placements = tuple[Any, ...]


class Spread(NamedTuple):
    """A call's whole shape, and how its results are placed on a mesh."""

    mesh: Any
    shape: tuple[int, ...]
    placements: Placements


class Sharded(Library):
    name = "DTensor"
    types = (DTensor,)

    def unwrap(self, value: Any, label: str) -> Any:
        return value.to_local()

    def rank(self, job: Job, values: Values) -> int:
        return int(max(value.dim() for value in values if isinstance(value, DTensor)))

    def call(self, job: Job, values: Values, out: Any) -> Any:
        spread = _spread(job, values, out)
        job, local = _on_shards(job, values, spread)
        if job.reduction:
            return _reduce(job, job.reduction, local, spread)
        return _wrap_all(job(*local, out=_local_out(out)), spread, out)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        entries = job.entries(values, out)
        rows, outs = entries.rows(), entries.outs()
        if not rows:
            return job.foreach(tuple(map(_local_out, values)), _local_out(out))
        spreads = [
            _spread(job, row, given) if self.claims((*row, *as_tuple(given))) else None
            for row, given in zip(rows, outs, strict=True)
        ]
        jobs, local = zip(*map(partial(_on_shards, job), rows, spreads), strict=True)
        if len(set(jobs)) > 1:
            raise no_positions(job, "in a foreach of such different shards", "call it on each")
        found = by_entry(jobs[0].foreach(jobs[0].columns(local), _local_out(entries.out)))
        return by_output(list(map(_wrap_all, found, spreads, outs)))

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return torch.cat(list(parts), axis)


LIBRARY = Sharded()


def _reads_positions(job: Job, values: Values) -> bool:
    """Describing every call would be slow, so the answer is remembered for these types."""
    kinds = [
        (x.dtype, x.dim() > 0) if isinstance(x, Tensor) else _kind(x, position in job.static)
        for position, x in enumerate(values)
    ]
    key = (_reads_positions, torch.get_default_dtype(), *kinds)

    def select() -> Selection:
        return describe(job, values).selection()

    try:
        selection = job.remember(key, select)
    except TypeError:  # a value may have no hash, which describing the call refuses by name
        selection = select()
    if not all_hold(selection.guards):
        selection = job.remember(key, select, anew=True)
    return bool(selection.variant.axes)


def _kind(value: Any, is_static: bool) -> object:
    is_constant = is_static or isinstance(value, str) or find_dtype(value) is not None
    return ConstantArgument(value) if is_constant else type(value)


def _on_shards(job: Job, values: Values, spread: Spread | None) -> tuple[Job, Values]:
    """The job and the values of this rank's call."""
    local = _local_values(job, values, spread)
    if not _reads_positions(job, local):
        return job, local
    call = describe(job, local)
    whole = spread.shape if spread else call.shape
    starts, shape = [0] * len(whole), list(whole)
    for index, each in enumerate(spread.placements if spread else ()):
        if spread and _is_sharded(each):
            if type(each) is not Shard:
                raise no_positions(job, f"under {each!r}", "redistribute to Shard or Replicate")
            # As in `torch.chunk`, the last shards are short or empty.
            size = -(-shape[each.dim] // spread.mesh.size(index))
            start = min(size * spread.mesh.get_local_rank(index), shape[each.dim])
            starts[each.dim] += start
            shape[each.dim] = min(size, shape[each.dim] - start)
    job, extra = placed(job, call, starts, tuple(shape), whole)
    return job, (*local, *extra)


def _reduce(job: Job, reduction: Reduction, local: Values, spread: Spread) -> Any:
    """A result along a sharded axis is left `Partial`, as PyTorch's own sums are.

    Each rank then rounds its own part. That would undo `compute="float64"`, so there the ranks
    combine their accumulators first.
    """
    remaining, placements = reduction.remaining(len(spread.shape)), list(spread.placements)
    for index, each in enumerate(placements):
        if _is_sharded(each):
            is_reduced = each.dim in reduction.axes
            placements[index] = Partial() if is_reduced else _along(each, remaining.index(each.dim))
    spread, whole = (
        Spread(spread.mesh, reduction.result_shape(spread.shape), tuple(placements)),
        spread,
    )
    if Partial() not in placements:
        return _wrap_all(job(*local), spread, None)
    call = describe(job, local)
    pieces = Pieces(job, call)
    totals = as_tuple(pieces.unrounded()(*local))
    if any(call.variant.term_dtype(i) is not x.computed for i, x in enumerate(call.variant.dtypes)):
        combined = tuple([Replicate() if each.is_partial() else each for each in placements])
        parts = [_wrap(total, spread, None) for total in totals]
        totals = tuple([each.redistribute(spread.mesh, combined).to_local() for each in parts])
        spread = spread._replace(placements=combined)
    count = math.prod(whole.shape[axis] for axis in reduction.axes)
    return _wrap_all(pieces.finished(totals, [count] * len(totals)), spread, None)


def _spread(job: Job, values: Sequence[Any], out: Any) -> Spread:
    """Results are placed as `out` is, or else as the first operand that is sharded."""
    LIBRARY.refuse_tables(job, values)
    values = job.without_tables(values)
    operands = [value for value in values if isinstance(value, DTensor)]
    outs = [given for given in as_tuple(out) if given is not None]
    if any(not isinstance(given, DTensor) for given in outs):
        raise TypeError("'out' must be a DTensor, since an argument is one")
    if any(isinstance(x, Tensor) and not isinstance(x, DTensor) and x.dim() for x in values):
        raise TypeError("a plain tensor with axes cannot join a DTensor; distribute it first")
    mesh = (operands + outs)[0].device_mesh
    if any(each.device_mesh != mesh for each in operands + outs):
        raise TypeError("the DTensors of a call must be on one device mesh")
    labels = [f"DTensor {index}" for index in range(len(operands))]
    shape = broadcast_shape([tuple(each.shape) for each in operands], labels)
    if outs:
        return Spread(mesh, shape, _placements_of_outs(outs, shape))
    placements = [Replicate()] * mesh.ndim
    for operand in reversed(operands):
        for index, placement in enumerate(operand.placements):
            if _is_sharded(placement):
                axis = placement.dim % operand.dim() + len(shape) - operand.dim()
                if operand.shape[placement.dim] == shape[axis]:
                    placements[index] = _along(placement, axis)
    return Spread(mesh, shape, tuple(placements))


def _placements_of_outs(outs: Sequence[Any], shape: tuple[int, ...]) -> Placements:
    for given in outs:
        if tuple(given.shape) != shape:
            raise ValueError(f"'out' has shape {tuple(given.shape)}, but the result has {shape}")
        if any(placement.is_partial() for placement in given.placements):
            raise ValueError("'out' is Partial, which a kernel's result never is")
        if given.placements != outs[0].placements:
            raise ValueError("the outputs of a call must have the same placements")
    return tuple(outs[0].placements)


def _is_sharded(placement: Any) -> bool:
    return not (placement.is_replicate() or placement.is_partial())


def _along(shard: Any, axis: int) -> Any:
    """The same kind of sharding, along another axis."""
    if hasattr(shard, "split_factor"):
        return type(shard)(axis, split_factor=shard.split_factor)
    return type(shard)(axis)


def _local_values(job: Job, values: Values, spread: Spread | None) -> Values:
    """Each rank reads its own copy of a table."""
    return tuple([x if i in job.tables else _local(x, spread) for i, x in enumerate(values)])


def _local(value: Any, spread: Spread | None) -> Any:
    """The part of an operand that this rank's part of the result is computed from."""
    if spread is None or not isinstance(value, Tensor):
        return value
    if not isinstance(value, DTensor):
        if not (value.requires_grad and torch.is_grad_enabled()):
            return value
        value = DTensor.from_local(value, spread.mesh, run_check=False)
    wanted, gradient = [], []
    for placement in spread.placements:
        own = Replicate()
        if _is_sharded(placement):
            axis = placement.dim - len(spread.shape) + value.dim()
            if axis >= 0 and value.shape[axis] == spread.shape[placement.dim]:
                own = _along(placement, axis)
        wanted.append(own)
        # Each rank finds only its own part of a broadcast operand's gradient.
        gradient.append(Partial() if _is_sharded(placement) and own.is_replicate() else own)
    if tuple(wanted) != tuple(value.placements):
        was_partial = any(each.is_partial() for each in value.placements)
        value = value.redistribute(spread.mesh, wanted)
        if was_partial and Partial() in gradient:
            # In PyTorch 2.8 the backward pass of that step calls a `Partial` gradient replicated
            # without summing it. This step changes nothing, but its backward pass does the sum.
            value = value.redistribute(spread.mesh, wanted)
    return value.to_local(grad_placements=gradient)


def _local_out(out: Any) -> Any:
    if isinstance(out, (list, tuple)):
        return type(out)(map(_local_out, out))
    return out.to_local() if isinstance(out, DTensor) else out


def _wrap_all(results: Any, spread: Spread | None, out: Any) -> Any:
    if spread is None:
        return results
    return map_with_outs(lambda result, given: _wrap(result, spread, given), results, out)


def _wrap(local: Any, spread: Spread, out: Any) -> Any:
    if out is not None:
        torch.autograd.graph.increment_version(out)
        return out
    order = sorted(range(local.dim()), key=lambda axis: (local.stride(axis), -axis))
    strides = dense_strides(spread.shape, order, 1)
    shape = torch.Size(spread.shape)
    return DTensor.from_local(local, spread.mesh, spread.placements, shape=shape, stride=strides)
