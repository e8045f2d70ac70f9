"""Steps on the two parts of a complex number that several complex functions share."""

from lanewise.frontend.intrinsics import cast, fma, isinf, make_complex
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType
from lanewise.maths.twofloat import TwoFloat, two_product, two_sum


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


def norm(x: Value, y: Value) -> Value:
    """x² + y², rounded twice."""
    return fma(x, x, y * y)


def precise_norm(x: Value, y: Value) -> TwoFloat:
    """x² + y² to twice the precision."""
    xx, yy = two_product(x, x), two_product(y, y)
    total = two_sum(xx.high, yy.high)
    return TwoFloat(total.high, total.low + (xx.low + yy.low))
