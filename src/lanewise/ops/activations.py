"""The smooth activations of neural networks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.frontend.value import Value
from lanewise.ops.parameters import functional, refuse, with_parameters
from lanewise.ops.record import SPECIAL, Bound, Op, Typing, floating_function, lw

_SELU_SCALE = 1.0507009873554805
_SELU_DEPTH = 1.7580993408473768  # The scale times alpha.
_ROOT_TWO_OVER_PI = 0.7978845608028654
_CUBIC_WEIGHT = 0.044715
_CHEAP = Bound(4, 8)


def gelu(x: Any, /, *, approximate: str = "none") -> Value:
    if not isinstance(approximate, str) or approximate not in ("none", "tanh"):
        raise ValueError(f"approximate is 'none' or 'tanh', not {approximate!r}")
    return (GELU if approximate == "none" else GELU_TANH).atom(*GELU.unify(x))


def _gelu_curvature(y: Value, x: Value) -> Value:
    return lw.scale(lw.bell(0.5, x), _ROOT_TWO_OVER_PI * (1 - 0.5 * x * x))


def _gelu_tanh_curvature(y: Value, x: Value) -> Value:
    """The second derivative of x·sigmoid(z), where `rise` is z′ and `bend` is x·z″."""
    linear, cubic = 2 * _ROOT_TWO_OVER_PI, 2 * _ROOT_TWO_OVER_PI * _CUBIC_WEIGHT * x * x
    z, rise, bend = x * (linear + cubic), linear + 3 * cubic, 6 * cubic
    return lw.scale(lw.sigmoid_slope(z), 2 * rise + bend - x * rise * rise * lw.tanh(0.5 * z))


def _mish_curvature(y: Value, x: Value) -> Value:
    s, softplus = lw.sigmoid(x), lw.softplus(x)
    factor = 2 + x * (lw.sigmoid(-x) - 2 * s * lw.tanh(softplus))
    return lw.scale(s * lw.tanh_slope(softplus), factor)


def _exponential_unit(x: Value, above: Value, depth: Any, exponent: Value) -> Value:
    """`above` for a positive x, whose exponent is replaced so that it takes no slow path."""
    return lw.where(x > 0, above, depth * lw.expm1(lw.where(x > 0, 0, exponent)))


def elu(x: Any, /, alpha: Any = 1.0) -> Value:
    x, alpha = with_parameters(ELU, x, alpha)
    return _exponential_unit(x, x, alpha, x)


def celu(x: Any, /, alpha: Any = 1.0) -> Value:
    x, alpha = with_parameters(CELU, x, alpha)
    refuse(alpha == 0, ZeroDivisionError("the alpha of celu cannot be 0"))
    return _exponential_unit(x, x, alpha, x / alpha)


def selu(x: Any, /) -> Value:
    (x,) = SELU.unify(x)
    return _exponential_unit(x, _SELU_SCALE * x, _SELU_DEPTH, x)


def logsigmoid(x: Any, /) -> Value:
    (x,) = LOGSIGMOID.unify(x)
    return -lw.softplus(-x)


def _formula(function: Callable[..., Value], doc: str, bound: Bound, spellings: str = "") -> Op:
    more: dict[str, Any] = {"formula": function, "bound": bound, "spellings": spellings}
    return Op(function.__name__, "x", doc, "f", Typing.FLOATING, **more)


GELU = floating_function(
    "gelu",
    '`x * ndtr(x)`, or with `approximate="tanh"` the form that has a `tanh` in place of `erf`.',
    "activations",
    partials=lambda y, x: lw.gelu_slope(x),
    formula=gelu,
    bound=_CHEAP,
)
GELU_TANH = floating_function(
    "gelu_tanh",
    "The tanh form of `gelu`.",
    "activations",
    partials=lambda y, x: lw.gelu_tanh_slope(x),
    bound=_CHEAP,
)
ELU = _formula(
    elu,
    "`x` above 0, and `alpha * expm1(x)` elsewhere. The bound is for `alpha=1`.",
    Bound(1, 1),
    "jax.nn.elu",
)
CELU = _formula(
    celu,
    "`x` above 0, and `alpha * expm1(x / alpha)` elsewhere. The bound is for `alpha=1`.",
    Bound(1, 1),
    "jax.nn.celu",
)
SELU = _formula(selu, "`1.0507… * elu(x, 1.6732…)`.", Bound(3, 3), "jax.nn.selu")
LOGSIGMOID = _formula(logsigmoid, "`log(sigmoid(x))`.", SPECIAL, "jax.nn.log_sigmoid")

RECORDS = (
    *(GELU, ELU, CELU, SELU, LOGSIGMOID),
    floating_function(
        "mish",
        "`x * tanh(softplus(x))`.",
        "activations",
        partials=lambda y, x: lw.mish_slope(x),
        spellings="jax.nn.mish",
        bound=_CHEAP,
    ),
    floating_function(
        "tanhshrink",
        "`x - tanh(x)`, accurate near 0.",
        "activations",
        partials=lambda y, x: lw.square(lw.tanh(x)),
        bound=_CHEAP,
    ),
    floating_function(
        "softsign",
        "`x / (1 + abs(x))`.",
        "activations",
        partials=lambda y, x: lw.square(1 / (1 + abs(x))),
        spellings="jax.nn.soft_sign",
        bound=Bound(2, 2),
    ),
)

INTERNAL = (
    GELU_TANH,
    *(
        floating_function(
            f"{name}_slope", f"The derivative of `{name}`.", "activations", partials=curvature
        )
        for name, curvature in (
            ("gelu", _gelu_curvature),
            ("gelu_tanh", _gelu_tanh_curvature),
            ("mish", _mish_curvature),
        )
    ),
)


def _jax_gelu(x: Any, approximate: Any = True) -> Value:
    return lw.where(approximate, gelu(x, approximate="tanh"), gelu(x))


ADAPTED: dict[str, Callable[..., Any]] = {
    "torch.nn.functional.gelu": functional(gelu, inplace=False),
    "jax.nn.gelu": _jax_gelu,
    "torch.nn.functional.elu": functional(elu),
    "torch.nn.functional.celu torch.celu": functional(celu),
    "torch.nn.functional.selu torch.selu": functional(selu),
    "torch.nn.functional.mish": functional(lambda x: lw.mish(x)),
    "torch.nn.functional.logsigmoid": lambda input: logsigmoid(input),
    "torch.nn.functional.tanhshrink": lambda input: lw.tanhshrink(input),
    "torch.nn.functional.softsign": lambda input: lw.softsign(input),
}
