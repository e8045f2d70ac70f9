"""The distance of a result from the exact value, in units in the last place."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tools.accuracy.formats import Array, limits

# Exponents are clamped to this size, which is far outside every dtype. Zero has the lowest.
EXPONENT_LIMIT = 5000


class Exact(NamedTuple):
    """Real numbers (high + low)·2^exponent, with 1/2 ≤ |high| ≤ 1 unless it is 0, ±inf or NaN."""

    high: Array
    low: Array
    exponent: Array

    def as_floats(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.ldexp(self.high, self.exponent))


def exponent_of(values: Array) -> Array:
    """Exponents in the convention of `Exact`."""
    return np.where(values == 0, -EXPONENT_LIMIT, np.frexp(values)[1])


def modulus_exponent(real: Exact, imag: Exact) -> Array:
    top = np.maximum(real.exponent, imag.exponent)
    with np.errstate(under="ignore"):
        parts = (np.ldexp(part.high, part.exponent - top) for part in (real, imag))
        return np.asarray(top + np.frexp(np.hypot(*parts))[1])


def ulp_errors(
    results: Array, exact: Exact, dtype: str, least_exponent: Array | int = -EXPONENT_LIMIT
) -> Array:
    """The errors of results of `dtype`, given in float64, in ULP of the exact values.

    An exact value smaller than 2^(least_exponent − 1) has the ULP of that size. An infinite result
    is right for a value that overflows, and otherwise counts as the first power of two past the
    largest float. A misplaced NaN, or a missed infinity, is an infinite error.
    """
    info = limits(dtype)
    size = np.maximum(np.maximum(exact.exponent, least_exponent), info.minexp + 1)
    infinite = np.isinf(results)
    with np.errstate(all="ignore"):
        past_largest = np.ldexp(np.copysign(1.0, results), info.maxexp - size)
        scaled = np.where(infinite, past_largest, np.ldexp(results, -size))
        high, low = (np.ldexp(part, exact.exponent - size) for part in (exact.high, exact.low))
        errors = np.ldexp(np.abs(scaled - high - low), info.nmant + 1)
    overflows = np.isinf(exact.high) | (exact.exponent > info.maxexp)
    right = infinite & overflows & (np.sign(results) == np.sign(exact.high))
    right |= np.isnan(results) & np.isnan(exact.high)
    return np.where(right, 0.0, np.where(np.isnan(errors), np.inf, errors))
