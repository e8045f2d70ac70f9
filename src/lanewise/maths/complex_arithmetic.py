"""Complex products, quotients, moduli and square roots.

Throughout, the operands of a product or a quotient are a + ib and c + id.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    fma,
    isinf,
    isnan,
    make_complex,
    maximum,
    rare,
    where,
)
from lanewise.frontend.intrinsics import sqrt as real_sqrt
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import COMPLEX64, FLOAT32, FLOAT64
from lanewise.maths.complex_parts import (
    is_finite,
    is_infinity,
    narrowed,
    needs_rescaling,
    norm,
    precise_norm,
    rescaling,
    signed_like,
)
from lanewise.maths.floats import INF, NAN, exact_power_of_two, scale, split_any_exponent
from lanewise.maths.power import hypot
from lanewise.maths.twofloat import TwoFloat, square_root, two_product, two_sum

# While every non-zero part of a complex128 quotient's operands is within this factor of 1, no
# product, low part or quotient leaves the normal range, even after cancellation.
DIVISION_RANGE = 2.0**200
# A product this many binades below the one that it is added to cannot change the rounded sum.
NEGLIGIBLE_BINADES = 200.0
# The exponent given to 0: low enough that its products lose to those of any other numbers.
EXPONENT_OF_ZERO = -10000.0


def mul(z: Value, w: Value) -> Value:
    """z·w = (ac − bd) + i(ad + bc), with each product rounded.

    Worst error: complex64 1.25 ULP at (3.4428196+3.2001388j, -5.7890363-2.4662035j);
    complex128 1.21 ULP at (3.478007569362113-2.817377142687372j,
    -1.6845793792631296-3.0306455956604346j).

    Nothing is fused, so that z·w and w·z have the same bits and z·conj(z) is real. A part may
    cancel, so the error is in ULP of the modulus. An infinity times a non-zero number is an
    infinity, as Annex G asks.
    """
    real, imag = _product(z.real, z.imag, w.real, w.imag)
    if rare(isnan(real) & isnan(imag)):
        return _infinite_product(z, w)
    return make_complex(real, imag)


def _product(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, Value]:
    return a * c - b * d, a * d + b * c


def _direction(z: Value) -> tuple[Value, Value]:
    """The parts of z; if it is an infinity, ±1 for each infinite part and ±0 for the other."""
    if is_infinity(z):
        return _unit_if_infinite(z.real), _unit_if_infinite(z.imag)
    return z.real, z.imag


def _unit_if_infinite(x: Value) -> Value:
    return signed_like(cast(isinf(x), x.dtype), x)


def _infinite_product(z: Value, w: Value) -> Value:
    """z·w where the formula gave two NaNs. If neither operand is an infinity, they stay."""
    a, b = _direction(z)
    c, d = _direction(w)
    real, imag = _product(a, b, c, d)
    return make_complex(real * INF, imag * INF)


def div(z: Value, w: Value) -> Value:
    """z/w = ((ac + bd) + i(bc − ad)) / (c² + d²), with exact products.

    Worst error: complex64 0.51 ULP at (1.0+1.0j, 0.9999925+1.0j);
    complex128 0.74 ULP at (-1.5652744533232008e+48-7.880137771071406e-180j,
    -7.391755142059136e-116+1.4682643660825824e+112j).

    complex64 is widened, which makes them exact and leaves nothing that can overflow. complex128
    keeps each sum as two floats; when a part is very large or very small it works on significands
    and adds up the exponents apart.
    """
    if z.dtype is COMPLEX64:
        return _widened_quotient(z, w)
    a, b, c, d = z.real, z.imag, w.real, w.imag
    divisor = precise_norm(c, d)
    moderate = (abs(a) + abs(b) + abs(c) + abs(d) < DIVISION_RANGE) & (divisor.high > 0)
    if rare(~moderate | _is_tiny(a) | _is_tiny(b) | _is_tiny(c) | _is_tiny(d)):
        if is_finite(z) & is_finite(w) & ((c != 0) | (d != 0)):
            return _rescaled_quotient(z, w)
        return _special_quotient(z, w)
    return make_complex(_ratio(_dot(a, c, b, d), divisor), _ratio(_dot(b, c, -a, d), divisor))


def reciprocal(z: Value) -> Value:
    """1/z, with the bits of `div`.

    Worst error: complex64 0.50 ULP at 0.88396907+1.8446744e+19j;
    complex128 0.75 ULP at -0.0030905314979933576+8.696173297680135e+307j.
    """
    return div(make_complex(cast(1.0, z.dtype.part), cast(0.0, z.dtype.part)), z)


def _is_tiny(x: Value) -> Value:
    return (abs(x) < 1 / DIVISION_RANGE) & (x != 0)


def _widened_quotient(z: Value, w: Value) -> Value:
    a, b = cast(z.real, FLOAT64), cast(z.imag, FLOAT64)
    c, d = cast(w.real, FLOAT64), cast(w.imag, FLOAT64)
    inverse = 1.0 / norm(c, d)
    quotient = narrowed(fma(a, c, b * d) * inverse, fma(b, c, -(a * d)) * inverse, FLOAT32)
    if rare(isnan(quotient.real) & isnan(quotient.imag)):
        return _special_quotient(z, w)
    return quotient


def _dot(p: Value, q: Value, r: Value, s: Value) -> TwoFloat:
    """pq + rs, normalised, and accurate however far it cancels. A zero has IEEE's sign."""
    first, second = two_product(p, q), two_product(r, s)
    total = two_sum(first.high, second.high)
    excess = 0.0 - (total.low + (first.low + second.low))  # Never −0, which would lose a sign.
    high = total.high - excess
    return TwoFloat(high, (total.high - high) - excess)


