'''Makes every coefficient and split constant of `lanewise.maths`: `python -m tools.fitting`.

A family is a module of this package with a function `tables()`. That maps the names to be
defined in `lanewise/maths/coefficients/<family>.py` to their values: floats, ints, tuples of
them, NamedTuples, and dicts keyed by format or by int. mpmath works at 256 bits while it runs.

    class Sine(NamedTuple):
        """sin(r) = r + r³·tail(r²) for |r| ≤ π/4."""

        half_pi: tuple[float, float, float]
        tail: tuple[float, ...]

    def sine(format: Format) -> Sine:
        fit = minimax(
            lambda s: mp.sin(mp.sqrt(s)) / mp.sqrt(s), 0, (mp.pi / 4) ** 2,
            terms=format.choose(3, 6), format=format, fixed=(1,),
        )
        return Sine(format.split(mp.pi / 2, 3), fit.coefficients)

    def tables() -> dict[str, object]:
        return {"SINE": per_format(sine)}

The class, its docstring and `SINE: dict[DType, Sine]` are written out, so that a maths function
can read `SINE[x.dtype].tail`.
'''

from tools.fitting._formats import DOUBLE, SINGLE, Format, Real, per_format, round_to_bits
from tools.fitting._minimax import Fit, minimax

__all__ = ["DOUBLE", "SINGLE", "Fit", "Format", "Real", "minimax", "per_format", "round_to_bits"]
