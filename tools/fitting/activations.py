"""Both forms of GELU, and x − tanh(x)."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format


class Gelu(NamedTuple):
    """2a·Φ(−a) = exp(−a²/2)·(t + t·excess(t − 1/2)) up to `limit`, where t = a/(a + shift)."""

    limit: float  # From here on, the product and its derivative round to 0.
    shift: float
    excess: tuple[float, ...]


class Cubic(NamedTuple):
    """Twice the argument of tanh in GELU's tanh form is factor·x·(x² + offset)."""

    factor: float
    offset: tuple[float, ...]  # In two parts. The first is short, so it is subtracted exactly.
    period: tuple[float, ...]  # ln(2)/factor, in two parts.
    least: float  # Above this x, the result is normal, and in float32 above 2^-100.
    vanished: float  # Below this x, the function and its derivative round to 0.


def gelu(format: Format) -> Gelu:
    limit, shift = format.choose((14.75, 2.0), (38.75, 4.0))

    def factor(distance: Real) -> Real:
        a = shift * (0.5 + distance) / (0.5 - distance)
        return 2 * (a + shift) * mp.ncdf(-a) * mp.exp(a * a / 2)

    fit = minimax(
        lambda distance: factor(distance) - 1,
        -0.5,
        mp.mpf(limit) / (limit + shift) - 0.5,
        terms=format.choose(11, 22),
        format=format,
        weight=lambda distance: 1 / factor(distance),
    )
    return Gelu(limit, shift, fit.coefficients)


def cubic(format: Format) -> Cubic:
    weight = mp.mpf("0.044715")
    factor = 2 * mp.sqrt(2 / mp.pi) * weight
    offset = format.split(1 / weight, bits=format.precision - 6)
    limits = format.choose((-9.0, -11.5), (-21.0, -22.5))
    return Cubic(format.round(factor), offset, format.split(mp.ln2 / factor), *limits)


def shrink_divisor(format: Format) -> tuple[float, ...]:
    """x − tanh(x) = x³/divisor(x²) for |x| ≤ 1."""
    fit = minimax(
        lambda z: z / (1 - mp.tanh(mp.sqrt(z)) / mp.sqrt(z)),
        0,
        1,
        terms=format.choose(4, 8),
        format=format,
        fixed=(3,),
    )
    return (3.0, *fit.coefficients)


def tables() -> dict[str, object]:
    return {
        "GELU": per_format(gelu),
        "CUBIC": per_format(cubic),
        "SHRINK_DIVISOR": per_format(shrink_divisor),
    }
