"""The piecewise activations of neural networks.

At a corner the gradient is that of the library whose spelling is used, and PyTorch's for `lw`.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import Any

from lanewise.frontend.captured_views import is_captured, view
from lanewise.frontend.conversion import as_value, derive, weaken
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import shape_of
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT64
from lanewise.ir.promotion import Strength
from lanewise.ops.parameters import functional, refuse, with_parameters
from lanewise.ops.record import ORDERED, Bound, Op, Typing, lw
from lanewise.ops.spellings import floating

# Each test is written so that a NaN takes the branch that passes it on.


def _whole_for(x: Value, number: Any) -> Value:
    """Beside integers a Python float is truncated, so that the result keeps their dtype."""
    value = as_value(number)
    is_float = value.dtype.kind == "f" and value.strength is Strength.WEAK
    return weaken(value, INT64) if x.dtype.is_integer and is_float else value


def relu(x: Any, /) -> Value:
    (x,) = RELU.unify(x)
    return lw.where(x <= 0, 0, x)


def leaky_relu(x: Any, /, negative_slope: Any = 0.01) -> Value:
    x, slope = with_parameters(LEAKY_RELU, x, negative_slope)
    return lw.where(x > 0, x, slope * x)


def prelu(x: Any, weight: Any, /) -> Value:
    return leaky_relu(*with_parameters(PRELU, x, weight))


def hardtanh(x: Any, /, min_val: Any = -1.0, max_val: Any = 1.0) -> Value:
    (x,) = HARDTANH.unify(x)
    refuse(lw.gt(min_val, max_val), ValueError("min_val cannot be greater than max_val"))
    if x.dtype.is_integer:
        return lw.clamp(x, _whole_for(x, min_val), _whole_for(x, max_val))
    return lw.where(x <= min_val, min_val, lw.where(x >= max_val, max_val, x))


def relu6(x: Any, /) -> Value:
    return hardtanh(RELU6.unify(x)[0], 0, 6)


def _ramp(x: Value) -> Value:
    return (x + 3) * (1 / 6)


def hardsigmoid(x: Any, /) -> Value:
    (x,) = HARDSIGMOID.unify(x)
    return lw.where(x <= -3, 0, lw.where(x >= 3, 1, _ramp(x)))


def hardswish(x: Any, /) -> Value:
    (x,) = HARDSWISH.unify(x)
    return lw.where(x <= -3, -0.0, lw.where(x >= 3, x, x * _ramp(x)))


def hardshrink(x: Any, /, lambd: Any = 0.5) -> Value:
    x, lambd = with_parameters(HARDSHRINK, x, lambd)
    return lw.where(abs(x) <= lambd, 0, x)


def softshrink(x: Any, /, lambd: Any = 0.5) -> Value:
    x, lambd = with_parameters(SOFTSHRINK, x, lambd)
    refuse(lambd < 0, ValueError("the lambd of softshrink must be 0 or more"))
    return lw.where(abs(x) <= lambd, 0, x - lw.where(x < 0, -lambd, lambd))


def threshold(x: Any, /, threshold: Any, value: Any) -> Value:
    (x,) = THRESHOLD.unify(x)
    x, value = THRESHOLD.unify(x, _whole_for(x, value))
    return lw.where(x <= _whole_for(x, threshold), value, x)


def _floating(formula: Callable[..., Value], doc: str, **more: Any) -> Op:
    return Op(formula.__name__, "x", doc, "f", Typing.FLOATING, formula=formula, **more)


def _ordered(formula: Callable[..., Value], doc: str, **more: Any) -> Op:
    return Op(formula.__name__, "x", doc, "iuf", Typing.COUNTING, formula=formula, **more)


RELU = Op(
    "relu",
    "x",
    "`x` above 0, and 0 elsewhere. Unlike a clamp, it passes no gradient at 0.",
    ORDERED,
    formula=relu,
    spellings="jax.nn.relu",
)
RELU6 = _ordered(relu6, "`hardtanh(x, 0, 6)`.")
HARDTANH = _ordered(hardtanh, "A clamp that passes no gradient at its bounds.")
THRESHOLD = _ordered(threshold, "`x` above `threshold`, and `value` elsewhere.")
LEAKY_RELU = _floating(leaky_relu, "`x` above 0, and `negative_slope * x` elsewhere.")
PRELU = _floating(
    prelu,
    "`leaky_relu(x, weight)`. The weight broadcasts like any operand, so for the channels of an "
    "NCHW image its shape is `(C, 1, 1)`.",
)
HARDSIGMOID = _floating(
    hardsigmoid, "`relu6(x + 3) / 6`.", spellings="jax.nn.hard_sigmoid", bound=Bound(2, 2)
)
HARDSWISH = _floating(
    hardswish,
    "`x * hardsigmoid(x)`.",
    spellings="jax.nn.hard_swish jax.nn.hard_silu",
    bound=Bound(4, 4),
)
HARDSHRINK = _floating(hardshrink, "0 within `lambd` of 0, and `x` elsewhere.")
SOFTSHRINK = _floating(softshrink, "`x` moved toward 0 by `lambd`, and no further than 0.")

RECORDS = (
    *(RELU, RELU6, LEAKY_RELU, PRELU, THRESHOLD),
    *(HARDTANH, HARDSIGMOID, HARDSWISH, HARDSHRINK, SOFTSHRINK),
)


def by_channel(weight: Any, input: Any) -> Value:
    """PyTorch lays a weight along axis 1, but a kernel's operands broadcast from the last axis."""
    if is_captured(weight):
        rank = len(shape_of(input))
        sizes = (-1, *[1] * (rank - 2)) if rank > 1 else ((),)
        return as_value(view(weight, methodcaller("view", *sizes)))
    if as_value(weight).strength is Strength.STRONG:
        raise KernelError(
            "PyTorch lays this weight along axis 1, but a kernel's operands broadcast from the "
            "last axis; use lw.prelu or arithmetic, with a shape of (C, 1, 1) for an NCHW image"
        )
    return as_value(weight)


