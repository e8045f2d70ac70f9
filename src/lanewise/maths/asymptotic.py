"""The factors of a special function far from 0: an amplitude, and an exponential or a wave."""

import math

from lanewise.frontend.intrinsics import cast, fma, from_bits, isinf, rare, to_bits, where
from lanewise.frontend.value import Value
from lanewise.maths.angles import CODY_WAITE_LIMIT, reduce_angle
from lanewise.maths.coefficients.trigonometric import ANGLES, CIRCULAR
from lanewise.maths.exponential_core import (
    normal_limit,
    reduce,
    rounded_remainder,
    scale_or_saturate,
    secant_slope,
)
from lanewise.maths.floats import FORMATS, nearest_multiple
from lanewise.maths.polynomial import horner, shallow_horner

# A centre, and the coefficients of a polynomial about it.
Piece = tuple[float, tuple[float, ...]]


def evaluate(piece: Piece, x: Value) -> Value:
    centre, coefficients = piece
    return shallow_horner(x - centre, coefficients)


def times_exp(factor: Value, x: Value, low: Value | None = None, *, bounded: bool = False) -> Value:
    """factor·e^(x + low), which overflows and underflows only where that product does.

    Unless x is `bounded` by the exponential's normal limit, the factor is positive, and between
    2^-30 and 2^30 wherever the product is in range.
    """
    reduction = reduce(x, low)
    r = rounded_remainder(reduction) if low is None else reduction.r + reduction.correction
    significand = fma(factor, r * secant_slope(r), factor)
    if not bounded and rare(abs(x) > normal_limit(x.dtype)):
        return scale_or_saturate(significand, reduction.n, x)
    return significand * reduction.power


def wave(angle: Value, shift: Value, quarter_turns: int) -> Value:
    """cos(angle + shift − π/4 − quarter_turns·π/2), for an exact angle ≥ 0 and a shift within ±1/5.

    The error is small beside 1, but not beside the result at a zero. An infinite angle counts as 0.
    """
    dtype = angle.dtype
    turns = cast(0, FORMATS[dtype].signed)
    if rare(angle > CODY_WAITE_LIMIT[dtype]):
        turns, angle, low = reduce_angle(where(isinf(angle), 0.0, angle))
        shift = shift + low
    first, second, _ = ANGLES[dtype].half_pi
    count, more_turns = nearest_multiple(angle + (shift - math.pi / 4), ANGLES[dtype].two_over_pi)
    r = fma(count + 0.5, -first, angle) + fma(count + 0.5, -second, shift)
    square = r * r
    sine = fma(r * square, horner(square, CIRCULAR[dtype].sine), r)
    cosine = fma(square, horner(square, CIRCULAR[dtype].cosine), 1.0)
    # This is the quadrant of the sine that equals the cosine, with its two bits at the top.
    quadrant = (turns + more_turns + (1 - quarter_turns)) << (dtype.bits - 2)
    size = where((quadrant << 1) < 0, cosine, sine)
    return from_bits(to_bits(size) ^ (quadrant & quadrant.dtype.min))
