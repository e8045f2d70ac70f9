"""Rational functions of least relative error, by Remez exchange on a grid."""

from collections.abc import Callable

from mpmath import mp

from tools.fitting._formats import Format, Real
from tools.fitting._minimax import (
    LEVEL_TOLERANCE,
    MAX_EXCHANGES,
    POINTS_PER_TERM,
    _alternating_peaks,
    _sample,
)

# The equations are linear but for the error's product with the divisor, which is iterated on.
LINEARISATIONS = 4


def rational(
    function: Callable[[Real], Real],
    low: Real,
    high: Real,
    *,
    above: int,
    below: int,
    format: Format,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The coefficients of a dividend and a divisor of these degrees. The value at 0 is exact."""
    start = format.round(function(mp.eps))
    count = above + below + 1
    samples = _sample(function, None, mp.mpf(low), mp.mpf(high), 2 * POINTS_PER_TERM * count)
    reference = [(2 * k + 1) * len(samples) // (2 * count) for k in range(count)]
    divisor: list[Real] = [1]
    for _ in range(MAX_EXCHANGES):
        points = [samples[index] for index in reference]
        for _ in range(LINEARISATIONS):
            rows = [
                [x**power for power in range(1, above + 1)]
                + [-value * x**power for power in range(1, below + 1)]
                + [(-1) ** k * value * _value(divisor, x)]
                for k, (x, value, _) in enumerate(points)
            ]
            *solved, level = mp.lu_solve(rows, [point.value - start for point in points])
            dividend, divisor = [start, *solved[:above]], [1, *solved[above:]]
        errors = [_value(dividend, x) / _value(divisor, x) / value - 1 for x, value, _ in samples]
        if max(map(abs, errors)) <= abs(level) * LEVEL_TOLERANCE:
            return tuple(map(format.round, dividend)), tuple(map(format.round, divisor))
        reference = _alternating_peaks(errors, count)
    raise ArithmeticError("the Remez exchange did not converge: is the function smooth?")


def _value(coefficients: list[Real], x: Real) -> Real:
    return mp.fsum(coefficient * x**power for power, coefficient in enumerate(coefficients))
