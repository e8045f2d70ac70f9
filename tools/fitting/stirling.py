"""The logarithm of the gamma function, less its leading terms, to a small absolute error."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format


class Stirling(NamedTuple):
    """The two pieces of log Γ(1 + z).

    Below 1 it is z·(z − 1)·(1/2 + near(z − 1/2)).
    From 1 on it is (z + 1/2)·log(z) − z + offset + far(1/z − 1/2)/z.
    """

    near: tuple[float, ...]
    offset: tuple[float, ...]  # log √(2π), in two parts.
    far: tuple[float, ...]


def stirling(format: Format) -> Stirling:
    offset = mp.log(2 * mp.pi) / 2

    def remainder(t: Real) -> Real:
        z = 1 / (t + 0.5)
        return z * (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - offset)

    near = minimax(
        lambda t: mp.loggamma(1.5 + t) / (t * t - 0.25) - 0.5,
        -0.5,
        0.5,
        terms=format.choose(9, 21),
        format=format,
        weight=lambda t: 1,
    )
    far = minimax(
        remainder, -0.5, 0.5, terms=format.choose(7, 22), format=format, weight=lambda t: t + 0.5
    )
    return Stirling(near.coefficients, format.split(offset), far.coefficients)


def tables() -> dict[str, object]:
    return {"STIRLING": per_format(stirling)}