def _torch_prelu(input: Any, weight: Any) -> Value:
    return prelu(input, by_channel(weight, input))


def _batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: Any = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Value:
    refuse(training, KernelError("a kernel takes `batch_norm` only in evaluation; call .eval()"))
    x = as_value(input)
    y = (x - by_channel(running_mean, x)) * lw.rsqrt(by_channel(running_var, x) + eps)
    y = y if weight is None else y * by_channel(weight, x)
    y = y if bias is None else y + by_channel(bias, x)
    return y if y.dtype is x.dtype else derive(lw.cast(y, x.dtype), [y])


def _rrelu(x: Any, lower: Any = 1 / 8, upper: Any = 1 / 3, training: Any = False) -> Value:
    refuse(training, KernelError("in training rrelu is random; use lw.Random and lw.leaky_relu"))
    return leaky_relu(x, (lower + upper) / 2)


def _jax_leaky_relu(x: Any, negative_slope: Any = 0.01) -> Value:
    return lw.where(lw.ge(x, 0), x, lw.mul(negative_slope, x))


ADAPTED: dict[str, Callable[..., Any]] = {
    "torch.nn.functional.relu torch.relu": functional(relu),
    "torch.nn.functional.relu6": functional(relu6),
    "torch.nn.functional.leaky_relu": functional(leaky_relu),
    "torch.nn.functional.prelu torch.prelu": _torch_prelu,
    "torch.nn.functional.batch_norm": _batch_norm,
    "torch.nn.functional.rrelu torch.rrelu": functional(_rrelu),
    "torch.nn.functional.threshold torch.threshold": functional(threshold),
    "torch.nn.functional.hardtanh": functional(hardtanh),
    "torch.nn.functional.hardsigmoid": functional(hardsigmoid),
    "torch.nn.functional.hardswish": functional(hardswish),
    "torch.nn.functional.hardshrink torch.hardshrink": functional(hardshrink, inplace=False),
    "torch.nn.functional.softshrink": functional(softshrink, inplace=False),
    "jax.nn.relu6": lambda x: relu6(floating(x)),
    "jax.nn.leaky_relu": _jax_leaky_relu,
    "jax.nn.hard_tanh": lambda x: lw.clamp(x, -1, 1),
}
