"""asin, acos, atan and atan2: an odd polynomial near 0, added to a two-part multiple of π/4."""

from lanewise.frontend.intrinsics import bounded_div, cast, copysign, fma, isinf, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.coefficients.inverse_trigonometric import ARCSINE, ARCTANGENT
from lanewise.maths.estimates import half_reciprocal
from lanewise.maths.floats import FORMATS
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.twofloat import fast_two_fma

HALF_ANGLE_FROM = 0.5  # Here x² = (1 − x)/2, so both forms of asin need the same range.
RECIPROCAL_FROM = 2.0  # Up to here a − 1 is exact. Beyond, 1/a is small beside atan(a).

# atan2 scales both sides by a power of two, so that their sum, its reciprocal and the residual of
# their quotient are normal numbers. A side that shrinking rounds is too short to affect the angle.
LONG_SIDE = 2.0**32
SHRINK = 2.0**-4
STRETCH = {FLOAT32: 2.0**64, FLOAT64: 2.0**128}  # Lifts any side far above the smallest normal.


def asin(x: Value) -> Value:
    """A polynomial up to |x| = 1/2, then π/2 − 2·asin(c/2) with the chord c = √(2 − 2|x|).

    Worst error: float32 0.68 ULP at 0.50088406; float64 0.75 ULP at 0.5000480696314877.
    """
    half_pi, half_pi_low = ARCSINE[x.dtype].half_pi
    a = abs(x)
    chord_squared, excess = _chord_and_excess(a)
    high = half_pi - sqrt(chord_squared)
    chord = half_pi - high  # Exactly what was subtracted, so one residual mends both roundings.
    low = fma(fma(chord, chord, -chord_squared), half_reciprocal(chord), half_pi_low)
    far = high + fma(-chord, excess, low)
    return copysign(where(a < HALF_ANGLE_FROM, fma(a, excess, a), far), x)


def acos(x: Value) -> Value:
    """π/2 − asin(x) up to |x| = 1/2, then 2·asin(c/2) or π minus that, with c = √(2 − 2|x|).

    Worst error: float32 0.67 ULP at 0.61005235; float64 0.73 ULP at 0.5624333858992062.
    """
    half_pi, half_pi_low = ARCSINE[x.dtype].half_pi
    a = abs(x)
    chord_squared, excess = _chord_and_excess(a)
    central = a < HALF_ANGLE_FROM
    step = where(central, -x, copysign(sqrt(chord_squared), x))
    base = half_pi - where(central, 0.0, copysign(half_pi, x))
    high = base + step
    taken = high - base
    chord_low = fma(-taken, taken, chord_squared) * half_reciprocal(taken)
    low = fma(base, half_pi_low / half_pi, where(central, step - taken, chord_low))
    return high + fma(taken, excess, low)


def _chord_and_excess(a: Value) -> tuple[Value, Value]:
    """c² = 2 − 2a, which is exact where it is used, and asin(s)/s − 1 for s = min(a, c/2)."""
    chord_squared = fma(a, -2.0, 2.0)
    near, far = a * a, 0.25 * chord_squared
    z = where(near < far, near, far)
    return chord_squared, z * shallow_horner(z, ARCSINE[a.dtype].tail)


def atan(x: Value) -> Value:
    """n·π/4 + atan(t), where t is |x|, (|x| − 1)/(|x| + 1) or −1/|x| for n = 0, 1 or 2.

    The ranges are such that a rounded t is small beside the result, so it needs no low part.

    Worst error: float32 0.92 ULP at 1.542509; float64 0.92 ULP at 1.5558063416215384.
    """
    table = ARCTANGENT[x.dtype]
    quarter_pi, quarter_pi_low = table.quarter_pi
    a = abs(x)
    far = a > RECIPROCAL_FROM
    # Turning the point (1, a) back by n·π/4 takes a cosine and a sine of 0 or 1, up to scale.
    cosine, sine = _indicator(~far, x), _indicator(a > table.reach, x)
    t = (where(far, 0.0, a) - sine) / fma(sine, a, cosine)
    n = where(far, 2.0, sine)
    z = t * t
    rest = t + fma(t * z, shallow_horner(z, table.tail), n * quarter_pi_low)
    return copysign(fma(n, quarter_pi, rest), x)


def atan2(y: Value, x: Value) -> Value:
    """|n·π/4 + atan(t)|, where t is the slope from the nearest axis or diagonal, in two parts.

    Worst error: float32 0.75 ULP at (3.9145943e-21, 1.5597031e+17);
    float64 0.75 ULP at (1.0812736984174857e-223, 1.8910495777004664e+84).
    """
    table = ARCTANGENT[x.dtype]
    quarter_pi, quarter_pi_low = table.quarter_pi
    steep = abs(y) > abs(x)
    short, long = _scaled_sides(where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x)))
    diagonal = _indicator(short + short > long, x)  # Where short − long is exact.
    t, t_low = _slope(short, long, diagonal)
    side = copysign(2.0, x)
    n = diagonal - where(steep, side, 2.0 - side)
    high = fma(n, quarter_pi, t)
    low = fma(n, quarter_pi_low, fma(n, quarter_pi, -high) + t)
    z = t * t
    rest = fma(t * z, horner(z, table.tail), low + fma(-z, t_low, t_low))
    return copysign(high + rest, y)


def _scaled_sides(short: Value, long: Value) -> tuple[Value, Value]:
    """Sides with the same slope, of which the long one is neither 0, tiny, huge nor infinite."""
    if rare(isinf(long)):
        short, long = where(isinf(short), 1.0, 0.0 * short), cast(1.0, long.dtype)
    factor = where(long < LONG_SIDE, cast(STRETCH[long.dtype], long.dtype), SHRINK)
    # The added term is lost in rounding unless the long side is 0.
    return short * factor, fma(long, factor, FORMATS[long.dtype].smallest_normal)


def _slope(short: Value, long: Value, diagonal: Value) -> tuple[Value, Value]:
    """short/long where `diagonal` is 0, and (short − long)/(short + long) where it is 1."""
    run = fast_two_fma(diagonal, short, long)
    rise = fma(-diagonal, long, short)
    inverse = bounded_div(1.0, run.high)
    t = rise * inverse
    return t, fma(-t, run.low, fma(-t, run.high, rise)) * inverse


def _indicator(condition: Value, like: Value) -> Value:
    """1 where the condition holds, else 0, in another value's dtype."""
    return where(condition, cast(1.0, like.dtype), 0.0)
