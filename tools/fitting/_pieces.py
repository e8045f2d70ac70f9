"""Polynomials about the middle of their interval, fitted to functions that Arb evaluates."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from flint import arb, ctx
from mpmath import mp

from tools.fitting._formats import DOUBLE, Format, Real, round_to_bits
from tools.fitting._minimax import minimax

# Arb's series can cancel, so its precision rises until the result has enough good bits.
PRECISIONS = (256, 1024, 4096)
GOOD_BITS = 140
CENTRE_BITS = 8


class Piece(NamedTuple):
    """A polynomial in x − centre."""

    centre: float
    coefficients: tuple[float, ...]


def piece(
    function: Callable[[Real], Real],
    low: Real,
    high: Real,
    terms: tuple[int, int],
    format: Format,
    weight: Callable[[Real], Real] | None = None,
) -> Piece:
    """A fit with the first number of terms in float32, and the second in float64.

    float32 gets the minimax polynomial. float64's is long, so it interpolates at Chebyshev's nodes,
    which costs about one more term and is a hundred times quicker to find.
    """
    centre = round_to_bits((mp.mpf(low) + high) / 2, CENTRE_BITS)
    ends = mp.mpf(low) - centre, mp.mpf(high) - centre
    centred = functools.cache(lambda t: function(t + centre))
    if format is DOUBLE:
        return Piece(centre, tuple(map(format.round, mp.chebyfit(centred, ends, terms[1])[::-1])))
    centred_weight = (lambda t: weight(t + centre)) if weight else None
    fit = minimax(centred, *ends, terms=terms[0], format=format, weight=centred_weight)
    return Piece(centre, fit.coefficients)


def in_arb(function: Callable[[Any], Any], x: Real) -> Real:
    """A function of Arb's numbers at one of mpmath's, whose own Bessel functions are slow."""
    for precision in PRECISIONS:
        with ctx.workprec(precision):
            ball = function(arb(mp.mpf(x)))
        if ball.rel_accuracy_bits() >= GOOD_BITS:
            return mp.mpf(ball.mid())
    raise ArithmeticError(f"Arb cannot evaluate the function at {x}")
