"""The cube root and sinc."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format


class CubeRoot(NamedTuple):
    """A first guess at (m·2^k)^(−1/3), as guess(m)·step(k)."""

    guess: tuple[float, ...]  # For 1 ≤ m ≤ 2.
    step: tuple[float, ...]  # The parabola through k = −1, 0 and 1.


class Sinc(NamedTuple):
    """sinc(d) = 1 + d²·(curvature + d²·tail(d²)) for |d| ≤ 1/2."""

    curvature: tuple[float, ...]  # In two parts.
    tail: tuple[float, ...]


def cube_root(format: Format) -> CubeRoot:
    fit = minimax(lambda m: 1 / mp.cbrt(m), 1, 2, terms=6, format=format)
    above, below = 1 / mp.cbrt(2), mp.cbrt(2)
    step = (1, (above - below) / 2, (above + below) / 2 - 1)
    return CubeRoot(fit.coefficients, tuple(map(format.round, step)))


def sinc(format: Format) -> Sinc:
    fit = minimax(
        lambda square: mp.sincpi(mp.sqrt(square)),
        0,
        1 / 4,
        terms=format.choose(5, 8),
        format=format,
        fixed=(1,),
        doubled=1,
    )
    return Sinc((fit.coefficients[0], fit.lows[0]), fit.coefficients[1:])


def tables() -> dict[str, object]:
    return {"CUBE_ROOT": per_format(cube_root), "SINC": per_format(sinc)}
