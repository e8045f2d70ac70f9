"""Divergences, integrals and inverse functions that likelihoods need, as SciPy names them."""

from __future__ import annotations

import math
from typing import Any

from lanewise.frontend.conversion import as_value, unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.value import Value
from lanewise.ops.factorials import in_scipy
from lanewise.ops.record import SPECIAL, Bound, Op, Typing, floating_function, lw
from lanewise.ops.slopes import zero_if_none

_HALF_ROOT_PI = 0.886226925452758


def log_expit(x: Any, /) -> Value:
    (x,) = LOG_EXPIT.unify(x)
    return -lw.softplus(-x)


def lambertw(x: Any, /, k: int = 0) -> Value:
    k = unwrap(k)
    if isinstance(k, Value):
        raise KernelError("the branch `k` of lambertw must be a constant; make it `static`")
    if k not in (0, -1):
        raise ValueError(f"lambertw has the real branches k = 0 and k = -1, not k = {k!r}")
    return LAMBERT_BRANCH.atom(x, option=int(k))


def _scipy_lambertw(z: Any, k: int = 0, tol: float = 1e-8) -> Value:
    """SciPy's result is always complex128. Where it is not real, ours is NaN."""
    LAMBERTW.unify(as_value(z))
    w = lambertw(lw.cast(z, "float64"), k)
    return lw.complex(w, lw.where(lw.isnan(w), math.nan, 0.0))


def _lambert_slope(w: Value, k: int, x: Value) -> Value:
    """e^−w is w/x, which does not magnify the error of a large w."""
    is_small = (abs(w) < 0.5) | lw.isinf(w)
    return lw.where(is_small, lw.exp(-w), w / x) / lw.where(lw.isinf(w), lw.sign(w), 1 + w)


def _divergence_partials(z: Value, x: Value, y: Value, adds: int) -> tuple[Value, Value]:
    """The partials of `rel_entr(x, y) + adds * (y - x)`, which is linear in y all along x = 0."""
    by_y = lw.where(((x == 0) & (y == 0)) | (y == math.inf), adds, (y - x if adds else -x) / y)
    return zero_if_none(z, lw.log_ratio(x, y) + (1 - adds)), zero_if_none(z, by_y)


LOG_EXPIT = Op(
    "log_expit",
    "x",
    "`log(sigmoid(x))`, accurate in both tails.",
    "f",
    Typing.FLOATING,
    formula=log_expit,
    spellings="scipy.special.log_expit",
    bound=SPECIAL,
)
LAMBERTW = Op(
    "lambertw",
    "x",
    "The real `w` with `w * exp(w) == x`, or NaN: at least -1 for `k=0`, at most -1 for `k=-1`.",
    "f",
    Typing.FLOATING,
    formula=lambertw,
    bound=Bound(4, 4),
    static=("k",),
)
LAMBERT_BRANCH = floating_function(
    "lambert_branch", "One branch of `lambertw`.", "lambert", partials=_lambert_slope
)
EXPREL_SLOPE: Op = floating_function(
    "exprel_slope",
    "A derivative of `exprel`, of the order that is its option.",
    "integrals",
    partials=lambda y, order, x: EXPREL_SLOPE.atom(x, option=order + 1),
)
ELLIPTIC_SLOPE: Op = floating_function(
    "elliptic_slope",
    "A derivative of `ellipk` or of `ellipe`.",
    "integrals",
    operands="m",
    partials=lambda y, which, m: ELLIPTIC_SLOPE.atom(m, option=(which[0], which[1] + 1)),
)

RECORDS = (
    floating_function(
        "erfcinv",
        "The inverse of `erfc`.",
        "normal",
        partials=lambda y, x: -_HALF_ROOT_PI / lw.bell(1.0, y),
        spellings="scipy.special.erfcinv",
        bound=Bound(4, 4),
    ),
    LOG_EXPIT,
    floating_function(
        "exprel",
        "`expm1(x) / x`, and 1 at 0.",
        "integrals",
        partials=lambda y, x: EXPREL_SLOPE.atom(x, option=1),
        spellings="scipy.special.exprel",
        bound=Bound(3, 3),
    ),
    floating_function(
        "rel_entr",
        "`x * log(x / y)`. It is 0 where `x` is 0, and infinite where either is negative.",
        "divergences",
        operands="x y",
        partials=lambda z, x, y: _divergence_partials(z, x, y, 0),
        spellings=in_scipy("rel_entr"),
        bound=Bound(4, 4),
    ),
    floating_function(
        "kl_div",
        "`rel_entr(x, y) - x + y`, as in SciPy. PyTorch's loss of this name is another function.",
        "divergences",
        operands="x y",
        partials=lambda z, x, y: _divergence_partials(z, x, y, 1),
        spellings=in_scipy("kl_div"),
        bound=Bound(4, 4),
    ),
    floating_function(
        "exp1",
        "The exponential integral E₁. It is NaN below 0.",
        "integrals",
        partials=lambda y, x: -lw.exp(-x) / (x + lw.where(x < 0, math.nan, 0.0)),
        spellings=in_scipy("exp1"),
        bound=Bound(4, 4),
    ),
    floating_function(
        "ellipk",
        "The complete elliptic integral of the first kind, of the parameter `m`.",
        "integrals",
        operands="m",
        partials=lambda y, m: ELLIPTIC_SLOPE.atom(m, option=(0.5, 1)),
        spellings="scipy.special.ellipk",
        bound=Bound(4, 4),
    ),
    floating_function(
        "ellipe",
        "The complete elliptic integral of the second kind, of the parameter `m`.",
        "integrals",
        operands="m",
        partials=lambda y, m: ELLIPTIC_SLOPE.atom(m, option=(-0.5, 1)),
        spellings="scipy.special.ellipe",
        bound=Bound(4, 4),
    ),
    LAMBERTW,
)

INTERNAL = (
    LAMBERT_BRANCH,
    EXPREL_SLOPE,
    ELLIPTIC_SLOPE,
    floating_function(
        "log_ratio",
        "`log(x / y)`, accurate near 1 and for any quotient.",
        "divergences",
        operands="x y",
        partials=lambda z, x, y: (1 / x, -1 / y),
    ),
)

ADAPTED = {"scipy.special.lambertw": _scipy_lambertw}
