"""The way in for calls on tensors that are more than their memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from lanewise.interop.results import as_tuple
from lanewise.interop.torch import abstract
from lanewise.interop.torch.autograd import apply, check_writable
from lanewise.interop.torch.job import Job, job_for
from lanewise.interop.torch.launching import launch, launch_each
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.tensors import (
    hide_from_dynamo,
    in_forward_mode,
    is_traced,
    is_wrapped,
    modes_are_active,
    tensors_in,
    transforms_are_active,
)
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.kernel.registry import flatten
from lanewise.layout.broadcast import normalise_axes
from lanewise.planning.foreach import Entries, run_foreach
from lanewise.planning.launch import Reduction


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
        check_writable(job, flatten(values, None), flatten((), out))
    if not rows or (out is not None and not transforms_are_active()):
        with torch.no_grad():
            return launch_each(job, values, out)
    results = apply_each(job, rows)
    if out is not None:
        results = [_copy(job, rows[i], x, entries.out_at(i)) for i, x in enumerate(results)]
    if isinstance(results[0], tuple):
        return tuple(map(list, zip(*results, strict=True)))
    return results


def split(tensor: Any, axis: int) -> Any:
    """The components of `cross`. Their gradients are joined once; slices' would each be padded."""
    if not isinstance(tensor, Tensor):
        raise TypeError("the arrays of a call must come from one library")
    return tensor.split(1, axis)


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    joined = torch.cat(list(parts), axis)
    return joined if out is None else call(CROSS_RESULT, (joined,), {}, out)


CROSS_RESULT = kernel(lambda result: result)
CROSS_RESULT.__name__ = "cross"


def _write(job: Job, values: tuple[Any, ...], out: Any) -> Any:
    check_writable(job, values, as_tuple(out))
    if transforms_are_active():
        return _copy(job, values, apply(job, values), out)
    with torch.no_grad():
        return launch(job, values, out)


def _copy(job: Job, values: tuple[Any, ...], results: Any, out: Any) -> Any:
    """Writes through PyTorch, since a transform's tensors have no memory of their own."""
    abstract.describe(job, values, as_tuple(out))
    pairs = zip(as_tuple(results), as_tuple(out), strict=True)
    written = tuple([result if given is None else given.copy_(result) for result, given in pairs])
    return written if isinstance(results, tuple) else written[0]


hide_from_dynamo(claims, call, reduce, foreach)
hide_from_dynamo(Kernel._record, Kernel._run_in_python, run_foreach)
