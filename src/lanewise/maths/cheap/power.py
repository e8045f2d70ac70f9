"""Division, pow, rsqrt and hypot."""

from lanewise.frontend.intrinsics import bounded_div, fma, rare, sqrt
from lanewise.frontend.value import Value
from lanewise.maths import exponential_core, logarithm_core
from lanewise.maths import power as usual
from lanewise.maths.cheap.core import FINE
from lanewise.maths.cheap.logarithm import log2_of
from lanewise.maths.coefficients.cheap import EXP2, INVERSE_ROOT, POWER_LOG
from lanewise.maths.floats import FORMATS, is_not_positive_normal
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import TwoFloat, fast_two_fma, multiply_float

# pow multiplies its logarithm's error by y·log x, so a result beyond 2^±this is the usual one.
POWER_RANGE = 32.0


def div(level: int, a: Value, b: Value) -> Value:
    """a·(1/b) for a constant b, within 1.5 ULP, if that reciprocal is a normal number."""
    least = FORMATS[b.dtype].smallest_normal
    return a * (1.0 / b) if (abs(b) >= least) & (abs(b) <= 1 / least) else a / b


def pow(level: int, x: Value, y: Value) -> Value:
    """2^(y·log₂ x). At level 4 the logarithm has a low part, and the base is e."""
    if level == FINE:
        high, low = multiply_float(_longer_log(x), y)
        reduction = exponential_core.reduce(high, low)
        n, power, r = reduction.n, reduction.power, reduction.r + reduction.correction
        significand = fma(r, exponential_core.secant_slope(r), 1.0)
    else:
        logarithm = log2_of(FINE, x)
        n, power, _ = exponential_core.round_to_power(y * logarithm, 1)
        significand = horner(fma(y, logarithm, -n), (1.0, *EXP2[x.dtype][level]))
    if rare(is_not_positive_normal(x) | ~(abs(n) <= POWER_RANGE)):
        return usual.pow(x, y)
    return significand * power


def _longer_log(x: Value) -> TwoFloat:
    """log x to about 5 bits more than the dtype holds: only the series' first term is doubled."""
    f, exponent = logarithm_core.reduce(x)
    inverse = bounded_div(1.0, 2.0 + f)
    s = f * inverse
    s_low = fma(-s, f, fma(s, -2.0, f)) * inverse
    z = s * s
    high, low = fast_two_fma(s * z, horner(z, POWER_LOG[x.dtype][FINE]), s + s)
    return logarithm_core.add_exponent(TwoFloat(high, fma(s_low, 2.0, low)), exponent)


def rsqrt(level: int, x: Value) -> Value:
    """A guess made of x's bits, times a polynomial. Exact for powers of four."""
    if rare(is_not_positive_normal(x)):
        return usual.rsqrt(x)
    guess, table = usual.guess_rsqrt(x), INVERSE_ROOT[x.dtype][level]
    return guess * horner(fma(x * guess, guess, -table.centre), table.factor)


def hypot(level: int, x: Value, y: Value) -> Value:
    """√(x² + y²), where that sum neither overflows nor underflows."""
    total = fma(x, x, y * y)
    if rare(is_not_positive_normal(total)):
        return usual.hypot(x, y)
    return sqrt(total)
