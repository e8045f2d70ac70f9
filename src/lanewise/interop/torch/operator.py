"""Kernels as PyTorch operators, for tracers, dispatch modes, and meta and fake tensors.

One operator serves every kernel: its first argument names a recipe. `lanewise::call_into` writes
to given outputs. The `host` overloads read a number from the CPU's memory for a launch on a GPU,
which a CUDA graph would do only once.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad

from lanewise.arrays.torch_tensors import needs_gradient
from lanewise.interop.results import as_tuple
from lanewise.interop.torch import abstract
from lanewise.interop.torch.autograd import apply, check_writable
from lanewise.interop.torch.captured import check_backward, note_forward
from lanewise.interop.torch.job import Job
from lanewise.interop.torch.lists import apply_each
from lanewise.interop.torch.recipe import Packer, Recipe, name_of, recipe_named
from lanewise.interop.torch.tensors import chunks, hide_from_dynamo, tensors_in
from lanewise.planning.foreach import Entries

Row = tuple[Any, ...]


def call(job: Job, values: Row, out: Any) -> Any:
    outs = () if out is None else as_tuple(out)
    (results,), returns_tuple = _dispatch(job, False, [values], [outs])
    return results if returns_tuple else results[0]


def foreach(job: Job, values: Row, out: Any) -> Any:
    entries = Entries(job.kernel._specialiser, values, job.keywords, out)
    if not entries.count:
        return job.kernel._run_foreach(*job.split(values), out)
    rows = [entries.values_at(i) for i in range(entries.count)]
    outs = [() if out is None else as_tuple(entries.out_at(i)) for i in range(entries.count)]
    results, returns_tuple = _dispatch(job, True, rows, outs)
    columns = tuple(map(list, zip(*results, strict=True)))
    return columns if returns_tuple else columns[0]


def _dispatch(
    job: Job, is_foreach: bool, rows: Sequence[Row], outs: Sequence[Row]
) -> tuple[list[Row], bool]:
    """Each entry's results, and whether the kernel returns a tuple."""
    described = [abstract.describe(job, *entry) for entry in zip(rows, outs, strict=True)]
    outputs = tuple([tuple(each) for each, _ in described])
    packer = Packer(job)
    name = name_of(Recipe(job, is_foreach, tuple(map(packer.row, rows)), outputs))
    if any(each is not None for each in outs[0]):
        results = [_completed(*entry) for entry in zip(outs, outputs, strict=True)]
        written = [each for row in results for each in row]
        operator = _overload(torch.ops.lanewise.call_into, packer.tensors + written)
        operator(name, packer.tensors, packer.numbers, written)
    else:
        operator = _overload(torch.ops.lanewise.call, packer.tensors)
        results = chunks(operator(name, packer.tensors, packer.numbers), len(rows))
    return results, described[0][1]


def _completed(outs: Row, outputs: Sequence[abstract.Output]) -> Row:
    """An entry's `out`, with a new tensor in place of each None."""
    given = tensors_in(outs)[0]
    pairs = zip(outs, outputs, strict=True)
    return tuple(
        [abstract.empty(y, given.shape, given.device) if x is None else x for x, y in pairs]
    )


def _overload(operator: Any, tensors: Sequence[Any]) -> Any:
    return operator.host if len({each.device for each in tensors}) > 1 else operator.default


def _launch(recipe: Recipe, rows: Sequence[Row], outs: Sequence[Any] = ()) -> list[Row]:
    """`outs` has all the outputs of one entry after another, if any is given."""
    job, width = recipe.job, len(recipe.outputs[0])
    if not recipe.is_foreach:
        return [as_tuple(job.run(rows[0], tuple(outs) or None))]
    out = tuple([list(outs[index::width]) for index in range(width)]) if outs else None
    columns = job.kernel._run_foreach(*job.split(job.columns(rows)), out)
    return list(zip(*as_tuple(columns), strict=True))


