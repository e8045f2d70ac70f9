"""A job's outputs, worked out from tensors that have no memory and may have symbolic lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.arrays.adapter import Operand, unsupported_dtype
from lanewise.arrays.libraries import adapter_for
from lanewise.arrays.torch_tensors import ADAPTER, OUR_DTYPES, TORCH_DTYPES
from lanewise.interop.torch.job import Job
from lanewise.interop.torch.tensors import is_one, joint_shape, tensors_in
from lanewise.ir.promotion import Strength
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch

# Stands for a length or a stride that depends on data. Any value above 1 gives the same answers.
_UNKNOWN = 2
_EXAMPLE_NUMBERS = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}


class Output(NamedTuple):
    """What a tracer is promised about an output, whatever the lengths turn out to be."""

    dtype: Any
    order: tuple[int, ...]
    """Its axes in memory, outermost first."""


def describe(job: Job, values: Sequence[Any], outs: Sequence[Any]) -> tuple[list[Output], bool]:
    """The outputs, and whether the kernel returns a tuple. Raises what a launch would."""
    common_device(tensors_in(values), tensors_in(outs))
    call = described_call(job, examples(job, values))
    if outs:
        labels = ["out"] if len(outs) == 1 else [f"out[{i}]" for i in range(len(outs))]
        pairs = zip(outs, labels, strict=True)
        call.outs = [None if x is None else _operand(x, label) for x, label in pairs]
        call.check_outs()
        call.outs = [None] * len(outs)
    outputs = []
    for shape, strides, dtype in Launch(call, job.reduction).results:
        order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], is_one(shape[axis])))
        outputs.append(Output(TORCH_DTYPES[dtype], tuple(order)))
    return outputs, call.variant.returns_tuple


def described_call(job: Job, values: tuple[Any, ...]) -> Call:
    return Call(job.kernel._specialiser, values, job.keywords, rules=ADAPTER.rules())


def examples(job: Job, values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([_example(x, i in job.scalars) for i, x in enumerate(values)])


def _example(value: Any, is_scalar: bool) -> Any:
    """What the engine is shown in place of a value."""
    if not isinstance(value, Tensor):
        if other := adapter_for(type(value)):
            raise TypeError(
                f"a {other.name} array cannot join PyTorch's; "
                "the arrays of a call must come from one library"
            )
        return _EXAMPLE_NUMBERS.get(type(value), value)
    operand = _operand(value, "a tensor")
    if is_scalar or not operand.shape:
        operand.strength = Strength.ZERO_D
    return operand


def _operand(tensor: Any, label: str) -> Operand:
    if tensor.layout is not torch.strided:
        raise TypeError(f"'{label}' has layout {tensor.layout}; a kernel takes dense tensors")
    dtype = OUR_DTYPES.get(tensor.dtype)
    if dtype is None:
        raise unsupported_dtype(label, tensor.dtype)
    strides = tuple([_hint(stride) * dtype.itemsize for stride in tensor.stride()])
    operand = Operand.abstract(dtype, tuple(map(_hint, tensor.shape)), strides)
    operand.label = label
    return operand


def _hint(length: Any) -> int:
    """The value that a symbolic length has in this trace. Asking adds no guard."""
    if isinstance(length, int):
        return length
    node = length.node
    if node.hint is not None:
        return int(node.hint)
    name = "backed_var_to_val" if hasattr(node.shape_env, "backed_var_to_val") else "var_to_val"
    expression = node.expr.xreplace(getattr(node.shape_env, name))
    return int(expression.xreplace(dict.fromkeys(expression.free_symbols, _UNKNOWN)))


def common_device(inputs: Sequence[Any], outs: Sequence[Any] = ()) -> Any:
    """The device of all the tensors, but for inputs on the CPU that have no axes."""
    devices = {each.device for each in inputs if each.dim() or each.device.type != "cpu"}
    devices |= {each.device for each in outs}
    if len(devices) > 1:
        names = " and ".join(sorted(map(str, devices)))
        raise TypeError(f"the arrays of a call must be on one device, not on {names}")
    return devices.pop() if devices else torch.device("cpu")


def checked_shape(tensors: Sequence[Any]) -> list[Any]:
    """The broadcast shape. A tracer learns which lengths must be equal."""
    joint = joint_shape([tensor.shape for tensor in tensors])
    for tensor in tensors:
        for length, expected in zip(reversed(tensor.shape), reversed(joint), strict=False):
            if not is_one(length):
                torch._check(length == expected, lambda: "a kernel's operands must broadcast")
    return joint


def output_shape(job: Job, joint: Sequence[Any], output: int) -> list[Any]:
    if job.reduction is None or not job.is_summed(output):
        return list(joint)
    axes = job.summed_axes(len(joint))
    if job.reduction.keepdims:
        return [1 if axis in axes else length for axis, length in enumerate(joint)]
    return [length for axis, length in enumerate(joint) if axis not in axes]


def empty(output: Output, shape: Sequence[Any], device: Any) -> Any:
    return torch.empty_permuted(shape, output.order, dtype=output.dtype, device=device)
