"""Hard inputs of the trigonometric functions and their inverses."""

import functools
import math
from typing import Any

import numpy as np
from mpmath import mp

from tools.accuracy.formats import Array, limits
from tools.accuracy.points import Points

QUARTER_TURN = math.pi / 2
PI_BITS = 1300  # Beyond the largest exponent by several times the precision.


@functools.cache
def hardest_angles(dtype: str) -> Array:
    """For every exponent, the floats that come nearest to a multiple of π/2.

    Their significands are the last denominators in the continued fraction of 2^exponent·2/π.
    """
    info = limits(dtype)
    with mp.workprec(PI_BITS):
        two_over_pi = int(mp.ldexp(2 / mp.pi, PI_BITS))
    angles = []
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        denominator = 1 << (PI_BITS - exponent)
        numerator, before, last = two_over_pi % denominator, 0, 1
        while (following := denominator // numerator * last + before) < 2 << info.nmant:
            denominator, numerator = numerator, denominator % numerator
            before, last = last, following
        angles += [math.ldexp(before, exponent), math.ldexp(last, exponent)]
    return np.array(angles)


def _cancelling(rng: Any, count: int, dtype: str) -> tuple[Array]:
    return (rng.choice(hardest_angles(dtype), count),)


def _eighth_turns(rng: Any, count: int, dtype: str) -> tuple[Array]:
    """Angles near the ends of the reduced range, where the polynomials err most."""
    odd = 2 * np.floor(np.exp2(rng.uniform(-1, limits(dtype).nmant - 5, count))) + 1
    return (odd * (math.pi / 4) + rng.uniform(-0.03, 0.03, count),)


def _slopes(rng: Any, count: int, dtype: str) -> tuple[Array, Array]:
    """Points at any distance from the origin, subnormal and huge included, in every direction."""
    info = limits(dtype)
    radius = np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp, count))
    angle = rng.uniform(-math.pi, math.pi, count)
    return radius * np.sin(angle), radius * np.cos(angle)


def _underflowing_slopes(rng: Any, count: int, dtype: str) -> tuple[Array, Array]:
    info = limits(dtype)
    exponent = rng.uniform(-info.nmant, info.maxexp, count)
    gap = info.minexp + rng.uniform(-info.nmant - 2, info.nmant + 2, count)
    return np.exp2(exponent + gap), np.exp2(exponent)


_ANGLES = Points(
    near=(0.0, *(turns * QUARTER_TURN / 2 for turns in range(1, 9)), 2.0**16, 2.0**39),
    spans=((-10.0, 10.0), (0.0, 2.0**17), (0.0, 2.0**40)),
    worst=(math.ldexp(6381956970095103, 797), math.ldexp(16367173, 72), 252.89820861816406),
    draw=(_cancelling, _eighth_turns),
)
_SINES = Points(near=(-1.0, -0.5, 0.0, 0.5, 1.0), spans=((-1.0, 1.0), (0.45, 0.6)))

POINTS = {
    "sin": _ANGLES,
    "cos": _ANGLES,
    "tan": _ANGLES,
    "asin": _SINES,
    "acos": _SINES,
    "atan": Points(near=(0.0, 0.609375, 1.0, math.tan(1), 2.0), spans=((0.5, 0.7), (1.4, 2.2))),
    "atan2": Points(
        near=((1.0, 1.0), (1.0, 2.0), (2.0, 1.0), (1.0, -2.0), (0.0, -1.0), (2.0**32, 2.0**32)),
        spans=(((0.0, 2.0), (0.0, 2.0)),),
        draw=(_slopes, _underflowing_slopes),
    ),
}
