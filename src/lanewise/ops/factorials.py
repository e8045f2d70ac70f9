"""The gamma function itself, the beta function and binomial coefficients."""

from __future__ import annotations

import math
from typing import Any

from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, Typing, floating_function, lw


def in_scipy(name: str) -> str:
    """The spellings of a function that SciPy and JAX have under this name."""
    return f"scipy.special.{name} jax.scipy.special.{name}"


def loggamma(x: Any, /) -> Value:
    (x,) = LOGGAMMA.unify(x)
    # The sum gives the derivative its NaN too.
    return lw.lgamma(x + lw.where(x < 0, math.nan, 0.0))


def _binom_partials(y: Value, n: Value, k: Value) -> tuple[Any, Any]:
    rest = n - k + 1
    return (y, lw.digamma_rise(rest, k)), (y, lw.digamma(rest) - lw.digamma(k + 1))


LOGGAMMA = Op(
    "loggamma",
    "x",
    "The logarithm of the gamma function: `lgamma`, but NaN below 0.",
    "f",
    Typing.FLOATING,
    formula=loggamma,
    spellings=in_scipy("loggamma"),
    bound=Bound(2, 4),
)

RECORDS = (
    floating_function(
        "gamma",
        "The gamma function. It is NaN at the negative integers.",
        "factorials",
        partials=lambda y, x: (lw.digamma(x), y),
        spellings=f"math.gamma {in_scipy('gamma')}",
        bound=Bound(3, 3),
    ),
    LOGGAMMA,
    floating_function(
        "beta",
        "`gamma(a) * gamma(b) / gamma(a + b)`.",
        "factorials",
        operands="a b",
        partials=lambda y, a, b: ((y, -lw.digamma_rise(a, b)), (y, -lw.digamma_rise(b, a))),
        spellings=in_scipy("beta"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "betaln",
        "The logarithm of the absolute value of `beta`.",
        "factorials",
        operands="a b",
        partials=lambda y, a, b: (-lw.digamma_rise(a, b), -lw.digamma_rise(b, a)),
        spellings=in_scipy("betaln"),
        bound=Bound(4, 8),
    ),
    floating_function(
        "binom",
        "The binomial coefficient of real numbers. It is NaN where `n` is a negative integer.",
        "factorials",
        operands="n k",
        partials=_binom_partials,
        spellings="scipy.special.binom",
        bound=Bound(4, 8),
    ),
)

INTERNAL = (
    floating_function(
        "digamma_rise",
        "`digamma(z + step) - digamma(z)`.",
        "factorials",
        operands="z step",
        partials=lambda y, z, step: (lw.trigamma(z + step) - lw.trigamma(z), lw.trigamma(z + step)),
    ),
)
