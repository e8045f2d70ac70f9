"""The incomplete beta function in multiple precision for any shapes, and what follows from it.

Arb's own function is used for moderate shapes. For others it is too slow, so there the classic
continued fraction is summed, or near the mean the density is integrated. The incomplete gamma
function is the limit of a large second shape. Arguments are floats or exact Arb numbers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flint import arb, ctx

Real = Any

# Enough for a second derivative by finite differences.
GOOD_BITS = 130
LEAST_SHAPE_IN_ARB, LARGEST_SHAPE_IN_ARB = 2.0**-20, 50
# From this shape on, the density is integrated within a few standard deviations of the mean.
LARGE_SHAPE, CENTRAL_DEVIATIONS = 10_000, 4
QUADRATURE_NODES, QUADRATURE_DEVIATIONS = 64, 15
# A tail whose logarithm is below this is far outside the range of floats.
NEGLIGIBLE_LOG = -3000


def _doublings(x: Real) -> int:
    significand, exponent = arb(x).mid().man_exp()
    return int(significand).bit_length() + int(exponent)


@contextmanager
def _precision(*shapes: Real) -> Iterator[None]:
    """Large shapes cancel in the logarithms, and small ones in the complement."""
    sizes = [0, *map(_doublings, shapes)]
    with ctx.workprec(GOOD_BITS + 60 + max(sizes) - min(sizes)):
        yield


@functools.cache
def _rule() -> list[tuple[Real, Real]]:
    with ctx.workprec(2 * GOOD_BITS):
        count = QUADRATURE_NODES
        return [arb.legendre_p_root(count, k, weight=True) for k in range(count)]


def _log_power(a: Real, b: Real, x: Real, y: Real) -> Real:
    """log(x^a·y^b/B(a, b))."""
    return a * x.log() + b * y.log() + (a + b).lgamma() - a.lgamma() - b.lgamma()


def _fraction(a: Real, b: Real, x: Real) -> Real:
    """I(a, b, x) over x^a·y^b/B(a, b), by Lentz's method on the midpoints."""
    tolerance = arb(2) ** (min(_doublings(a), 0) - GOOD_BITS)
    c, d = arb(1), 1 / (1 - (a + b) * x / (a + 1))
    value, m = d / a, 0
    while True:
        m += 1
        before, middle = value, a + 2 * m
        for top in m * (b - m) / (middle - 1), -(a + m) * (a + b + m) / (middle + 1):
            top *= x / middle
            c, d = (1 + top / c).mid(), (1 / (1 + top * d)).mid()
            value = (value * c * d).mid()
        if not abs(value - before) > tolerance * value:
            return value


def _integral(a: Real, b: Real, x: Real, y: Real) -> Real:
    """The same ratio, by quadrature."""
    half = QUADRATURE_DEVIATIONS / 2 / ((a + b) * x * y).sqrt()
    total = arb(0)
    for node, weight in _rule():
        v = half * (1 + node.mid())
        total += weight * ((a - 1) * (-y * v).log1p() + (b - 1) * (x * v).log1p()).exp()
    return total * half


def _is_lower(a: Real, b: Real, x: Real, y: Real) -> bool:
    return bool(x * (b + 1) < y * (a + 1))


def _ratio(a: Real, b: Real, x: Real, y: Real) -> Real:
    deviation = ((a + b) * x * y).sqrt()
    if min(a, b) > LARGE_SHAPE and abs(a * y - b * x) < CENTRAL_DEVIATIONS * deviation:
        return _integral(a, b, x, y)
    return _fraction(a, b, x)


def _lower_tail(a: Real, b: Real, x: Real, y: Real) -> Real:
    if not _is_lower(a, b, x, y):
        return 1 - _near_tail(b, a, y, x)
    return _near_tail(a, b, x, y)


