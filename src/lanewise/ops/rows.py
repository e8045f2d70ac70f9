"""Softmax, norms and cross-entropy, written with the public built-ins as any user's rows are."""

from __future__ import annotations

import math
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import frame_of, framed
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT64
from lanewise.ir.node import FALSE
from lanewise.ir.reductions import count
from lanewise.ir.simplify import cast
from lanewise.ops.record import lw
from lanewise.ops.reducers import AMAX
from lanewise.ops.reductions import Reducing, inexact, require_real
from lanewise.ops.row import Row


def softmax(input: Any, dim: Any = -1, dtype: Any = None) -> Value:
    e = lw.exp(_shifted(_floats("softmax", input, dtype), dim))
    return e * (1 / lw.sum(e, dim, keepdims=True))


def log_softmax(input: Any, dim: Any = -1, dtype: Any = None) -> Value:
    x = _shifted(_floats("log_softmax", input, dtype), dim)
    return x - lw.log(lw.sum(lw.exp(x), dim, keepdims=True))


def rms_norm(input: Any, rank: int, weight: Any = None, eps: Any = None) -> Value:
    x, axes = _floats("rms_norm", input), tuple(range(-rank, 0))
    eps = x.dtype.computed.format.epsilon if eps is None else eps
    return _affine(x, x * lw.rsqrt(lw.mean(x * x, axes, keepdims=True) + eps), weight, None)


def layer_norm(
    input: Any, rank: int, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Value:
    x, axes = _floats("layer_norm", input), tuple(range(-rank, 0))
    d = x - lw.mean(x, axes, keepdims=True)
    return _affine(x, d * lw.rsqrt(lw.mean(d * d, axes, keepdims=True) + eps), weight, bias)


def cross_entropy(
    input: Any, target: Any, ignore_index: Any, smoothing: Any = None, dtype: Any = None
) -> Value:
    """Each row's loss. `target` has the last axis too, with length 1."""
    x, label = _shifted(_floats("cross_entropy", input, dtype), -1), as_value(target)
    if not label.dtype.is_integer:
        raise TypeError(f"cross_entropy takes class indices, which are integers, not {label.dtype}")
    label, classes = Value(cast(label.node, INT64), INT64), Row(x, -1, keepdims=False)
    is_label = Value(classes.index(), INT64) == label
    picked = lw.sum(lw.where(is_label, x, 0), -1, keepdims=True)
    if smoothing is not None:
        picked = (1 - smoothing) * picked + smoothing * lw.mean(x, -1, keepdims=True)
    loss = lw.log(lw.sum(lw.exp(x), -1, keepdims=True)) - picked
    is_class = (label >= 0) & (label < Value(cast(count(classes.axes), INT64), INT64))
    if classes.missing is not FALSE:
        is_class = classes.reduced(AMAX, lw.cast(is_label, INT64)) > 0
    return classes.result(lw.where(label == ignore_index, 0, lw.where(is_class, loss, math.nan)))


def require_row_losses(target: Any, reduction: Any) -> None:
    """Checks a call of `lw.cross_entropy` in a kernel."""
    if any(frame_of(as_value(target))[-1:]):
        raise KernelError("a kernel's arguments broadcast, so pass it target[..., None]")
    if reduction != "none":
        raise KernelError(
            'in a kernel, `cross_entropy` needs reduction="none"; reduce the losses after the call'
        )


def _floats(name: str, x: Any, dtype: Any = None) -> Value:
    value = inexact(x, dtype)
    require_real(name, value)
    return framed(value, frame_of(value))


def _shifted(x: Value, dim: Any) -> Value:
    """`x - lw.amax(x, dim, keepdims=True)`, but a row may have no elements."""
    row = Row(x, dim)
    return x - row.result(lw.detach(row.reduced(AMAX)))


def _affine(x: Value, y: Value, weight: Any, bias: Any) -> Value:
    """The result has the dtype of `x`, whatever those of the parameters are."""
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    require_real("a norm", y)
    return Value(cast(y.node, x.node.dtype), *x.typed)


REDUCING = (
    Reducing(
        "softmax",
        "input",
        "`exp(input)` over its sum along `dim`. A row of -inf gives NaN.",
        formula=softmax,
        static=("dim",),
    ),
    Reducing(
        "log_softmax",
        "input",
        "The logarithm of `softmax`, without underflow.",
        formula=log_softmax,
        static=("dim",),
    ),
    # `api/reductions.py` checks and passes the arguments of these.
    Reducing("rms_norm", "input", "", formula=rms_norm, static=("rank",)),
    Reducing("layer_norm", "input", "", formula=layer_norm, static=("rank",)),
    Reducing("cross_entropy", "input", "", formula=cross_entropy),
)
