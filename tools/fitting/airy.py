"""Airy's function Ai, and its derivative."""

import functools
from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, per_format
from tools.fitting._pieces import Piece, in_arb, piece


class Airy(NamedTuple):
    """Ai for n = 0 and Ai′ for n = 1. Within the split, `left` or `right` of x.

    Beyond it, with u = |x|^(−3/2) and ζ = 2/(3u), it is |x|^(n/2 − 1/4) times ±exp(−ζ)·decay(u)
    on the right, and times amplitude(u)·cos(ζ − nπ/2 − π/4 + u·phase(u)) on the left.
    """

    split: float
    two_thirds: tuple[float, ...]
    left: Piece
    right: Piece
    decay: Piece
    amplitude: Piece
    phase: Piece


def airy(order: int, format: Format) -> Airy:
    split = 2.0
    end = mp.mpf(split) ** -1.5

    def ai(x: Real) -> Real:
        return in_arb(lambda ball: ball.airy_ai(order), x)

    def decay(u: Real) -> Real:
        size = mp.cbrt(u) ** -2
        return abs(ai(size)) * mp.exp(2 / (3 * u)) * size ** (0.25 - order / 2)

    @functools.cache
    def envelope(u: Real) -> Real:
        size = mp.cbrt(u) ** -2
        wave = mp.mpc(ai(-size), -in_arb(lambda ball: ball.airy_bi(order), -size))
        angle = 2 / (3 * u) - (2 * order + 1) * mp.pi / 4
        return wave * mp.expj(-angle) * size ** (0.25 - order / 2)

    return Airy(
        split,
        format.split(mp.mpf(2) / 3),
        piece(ai, -split, 0, (11, 20), format, lambda _: 2),
        piece(ai, 0, split, (11, 20), format),
        piece(decay, 0, end, (8, 22), format),
        piece(lambda u: abs(envelope(u)), 0, end, (8, 26), format),
        piece(lambda u: mp.arg(envelope(u)) / u, 0, end, (8, 26), format, lambda u: u),
    )


def tables() -> dict[str, object]:
    return {"AIRY": {order: per_format(functools.partial(airy, order)) for order in (0, 1)}}
