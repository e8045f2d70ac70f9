"""The derivatives of the activations, which share their steps with the functions where they can."""

from lanewise.frontend.intrinsics import bounded_div, fma, rare
from lanewise.frontend.value import Value
from lanewise.maths import slopes as usual
from lanewise.maths.cheap.core import FINE, decay, exp_factors, ratio
from lanewise.maths.cheap.error_function import gaussian
from lanewise.maths.cheap.logistic import sigmoid
from lanewise.maths.logistic import MODERATE


def bell(level: int, width: float, x: Value) -> Value:
    """exp(−width·x²)."""
    return gaussian(level, width, x)


def sigmoid_slope(level: int, x: Value) -> Value:
    """e/(1 + e)², with e = exp(−|x|)."""
    e = decay(level, -abs(x))
    if level == FINE:
        return bounded_div(e, fma(e, e + 2.0, 1.0))
    inverse = bounded_div(1.0, 1.0 + e)
    return e * inverse * inverse


def softplus_slope(level: int, x: Value) -> Value:
    """The sigmoid, which takes the same exp(−|x|) as softplus."""
    return sigmoid(level, x)


def tanh_slope(level: int, x: Value) -> Value:
    """q/(1 + q/4)², with q = 4·exp(−2|x|), which is normal wherever the result is."""
    q = decay(level, -2.0 * abs(x), 2)
    return ratio(level, q, fma(q, fma(q, 1 / 16, 0.5), 1.0))


def silu_slope(level: int, x: Value) -> Value:
    """s·(1 + x·(1 − s)), where s = sigmoid(x) and 1 − s = s·exp(−x)."""
    if rare(abs(x) > MODERATE):
        return usual.silu_slope(x)
    significand, power = exp_factors(level, -x)
    s = bounded_div(1.0, fma(significand, power, 1.0))
    return s * fma(x, significand * power * s, 1.0)