def _ratio(dividend: TwoFloat, divisor: TwoFloat) -> Value:
    """The rounded quotient by a positive divisor. Subtracting the correction keeps a −0."""
    inverse = 1.0 / divisor.high
    estimate = dividend.high * inverse
    excess = fma(estimate, divisor.high, -dividend.high) - dividend.low
    return fma(-fma(estimate, divisor.low, excess), inverse, estimate)


class Unbounded(NamedTuple):
    """significand·2^exponent, where the exponent is a float and so has no limit."""

    significand: Value
    exponent: Value


def _unbounded(x: Value) -> Unbounded:
    significand, exponent = split_any_exponent(abs(x))
    zero = x == 0
    return Unbounded(
        where(zero, x, copysign(significand, x)), where(zero, EXPONENT_OF_ZERO, exponent)
    )


def _unbounded_dot(
    p: Unbounded, q: Unbounded, r: Unbounded, s: Unbounded
) -> tuple[TwoFloat, Value]:
    """pq + rs, as a sum of moderate size and an exponent."""
    first, second = p.exponent + q.exponent, r.exponent + s.exponent
    top = first if first > second else second
    p_aligned = p.significand * exact_power_of_two(maximum(first - top, -NEGLIGIBLE_BINADES))
    r_aligned = r.significand * exact_power_of_two(maximum(second - top, -NEGLIGIBLE_BINADES))
    return _dot(p_aligned, q.significand, r_aligned, s.significand), top


def _rescaled_quotient(z: Value, w: Value) -> Value:
    a, b, c, d = _unbounded(z.real), _unbounded(z.imag), _unbounded(w.real), _unbounded(w.imag)
    divisor, exponent = _unbounded_dot(c, c, d, d)
    real, real_exponent = _unbounded_dot(a, c, b, d)
    imag, imag_exponent = _unbounded_dot(b, c, Unbounded(-a.significand, a.exponent), d)
    return make_complex(
        scale(_ratio(real, divisor), real_exponent - exponent),
        scale(_ratio(imag, divisor), imag_exponent - exponent),
    )


