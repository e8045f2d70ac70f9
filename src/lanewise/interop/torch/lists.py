"""Autograd for `foreach`: one node for all the entries, so that both passes take few launches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from lanewise.arrays.torch_private import hide_from_dynamo, in_forward_mode, transforms_are_active
from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.torch.abstract import describe
from lanewise.interop.torch.autograd import apply, backward_call, dense, named, restore, save
from lanewise.interop.torch.launching import launch_each
from lanewise.interop.torch.staleness import selections
from lanewise.interop.torch.tensors import chunks, is_wrapped, tensors_in
from lanewise.kernel.job import Job, Values
from lanewise.planning.results import as_tuple, by_entry
from lanewise.variants.specialiser import Selection


def apply_each(job: Job, rows: Sequence[Values]) -> list[Any]:
    """Runs a foreach under autograd, and returns the results of each row of values."""
    flat = [value for row in rows for value in row]
    if transforms_are_active() or in_forward_mode() or any(map(is_wrapped, flat)):
        return [apply(job, row) for row in rows]
    if not any(map(needs_gradient, tensors_in(flat))):
        return by_entry(launch_each(job, job.columns(rows), None))
    launched: list[Any] = []
    outputs = named(RecordForeach, job.name).apply((job, len(rows), launched), *flat)
    return chunks(outputs, len(rows)) if isinstance(launched[0], tuple) else list(outputs)


class RecordForeach(torch.autograd.Function):  # type: ignore[misc]
    """Takes the values of one entry after another, and returns their results in the same way."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Job, int, list[Any]], *flat: Any) -> Values:
        job, ctx.count, launched = call
        rows = chunks(flat, ctx.count)
        ran: list[Selection] = []
        launched += by_entry(launch_each(job, job.columns(rows), None, ran))
        distinct = {each.guards: each for each in ran or selections(job, rows)}
        save(ctx, job, flat, list(distinct.values()))
        outputs: list[Any] = []
        constant: list[Any] = []
        for row, results in zip(rows, launched, strict=True):
            outputs += as_tuple(results)
            if not any(tensor.requires_grad for tensor in tensors_in(row)):
                constant += as_tuple(results)
        ctx.mark_non_differentiable(*constant)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Values:
        job, flat = restore(ctx)
        entries = [chunks(x, ctx.count) for x in (flat, ctx.needs_input_grad[1:], cotangents)]
        variants = [each.variant for each in ctx.call[2]]
        elementwise = variants[0] if all(x.frames is None for x in variants) else None
        batches: dict[tuple[Job, tuple[int, ...]], dict[int, Values]] = {}
        for entry, described in enumerate(zip(*entries, strict=True)):
            plan, arguments = backward_call(
                job, elementwise or describe(job, described[0]).variant, *described
            )
            if plan:
                batches.setdefault((plan.job, plan.positions), {})[entry] = dense(arguments)

        gradients = [None] * len(flat)
        for (each, positions), rows in batches.items():
            for entry, found in zip(rows, apply_each(each, list(rows.values())), strict=True):
                for position, x in zip(positions, found, strict=True):
                    gradients[entry * job.count + position] = x
        return None, *gradients


hide_from_dynamo(RecordForeach.backward)
