"""A job's outputs, worked out from tensors that have no memory and may have symbolic lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.arrays.adapter import Operand, unsupported_dtype
from lanewise.arrays.torch_tensors import ADAPTER, OUR_DTYPES, TORCH_DTYPES
from lanewise.axes import Frame
from lanewise.interop.torch.tensors import is_one, tensors_in
from lanewise.ir.promotion import Strength
from lanewise.kernel.job import Job
from lanewise.layout.broadcast import joint_shape
from lanewise.planning.call import Call, label_outs
from lanewise.variants.variant import Variant

# Stands for a length or a stride that depends on data. Any value above 1 gives the same answers.
_UNKNOWN = 2


class Box:
    """A Python float that a graph holds as a tensor's only element."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor


_EXAMPLE_NUMBERS = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True, Box: 1.0}


class Output(NamedTuple):
    """What a tracer is promised about an output, whatever the lengths turn out to be."""

    dtype: Any
    order: tuple[int, ...]
    """Its axes in memory, outermost first."""
    frame: Frame


class Promise(NamedTuple):
    """A call's outputs, and the variant that gives them."""

    outputs: list[Output]
    variant: Variant


def describe(job: Job, values: Sequence[Any]) -> Call:
    return job.describe(tuple(map(_example, values)), rules=ADAPTER.rules())


def promise(job: Job, values: Sequence[Any], outs: Sequence[Any]) -> Promise:
    """Works out a call's outputs for a tracer, and raises what a real launch would."""
    common_device(tensors_in(values), tensors_in(outs))
    call = describe(job, values)
    if outs:
        pairs = label_outs(outs[0] if len(outs) == 1 else tuple(outs))
        call.outs = [None if x is None else _operand(x, label) for x, label in pairs]
        call.check_outs()
        call.outs = [None] * len(outs)
    found = []
    launch = job.launch(call)
    for (shape, strides, dtype), frame in zip(launch.results, launch.frames, strict=True):
        order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))
        found.append(Output(TORCH_DTYPES[dtype], tuple(order), frame))
    return Promise(found, call.variant)


def _example(value: Any) -> Any:
    """An abstract operand for a tensor, and an example number for a symbolic one."""
    if isinstance(value, Tensor):
        return _operand(value, "a tensor")
    return _EXAMPLE_NUMBERS.get(type(value), value)


def _operand(tensor: Any, label: str) -> Operand:
    if tensor.layout is not torch.strided:
        raise TypeError(f"'{label}' has layout {tensor.layout}; a kernel takes dense tensors")
    dtype = OUR_DTYPES.get(tensor.dtype)
    if dtype is None:
        raise unsupported_dtype(label, tensor.dtype)
    strides = tuple([_hint(stride) * dtype.itemsize for stride in tensor.stride()])
    strength = Strength.STRONG if strides else Strength.ZERO_D
    operand = Operand.abstract(dtype, tuple(map(_hint, tensor.shape)), strides, strength)
    operand.label = label
    return operand


def _hint(length: Any) -> int:
    return length if isinstance(length, int) else private.example_length(length, _UNKNOWN)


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
    joint = joint_shape([tensor.shape for tensor in tensors], is_one)
    for tensor in tensors:
        for length, expected in zip(reversed(tensor.shape), reversed(joint), strict=False):
            if not is_one(length):
                private.assume(length == expected, lambda: "a kernel's operands must broadcast")
    return joint


def empty(output: Output, shape: Sequence[Any], device: Any) -> Any:
    return torch.empty_permuted(shape, output.order, dtype=output.dtype, device=device)
