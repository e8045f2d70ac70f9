"""sinh, cosh and tanh of a complex number z = x + iy; sin, cos and tan are those of iz.

sigmoid is here too, as (1 + tanh(z/2))/2.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    fma,
    isfinite,
    isinf,
    isnan,
    make_complex,
    rare,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths import hyperbolic, twofloat
from lanewise.maths.angles import reduce_angle
from lanewise.maths.coefficients.trigonometric import CIRCULAR
from lanewise.maths.complex_exponential import exp, is_extreme, times_exp
from lanewise.maths.complex_parts import over_i, signed_like, times_i
from lanewise.maths.exponential_core import exp_reduced, reduce
from lanewise.maths.floats import INF, NAN
from lanewise.maths.polynomial import horner
from lanewise.maths.trigonometric import sincos
from lanewise.maths.twofloat import TwoFloat, fast_two_fma, fast_two_sum, multiply, rounded


def sinh(z: Value) -> Value:
    """sinh x·cos y + i·cosh x·sin y. A part stays finite when only cosh x overflows.

    Worst error: complex64 2.35 ULP at 0.31944978+59.925312j;
    complex128 2.32 ULP at -0.4232578580857176-5.127114342063189j.
    """
    x, y = z.real, z.imag
    sine, cosine = sincos(y)
    if rare(is_extreme(x, y)):
        kept = (x == 0) | (isinf(x) & isnan(sine))
        real = where(kept, x, _times_half_exp(cosine * _sign(x), x))
        return make_complex(real, _times_half_exp(sine, x))
    return make_complex(hyperbolic.sinh(x) * cosine, hyperbolic.cosh(x) * sine)


def cosh(z: Value) -> Value:
    """cosh x·cos y + i·sinh x·sin y. A part stays finite when only cosh x overflows.

    Worst error: complex64 2.31 ULP at -0.080023065+1.8219615j;
    complex128 2.23 ULP at -0.0004634377349153086-0.01898783981022347j.
    """
    x, y = z.real, z.imag
    sine, cosine = sincos(y)
    if rare(is_extreme(x, y)):
        real = where(isinf(x) & isnan(sine), INF, _times_half_exp(cosine, x))
        return make_complex(real, where(x == 0, x, _times_half_exp(sine * _sign(x), x)))
    return make_complex(hyperbolic.cosh(x) * cosine, hyperbolic.sinh(x) * sine)


def _sign(x: Value) -> Value:
    return signed_like(cast(1.0, x.dtype), x)


def _times_half_exp(factor: Value, x: Value) -> Value:
    return times_exp(factor, abs(x), -1.0)


def tanh(z: Value) -> Value:
    """((1 − p)(1 + p) + 4ip·sin y·cos y) / ((1 − p)² + 4p·cos²y) for x ≥ 0, with p = e^−2x.

    No sum cancels, even beside a pole. Everything up to the two divisions is held in two floats.

    Worst error: complex64 2.73 ULP at 2.9922017e-08-8.179272e+15j;
    complex128 2.54 ULP at 6.341147335837296e-05+269.41959272342217j.
    """
    x, y = z.real, z.imag
    exponent = -2.0 * abs(x)
    angle = _angle_products(y)
    if rare(is_extreme(exponent, y)):
        if isinf(x) & ~isfinite(y):
            return make_complex(_sign(x), cast(0.0, x.dtype))
        real = where((x == 0) | isnan(x), x, where(isfinite(y), _sign(x), NAN))
        imag = times_exp(rounded(angle.sine_cosine), exponent, 2.0)
        return make_complex(real, imag * angle.sign)
    reduction = reduce(exponent)
    p = twofloat.scaled(exp_reduced(reduction), reduction.power)
    below, weight = twofloat.normalised(_one_plus(twofloat.negated(p))), twofloat.scaled(p, 4.0)
    divisor = rounded(twofloat.add(multiply(below, below), multiply(weight, angle.cosine_squared)))
    real = rounded(multiply(below, _one_plus(p))) / divisor
    imag = rounded(multiply(weight, angle.sine_cosine)) / divisor
    return make_complex(copysign(real, x), imag * angle.sign)


def sigmoid(z: Value) -> Value:
    """(p·(p − 1 + 2c²) + 2ip·s·c)/((1 − p)² + 4p·c²) for x < 0, with p = e^−|x|.

    Here s and c are the sine and cosine of y/2. For other x the real part's numerator is
    1 − p + 2p·c². The real part's error is in ULP of the modulus.

    Worst error: complex64 2.41 ULP at 4.39409-1.122404j;
    complex128 2.36 ULP at 4.063494464540902-5.189579488816021j.
    """
    x, y = z.real, z.imag
    if rare(is_extreme(x, y)):
        small = exp(make_complex(-abs(x), y))
        return small if x < 0 else make_complex(1.0 - small.real, small.imag)
    angle, reduction = _angle_products(0.5 * y), reduce(-abs(x))
    decay = exp_reduced(reduction)
    p = twofloat.scaled(decay, reduction.power)
    below = twofloat.normalised(_one_plus(twofloat.negated(p)))
    twice = twofloat.scaled(angle.cosine_squared, 2.0)
    weighted = multiply(p, twice)
    divisor = rounded(twofloat.add(multiply(below, below), twofloat.scaled(weighted, 2.0)))
    if x < 0:
        real = rounded(multiply(decay, twofloat.add(twice, twofloat.negated(below))))
        real = real / divisor * reduction.power
    else:
        real = rounded(twofloat.add(below, weighted)) / divisor
    sine = twofloat.scaled(angle.sine_cosine, 2.0)
    imag = rounded(multiply(decay, sine)) / divisor * reduction.power
    return make_complex(real, imag * angle.sign)


class AngleProducts(NamedTuple):
    """cos²y, and sin y·cos y as sine_cosine·sign, which keeps the sign of a zero y."""

    cosine_squared: TwoFloat
    sine_cosine: TwoFloat
    sign: Value


def _angle_products(y: Value) -> AngleProducts:
    """The polynomials of `sincos`, without their last rounding."""
    table, angle = CIRCULAR[y.dtype], reduce_angle(abs(y))
    r, r_low = angle.high, angle.low
    square = fma(r, r, (r + r) * r_low)
    sine = fast_two_sum(r, fma(r * square, horner(square, table.sine), r_low))
    cosine = fast_two_fma(square, horner(square, table.cosine), 1.0)
    turned = (angle.quarter_turns & 1) == 1
    chosen = sine if turned else cosine
    sign = copysign(cast(1.0, y.dtype), where(turned, -y, y))
    return AngleProducts(multiply(chosen, chosen), multiply(sine, cosine), sign)


def _one_plus(small: TwoFloat) -> TwoFloat:
    total = fast_two_sum(1.0, small.high)
    return TwoFloat(total.high, total.low + small.low)


def sin(z: Value) -> Value:
    """sinh(iz)/i.

    Worst error: complex64 2.35 ULP at 59.925312+0.31944978j;
    complex128 2.24 ULP at -0.003821206527333782+0.1587395402986072j.
    """
    return over_i(sinh(times_i(z)))


def cos(z: Value) -> Value:
    """cosh(iz).

    Worst error: complex64 2.31 ULP at 0.72588754+0.78859323j;
    complex128 2.28 ULP at -0.5312516939588456-0.401054377178244j.
    """
    return cosh(times_i(z))


def tan(z: Value) -> Value:
    """tanh(iz)/i.

    Worst error: complex64 2.67 ULP at 0.80642563-1.0374745j;
    complex128 2.69 ULP at 2.414554892889215+0.016455781969999618j.
    """
    return over_i(tanh(times_i(z)))
