"""DTensor: a kernel runs on each rank's shards, once its operands are laid out alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate

from lanewise.interop.results import as_tuple
from lanewise.interop.torch import calls
from lanewise.interop.torch.tensors import joint_shape
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.layout.broadcast import broadcast_shape, normalise_axes
from lanewise.layout.iteration import dense_strides
from lanewise.planning.foreach import Entries
from lanewise.planning.launch import Reduction

Placements = tuple[Any, ...]


class Spread(NamedTuple):
    """A call's whole shape, and how its results are placed on a mesh."""

    mesh: Any
    shape: tuple[int, ...]
    placements: Placements


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, DTensor) for value in values)


def unwrap(value: Any) -> Any:
    return value.to_local() if isinstance(value, DTensor) else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    spread = _spread((*args, *kwargs.values()), out)
    results = kernel(
        *[_local(value, spread) for value in args],
        out=_local_out(out),
        **{name: _local(value, spread) for name, value in kwargs.items()},
    )
    return _wrap_all(results, spread, out)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """A total along a sharded axis is left `Partial`, as PyTorch's own sums are."""
    spread = _spread((*args, *kwargs.values()), None)
    axes = normalise_axes(reduction.axis, len(spread.shape))
    local_args = [_local(value, spread) for value in args]
    local_kwargs = {name: _local(value, spread) for name, value in kwargs.items()}
    reducer = kernel.mean if reduction.mean else kernel.sum
    results = reducer(*local_args, axis=tuple(axes), keepdims=reduction.keepdims, **local_kwargs)
    totals = as_tuple(results)
    if reduction.mean:
        shapes = [x.shape for x in (*local_args, *local_kwargs.values()) if isinstance(x, Tensor)]
        own, count = (math.prod(x[i] for i in axes) for x in (joint_shape(shapes), spread.shape))
        if own != count:
            totals = tuple([_share(total, own / count) for total in totals])
    reduced = _reduced(spread, axes, reduction.keepdims)
    return _wrap_all(totals if isinstance(results, tuple) else totals[0], reduced, None)


@kernel
def _share(mean: Any, fraction: float) -> Any:
    """What a shard's mean adds to the whole one. That of an empty shard is NaN."""
    return mean * fraction if fraction > 0 else 0


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    entries = Entries(kernel._specialiser, (*args, *kwargs.values()), tuple(kwargs), out)
    rows = [(entries.values_at(i), entries.out_at(i)) for i in range(entries.count)]
    spreads = [_spread(*row) if claims((*row[0], *as_tuple(row[1]))) else None for row in rows]
    columns = [
        [_local(row[position], spread) for (row, _), spread in zip(rows, spreads, strict=True)]
        if position in entries.listed or isinstance(value, Tensor)
        else value
        for position, value in enumerate(entries.values)
    ]
    local_kwargs = dict(zip(kwargs, columns[len(args) :], strict=True))
    results = kernel.foreach(*columns[: len(args)], out=_local_out(entries.out), **local_kwargs)
    found = zip(*results, strict=True) if isinstance(results, tuple) else results
    wrapped = [
        each if spread is None else _wrap_all(each, spread, given)
        for each, spread, (_, given) in zip(found, spreads, rows, strict=True)
    ]
    return tuple(map(list, zip(*wrapped, strict=True))) if isinstance(results, tuple) else wrapped


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    joined = torch.cat(list(parts), axis)
    return joined if out is None else calls.CROSS_RESULT(joined, out=out)


def _spread(values: Sequence[Any], out: Any) -> Spread:
    """Results are placed as `out` is, or else as the first operand that is sharded."""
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
        value = value.redistribute(spread.mesh, wanted)
    return value.to_local(grad_placements=gradient)


def _local_out(out: Any) -> Any:
    if isinstance(out, (list, tuple)):
        return type(out)(map(_local_out, out))
    return unwrap(out)


def _reduced(spread: Spread, axes: Sequence[int], keepdims: bool) -> Spread:
    kept = [axis for axis in range(len(spread.shape)) if keepdims or axis not in axes]
    placements = list(spread.placements)
    for index, placement in enumerate(placements):
        if _is_sharded(placement):
            is_summed = placement.dim in axes
            placements[index] = (
                Partial() if is_summed else _along(placement, kept.index(placement.dim))
            )
    shape = tuple([1 if axis in axes else spread.shape[axis] for axis in kept])
    return Spread(spread.mesh, shape, tuple(placements))


def _wrap_all(results: Any, spread: Spread, out: Any) -> Any:
    outs = (None,) * len(as_tuple(results)) if out is None else as_tuple(out)
    pairs = zip(as_tuple(results), outs, strict=True)
    wrapped = tuple([_wrap(result, spread, given) for result, given in pairs])
    return wrapped if isinstance(results, tuple) else wrapped[0]


def _wrap(local: Any, spread: Spread, out: Any) -> Any:
    if out is not None:
        torch.autograd.graph.increment_version(out)
        return out
    order = sorted(range(local.dim()), key=lambda axis: (local.stride(axis), -axis))
    strides = dense_strides(spread.shape, order, 1)
    shape = torch.Size(spread.shape)
    return DTensor.from_local(local, spread.mesh, spread.placements, shape=shape, stride=strides)
