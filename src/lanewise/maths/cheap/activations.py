"""Both forms of GELU, mish and their derivatives, in float32 at level 256."""

from lanewise.frontend.intrinsics import bounded_div, fma, minimum, rare, where
from lanewise.frontend.value import Value
from lanewise.maths import activations as usual
from lanewise.maths.cheap.core import exp_factors
from lanewise.maths.cheap.error_function import VANISHED, gaussian
from lanewise.maths.coefficients.activations import CUBIC
from lanewise.maths.coefficients.cheap import NORMAL_TAIL
from lanewise.maths.logistic import MODERATE
from lanewise.maths.polynomial import horner

# Below this x, rounding the tanh form's cubic would cost more than the level allows.
CUBIC_LIMIT = -7.0
# Beyond this |x|, the derivative is a normal number though exp(−x²/2) is not.
GAUSSIAN_LIMIT = 13.0


def _normal_tail(level: int, x: Value) -> tuple[Value, Value, Value]:
    """a = |x|, and two factors of Φ(−a), of which the second is exp(−a²/2)."""
    table, a = NORMAL_TAIL[x.dtype][level], minimum(abs(x), VANISHED)
    t = bounded_div(1.0, a + table.shift)
    return a, t * horner(t, table.factor), gaussian(level, table.rate, a)


def gelu(level: int, x: Value) -> Value:
    """max(x, 0) − a·Φ(−a), for a = |x|."""
    a, ratio, bell = _normal_tail(level, x)
    return fma(-a * ratio, bell, where(x < 0, -0.0, x))


def gelu_slope(level: int, x: Value) -> Value:
    """Φ(−a) − a·φ(a) below 0, and 1 less that above."""
    if rare(x < -GAUSSIAN_LIMIT):
        return usual.gelu_slope(x)
    a, ratio, bell = _normal_tail(level, x)
    lower = fma(a, -0.5 * usual.ROOT_TWO_OVER_PI, ratio) * bell
    return where(x < 0, lower, 1.0 - lower)


def _logistic(level: int, x: Value) -> tuple[Value, Value]:
    """s = 1/(1 + e^-z) and 1 − s, where z is twice the argument of the tanh."""
    x = minimum(x, usual.GELU_TANH_LINEAR)
    minus_z = x * fma(x * x, -CUBIC[x.dtype].factor, -2 * usual.ROOT_TWO_OVER_PI)
    significand, power = exp_factors(level, minus_z)
    s = bounded_div(1.0, fma(significand, power, 1.0))
    return s, significand * power * s


def gelu_tanh(level: int, x: Value) -> Value:
    """x·s."""
    return usual.gelu_tanh(x) if rare(x < CUBIC_LIMIT) else x * _logistic(level, x)[0]


def gelu_tanh_slope(level: int, x: Value) -> Value:
    """s·(1 + x·z′·(1 − s))."""
    if rare(x < CUBIC_LIMIT):
        return usual.gelu_tanh_slope(x)
    s, rest = _logistic(level, x)
    return s * fma(usual.stretch(minimum(x, usual.GELU_TANH_LINEAR)), rest, 1.0)


def mish(level: int, x: Value) -> Value:
    """x·m/(m + 2), where m = e^x·(e^x + 2)."""
    if rare(x < -MODERATE):
        return usual.mish(x)
    _, m, inverse = _mish_terms(level, x)
    return x * (m * inverse)


def mish_slope(level: int, x: Value) -> Value:
    """m/(m + 2) + 4x·e·(e + 1)/(m + 2)², where e = e^x."""
    if rare(x < -MODERATE):
        return usual.mish_slope(x)
    e, m, inverse = _mish_terms(level, x)
    return fma(4.0 * minimum(x, usual.MISH_LINEAR) * inverse, m - e, m) * inverse


def _mish_terms(level: int, x: Value) -> tuple[Value, Value, Value]:
    significand, power = exp_factors(level, minimum(x, usual.MISH_LINEAR))
    e = significand * power
    m = e * (e + 2.0)
    return e, m, bounded_div(1.0, m + 2.0)
