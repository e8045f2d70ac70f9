"""DTensor: a kernel runs on each rank's shards, once its operands are laid out alike."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from lanewise.axes import Frame, frame_for, shape_in
from lanewise.interop.errors import no_positions
from lanewise.interop.pieces import combined, placed
from lanewise.interop.torch import abstract
from lanewise.interop.torch.abstract import describe
from lanewise.interop.torch.autograd import backward_call, check_writable, restore, save
from lanewise.ir.dtypes import find_dtype
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.kernel.piecewise import Step, Total, plan_steps, run_steps
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import dense_strides
from lanewise.ops.reducers import SUM
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple, by_entry, by_output, map_with_outs
from lanewise.variants.kinds import ConstantArgument
from lanewise.variants.specialiser import Selection, all_hold
from lanewise.variants.variant import Variant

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

    def call(self, job: Job, values: Values, out: Any) -> Any:
        if _variant(job, values).frames is not None:
            return _reduce(job, values, out)
        spread = _spread(job, values, out)
        job, local = _on_shards(job, values, spread)
        return _wrap_all(job(*local, out=_local_out(out)), spread, out)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        entries = job.entries(values, out)
        rows, outs = entries.rows(), entries.outs()
        if not rows:
            return job.foreach(tuple(map(_local_out, values)), _local_out(out))
        if _variant(job, rows[0]).frames is not None:
            return by_output([job(*row, out=given) for row, given in zip(rows, outs, strict=True)])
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


def _variant(job: Job, values: Values) -> Variant:
    """That of some call with these types, since describing every call would be slow."""
    kinds = [
        (x.dtype, x.dim() > 0) if isinstance(x, Tensor) else _kind(x, position in job.static)
        for position, x in enumerate(values)
    ]
    key = (_variant, torch.get_default_dtype(), *kinds)

    def select() -> Selection:
        return describe(job, values).selection()

    try:
        selection = job.remember(key, select)
    except TypeError:  # a value may have no hash, which describing the call refuses by name
        selection = select()
    if not all_hold(selection.guards):
        selection = job.remember(key, select, anew=True)
    return selection.variant


def _kind(value: Any, is_static: bool) -> object:
    is_constant = is_static or isinstance(value, str) or find_dtype(value) is not None
    return ConstantArgument(value) if is_constant else type(value)


def _on_shards(job: Job, values: Values, spread: Spread | None) -> tuple[Job, Values]:
    """The job and the values of this rank's call."""
    local = _local_values(job, values, spread)
    return _placed(job, local, spread) if _variant(job, values).axes else (job, local)


def _placed(job: Job, local: Values, spread: Spread | None) -> tuple[Job, Values]:
    """The job and the values with which positions count over the whole."""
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


def _reduce(job: Job, values: Values, out: Any) -> Any:
    """A job with reductions. Its operands are placed alike where autograd sees it."""
    if not any(isinstance(x, DTensor) for x in values):
        raise TypeError("'out' is a DTensor, so the arguments must be too")
    spread = _spread(job, values, None)
    # A rank with none of an axis of length 1 could not tell that axis from a reduced one.
    whole = [
        Replicate() if _is_sharded(x) and spread.shape[x.dim] == 1 else x for x in spread.placements
    ]
    spread = spread._replace(placements=tuple(whole))
    if out is not None:
        if any(not isinstance(x, DTensor | None) for x in as_tuple(out)):
            raise TypeError("'out' must be a DTensor, since an argument is one")
        check_writable(job, values, as_tuple(out))
        abstract.promise(job, values, as_tuple(out))
    values = tuple([x if i in job.tables else _alike(x, spread)[0] for i, x in enumerate(values)])
    results = _Recorded.apply((job, spread), *values)
    return results if out is None else map_with_outs(_copied, results, out)


