"""The exponential integral, the complete elliptic integrals, and Lambert's W near −1/e."""

from collections.abc import Callable
from typing import NamedTuple

from flint import arb, ctx
from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format


class ExponentialIntegral(NamedTuple):
    """E₁(x) = near(x − 1) − log(x) up to 1, and e^−x·far(1/(1 + √x) − 1/4)/(1 + x) beyond."""

    near: tuple[float, ...]
    far: tuple[float, ...]


class Elliptic(NamedTuple):
    """The complete elliptic integrals at m = t and at m = 1 − t, for t from 0 to 1/2."""

    inverse_pi: tuple[float, ...]  # In two parts.
    k: tuple[float, ...]  # K(t)
    k_regular: tuple[float, ...]  # K(1 − t) + log(t)·K(t)/π
    e: tuple[float, ...]  # E(t)
    e_regular: tuple[float, ...]  # E(1 − t) + t·log(t)·e_singular(t)
    e_singular: tuple[float, ...]


class Lambert(NamedTuple):
    """With p = √(2(1 + e·x)) up to the split, W is −1 + p·upper(p) or −1 − p·lower(p)."""

    e: tuple[float, ...]  # In two parts.
    split: float
    upper: tuple[float, ...]
    lower: tuple[float, ...]


def _e1(x: Real) -> Real:
    """Arb's is much the quicker."""
    with ctx.workprec(2 * mp.prec):
        return mp.mpf(arb(x).expint(1).mid())


def exponential_integral(format: Format) -> ExponentialIntegral:
    def scaled(t: Real) -> Real:
        x = (1 / (t + 0.25) - 1) ** 2
        return _e1(x) * mp.exp(x) * (1 + x)

    near = minimax(
        lambda t: mp.e1(1 + t) + mp.log1p(t),
        -1,
        0,
        terms=format.choose(7, 13),
        format=format,
        weight=lambda t: 1 / mp.e1(1 + t),
    )
    far = minimax(scaled, -0.25, 0.25, terms=format.choose(12, 26), format=format)
    return ExponentialIntegral(near.coefficients, far.coefficients)


def elliptic(format: Format) -> Elliptic:
    def fit(function: Callable[[Real], Real], single: int, double: int) -> tuple[float, ...]:
        """The constant term is not fitted, so that the values at 0 and 1 are correctly rounded."""
        first = function(mp.ldexp(1, -100))
        rest = minimax(
            lambda t: (function(t) - first) / t,
            0,
            0.5,
            terms=format.choose(single, double),
            format=format,
            weight=lambda t: t,
        )
        return format.round(first), *rest.coefficients

    def singular(t: Real) -> Real:
        return mp.hyp2f1(0.5, 1.5, 2, t) / 4

    return Elliptic(
        format.split(1 / mp.pi),
        fit(mp.ellipk, 8, 19),
        fit(lambda t: mp.ellipk(1 - t) + mp.log(t) * mp.ellipk(t) / mp.pi, 7, 17),
        fit(mp.ellipe, 7, 17),
        fit(lambda t: mp.ellipe(1 - t) + t * mp.log(t) * singular(t), 7, 17),
        fit(singular, 8, 19),
    )


def lambert(format: Format) -> Lambert:
    split = 0.625

    def branch(k: int) -> tuple[float, ...]:
        return minimax(
            lambda p: abs(mp.lambertw((p * p / 2 - 1) / mp.e, k) + 1) / p,
            0,
            split,
            terms=format.choose(8, 18) if k else format.choose(6, 15),
            format=format,
            fixed=(1,),
        ).coefficients

    return Lambert(format.split(mp.e), split, (1.0, *branch(0)), (1.0, *branch(-1)))


def tables() -> dict[str, object]:
    return {
        "EXPONENTIAL_INTEGRAL": per_format(exponential_integral),
        "ELLIPTIC": per_format(elliptic),
        "LAMBERT": per_format(lambert),
    }
