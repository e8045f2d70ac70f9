"""Importing this lets PyTorch load and run an exported program that holds kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.interop.torch import operator as _operator

__all__ = ["decompositions"]


def decompositions() -> dict[Any, Callable[..., Any]]:
    """A table for `ExportedProgram.run_decompositions` that turns kernels into ATen's operators.

    The result needs no lanewise, and can go on to ONNX. Its last bits are PyTorch's.
    """
    from lanewise.interop.torch.decomposing import decompose

    return dict.fromkeys(_operator.SAVED_OVERLOADS, decompose)
