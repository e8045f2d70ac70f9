"""Autograd for `foreach`: one node for all the entries, so that both passes take few launches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.results import as_tuple
from lanewise.interop.torch.autograd import apply, restore, save, shaped_like
from lanewise.interop.torch.job import Job
from lanewise.interop.torch.launching import launch_each
from lanewise.interop.torch.tensors import (
    chunks,
    hide_from_dynamo,
    in_forward_mode,
    is_wrapped,
    tensors_in,
    transforms_are_active,
)

Row = tuple[Any, ...]


def apply_each(job: Job, rows: Sequence[Row]) -> list[Any]:
    """What `apply` gives for each row of values."""
    flat = [value for row in rows for value in row]
    if transforms_are_active() or in_forward_mode() or any(map(is_wrapped, flat)):
        return [apply(job, row) for row in rows]
    if not any(map(needs_gradient, tensors_in(flat))):
        return _launch_rows(job, rows)
    launched: list[Any] = []
    outputs = FusedForeach.apply((job, len(rows), launched), *flat)
    return chunks(outputs, len(rows)) if isinstance(launched[0], tuple) else list(outputs)


def _launch_rows(job: Job, rows: Sequence[Row]) -> list[Any]:
    results = launch_each(job, job.columns(rows))
    return list(zip(*results, strict=True)) if isinstance(results, tuple) else list(results)


class FusedForeach(torch.autograd.Function):  # type: ignore[misc]
    """Takes the values of one entry after another, and returns their results in the same way."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Job, int, list[Any]], *flat: Any) -> tuple[Any, ...]:
        job, ctx.count, launched = call
        rows = chunks(flat, ctx.count)
        launched += _launch_rows(job, rows)
        save(ctx, job, rows)
        outputs: list[Any] = []
        constant: list[Any] = []
        for row, results in zip(rows, launched, strict=True):
            outputs += as_tuple(results)
            if not any(tensor.requires_grad for tensor in tensors_in(row)):
                constant += as_tuple(results)
        ctx.mark_non_differentiable(*constant)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        job, flat = restore(ctx)
        width = len(flat) // ctx.count
        entries = [chunks(x, ctx.count) for x in (flat, ctx.needs_input_grad[1:], gradients)]
        batches: dict[Any, dict[int, Row]] = {}
        for entry, described in enumerate(zip(*entries, strict=True)):
            plan, arguments = job.backward(*described)
            for step in plan.steps:
                batches.setdefault(step, {})[entry] = arguments

        results = [None] * len(flat)
        for (step, positions), rows in batches.items():
            if step.reduction is None:
                found = apply_each(step, list(rows.values()))
            else:
                found = [apply(step, row) for row in rows.values()]
            for entry, row in zip(rows, found, strict=True):
                for position, gradient in zip(positions, row, strict=True):
                    index = entry * width + position
                    results[index] = shaped_like(gradient, flat[index])
        return None, *results


hide_from_dynamo(FusedForeach.backward)
