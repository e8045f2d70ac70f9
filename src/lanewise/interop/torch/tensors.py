"""Tells the kinds of tensor apart, and reads shapes whose lengths may be symbolic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch, _has_storage
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from lanewise.arrays.torch_tensors import PLAIN_TYPES

transforms_are_active = torch._C._are_functorch_transforms_active
modes_are_active = torch._C._len_torch_dispatch_stack


def in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def hide_from_dynamo(*functions: Any) -> None:
    """Keeps Dynamo from compiling these, or what they call, when it has left a caller to Python.

    Unlike `torch.compiler.disable`, this costs nothing per call and does not import Dynamo.
    """
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    if frames is not None and hasattr(frames, "set_code_exec_strategy"):
        strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in functions:
            frames.set_code_exec_strategy(function.__code__, strategy)


def is_traced(value: Any) -> bool:
    """Whether a value has no memory to launch on, but takes part in PyTorch's operators."""
    if type(value) in PLAIN_TYPES:
        return bool(value.is_meta or torch._is_functional_tensor(value))
    return isinstance(value, (FakeTensor, FunctionalTensor)) or _is_pending(value)


def _is_pending(value: Any) -> bool:
    """Whether a value is the result of a collective, for which any operator waits."""
    return isinstance(value, Tensor) and type(value).__name__ == "AsyncCollectiveTensor"


def is_wrapped(value: Any) -> bool:
    """Whether a transform, present or past, has wrapped a tensor."""
    return (
        isinstance(value, Tensor)
        and not _has_storage(value)
        and (
            _functorch.is_functorch_wrapped_tensor(value)
            or _functorch.is_legacy_batchedtensor(value)
        )
    )


def tensors_in(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, Tensor)]


def is_differentiable(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def chunks(items: Sequence[Any], count: int) -> list[tuple[Any, ...]]:
    """`count` runs of equal length."""
    width = len(items) // count
    return [tuple(items[start : start + width]) for start in range(0, len(items), width)]


def is_one(length: Any) -> bool:
    """A length that depends on data is taken not to be 1, as PyTorch's own operators take it."""
    if type(length) is int:
        return length == 1
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return bool(guard_or_false(length == 1))


def joint_shape(shapes: Sequence[Sequence[Any]]) -> list[Any]:
    """The broadcast of shapes that are known to agree."""
    joint = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(joint) - len(shape)):
            if not is_one(length):
                joint[axis] = length
    return joint


def broadcast_axes(shape: Sequence[Any], joint: Sequence[Any]) -> tuple[int, ...]:
    """The axes of `joint` along which an operand of `shape` is repeated."""
    padded = (1,) * (len(joint) - len(shape)) + tuple(shape)
    return tuple(axis for axis, n in enumerate(padded) if is_one(n) and not is_one(joint[axis]))
