"""PyTorch's activations and further elementary functions, and float64 forms that do not cancel."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

Tensor = Any

_FUNCTIONAL = "gelu elu celu selu mish logsigmoid tanhshrink softsign hardsigmoid hardswish"
# Below this size the two terms of x − tanh(x) cancel too far, and its series is used.
_SERIES_LIMIT = 2.0**-7


def _cbrt(x: Tensor) -> Tensor:
    """PyTorch has no cube root, so this is how its users write one."""
    return x.abs().pow(1 / 3).copysign(x)


def _times(x: Tensor, gate: Tensor) -> Tensor:
    return (x * gate).masked_fill(x == -math.inf, 0)


def _tanhshrink(x: Tensor) -> Tensor:
    series = x**3 / 3 - 2 * x**5 / 15 + 17 * x**7 / 315
    return torch.where(x.abs() < _SERIES_LIMIT, series, x - x.tanh())


def _sinc(x: Tensor) -> Tensor:
    whole = x.round()
    sine = torch.sin(math.pi * (x - whole)) * (1 - 2 * (whole % 2))
    return (sine / (math.pi * x)).masked_fill(x == 0, 1)


PEERS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(functional, name) for name in _FUNCTIONAL.split()},
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "cbrt": _cbrt,
}

REFERENCES: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lambda x: _times(x, torch.erfc(x * -math.sqrt(0.5)) / 2),
    "gelu_tanh": lambda x: _times(x, torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
    "mish": lambda x: _times(x, torch.tanh(torch.log1p(torch.exp(x)))),
    "tanhshrink": _tanhshrink,
    "softsign": lambda x: torch.where(x.isinf(), x.sign(), functional.softsign(x)),
    "hardsigmoid": lambda x: (x + 3).clamp(0, 6) / 6,
    "hardswish": lambda x: _times(x, (x + 3).clamp(0, 6) / 6),
    "sinc": _sinc,
}
