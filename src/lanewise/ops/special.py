"""The error function and the gamma function, with their relatives."""

from __future__ import annotations

from typing import Any

from lanewise.frontend.conversion import unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.value import Value
from lanewise.ops.record import SPECIAL, Bound, floating_function, lw

HIGHEST_ORDER = 20
# Derivatives go further than a user may ask directly.
HIGHEST_DERIVED_ORDER = 32

_TWO_OVER_ROOT_PI = 1.1283791670955126
_ONE_OVER_ROOT_TWO_PI = 0.3989422804014327


def _polygamma(order: int, x: Any) -> Value:
    if order > HIGHEST_DERIVED_ORDER:
        raise KernelError(f"polygamma has no derivative beyond order {HIGHEST_DERIVED_ORDER}")
    if order < 2:
        return lw.trigamma(x) if order else lw.digamma(x)
    return POLYGAMMA.atom(x, option=order)


def polygamma(n: int, x: Any, /) -> Value:
    n = unwrap(n)
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"the order of polygamma is an integer, not {n!r}")
    if not 0 <= n.__index__() <= HIGHEST_ORDER:
        raise ValueError(f"the order of polygamma is from 0 to {HIGHEST_ORDER}, not {n}")
    return _polygamma(n.__index__(), x)


def _next_order(order: int, x: Value) -> tuple[Value, ...]:
    """The slope of polygamma of this order, which for lgamma is -1.

    At a negative pole an odd order is inf, and its slope has opposite limits on the two sides.
    """
    slope = _polygamma(order + 1, x)
    return (~((x < 0) & (x == lw.floor(x))), slope) if order % 2 else (slope,)


def in_special(name: str) -> str:
    return f"torch.special.{name} scipy.special.{name} jax.scipy.special.{name}"


POLYGAMMA = floating_function(
    "polygamma",
    "The `n`th derivative of `digamma`, for `n` from 0 to 20.",
    "polygamma",
    partials=lambda y, n, x: _next_order(n, x),
    formula=polygamma,
    spellings=f"torch.polygamma {in_special('polygamma')}",
    bound=Bound(4, 16),
    static=("n",),
)

RECORDS = (
    floating_function(
        "erf",
        "The error function.",
        "error_function",
        partials=lambda y, x: _TWO_OVER_ROOT_PI * lw.bell(1.0, x),
        spellings=f"math.erf torch.erf {in_special('erf')}",
        bound=SPECIAL,
    ),
    floating_function(
        "erfc",
        "`1 - erf(x)`, accurate in the tail.",
        "error_function",
        partials=lambda y, x: -_TWO_OVER_ROOT_PI * lw.bell(1.0, x),
        spellings=f"math.erfc torch.erfc {in_special('erfc')}",
        bound=SPECIAL,
    ),
    floating_function(
        "ndtr",
        "The standard normal distribution function.",
        "error_function",
        partials=lambda y, x: _ONE_OVER_ROOT_TWO_PI * lw.bell(0.5, x),
        spellings=in_special("ndtr"),
        bound=SPECIAL,
    ),
    floating_function(
        "erfinv",
        "The inverse of `erf`.",
        "error_function",
        partials=lambda y, x: 1 / (_TWO_OVER_ROOT_PI * lw.bell(1.0, y)),
        spellings=f"torch.erfinv {in_special('erfinv')}",
        bound=SPECIAL,
    ),
    floating_function(
        "lgamma",
        "The logarithm of the absolute value of the gamma function.",
        "gamma",
        partials=lambda y, x: _next_order(-1, x),
        spellings=f"math.lgamma torch.lgamma {in_special('gammaln')}",
        bound=SPECIAL,
    ),
    floating_function(
        "digamma",
        "The derivative of `lgamma`.",
        "gamma",
        partials=lambda y, x: lw.trigamma(x),
        spellings=f"torch.digamma torch.special.psi {in_special('digamma')}",
        bound=SPECIAL,
    ),
    floating_function(
        "trigamma",
        "The derivative of `digamma`.",
        "gamma",
        partials=lambda y, x: _next_order(1, x),
        bound=SPECIAL,
    ),
    POLYGAMMA,
)
