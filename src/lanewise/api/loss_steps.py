"""The steps that every elementwise loss shares: widening under autocast, and the reduction."""

from __future__ import annotations

import sys
from typing import Any

from lanewise.api.arguments import check_reduction
from lanewise.api.naming import kernel_named
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32
from lanewise.kernel.kernel import Kernel
from lanewise.ops.catalogue import OPS


def widening(input: Any, target: Any) -> str:
    """Returns "float32" under PyTorch's autocast, and otherwise "".

    PyTorch's own losses are float32 there too, since a scaled loss needs the range. This is a
    string because a kernel compiles a string in, while a bool would be a run-time value.
    """
    torch: Any = sys.modules.get("torch")
    for operand in (input, target) if torch else ():
        if isinstance(operand, torch.Tensor) and (operand.is_cuda or operand.is_cpu):
            is_enabled = torch.is_autocast_enabled("cuda" if operand.is_cuda else "cpu")
            return "float32" if is_enabled else ""
    return ""


@native
def widened(operand: Any, widen: str) -> Any:
    """An operand in float32, if it is narrower and `widening` has asked for that."""
    is_narrow = isinstance(operand, Value) and operand.dtype.is_narrow
    return OPS["cast"](operand, FLOAT32) if widen and is_narrow else operand


@kernel_named("a loss")
def _copy(total: Any) -> Any:
    return total


def run_loss(terms: Kernel, operands: tuple[Any, ...], reduction: str, out: Any) -> Any:
    """Runs the kernel of a loss's terms, and reduces them as `reduction` says."""
    check_reduction(reduction)
    if reduction == "none":
        return terms(*operands, out=out)
    total = terms.mean(*operands) if reduction == "mean" else terms.sum(*operands)
    return total if out is None else _copy(total, out=out)
