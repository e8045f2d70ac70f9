"""The logarithm of the multivariate gamma function, and its derivatives."""

import math

from lanewise.frontend.intrinsics import cast, floor, isfinite, where
from lanewise.frontend.value import Value
from lanewise.maths.floats import NAN
from lanewise.maths.gamma import lgamma
from lanewise.maths.polygamma import polygamma
from lanewise.maths.twofloat import two_sum

# This keeps the work for one element under a millisecond.
MOST_DIMENSIONS = 4096


def multigammaln(x: Value, p: Value) -> Value:
    """p(p − 1)/4·log π + Σ lgamma(x − j/2) over j < p, as a compensated sum.

    Worst error: float32 1.49 ULP at (2.1341896, 5.0);
    float64 1.15 ULP at (2.6445583313930157, 1.0).
    """
    return _sum(0, x, p, p * (p - 1.0) * (math.log(math.pi) / 4))


def multigamma_slope(order: int, x: Value, p: Value) -> Value:
    """The derivative of that order by x."""
    return _sum(order, x, p, cast(0.0, x.dtype))


def _sum(order: int, x: Value, p: Value, total: Value) -> Value:
    is_valid = (p >= 1.0) & (p <= MOST_DIMENSIONS) & (p == floor(p))
    end = where(is_valid, 0.5 * p, 0.0)
    offset = lost = cast(0.0, x.dtype)
    while offset < end:
        term = polygamma(order - 1, x - offset) if order else lgamma(x - offset)
        total, error = two_sum(total, term)
        lost, offset = lost + error, offset + 0.5
    return where(is_valid, where(isfinite(total), total + lost, total), NAN)
