"""GELU in both forms, mish, tanhshrink and softsign, and the derivatives that share their steps."""

from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    bounded_div,
    cast,
    copysign,
    fma,
    maximum,
    minimum,
    rare,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.activations import CUBIC, GELU, SHRINK_DIVISOR
from lanewise.maths.exponential_core import (
    normal_limit,
    reduce,
    round_to_power,
    saturation_limit,
    secant_slope,
    split_exp,
)
from lanewise.maths.floats import FORMATS, exact_power_of_two, scale
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.twofloat import two_product

ROOT_TWO_OVER_PI = 0.7978845608028654
# From these on, the function is x and its derivative is 1, to the last bit of a float64.
GELU_TANH_LINEAR = 8.0
MISH_LINEAR = 21.0
TANH_SATURATED = 20.0


class NormalTail(NamedTuple):
    """The steps of a·Φ(−a) = (t + t·excess)·(1 + growth)·power·unscaling."""

    a: Value
    t: Value
    excess: Value
    growth: Value  # e^r − 1, where r is −a²/2 reduced by multiples of ln 2.
    power: Value  # Scaled up, so that it is never subnormal.
    unscaling: float


def _normal_tail(x: Value) -> NormalTail:
    table = GELU[x.dtype]
    a = where(abs(x) < table.limit, abs(x), table.limit)
    # For an a below the range of `bounded_div` the divisor is 2, by which every device just halves.
    t = bounded_div(a, a + table.shift)
    exponent = two_product(-0.5 * a, a)
    reduction = reduce(exponent.high, exponent.low)
    r = reduction.r + reduction.correction
    headroom = 2 * FORMATS[x.dtype].fraction_bits
    power = exact_power_of_two(reduction.n + headroom)
    excess = shallow_horner(t - 0.5, table.excess)
    return NormalTail(a, t, excess, r * secant_slope(r), power, 0.5 * 2.0**-headroom)


def gelu(x: Value) -> Value:
    """x·Φ(x) = max(x, 0) − a·Φ(−a) for a = |x|: exp(−a²/2) times a polynomial in a/(a + shift).

    Worst error: float32 3.86 ULP at -0.13930261; float64 4.02 ULP at -0.32056904645611745.
    """
    tail = _normal_tail(x)
    ratio = fma(tail.t, tail.excess, tail.t)
    scaled = fma(ratio, tail.growth, ratio) * tail.power
    return fma(scaled, -tail.unscaling, where(x < 0, -0.0, x))


def gelu_slope(x: Value) -> Value:
    """Φ(x) + x·φ(x), which is Φ(−a) − a·φ(a) below 0, and 1 less that above."""
    tail, shift = _normal_tail(x), GELU[x.dtype].shift
    inverse = fma(tail.t, -1 / shift, 1 / shift)  # This is 1/(a + shift).
    ratio = fma(tail.a, -ROOT_TWO_OVER_PI, fma(inverse, tail.excess, inverse))
    scaled = fma(ratio, tail.growth, ratio) * tail.power
    slope = fma(scaled, copysign(tail.unscaling, -x), where(x < 0, -0.0, cast(1.0, x.dtype)))
    return where(abs(x) > 0, slope, x + 0.5)


def _cubic_decay(x: Value) -> tuple[Value, Value, Value]:
    """(E, 2^-n, n) with e^-z = E·2^-n, where z = factor·x·(x² + offset) is held in two floats."""
    table = CUBIC[x.dtype]
    offset, period = table.offset, table.period
    quadratic = fma(x, x, offset[0])
    quadratic_low = fma(x, x, offset[0] - quadratic) + offset[1]
    cubic, cubic_low = two_product(x, quadratic)
    n, _, inverse_power = round_to_power(cubic, 1 / period[0])
    low = fma(n, -period[1], fma(x, quadratic_low, cubic_low))
    r = fma(fma(n, -period[0], cubic), -table.factor, low * -table.factor)
    return fma(r, secant_slope(r), 1.0), inverse_power, n