def _near_tail(a: Real, b: Real, x: Real, y: Real) -> Real:
    log = _log_power(a, b, x, y)
    if log < NEGLIGIBLE_LOG:
        return arb(0)
    if min(a, b) > LEAST_SHAPE_IN_ARB and max(a, b) < LARGEST_SHAPE_IN_ARB:
        value = x.beta_lower(a, b, regularized=1)
        if value.rel_accuracy_bits() > GOOD_BITS - min(_doublings(a), 0):
            return value.mid()
    return (log.exp() * _ratio(a, b, x, y)).mid()


def betainc(a: Real, b: Real, x: Real) -> Real:
    with _precision(a, b):
        return _lower_tail(arb(a), arb(b), arb(x), 1 - arb(x))


def _second_shape(a: Real, x: Real) -> Real:
    """A gamma variable is b times the odds of a beta variable, to about (a + x)²/b."""
    return arb(2) ** (GOOD_BITS + 2 * max(_doublings(a), _doublings(x), 0))


def _gamma_tail(a: Real, x: Real, is_lower: bool) -> Real:
    with _precision(a):
        a, x = arb(a), arb(x)
        if a * x.log() - x - a.lgamma() < NEGLIGIBLE_LOG:
            return arb(int((x > a) == is_lower))
        if LEAST_SHAPE_IN_ARB < a < LARGEST_SHAPE_IN_ARB:
            value = (x.gamma_lower if is_lower else x.gamma_upper)(a, regularized=1)
            if value.rel_accuracy_bits() > GOOD_BITS:
                return value.mid()
    b = _second_shape(a, x)
    with _precision(a, b):
        near, far = x / (x + b), b / (x + b)
        return _lower_tail(a, b, near, far) if is_lower else _lower_tail(b, a, far, near)


gammainc = functools.partial(_gamma_tail, is_lower=True)
gammaincc = functools.partial(_gamma_tail, is_lower=False)


def stdtr(df: Real, t: Real) -> Real:
    with _precision(df):
        df, square = arb(df), arb(t) * t
        if not square > 0:
            return arb(0.5)
        half = _lower_tail(df / 2, arb(0.5), df / (df + square), square / (df + square)) / 2
        return half if t < 0 else 1 - half


def _log_odds(a: Real, b: Real, p: Real, u: Real, offset: Real) -> Real:
    """The logit of the quantile, by Newton's method from any start u.

    It stops early once the logit is so far from the offset that the result has saturated.
    """
    while True:
        x, y = 1 / (1 + (-u).exp()), 1 / (1 + u.exp())
        side = 1 if _is_lower(a, b, x, y) else -1
        point = (a, b, x, y) if side > 0 else (b, a, y, x)
        ratio, target = _ratio(*point), p.log() if side > 0 else (-p).log1p()
        step = side * ratio * (target - _log_power(*point) - ratio.log())
        if side * (u - offset) < NEGLIGIBLE_LOG / 2 and side * step < 0:
            return u
        u = (u + max(min(step.mid(), arb(1000)), arb(-1000))).mid()
        # The error is about the square of the step, in standard deviations.
        if not (abs(step) > 2.0**-75 and step * step * (1 + min(a, b)).sqrt() > 2.0**-75):
            return u


def _start(estimate: Callable[..., Any], *arguments: float) -> Real:
    found = float(estimate(*arguments))
    return arb(found if 0 < found < math.inf else 1e-300)


def gammaincinv(a: float, p: float, estimate: Callable[..., Any]) -> Real:
    """The estimate only shortens the search, which ends at the same root from any start."""
    b = _second_shape(a, 1000)
    with _precision(a, b):
        start = (_start(estimate, a, p) / b).log()
        return b * _log_odds(arb(a), b, arb(p), start, -b.log()).exp()


def betaincinv(a: float, b: float, p: float, estimate: Callable[..., Any]) -> Real:
    with _precision(a, b):
        x = min(_start(estimate, a, b, p), arb(1 - 2.0**-53))
        u = _log_odds(arb(a), arb(b), arb(p), (x / (1 - x)).log(), arb(0))
        return 1 / (1 + (-u).exp())
