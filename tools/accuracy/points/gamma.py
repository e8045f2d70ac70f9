"""The zeros, poles and thresholds of the gamma family."""

import functools
from collections.abc import Callable

import numpy as np
from mpmath import mp

from tools.accuracy.formats import Array
from tools.accuracy.points import Points
from tools.accuracy.samples import crowded

Draw = Callable[[np.random.Generator, int, str], tuple[Array]]

# Beyond this, the zeros of lgamma lie within a float64 ULP of its poles.
LAST_LGAMMA_ZERO = 18
DIGAMMA_ROOT = 1.4616321449683622


def _whole_numbers(rng: np.random.Generator, count: int) -> Array:
    """Mostly small, but of every size at which a float64 still has a fraction."""
    return np.floor(np.exp2(rng.uniform(0, 1, count) * rng.choice([5, 23, 52], count))) - 1


def near_poles(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    """Around the negative multiples of 1/4: poles, extremes, and the cotangent's thresholds."""
    quarters = rng.choice([0.25, 0.5, 0.75, 1.0], count)
    return (crowded(rng, -_whole_numbers(rng, count) - quarters, dtype),)


@functools.cache
def lgamma_zeros() -> tuple[float, ...]:
    """The negative zeros: one on each side of every pole from −3 on, and one left of −2."""

    def zero(pole: int, side: int) -> float:
        low, high = mp.mpf(-200), mp.mpf(-1)  # The distance from the pole is 2^this.
        for _ in range(64):
            middle = (low + high) / 2
            above = abs(mp.gamma(pole + side * 2**middle)) > 1
            low, high = (middle, high) if above else (low, middle)
        return float(pole + side * 2**low)

    with mp.workprec(256):
        poles = range(-3, -LAST_LGAMMA_ZERO, -1)
        return (zero(-2, -1), *(zero(pole, side) for pole in poles for side in (1, -1)))


def near_lgamma_zeros(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    return (crowded(rng, rng.choice(lgamma_zeros(), count), dtype),)


def near_digamma_zeros(rng: np.random.Generator, count: int, dtype: str) -> tuple[Array]:
    """Around the solutions of π·cot(πx) = ψ(1 − x), with ψ from its asymptotic series."""
    poles = -1 - _whole_numbers(rng, count)
    x = poles + 0.5
    for _ in range(12):
        y = 9 - x
        psi = np.log(y) - 1 / (2 * y) - 1 / (12 * y**2) + 1 / (120 * y**4) - 1 / (252 * y**6)
        psi -= sum(1 / (k - x) for k in range(1, 9))
        x = poles + np.arctan2(np.pi, psi) / np.pi
    return (crowded(rng, x, dtype),)


@functools.cache
def polygamma_zeros(order: int) -> tuple[float, ...]:
    """The first negative zeros of an even order, each just above a half-integer."""
    with mp.workprec(128):
        starts = [(mp.mpf(-0.5 - k), mp.mpf(-0.49 - k)) for k in range(6)]
        roots = [mp.findroot(lambda x: mp.psi(order, x), pair, verify=False) for pair in starts]
    return tuple(map(float, roots))


def near_polygamma_zeros(order: int) -> Draw:
    return lambda rng, count, dtype: (
        crowded(rng, rng.choice(polygamma_zeros(order), count), dtype),
    )


def _range_ends(order: int) -> tuple[float, ...]:
    """Where n!/xⁿ⁺¹ overflows, and (n − 1)!/xⁿ becomes subnormal and then 0, in both dtypes."""
    tops = [mp.root(mp.factorial(order) / mp.ldexp(1, e), order + 1) for e in (128, 1024)]
    bottoms = [mp.root(mp.ldexp(mp.factorial(order - 1), e), order) for e in (126, 150, 1022, 1075)]
    return tuple(float(x) for x in (*tops, *(-top for top in tops), *bottoms))


POINTS = {
    "lgamma": Points(
        near=(0.0, 0.5, 1.0, 2.0, 3.0, -1.0, -3.0, 2.0**23, 2.0**52, 4.085003e36, 2.559983e305),
        spans=((0.0, 1.0), (1.0, 3.0), (3.0, 8.0), (-5.0, 0.0), (-30.0, 30.0)),
        worst=(-15.999999999999718, -7.999975197095819, -2.4570248, 8.924336e06),
        draw=(near_poles, near_lgamma_zeros),
    ),
    "digamma": Points(
        near=(0.0, DIGAMMA_ROOT, 2.25, -2.25, 2.0**-128, 2.0**-126, 2.0**-1024, 2.0**-1022),
        spans=((0.0, 2.25), (2.25, 5.0), (-5.0, 0.0), (-30.0, 30.0)),
        worst=(-66.795906, -2.6107209, 1.4577386),
        draw=(near_poles, near_digamma_zeros),
    ),
    "trigamma": Points(
        near=(0.0, 2.0, -2.0, 2.0**-64, -(2.0**-64), 2.0**-512, -(2.0**-512), 2.0**126, 2.0**1022),
        spans=((0.0, 2.0), (2.0, 5.0), (-5.0, 0.0), (-30.0, 30.0)),
        worst=(1.4576954, 2.4702442),
        draw=(near_poles,),
    ),
    "polygamma": Points(near=(0.0,), spans=((0.0, 8.0), (-8.0, 0.0), (-60.0, 60.0))),
    **{
        f"polygamma {order}": Points(
            near=_range_ends(order),
            draw=(near_poles,) if order % 2 else (near_poles, near_polygamma_zeros(order)),
        )
        for order in range(2, 21)
    },
}