def _call(name: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    recipe = recipe_named(name)
    check_backward(recipe.job)
    values = recipe.values(tensors, numbers)
    rows = _launch(recipe, values)
    note_forward(recipe.job, values)
    return [
        _as_promised(result, output, recipe.job)
        for results, outputs in zip(rows, recipe.outputs, strict=True)
        for result, output in zip(results, outputs, strict=True)
    ]


def _as_promised(result: Any, output: abstract.Output, job: Job) -> Any:
    """Compiled code relies on the strides that it traced, even if its inputs' order has changed."""
    if result.dtype is not output.dtype:
        raise RuntimeError(
            f"`{job.kernel.__name__}` gave {output.dtype} when it was traced, but now gives "
            f"{result.dtype}; trace it again"
        )
    if result.permute(output.order).is_contiguous():
        return result
    return abstract.empty(output, result.shape, result.device).copy_(result)


def _call_into(name: str, tensors: list[Any], numbers: list[Any], outs: list[Any]) -> None:
    recipe = recipe_named(name)
    _launch(recipe, recipe.values(tensors, numbers), outs)


def _fake_call(name: str, tensors: list[Any], numbers: list[Any]) -> list[Any]:
    recipe = recipe_named(name)
    results = []
    for row, outputs in zip(recipe.values(tensors, numbers, False), recipe.outputs, strict=True):
        operands = tensors_in(row)
        joint, device = abstract.checked_shape(operands), abstract.common_device(operands)
        for index, output in enumerate(outputs):
            shape = abstract.output_shape(recipe.job, joint, index)
            results.append(abstract.empty(output, shape, device))
    return results


def _fake_call_into(name: str, tensors: list[Any], numbers: list[Any], outs: list[Any]) -> None:
    recipe = recipe_named(name)
    rows = recipe.values(tensors, numbers, False)
    for row, written in zip(rows, chunks(outs, len(rows)), strict=True):
        abstract.checked_shape([*tensors_in(row), *written])


def _differentiate(operator: Any, keys: Any, name: str, *arguments: list[Any]) -> Any:
    """The operator's autograd, for a traced graph that is run on tensors that require grad."""
    tensors, numbers, *outs = arguments
    if any(map(needs_gradient, [*tensors, *(outs[0] if outs else ())])):
        recipe = recipe_named(name)
        if outs:
            check_writable(recipe.job, tensors, outs[0])
        else:
            rows = recipe.values(tensors, numbers)
            results = apply_each(recipe.job, rows) if rows[1:] else [apply(recipe.job, rows[0])]
            return [each for row in results for each in as_tuple(row)]
    below_autograd = torch._C._AutoDispatchBelowAutograd
    with below_autograd(), torch.no_grad(), forward_ad._set_fwd_grad_enabled(False):
        return operator.redispatch(keys & torch._C._after_autograd_keyset, name, *arguments)


_LIBRARY = torch.library.Library("lanewise", "DEF")


def _define(name: str, schema: str, run: Any, fake: Any) -> None:
    unsafe = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []
    for which, overload, tags in (("default", name, []), ("host", f"{name}.host", unsafe)):
        _LIBRARY.define(overload + schema, tags=[torch.Tag.pt2_compliant_tag, *tags])
        _LIBRARY.impl(overload, run, "CompositeExplicitAutograd")
        torch.library.register_fake(f"lanewise::{overload}", fake, lib=_LIBRARY)
        operator = getattr(getattr(torch.ops.lanewise, name), which)
        _LIBRARY.impl(overload, partial(_differentiate, operator), "Autograd", with_keyset=True)


_ARGUMENTS = "str recipe, Tensor[] tensors, Scalar[] numbers"
_define("call", f"({_ARGUMENTS}) -> Tensor[]", _call, _fake_call)
_define("call_into", f"({_ARGUMENTS}, Tensor(a!)[] outs) -> ()", _call_into, _fake_call_into)
hide_from_dynamo(_call, _call_into, _differentiate)
