"""The Bessel functions J and Y of orders 0 and 1, and the spherical j₀.

Up to 2, J and Y are their power series, refitted. Beyond, each is an amplitude times one cosine,
whose angle is x plus a small fitted shift, so that x itself is reduced exactly.
"""

from lanewise.frontend.intrinsics import cast, copysign, fma, isinf, where
from lanewise.frontend.value import Value
from lanewise.maths.asymptotic import evaluate, wave
from lanewise.maths.coefficients.bessel import PLAIN, Plain, Singular
from lanewise.maths.floats import INF
from lanewise.maths.logarithm import log
from lanewise.maths.polynomial import horner
from lanewise.maths.power import rsqrt
from lanewise.maths.trigonometric import sin


def bessel_j0(x: Value) -> Value:
    """J₀(x): a polynomial in x², then a wave.

    Worst error: float32 3.02 ULP at 48.071217; float64 2.40 ULP at -5.393372201774198e+166.
    """
    table = PLAIN[0][x.dtype]
    return horner(x * x, table.first) if abs(x) < table.split else _far(abs(x), table, 0)


def bessel_j1(x: Value) -> Value:
    """J₁(x): an odd polynomial, then a wave.

    Worst error: float32 3.65 ULP at 2.651011; float64 2.40 ULP at 10464.014206909917.
    """
    table = PLAIN[1][x.dtype]
    if abs(x) < table.split:
        return x * horner(x * x, table.first)
    return copysign(1.0, x) * _far(abs(x), table, 1)


def bessel_y0(x: Value) -> Value:
    """Y₀(x): a polynomial plus log(x) times another, then a wave.

    Worst error: float32 3.06 ULP at 2.5644279; float64 2.79 ULP at 0.003246508809626895.
    """
    table = PLAIN[0][x.dtype]
    return second_kind(x, table.second) if x < table.split else _far(x, table, 1)


def bessel_y1(x: Value) -> Value:
    """Y₁(x): as Y₀, with a pole.

    Worst error: float32 3.06 ULP at 3.871455; float64 2.50 ULP at 49911.495540011754.
    """
    table = PLAIN[1][x.dtype]
    return second_kind(x, table.second) if x < table.split else _far(x, table, 2)


def spherical_bessel_j0(x: Value) -> Value:
    """sin(x)/x, with its limits at 0 and infinity.

    Worst error: float32 1.66 ULP at 11.769057; float64 1.42 ULP at 0.032261086588398186.
    """
    return where(x == 0, 1.0, where(isinf(x), 0.0, sin(x) / x))


def second_kind(x: Value, table: Singular) -> Value:
    """Y or K below its split, which is NaN for x < 0."""
    square = x * x
    total = fma(log(x), horner(square, table.factor), horner(square, table.regular))
    if not table.pole:
        return total
    return cast(table.pole * INF, x.dtype) if x == 0 else fma(x, total, table.pole / x)


def _far(size: Value, table: Plain, quarter_turns: int) -> Value:
    root = rsqrt(size)
    inverse = root * root
    amplitude = root * evaluate(table.amplitude, inverse)
    return amplitude * wave(size, inverse * evaluate(table.phase, inverse), quarter_turns)
