"""Kernels as PyTorch operators, for tracers, dispatch modes, and meta and fake tensors.

One operator stands for every kernel: its first argument names a site. `lanewise::call_into` writes
to given outputs. The `host` overloads read a number from the CPU's memory for a launch on a GPU,
which a CUDA graph would do only once.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.axes import shape_in
from lanewise.frontend.errors import KernelError
from lanewise.interop.torch import abstract
from lanewise.interop.torch.autograd import apply, check_writable
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.sites import SITES, pack
from lanewise.interop.torch.tensors import chunks, is_traced, tensors_in
from lanewise.kernel.job import Job, Values
from lanewise.planning.results import as_tuple, by_output


def call(job: Job, values: Values, out: Any) -> Any:
    return _dispatch(job, False, [values], [out])[0]


def foreach(job: Job, values: Values, out: Any) -> Any:
    entries = job.entries(values, out)
    if not entries.count:
        return job.run_each(values, out)
    return by_output(_dispatch(job, True, entries.rows(), entries.outs()))


def _dispatch(job: Job, is_foreach: bool, rows: Sequence[Values], outs: Sequence[Any]) -> list[Any]:
    """The results of each entry."""
    has_captured = any(getattr(each, "captured", ()) for each in job.derivations)
    if has_captured and any(is_traced(x) for row in rows for x in row):
        raise KernelError(
            f"`{job.name}` captures an array, which torch.compile and other tracers would not see; "
            "pass it as an argument, or make the call under torch.compiler.disable"
        )
    outs = [() if each is None else as_tuple(each) for each in outs]
    described = [abstract.outputs(job, *entry) for entry in zip(rows, outs, strict=True)]
    outputs = [each for each, _ in described]
    name, tensors, numbers = pack(job, is_foreach, rows, outputs)
    if any(each is not None for each in outs[0]):
        results = [_completed(*entry) for entry in zip(outs, outputs, strict=True)]
        written = [each for row in results for each in row]
        _overload(torch.ops.lanewise.call_into, tensors + written)(name, tensors, numbers, written)
    else:
        operator = _overload(torch.ops.lanewise.call, tensors)
        results = chunks(operator(name, tensors, numbers), len(rows))
    returns_tuple = described[0][1]
    return [row if returns_tuple else row[0] for row in results]


def _completed(outs: Values, outputs: Sequence[abstract.Output]) -> Values:
    """An entry's `out`, with a new tensor in place of each None."""
    given = tensors_in(outs)[0]
    pairs = zip(outs, outputs, strict=True)
    return tuple(
        [abstract.empty(y, given.shape, given.device) if x is None else x for x, y in pairs]
    )


def _overload(operator: Any, tensors: Sequence[Any]) -> Any:
    return operator.host if len({each.device for each in tensors}) > 1 else operator.default


def _run(method: str, name: str, *arguments: list[Any]) -> Any:
    return getattr(SITES[name], method)(*arguments)


def _fake_call(name: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    site, results = SITES[name], []
    for row, outputs in zip(site.rows(tensors, numbers, fake=True), site.outputs, strict=True):
        operands = tensors_in(site.job.without_tables(row))
        joint, device = abstract.checked_shape(operands), abstract.common_device(tensors_in(row))
        results += [abstract.empty(x, shape_in(x.frame, joint), device) for x in outputs]
    return results


def _fake_call_into(name: str, tensors: list[Any], numbers: list[Any], outs: list[Any]) -> None:
    site = SITES[name]
    rows = site.rows(tensors, numbers, fake=True)
    for row, written in zip(rows, chunks(outs, len(rows)), strict=True):
        abstract.checked_shape([*tensors_in(site.job.without_tables(row)), *written])


def _differentiate(operator: Any, keys: Any, name: str, *arguments: list[Any]) -> Any:
    """The operator's autograd, for a traced graph that is run on tensors that require grad."""
    tensors, numbers, *outs = arguments
    if any(map(needs_gradient, [*tensors, *(outs[0] if outs else ())])):
        site = SITES[name]
        if outs:
            check_writable(site.job, tensors, outs[0])
        else:
            rows = site.rows(tensors, numbers)
            results = apply_each(site.job, rows) if rows[1:] else [apply(site.job, rows[0])]
            return [each for row in results for each in as_tuple(row)]
    with private.below_autograd(), torch.no_grad(), private.enable_forward_mode(False):
        return operator.redispatch(keys & private.KEYS_BELOW_AUTOGRAD, name, *arguments)


_LIBRARY = torch.library.Library("lanewise", "DEF")
OVERLOADS: list[tuple[str, Any]] = []
"""Each operator, with the method of a site that runs it."""


def _define(name: str, schema: str, fake: Any) -> None:
    unsafe = [torch.Tag.cudagraph_unsafe]
    for which, overload, tags in (("default", name, []), ("host", f"{name}.host", unsafe)):
        _LIBRARY.define(overload + schema, tags=[torch.Tag.pt2_compliant_tag, *tags])
        _LIBRARY.impl(overload, partial(_run, name), "CompositeExplicitAutograd")
        torch.library.register_fake(f"lanewise::{overload}", fake, lib=_LIBRARY)
        operator = getattr(getattr(torch.ops.lanewise, name), which)
        _LIBRARY.impl(overload, partial(_differentiate, operator), "Autograd", with_keyset=True)
        OVERLOADS.append((name, operator))


_ARGUMENTS = "str site, Tensor[] tensors, Scalar[] numbers"
_define("call", f"({_ARGUMENTS}) -> Tensor[]", _fake_call)
_define("call_into", f"({_ARGUMENTS}, Tensor(a!)[] outs) -> ()", _fake_call_into)
# Inductor's code reaches the sites through this, and so skips the dispatcher (see `dynamo`).
torch.ops.lanewise.sites = SITES
private.hide_from_dynamo(_run, _differentiate)