def _copied(result: Any, out: Any) -> Any:
    if out is None:
        return result
    return out.copy_(result.redistribute(out.device_mesh, out.placements))


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """Such a job is differentiated whole, so that its gradient has totals of its own."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Job, Spread], *values: Any) -> Any:
        job, spread = call
        described = describe(job, values)
        save(ctx, job, values, [described.selection()])
        results = _in_steps(job, described, values, spread)
        return tuple(results) if described.variant.returns_tuple else results[0]

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Values:
        job, values = restore(ctx)
        variant, needed = ctx.call[2][0].variant, ctx.needs_input_grad[1:]
        plan, arguments = backward_call(job, variant, values, needed, cotangents)
        found = dict(zip(plan.positions, plan.job(*arguments), strict=True)) if plan else {}
        return None, *map(found.get, range(len(values)))


def _in_steps(job: Job, call: Call, values: Values, spread: Spread) -> list[Any]:
    """A sum across ranks that is only returned is left `Partial`, as PyTorch's own sums are.

    Each rank then rounds its own part. That would undo `compute="float64"`, so there the ranks
    combine their accumulators first.
    """
    frames = [frame_for(x.shape) if isinstance(x, Tensor) else None for x in values]
    job, local = job.framed(frames), tuple(map(_local_out, values))
    outputs, rank = call.variant.result_frames(frame_for(call.shape)), len(call.shape)
    cut = sorted({x.dim - rank for x in spread.placements if _is_sharded(x)})
    is_widened = call.specialiser.definition.origin.widened
    unsummed: dict[int, tuple[int, ...]] = {}

    def launched(job: Job, local: Values, spread: Spread) -> Values:
        job, local = _placed(job, local, spread) if call.variant.axes else (job, local)
        return as_tuple(job(*local))

    def run(step: Step, totals: Values) -> Values:
        own = [
            x if frame is None or i in job.tables else _without(x, frame, step.lacking)
            for i, (x, frame) in enumerate(zip(local, frames, strict=True))
        ]
        frame = tuple([None if axis in step.lacking else axis for axis in range(-rank, 0)])
        part = _spread_of(frame, spread)._replace(shape=spread.shape)
        return launched(step.job, (*own, *totals, *[call.shape[axis] for axis in cut]), part)

    def combine(total: Total, part: Any) -> Any:
        if total.outputs and not is_widened:
            unsummed.update(dict.fromkeys(total.outputs, total.across))
            return part
        return _combined(total, part, spread)

    steps = job.remember(
        (call.variant, *cut, *frames), lambda: plan_steps(job, call, frames, frozenset(cut))
    )
    results = run_steps(steps, run, combine) if steps else launched(job, local, spread)
    return [
        _wrap(x, _spread_of(frame, spread, unsummed.get(i, ())), None)
        for i, (x, frame) in enumerate(zip(results, outputs, strict=True))
    ]


def _without(local: Any, frame: Frame, lacking: frozenset[int]) -> Any:
    """The tensor, or a stand-in if it has an axis that a step lacks, and so goes unread."""
    if lacking.isdisjoint(frame):
        return local
    pairs = zip(frame, local.shape, strict=True)
    return local.new_empty(()).expand([1 if axis in lacking else n for axis, n in pairs])


def _spread_of(frame: Frame, call: Spread, summed: Sequence[int] = ()) -> Spread:
    """That of an array with some of a call's axes, which is still to be `summed` along others."""
    placements = []
    for each in call.placements:
        axis = each.dim - len(call.shape) if _is_sharded(each) else 0
        if axis in frame:
            placements.append(_along(each, frame.index(axis)))
        else:
            placements.append(Partial() if axis in summed else Replicate())
    return Spread(call.mesh, shape_in(frame, call.shape), tuple(placements))


def _combined(total: Total, part: Any, call: Spread) -> Any:
    """This rank's part of a total. Only a sum is left to the collective, which may drop a NaN."""
    final = _spread_of(total.frame, call)
    if total.reducer is SUM:
        parts = _wrap(part, _spread_of(total.frame, call, total.across), None)
        return parts.redistribute(call.mesh, final.placements).to_local()
    for index, each in enumerate(call.placements):
        if _is_sharded(each) and each.dim - len(call.shape) in total.across:
            line = [Shard(each.dim) if i == index else Replicate() for i in range(call.mesh.ndim)]
            parts = DTensor.from_local(part, call.mesh, line, run_check=False)
            part = parts.full_tensor()
    return combined(total, part)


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
    value, gradient = _alike(value, spread)
    return value.to_local(grad_placements=gradient) if gradient else value


def _alike(value: Any, spread: Spread | None) -> tuple[Any, list[Any]]:
    """An operand placed as its call is, and if it is a DTensor, how its local gradients are."""
    if spread is None or not isinstance(value, Tensor):
        return value, []
    if not isinstance(value, DTensor):
        if not (value.requires_grad and torch.is_grad_enabled()):
            return value, []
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
    return value, gradient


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
