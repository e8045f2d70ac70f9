"""Records a job with autograd. Only its inputs are saved, and its derivatives are further jobs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _has_storage
from torch._C._functorch import is_batchedtensor, unwrap_if_dead
from torch.autograd import forward_ad

from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.results import as_tuple
from lanewise.interop.torch.batching import is_batched_gradient, over_batch, over_batched_gradients
from lanewise.interop.torch.captured import present_guards, require_unchanged
from lanewise.interop.torch.job import Job
from lanewise.interop.torch.launching import launch
from lanewise.interop.torch.tensors import (
    hide_from_dynamo,
    in_forward_mode,
    is_differentiable,
    tensors_in,
    transforms_are_active,
)

_NO_KEYWORDS: dict[str, Any] = {}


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


def check_writable(job: Job, values: Sequence[Any], outs: Sequence[Any]) -> None:
    """As in PyTorch, outputs that could not carry a gradient anyway may always be given."""
    for each in outs:
        if each is not None and not isinstance(each, Tensor):
            raise TypeError(f"'out' must be a tensor, not a {type(each).__name__}")
    if all(each is not None and not is_differentiable(each) for each in outs):
        return
    # vmap hides whether a tensor is followed, but a write under it is differentiated correctly.
    if any(needs_gradient(x) for x in tensors_in([*values, *outs]) if not is_batchedtensor(x)):
        raise RuntimeError(
            f"{job.kernel.__name__}(): a call with out= cannot be differentiated, but an argument "
            "or output requires grad; drop out=, or make the call under torch.no_grad()"
        )


def save(ctx: Any, job: Job, rows: Sequence[Sequence[Any]], for_forward: bool = False) -> None:
    """Keeps tensors where autograd watches them for writes, and the other values beside them."""
    tensors = []
    others: list[tuple[int, Any]] = []
    for row in rows:
        for value in row:
            if isinstance(value, Tensor):
                tensors.append(value)
            else:
                others.append((len(tensors) + len(others), value))
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors)
    if for_forward or forward_ad._current_level >= 0:
        ctx.save_for_forward(*tensors)
    ctx.call = job, others, present_guards(job, rows)


def restore(ctx: Any) -> tuple[Job, Sequence[Any]]:
    job, others, guards = ctx.call
    require_unchanged(job.kernel, guards)
    if not others:
        return job, ctx.saved_tensors
    values = list(ctx.saved_tensors)
    for position, value in others:
        values.insert(position, value)
    return job, values


def _backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
    job, values = restore(ctx)
    (steps, _, _, shortcut), arguments = job.backward(values, ctx.needs_input_grad[1:], gradients)
    if shortcut is not None:
        replay, reduction, arrange = shortcut
        found = replay(arguments, _NO_KEYWORDS, None, reduction)
        if found is not NotImplemented:
            return arrange((None, *found))
    # A sparse embedding sends back a sparse gradient.
    count = len(values)
    arguments = (*values, *[x.to_dense() if _is_sparse(x) else x for x in arguments[count:]])
    results: list[Any] = [None] * count
    for step in steps:
        for position, gradient in zip(step.positions, apply(step.job, arguments), strict=True):
            results[position] = shaped_like(gradient, values[position])
    return None, *results


def _is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout is not torch.strided


def shaped_like(gradient: Any, value: Any) -> Any:
    """A step's gradient has its value's shape, but for leading axes of length 1."""
    return gradient if gradient.dim() == value.dim() else gradient.reshape(value.shape)


def _jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
    """PyTorch hides this from outer levels of forward mode, so it calls no operator of PyTorch's.

    `apply` is seen by them: a transform turns forward mode on again for the levels below it.
    """
    job, values = restore(ctx)
    moving = tuple([position for position, each in enumerate(tangents) if each is not None])
    arguments = (*values, *[tangents[position] for position in moving])
    results = apply(job.tangent(len(values), moving), arguments)
    return tuple([x if flag else None for x, flag in zip(results, ctx.moves, strict=True)])


hide_from_dynamo(_backward)


def _note_moving_outputs(ctx: Any, results: Any) -> None:
    ctx.moves = [is_differentiable(result) for result in as_tuple(results)]


class FusedKernel(torch.autograd.Function):  # type: ignore[misc]
    """The older style of function, whose calls cost a fraction of the newer one's."""

    @staticmethod
    def forward(ctx: Any, job: Job, *values: Any) -> Any:
        results = NotImplemented
        if not job.keywords:
            results = job.replay(values, _NO_KEYWORDS, None, job.reduction)
        if results is NotImplemented:
            results = launch(job, values)
        save(ctx, job, (values,))
        if forward_ad._current_level >= 0:
            _note_moving_outputs(ctx, results)
        return results

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)


# The engine calls this method, whose only work would be to look `backward` up again.
FusedKernel._backward_cls.apply = _backward
# `apply` has made the checks for which Function.apply wraps this.
_record = super(torch.autograd.Function, FusedKernel).apply


class TransformedKernel(torch.autograd.Function):  # type: ignore[misc]
    """The style that `torch.func` requires."""

    @staticmethod
    def forward(job: Job, *values: Any) -> Any:
        return apply(job, values)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        # A compiled graph enters forward mode without telling Python.
        save(ctx, inputs[0], (inputs[1:],), for_forward=True)
        _note_moving_outputs(ctx, output)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], job: Job, *values: Any) -> tuple[Any, int]:
        return apply(*over_batch(job, values, axes[1:])), 0

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)
