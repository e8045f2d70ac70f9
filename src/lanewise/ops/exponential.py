"""Exponentials, logarithms, powers, and the activations that are made of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import unwrap
from lanewise.frontend.value import Value
from lanewise.ops.parameters import functional, with_parameters
from lanewise.ops.record import (
    ELEMENTARY,
    MEASURED,
    SPECIAL,
    Bound,
    Op,
    Typing,
    everywhere,
    floating_function,
    in_array_libraries,
    lw,
)
from lanewise.ops.slopes import cosine_of, unsigned_zero, zero_if_none

_LN_2 = 0.6931471805599453
_LOG2_E = 1.4426950408889634
_LOG10_E = 0.4342944819032518
_REAL_BOUND_ONLY = Bound(1, 1, None)
# From here on softplus(x) rounds to x, even in float64.
_SOFTPLUS_LINEAR = 40.0


def _pow_partials(y: Value, a: Value, b: Value) -> tuple[Value, Value]:
    """A negative base has powers only at whole exponents, and that of 0 or inf jumps at 0."""
    by_base, by_exponent = lw.guarded_mul(b, lw.pow(a, b - 1)), lw.guarded_mul(y, lw.log(a))
    is_isolated = ((a.real < 0) & lw.isinf(b)) | ((a == 1) & lw.isnan(b))
    jumps = (b == 0) & ((a == 0) | lw.isinf(a))
    return lw.where(is_isolated, 0, by_base), lw.where(jumps, 0, zero_if_none(y, by_exponent))


def _rsqrt_slope(y: Value, x: Value) -> Any:
    """In two factors, since in a norm the cube of `y` leaves the range before the gradient does."""
    return -0.5 * y / x if x.dtype.kind == "c" else (-0.5 * y, y * abs(y))


def logaddexp_partials(y: Value, a: Value, b: Value, rate: float = 1.0) -> tuple[Any, ...]:
    """For the base whose logarithm is `rate`. Between equal infinities there is no limit."""
    has_gap, gap = (a != b) | lw.isfinite(a), (a - b) * rate
    return (has_gap, lw.softplus_slope(gap)), (has_gap, lw.softplus_slope(-gap))


def _xlogy_partials(_: Value, x: Value, y: Value) -> tuple[Value, Value]:
    return lw.where((x == 0) & (y <= 0), 0, lw.log(y)), lw.guarded_div(x, unsigned_zero(y))


def softplus(x: Any, /, beta: Any = 1.0, threshold: Any = None) -> Value:
    if isinstance(unwrap(beta), int | float) and unwrap(beta) == 1:
        (x,) = SOFTPLUS.unify(x)
        z, curve = x, SOFTPLUS.atom(x)
    else:
        x, beta = with_parameters(SOFTPLUS, x, beta)
        z, curve = beta * x, SOFTPLUS.atom(beta * x)
        # The lower tail would magnify the product's rounding error |z| times, so that is put back.
        corrected = lw.fma(curve, lw.fma(beta, x, -z), curve)
        curve = lw.where((z < -1) & (curve > 0), corrected, curve) / beta
        threshold = _SOFTPLUS_LINEAR if threshold is None else threshold
    return curve if threshold is None else lw.where(z > threshold, x, curve)


SOFTPLUS = floating_function(
    "softplus",
    "`log(1 + exp(beta * x)) / beta`, and `x` where `beta * x` is above a `threshold`. "
    "The bound is for the defaults.",
    "logistic",
    partials=lambda y, x: lw.softplus_slope(x),
    formula=softplus,
    spellings="scipy.special.softplus jax.nn.softplus",
    bound=SPECIAL,
)

RECORDS = (
    floating_function(
        "exp",
        "e to the power `x`.",
        "exponential",
        "complex_exponential",
        partials=lambda y, x: y,
        spellings=everywhere("exp"),
        bound=ELEMENTARY,
    ),
    floating_function(
        "exp2",
        "2 to the power `x`.",
        "exponential",
        "complex_exponential",
        partials=lambda y, x: y * _LN_2,
        spellings=f"{everywhere('exp2')} torch.special.exp2 scipy.special.exp2",
        bound=ELEMENTARY,
    ),
    floating_function(
        "expm1",
        "`exp(x) - 1`, accurate near 0.",
        "exponential",
        "complex_exponential",
        partials=lambda y, x: lw.exp(x),
        spellings=f"{everywhere('expm1')} torch.special.expm1 scipy.special.expm1",
        bound=ELEMENTARY,
    ),
    floating_function(
        "log",
        "The natural logarithm.",
        "logarithm",
        "complex_exponential",
        partials=lambda y, x: 1 / unsigned_zero(x),
        spellings=in_array_libraries("log"),
        bound=ELEMENTARY,
    ),
    floating_function(
        "log2",
        "The logarithm to base 2.",
        "logarithm",
        "complex_exponential",
        partials=lambda y, x: _LOG2_E / unsigned_zero(x),
        spellings=everywhere("log2"),
        bound=ELEMENTARY,
    ),
    floating_function(
        "log10",
        "The logarithm to base 10.",
        "logarithm",
        "complex_exponential",
        partials=lambda y, x: _LOG10_E / unsigned_zero(x),
        spellings=everywhere("log10"),
        bound=ELEMENTARY,
    ),
    floating_function(
        "log1p",
        "`log(1 + x)`, accurate near 0.",
        "logarithm",
        "complex_exponential",
        partials=lambda y, x: 1 / (1 + x),
        spellings=f"{everywhere('log1p')} torch.special.log1p scipy.special.log1p",
        bound=_REAL_BOUND_ONLY,
    ),
    Op(
        "pow",
        "a b",
        "`a` to the power `b`. For integers a negative power truncates.",
        "iufc",
        Typing.COUNTING,
        {"iu": "integers.power", "f": "power.pow", "c": "complex_exponential.pow"},
        partials=_pow_partials,
        spellings="numpy.power torch.pow",
        bound=_REAL_BOUND_ONLY,
    ),
    floating_function(
        "rsqrt",
        "`1 / sqrt(x)`.",
        "power",
        "complex_arithmetic",
        partials=_rsqrt_slope,
        spellings="torch.rsqrt jax.lax.rsqrt",
        bound=ELEMENTARY,
    ),
    floating_function(
        "hypot",
        "`sqrt(a * a + b * b)`, with no overflow or underflow on the way.",
        "power",
        operands="a b",
        partials=lambda y, a, b: (cosine_of(a, b, y), cosine_of(b, a, y)),
        spellings=in_array_libraries("hypot"),
        bound=ELEMENTARY,
    ),
    floating_function(
        "sigmoid",
        "`1 / (1 + exp(-x))`.",
        "logistic",
        "complex_trigonometric",
        partials=lambda y, x: y * lw.sigmoid(-x) if x.dtype.kind == "c" else lw.sigmoid_slope(x),
        spellings=(
            "torch.sigmoid torch.special.expit torch.nn.functional.sigmoid scipy.special.expit "
            "jax.nn.sigmoid"
        ),
        bound=SPECIAL._replace(complex=4),
    ),
    floating_function(
        "silu",
        "`x * sigmoid(x)`.",
        "logistic",
        partials=lambda y, x: lw.silu_slope(x),
        spellings="jax.nn.silu",
        bound=SPECIAL,
    ),
    SOFTPLUS,
    floating_function(
        "logaddexp",
        "`log(exp(a) + exp(b))`.",
        "logistic",
        operands="a b",
        partials=logaddexp_partials,
        spellings=in_array_libraries("logaddexp"),
        bound=MEASURED,
    ),
    floating_function(
        "xlogy",
        "`x * log(y)`, which is 0 where `x` is 0 unless `y` is NaN.",
        "logistic",
        operands="x y",
        partials=_xlogy_partials,
        spellings="torch.xlogy torch.special.xlogy scipy.special.xlogy",
        bound=MEASURED,
    ),
)

ADAPTED: dict[str, Callable[..., Any]] = {
    "torch.nn.functional.silu": functional(lambda x: lw.silu(x)),
    "torch.nn.functional.softplus": functional(
        lambda x, beta=1, threshold=20: softplus(x, beta, threshold), inplace=False
    ),
}
