"""Records a job with autograd. Only its inputs are saved, and its derivatives are further jobs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _has_storage
from torch._C._functorch import unwrap_if_dead

from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.torch.batching import is_batched_gradient, over_batch, over_batched_gradients
from lanewise.interop.torch.captured import check_unchanged, present_guards
from lanewise.interop.torch.job import Backward, Job
from lanewise.interop.torch.launching import launch
from lanewise.interop.torch.tensors import (
    as_tuple,
    in_forward_mode,
    is_differentiable,
    tensors_in,
    transforms_are_active,
)


def apply(job: Job, values: tuple[Any, ...]) -> Any:
    """The job's results, which every transform and mode of autograd at work has seen."""
    if transforms_are_active():
        return TransformedKernel.apply(job, *values)
    requires_grad = False
    for value in values:
        if isinstance(value, Tensor):
            if not _has_storage(value):
                return _apply_to_wrappers(job, values)
            requires_grad = requires_grad or value.requires_grad
    if requires_grad and is_grad_enabled():
        return _record(job, *values)
    if in_forward_mode() and any(map(needs_gradient, tensors_in(values))):
        return _record(job, *values)
    return launch(job, values)


def _apply_to_wrappers(job: Job, values: tuple[Any, ...]) -> Any:
    if any(map(is_batched_gradient, values)):
        return over_batched_gradients(apply, job, values)
    # The function that `torch.func.vjp` returns runs after its transform has ended.
    bare = tuple([unwrap_if_dead(x) if isinstance(x, Tensor) else x for x in values])
    if any(new is not old for new, old in zip(bare, values, strict=True)):
        return apply(job, bare)
    return launch(job, values)


def save(ctx: Any, job: Job, values: Sequence[Any]) -> None:
    """Keeps tensors where autograd watches them for writes, and the other values beside them."""
    tensors, others = [], []
    for value in values:
        is_tensor = isinstance(value, Tensor)
        tensors.append(value if is_tensor else None)
        others.append(None if is_tensor else value)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors)
    if in_forward_mode():
        ctx.save_for_forward(*tensors)
    ctx.call = job, others, present_guards(job.kernel)


def restore(ctx: Any) -> tuple[Job, list[Any]]:
    job, others, guards = ctx.call
    if guards:
        check_unchanged(job.kernel, guards)
    pairs = zip(ctx.saved_tensors, others, strict=True)
    return job, [other if tensor is None else tensor for tensor, other in pairs]


def plan_backward(
    job: Job, values: Sequence[Any], needed: tuple[bool, ...], gradients: Sequence[Any]
) -> tuple[Backward, tuple[Any, ...]] | None:
    """The steps of a backward pass and the values that each takes, unless there is nothing to do."""
    given = tuple([gradient is not None for gradient in gradients])
    if True not in given or True not in needed:
        return None
    shapes = tuple([value.shape if isinstance(value, Tensor) else None for value in values])
    plan = job.backward(shapes, needed, given)
    weights = [gradient for gradient in gradients if gradient is not None]
    if any(plan.restored):
        pairs = zip(weights, plan.restored, strict=True)
        weights = [weight if shape is None else weight.reshape(shape) for weight, shape in pairs]
    return plan, (*values, *weights, *plan.scale)


def shaped_like(gradient: Any, value: Any) -> Any:
    """A gradient has its value's shape, but for leading axes of length 1."""
    return gradient if gradient.dim() == value.dim() else gradient.reshape(value.shape)


def _backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
    job, values = restore(ctx)
    results = [None] * len(values)
    planned = plan_backward(job, values, ctx.needs_input_grad[1:], gradients)
    if planned is not None:
        plan, arguments = planned
        for step, positions in plan.steps:
            for position, gradient in zip(positions, apply(step, arguments), strict=True):
                results[position] = shaped_like(gradient, values[position])
    return None, *results


def _jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
    """PyTorch hides this from outer levels of forward mode, so it calls no operator of PyTorch's.

    `apply` is seen by them: a transform turns forward mode on again for the levels below it.
    """
    job, values = restore(ctx)
    moving = tuple([position for position, each in enumerate(tangents) if each is not None])
    arguments = (*values, *[tangents[position] for position in moving])
    results = apply(job.tangent(len(values), moving), arguments)
    return tuple([x if flag else None for x, flag in zip(results, ctx.moves, strict=True)])


def _note_moving_outputs(ctx: Any, results: Any) -> None:
    ctx.moves = [is_differentiable(result) for result in as_tuple(results)]


class FusedKernel(torch.autograd.Function):  # type: ignore[misc]
    """The older style of function, whose calls cost a fraction of the newer one's."""

    @staticmethod
    def forward(ctx: Any, job: Job, *values: Any) -> Any:
        results = launch(job, values)
        save(ctx, job, values)
        if in_forward_mode():
            _note_moving_outputs(ctx, results)
        return results

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)


# `apply` has made the checks for which Function.apply wraps this.
_record = super(torch.autograd.Function, FusedKernel).apply


class TransformedKernel(torch.autograd.Function):  # type: ignore[misc]
    """The style that `torch.func` requires."""

    @staticmethod
    def forward(job: Job, *values: Any) -> Any:
        return apply(job, values)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        save(ctx, inputs[0], inputs[1:])
        _note_moving_outputs(ctx, output)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], job: Job, *values: Any) -> tuple[Any, int]:
        return apply(*over_batch(job, values, axes[1:])), 0

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)
