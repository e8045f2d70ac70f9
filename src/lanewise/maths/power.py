"""pow, rsqrt and hypot of real numbers."""

from lanewise.frontend.intrinsics import (
    cast,
    fma,
    from_bits,
    isinf,
    rare,
    rint,
    signbit,
    sqrt,
    to_bits,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths import exponential_core, logarithm_core
from lanewise.maths.coefficients.power import INVERSE_ROOT
from lanewise.maths.floats import FORMATS, INF, NAN, is_not_positive_normal
from lanewise.maths.polynomial import horner
from lanewise.maths.twofloat import multiply_float, rounded, two_product


def pow(x: Value, y: Value) -> Value:
    """x^y = e^(y·log|x|), in two floats throughout, with C99's signs and special values.

    Worst error: float32 0.78 ULP at (0.7055919, 251.38579);
    float64 0.82 ULP at (0.7096006896854985, 2065.8351042424106).
    """
    size = abs(x)
    if rare(size < FORMATS[x.dtype].smallest_normal):
        f, exponent = logarithm_core.reduce_any(size)
    else:
        f, exponent = logarithm_core.reduce(size)
    high, low = multiply_float(logarithm_core.long_log(f, exponent), y)
    reduction = exponential_core.reduce(high, low)
    significand = rounded(exponential_core.exp_reduced(reduction))
    if rare(~((x > 0) & (x < INF) & (abs(high) <= exponential_core.normal_limit(x.dtype)))):
        return _pow_special(
            x, y, exponential_core.scale_or_saturate(significand, reduction.n, high)
        )
    return significand * reduction.power


def pow_by_constant(y: float, x: Value, _exponent: Value) -> Value:
    """x^y for one of the `SIMPLE_EXPONENTS` of `ops/expansion.py`, with the same special values.

    Only a subnormal cube is rounded twice, and is then within 1 ULP.
    """
    if y == 0:
        return cast(1.0, x.dtype)
    if y == 3:
        square, low = two_product(x, x)
        overflowing = 2.0 ** (FORMATS[x.dtype].bias // 3 + 2)
        return fma(square, x, where(abs(x) < overflowing, low * x, 0.0))
    if y == 0.5 or y == -0.5:
        # Unlike the roots, the power ignores the sign of a zero or an infinity.
        base = where(x == -INF, INF, x + 0.0)
        return sqrt(base) if y > 0 else rsqrt(base)
    return x if y == 1 else x * x if y == 2 else 1.0 / x


def _pow_special(x: Value, y: Value, size: Value) -> Value:
    """x^y for any operands, given |x|^y for those where x is finite and not 0."""
    if (x == 0) | isinf(x):
        size = where((x == 0) == (y < 0), INF, cast(0.0, x.dtype))
    if (y == 0) | (x == 1) | ((x == -1) & isinf(y)):
        return cast(1.0, x.dtype)
    whole = rint(y) == y
    if (x != x) | (y != y) | ((x < 0) & (x > -INF) & ~whole):
        return cast(NAN, x.dtype)
    odd = whole & (rint(0.5 * y) != 0.5 * y)
    return -size if odd & signbit(x) else size


def rsqrt(x: Value) -> Value:
    """1/√x from a guess made of x's bits, a polynomial, and one third-order step.

    It needs no division and no square root, and is exact for powers of four.

    Worst error: float32 0.52 ULP at 1.2942041e-38; float64 0.51 ULP at 1.1063733378517577.
    """
    format = FORMATS[x.dtype]
    if rare(is_not_positive_normal(x)):
        if (x > 0) & (x < INF):
            return _rsqrt_normal(x * format.epsilon**-2) * (1 / format.epsilon)
        return where(x >= 0, 1.0 / x, NAN)
    return _rsqrt_normal(x)


def guess_rsqrt(x: Value) -> Value:
    """A y with x·y² between 3/4 and 27/32, for a positive normal x."""
    format = FORMATS[x.dtype]
    half_bits = cast(cast(to_bits(x), format.unsigned) >> 1, format.signed)
    return from_bits(INVERSE_ROOT[x.dtype].guess_bits - half_bits)


def _rsqrt_normal(x: Value) -> Value:
    guess = guess_rsqrt(x)
    y = guess * horner(x * guess * guess, INVERSE_ROOT[x.dtype].refinement)
    root, root_low = two_product(x, y)
    residual = fma(-root_low, y, fma(-root, y, 1.0))
    # 1/√x = y/√(1 − h) = y·(1 + h/2 + 3h²/8 + …), where h = 1 − x·y².
    return fma(y * residual, fma(residual, 0.375, 0.5), y)


def hypot(x: Value, y: Value) -> Value:
    """√(a² + b²) for a ≥ b, as √(2ab + (a − b)²) where a < 2b, so that little is rounded twice.

    Worst error: float32 0.95 ULP at (7.568326e-39, 3.711188e-39);
    float64 0.95 ULP at (1.4120552617102505e-308, 7.10341177569288e-309).
    """
    format = FORMATS[x.dtype]
    a = abs(x) if abs(x) > abs(y) else abs(y)
    b = abs(y) if abs(x) > abs(y) else abs(x)
    # Between 1/limit and limit, a² cannot overflow, and b² underflows only where it is negligible.
    limit = 2.0 ** (format.bias // 2 - format.fraction_bits // 2)
    if rare(~((a > 1 / limit) & (a < limit))):
        if isinf(x) | isinf(y):
            return cast(INF, x.dtype)
        # This brings both the largest float and the least subnormal between those limits.
        step = 2.0 ** (format.bias // 2 + 3 * format.fraction_bits // 2 + 1)
        factor = where(a > 1, 1 / step, cast(step, x.dtype))
        return _hypot_ordered(a * factor, b * factor) * where(a > 1, step, cast(1 / step, x.dtype))
    return _hypot_ordered(a, b)


def _hypot_ordered(a: Value, b: Value) -> Value:
    twice, gap = b + b, a - b
    small = gap if gap < b else b
    return sqrt(fma(a, twice if twice > a else a, small * small))
