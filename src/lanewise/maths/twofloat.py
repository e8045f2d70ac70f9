"""Numbers held as the unevaluated sum of two floats, for about twice the precision.

The error-free steps are Dekker's and Knuth's. All assume that nothing overflows, and products
are exact only while their low part does not underflow. An infinity makes the low part NaN.
Results are not renormalised: the low part is small beside the high one, but may exceed its ULP.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, sqrt
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType


class TwoFloat(NamedTuple):
    """The number high + low."""

    high: Value
    low: Value


def constant(parts: tuple[float, ...], dtype: DType) -> TwoFloat:
    """A constant that the fitting script split in two."""
    return TwoFloat(cast(parts[0], dtype), cast(parts[1], dtype))


def exact(x: Value) -> TwoFloat:
    """One float as two."""
    return TwoFloat(x, cast(0.0, x.dtype))


def rounded(a: TwoFloat) -> Value:
    """The nearest single float."""
    return a.high + a.low


def negated(a: TwoFloat) -> TwoFloat:
    return TwoFloat(-a.high, -a.low)


def scaled(a: TwoFloat, power_of_two: Value | float) -> TwoFloat:
    return TwoFloat(a.high * power_of_two, a.low * power_of_two)


def normalised(a: TwoFloat) -> TwoFloat:
    """The same number with its low part at most half an ULP of the high one."""
    return fast_two_sum(a.high, a.low)


def fast_two_sum(a: Value | float, b: Value) -> TwoFloat:
    """a + b exactly, in 3 operations, if a is 0 or its exponent is at least b's."""
    high = a + b
    return TwoFloat(high, (a - high) + b)


def two_sum(a: Value | float, b: Value) -> TwoFloat:
    """a + b exactly, in 6 operations, whichever is larger."""
    high = a + b
    b_kept = high - a
    return TwoFloat(high, (a - (high - b_kept)) + (b - b_kept))


def two_product(a: Value, b: Value | float) -> TwoFloat:
    """a·b exactly, in 2 operations."""
    high = a * b
    return TwoFloat(high, fma(a, b, -high))


def fast_two_fma(a: Value, b: Value | float, c: Value | float) -> TwoFloat:
    """a·b + c to twice the precision, in 3 operations, if c − (a·b + c) is exact.

    That holds when c is 0 or |a·b| ≤ |c|/2, and for |a·b| ≤ |c| if their signs agree.
    """
    high = fma(a, b, c)
    return TwoFloat(high, fma(a, b, c - high))


def add(a: TwoFloat, b: TwoFloat) -> TwoFloat:
    """a + b, with an error that is second-order in the larger operand."""
    total = two_sum(a.high, b.high)
    return TwoFloat(total.high, total.low + (a.low + b.low))


def fast_add(a: TwoFloat, b: TwoFloat) -> TwoFloat:
    """a + b, if a is 0 or its exponent is at least b's."""
    total = fast_two_sum(a.high, b.high)
    return TwoFloat(total.high, total.low + (a.low + b.low))


def multiply(a: TwoFloat, b: TwoFloat) -> TwoFloat:
    """a·b, without the product of the low parts."""
    product = two_product(a.high, b.high)
    return TwoFloat(product.high, fma(a.high, b.low, fma(a.low, b.high, product.low)))


def multiply_float(a: TwoFloat, b: Value | float) -> TwoFloat:
    product = two_product(a.high, b)
    return TwoFloat(product.high, fma(a.low, b, product.low))


def reciprocal(a: TwoFloat) -> TwoFloat:
    """1/a by one division, for a normalised a."""
    high = 1.0 / a.high
    return TwoFloat(high, high * fma(-high, a.low, fma(-high, a.high, 1.0)))


def divided(a: TwoFloat, b: TwoFloat) -> TwoFloat:
    """a/b, for a normalised b."""
    high = a.high / b.high
    return TwoFloat(high, fma(-high, b.low, fma(-high, b.high, a.high) + a.low) / b.high)


def square_root(a: TwoFloat) -> TwoFloat:
    """√a by one square root and one division, for a normalised a above 0."""
    high = sqrt(a.high)
    return TwoFloat(high, (fma(-high, high, a.high) + a.low) / (high + high))
