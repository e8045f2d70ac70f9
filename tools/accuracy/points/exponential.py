"""Where the exponential, logarithm, power and logistic functions are hardest."""

import math
from typing import Any

import numpy as np

from tools.accuracy.points import Points

LN2 = math.log(2)
ROOT2 = math.sqrt(2)

# In both dtypes: overflow, the least normal and subnormal results, and where the paths change.
_EXPONENTS = (128, -126, -149, -150, 1024, -1022, -1074, -1075)
_EXP_EDGES = (*(n * LN2 for n in _EXPONENTS), 87.0, -87.0, -130.5, 708.0, -708.0, -1062.0)
# Reduced arguments are largest halfway between multiples of ln 2.
_EXP_SEAMS = tuple((n + 0.5) * LN2 for n in range(-3, 3))
_EXP_SPANS = ((-1.5, 1.5), (-20.0, 20.0), (-110.0, 90.0), (-760.0, 712.0))
# Where 1 stops counting beside e^x, or e^x beside 1.
_ABSORPTION = tuple(s * n * LN2 for s in (1, -1) for n in (23.5, 24, 24.5, 52.5, 53, 53.5))
_NORMAL_EDGES = (2.0**-126, 2.0**-1022)
_LOGARITHM = Points(
    near=(1.0, ROOT2, ROOT2 / 2, ROOT2 / 4, 2 * ROOT2, math.exp(0.25), *_NORMAL_EDGES),
    spans=((0.3, 3.0), (0.7, 0.8), (1.25, 1.45)),
)
_LOGISTIC = Points(
    near=(0.0, *_EXP_EDGES, *_EXP_SEAMS, *_ABSORPTION, 78.3, 637.2), spans=_EXP_SPANS
)


def _powers_in_range(rng: Any, count: int, dtype: str) -> tuple[Any, ...]:
    """Bases of every size, many beside √2, with exponents that span all finite results."""
    info = np.finfo(dtype)
    spread = np.exp2(rng.uniform(-info.nmant, math.log2(info.maxexp - 1), count))
    binades = np.where(rng.random(count) < 0.5, spread, rng.uniform(0.45, 0.55, count))
    x = np.exp2(binades * rng.choice((-1, 1), count)).astype(dtype)
    x[x == 1] = 2
    y = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, count) / np.log2(x)
    return x, y.astype(dtype)


def _whole_powers_of_negatives(rng: Any, count: int, dtype: str) -> tuple[Any, ...]:
    x, y = _powers_in_range(rng, count, dtype)
    return -x, np.rint(y)


def _similar_sides(rng: Any, count: int, dtype: str) -> tuple[Any, ...]:
    info = np.finfo(dtype)
    x = np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, count))
    return x.astype(dtype), (x * rng.uniform(-1, 1, count)).astype(dtype)


POINTS = {
    "exp": Points(near=(0.0, *_EXP_EDGES, *_EXP_SEAMS), spans=_EXP_SPANS),
    "exp2": Points(
        near=(0.0, 0.5, -0.5, 126.0, 1022.0, *map(float, _EXPONENTS)),
        spans=((-1.5, 1.5), (-152.0, 129.0), (-1077.0, 1025.0)),
    ),
    "expm1": Points(
        near=(0.0, *_EXP_EDGES, *_EXP_SEAMS, *_ABSORPTION),
        spans=_EXP_SPANS,
        worst=(36.39022698305745,),
    ),
    "log": _LOGARITHM,
    "log2": _LOGARITHM,
    "log10": _LOGARITHM,
    "log1p": Points(
        near=(-1.0, 0.0, ROOT2 - 1, ROOT2 / 2 - 1, 0.5, 2.0**24, 2.0**53, 2.0**126, 2.0**1022),
        spans=((-1.0, 3.0), (0.25, 0.5)),
        worst=(0.49999997,),
    ),
    "pow": Points(
        near=((1.0, 1e9), (1.0, 1e18), (2.0, 128.0), (2.0, 1024.0), (0.5, 149.0), (0.5, 1074.0)),
        spans=(((0.0, 20.0), (-6.0, 6.0)),),
        draw=(_powers_in_range, _whole_powers_of_negatives),
    ),
    "rsqrt": Points(near=(1.0, 2.0, *_NORMAL_EDGES), spans=((1.0, 4.0),)),
    "hypot": Points(
        near=((1.0, 1.0), (2.0, 1.0), *((2.0**n, 2.0**n) for n in (52, -52, 485, -485))),
        spans=(((1.0, 2.0), (0.0, 2.0)),),
        draw=(_similar_sides,),
    ),
    "sigmoid": _LOGISTIC,
    "silu": _LOGISTIC,
    "softplus": _LOGISTIC._replace(worst=(-0.0013534343, 0.00019657466)),
    "logaddexp": Points(
        near=((-LN2, -LN2), (0.0, -87.0), (0.0, -708.0), (1e-6, -12.0), (1e-15, -33.0)),
        spans=(((-1.0, 1.0), (-3.0, 1.0)), ((-6.0, 6.0), (-6.0, 6.0))),
    ),
    "xlogy": Points(near=((1.0, 1.0), (1.0, ROOT2)), spans=(((-6.0, 6.0), (0.3, 3.0)),)),
}
