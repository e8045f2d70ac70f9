"""The entry point for tensors that need autograd, a transform, a tracer or their subclass."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_private import transforms_are_active
from lanewise.arrays.torch_tensors import refuse_jit_trace
from lanewise.frontend.errors import KernelError
from lanewise.interop.torch import abstract
from lanewise.interop.torch.autograd import apply, check_writable
from lanewise.interop.torch.launching import launch, launch_each
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.subclasses import is_subclass, result_class
from lanewise.interop.torch.tensors import is_traced, is_wrapped, tensors_in
from lanewise.kernel.job import Job, Values, job_for
from lanewise.kernel.kernel import Kernel
from lanewise.kernel.library import Library
from lanewise.planning.foreach import flatten, run_foreach
from lanewise.planning.results import as_tuple, by_output, map_with_outs


class Tensors(Library):
    name = "PyTorch"
    types = (Tensor,)

    def claims(self, values: Sequence[Any]) -> bool:
        if is_grad_enabled():
            for value in values:
                if isinstance(value, Tensor) and value.requires_grad:
                    return True
        tensors = tensors_in(values)
        if transforms_are_active() or private.modes_are_active() or private.in_forward_mode():
            return bool(tensors)
        return any(is_traced(x) or is_wrapped(x) or is_subclass(type(x)) for x in tensors)

    def unwrap(self, value: Any, label: str) -> Any:
        return value.detach() if value.requires_grad else value

    def call(self, job: Job, values: Values, out: Any) -> Any:
        refuse_jit_trace()
        if kind := result_class(job.name, *map(type, (*values, *as_tuple(out)))):
            return kind.__torch_function__(self.call, (kind,), (job, values, out))
        if out is None:
            return launch(job, values) if _is_saved(job) else apply(job, values)
        check_writable(job, values, as_tuple(out))
        if transforms_are_active():
            return _copy(job, values, apply(job, values), out)
        with _unfollowed([*values, *as_tuple(out)]):
            return launch(job, values, out)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        refuse_jit_trace()
        entries = job.entries(values, out)
        rows = entries.rows()
        if any(map(is_subclass, map(type, flatten(values, out)))):
            if out is None:  # each entry's results have the class of its own arguments
                return by_output([job(*row) for row in rows])
            kind = result_class(job.name, *map(type, flatten(values, out)))
            return kind.__torch_function__(self.foreach, (kind,), (job, values, out))
        if out is not None:
            check_writable(job, flatten(values, None), flatten((), out))
        if not rows or _is_saved(job) or (out is not None and not transforms_are_active()):
            with _unfollowed(() if out is None else flatten(values, out)):
                return launch_each(job, values, out)
        results = apply_each(job, rows)
        if out is not None:
            results = [_copy(job, *x) for x in zip(rows, results, entries.outs(), strict=True)]
        return by_output(results)

    def components(self, array: Any, axis: int) -> Any:
        """Splits a tensor, since the gradient of each slice would be padded to the whole shape."""
        if not isinstance(array, Tensor):
            raise TypeError("the arrays of a call must come from one library")
        return array.split(1, axis)

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return torch.cat(list(parts), axis)


def _is_saved(job: Job) -> bool:
    """Whether the call goes straight into an exported program, whose operator has autograd."""
    if torch.compiler.is_exporting() and transforms_are_active():
        raise KernelError(
            f"torch.export cannot trace `{job.name}` inside vmap or another transform of "
            "torch.func; call it on the whole batch, or use lw.grad"
        )
    return bool(torch.compiler.is_exporting())


def _unfollowed(values: Sequence[Any]) -> Any:
    """Turns autograd off, but only if it is following one of these values.

    An exported program would record a needless change of mode, and PyTorch could not load it.
    """
    is_followed = is_grad_enabled() and any(x.requires_grad for x in tensors_in(values))
    return torch.no_grad() if is_followed else nullcontext()


def _copy(job: Job, values: Values, results: Any, out: Any) -> Any:
    """Writes through PyTorch, since a transform's tensors have no memory of their own."""
    abstract.promise(job, values, as_tuple(out))
    return map_with_outs(lambda x, given: x if given is None else given.copy_(x), results, out)


LIBRARY = Tensors()
private.hide_from_dynamo(Tensors.claims, Tensors.call, Tensors.foreach, Library.reduce)
private.hide_from_dynamo(Kernel._record, Job._record, Job.run_in_python, job_for, run_foreach)
