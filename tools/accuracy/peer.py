"""PyTorch's functions: a peer in each dtype, and in float64 the screen for float32 sweeps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from tools.accuracy import special_functions
from tools.accuracy.formats import Array, numpy_dtype
from tools.accuracy.formulas import cotangent_derivative, reflection_term
from tools.accuracy.general_peers import PEERS, REFERENCES
from tools.accuracy.subjects import FOR_LIKELIHOODS, Subject

Tensor = Any

# PyTorch's polygamma takes one step for each unit below 0, so it is not asked further down.
LEAST_POLYGAMMA_INPUT = -1000.0
# PyTorch's lgamma and digamma cancel to an absolute error of about 2^-45, which is 1/64 of a
# float32 ULP of this size.
BESIDE_A_ZERO = 2.0**-16
_ELSEWHERE = {
    **{name: getattr(torch.special, name) for name in special_functions.FORMULAS},
    "ndtr": torch.special.ndtr,
    "gammainc": torch.igamma,
    "gammaincc": torch.igammac,
    "silu": torch.nn.functional.silu,
    "softplus": torch.nn.functional.softplus,
    **PEERS,
}


def to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


def to_array(tensor: Tensor) -> Array:
    dtype = numpy_dtype(str(tensor.dtype).removeprefix("torch."))
    return np.asarray(tensor.cpu().contiguous().view(torch.uint8).numpy().view(dtype))


def peer_function(subject: Subject) -> Callable[..., Tensor]:
    if subject.order:
        return lambda x: torch.polygamma(subject.order, x)
    function: Callable[..., Tensor] = _ELSEWHERE.get(subject.name) or getattr(torch, subject.name)
    return function


def has_peer(subject: Subject) -> bool:
    return subject.name in _ELSEWHERE or subject.name not in FOR_LIKELIHOODS


def peer_results(subject: Subject, arguments: Sequence[Array]) -> tuple[Array, Array] | None:
    """PyTorch's results and a mask of those that count, or None if it lacks the dtype."""
    if not has_peer(subject):
        return None
    asked = np.ones(len(arguments[0]), bool)
    if subject.name == "multigammaln":  # It takes one dimension for a whole tensor.
        return None
    if subject.name == "polygamma":
        with np.errstate(invalid="ignore"):
            asked = arguments[0] >= LEAST_POLYGAMMA_INPUT
        arguments = [np.where(asked, arguments[0], np.ones_like(arguments[0]))]
    try:
        return to_array(peer_function(subject)(*map(to_tensor, arguments))), asked
    except NotImplementedError:
        return None


def reference(subject: Subject, x: Tensor) -> Tensor:
    """The function in float64, for float32 inputs.

    PyTorch's own is used, except where it cancels, cuts a series short or has other special values.
    Its special functions are too inexact, so there our own float64 result is used, which sampling
    holds to its bound in multiple precision.
    """
    if subject.name in special_functions.FORMULAS or not has_peer(subject):
        return subject(x)
    if subject.order:
        return _polygamma(subject.order, x, subject.sign < 0)
    if subject.name in REFERENCES:
        return REFERENCES[subject.name](x)
    if subject.name == "ndtr":
        return torch.erfc(x * -math.sqrt(0.5)) / 2
    if subject.name == "softplus":
        return x.clamp(min=0) + torch.log1p(torch.exp(-x.abs()))
    if subject.name == "silu":
        return (x * torch.sigmoid(x)).masked_fill(x == -math.inf, 0)
    return peer_function(subject)(x)


def doubtful(subject: Subject, expected: Tensor) -> Tensor | None:
    """Where `reference` is too inexact to judge a float32 result, if anywhere."""
    if subject.name == "digamma" or (subject.name == "lgamma" and subject.sign < 0):
        return expected.abs() < BESIDE_A_ZERO
    return None


def _polygamma(order: int, x: Tensor, negative: bool) -> Tensor:
    if not negative:
        zeta = torch.special.zeta(order + 1, x.nan_to_num(1.0)).masked_fill(x == math.inf, 0)
        return (zeta * float((-1) ** (order + 1) * math.factorial(order))).where(x == x, x)
    offset = x - torch.round(x)
    coefficients = [float(coefficient) for coefficient in cotangent_derivative(order)]
    value = (-1) ** order * _polygamma(order, 1 - x, False)
    value = value - reflection_term(torch, coefficients, offset)
    value = value.masked_fill(offset == 0, math.inf if order % 2 else math.nan)
    return value.masked_fill(x == 0, math.inf)


def description(device: str) -> str:
    place = torch.cuda.get_device_name(device) if device != "cpu" else "the CPU"
    return f"PyTorch {torch.__version__.split('+')[0]} on {place}"
