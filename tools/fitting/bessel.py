"""The Bessel functions of orders 0 and 1, plain and modified."""

import functools
from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format
from tools.fitting._pieces import Piece, in_arb, piece


class Singular(NamedTuple):
    """Y or K of order n, near 0: pole/x + xⁿ·(log(x)·factor(x²) + regular(x²))."""

    pole: float
    factor: tuple[float, ...]
    regular: tuple[float, ...]


class Plain(NamedTuple):
    """J and Y of order n. Up to the split, J is xⁿ·first(x²).

    Beyond it, J + iY is amplitude(u)/√x·exp(i(x − nπ/2 − π/4 + u·phase(u))), with u = 1/x.
    """

    split: float
    first: tuple[float, ...]
    second: Singular
    amplitude: Piece
    phase: Piece


class Growing(NamedTuple):
    """I of order n: xⁿ·near(x²) up to the split, and exp(x)·far(1/x)/√x beyond."""

    split: float  # Each term of `near` adds a rounding error, so float32 cannot go as far.
    near: tuple[float, ...]
    far: Piece


class Decaying(NamedTuple):
    """K: `near` up to the split, and exp(−x)·r·far(r) beyond, with r = 1/√x."""

    split: float  # Further out, the two parts of `near` would cancel.
    near: Singular
    far: Piece


@functools.cache
def bessel(kind: str, order: int, x: Real) -> Real:
    return in_arb(lambda ball: getattr(ball, f"bessel_{kind}")(order), x)


def series(kind: str, order: int, square: Real) -> Real:
    """The function over xⁿ."""
    return bessel(kind, order, mp.sqrt(square)) / mp.sqrt(square) ** order


def first_kind(
    kind: str, order: int, split: float, terms: tuple[int, int], format: Format
) -> tuple[float, ...]:
    lead = 0.5**order
    function = functools.partial(series, kind, order)
    fit = minimax(function, 0, split**2, terms=format.choose(*terms), format=format, fixed=(lead,))
    return lead, *fit.coefficients


def second_kind(
    kind: str, order: int, split: float, terms: tuple[int, int], format: Format
) -> Singular:
    partner, scale, pole = ("j", 2 / mp.pi, -2 / mp.pi) if kind == "y" else ("i", 2 * order - 1, 1)

    def factor(square: Real) -> Real:
        return scale * series(partner, order, square)

    def regular(square: Real) -> Real:
        singular = order * pole / square + mp.log(square) / 2 * factor(square)
        return series(kind, order, square) - singular

    fits = [
        minimax(f, 0, split**2, terms=format.choose(*terms), format=format, weight=lambda _: 1)
        for f in (factor, regular)
    ]
    return Singular(format.round(order * pole), *(fit.coefficients for fit in fits))


def plain(order: int, format: Format) -> Plain:
    split, terms = 2.0, (8, 27)

    def envelope(u: Real) -> Real:
        wave = mp.mpc(bessel("j", order, 1 / u), bessel("y", order, 1 / u))
        return wave * mp.expj((2 * order + 1) * mp.pi / 4 - 1 / u) / mp.sqrt(u)

    return Plain(
        split,
        first_kind("j", order, split, (5, 8), format),
        second_kind("y", order, split, (6, 9), format),
        piece(lambda u: abs(envelope(u)), 0, 1 / split, terms, format),
        piece(lambda u: mp.arg(envelope(u)) / u, 0, 1 / split, terms, format, lambda u: u),
    )


def growing(order: int, format: Format) -> Growing:
    split = format.choose(2.75, 6.0)

    def far(u: Real) -> Real:
        return bessel("i", order, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u)

    near = first_kind("i", order, split, (5, 13), format)
    return Growing(split, near, piece(far, 0, 1 / mp.mpf(split), (13, 29), format))


def decaying(order: int, format: Format) -> Decaying:
    split = 1.0

    def far(r: Real) -> Real:
        return bessel("k", order, r**-2) * mp.exp(r**-2) / r

    near = second_kind("k", order, split, (5, 8), format)
    return Decaying(split, near, piece(far, 0, 1 / mp.sqrt(split), (11, 26), format))


def tables() -> dict[str, object]:
    return {
        make.__name__.upper(): {n: per_format(functools.partial(make, n)) for n in (0, 1)}
        for make in (plain, growing, decaying)
    }
