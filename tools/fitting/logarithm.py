"""The logarithms, and the longer one inside pow."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import SINGLE, Format, Real, minimax, per_format

# A low part can carry a reduced argument a little past its interval.
OVERSHOOT = 1 + 2.0**-16


class Logarithm(NamedTuple):
    """With s = f/(2 + f), a series gives log(1 + f) in one of two forms.

    float32: f + f²·series(f). float64: 2s + s³·series(s²).
    """

    least: float  # Significands are taken from [least, 2·least): the first float above √½.
    inverse_ln10: tuple[float, ...]  # In two parts.
    series: tuple[float, ...]  # For 1 + f in that interval.
    unit_series: tuple[float, ...]  # For 0 ≤ f ≤ 1.
    long_series: tuple[float, ...]  # The float64 form in both formats, with 12 more bits.
    long_series_low: float  # The low part of its first coefficient.


def atanh_ratio(z: Real) -> Real:
    """log(1 + f)/s, as a function of z = s²."""
    return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def series(format: Format, low: Real, high: Real, terms: int) -> tuple[float, ...]:
    if format is SINGLE:
        return minimax(mp.log1p, low, high, terms=terms, format=format, fixed=(0, 1)).coefficients
    edge = (high / (2 + high)) ** 2
    return minimax(atanh_ratio, 0, edge, terms=terms, format=format, fixed=(2,)).coefficients


def logarithm(format: Format) -> Logarithm:
    least = float(mp.ldexp(mp.ceil(mp.ldexp(mp.sqrt(0.5), format.precision)), -format.precision))
    low, high = (mp.sqrt(0.5) - 1) * OVERSHOOT, (mp.sqrt(2) - 1) * OVERSHOOT
    edge = (high / (2 + high)) ** 2
    long = minimax(
        atanh_ratio, 0, edge, terms=format.choose(4, 8), format=format, fixed=(2,), doubled=1
    )
    return Logarithm(
        least,
        format.split(1 / mp.ln10),
        series(format, low, high, format.choose(9, 7)),
        series(format, 0, mp.one, 10),
        long.coefficients,
        long.lows[0],
    )


def tables() -> dict[str, object]:
    return {
        "LOGARITHM": per_format(logarithm),
        # The series for −1/4 ≤ f ≤ 1/2. The margin makes log1p(1/2) correctly rounded, which the
        # float before 1/2 needs, since it is the only one whose f is not exact.
        "LOG1P": {SINGLE: series(SINGLE, -1.05 / 4, mp.one / 2, 9)},
    }
