"""The inverse circular and hyperbolic functions of a complex number z = x + iy.

On a branch cut, the sign of the zero part chooses the side.
"""

import math
from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    fma,
    isinf,
    make_complex,
    rare,
    sqrt,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths import hyperbolic, twofloat
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.complex_parts import (
    NORM_RANGES,
    needs_rescaling,
    norm,
    over_i,
    precise_norm,
    signed_like,
    times_i,
)
from lanewise.maths.inverse_trigonometric import atan2
from lanewise.maths.logarithm import log
from lanewise.maths.logarithm_core import log1p_of
from lanewise.maths.power import hypot
from lanewise.maths.twofloat import TwoFloat, rounded, two_sum

# From here on z² − 1 is z² in both dtypes, and a little further |z|⁴ would overflow float32.
ASYMPTOTIC = 2.0**30


class Arcsine(NamedTuple):
    """asin(x + iy) = u + iv for x, y ≥ 0, with u given by a triangle whose opposite side is x."""

    adjacent: Value  # cos u·cosh v
    v: Value


def _arcsine(x: Value, y: Value) -> Arcsine:
    """Solves x = sin u·cosh v and y = cos u·sinh v.

    The numbers sinh²v and cos²u have the difference d = x² + y² − 1 and the product y². So the
    larger is (|d| + √(d² + 4y²))/2, in which nothing cancels, and the other is y² over it.
    The adjacent side is √(cos²u + y²).
    """
    factors = NORM_RANGES[x.dtype]
    flat = y < math.sqrt(factors.least)  # y² underflows.
    beyond = ~(x + y < ASYMPTOTIC)
    if rare(beyond | (flat & (x == 1))):
        # Far out, sinh v is |z|, which is halved since it could overflow. At z = 1, it is √y.
        adjacent = where(x == 0, 1.0, where(beyond, y, sqrt(y)))
        sinh_v = where(beyond, hypot(0.5 * x, 0.5 * y), sqrt(y))
        offset = where(beyond, cast(EXPONENTIAL[x.dtype].ln2[0], x.dtype), 0.0)
    else:
        inside, larger = _larger_square(x, y)
        lift = where(flat & ~inside, cast(factors.up, x.dtype), 1.0)
        drop = where(flat & ~inside, cast(1 / factors.up, x.dtype), 1.0)
        lifted = y * lift
        cos_squared = where(inside, larger, lifted * lifted / larger)
        adjacent = sqrt(fma(lifted, lifted, cos_squared)) * drop
        sinh_v = where(inside, y / sqrt(larger), sqrt(larger))
        offset = cast(0.0, x.dtype)
    return Arcsine(adjacent, hyperbolic.asinh(sinh_v) + offset)


def _larger_square(x: Value, y: Value) -> tuple[Value, Value]:
    """Whether d < 0, and (|d| + √(d² + 4y²))/2 rounded only once."""
    squared = precise_norm(x, y)
    leading = two_sum(-1.0, squared.high)
    d = twofloat.fast_two_sum(leading.high, leading.low + squared.low)
    inside = d.high < 0
    half = TwoFloat(0.5 * abs(d.high), where(inside, -0.5 * d.low, 0.5 * d.low))
    root = twofloat.square_root(_norm_with_low(half, y))
    return inside, rounded(twofloat.fast_add(root, half))


def _norm_with_low(x: TwoFloat, y: Value) -> TwoFloat:
    squared = precise_norm(x.high, y)
    return TwoFloat(squared.high, fma(x.high + x.high, x.low, squared.low))


def asin(z: Value) -> Value:
    """u + iv, where sinh v and cos u come from a quadratic, v from asinh and u from atan2.

    Worst error: complex64 2.59 ULP at 0.9655264+0.26030177j;
    complex128 2.33 ULP at 0.9677945298975347+0.25174136383363555j.
    """
    adjacent, v = _arcsine(abs(z.real), abs(z.imag))
    return make_complex(atan2(z.real, adjacent), signed_like(v, z.imag))


def acos(z: Value) -> Value:
    """π/2 − asin(z), with the sides of asin's triangle exchanged so that nothing is subtracted.

    Worst error: complex64 2.59 ULP at 0.9655264+0.26030177j;
    complex128 2.33 ULP at 0.9677945298975347+0.25174136383363555j.
    """
    adjacent, v = _arcsine(abs(z.real), abs(z.imag))
    return make_complex(atan2(adjacent, z.real), -signed_like(v, z.imag))


def asinh(z: Value) -> Value:
    """asin(iz)/i.

    Worst error: complex64 2.59 ULP at 0.26030177+0.9655264j;
    complex128 2.33 ULP at 0.25174136383363555+0.9677945298975347j.
    """
    return over_i(asin(times_i(z)))


def acosh(z: Value) -> Value:
    """±i·acos(z), whichever has a real part that is not negative.

    Worst error: complex64 2.59 ULP at 0.9655264+0.26030177j;
    complex128 2.33 ULP at 0.9677945298975347+0.25174136383363555j.
    """
    adjacent, v = _arcsine(abs(z.real), abs(z.imag))
    return make_complex(v, signed_like(atan2(adjacent, z.real), z.imag))


def atanh(z: Value) -> Value:
    """log1p(4x/|1 − z|²)/4 + i·atan2(2y, 1 − x² − y²)/2 for x ≥ 0, with the norm in two floats.

    Worst error: complex64 2.35 ULP at -0.9999693+1.9149106e-06j;
    complex128 2.31 ULP at -0.8638726208682417+0.001957619871461057j.
    """
    x, y = abs(z.real), abs(z.imag)
    squared = _norm_with_low(two_sum(1.0, -x), y)
    imag = 0.5 * atan2(y, 0.5 * fma(-y, y, fma(-x, x, 1.0)))
    if rare(needs_rescaling(squared.high)):
        real = where(squared.high < 1, _beside_pole(y), _inverse_real_part(x, y))
        imag = where(isinf(y), math.pi / 2, imag)
    else:
        real = 0.25 * rounded(log1p_of(4.0 * x / rounded(squared)))
    return make_complex(signed_like(real, z.real), signed_like(imag, z.imag))


def _beside_pole(y: Value) -> Value:
    """The real part of atanh(1 + iy) for a tiny y: log(2/y)/2."""
    return 0.5 * (EXPONENTIAL[y.dtype].ln2[0] - log(y))


def _inverse_real_part(x: Value, y: Value) -> Value:
    """The real part of 1/z, which is that of atanh(z) when z is huge."""
    down = NORM_RANGES[x.dtype].down
    if isinf(x) | isinf(y) | (x == 0):
        return cast(0.0, x.dtype)
    return x * down / norm(x * down, y * down) * down


def atan(z: Value) -> Value:
    """atanh(iz)/i.

    Worst error: complex64 2.38 ULP at -0.0017213097+65.38495j;
    complex128 2.34 ULP at -6.772220242372444e-05+65.21081972275246j.
    """
    return over_i(atanh(times_i(z)))
