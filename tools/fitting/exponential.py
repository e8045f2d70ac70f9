"""The exponential functions."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format

# Reduced arguments overshoot their interval a little, since 1/ln 2 is rounded.
OVERSHOOT = 1 + 2.0**-12


class Exponential(NamedTuple):
    """Polynomials for |r| ≤ ln(2)/2 and |f| ≤ 1/2."""

    ln2: tuple[float, ...]  # In two parts.
    inverse_ln2: tuple[float, ...]  # In two parts.
    exp: tuple[float, ...]  # e^r = 1 + r + r²·exp(r)
    expm1: tuple[float, ...]  # The same, with an error that is small beside e^r − 1.
    exp2: tuple[float, ...]  # 2^f = 1 + f·exp2(f)


def exponential(format: Format) -> Exponential:
    edge = mp.ln2 / 2 * OVERSHOOT
    exp = minimax(mp.exp, -edge, edge, terms=format.choose(5, 10), format=format, fixed=(1, 1))
    expm1 = minimax(mp.expm1, -edge, edge, terms=format.choose(6, 11), format=format, fixed=(0, 1))
    exp2 = minimax(lambda f: 2**f, -0.5, 0.5, terms=format.choose(6, 11), format=format, fixed=(1,))
    return Exponential(
        format.split(mp.ln2),
        format.split(1 / mp.ln2),
        exp.coefficients,
        expm1.coefficients,
        exp2.coefficients,
    )


def tables() -> dict[str, object]:
    return {"EXPONENTIAL": per_format(exponential)}
