"""The shorter approximations that `max_ulp` allows, by format and then by level."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from mpmath import mp

from tools.fitting import DOUBLE, SINGLE, Format, Real, minimax, per_format
from tools.fitting._rational import rational
from tools.fitting.error_function import inverse_near
from tools.fitting.exponential import OVERSHOOT
from tools.fitting.logarithm import atanh_ratio, series

T = TypeVar("T")
Polynomial = tuple[float, ...]

# The number of half turns is estimated with a rounded 1/π, so a reduced angle can be this many
# times its nominal limit.
ANGLE_OVERSHOOT = (1.004, 1.0001)


class Saturating(NamedTuple):
    """An odd function x·above(z)/below(z), with z = x² up to `limit`, where it is nearly 1."""

    limit: float
    above: tuple[float, ...]
    below: tuple[float, ...]


class InverseRoot(NamedTuple):
    """1/√w = factor(w − centre), for the w of the family `power`."""

    centre: float
    factor: tuple[float, ...]


class Erf(NamedTuple):
    """erf(x) = 1 − (1 − w/4)⁴ with w = x + x·excess(x), up to `limit`, where that rounds to 1."""

    limit: float
    excess: tuple[float, ...]


class Tail(NamedTuple):
    """A tail that is exp(−rate·x²)·t·factor(t), where t = 1/(x + shift)."""

    rate: float
    shift: float
    factor: tuple[float, ...]


class FineTail(NamedTuple):
    """The same as exp(−rate·x²)·(1 + u·excess(u))/(start + slope·x), where u = x/(x + shift).

    The excess is small, so its rounding errors count little. At `limit` the Gaussian has vanished.
    """

    rate: float
    limit: float
    shift: float
    start: float
    slope: float
    excess: tuple[float, ...]


def per_level(
    fit: Callable[[Format, int], T], fine: int = 0, coarse: int = 0, double: int = 0
) -> dict[Format, dict[int, T]]:
    """Fits with these numbers of terms: for float32 at levels 4 and 256, and float64 at level 4."""
    counts = {SINGLE: {4: fine, 256: coarse}, DOUBLE: {4: double}}
    fits = {
        format: {level: fit(format, terms) for level, terms in levels.items() if terms}
        for format, levels in counts.items()
    }
    return {format: levels for format, levels in fits.items() if levels}


def polynomial(
    function: Callable[[Real], Real], low: Real, high: Real, *fixed: Real
) -> Callable[[Format, int], Polynomial]:
    """The fit of least relative error, without its `fixed` first coefficients."""
    return lambda format, terms: (
        minimax(function, low, high, terms=terms, format=format, fixed=fixed).coefficients
    )


def odd(function: Callable[[Real], Real], high: Real) -> Callable[[Format, int], Polynomial]:
    """P in function(x) = x + x³·P(x²)."""
    return polynomial(lambda z: function(mp.sqrt(z)) / mp.sqrt(z), 0, high**2, 1)


def sine(format: Format, terms: int) -> Polynomial:
    """A short fit is lifted by its own error at π/2, so that it reaches 1 and is clamped to it."""
    high = mp.pi / 2 * format.choose(*ANGLE_OVERSHOOT)
    lift = 2.0**-19 if terms < 4 else 0
    return odd(lambda r: mp.sin(r) * (1 + lift * (r / high) ** 2), high)(format, terms)


def positive_parts(value: Real, format: Format) -> tuple[float, ...]:
    """Three parts, each rounded down, so that subtracting 0 times each leaves −0 as it is."""
    parts: list[float] = []
    for _ in range(3):
        significand, exponent = mp.frexp(value - mp.fsum(parts))
        digits = mp.floor(mp.ldexp(significand, format.precision))
        parts.append(float(mp.ldexp(digits, exponent - format.precision)))
    return tuple(parts)


def cotangent(format: Format, terms: int) -> Polynomial:
    high = mp.pi / 4 * format.choose(*ANGLE_OVERSHOOT)
    return odd(lambda r: r * r * mp.cot(r), high)(format, terms)


def logarithm(format: Format, terms: int) -> Polynomial:
    return series(format, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1, terms)


def softplus(format: Format, terms: int) -> Polynomial:
    return series(format, 0, mp.one, terms)


def inverse_root(format: Format, terms: int) -> InverseRoot:
    centre = 49 / 64  # The value of w for a power of four, whose root is then exact.
    first = 1 / mp.sqrt(centre)
    fit = polynomial(lambda t: 1 / mp.sqrt(centre + t), 3 / 4 - centre, 27 / 32 - centre, first)
    return InverseRoot(centre, (format.round(first), *fit(format, terms)))


def saturating(
    function: Callable[[Real], Real], limit: float, above: int, below: int
) -> Saturating:
    def target(z: Real) -> Real:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    return Saturating(limit, *rational(target, 0, limit, above=above, below=below, format=SINGLE))


def erf(limit: float, format: Format, terms: int) -> Erf:
    """The weight has a floor, so that the result at the limit is near enough to round to 1."""
    fit = minimax(
        lambda x: 4 * (1 - mp.erfc(x) ** 0.25) / x - 1,
        0,
        limit,
        terms=terms,
        format=format,
        weight=lambda x: x * (mp.erfc(x) + 2.0**-23) ** 0.75 / mp.erf(x),
    )
    return Erf(limit, fit.coefficients)


def tail(
    function: Callable[[Real], Real], rate: float, shift: float, format: Format, terms: int
) -> Tail:
    def factor(t: Real) -> Real:
        x = 1 / t - shift
        return function(x) * mp.exp(rate * x * x) / t

    underflow = mp.sqrt(format.max_exponent * mp.ln2 / rate)
    fit = polynomial(factor, 1 / (underflow + shift), 1 / mp.mpf(shift))
    return Tail(rate, shift, fit(format, terms))


def fine_tail(function: Callable[[Real], Real], rate: float, shift: float, terms: int) -> FineTail:
    limit = SINGLE.round(mp.sqrt(SINGLE.max_exponent * mp.ln2 / rate))
    start = float(1 / function(0))
    slope = SINGLE.round(1.5 * start * mp.sqrt(rate))

    def factor(u: Real) -> Real:
        x = shift * u / (1 - u)
        return function(x) * mp.exp(rate * x * x) * (start + slope * x)

    excess = polynomial(factor, 0, limit / (limit + shift), 1)(SINGLE, terms)
    return FineTail(rate, limit, shift, start, slope, excess)


def tables() -> dict[str, object]:
    edge = mp.ln2 / 2 * OVERSHOOT
    root2 = mp.sqrt(2)
    return {
        # e^r = 1 + r·EXP(r), 2^f = 1 + f·EXP2(f) and e^r − 1 = r + r²·EXPM1(r).
        "EXP": per_level(polynomial(mp.exp, -edge, edge, 1), 5, 4, 11),
        "EXP2": per_level(polynomial(lambda f: 2**f, -0.5, 0.5, 1), 5, 4, 10),
        "EXPM1": per_level(polynomial(mp.expm1, -edge, edge, 0, 1), 5, 4, 10),
        # sinh(r) = r + r³·SINH(r²) and cosh(r) = 1 + r²·COSH(r²).
        "SINH": per_level(odd(mp.sinh, edge), 2, 2, 5),
        "COSH": per_level(odd(lambda r: r * mp.cosh(r), edge), 3, 2, 5),
        "TANH": {SINGLE: saturating(mp.tanh, 38.0, 2, 3)},
        # Series as in the family `logarithm`: around 1, and for 1 + f with 0 ≤ f ≤ 1.
        "LOG": per_level(logarithm, 8, 5, 7),
        "SOFTPLUS": per_level(softplus, 8, 5, 9),
        "LOG2": per_level(
            polynomial(lambda f: mp.log1p(f) / mp.ln2 / f, 1 / root2 - 1, root2 - 1), 9, 6
        ),
        "POWER_LOG": per_level(polynomial(atanh_ratio, 0, (3 - 2 * root2) ** 2, 2), 3, 0, 7),
        "INVERSE_ROOT": per_level(inverse_root, 4, 3),
        "PI": per_format(partial(positive_parts, mp.pi)),
        "SIN": per_level(sine, 4, 3, 8),
        "COT": per_level(cotangent, 4, 3, 9),
        "ASIN": per_level(odd(mp.asin, 0.5), 4, 3, 12),
        # acos(x) = √(1 − x)·ACOS(x) for x ≥ 0.
        "ACOS": per_level(polynomial(lambda x: mp.acos(x) / mp.sqrt(1 - x), 0, 1), 8, 5),
        "ATAN": per_level(odd(mp.atan, 1), 8, 5),
        "ERF": {SINGLE: erf(4.0, SINGLE, 10)},
        "COARSE_ERF": {SINGLE: saturating(mp.erf, 10.0, 3, 3)},
        "ERFC": per_level(partial(tail, mp.erfc, 1.0, 2.0), coarse=7),
        "NORMAL_TAIL": per_level(partial(tail, lambda x: mp.ncdf(-x), 0.5, 3.0), coarse=7),
        "FINE_ERFC": {SINGLE: fine_tail(mp.erfc, 1.0, 2.0, 10)},
        "FINE_NORMAL_TAIL": {SINGLE: fine_tail(lambda x: mp.ncdf(-x), 0.5, 3.0, 10)},
        "ERFINV": per_level(inverse_near, 10, 7),
    }
