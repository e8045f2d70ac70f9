"""The error function and its relatives, in float32."""

from lanewise.frontend.intrinsics import bounded_div, copysign, fma, minimum, rare, where
from lanewise.frontend.value import Value
from lanewise.maths import error_function as usual
from lanewise.maths.cheap.core import FINE, decay, saturating
from lanewise.maths.cheap.logarithm import log_of
from lanewise.maths.coefficients import error_function as usual_tables
from lanewise.maths.coefficients.cheap import (
    COARSE_ERF,
    ERF,
    ERFC,
    ERFINV,
    FINE_ERFC,
    FINE_NORMAL_TAIL,
    NORMAL_TAIL,
    FineTail,
    Tail,
)
from lanewise.maths.exponential_core import reduce, secant_slope
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import two_product

VANISHED = 16.0  # Both tails have underflowed by here.


def erf(level: int, x: Value) -> Value:
    """1 − (1 − w/4)⁴ for a polynomial w, summed so as not to cancel; at level 256, a rational."""
    if level != FINE:
        return saturating(x, COARSE_ERF[x.dtype])
    table = ERF[x.dtype]
    a = minimum(abs(x), table.limit)
    w = fma(a, horner(a, table.excess), a)
    u = fma(-0.125 * w, w, w)  # 1 − u/2 is the square of 1 − w/4.
    return copysign(fma(-0.25 * u, u, u), x)


def erfc(level: int, x: Value) -> Value:
    """exp(−x²) times a rational function of |x|."""
    if level == FINE:
        tail = _fine_tail(x, FINE_ERFC[x.dtype])
    else:
        tail = _tail(level, x, ERFC[x.dtype][level])
    return where(x < 0, 2.0 - tail, tail)


def ndtr(level: int, x: Value) -> Value:
    """erfc(−x/√2)/2, with a polynomial of its own."""
    if level == FINE:
        tail = _fine_tail(x, FINE_NORMAL_TAIL[x.dtype])
    else:
        tail = _tail(level, x, NORMAL_TAIL[x.dtype][level])
    return where(x > 0, 1.0 - tail, tail)


def erfinv(level: int, x: Value) -> Value:
    """x + x·P(log(1 − x²)), but for the last thousandth at each end."""
    table = usual_tables.ERFINV[x.dtype]
    if rare(abs(x) >= table.split):
        return usual.erfinv(x)
    distance = -table.centre - log_of(level, fma(-x, x, 1.0))
    return x * (1.0 + horner(distance, ERFINV[x.dtype][level]))


def gaussian(level: int, rate: float, x: Value) -> Value:
    """exp(−rate·x²) for a power of two `rate`. The rounding of x² costs up to 64 ULP."""
    return decay(level, x * -rate * x)


def _tail(level: int, x: Value, table: Tail) -> Value:
    t = bounded_div(1.0, minimum(abs(x), VANISHED) + table.shift)
    return t * horner(t, table.factor) * gaussian(level, table.rate, x)


def _fine_tail(x: Value, table: FineTail) -> Value:
    """The square and the divisor have low parts, and the factors near 1 are held less 1."""
    a = minimum(abs(x), table.limit)
    # A quotient below the range of `bounded_div` is too small to change the result.
    u = bounded_div(a, a + table.shift)
    excess = u * horner(u, table.excess)
    reduction = reduce(*two_product(a * -table.rate, a))
    r = reduction.r + reduction.correction
    growth = r * secant_slope(r)
    divisor = fma(a, table.slope, table.start)
    inverse = bounded_div(1.0, divisor)
    lost = fma(a, table.slope, table.start - divisor)
    excess = fma(-inverse, lost, excess)
    return fma(inverse, fma(excess, growth, excess) + growth, inverse) * reduction.power
