"""The reciprocal square root."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format


class InverseRoot(NamedTuple):
    """A first guess y at 1/√x, and the polynomial that improves it."""

    guess_bits: int  # The bits of y are these, less half the bits of x.
    refinement: tuple[float, ...]  # 1/√w, where w = x·y² lies in [3/4, 27/32].


def inverse_root(format: Format) -> InverseRoot:
    # Halving and negating a biased exponent takes 3/2 of the bias to restore it. A quarter less
    # than that gives the piecewise linear guess its narrowest spread.
    guess_bits = (6 * format.max_exponent - 1) << (format.precision - 3)
    fit = minimax(
        lambda w: 1 / mp.sqrt(w), 3 / 4, 27 / 32, terms=format.choose(2, 4), format=format
    )
    return InverseRoot(guess_bits, fit.coefficients)


def tables() -> dict[str, object]:
    return {"INVERSE_ROOT": per_format(inverse_root)}
