"""The functions of πx in the reflection formulas of the gamma family."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import DOUBLE, Format, minimax, per_format


class Tangent(NamedTuple):
    """tan(πa)/π = a + a³·tail(a²) for |a| ≤ 1/4."""

    pi_squared: tuple[float, ...]
    tail: tuple[float, ...]


def tangent(format: Format) -> Tangent:
    fit = minimax(
        lambda square: mp.tan(mp.pi * mp.sqrt(square)) / (mp.pi * mp.sqrt(square)),
        0,
        1 / 16,
        terms=format.choose(6, 14),
        format=format,
        fixed=(1,),
    )
    return Tangent(format.split(mp.pi**2), fit.coefficients)


def sine_tail() -> tuple[float, ...]:
    """sin(πa)/π = a + a³·tail(a²) for |a| ≤ 1/2, in float64."""
    fit = minimax(
        lambda square: mp.sincpi(mp.sqrt(square)), 0, 1 / 4, terms=8, format=DOUBLE, fixed=(1,)
    )
    return fit.coefficients


def tables() -> dict[str, object]:
    return {"TANGENT": per_format(tangent), "SINE_TAIL": sine_tail()}
