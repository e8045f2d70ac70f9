"""The way in for calls on tensors that are more than their memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.torch import abstract
from lanewise.interop.torch.autograd import apply
from lanewise.interop.torch.job import Job, job_for
from lanewise.interop.torch.launching import launch, launch_each
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.operator import LIBRARY
from lanewise.interop.torch.recipe import recipe_named
from lanewise.interop.torch.tensors import (
    as_tuple,
    in_forward_mode,
    is_differentiable,
    is_traced,
    is_wrapped,
    modes_are_active,
    tensors_in,
    transforms_are_active,
)
from lanewise.kernel.foreach import Entries
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.kernel.launch import Reduction
from lanewise.kernel.registry import flatten
from lanewise.layout.broadcast import normalise_axes


def claims(values: Sequence[Any]) -> bool:
    if is_grad_enabled():
        for value in values:
            if isinstance(value, Tensor) and value.requires_grad:
                return True
    tensors = tensors_in(values)
    if transforms_are_active() or modes_are_active() or in_forward_mode():
        return bool(tensors)
    return any(is_traced(tensor) or is_wrapped(tensor) for tensor in tensors)


def unwrap(value: Any) -> Any:
    return value.detach() if isinstance(value, Tensor) and value.requires_grad else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    job = job_for(kernel, tuple(kwargs))
    values = (*args, *kwargs.values()) if kwargs else args
    return apply(job, values) if out is None else _write(job, values, out)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    values = (*args, *kwargs.values())
    if reduction.axis is not None:
        rank = max(tensor.dim() for tensor in tensors_in(values))
        reduction = reduction._replace(axis=tuple(sorted(normalise_axes(reduction.axis, rank))))
    return apply(job_for(kernel, tuple(kwargs), reduction), values)


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    job, values = job_for(kernel, tuple(kwargs)), (*args, *kwargs.values())
    entries = Entries(kernel._specialiser, values, job.keywords, out)
    rows = [entries.values_at(entry) for entry in range(entries.count)]
    if out is not None:
        _check_writable(job, flatten(values, None), flatten((), out))
    if not rows or (out is not None and not transforms_are_active()):
        with torch.no_grad():
            return launch_each(job, values, out)
    results = apply_each(job, rows)
    if out is not None:
        results = [_copy(job, rows[i], x, entries.out_at(i)) for i, x in enumerate(results)]
    if isinstance(results[0], tuple):
        return tuple(map(list, zip(*results, strict=True)))
    return results


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    joined = torch.cat(list(parts), axis)
    return joined if out is None else call(CROSS_RESULT, (joined,), {}, out)


CROSS_RESULT = kernel(lambda result: result)
CROSS_RESULT.__name__ = "cross"


def _write(job: Job, values: tuple[Any, ...], out: Any) -> Any:
    _check_writable(job, values, as_tuple(out))
    if transforms_are_active():
        return _copy(job, values, apply(job, values), out)
    with torch.no_grad():
        return launch(job, values, out)


def _check_writable(job: Job, values: Sequence[Any], outs: Sequence[Any]) -> None:
    """As in PyTorch, outputs that could not carry a gradient anyway may always be given."""
    for each in outs:
        if each is not None and not isinstance(each, Tensor):
            raise TypeError(f"'out' must be a tensor, not a {type(each).__name__}")
    if any(each is None or is_differentiable(each) for each in outs) and any(
        map(needs_gradient, tensors_in([*values, *outs]))
    ):
        raise RuntimeError(
            f"{job.kernel.__name__}(): a call with out= cannot be differentiated, but an argument "
            "or output requires grad; drop out=, or make the call under torch.no_grad()"
        )


def _copy(job: Job, values: tuple[Any, ...], results: Any, out: Any) -> Any:
    """Writes through PyTorch, since a transform's tensors have no memory of their own."""
    abstract.describe(job, values, as_tuple(out))
    pairs = zip(as_tuple(results), as_tuple(out), strict=True)
    written = tuple([result if given is None else given.copy_(result) for result, given in pairs])
    return written if isinstance(results, tuple) else written[0]


def _differentiate(operator: Any, keys: Any, name: str, *arguments: list[Any]) -> Any:
    """The operator's autograd, for a traced graph that is run on tensors that require grad."""
    tensors, numbers, *outs = arguments
    if any(map(needs_gradient, [*tensors, *(outs[0] if outs else ())])):
        recipe = recipe_named(name)
        if outs:
            _check_writable(recipe.job, tensors, outs[0])
        else:
            rows = recipe.values(tensors, numbers)
            results = apply_each(recipe.job, rows) if rows[1:] else [apply(recipe.job, rows[0])]
            return [each for row in results for each in as_tuple(row)]
    with torch._C._AutoDispatchBelowAutograd(), torch.no_grad():
        return operator.redispatch(keys & torch._C._after_autograd_keyset, name, *arguments)


for _packet in (torch.ops.lanewise.call, torch.ops.lanewise.call_into):
    for _operator in (_packet.default, _packet.host):
        LIBRARY.impl(_operator, partial(_differentiate, _operator), "Autograd", with_keyset=True)
