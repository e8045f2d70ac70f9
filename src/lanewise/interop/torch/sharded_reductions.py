"""A job with reductions on DTensors. The ranks combine the totals that run across shards."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Replicate, Shard

from lanewise.axes import Frame, frame_for
from lanewise.interop.pieces import combined
from lanewise.interop.torch import abstract
from lanewise.interop.torch.abstract import describe
from lanewise.interop.torch.autograd import backward_call, check_writable, restore, save
from lanewise.interop.torch.placements import (
    Spread,
    is_sharded,
    placed_alike,
    require_dtensor_outs,
    spread_of_call,
    spread_of_frame,
    to_local,
    with_positions,
    wrap,
)
from lanewise.kernel.job import Job, Values
from lanewise.kernel.piecewise import SplitTotal, Step, plan_steps, run_steps
from lanewise.ops.reducers import SUM
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple, map_with_outs


def run_with_reductions(job: Job, values: Values, out: Any) -> Any:
    """Runs a job with reductions. It first redistributes the operands, where autograd sees it."""
    if not any(isinstance(x, DTensor) for x in values):
        raise TypeError("'out' is a DTensor, so the arguments must be too")
    spread = spread_of_call(job, values, None)
    # A rank with none of an axis of length 1 could not tell that axis from a reduced one.
    whole = [
        Replicate() if is_sharded(x) and spread.shape[x.dim] == 1 else x for x in spread.placements
    ]
    spread = spread._replace(placements=tuple(whole))
    if out is not None:
        require_dtensor_outs(out)
        check_writable(job, values, as_tuple(out))
        abstract.promise(job, values, as_tuple(out))
    values = tuple(
        [x if i in job.tables else placed_alike(x, spread)[0] for i, x in enumerate(values)]
    )
    results = _Recorded.apply((job, spread), *values)
    return results if out is None else map_with_outs(_copied, results, out)


def _copied(result: Any, out: Any) -> Any:
    if out is None:
        return result
    return out.copy_(result.redistribute(out.device_mesh, out.placements))


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """Records a job with reductions as a whole, so that its gradient has totals of its own."""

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
    """Runs a job's steps on this rank's shards, and returns its results as DTensors.

    A sum across ranks that is only returned is left `Partial`, as PyTorch's own sums are. Each rank
    then rounds its own part. That would undo `compute="float64"`, so there the ranks combine their
    accumulators first.
    """
    frames = [frame_for(x.shape) if isinstance(x, Tensor) else None for x in values]
    job, local = job.framed(frames), tuple(map(to_local, values))
    outputs, rank = call.variant.result_frames(frame_for(call.shape)), len(call.shape)
    cut = sorted({x.dim - rank for x in spread.placements if is_sharded(x)})
    is_widened = call.specialiser.definition.origin.widened
    unsummed: dict[int, tuple[int, ...]] = {}

    def launched(job: Job, local: Values, spread: Spread) -> Values:
        job, local = with_positions(job, local, spread) if call.variant.axes else (job, local)
        return as_tuple(job(*local))

    def run(step: Step, totals: Values) -> Values:
        own = [
            x if frame is None or i in job.tables else _without(x, frame, step.lacking)
            for i, (x, frame) in enumerate(zip(local, frames, strict=True))
        ]
        frame = tuple([None if axis in step.lacking else axis for axis in range(-rank, 0)])
        part = spread_of_frame(frame, spread)._replace(shape=spread.shape)
        return launched(step.job, (*own, *totals, *[call.shape[axis] for axis in cut]), part)

    def combine(total: SplitTotal, part: Any) -> Any:
        if total.outputs and not is_widened:
            unsummed.update(dict.fromkeys(total.outputs, total.across))
            return part
        return _combined(total, part, spread)

    steps = job.remember(
        (call.variant, *cut, *frames), lambda: plan_steps(job, call, frames, frozenset(cut))
    )
    results = run_steps(steps, run, combine) if steps else launched(job, local, spread)
    return [
        wrap(x, spread_of_frame(frame, spread, unsummed.get(i, ())), None)
        for i, (x, frame) in enumerate(zip(results, outputs, strict=True))
    ]


def _without(local: Any, frame: Frame, lacking: frozenset[int]) -> Any:
    """A cheap stand-in for a tensor that a step does not read, since it has a `lacking` axis.

    Any other tensor is returned as it is.
    """
    if lacking.isdisjoint(frame):
        return local
    pairs = zip(frame, local.shape, strict=True)
    return local.new_empty(()).expand([1 if axis in lacking else n for axis, n in pairs])


def _combined(total: SplitTotal, part: Any, call: Spread) -> Any:
    """Combines a total across the ranks, and returns this rank's part.

    Only a sum is left to the collective, since its maximum and minimum may drop a NaN.
    """
    final = spread_of_frame(total.frame, call)
    if total.reducer is SUM:
        parts = wrap(part, spread_of_frame(total.frame, call, total.across), None)
        return parts.redistribute(call.mesh, final.placements).to_local()
    for index, each in enumerate(call.placements):
        if is_sharded(each) and each.dim - len(call.shape) in total.across:
            line = [Shard(each.dim) if i == index else Replicate() for i in range(call.mesh.ndim)]
            parts = DTensor.from_local(part, call.mesh, line, run_check=False)
            part = parts.full_tensor()
    return combined(total, part)
