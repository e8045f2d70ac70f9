"""The multiples of π that reduce an angle, and sine, cosine and tangent of what is left."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, minimax, per_format
from tools.fitting._formats import Real

# The number of quarter turns is estimated with a rounded 2/π, so a reduced angle can be this many
# times π/4 at the limit of Cody and Waite's method.
OVERSHOOT = (1.004, 1.0001)
WINDOW_WORDS = 4  # Payne and Hanek's method reads this many adjacent words of 2/π.


class Angles(NamedTuple):
    """What it takes to subtract a multiple of π/2."""

    two_over_pi: float
    half_pi: tuple[float, ...]  # In three parts.
    # The bits of 2/π in words of the dtype's size, after one word of zeros for the whole part.
    words: tuple[int, ...]


class Circular(NamedTuple):
    """Polynomials in z = r², for |r| ≤ π/4.

    sin(r) = r + r·z·sine(z), cos(r) = 1 + z·cosine(z), r·cot(r) = 1 + z·cotangent(z).
    """

    sine: tuple[float, ...]
    cosine: tuple[float, ...]
    cotangent: tuple[float, ...]


def angles(format: Format) -> Angles:
    size = format.choose(32, 64)
    count = (format.max_exponent - format.precision - 1) // size + WINDOW_WORDS + 1
    with mp.workprec(size * (count + 1)):
        bits = int(mp.ldexp(2 / mp.pi, size * (count - 1)))
    words = tuple((bits >> (size * place)) % 2**size for place in reversed(range(count)))
    return Angles(format.round(2 / mp.pi), format.split(mp.pi / 2, 3), words)


def circular(format: Format) -> Circular:
    top = (mp.pi / 4 * format.choose(*OVERSHOOT)) ** 2

    def fit(function: Real, terms: int) -> tuple[float, ...]:
        return minimax(
            lambda z: function(mp.sqrt(z)), 0, top, terms=terms, format=format, fixed=(1,)
        ).coefficients

    return Circular(
        fit(mp.sinc, format.choose(3, 6)),
        fit(mp.cos, format.choose(4, 7)),
        fit(lambda r: r * mp.cot(r), format.choose(5, 9)),
    )


def tables() -> dict[str, object]:
    return {"ANGLES": per_format(angles), "CIRCULAR": per_format(circular)}
