"""Tells the kinds of tensor apart, and reads shapes whose lengths may be symbolic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_tensors import PLAIN_TYPES


def is_traced(value: Any) -> bool:
    """Whether a value has no memory to launch on, but takes part in PyTorch's operators."""
    if type(value) in PLAIN_TYPES:
        return bool(value.is_meta or private.is_functional(value))
    return isinstance(value, (private.FakeTensor, private.FunctionalTensor)) or _is_pending(value)


def _is_pending(value: Any) -> bool:
    """Whether a value is the result of a collective, for which any operator waits."""
    return isinstance(value, Tensor) and type(value).__name__ == "AsyncCollectiveTensor"


def is_wrapped(value: Any) -> bool:
    """Whether a transform, present or past, has wrapped a tensor."""
    if not isinstance(value, Tensor) or private.has_storage(value):
        return False
    return bool(private.is_transformed(value) or private.is_batched_gradient(value))


def tensors_in(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, Tensor)]


def is_differentiable(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def chunks(items: Sequence[Any], count: int) -> list[tuple[Any, ...]]:
    """Splits items into `count` runs of equal length."""
    width = len(items) // count
    return [tuple(items[start : start + width]) for start in range(0, len(items), width)]


def is_one(length: Any) -> bool:
    """Whether a length is 1. As in PyTorch, one that depends on data is taken not to be."""
    if type(length) is int:
        return length == 1
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return bool(guard_or_false(length == 1))
