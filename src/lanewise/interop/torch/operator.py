"""Kernels as PyTorch operators, for tracers, dispatch modes, and meta and fake tensors.

One operator stands for every kernel: its first argument names a site. `lanewise::call_into` writes
to given outputs, and `lanewise::saved` is the one that exported programs hold. The `host` overloads
read a number from the CPU's memory for a launch on a GPU, which a CUDA graph would do only once.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.axes import shape_in
from lanewise.interop.torch import abstract, saving
from lanewise.interop.torch.autograd import apply, check_writable
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.sites import PACKING, SITES, Sites, pack
from lanewise.interop.torch.tensors import chunks, tensors_in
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
    outs = [() if each is None else as_tuple(each) for each in outs]
    promises = [abstract.promise(job, *entry) for entry in zip(rows, outs, strict=True)]
    if saving.must_save(job):
        results = _call_saved(job, rows, outs, promises)
    else:
        name, tensors, numbers = pack(job, is_foreach, rows, promises)
        _report(job, name)
        if any(each is not None for each in outs[0]):
            results = [_completed(job, *entry) for entry in zip(rows, outs, promises, strict=True)]
            written = [each for row in results for each in row]
            operator = _overload(torch.ops.lanewise.call_into, tensors + written)
            operator(name, tensors, numbers, written)
        else:
            operator = _overload(torch.ops.lanewise.call, tensors)
            results = chunks(operator(name, tensors, numbers), len(rows))
    return [row if promises[0].variant.returns_tuple else row[0] for row in results]


def _call_saved(
    job: Job, rows: Sequence[Values], outs: Sequence[Values], promises: Sequence[abstract.Promise]
) -> list[Values]:
    """Runs each entry as a saved site, which writes to no argument, and then copies to `out`."""
    computed = []
    for row, given, (outputs, _) in zip(rows, outs, promises, strict=True):
        pairs = zip_longest(outputs, given)
        outputs = [x if y is None else x._replace(dtype=y.dtype) for x, y in pairs]
        name, tensors, sizes = saving.pack(job, row, outputs)
        _report(job, name)
        computed.append(_overload(torch.ops.lanewise.saved, tensors)(name, tensors, sizes))
    return [
        tuple([x if y is None else y.copy_(x) for x, y in zip_longest(*entry)])
        for entry in zip(computed, outs, strict=True)
    ]


def _report(job: Job, name: str) -> None:
    if packing := PACKING.get():
        packing.sites.append((job, name))


def _completed(job: Job, row: Values, outs: Values, promise: abstract.Promise) -> Values:
    """An entry's `out`, with a new tensor in place of each None."""
    device = tensors_in(outs)[0].device
    triples = zip(outs, promise.outputs, _shapes(job, row, promise.outputs), strict=True)
    return tuple([abstract.empty(y, shape, device) if x is None else x for x, y, shape in triples])


def _shapes(job: Job, row: Values, outputs: Sequence[abstract.Output]) -> list[tuple[Any, ...]]:
    """The shape of each of an entry's outputs, whose lengths may be symbolic."""
    joint = abstract.checked_shape(tensors_in(job.without_tables(row)))
    return [shape_in(x.frame, joint) for x in outputs]


def _overload(operator: Any, tensors: Sequence[Any]) -> Any:
    return operator.host if len({each.device for each in tensors}) > 1 else operator.default


def _run(sites: Sites, method: str, name: str, *arguments: list[Any]) -> Any:
    return getattr(sites[name], method)(*arguments)


def _fake_call(sites: Sites, name: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    site, results = sites[name], []
    for row, outputs in zip(site.rows(tensors, numbers), site.outputs, strict=True):
        shapes, device = _shapes(site.job, row, outputs), abstract.common_device(tensors_in(row))
        results += [abstract.empty(x, y, device) for x, y in zip(outputs, shapes, strict=True)]
    return results


def _fake_call_into(
    sites: Sites, name: str, tensors: list[Any], numbers: list[Any], outs: list[Any]
) -> None:
    site = sites[name]
    rows = site.rows(tensors, numbers)
    entries = zip(rows, site.outputs, strict=True)
    shapes = [shape for row, outputs in entries for shape in _shapes(site.job, row, outputs)]
    for written, shape in zip(outs, shapes, strict=True):
        for length, expected in zip(reversed(written.shape), reversed(shape), strict=False):
            private.assume(length == expected, lambda: "'out' must have the shape of the result")


def _differentiate(sites: Sites, operator: Any, keys: Any, name: str, *arguments: list[Any]) -> Any:
    """The operator's autograd, for a traced graph that is run on tensors that require grad."""
    tensors, numbers, *outs = arguments
    if any(map(needs_gradient, [*tensors, *(outs[0] if outs else ())])):
        site = sites[name]
        if outs:
            check_writable(site.job, tensors, outs[0])
        else:
            rows = site.rows(tensors, numbers)
            results = apply_each(site.job, rows) if rows[1:] else [apply(site.job, rows[0])]
            return [each for row in results for each in as_tuple(row)]
    with private.below_autograd(), torch.no_grad(), private.enable_forward_mode(False):
        return operator.redispatch(keys & private.KEYS_BELOW_AUTOGRAD, name, *arguments)


_LIBRARY = torch.library.Library("lanewise", "DEF")


def _define(name: str, schema: str, sites: Sites, method: str, fake: Any) -> list[Any]:
    """Returns the overloads of an operator that runs this method of a site."""
    overloads = []
    unsafe = [torch.Tag.cudagraph_unsafe]
    for which, overload, tags in (("default", name, []), ("host", f"{name}.host", unsafe)):
        _LIBRARY.define(overload + schema, tags=[torch.Tag.pt2_compliant_tag, *tags])
        _LIBRARY.impl(overload, partial(_run, sites, method), "CompositeExplicitAutograd")
        torch.library.register_fake(f"lanewise::{overload}", partial(fake, sites), lib=_LIBRARY)
        operator = getattr(getattr(torch.ops.lanewise, name), which)
        autograd = partial(_differentiate, sites, operator)
        _LIBRARY.impl(overload, autograd, "Autograd", with_keyset=True)
        overloads.append(operator)
    return overloads


_CALL = "(str site, Tensor[] tensors, Scalar[] numbers) -> Tensor[]"
_CALL_INTO = "(str site, Tensor[] tensors, Scalar[] numbers, Tensor(a!)[] outs) -> ()"
# Saved files hold this operator, so it can never change.
_SAVED = "(str site, Tensor[] tensors, SymInt[] sizes) -> Tensor[]"

OVERLOADS = {
    "call": _define("call", _CALL, SITES, "call", _fake_call),
    "call_into": _define("call_into", _CALL_INTO, SITES, "call_into", _fake_call_into),
}
"""For each method of a site, the operators that run it on one of `SITES`."""
SAVED_OVERLOADS = _define("saved", _SAVED, saving.SAVED, "call", _fake_call)
# Inductor's code reaches the sites through this, and so skips the dispatcher (see `dynamo`).
torch.ops.lanewise.sites = SITES
private.hide_from_dynamo(_run, _differentiate)
