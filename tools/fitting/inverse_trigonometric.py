"""asin and atan near 0, and the multiples of π that carry them to the rest of their domains."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format

# Above this, |a − 1|/(a + 1) is below 1/4, so its rounding errors are small beside atan(a) > 1/2.
ARCTANGENT_REACH = 0.609375


class Arcsine(NamedTuple):
    """asin(s) = s + s·z·tail(z), with z = s² ≤ 1/4."""

    half_pi: tuple[float, ...]
    tail: tuple[float, ...]


class Arctangent(NamedTuple):
    """atan(t) = t + t·z·tail(z), with z = t² ≤ reach²."""

    reach: float
    quarter_pi: tuple[float, ...]
    tail: tuple[float, ...]


def arcsine(format: Format) -> Arcsine:
    fit = minimax(
        lambda z: mp.asin(mp.sqrt(z)) / mp.sqrt(z),
        0,
        0.25,
        terms=format.choose(5, 12),
        format=format,
        fixed=(1,),
    )
    return Arcsine(format.split(mp.pi / 2), fit.coefficients)


def arctangent(format: Format) -> Arctangent:
    fit = minimax(
        lambda z: mp.atan(mp.sqrt(z)) / mp.sqrt(z),
        0,
        ARCTANGENT_REACH**2,
        terms=format.choose(6, 14),
        format=format,
        fixed=(1,),
    )
    return Arctangent(ARCTANGENT_REACH, format.split(mp.pi / 4), fit.coefficients)


def tables() -> dict[str, object]:
    return {"ARCSINE": per_format(arcsine), "ARCTANGENT": per_format(arctangent)}
