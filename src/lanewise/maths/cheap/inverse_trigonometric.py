"""asin, acos, atan and atan2, with at most two ranges each and no low parts."""

import math

from lanewise.frontend.intrinsics import bounded_div, copysign, fma, minimum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.maths import inverse_trigonometric as usual
from lanewise.maths.coefficients.cheap import ACOS, ASIN, ATAN
from lanewise.maths.floats import INF
from lanewise.maths.polynomial import horner

VERTICAL = 2.0**60  # Here atan has long rounded to π/2.


def asin(level: int, x: Value) -> Value:
    """A polynomial up to |x| = 1/2, then π/2 − 2·asin(√((1 − |x|)/2))."""
    a = abs(x)
    central = a < usual.HALF_ANGLE_FROM
    far = fma(a, -0.5, 0.5)
    z, s = where(central, a * a, far), where(central, a, sqrt(far))
    angle = fma(s * z, horner(z, ASIN[x.dtype][level]), s)
    return copysign(where(central, angle, fma(angle, -2.0, math.pi / 2)), x)


def acos(level: int, x: Value) -> Value:
    """√(1 − |x|)·P(|x|), or π less that."""
    a = abs(x)
    angle = sqrt(1.0 - a) * horner(a, ACOS[x.dtype][level])
    return where(x < 0, math.pi - angle, angle)


def atan(level: int, x: Value) -> Value:
    """A polynomial up to |x| = 1, then π/2 − atan(1/|x|)."""
    a = minimum(abs(x), VERTICAL)
    angle = _arctangent(level, where(a > 1, bounded_div(1.0, a), a))
    return copysign(where(a > 1, math.pi / 2 - angle, angle), x)


def atan2(level: int, y: Value, x: Value) -> Value:
    """The angle from the nearer axis, reflected into place."""
    steep = abs(y) > abs(x)
    short, long = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    if rare((long == 0) | (long == INF)):
        return usual.atan2(y, x)
    angle = _arctangent(level, short / long)
    angle = where(steep, math.pi / 2 - angle, angle)
    return copysign(where(x < 0, math.pi - angle, angle), y)


def _arctangent(level: int, t: Value) -> Value:
    z = t * t
    return fma(t * z, horner(z, ATAN[t.dtype][level]), t)
