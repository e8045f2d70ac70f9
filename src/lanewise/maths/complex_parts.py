"""Steps on the two parts of a complex number that several complex functions share."""

from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, copysign, fma, isfinite, isinf, make_complex, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType
from lanewise.maths.floats import INF
from lanewise.maths.twofloat import TwoFloat, two_product, two_sum


class NormRange(NamedTuple):
    """When x² + y² is out of range, and the even powers of two that bring z back."""

    least: float  # Below this the norm, or its low part, loses bits to underflow.
    up: float  # Lifts the smallest subnormal to that norm.
    down: float  # Just enough that the largest z has a finite norm, so a small part keeps its bits.


NORM_RANGES = {
    FLOAT32: NormRange(2.0**-100, 2.0**100, 2.0**-66),
    FLOAT64: NormRange(2.0**-960, 2.0**600, 2.0**-514),
}


def is_finite(z: Value) -> Value:
    return isfinite(z.real) & isfinite(z.imag)


def is_infinity(z: Value) -> Value:
    """Whether z is an infinity in the sense of C99 Annex G: one part is, even beside a NaN."""
    return isinf(z.real) | isinf(z.imag)


def narrowed(real: Value, imag: Value, part: DType) -> Value:
    """The complex number whose parts are these, rounded to `part`."""
    return make_complex(cast(real, part), cast(imag, part))


def times_i(z: Value) -> Value:
    """i·z, exactly, whatever the parts hold."""
    return make_complex(-z.imag, z.real)


def over_i(z: Value) -> Value:
    """z/i, exactly, whatever the parts hold."""
    return make_complex(z.imag, -z.real)


def signed_like(size: Value, part: Value) -> Value:
    """`copysign`, except that a NaN counts as positive: its sign may differ between devices."""
    return copysign(size, where(part == part, part, 0.0))


def norm(x: Value, y: Value) -> Value:
    """x² + y², rounded twice."""
    return fma(x, x, y * y)


def precise_norm(x: Value, y: Value) -> TwoFloat:
    """x² + y² to twice the precision."""
    xx, yy = two_product(x, x), two_product(y, y)
    total = two_sum(xx.high, yy.high)
    return TwoFloat(total.high, total.low + (xx.low + yy.low))


def needs_rescaling(squared: Value) -> Value:
    """Whether a norm is out of range, as it is for 0, an infinity and a NaN."""
    return ~((squared >= NORM_RANGES[squared.dtype].least) & (squared < INF))


def rescaling(squared: Value, power: float = 1.0) -> Value:
    """A power of the factor that brings into range a z whose norm is out of it."""
    factors = NORM_RANGES[squared.dtype]
    return where(squared < 1, cast(factors.up**power, squared.dtype), factors.down**power)
