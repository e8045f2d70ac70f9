"""Records a job with autograd. Only its inputs are saved, and its derivatives are further jobs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress, count
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_private import has_storage, in_forward_mode, transforms_are_active
from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.frontend.errors import KernelError
from lanewise.interop.torch.abstract import describe
from lanewise.interop.torch.batching import is_batched_gradient, over_batch, over_batched_gradients
from lanewise.interop.torch.launching import launch
from lanewise.interop.torch.staleness import require_unchanged, selections
from lanewise.interop.torch.tensors import is_differentiable, is_one, tensors_in
from lanewise.kernel.backward import Backward, plan_backward
from lanewise.kernel.derivations import Saving
from lanewise.kernel.job import Job, Values
from lanewise.planning.results import as_tuple
from lanewise.runtime import _native
from lanewise.variants.specialiser import Selection
from lanewise.variants.variant import Variant


def apply(job: Job, values: Values) -> Any:
    """The job's results, which every active transform and mode of autograd has seen."""
    if transforms_are_active():
        return named(RecordTransformed, job.name).apply(job, *values)
    requires_grad = False
    for value in values:
        if isinstance(value, Tensor):
            if not has_storage(value):
                return _apply_to_wrappers(job, values)
            requires_grad = requires_grad or value.requires_grad
    if requires_grad and is_grad_enabled():
        return _RECORDERS[job.name]((job, None, None), *values)
    if in_forward_mode() and any(map(needs_gradient, tensors_in(values))):
        return _RECORDERS[job.name]((job, None, None), *values)
    return launch(job, values)


def _apply_to_wrappers(job: Job, values: Values) -> Any:
    if any(map(is_batched_gradient, values)):
        return over_batched_gradients(apply, job, values)
    # The function that `torch.func.vjp` returns runs after its transform has ended.
    bare = tuple([private.unwrap_if_dead(x) if isinstance(x, Tensor) else x for x in values])
    if any(new is not old for new, old in zip(bare, values, strict=True)):
        return apply(job, bare)
    return launch(job, values)


def check_writable(job: Job, values: Sequence[Any], outs: Sequence[Any]) -> None:
    """Refuses `out` where a gradient is needed. As in PyTorch, integer outputs always pass."""
    for each in outs:
        if each is not None and not isinstance(each, Tensor):
            raise TypeError(f"'out' must be a tensor, not a {type(each).__name__}")
    if all(each is not None and not is_differentiable(each) for each in outs):
        return
    # vmap hides whether a tensor is followed, but a write under it is differentiated correctly.
    if any(needs_gradient(x) for x in tensors_in([*values, *outs]) if not private.is_batched(x)):
        raise RuntimeError(
            f"{job.name}(): a call with out= cannot be differentiated, but an argument "
            "or output requires grad; drop out=, or make the call under torch.no_grad()"
        )


def save(ctx: Any, job: Job, values: Values, ran: Sequence[Selection]) -> None:
    """Saves a call. Tensors go through autograd, which notices if they are written to."""
    tensors = []
    others: list[tuple[int, Any]] = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        else:
            others.append((len(tensors) + len(others), value))
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors)
    ctx.call = job, others, ran


def _save_for_tangents(ctx: Any, values: Values, results: Any) -> None:
    ctx.save_for_forward(*tensors_in(values))
    ctx.has_tangents = [is_differentiable(result) for result in as_tuple(results)]


def restore(ctx: Any) -> tuple[Job, Sequence[Any]]:
    """The job and the values that `save` kept. Raises if the function has changed since."""
    job, others, ran = ctx.call
    require_unchanged(job, ran)
    if job.array_defaults:
        raise KernelError(
            f"autograd did not see the default of `{job.array_defaults[0]}`, so `{job.name}` "
            "cannot be differentiated; pass that tensor as an argument"
        )
    if not others:
        return job, ctx.saved_tensors
    values = list(ctx.saved_tensors)
    for position, value in others:
        values.insert(position, value)
    return job, values


