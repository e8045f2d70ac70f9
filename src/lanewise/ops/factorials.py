"""The gamma function itself, the beta function and binomial coefficients."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.intrinsics import rare
from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, Typing, floating_function, lw
from lanewise.ops.slopes import zero_if_none

large_function = partial(floating_function, is_large=True)


def in_scipy(name: str) -> str:
    """The spellings of a function that SciPy and JAX have under this name."""
    return f"scipy.special.{name} jax.scipy.special.{name}"


def loggamma(x: Any, /) -> Value:
    (x,) = LOGGAMMA.unify(x)
    # The sum gives the derivative its NaN too.
    return lw.lgamma(x + lw.where(x < 0, math.nan, 0.0))


def _is_pole(x: Value) -> Value:
    return (x <= 0) & (x == lw.round(x))


def _log_beta_slope(a: Value, b: Value) -> Value:
    """ψ(a) − ψ(a + b). Where the poles of b and a + b cancel, B is finite for this a alone."""
    has_none = _is_pole(a + b) & (a > 0) & _is_pole(b)
    return lw.scale(lw.where(has_none, 0.0, -1.0), lw.digamma_rise(a, b))


def _betaln_partials(y: Value, a: Value, b: Value) -> tuple[Value, ...]:
    return tuple(zero_if_none(y, _log_beta_slope(*pair)) for pair in ((a, b), (b, a)))


def _parity(whole: Value) -> Value:
    return 1 - 2 * (whole % 2)


def _beta_partials(y: Value, a: Value, b: Value) -> tuple[Value, ...]:
    """The result is 0 where a + b is a pole. Beside it, it is the distance to it times `height`.

    That is ±Γ(a)·Γ(b)·Γ(1 − a − b), which the reflection formula turns into a beta function.
    """
    total, whole = a + b, lw.round(b)
    is_zero = _is_pole(total) & (y == 0) & (b != whole)
    sine = _parity(whole) * _parity(lw.round(total)) * lw.sin(math.pi * (b - whole))
    height = math.pi * lw.beta(a, 1 - total) / sine

    def slope(own: Value, other: Value) -> Value:
        growth = lw.digamma(own) - lw.digamma(1 - total)
        at_zero = height * (1 + (total - lw.round(total)) * growth)
        limit = lw.where(other == 0, -lw.trigamma(own), y)
        has_limit = ((other == 0) & (own >= 0)) | ((own == math.inf) & (other < -1))
        usual = lw.where(rare(has_limit), limit, lw.scale(y, _log_beta_slope(own, other)))
        return zero_if_none(y, lw.where(rare(is_zero), at_zero, usual))

    return slope(a, b), slope(b, a)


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
    slope = lw.where(is_zero, _parity(lw.round(gap)) * lw.beta(n + 1, gap), 0.0)
    value = lw.where(is_zero, (gap - lw.round(gap)) * slope, y)
    start, step = lw.where(is_zero, gap, n - k + 1), lw.where(is_zero, n + 1 - gap, k)
    by_n = value * lw.digamma_rise(start, step) - slope
    by_w = value * lw.digamma_rise(w + 1, lw.where(is_zero, -n - 1, n - 2 * k)) + slope
    by_n, by_k = lw.where(is_mirrored, by_n + by_w, by_n), lw.where(is_mirrored, -by_w, by_w)
    # As n grows, the result approaches n**k / k!.
    by_n = lw.where((n == math.inf) & (k >= 1), lw.where(k == 1, 1.0, y), by_n)
    return zero_if_none(y, by_n), zero_if_none(y, by_k)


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
        partials=_betaln_partials,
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


def _scipy_factorial(n: Any, exact: Any = False) -> Any:
    if exact is not False:
        raise KernelError("in a kernel, write math.factorial for an exact factorial")
    n = lw.cast(n, "float64")
    return lw.where(n < 0, 0.0, lw.gamma(n + 1))


ADAPTED = {"scipy.special.factorial": _scipy_factorial}
