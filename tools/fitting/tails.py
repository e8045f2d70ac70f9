"""The quadrature rule of the incomplete functions, and the first estimate of their inverses."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import DOUBLE, Real, minimax


class Rule(NamedTuple):
    """Gauss–Legendre quadrature, from 0 to where the rest of a Gaussian tail is negligible."""

    nodes: tuple[float, ...]  # In standard deviations.
    weights: tuple[float, ...]


def rule(count: int, reach: float) -> Rule:
    columns = mp.gauss_quadrature(count, "legendre01")
    return Rule(*(tuple(DOUBLE.round(reach * x) for x in column) for column in columns))


def normal_deviate() -> tuple[float, ...]:
    """A normal tail of exp(−t²/2) ≤ 1/2 begins within 10⁻³ of t − p(1/t), for this polynomial."""

    def shortfall(inverse: Real) -> Real:
        t = 1 / inverse
        return t - mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + t * t / 2, t - inverse, tol=1e-30)

    high = 1 / mp.sqrt(mp.log(4))
    with mp.workprec(128):
        fit = minimax(shortfall, 1 / 39, high, terms=7, format=DOUBLE, weight=lambda u: 1)
    return fit.coefficients


def tables() -> dict[str, object]:
    return {
        "SINGLE_RULE": rule(13, 6.25),
        "DOUBLE_RULE": rule(24, 9.5),
        "NORMAL_SHORTFALL": normal_deviate(),
    }
