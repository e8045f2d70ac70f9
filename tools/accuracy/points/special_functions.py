"""Where the normal tails, zeta, Bessel's and Airy's functions and the polynomials change method."""

from functools import partial

import numpy as np

from tools.accuracy.formats import Array, limits
from tools.accuracy.points import Points
from tools.accuracy.points.error_function import near_one
from tools.accuracy.special_functions import POLYNOMIALS


def small(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    """Log-uniform inputs between the least subnormal number and 1."""
    return (np.exp2(rng.uniform(limits(dtype).minexp - limits(dtype).nmant, 0, count)),)


def far_left(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    return (-np.exp2(rng.uniform(1, 32, count)),)


def dimensions(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array, Array]:
    p = np.floor(np.exp2(rng.uniform(0, 7.5, count) * rng.random(count)))
    return (p - 1) / 2 + np.exp2(rng.uniform(-8, 8, count)), p


def degrees(name: str, rng: np.random.Generator, count: int, dtype: str) -> tuple[Array, Array]:
    """Mostly low degrees, with arguments among the zeros and crowded towards the last of them."""
    n = np.floor(np.exp2(rng.uniform(0, 10.2, count) * np.sqrt(rng.random(count))))
    x = np.cos(np.pi * rng.uniform(0, 1, count) ** rng.choice([1, 4], count))
    x *= rng.choice([-1, 1], count)
    if "hermite" in name:
        return x * np.sqrt(4 * n + 2), n
    if "laguerre" in name:
        return (1 - x) * (2 * n + 1), n
    return ((1 - x) / 2 if "shifted" in name else x), n


_PLAIN = Points(near=(0.0, 2.0, 2.0**16, 2.0**39), spans=((0.0, 4.0), (2.0, 30.0), (0.0, 7e4)))
# Beside the splits: where the exponential leaves its usual path, and where the results overflow.
_GROWING = Points(
    near=(0.0, 2.75, 6.0, 87.0, 91.9, 708.0, 713.99), spans=((0.0, 7.0), (0.0, 92.0), (0.0, 715.0))
)
_DECAYING = Points(
    near=(0.0, 1.0, 87.0, 101.9, 708.0, 742.0), spans=((0.0, 2.0), (0.0, 103.0), (0.0, 745.0))
)

POINTS = {
    "erfcx": Points(
        near=(0.0, 10.125, 27.25, -9.3824, -26.6287),
        spans=((-2.0, 2.0), (-9.5, 12.0), (-27.0, 30.0)),
    ),
    "log_ndtr": Points(
        near=(0.0, 14.17, 14.25, -14.25, 38.4855, 38.5, -38.5, -(2.0**40), -2.6e19, -1.896e154),
        spans=((-3.0, 3.0), (-60.0, 15.0), (-200.0, 39.0)),
    ),
    "ndtri": Points(
        near=(0.0, 2.0**-11, 0.25, 0.5, 1 - 2.0**-11, 1.0),
        spans=((0.0, 1.0), (0.0, 0.002)),
        draw=(near_one, small),
    ),
    "entr": Points(near=(0.0, 1.0), spans=((0.0, 2.0),), draw=(small,)),
    "xlog1py": Points(
        near=((1.0, -1.0), (1.0, 0.0), (0.0, 1.0)), spans=(((0.0, 4.0), (-1.0, 1.0)),)
    ),
    "multigammaln": Points(worst=((1.5, 2.0),), draw=(dimensions,)),
    "zeta": Points(
        near=((1.0, 1.0), (2.0, 1.0), (2.0, 0.0)),
        spans=(((1.0, 4.0), (0.0, 4.0)), ((1.0, 12.0), (0.0, 20.0)), ((1.0, 150.0), (0.0, 150.0))),
    ),
    "airy_ai": Points(
        near=(0.0, 2.0, -2.0, -(2.0**11), -(2.0**32), 25.5, 28.5, 103.9, 107.4),
        spans=((-4.0, 4.0), (-30.0, 30.0), (-2100.0, 110.0)),
        draw=(far_left,),
    ),
    "spherical_bessel_j0": Points(near=(0.0, np.pi), spans=((0.0, 20.0),)),
    **dict.fromkeys(("bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1"), _PLAIN),
    **dict.fromkeys("i0 i0e i1 i1e modified_bessel_i0 modified_bessel_i1".split(), _GROWING),
    **{
        f"{kind}modified_bessel_k{order}": _DECAYING for kind in ("", "scaled_") for order in (0, 1)
    },
    **{
        name: Points(
            near=((0.0, 5.5), (1.0, 8.5), (-1.0, 3.5)),
            spans=(((-1.5, 1.5), (0.0, 24.0)),),
            draw=(partial(degrees, name),),
        )
        for name in POLYNOMIALS
    },
}
