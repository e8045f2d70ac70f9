"""Further elementary functions, and tests and repairs of values."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64
from lanewise.ops.exponential import logaddexp_partials
from lanewise.ops.parameters import refuse, refuse_change, with_parameters
from lanewise.ops.record import (
    ELEMENTARY,
    ORDERED,
    Bound,
    Op,
    floating_function,
    in_array_libraries,
    lw,
)
from lanewise.ops.representation import spacing_of, stored
from lanewise.ops.spellings import floating

_LN_2 = 0.6931471805599453


def logit(x: Any, /, eps: Any = None) -> Value:
    if eps is None:
        return LOGIT.atom(x)
    x, low = with_parameters(LOGIT, x, eps)
    return LOGIT.atom(lw.where(x < low, low, lw.where(x > 1 - low, 1 - low, x)))


def float_power(a: Any, b: Any, /) -> Value:
    a, b = as_value(a), as_value(b)
    if current().rules.library == "JAX":
        return (
            lw.pow(*LOGIT.unify(a, b)) if "c" not in a.dtype.kind + b.dtype.kind else lw.pow(a, b)
        )
    dtype = COMPLEX128 if "c" in (a.dtype.kind, b.dtype.kind) else FLOAT64
    return lw.pow(lw.cast(a, dtype), lw.cast(b, dtype))


def _extreme(name: str, plain: str, wins: Callable[[Value, Value], Value]) -> Op:
    def formula(a: Any, b: Any, /) -> Value:
        a, b = op.unify(a, b)
        return op.atom(a, b) if a.dtype.kind == "f" else getattr(lw, plain)(a, b)

    def partials(y: Value, a: Value, b: Value) -> tuple[Value, Value]:
        first = wins(a, b) | (b != b)
        return first, ~first

    op = Op(
        name,
        "a b",
        f"As `{plain}`, but a number wins against NaN, and `a` takes a tie's gradient.",
        ORDERED,
        bodies={"f": f"representation.{name}"},
        partials=partials,
        gates=True,
        formula=formula,
        spellings=in_array_libraries(name),
    )
    return op


def heaviside(x: Any, values: Any, /) -> Value:
    x, values = HEAVISIDE.unify(x, values)
    return lw.where(x == 0, values, x > 0)


def _numpy_heaviside(x1: Any, x2: Any, /) -> Value:
    x, at_zero = LOGIT.unify(x1, x2)
    return lw.where(x != x, x, heaviside(x, at_zero))


def nan_to_num(x: Any, /, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    value = as_value(x)
    if value.dtype.kind == "c":
        return lw.complex(*(nan_to_num(x, nan, posinf, neginf) for x in (value.real, value.imag)))
    if value.dtype.kind != "f":
        return value
    # A half type's value that will overflow when it is stored counts as infinite.
    rounded, largest = stored(value), spacing_of(value)[2]
    for found, given, default in (
        (rounded != rounded, nan, 0.0),
        (rounded == math.inf, posinf, largest),
        (rounded == -math.inf, neginf, -largest),
    ):
        value = lw.where(found, default if given is None else given, value)
    return value


def _numpy_nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Value:
    refuse_change("copy=False", lw.logical_not(copy))
    return nan_to_num(x, nan, posinf, neginf)


def _is_within(a: Any, b: Any, allowed: Callable[[Value, Value], Value]) -> Value:
    """Whether two numbers are equal, or finitely far apart and within a tolerance."""
    is_whole = not (as_value(a).dtype.is_inexact or as_value(b).dtype.is_inexact)
    x, y = ISCLOSE.unify(*(map(floating, (a, b)) if is_whole else (a, b)))
    gap = abs(x - y)
    return lw.eq(a, b) | ((gap <= allowed(abs(x), abs(y))) & (gap < math.inf))


def isclose(
    a: Any, b: Any, /, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False
) -> Value:
    close = _is_within(a, b, lambda _, size: atol + rtol * size)
    return close | lw.logical_and(equal_nan, lw.logical_and(lw.isnan(a), lw.isnan(b)))


def _python_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> Value:
    refuse(lw.lt(lw.minimum(rel_tol, abs_tol), 0), ValueError("tolerances must be non-negative"))
    return _is_within(a, b, lambda x, y: lw.maximum(rel_tol * lw.maximum(x, y), abs_tol))


def _infinity(name: str, infinity: float) -> Op:
    def formula(x: Any, /) -> Value:
        (x,) = op.unify(x)
        return x == infinity if x.dtype.kind == "f" else lw.isinf(x)

    doc = f"Whether a number is `{infinity}`."
    op = Op(name, "x", doc, ORDERED, formula=formula, spellings=in_array_libraries(name))
    return op


def isreal(x: Any, /) -> Value:
    return lw.eq(lw.imag(x), 0)


def sgn(x: Any, /) -> Value:
    x = as_value(x)
    if x.dtype.kind != "c":
        return lw.sign(x)
    # Divided by its larger part, a number has a modulus that neither overflows nor underflows.
    larger = lw.maximum(abs(x.real), abs(x.imag))
    real, imag = x.real / larger, x.imag / larger
    size = lw.sqrt(lw.fma(real, real, imag * imag))
    return lw.where(larger == 0, 0, lw.complex(real / size, imag / size))


def positive(x: Any, /) -> Value:
    return POSITIVE.unify(x)[0]


def rsub(a: Any, b: Any, /, *, alpha: Any = 1) -> Value:
    RSUB.unify(a, b)
    return lw.sub(b, a, alpha=alpha)


def _masked_fill(input: Any, mask: Any, value: Any) -> Value:
    if as_value(mask).dtype is not BOOL:
        raise TypeError(f"the mask of masked_fill is bool, not {as_value(mask).dtype}")
    x = as_value(input)
    return lw.where(mask, lw.cast(value, x.dtype) if x.strength else value, x)


def _formula(function: Callable[..., Value], doc: str, spellings: str, kinds: str = "biufc") -> Op:
    return Op(function.__name__, "", doc, kinds, formula=function, spellings=spellings)


LOGIT = floating_function(
    "logit",
    "`log(x / (1 - x))`. With `eps`, `x` is first clamped to [`eps`, 1 - `eps`].",
    "elementary",
    partials=lambda y, x: lw.where((x < 0) | (x > 1), math.nan, 1 / abs(x * (1 - x))),
    formula=logit,
    spellings="torch.logit torch.special.logit scipy.special.logit jax.scipy.special.logit",
    bound=ELEMENTARY,
)
SINC_DERIVATIVE: Op = floating_function(
    "sinc_derivative",
    "A derivative of `sinc`, whose order is the option.",
    "elementary",
    partials=lambda y, order, x: SINC_DERIVATIVE.atom(x, option=order + 1),
)
HEAVISIDE = _formula(
    heaviside, "1 above 0, `values` at 0, and 0 below it and for NaN.", "torch.heaviside", ORDERED
)
ISCLOSE = _formula(
    isclose,
    "Whether `a == b`, or `abs(a - b)` is finite and at most `atol + rtol * abs(b)`.",
    in_array_libraries("isclose"),
)
POSITIVE = _formula(positive, "`+x`.", in_array_libraries("positive"), "iufc")
RSUB = _formula(rsub, "`b - alpha * a`.", "torch.rsub", "iufc")

RECORDS = (
    floating_function(
        "sinc",
        "`sin(pi * x) / (pi * x)`, which is 1 at 0, and 0 at the other integers.",
        "elementary",
        partials=lambda y, x: SINC_DERIVATIVE.atom(x, option=1),
        spellings="torch.sinc torch.special.sinc",
        bound=ELEMENTARY,
    ),
    LOGIT,
    floating_function(
        "logaddexp2",
        "`log2(2**a + 2**b)`.",
        "elementary",
        operands="a b",
        partials=lambda y, a, b: logaddexp_partials(y, a, b, _LN_2),
        spellings=in_array_libraries("logaddexp2"),
        bound=Bound(4, 4),
    ),
    _formula(
        float_power,
        "`pow` in float64 or complex128. Under JAX, as in `jnp`, floats are not widened.",
        in_array_libraries("float_power"),
    ),
    _extreme("fmax", "maximum", Value.__ge__),
    _extreme("fmin", "minimum", Value.__le__),
    *(HEAVISIDE, ISCLOSE, _infinity("isposinf", math.inf), _infinity("isneginf", -math.inf)),
    _formula(isreal, "Whether the imaginary part is 0.", in_array_libraries("isreal")),
    _formula(
        nan_to_num,
        "Replaces NaN and the infinities, those by default with the dtype's extremes.",
        "torch.nan_to_num",
    ),
    _formula(sgn, "`sign`, or for a complex number `x / abs(x)`, which is 0 at 0.", "torch.sgn"),
    *(POSITIVE, RSUB),
)

SPELLED = (
    floating_function(
        "cbrt",
        "The cube root.",
        "elementary",
        partials=lambda y, x: (1 / 3) / (y * y),
        spellings="math.cbrt numpy.cbrt scipy.special.cbrt jax.lax.cbrt",
        bound=ELEMENTARY,
    ),
)

INTERNAL = (SINC_DERIVATIVE,)

ADAPTED: dict[str, Callable[..., Any]] = {
    "numpy.sinc": lambda x: lw.sinc(x if current().rules.library == "JAX" else floating(x)),
    "numpy.heaviside": _numpy_heaviside,
    "numpy.nan_to_num": _numpy_nan_to_num,
    "math.isclose cmath.isclose": _python_isclose,
    "torch.masked_fill": _masked_fill,
    "torch.clone": lambda input: input,
}
