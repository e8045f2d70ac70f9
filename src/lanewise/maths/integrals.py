"""The exponential integral E₁, the relative exponential and the complete elliptic integrals."""

import math

from lanewise.frontend.intrinsics import cast, fma, maximum, minimum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths.coefficients.integrals import ELLIPTIC, EXPONENTIAL_INTEGRAL
from lanewise.maths.exponential import exp, expm1
from lanewise.maths.exponential_core import normal_limit
from lanewise.maths.floats import INF, NAN
from lanewise.maths.logarithm_core import log_of, log_of_any
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.stirling import exp_times
from lanewise.maths.twofloat import (
    TwoFloat,
    constant,
    divided,
    exact,
    multiply,
    negated,
    rounded,
    two_sum,
)

# Up to these sizes a derivative is summed from its Taylor series, with this many terms.
_EXPREL_REACH, _EXPREL_TERMS = 2.0, 25
_ELLIPTIC_REACH, _ELLIPTIC_TERMS = 0.25, 28


def exp1(x: Value) -> Value:
    """E₁(x): a polynomial less log(x) up to 1, and e^−x/(1 + x) times one in 1/(1 + √x) beyond.

    Worst error: float32 1.91 ULP at 1.0000031; float64 2.11 ULP at 1.0001268015451226.
    """
    table = EXPONENTIAL_INTEGRAL[x.dtype]
    if x > 1.0:
        top = shallow_horner(1.0 / (1.0 + sqrt(x)) - 0.25, table.far)
        return exp_times(exact(-x), divided(exact(top), two_sum(1.0, x)))
    if rare(~(x > 0)):
        return where(x == 0, cast(INF, x.dtype), NAN)
    log = log_of_any(x)
    return (shallow_horner(x - 1.0, table.near) - log.high) - log.low


def exprel(x: Value) -> Value:
    """expm1(x)/x, with the division done first where e^x would overflow.

    Worst error: float32 1.41 ULP at -0.0010492182; float64 1.37 ULP at 2.294879369123038.
    """
    if rare(x > normal_limit(x.dtype)):
        return exp_times(exact(x), exact(1.0 / x))
    return where(x == 0, 1.0, expm1(x) / x)


def exprel_slope(order: int, x: Value) -> Value:
    """∫ t^order·e^(x·t) dt from 0 to 1: its Taylor series, or integration by parts."""
    wide = cast(x, FLOAT64)
    if abs(wide) <= _EXPREL_REACH:
        series = [1 / (math.factorial(n) * (n + order + 1)) for n in range(_EXPREL_TERMS)]
        return cast(shallow_horner(wide, series), x.dtype)
    # For a positive x, the factor e^x is left out until the end.
    small = exp(-abs(wide))
    integral = (1.0 - small) / abs(wide)
    for k in range(1, order + 1):
        integral = fma(-k, integral, where(wide > 0, 1.0, small)) / wide
    return cast(exp_times(exact(wide), exact(integral)) if wide > 0 else integral, x.dtype)


def _reduced(m: Value) -> tuple[Value, TwoFloat]:
    """(t, log t) for the smaller of m and 1 − m. A negative m stands for m/(m − 1).

    The logarithm is right only where `_is_near` is false.
    """
    rest = 1.0 - m
    t = minimum(-m, 1.0) / rest if m < 0 else minimum(m, rest)
    log = log_of(rest)
    return t, negated(log) if m < 0 else log


def _is_near(m: Value) -> Value:
    return (m >= -1.0) & (m <= 0.5)


def ellipk(m: Value) -> Value:
    """K(m): a polynomial up to 1/2, and beyond that one in 1 − m, less its logarithm times another.

    Worst error: float32 2.45 ULP at -7.466354; float64 2.43 ULP at -5.413345006215305.
    """
    if rare(~((m < 1.0) & (m > -INF))):
        return where(m == 1.0, INF, where(m < 0, cast(0.0, m.dtype), NAN))
    table = ELLIPTIC[m.dtype]
    t, log = _reduced(m)
    value = shallow_horner(t, table.k)
    if ~_is_near(m):
        high, low = multiply(negated(log), constant(table.inverse_pi, m.dtype))
        value = fma(high, value, fma(low, value, shallow_horner(t, table.k_regular)))
    return value / sqrt(1.0 - m) if m < 0 else value


def ellipe(m: Value) -> Value:
    """E(m), by the method of `ellipk`.

    Worst error: float32 2.65 ULP at -0.73543257; float64 2.39 ULP at -1.0000001353770414.
    """
    if rare(~((m < 1.0) & (m > -INF))):
        return where(m == 1.0, m, where(m < 0, cast(INF, m.dtype), NAN))
    table = ELLIPTIC[m.dtype]
    t, log = _reduced(m)
    if _is_near(m):
        value = shallow_horner(t, table.e)
    else:
        singular = shallow_horner(t, table.e_singular)
        value = fma(-rounded(log) * t, singular, shallow_horner(t, table.e_regular))
    return value * sqrt(1.0 - m) if m < 0 else value


def elliptic_slope(which: tuple[float, int], m: Value) -> Value:
    """A derivative of π/2·₂F₁(a, 1/2; 1; m), given a and the order. For K, a is 1/2; for E, −1/2.

    Away from 0, the hypergeometric equation gives each order from the two below it.
    """
    a, order = which
    wide = cast(m, FLOAT64)
    if abs(wide) <= _ELLIPTIC_REACH:
        series = [_coefficient(a, order, n) for n in range(_ELLIPTIC_TERMS + 2 * order)]
        return cast(horner(wide, series), m.dtype)
    k, e, rest = ellipk(wide), ellipe(wide), 1.0 - wide
    before, slope = (k, 0.5 * (e / rest - k) / wide) if a > 0 else (e, 0.5 * (e - k) / wide)
    for j in range(order - 1):
        weight = (a + 1.5 + 2 * j) - (1 + j) / wide
        before, slope = slope, fma(weight, slope, (a + j) * (0.5 + j) * (before / wide)) / rest
    if rare((wide == 1.0) | (wide == -INF)):
        return cast(maximum(wide, 0.0) * a * where(wide > 0, INF, 1.0), m.dtype)
    return cast(slope, m.dtype)


def _coefficient(a: float, order: int, n: int) -> float:
    """The coefficient of mⁿ in the series of the derivative."""
    rising = math.prod([(a + j) * (0.5 + j) / (1 + j) for j in range(n + order)])
    return math.pi / 2 * rising / math.factorial(n)
