"""Where the functions for likelihoods change method, cancel or have their weight."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tools.accuracy.formats import Array, limits
from tools.accuracy.points import Points

Generator = np.random.Generator
# The binades from which a shape is drawn: tiny, ordinary, about the switch to quadrature, and huge.
SHAPES = np.array([(-40, 0), (-3, 3), (-1, 7), (6, 12), (10, 80)])


def shapes(rng: Generator, count: int) -> Array:
    return np.asarray(np.exp2(rng.uniform(*rng.choice(SHAPES, count).T)))


def deviates(rng: Generator, count: int) -> Array:
    """Standard deviations from the mean: mostly few, but up to where a tail underflows."""
    return np.asarray(rng.normal(size=count) * rng.choice([0.3, 1.0, 3.0, 15.0], count))


def probabilities(rng: Generator, count: int, dtype: str) -> Array:
    info = limits(dtype)
    small = np.exp2(rng.uniform(0, 1, count) * (info.minexp - info.nmant))
    large = 1 - np.exp2(-rng.uniform(1, info.nmant, count))
    return np.asarray(np.choose(rng.choice([0, 0, 1, 2], count), [rng.random(count), small, large]))


def gamma_points(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    a = shapes(rng, count)
    size = np.maximum(a, 1)
    return a, size * np.exp(deviates(rng, count) / np.sqrt(size))


def beta_points(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    a, b = shapes(rng, count), shapes(rng, count)
    first, second = np.maximum(a, 1), np.maximum(b, 1)
    odds = first / second * np.exp(deviates(rng, count) * np.sqrt(1 / first + 1 / second))
    return a, b, odds / (1 + odds)


def student_points(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    return shapes(rng, count), deviates(rng, count)


def quantiles(shape_count: int, rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    return *(shapes(rng, count) for _ in range(shape_count)), probabilities(rng, count, dtype)


def pairs(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    return shapes(rng, count), shapes(rng, count)


def choices(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    n = np.floor(np.exp2(rng.uniform(0, 11, count)))
    return n, np.floor(n * rng.random(count) ** 2)


def close_pairs(rng: Generator, count: int, dtype: str) -> tuple[Array, ...]:
    info = limits(dtype)
    x = np.exp2(rng.uniform(info.minexp, info.maxexp, count) * rng.choice([0.02, 1.0], count))
    return x, x * np.exp(rng.normal(size=count) * np.exp2(-rng.exponential(4, count)))


def _square(*spans: tuple[float, float]) -> list[tuple[tuple[float, float], ...]]:
    return [(span, span) for span in spans]


def _drawn(draw: Callable[..., tuple[Array, ...]], *spans: tuple[float, float]) -> Points:
    return Points(spans=(spans,), draw=(draw,))


_ELLIPTIC = Points(near=(0.0, 0.5, 1.0, -1.0), spans=((0.0, 1.0), (-8.0, 0.0)))
_BETA = Points(
    spans=_square((0, 3), (0, 600), (-30, 30)), near=((1.0, 1.0), (-3.0, 2.0)), draw=(pairs,)
)
_DIVERGENCE = Points(spans=_square((0, 2)), draw=(close_pairs,))
# The upper tail of a tiny shape cancels most just below x = 1.
_GAMMA_TAIL = Points(
    spans=(((0, 3), (0, 3)), ((0, 1e-4), (0.85, 1))),
    worst=((4.023298250739948e-09, 0.9802959177642421),),
    draw=(gamma_points,),
)

POINTS = {
    # With where each dtype overflows, and where its results at negative arguments become subnormal.
    "gamma": Points(
        near=(0.0, 1.0, 2.0, -1.0, -20.0, 34.5, 35.04, 171.0, 171.62, -34.5, -171.5),
        spans=((0.0, 4.0), (-42.0, 36.0), (-185.0, 172.0)),
    ),
    "loggamma": Points(near=(0.0, 1.0, 2.0, 3.0), spans=((0.0, 6.0),)),
    "beta": _BETA,
    "betaln": _BETA,
    "binom": Points(
        spans=_square((0, 60), (-30, 30)), near=((5.0, 7.0), (-2.0, 3.0)), draw=(pairs, choices)
    ),
    "erfcinv": Points(
        near=(0.0, 2.0**-10, 1.0, 2.0),
        spans=((0.0, 2.0),),
        draw=(lambda rng, count, dtype: (probabilities(rng, count, dtype),),),
    ),
    "log_expit": Points(near=(0.0, 87.4, 708.4), spans=((-20.0, 20.0),)),
    "exprel": Points(near=(0.0, 87.0, 93.3, 708.0, 716.4), spans=((-3.0, 3.0), (-40.0, 95.0))),
    "rel_entr": _DIVERGENCE,
    "kl_div": _DIVERGENCE,
    "exp1": Points(near=(0.0, 1.0, 83.0, 702.0), spans=((0.0, 3.0), (0.0, 100.0), (0.0, 745.0))),
    "ellipk": _ELLIPTIC,
    "ellipe": _ELLIPTIC,
    "lambertw": Points(near=(0.0, -1 / math.e, -0.296), spans=((-0.37, 0.0), (-0.37, 9.0))),
    "gammainc": _GAMMA_TAIL,
    "gammaincc": _GAMMA_TAIL,
    "betainc": _drawn(beta_points, (0, 5), (0, 5), (0, 1))._replace(
        worst=((898.0124113225927, 1589.6111726446522, 0.36024888743537503),)
    ),
    "stdtr": _drawn(student_points, (0, 40), (-4, 4)),
    "gammaincinv": _drawn(partial(quantiles, 1), (0, 3), (0, 1)),
    "betaincinv": _drawn(partial(quantiles, 2), (0, 5), (0, 5), (0, 1))._replace(
        worst=((2.8172607482670378, 2.61562538e-315, 4.76149956e-316),)
    ),
}
