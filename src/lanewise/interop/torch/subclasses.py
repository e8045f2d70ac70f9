"""Subclasses of `Tensor` that only Python sees. Results take their class, as PyTorch's do."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.arrays.adapter import type_name


def is_subclass(kind: Any) -> bool:
    """Whether PyTorch's functions would hand a call to this class."""
    return (
        kind is not Tensor
        and issubclass(kind, Tensor)
        and kind.__torch_function__ is not private.NO_TORCH_FUNCTION
        and kind.__torch_dispatch__ is Tensor.__torch_dispatch__
        and private.subclasses_are_enabled()
    )


def result_class(name: str, *kinds: Any) -> Any:
    """The most derived of the subclasses among a call's types, or None."""
    found: Any = None
    for kind in filter(is_subclass, kinds):
        if (
            getattr(kind.__torch_function__, "__func__", 0)
            is not Tensor.__torch_function__.__func__
        ):
            raise TypeError(
                f"{name}() was given a {type_name(kind)}, whose own __torch_function__ cannot "
                "apply to the steps of a fused kernel; pass x.as_subclass(torch.Tensor)"
            )
        if found is None or issubclass(kind, found):
            found = kind
        elif not issubclass(found, kind):
            names = f"{type_name(found)} and {type_name(kind)}"
            raise TypeError(f"{name}() cannot mix the unrelated tensor classes {names}")
    return found
