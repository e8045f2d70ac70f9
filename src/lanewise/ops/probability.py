"""The tails of the normal distribution, entropy, and the multivariate gamma function."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, floating_function, lw
from lanewise.ops.series import by_precision, polynomial
from lanewise.ops.special import HIGHEST_DERIVED_ORDER, in_special
from lanewise.ops.spellings import floating

_ROOT_PI = math.sqrt(math.pi)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def _erfcx_slope(y: Value, x: Value) -> Value:
    """The two terms of 2x·y − 2/√π cancel for a large x, so there the series is differentiated."""
    terms = range(1, by_precision(x, 12, 23))
    series = [2 / _ROOT_PI * math.prod(0.5 - j for j in range(1, k + 1)) for k in terms]
    inverse = 1 / x
    far = inverse * inverse * polynomial(inverse * inverse, series)
    return lw.where(x > by_precision(x, 5, 7), far, lw.fma(2 * x, y, -2 / _ROOT_PI))


def _log_ndtr_slope(_: Value, x: Value) -> Value:
    left = (2 / _ROOT_TWO_PI) / lw.erfcx(x * -math.sqrt(0.5))
    return lw.where(x < 0, left, lw.bell(0.5, x) / (_ROOT_TWO_PI * lw.ndtr(x)))


def _multigamma_slope(order: int, y: Value, x: Value, p: Value) -> tuple[Value, None]:
    """At a pole with opposite limits on its two sides, it is 0."""
    if order > HIGHEST_DERIVED_ORDER:
        raise KernelError(f"multigammaln has no derivative beyond order {HIGHEST_DERIVED_ORDER}")
    slope = _MULTIGAMMA_SLOPE.atom(x, p, option=order)
    return lw.where(lw.isinf(y) & lw.isnan(slope), 0, slope), None


_MULTIGAMMA_SLOPE = floating_function(
    "multigamma_slope",
    "A derivative of `multigammaln`.",
    "multigamma",
    operands="x p",
    partials=lambda y, order, x, p: _multigamma_slope(order + 1, y, x, p),
)
_MULTIGAMMALN: Op = floating_function(
    "multigammaln",
    "The logarithm of the gamma function of `p` dimensions, for `x > (p - 1) / 2`. It is NaN "
    "unless `p` is a whole number from 1 to 4,096.",
    "multigamma",
    operands="x p",
    partials=lambda y, x, p: _multigamma_slope(1, y, x, p),
    formula=lambda x, /, p: _MULTIGAMMALN.atom(x, p),
    spellings="torch.mvlgamma torch.special.multigammaln",
    bound=Bound(4, 8),
)

RECORDS = (
    floating_function(
        "erfcx",
        "`exp(x * x) * erfc(x)`, which does not underflow in the tail.",
        "normal",
        partials=_erfcx_slope,
        spellings=in_special("erfcx"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "log_ndtr",
        "The logarithm of `ndtr`, accurate in both tails.",
        "normal",
        partials=_log_ndtr_slope,
        spellings=in_special("log_ndtr"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "ndtri",
        "The inverse of `ndtr`.",
        "normal",
        partials=lambda y, p: _ROOT_TWO_PI / lw.bell(0.5, y),
        spellings=in_special("ndtri"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "entr",
        "`-x * log(x)`, which is 0 at 0 and -inf below.",
        "entropy",
        partials=lambda _, x: lw.where(x < 0, 0, -1 - lw.log(x)),
        spellings=in_special("entr"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "xlog1py",
        "`x * log1p(y)`, which is 0 where `x` is 0 unless `y` is NaN.",
        "entropy",
        operands="x y",
        partials=lambda _, x, y: (
            lw.where((x == 0) & (y <= -1), 0, lw.log1p(y)),
            lw.guarded_div(x, 1 + y),
        ),
        spellings=in_special("xlog1py"),
        bound=Bound(4, 8),
    ),
    _MULTIGAMMALN,
)

INTERNAL = (_MULTIGAMMA_SLOPE,)
ADAPTED: dict[str, Callable[..., Any]] = {
    "scipy.special.multigammaln": lambda a, d: lw.multigammaln(floating(a), d),
    "jax.scipy.special.multigammaln": lambda a, d: lw.multigammaln(a, d),
}
