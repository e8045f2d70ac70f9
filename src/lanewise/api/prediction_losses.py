"""The L1 loss, and the losses that are likelihoods. Their gradients come from autograd."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.api.arguments import library_of, shape_of
from lanewise.api.loss_steps import run_loss, widened, widening
from lanewise.api.naming import kernel_named
from lanewise.ops import losses as terms


@kernel_named("l1_loss")
def _l1(input: Any, target: Any, widen: str) -> Any:
    return terms.l1_loss(widened(input, widen), widened(target, widen))


@kernel_named("binary_cross_entropy")
def _cross_entropy(input: Any, target: Any, widen: str, weight: Any) -> Any:
    return terms.binary_cross_entropy(widened(input, widen), target, weight)


@kernel_named("binary_cross_entropy_with_logits")
def _with_logits(input: Any, target: Any, widen: str, weight: Any, pos_weight: Any) -> Any:
    x = widened(input, widen)
    return terms.binary_cross_entropy_with_logits(x, target, weight, pos_weight)


@kernel_named("poisson_nll_loss")
def _poisson(input: Any, target: Any, widen: str, log_input: Any, full: Any, eps: Any) -> Any:
    return terms.poisson_nll_loss(widened(input, widen), target, log_input, full, eps)


@kernel_named("gaussian_nll_loss")
def _gaussian(input: Any, target: Any, widen: str, var: Any, full: Any, eps: Any) -> Any:
    return terms.gaussian_nll_loss(widened(input, widen), target, var, full, eps)


@kernel_named("soft_margin_loss")
def _soft_margin(input: Any, target: Any, widen: str) -> Any:
    return terms.soft_margin_loss(widened(input, widen), target)


def l1_loss(input: Any, target: Any, /, *, reduction: str = "mean", out: Any = None) -> Any:
    """`abs(input - target)`."""
    return run_loss(_l1, (input, target, widening(input, target)), reduction, out)


def binary_cross_entropy(
    input: Any, target: Any, /, weight: Any = None, *, reduction: str = "mean", out: Any = None
) -> Any:
    """`-target * log(input) - (1 - target) * log(1 - input)`, times `weight`.

    As in PyTorch, a logarithm is at least -100, and the gradient's divisor at least 1e-12. An
    `input` outside [0, 1] gives NaN.
    """
    return run_loss(
        _cross_entropy, (input, target, widening(input, target), weight), reduction, out
    )


def binary_cross_entropy_with_logits(
    input: Any,
    target: Any,
    /,
    weight: Any = None,
    *,
    reduction: str = "mean",
    pos_weight: Any = None,
    out: Any = None,
) -> Any:
    """The cross-entropy of `sigmoid(input)`, with no limits. `pos_weight` scales its first term."""
    operands = (input, target, widening(input, target), weight, pos_weight)
    return run_loss(_with_logits, operands, reduction, out)


def poisson_nll_loss(
    input: Any,
    target: Any,
    /,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-08,
    reduction: str = "mean",
    out: Any = None,
) -> Any:
    """`exp(input) - target * input`, or without `log_input`, `input - target * log(input + eps)`.

    `full` adds Stirling's approximation of `log(target!)` where `target` is above 1.
    """
    operands = (input, target, widening(input, target), bool(log_input), bool(full), eps)
    return run_loss(_poisson, operands, reduction, out)


def gaussian_nll_loss(
    input: Any,
    target: Any,
    var: Any,
    /,
    full: bool = False,
    eps: float = 1e-06,
    *,
    reduction: str = "mean",
    out: Any = None,
) -> Any:
    """`(log(var) + (input - target)**2 / var) / 2`, and with `full`, `log(2 * pi) / 2` more.

    `var` counts as at least `eps`, and a negative element gives NaN. As in PyTorch, it may lack
    the last axis of `input`.
    """
    library = library_of(var)
    if (
        not (library and library.has_labels)
        and shape_of(var)
        and shape_of(var) == shape_of(input)[:-1]
    ):
        var = (var if hasattr(var, "shape") else np.asarray(var))[..., None]
    operands = (input, target, widening(input, target), var, bool(full), eps)
    return run_loss(_gaussian, operands, reduction, out)


def soft_margin_loss(
    input: Any, target: Any, /, *, reduction: str = "mean", out: Any = None
) -> Any:
    """`softplus(-target * input)`."""
    return run_loss(_soft_margin, (input, target, widening(input, target)), reduction, out)
