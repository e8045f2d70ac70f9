"""The hyperbolic functions and their inverses."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format
from tools.fitting._formats import Real

OVERSHOOT = 1.0001  # The multiple of ln(2) is estimated with a rounded 1/ln(2).


class Halves(NamedTuple):
    """cosh(r) = 1 + z·even(z) and sinh(r) = r + r·z·odd(z), with z = r² and |r| ≤ ln(2)/2."""

    even: tuple[float, ...]
    odd: tuple[float, ...]


class Tangent(NamedTuple):
    """tanh(a) = a − a·z/near(z), with z = a² ≤ 1.

    exp(2r)/2 = 1/2 + r·far(r) for |r| ≤ ln(2)/4.
    """

    near: tuple[float, ...]
    far: tuple[float, ...]


class Area(NamedTuple):
    """The inverse tangent over two ranges.

    atanh(t) = t + t·z·wide(z), with z = t² ≤ 1/4.
    2·atanh(u/2) = u + u·z·narrow(z), with z = u², for the u that give log(m) on [1/√2, √2].
    """

    wide: tuple[float, ...]
    narrow: tuple[float, ...]


def halves(format: Format) -> Halves:
    def fit(function: Real, terms: int) -> tuple[float, ...]:
        top = (OVERSHOOT * mp.ln2 / 2) ** 2
        return minimax(
            lambda z: function(mp.sqrt(z)), 0, top, terms=terms, format=format, fixed=(1,)
        ).coefficients

    return Halves(
        fit(mp.cosh, format.choose(3, 5)), fit(lambda r: mp.sinh(r) / r, format.choose(3, 5))
    )


def tangent(format: Format) -> Tangent:
    def divisor(z: Real) -> Real:
        return z / (1 - mp.tanh(mp.sqrt(z)) / mp.sqrt(z))

    def effect(r: Real) -> Real:
        """How far an error in exp(2r)/2 moves tanh(a), at the least a ≥ 1 that reduces to r."""
        a = r + mp.ceil((1 - r) / (mp.ln2 / 2)) * mp.ln2 / 2
        return mp.exp(-2 * r) / mp.cosh(a) ** 2

    near = minimax(
        divisor,
        0,
        1,
        terms=format.choose(3, 8),
        format=format,
        fixed=(3,),
        weight=lambda z: z * mp.sqrt(z) / (divisor(z) ** 2 * mp.tanh(mp.sqrt(z))),
    )
    reach = OVERSHOOT * mp.ln2 / 4
    far = minimax(
        lambda r: mp.exp(2 * r) / 2,
        -reach,
        reach,
        terms=format.choose(6, 11),
        format=format,
        fixed=(0.5,),
        weight=effect,
    )
    return Tangent((3.0, *near.coefficients), far.coefficients)


def area(format: Format) -> Area:
    def fit(scale: int, reach: Real, terms: int) -> tuple[float, ...]:
        return minimax(
            lambda z: mp.atanh(mp.sqrt(z) / scale) * scale / mp.sqrt(z),
            0,
            reach**2,
            terms=terms,
            format=format,
            fixed=(1,),
        ).coefficients

    return Area(
        fit(1, 0.5, format.choose(6, 13)),
        fit(2, 2 * OVERSHOOT * mp.tanh(mp.ln2 / 4), format.choose(3, 7)),
    )


def tables() -> dict[str, object]:
    return {
        "HALVES": per_format(halves),
        "TANGENT": per_format(tangent),
        "AREA": per_format(area),
    }
