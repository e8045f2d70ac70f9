"""The gamma function itself, the beta function and binomial coefficients."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, Typing, floating_function, lw

large_function = partial(floating_function, is_large=True)


def in_scipy(name: str) -> str:
    """The spellings of a function that SciPy and JAX have under this name."""
    return f"scipy.special.{name} jax.scipy.special.{name}"


def loggamma(x: Any, /) -> Value:
    (x,) = LOGGAMMA.unify(x)
    # The sum gives the derivative its NaN too.
    return lw.lgamma(x + lw.where(x < 0, math.nan, 0.0))


def _beta_partials(y: Value, a: Value, b: Value) -> tuple[Value, ...]:
    """A result of 0 that is no underflow comes of a pole, where the product must stay NaN."""
    rises = lw.digamma_rise(a, b), lw.digamma_rise(b, a)
    return tuple(lw.where(a + b > 0, lw.scale(y, -rise), y * -rise) for rise in rises)


def _is_negative_integer(x: Value) -> Value:
    return (x < 0) & (x == lw.round(x))


def _binom_partials(y: Value, n: Value, k: Value) -> tuple[Value, Value]:
    """The result is 0 where n − w is a negative integer, for w = k or for w = n − k.

    There it is taken in the reflected form sin(π(w − n))/π·B(n + 1, w − n), which has no pole.
    """
    is_mirrored = _is_negative_integer(k)
    w = lw.where(is_mirrored, n - k, k)
    gap = lw.where(is_mirrored, -k, k - n)
    is_zero = _is_negative_integer(-gap) & (y == 0)
    slope = lw.where(is_zero, (1 - 2 * (lw.round(gap) % 2)) * lw.beta(n + 1, gap), 0.0)
    value = lw.where(is_zero, (gap - lw.round(gap)) * slope, y)
    start, step = lw.where(is_zero, gap, n - k + 1), lw.where(is_zero, n + 1 - gap, k)
    by_n = value * lw.digamma_rise(start, step) - slope
    by_w = value * lw.digamma_rise(w + 1, lw.where(is_zero, -n - 1, n - 2 * k)) + slope
    return lw.where(is_mirrored, by_n + by_w, by_n), lw.where(is_mirrored, -by_w, by_w)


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
    large_function(
        "gamma",
        "The gamma function. It is NaN at the negative integers.",
        "factorials",
        partials=lambda y, x: (lw.digamma(x), y),
        spellings=f"math.gamma {in_scipy('gamma')}",
        bound=Bound(3, 3),
    ),
    LOGGAMMA,
    large_function(
        "beta",
        "`gamma(a) * gamma(b) / gamma(a + b)`.",
        "factorials",
        operands="a b",
        partials=_beta_partials,
        spellings=in_scipy("beta"),
        bound=Bound(4, 8),
    ),
    large_function(
        "betaln",
        "The logarithm of the absolute value of `beta`.",
        "factorials",
        operands="a b",
        partials=lambda y, a, b: (-lw.digamma_rise(a, b), -lw.digamma_rise(b, a)),
        spellings=in_scipy("betaln"),
        bound=Bound(4, 8),
    ),
    large_function(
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
    large_function(
        "digamma_rise",
        "`digamma(z + step) - digamma(z)`.",
        "factorials",
        operands="z step",
        partials=lambda y, z, step: (lw.trigamma(z + step) - lw.trigamma(z), lw.trigamma(z + step)),
    ),
)