def gelu_tanh(x: Value) -> Value:
    """x·(1 + tanh(z/2))/2 = x/(1 + e^-z), which does not cancel below 0.

    Worst error: float32 2.42 ULP at -4.9999895; float64 1.90 ULP at -0.0009434209166625675.
    """
    table = CUBIC[x.dtype]
    if rare(x < table.least):
        x = maximum(x, table.vanished)
        decay, _, n = _cubic_decay(x)
        return scale(x / decay, n)
    decay, inverse_power, _ = _cubic_decay(x)
    # For an x below the range of `bounded_div` the divisor is 2, by which every device just halves.
    return where(x > GELU_TANH_LINEAR, x, bounded_div(x, fma(decay, inverse_power, 1.0)))


def gelu_tanh_slope(x: Value) -> Value:
    """s·(1 + x·z′·(1 − s)), where s = 1/(1 + e^-z) and 1 − s = e^-z·s."""
    table = CUBIC[x.dtype]
    if rare(x < table.least):
        x = maximum(x, table.vanished)
        decay, _, n = _cubic_decay(x)
        return scale((1.0 + stretch(x)) / decay, n)
    decay, inverse_power, _ = _cubic_decay(x)
    s = bounded_div(1.0, fma(decay, inverse_power, 1.0))
    return where(x > GELU_TANH_LINEAR, 1.0, s * fma(stretch(x), decay * inverse_power * s, 1.0))


def stretch(x: Value) -> Value:
    """x·z′, for the z of `_cubic_decay`."""
    return x * fma(x * x, 3 * CUBIC[x.dtype].factor, 2 * ROOT_TWO_OVER_PI)


def mish(x: Value) -> Value:
    """x·tanh(softplus(x)) = b·(1 − q/(q + e + c)), where e = e^-|x|.

    Below 0, b = x·e, q = e² + e and c = 2. Above, b = x, q = e² and c = 1/2. The quotient is at
    most 2/5, so its error counts little.

    Worst error: float32 3.03 ULP at -0.23564471; float64 2.37 ULP at 0.021138466152402797.
    """
    if rare(x < -normal_limit(x.dtype)):
        x = maximum(x, -saturation_limit(x.dtype))
        significand, _, n = split_exp(x)
        return scale(x * significand, n)
    significand, power, _ = split_exp(where(x < 0, x, -minimum(x, MISH_LINEAR)))
    e = significand * power
    q = fma(e, e, where(x < 0, e, 0.0))
    # A quotient below the range of `bounded_div` is too small to change the result.
    shortfall = bounded_div(q, q + (e + where(x < 0, 2.0, cast(0.5, x.dtype))))
    return x * where(x < 0, fma(-e, shortfall, e), 1.0 - shortfall)


def mish_slope(x: Value) -> Value:
    """m/(m + 2) + 4x·e·(e + 1)/(m + 2)², where e = e^x and m = e·(e + 2)."""
    if rare(x < -normal_limit(x.dtype)):
        x = maximum(x, -saturation_limit(x.dtype))
        significand, _, n = split_exp(x)
        return scale((1.0 + x) * significand, n)
    significand, power, _ = split_exp(x)
    e = significand * power
    inverse = bounded_div(1.0, fma(e, e + 2.0, 2.0))
    slope = e * inverse * fma(x, fma(e, 4.0, 4.0) * inverse, e + 2.0)
    return where(x > MISH_LINEAR, 1.0, slope)


def tanhshrink(x: Value) -> Value:
    """(|x| − b) + b³/D with b = min(|x|, 1): D is a polynomial below 1, and (e^2|x| + 1)/2 beyond.

    Worst error: float32 2.79 ULP at 0.0007008447; float64 2.40 ULP at 0.013824477708015724.
    """
    a = abs(x)
    b = minimum(a, 1.0)
    significand, power, _ = split_exp(2.0 * minimum(a, TANH_SATURATED))
    far = fma(significand, 0.5 * power, 0.5)
    divisor = where(a < 1.0, horner(b * b, SHRINK_DIVISOR[x.dtype]), far)
    return copysign(fma(b, b * b / divisor, a - b), x)


def softsign(x: Value) -> Value:
    """x/(1 + |x|), with |x| limited to where the result has rounded to 1.

    Worst error: float32 1.47 ULP at -31.000883; float64 1.49 ULP at -127.45917598735805.
    """
    a = minimum(abs(x), 2.0**60)
    return copysign(a / (1.0 + a), x)
