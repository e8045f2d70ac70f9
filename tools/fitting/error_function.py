"""erf, its inverse, and the tails that erfc and ndtr share."""

from collections.abc import Callable
from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format

INVERSE_SPLIT = 0.999
INVERSE_CENTRE = (2.0, 3.0)


class Erf(NamedTuple):
    """erf(x) = x + x·near(x²) up to 1, and 1 − far(x − 1)⁴ from there to `limit`."""

    limit: float  # From here on, erf rounds to 1.
    near: tuple[float, ...]
    far: tuple[float, ...]


class Tail(NamedTuple):
    """A Gaussian tail as exp(−rate·x²)·u·(level + t·slope(t)) on [0, limit].

    Here u = 1/(x + shift) and t = u − centre.
    """

    rate: float
    limit: float  # From here on, the tail rounds to 0.
    shift: float  # A larger one shortens the polynomial, but its value then varies more.
    centre: float
    level: tuple[float, ...]
    slope: tuple[float, ...]


class Inverse(NamedTuple):
    """erfinv(x) in terms of w = −log(1 − x²).

    It is x + x·near(w − centre) up to |x| = split, and √w + far(√w − far_centre) beyond.
    """

    split: float  # One uniform input in a thousand lies beyond.
    centre: float
    near: tuple[float, ...]
    far_centre: float
    far: tuple[float, ...]


def erf(format: Format) -> Erf:
    limit = format.choose(4.0, 6.0)
    near = minimax(
        lambda square: mp.erf(mp.sqrt(square)) / mp.sqrt(square) - 1,
        0,
        1,
        terms=format.choose(7, 12),
        format=format,
        weight=lambda square: 1,
    )
    far = minimax(
        lambda t: mp.erfc(1 + t) ** 0.25,
        0,
        limit - 1,
        terms=format.choose(9, 21),
        format=format,
        weight=lambda t: 4 * mp.erfc(1 + t) ** 0.75,
    )
    return Erf(limit, near.coefficients, far.coefficients)


def tail(
    function: Callable[[Real], Real], format: Format, rate: float, limit: float, shift: float
) -> Tail:
    centre = format.round(1 / (2 * shift))

    def factor(t: Real) -> Real:
        x = 1 / (t + centre) - shift
        return function(x) * mp.exp(rate * x * x) * (x + shift)

    fit = minimax(
        factor,
        1 / (limit + shift) - centre,
        1 / mp.mpf(shift) - centre,
        terms=format.choose(11, 23),
        format=format,
        doubled=1,
    )
    level = (fit.coefficients[0], fit.lows[0])
    return Tail(rate, limit, shift, centre, level, fit.coefficients[1:])


def erfc(format: Format) -> Tail:
    return tail(mp.erfc, format, 1.0, format.choose(10.125, 27.25), format.choose(1.5, 3.0))


def normal_tail(format: Format) -> Tail:
    limit, shift = format.choose(14.25, 38.5), format.choose(2.0, 4.0)
    return tail(lambda x: mp.ncdf(-x), format, 0.5, limit, shift)


def argument(w: Real) -> Real:
    """The x for which −log(1 − x²) is w."""
    return mp.sqrt(-mp.expm1(-w))


def inverse_near(format: Format, terms: int) -> tuple[float, ...]:
    split, centre = format.round(INVERSE_SPLIT), format.choose(*INVERSE_CENTRE)
    return minimax(
        lambda t: mp.erfinv(argument(t + centre)) / argument(t + centre) - 1,
        -centre,
        -mp.log1p(-split * split) - centre,
        terms=terms,
        format=format,
        weight=lambda t: 1 / (0.9 + (t + centre) / 4),
    ).coefficients


def inverse(format: Format) -> Inverse:
    split = format.round(INVERSE_SPLIT)
    centre, far_centre = format.choose(*INVERSE_CENTRE), format.choose(3.0, 4.0)
    boundary, largest = (-mp.log1p(-x * x) for x in (split, 1 - mp.ldexp(1, -format.precision)))
    near = inverse_near(format, format.choose(11, 24))
    far = minimax(
        lambda t: mp.erfinv(argument((t + far_centre) ** 2)) - (t + far_centre),
        mp.sqrt(boundary) - far_centre,
        mp.sqrt(largest) - far_centre,
        terms=format.choose(6, 25),
        format=format,
        weight=lambda t: 1 / (t + far_centre),
    )
    return Inverse(split, centre, near, far_centre, far.coefficients)


def tables() -> dict[str, object]:
    return {
        "ERF": per_format(erf),
        "ERFC": per_format(erfc),
        "NORMAL_TAIL": per_format(normal_tail),
        "ERFINV": per_format(inverse),
    }
