"""The quantile function of the normal distribution."""

from typing import NamedTuple

from flint import arb
from mpmath import mp

from tools.fitting import Format, Real, per_format
from tools.fitting._pieces import Piece, in_arb, piece


class Quantile(NamedTuple):
    """−ndtri(p) for p ≤ 1/2.

    Down to the split it is (1/2 − p)·near(−log(4p(1 − p))). Below, it is √w·far(log w), with
    w = −2·log(p).
    """

    split: float  # One uniform input in a thousand is this near to 0 or 1.
    near: Piece
    far: Piece


def size(p: Real) -> Real:
    return in_arb(arb.erfcinv, 2 * p) * mp.sqrt(2)


def near(w: Real) -> Real:
    distance = mp.sqrt(-mp.expm1(-w)) / 2
    return size(0.5 - distance) / distance


def far(log: Real) -> Real:
    return size(mp.exp(-mp.exp(log) / 2)) * mp.exp(-log / 2)


def quantile(format: Format) -> Quantile:
    split, least = 2.0**-11, mp.ldexp(1, 2 - format.max_exponent - format.precision)
    low, high = (mp.log(-2 * mp.log(p)) for p in (split, least))
    return Quantile(
        split,
        piece(near, 0, -mp.log(4 * split * (1 - split)), (11, 25), format),
        piece(far, low, high, (9, 22), format),
    )


def tables() -> dict[str, object]:
    return {"QUANTILE": per_format(quantile)}
