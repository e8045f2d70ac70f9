"""Where the versions for `max_ulp` change their path, beyond the points of the usual ones."""

from typing import Any

import numpy as np

from tools.accuracy.points import Points


def _moderate_powers(rng: Any, count: int, dtype: str) -> tuple[Any, ...]:
    """Results up to the end of the cheap range, where the logarithm's error counts most."""
    x = rng.uniform(0.5, 2, count).astype(dtype)
    x[x == 1] = 2
    return x, rng.uniform(24, 33, count) * rng.choice((-1, 1), count) / np.log2(x)


POINTS = {
    "pow": Points(draw=(_moderate_powers,)),
    "hypot": Points(near=((2.0**-63, 2.0**-63), (2.0**-511, 2.0**-511), (2.0**63.5, 2.0**63.5))),
}