def _special_quotient(z: Value, w: Value) -> Value:
    """Annex G's z/w, where w is 0 or a part of either is not finite."""
    if (w.real == 0) & (w.imag == 0):
        infinity = copysign(cast(INF, w.dtype.part), w.real)
        return make_complex(infinity * z.real, infinity * z.imag)
    a, b = _direction(z)
    c, d = _direction(w)
    real, imag = _product(a, b, c, -d)
    if is_infinity(w) & is_finite(z):
        zero = cast(0.0, real.dtype)
        return make_complex(copysign(zero, real), copysign(zero, imag))
    factor = where(is_infinity(w), cast(NAN, real.dtype), INF)
    return make_complex(real * factor, imag * factor)


def abs_(z: Value) -> Value:
    """|z|, which is `hypot` of the parts.

    Worst error: complex64 0.88 ULP at 0.2947565-0.6579774j;
    complex128 0.88 ULP at 5.2774509194073325+2.4276698684677207j.
    """
    return hypot(z.real, z.imag)


def _oriented(larger: Value, smaller: Value, x: Value, sign: Value) -> Value:
    """A root from the sizes of its parts: the real one is the larger unless x is negative."""
    left = x < 0
    return make_complex(
        where(left, smaller, larger), signed_like(where(left, larger, smaller), sign)
    )


def sqrt(z: Value) -> Value:
    """The principal root: its larger part is t = √((|x| + |z|)/2), and its smaller |y|/2t.

    Worst error: complex64 2.49 ULP at -0.0509287-2.0432966j;
    complex128 2.26 ULP at -6.565253489241072-129.64859688634328j.

    Nothing cancels. If x² + y² leaves the normal range, t comes from a rescaled z.
    """
    x, y = abs(z.real), abs(z.imag)
    squared = norm(x, y)
    if rare(needs_rescaling(squared)):
        factor = rescaling(squared)
        larger = _larger_part(x * factor, y * factor) * rescaling(squared, -0.5)
        if isinf(y):
            return make_complex(y, z.imag)
        larger = where(isinf(x), x, larger)
        return _oriented(larger, where(larger == 0, y, y / (larger + larger)), z.real, z.imag)
    larger = _larger_part(x, y)
    return _oriented(larger, y / (larger + larger), z.real, z.imag)


def _larger_part(x: Value, y: Value) -> Value:
    return real_sqrt(0.5 * (x + real_sqrt(norm(x, y))))


def rsqrt(z: Value) -> Value:
    """1/√z = conj(√z)/|z|: with s = |x| + |z|, its parts are s and |y| over |z|·√(2s).

    Worst error: complex64 3.01 ULP at -1.0001704-0.04434703j;
    complex128 2.82 ULP at 4.144965971617143-0.0018945085534745809j.

    |z| is held as two floats. The result at 0 is infinite, and at every infinity 0.
    """
    x, y = abs(z.real), abs(z.imag)
    squared = precise_norm(x, y).high
    if rare(needs_rescaling(squared)):
        factor, undo = rescaling(squared), rescaling(squared, 0.5)
        larger, smaller = _inverse_root_parts(x * factor, y * factor)
        zero = cast(0.0, x.dtype)
        if is_infinity(z):
            return make_complex(zero, signed_like(zero, -z.imag))
        if x + y == 0:
            return make_complex(cast(INF, x.dtype), -z.imag)
        return _oriented(larger * undo, smaller * undo, z.real, -z.imag)
    larger, smaller = _inverse_root_parts(x, y)
    return _oriented(larger, smaller, z.real, -z.imag)


def _inverse_root_parts(x: Value, y: Value) -> tuple[Value, Value]:
    modulus = square_root(precise_norm(x, y))
    total = (x + modulus.low) + modulus.high
    root = real_sqrt(total + total)
    divisor = fma(root, modulus.high, root * modulus.low)
    return total / divisor, y / divisor
