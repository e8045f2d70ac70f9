"""Hard inputs of the complex functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.complex_arithmetic import DIVISION_RANGE
from lanewise.maths.complex_exponential import COSINE_NEAR_ONE, EXACT_SUCCESSOR
from lanewise.maths.complex_inverse import ASYMPTOTIC
from lanewise.maths.complex_parts import NORM_RANGES
from lanewise.maths.exponential_core import normal_limit
from lanewise.maths.floats import FORMATS
from tools.accuracy.formats import Array, from_parts, limits, rounded_to, widened
from tools.accuracy.points import Points

Generator = np.random.Generator
Draw = Callable[[Generator, int, str], tuple[Array, ...]]

SQUARE = (-2 - 2j, 2 + 2j)
EXP_LIMITS = [normal_limit(dtype) for dtype in (FLOAT32, FLOAT64)]
# Where a norm underflows and overflows, and the largest floats.
NORM_LIMITS = [math.sqrt(factors.least) for factors in NORM_RANGES.values()]
NORM_LIMITS += [format.largest**power for format in FORMATS.values() for power in (0.5, 1)]


def _around(sizes: Iterable[float]) -> list[complex]:
    """Points at these distances along the half axes and a diagonal."""
    return [size * turn for size in sizes for turn in (1, 1j, -1, -1j, 0.75 + 0.75j)]


def _closeness(rng: Generator, count: int, dtype: str) -> Array:
    """Factors near 1; about half are nearer than the dtype can tell."""
    return 1 + rng.choice([-1, 1], count) * np.exp2(-rng.uniform(1, 2 * limits(dtype).nmant, count))


def _circle(centre: float, rng: Generator, count: int, dtype: str) -> tuple[Array]:
    """Next to the circle of radius 1, where x² + y² − 1 cancels. Many are near an axis."""
    angle = np.exp2(-rng.uniform(0, limits(dtype).nmant, count) * rng.random(count))
    on_circle = np.expm1(1j * angle) + (centre + 1)
    turned = centre + np.exp(1j * angle) * rng.choice([1, 1j, -1, -1j], count)
    z = np.where(rng.random(count) < 0.5, on_circle, turned)
    return (from_parts(z.real * _closeness(rng, count, dtype), z.imag),)


def _large_growth(rng: Generator, count: int, dtype: str) -> tuple[Array]:
    """e^x is near or past overflow or underflow, and sin y is of any size that could rescue it."""
    info = limits(dtype)
    x = rng.uniform(0.4, 2.3, count) * rng.choice([-1, 1], count) * math.log(info.max)
    depth = rng.choice([4, info.nmant - info.minexp], count)
    return (from_parts(x, 8 * np.exp2(-depth * rng.random(count))),)


def _quarter_turns(rng: Generator, count: int, dtype: str) -> tuple[Array]:
    """y is next to a multiple of π/2, where tanh has its zeros and poles."""
    turns = np.round(np.exp2(rng.uniform(0, 20, count) * rng.random(count)))
    x = rng.choice([-4, 4], count) * np.exp2(-rng.uniform(0, 2 * limits(dtype).nmant, count))
    return (from_parts(x, turns * math.pi / 2 * _closeness(rng, count, dtype)),)


def _cancelling_pairs(rng: Generator, count: int, dtype: str) -> tuple[Array, Array]:
    """The quotient is nearly real or nearly imaginary, at every scale."""
    reach = rng.choice([2, limits(dtype).maxexp // 2], count)
    w = from_parts(
        *(rng.normal(size=count) * np.exp2(reach * rng.uniform(-1, 1, count)) for _ in "xy")
    )
    w = widened(rounded_to(w, dtype))
    ratio = np.exp2(reach * rng.uniform(-1, 1, count)) * rng.choice([1, 1j], count)
    return w * ratio, w


def _swapped(z: complex) -> complex:
    return complex(z.imag, z.real)


def _draw_swapped(draw: Draw, rng: Generator, count: int, dtype: str) -> tuple[Array]:
    (z,) = draw(rng, count, dtype)
    return (from_parts(z.imag, z.real),)


def _twin(points: Points) -> Points:
    """The points of the function of iz: sin for sinh, and so on."""
    near = [_swapped(z) for z in points.near if isinstance(z, complex | float | int)]
    return points._replace(
        near=near, draw=[functools.partial(_draw_swapped, d) for d in points.draw]
    )


UNIT_CIRCLE = functools.partial(_circle, 0.0)
GROWTH = Points(
    near=[0j, 1j * math.acos(COSINE_NEAR_ONE), *_around(EXP_LIMITS)],
    spans=[SQUARE],
    draw=[_large_growth, _quarter_turns],
)
SATURATION = GROWTH._replace(near=[0j, *_around(limit / 2 for limit in EXP_LIMITS)])
ROOT = Points(near=[0j, -1 + 0j, *_around(NORM_LIMITS)], spans=[SQUARE])
BRANCH_POINTS = [1 + 0j, -1 + 0j] * 8
INVERSE = Points(
    near=[0j, *BRANCH_POINTS, *_around([0.5, 2, ASYMPTOTIC, *NORM_LIMITS])],
    spans=[SQUARE, (0.5 - 0.1j, 1.5 + 0.1j)],
    draw=[UNIT_CIRCLE],
)
QUOTIENT_EDGES = [1 + 1j, *_around([DIVISION_RANGE, 1 / DIVISION_RANGE, *NORM_LIMITS])]
PAIRS = Points(
    near=[(z, w) for z in QUOTIENT_EDGES[::4] for w in QUOTIENT_EDGES[::4]],
    spans=[(SQUARE, SQUARE)],
    draw=[_cancelling_pairs],
)

POINTS = {
    f"complex {name}": points
    for names, points in [
        ("mul div", PAIRS),
        ("reciprocal", Points(near=QUOTIENT_EDGES, spans=[SQUARE])),
        ("abs sqrt rsqrt", ROOT),
        ("exp expm1 sinh cosh", GROWTH),
        ("sin cos", _twin(GROWTH)),
        ("tanh", SATURATION),
        ("tan", _twin(SATURATION)),
        ("log asin acos acosh atanh", INVERSE),
        ("asinh atan", _twin(INVERSE)),
        (
            "log1p",
            Points(
                near=[0j, -1 + 0j, -2 + 0j, EXACT_SUCCESSOR + 0j] * 8 + _around(NORM_LIMITS),
                spans=[SQUARE],
                worst=[-8.396892e-08 + 0.0004098022j],
                draw=[functools.partial(_circle, -1.0)],
            ),
        ),
        ("pow", Points(near=[(1 + 0j, 2 + 0j), (-1 + 0j, 0.5 + 0j)], spans=[(SQUARE, SQUARE)])),
    ]
    for name in names.split()
}
