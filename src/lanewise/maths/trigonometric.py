"""sin, cos and tan: polynomials in the reduced angle, chosen and signed by its quadrant."""

from lanewise.frontend.intrinsics import bounded_div, fma, from_bits, to_bits, where
from lanewise.frontend.value import Value
from lanewise.maths.angles import Reduced, reduce_angle
from lanewise.maths.coefficients.trigonometric import CIRCULAR
from lanewise.maths.polynomial import horner


def sin(x: Value) -> Value:
    """±sin(r) or ±cos(r), where |x| = n·π/2 + r and r is held in two parts.

    Worst error: float32 0.89 ULP at 1.0014965e+10; float64 0.88 ULP at 394876.9911312917.
    """
    return sincos(x)[0]


def cos(x: Value) -> Value:
    """sin(|x| + π/2), where the quarter turn is added after the reduction.

    Worst error: float32 0.89 ULP at 2.786135e+10; float64 0.88 ULP at 21055027142.247208.
    """
    return sincos(x)[1]


def sincos(x: Value) -> tuple[Value, Value]:
    """(sin(x), cos(x)), which share their reduction and both polynomials."""
    angle = reduce_angle(abs(x))
    sine, cosine = _sine_and_cosine(angle)
    turns = angle.quarter_turns
    swapped = _is_odd(turns)
    return (
        _negated_by(where(swapped, cosine, sine), _on_top(turns, 1) ^ to_bits(x)),
        _negated_by(where(swapped, sine, cosine), _on_top(turns + 1, 1)),
    )


def tan(x: Value) -> Value:
    """r/q or −q/r, where |x| = n·π/2 + r and q = r·cot(r), by one division of two-part numbers.

    The poles of r·cot(r) are twice as far away as those of tan, so its polynomial is short.

    Worst error: float32 0.93 ULP at 1.1969653e+23; float64 0.97 ULP at 38840.28783631297.
    """
    angle = reduce_angle(abs(x))
    z = _square(angle)
    tail = horner(z, CIRCULAR[x.dtype].cotangent)
    q = fma(z, tail, 1.0)
    q_low = fma(z, tail, 1.0 - q)
    if _is_odd(angle.quarter_turns):
        top, top_low, bottom, bottom_low = q, q_low, angle.high, angle.low
    else:
        top, top_low, bottom, bottom_low = angle.high, angle.low, q, q_low
    inverse = bounded_div(1.0, bottom + bottom_low)
    quotient = top * inverse
    residual = fma(-quotient, bottom_low, fma(-quotient, bottom, top) + top_low)
    value = fma(residual, inverse, quotient)
    return _negated_by(value, _on_top(angle.quarter_turns, 0) ^ to_bits(x))


def _square(angle: Reduced) -> Value:
    """r², rounded once."""
    return fma(angle.high, angle.high, (angle.high + angle.high) * angle.low)


def _sine_and_cosine(angle: Reduced) -> tuple[Value, Value]:
    """sin(r) and cos(r). The leading term of each is added last."""
    table = CIRCULAR[angle.high.dtype]
    z = _square(angle)
    sine = angle.high + fma(angle.high * z, horner(z, table.sine), angle.low)
    return sine, fma(z, horner(z, table.cosine), 1.0)


def _on_top(integer: Value, bit: int) -> Value:
    """The integer with that bit moved to the sign's place."""
    return integer << (integer.dtype.bits - 1 - bit)


def _is_odd(integer: Value) -> Value:
    return _on_top(integer, 0) < 0


def _negated_by(value: Value, integer: Value) -> Value:
    """−value where the integer is negative, else value."""
    return from_bits(to_bits(value) ^ (integer & integer.dtype.min))
