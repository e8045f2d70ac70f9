"""Where the operands and the results of a call on DTensors lie on their mesh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from lanewise.axes import Frame, shape_in
from lanewise.interop.errors import no_positions
from lanewise.interop.pieces import placed
from lanewise.interop.torch.abstract import describe
from lanewise.kernel.job import Job, Values
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import dense_strides
from lanewise.planning.results import as_tuple

Placements = tuple[Any, ...]


class Spread(NamedTuple):
    """A call's whole shape, and how its results are placed on a mesh."""

    mesh: Any
    shape: tuple[int, ...]
    placements: Placements


def spread_of_call(job: Job, values: Sequence[Any], out: Any) -> Spread:
    """The spread of a call: that of `out`, or else that of the first operand that is sharded."""
    own = [i for i in job.tables if isinstance(values[i], DTensor)]
    job.refuse_tables(own, "it takes a plain array, and no DTensor object")
    values = job.without_tables(values)
    operands = [value for value in values if isinstance(value, DTensor)]
    outs = [given for given in as_tuple(out) if given is not None]
    require_dtensor_outs(out)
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
            if is_sharded(placement):
                axis = placement.dim % operand.dim() + len(shape) - operand.dim()
                if operand.shape[placement.dim] == shape[axis]:
                    placements[index] = _along(placement, axis)
    return Spread(mesh, shape, tuple(placements))


def require_dtensor_outs(out: Any) -> None:
    if any(not isinstance(x, DTensor | None) for x in as_tuple(out)):
        raise TypeError("'out' must be a DTensor, since an argument is one")


def _placements_of_outs(outs: Sequence[Any], shape: tuple[int, ...]) -> Placements:
    for given in outs:
        if tuple(given.shape) != shape:
            raise ValueError(f"'out' has shape {tuple(given.shape)}, but the result has {shape}")
        if any(placement.is_partial() for placement in given.placements):
            raise ValueError("'out' is Partial, which a kernel's result never is")
        if given.placements != outs[0].placements:
            raise ValueError("the outputs of a call must have the same placements")
    return tuple(outs[0].placements)


def spread_of_frame(frame: Frame, call: Spread, summed: Sequence[int] = ()) -> Spread:
    """The spread of an array with some of a call's axes, `Partial` along the `summed` ones."""
    placements = []
    for each in call.placements:
        axis = each.dim - len(call.shape) if is_sharded(each) else 0
        if axis in frame:
            placements.append(_along(each, frame.index(axis)))
        else:
            placements.append(Partial() if axis in summed else Replicate())
    return Spread(call.mesh, shape_in(frame, call.shape), tuple(placements))


def is_sharded(placement: Any) -> bool:
    return not (placement.is_replicate() or placement.is_partial())


def _along(shard: Any, axis: int) -> Any:
    """The same kind of sharding, along another axis."""
    if hasattr(shard, "split_factor"):
        return type(shard)(axis, split_factor=shard.split_factor)
    return type(shard)(axis)


def placed_alike(value: Any, spread: Spread | None) -> tuple[Any, list[Any]]:
    """Redistributes an operand to match its call. Also returns its local gradient's placements."""
    if spread is None or not isinstance(value, Tensor):
        return value, []
    if not isinstance(value, DTensor):
        if not (value.requires_grad and torch.is_grad_enabled()):
            return value, []
        value = DTensor.from_local(value, spread.mesh, run_check=False)
    wanted, gradient = [], []
    for placement in spread.placements:
        own = Replicate()
        if is_sharded(placement):
            axis = placement.dim - len(spread.shape) + value.dim()
            if axis >= 0 and value.shape[axis] == spread.shape[placement.dim]:
                own = _along(placement, axis)
        wanted.append(own)
        # Each rank finds only its own part of a broadcast operand's gradient.
        gradient.append(Partial() if is_sharded(placement) and own.is_replicate() else own)
    if tuple(wanted) != tuple(value.placements):
        was_partial = any(each.is_partial() for each in value.placements)
        value = value.redistribute(spread.mesh, wanted)
        if was_partial and Partial() in gradient:
            # In PyTorch 2.8 the backward pass of that step calls a `Partial` gradient replicated
            # without summing it. This step changes nothing, but its backward pass does the sum.
            value = value.redistribute(spread.mesh, wanted)
    return value, gradient


def with_positions(job: Job, local: Values, spread: Spread | None) -> tuple[Job, Values]:
    """The job and the values with which positions count over the whole."""
    call = describe(job, local)
    whole = spread.shape if spread else call.shape
    starts, shape = [0] * len(whole), list(whole)
    for index, each in enumerate(spread.placements if spread else ()):
        if spread and is_sharded(each):
            if type(each) is not Shard:
                raise no_positions(job, f"under {each!r}", "redistribute to Shard or Replicate")
            # As in `torch.chunk`, the last shards are short or empty.
            size = -(-shape[each.dim] // spread.mesh.size(index))
            start = min(size * spread.mesh.get_local_rank(index), shape[each.dim])
            starts[each.dim] += start
            shape[each.dim] = min(size, shape[each.dim] - start)
    job, extra = placed(job, call, starts, tuple(shape), whole)
    return job, (*local, *extra)


def to_local(out: Any) -> Any:
    if isinstance(out, (list, tuple)):
        return type(out)(map(to_local, out))
    return out.to_local() if isinstance(out, DTensor) else out


def wrap(local: Any, spread: Spread, out: Any) -> Any:
    if out is not None:
        torch.autograd.graph.increment_version(out)
        return out
    order = sorted(range(local.dim()), key=lambda axis: (local.stride(axis), -axis))
    strides = dense_strides(spread.shape, order, 1)
    shape = torch.Size(spread.shape)
    return DTensor.from_local(local, spread.mesh, spread.placements, shape=shape, stride=strides)
