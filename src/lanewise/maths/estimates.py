"""Estimates that take one integer operation, for corrections that need only a few good bits."""

from lanewise.frontend.intrinsics import from_bits, to_bits
from lanewise.frontend.value import Value
from lanewise.maths.floats import constant_bits


def half_reciprocal(x: Value) -> Value:
    """1/(2x), too large by at most 1/8, exact at powers of two, and finite at ±0.

    A float's bits are a piecewise linear logarithm, so subtracting them divides.
    """
    return from_bits(constant_bits(1.0, x.dtype) + constant_bits(0.5, x.dtype) - to_bits(x))
