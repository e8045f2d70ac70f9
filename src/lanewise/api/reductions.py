"""The built-in reductions, softmax, the norms and cross-entropy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.api.arguments import check_reduction, library_of, shape_of
from lanewise.api.builtins import builtin
from lanewise.api.naming import kernel_named
from lanewise.frontend.trace import keeps_identity
from lanewise.frontend.value import Value
from lanewise.locks import imported

sum = builtin("sum")
mean = builtin("mean")
prod = builtin("prod")
amax = builtin("amax")
amin = builtin("amin")
argmax = builtin("argmax")
argmin = builtin("argmin")
any = builtin("any")
all = builtin("all")
var = builtin("var")
std = builtin("std")
logsumexp = builtin("logsumexp")
softmax = builtin("softmax")
log_softmax = builtin("log_softmax")

_rms_norm = builtin("rms_norm")
_layer_norm = builtin("layer_norm")
_cross_entropy = builtin("cross_entropy")
_cast = builtin("cast")
_where = builtin("where")


def _rank(input: Any, normalized_shape: Any, weight: Any, bias: Any = None) -> int:
    """How many axes a norm runs over."""
    if isinstance(input, Value):
        return int(imported("lanewise.ops.row_spellings").normalised_rank(input, normalized_shape))
    shape, own = normalized_shape, shape_of(input)
    if not isinstance(shape, tuple):
        shape = tuple(shape) if isinstance(shape, list) else (shape,)
    rank = len(shape)
    if not 0 < rank <= len(own) or (own[-1] != shape[0] if rank == 1 else own[-rank:] != shape):
        raise ValueError(
            f"'normalized_shape' is {tuple(shape)}, but the input has shape {tuple(own)}"
        )
    if weight is not None and shape_of(weight) != shape:
        raise _misshapen("weight", weight, shape)
    if bias is not None and shape_of(bias) != shape:
        raise _misshapen("bias", bias, shape)
    return rank


def _misshapen(label: str, x: Any, shape: Any) -> ValueError:
    return ValueError(f"'{label}' has shape {tuple(shape_of(x))}, and must have {tuple(shape)}")


@keeps_identity
def rms_norm(
    input: Any,
    normalized_shape: Any,
    weight: Any = None,
    eps: float | None = None,
    *,
    out: Any = None,
) -> Any:
    """`input / sqrt(mean(input**2) + eps) * weight` over the last axes, in the dtype of `input`.

    `eps` is by default the epsilon of the dtype that is computed in.
    """
    return _rms_norm(input, _rank(input, normalized_shape, weight), weight, eps, out=out)


@keeps_identity
def layer_norm(
    input: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
) -> Any:
    """`(input - mean) / sqrt(var + eps) * weight + bias` over the last axes, in its own dtype."""
    rank = _rank(input, normalized_shape, weight, bias)
    return _layer_norm(input, rank, weight, bias, eps, out=out)


@kernel_named("cross_entropy")
def _total(losses: Any, target: Any, ignore_index: Any, reduction: str, dtype: Any) -> Any:
    total = sum(losses, dtype="float64")
    if reduction == "sum":
        return _cast(total, dtype)
    # A library that leaves a NaN out of the total leaves it out of the count too.
    counted = _where(losses != losses, math.nan, target != ignore_index)
    return _cast(total / sum(counted, dtype="float64"), dtype)


@keeps_identity
def cross_entropy(
    input: Any,
    target: Any,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    """The loss of logits along the last axis against class indices, reduced as `reduction` says.

    A row whose target is `ignore_index` counts for nothing. Any other target out of range gives
    that row a loss of NaN, and no gradient. Inside a kernel, `target` has a last axis of length 1
    and the reduction is "none".
    """
    if isinstance(input, Value):
        imported("lanewise.ops.rows").require_row_losses(target, reduction)
        is_plain = not isinstance(label_smoothing, Value) and label_smoothing == 0
        return _cross_entropy(input, target, ignore_index, None if is_plain else label_smoothing)
    check_reduction(reduction)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}")
    if not hasattr(target, "shape"):
        target = np.asarray(target)
    if not (shape := shape_of(input)) or shape[:-1] != target.shape:
        raise ValueError(
            f"'target' has shape {tuple(target.shape)}, but must have that of the input, "
            f"{tuple(shape)}, without its last axis, which holds the classes"
        )
    library = library_of(target)
    labels = library.per_row(target, input) if library else target[..., None]
    arguments = (input, labels, ignore_index, label_smoothing or None)
    if reduction == "none":
        return _cross_entropy(*arguments)
    name = str(getattr(input, "dtype", "float64")).removeprefix("torch.")
    is_narrow = name in ("float16", "bfloat16") or name.startswith("float8")
    losses = _cross_entropy(*arguments, "float32" if is_narrow else None)
    return _total(
        losses, target, ignore_index, reduction, input.dtype if is_narrow else losses.dtype
    )
