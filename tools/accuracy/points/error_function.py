"""Where erf, erfc, ndtr and erfinv change method, saturate or underflow."""

import numpy as np

from tools.accuracy.formats import Array, limits
from tools.accuracy.points import Points


def near_one(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    """Inputs whose distance from ±1 is log-uniform, down to the last float."""
    gaps = np.exp2(-rng.uniform(1, limits(dtype).nmant + 1, count))
    return (rng.choice([-1.0, 1.0], count) * (1 - gaps),)


# For the tails: where each dtype's results become subnormal, and where they reach 0.
POINTS = {
    "erf": Points(near=(0.0, 1.0, -1.0, 4.0, 6.0), spans=((0.0, 2.0), (-6.0, 6.0))),
    "erfc": Points(
        near=(0.0, 9.1945, 10.0542, 10.125, 26.5433, 27.2261, 27.25, -3.83, -5.86),
        spans=((-1.0, 2.0), (0.0, 10.2), (0.0, 27.3)),
    ),
    "ndtr": Points(
        near=(0.0, -12.9500, -14.1702, -14.25, -37.5194, -38.4855, -38.5, 5.42, 8.29),
        spans=((-3.0, 1.0), (-14.3, 0.0), (-38.6, 0.0)),
    ),
    "erfinv": Points(near=(0.0, 0.999, -0.999, 1.0, -1.0), spans=((-1.0, 1.0),), draw=(near_one,)),
}
