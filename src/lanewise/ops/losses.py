"""One element's term of each pointwise loss, and PyTorch's spellings of the losses in a kernel."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import derive, unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import shape_of
from lanewise.frontend.trace import keeps_identity, native
from lanewise.frontend.value import Value
from lanewise.ops.parameters import refuse
from lanewise.ops.record import Op, Typing, lw

_HALF_LOG_TWO_PI = 0.9189385332046728
# PyTorch's limit on the divisor of the binary cross-entropy's gradient.
_LEAST_VARIANCE = 1e-12


@native
def floats(*operands: Any) -> list[Value]:
    """The operands in the dtype of their true quotient, so that integers cannot wrap."""
    values = _QUOTIENT.unify(*operands)
    if values[0].dtype.kind == "c":
        raise TypeError(f"a loss takes bool, integer and floating dtypes, not {values[0].dtype}")
    return values


def _difference(input: Any, target: Any) -> Value:
    input, target = floats(input, target)
    return lw.sub(input, target)


def _weighted(term: Value, weight: Any) -> Value:
    return term if weight is None else lw.mul(*floats(term, weight))


@native
def l1_loss(input: Any, target: Any, weight: Any = None) -> Value:
    return _weighted(abs(lw.sub(*_QUOTIENT.unify(input, target))), weight)


def mse_loss(input: Any, target: Any, weight: Any = None) -> Value:
    return _weighted(lw.square(_difference(input, target)), weight)


# In the next two, a NaN takes the quadratic branch, whose derivative is NaN too.


@native
def huber_term(d: Value, delta: Any) -> Value:
    return lw.where(abs(d) > delta, delta * (abs(d) - 0.5 * delta), 0.5 * d * d)


@native
def smooth_l1_term(d: Value, beta: Any) -> Value:
    return lw.where(abs(d) >= beta, abs(d) - 0.5 * beta, 0.5 * d * (d / beta))


def huber_loss(input: Any, target: Any, delta: Any = 1.0, weight: Any = None) -> Value:
    refuse(~lw.gt(delta, 0), ValueError("delta must be above 0"))
    return _weighted(huber_term(_difference(input, target), delta), weight)


def smooth_l1_loss(input: Any, target: Any, beta: Any = 1.0) -> Value:
    refuse(~lw.ge(beta, 0), ValueError("beta must be 0 or more"))
    return smooth_l1_term(_difference(input, target), beta)


@native
def binary_cross_entropy(input: Any, target: Any, weight: Any = None) -> Value:
    return _weighted(CROSS_ENTROPY.atom(*floats(input, target)), weight)


def _cross_entropy_partials(y: Value, p: Value, target: Value) -> tuple[Value, Value]:
    by_p = (p - target) / lw.maximum(p * (1 - p), _LEAST_VARIANCE)
    # The loss is linear in the target.
    by_target = CROSS_ENTROPY.atom(p, 1) - CROSS_ENTROPY.atom(p, 0)
    return lw.where((p < 0) | (p > 1), math.nan, by_p), by_target


@native
def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, pos_weight: Any = None
) -> Value:
    """(1 − t)·softplus(x) + t·softplus(−x), with one softplus and no terms that cancel."""
    x, target = floats(input, target)
    against, towards = 1 - target, _weighted(target, pos_weight)
    # Unlike `abs`, this keeps every derivative right at 0.
    below = lw.where(x > 0, -x, x)
    linear = lw.scale(*floats(lw.where(x > 0, against, towards), below))
    curved = lw.softplus(below) * (1 if pos_weight is None else against + towards)
    return _weighted(curved - linear, weight)


def kl_div(input: Any, target: Any, log_target: Any = False) -> Value:
    x, target = floats(input, target)
    plain = lw.xlogy(target, target) - lw.scale(target, x)
    return lw.where(log_target, lw.scale(lw.exp(target), target - x), plain)


@native
def poisson_nll_loss(
    input: Any, target: Any, log_input: Any = True, full: Any = False, eps: Any = 1e-08
) -> Value:
    x, count = floats(input, target)
    term = lw.where(log_input, lw.exp(x) - count * x, x - count * lw.log(x + eps))
    stirling = (count + 0.5) * lw.log(count) - count + _HALF_LOG_TWO_PI
    return lw.where(lw.logical_and(full, count > 1), term + stirling, term)


@native
def gaussian_nll_loss(
    input: Any, target: Any, var: Any, full: Any = False, eps: Any = 1e-06
) -> Value:
    refuse(lw.lt(var, 0), ValueError("var must be 0 or more"))
    d, var = floats(_difference(input, target), var)
    var = VARIANCE.atom(var, eps)
    term = 0.5 * (lw.log(var) + d * d / var)
    return lw.where(full, term + _HALF_LOG_TWO_PI, term)


@native
def soft_margin_loss(input: Any, target: Any) -> Value:
    return lw.softplus(-lw.mul(*floats(input, target)))


_QUOTIENT = Op("a loss", "", "Gives operands the type of their quotient.", "fc", Typing.DIVIDING)
CROSS_ENTROPY = Op(
    "binary_entropy_term",
    "p target",
    "The binary cross-entropy, with PyTorch's limits on the logarithms and on the gradient.",
    "f",
    bodies={"f": "losses.cross_entropy"},
    partials=_cross_entropy_partials,
)
VARIANCE = Op(
    "least_variance",
    "var eps",
    "`var`, but at least `eps`, and NaN below 0. The gradient passes as if it were not clamped.",
    "f",
    bodies={"f": "losses.least_variance"},
    partials=lambda y, var, eps: (1, None),
)

INTERNAL = (CROSS_ENTROPY, VARIANCE)


def _spelling(term: Callable[..., Value], order: str) -> Callable[..., Value]:
    """PyTorch's function, which has these parameters after `input` and `target`."""
    own, kind = inspect.signature(term).parameters, inspect.Parameter.POSITIONAL_OR_KEYWORD
    reducing = {"size_average": None, "reduce": None, "reduction": "mean"}
    signature = inspect.Signature(
        [
            own.get(name) or inspect.Parameter(name, kind, default=reducing[name])
            for name in ("input", "target", *order.split())
        ]
    )

    def spelling(*args: Any, **kwargs: Any) -> Value:
        given = signature.bind(*args, **kwargs).arguments
        size_average, reduce, reduction = (given.pop(*item) for item in reducing.items())
        is_legacy = size_average is not None or reduce is not None
        if is_legacy:
            reduction = "sum" if unwrap(size_average) is False else "mean"
            reduction = "none" if unwrap(reduce) is False else reduction
        is_weighted_mean = (
            reduction == "mean" and term in (l1_loss, mse_loss) and given.get("weight") is not None
        )
        is_by_sample = reduction == "batchmean" and term is kl_div
        if reduction not in ("none", "sum", "mean") and not is_by_sample:
            raise KernelError(
                f'in a kernel, the reduction of `{term.__name__}` is "none", "sum" or "mean"'
            )
        terms: Value = derive(term(**given), [*given.values()])
        if is_by_sample:
            return lw.sum(terms) / (*shape_of(given["input"]), 1)[0]
        if is_weighted_mean:
            return lw.sum(terms) / lw.sum(given["weight"])
        return terms if reduction == "none" else getattr(lw, reduction)(terms)

    spelling.__signature__ = signature  # type: ignore[attr-defined]
    return keeps_identity(spelling)


_REDUCING = "size_average reduce reduction"

ADAPTED: dict[str, Callable[..., Any]] = {
    f"torch.nn.functional.{term.__name__}": _spelling(term, order)
    for term, order in (
        (l1_loss, f"{_REDUCING} weight"),
        (mse_loss, f"{_REDUCING} weight"),
        (huber_loss, "reduction delta weight"),
        (smooth_l1_loss, f"{_REDUCING} beta"),
        (binary_cross_entropy, f"weight {_REDUCING}"),
        (binary_cross_entropy_with_logits, f"weight {_REDUCING} pos_weight"),
        (kl_div, f"{_REDUCING} log_target"),
        (poisson_nll_loss, "log_input full size_average eps reduce reduction"),
        (gaussian_nll_loss, "var full eps reduction"),
        (soft_margin_loss, _REDUCING),
    )
}
