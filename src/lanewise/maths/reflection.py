"""sin(πx) and cot(πx) for the reflection formulas of the gamma family.

Both take the distance from x to the nearest integer first. That is exact, so they keep their
relative accuracy beside every pole, however large x is.
"""

from lanewise.frontend.intrinsics import copysign, fma, rint
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.reflection import SINE_TAIL, TANGENT
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import TwoFloat, constant, fast_two_fma, multiply, reciprocal


def is_pole(x: Value) -> Value:
    """Whether an x that is not positive is a whole number or −inf."""
    return x == rint(x)


def sine_magnitude(x: Value) -> Value:
    """|sin(πx)|/π, for a float64 x."""
    distance = abs(x - rint(x))
    square = distance * distance
    return fma(distance, square * horner(square, SINE_TAIL), distance)


def cotangent(x: Value) -> TwoFloat:
    """π·cot(πx), to about half an ULP, with exact zeros at the half-integers.

    Where it overflows, the high part is infinite and the low part is NaN.
    """
    table = TANGENT[x.dtype]
    distance = x - rint(x)
    # Nearer to a zero than to a pole, cot(πd) = tan(π(±1/2 − d)), and that difference is exact.
    near_pole = abs(distance) <= 0.25
    angle = distance if near_pole else copysign(0.5, distance) - distance
    square = angle * angle
    tangent = fast_two_fma(angle, square * horner(square, table.tail), angle)
    if near_pole:
        return reciprocal(tangent)
    return multiply(tangent, constant(table.pi_squared, x.dtype))