def backward_call(
    job: Job,
    variant: Variant,
    values: Sequence[Any],
    needed: tuple[bool, ...],
    cotangents: Sequence[Any],
    totals: Sequence[Any] = (),
) -> tuple[Backward | None, Values]:
    """The plan that gives the `needed` gradients, if there are any, and the values that it takes.

    `cotangents` has None for an output that nothing depends on. `totals` are those that the forward
    pass saved.
    """
    given: tuple[bool, ...] = (True,)
    if len(cotangents) > 1 or cotangents[0] is None:
        given = tuple([each is not None for each in cotangents])
        cotangents = list(compress(cotangents, given))
    shapes = [x.shape if isinstance(x, Tensor) else None for x in values]

    def make() -> Any:
        positions = tuple(compress(count(), needed))
        return plan_backward(job, variant, shapes, positions, given, is_one, saved=len(totals))

    try:
        plan = job.remember((variant.frames, needed, given, len(totals), *shapes), make)
    except TypeError:  # a symbolic length has no hash
        plan = make()
    return plan, (*plan.arguments(values, cotangents), *totals) if plan else ()


def dense(values: Values) -> Values:
    """Makes sparse tensors dense, such as the cotangent that a sparse embedding sends back."""
    return tuple([x.to_dense() if _is_sparse(x) else x for x in values])


def _is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout is not torch.strided


def _backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
    """Returns None for the job, and then one gradient for each value, or None."""
    job, values = restore(ctx)
    variant, needed = ctx.call[2][0].variant, ctx.needs_input_grad[1:]
    totals: Values = ()
    if len(values) > job.count:
        # A backward pass that is itself differentiated must recompute the totals.
        is_last = not (is_grad_enabled() or in_forward_mode() or transforms_are_active())
        totals = tuple(values[job.count :]) if is_last else ()
        values = values[: job.count]
    plan, arguments = backward_call(job, variant, values, needed, cotangents, totals)
    gradients: list[Any] = [None] * len(values)
    if plan:
        found = plan.job.replay(arguments, None, None)
        if found is NotImplemented:
            found = apply(plan.job, dense(arguments))
        for index, position in enumerate(plan.positions):
            gradients[position] = found[index]
    return None, *gradients


def _jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
    """Returns the tangent of each output.

    PyTorch hides the operators that this calls from outer levels of forward mode, so it calls only
    `apply`. They do see that, since a transform turns forward mode on again for the levels below.
    """
    job, values = restore(ctx)
    given = {position: each for position, each in enumerate(tangents) if each is not None}
    results = apply(job.tangent(tuple(given)), (*values, *given.values()))
    return tuple([x if flag else None for x, flag in zip(results, ctx.has_tangents, strict=True)])


class RecordGradient(torch.autograd.Function):  # type: ignore[misc]
    """An autograd function in the older style, whose calls cost a fraction of the newer one's."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Job, Any, Any], *values: Any) -> Any:
        """`call` has the job and, from the fast path only, its results and its `Selection`."""
        job, results, selection = call
        ran = [selection]
        if results is None:
            ran.clear()
            if not in_forward_mode() and (described := describe(job, values)).saves_totals:
                saving = job.remember(Saving, lambda: job.extended(Saving()).counted_as_own())
                found, count = launch(saving, values), len(described.variant.dtypes)
                save(ctx, job, (*values, *found[count:]), [described.selection()])
                return found[:count] if described.variant.returns_tuple else found[0]
            results = launch(job, values, None, ran)
            ran = ran or selections(job, [values])
            if in_forward_mode():
                _save_for_tangents(ctx, values, results)
        save(ctx, job, values, ran)
        return results

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)


class RecordTransformed(torch.autograd.Function):  # type: ignore[misc]
    """An autograd function in the newer style, which `torch.func` requires."""

    @staticmethod
    def forward(job: Job, *values: Any) -> Any:
        return apply(job, values)

    @staticmethod
    def setup_context(ctx: Any, inputs: Values, output: Any) -> None:
        job, values = inputs[0], inputs[1:]
        save(ctx, job, values, selections(job, [values]))
        # A compiled graph enters forward mode without telling Python.
        _save_for_tangents(ctx, values, output)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], job: Job, *values: Any) -> tuple[Any, int]:
        return apply(*over_batch(job, values, axes[1:])), 0

    backward = staticmethod(_backward)
    jvp = staticmethod(_jvp)


@cache
def named(function: type, name: str) -> Any:
    """The version of an autograd function whose nodes are named after a kernel."""
    return private.with_node_name(function, f"{name}Backward")


class _Recorders(dict[str, Callable[..., Any]]):
    def __missing__(self, name: str) -> Callable[..., Any]:
        return self.setdefault(name, private.bare_apply(named(RecordGradient, name)))


_RECORDERS = _Recorders()
_native.set_recorders(_RECORDERS)
private.hide_from_dynamo(RecordGradient.forward, _backward)
