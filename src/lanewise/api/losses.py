"""Three losses and their gradients, each one pass over its operands."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.api.arguments import check_reduction, library_of, shape_of
from lanewise.api.loss_steps import run_loss, widened, widening
from lanewise.api.naming import kernel_named
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value
from lanewise.kernel.kernel import kernel
from lanewise.ops.catalogue import OPS
from lanewise.ops.losses import floats as _floats
from lanewise.ops.losses import huber_term, smooth_l1_term

_clamp, _sign = OPS["clamp"], OPS["sign"]


@native
def _difference(input: Any, target: Any, widen: str = "") -> Value:
    input, target = (widened(x, widen) for x in _floats(input, target))
    return input - target  # type: ignore[no-any-return]


@kernel_named("mse_loss")
def _mse(input: Any, target: Any, widen: str) -> Any:
    d = _difference(input, target, widen)
    return d * d


@kernel_named("huber_loss")
def _huber(input: Any, target: Any, widen: str, delta: Any) -> Any:
    return huber_term(_difference(input, target, widen), delta)


@kernel_named("smooth_l1_loss")
def _smooth_l1(input: Any, target: Any, widen: str, beta: Any) -> Any:
    return smooth_l1_term(_difference(input, target, widen), beta)


@kernel_named("mse_loss_backward")
def _mse_backward(grad_output: Any, input: Any, target: Any, scale: Any) -> Any:
    input, target, grad_output = _floats(input, target, grad_output)
    return 2 * scale * (input - target) * grad_output


@kernel_named("huber_loss_backward")
def _huber_backward(grad_output: Any, input: Any, target: Any, scale: Any, delta: Any) -> Any:
    input, target, grad_output = _floats(input, target, grad_output)
    return scale * _clamp(input - target, -delta, delta) * grad_output


@kernel_named("smooth_l1_loss_backward")
def _smooth_l1_backward(grad_output: Any, input: Any, target: Any, scale: Any, beta: Any) -> Any:
    input, target, grad_output = _floats(input, target, grad_output)
    d = input - target
    return scale * (_sign(d) if abs(d) >= beta else d / beta) * grad_output


@kernel
def _counted(input: Any, target: Any, nan_is_missing: bool) -> Any:
    d = _difference(input, target)
    return 0 if nan_is_missing and d != d else 1


def mse_loss(input: Any, target: Any, /, *, reduction: str = "mean", out: Any = None) -> Any:
    """`(input - target)**2`, reduced by `"mean"`, `"sum"` or `"none"`."""
    return run_loss(_mse, (input, target, widening(input, target)), reduction, out)


def huber_loss(
    input: Any, target: Any, /, *, reduction: str = "mean", delta: float = 1.0, out: Any = None
) -> Any:
    """`d**2 / 2` where `d = input - target` is within `delta` of 0, and its tangents beyond."""
    delta = _checked_delta(delta)
    return run_loss(_huber, (input, target, widening(input, target), delta), reduction, out)


def smooth_l1_loss(
    input: Any, target: Any, /, *, reduction: str = "mean", beta: float = 1.0, out: Any = None
) -> Any:
    """The Huber loss with `delta=beta`, divided by `beta`. With `beta=0` it is the L1 loss."""
    beta = _checked_beta(beta)
    return run_loss(_smooth_l1, (input, target, widening(input, target), beta), reduction, out)


def mse_loss_backward(
    grad_output: Any, input: Any, target: Any, /, *, reduction: str = "mean", out: Any = None
) -> Any:
    """The gradient of `mse_loss` with respect to `input`."""
    return _mse_backward(grad_output, input, target, _scale(input, target, reduction), out=out)


def huber_loss_backward(
    grad_output: Any,
    input: Any,
    target: Any,
    /,
    *,
    reduction: str = "mean",
    delta: float = 1.0,
    out: Any = None,
) -> Any:
    """The gradient of `huber_loss` with respect to `input`."""
    delta = _checked_delta(delta)
    scale = _scale(input, target, reduction)
    return _huber_backward(grad_output, input, target, scale, delta, out=out)


def smooth_l1_loss_backward(
    grad_output: Any,
    input: Any,
    target: Any,
    /,
    *,
    reduction: str = "mean",
    beta: float = 1.0,
    out: Any = None,
) -> Any:
    """The gradient of `smooth_l1_loss` with respect to `input`. With `beta=0`, a tie gives 0."""
    beta = _checked_beta(beta)
    scale = _scale(input, target, reduction)
    return _smooth_l1_backward(grad_output, input, target, scale, beta, out=out)


def _scale(input: Any, target: Any, reduction: str) -> Any:
    check_reduction(reduction)
    return 1 / max(_count(input, target), 1) if reduction == "mean" else 1.0


def _count(input: Any, target: Any) -> Any:
    """The number of terms in a mean. A kernel reports shapes that do not broadcast."""
    library = library_of(input, target)
    if library and not library.knows_count((input, target)):
        count = _counted.sum(input, target, library.has_labels)
        return int(np.sum(np.ma.filled(np.asanyarray(count), 0)))
    first, second = tuple(shape_of(input)), tuple(shape_of(target))
    padding = len(first) - len(second)
    pairs = zip((1,) * -padding + first, (1,) * padding + second, strict=True)
    return math.prod([b if a == 1 else a for a, b in pairs])


def _checked_delta(delta: float) -> float:
    _check_number("delta", delta)
    if not delta > 0:
        raise ValueError(f"delta must be above 0, not {delta}")
    return float(delta)


def _checked_beta(beta: float) -> float:
    _check_number("beta", beta)
    if not beta >= 0:
        raise ValueError(f"beta must be 0 or more, not {beta}")
    return float(beta)


def _check_number(name: str, value: Any) -> None:
    if not isinstance(value, (int, float, np.integer, np.floating)):
        raise TypeError(
            f"{name} must be a real number (static under jit), not a {type(value).__name__}"
        )
