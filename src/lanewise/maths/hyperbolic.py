"""sinh, cosh and tanh from one reduction by ln 2, and their inverses from atanh near 0."""

from lanewise.frontend.intrinsics import (
    bounded_div,
    cast,
    copysign,
    fma,
    from_bits,
    isinf,
    maximum,
    minimum,
    rare,
    sqrt,
    to_bits,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.hyperbolic import AREA, HALVES, TANGENT
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.estimates import half_reciprocal
from lanewise.maths.exponential_core import (
    Reduced,
    exp_reduced,
    normal_limit,
    reduce,
    round_to_power,
    rounded_remainder,
    saturation_limit,
)
from lanewise.maths.floats import INF, NAN, constant_bits, scale, split_exponent
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.twofloat import TwoFloat, fast_two_fma, fast_two_sum, rounded

SATURATED = 34.0  # tanh has long rounded to 1 here, and 1 − tanh is still above 2^-100.
LINEAR = {FLOAT32: 2.0**-12, FLOAT64: 2.0**-26}  # Below this, asinh(x) rounds to x.
LOGARITHMIC = 2.0**60  # Beyond this, x² ± 1 is x², which is about to overflow float32.
ATANH_DIRECT = 0.5  # From here on, 1 − a is exact.
# atanh scales 1 − a into [2·this, 4·this), around 1 + a. That balances the rounding errors of
# their difference over their sum at the two ends.
ATANH_LEAST_SIGNIFICAND = 37 / 64


def sinh(x: Value) -> Value:
    """(S·cosh(r) + C·sinh(r))/2, where |x| = n·ln 2 + r and C, S = 2^n ± 2^-n.

    Worst error: float32 0.75 ULP at 0.3544309; float64 0.89 ULP at 0.34661176954436623.
    """
    a = abs(x)
    if rare(a > normal_limit(x.dtype)):
        return copysign(_half_exp(a), x)
    reduction = reduce(a)
    z, even, odd = _series(reduction)
    # C and S must be exact, so once 2^-n no longer fits beside 2^n it is added apart.
    total = reduction.power + reduction.inverse_power
    kept = total - reduction.power
    difference, dropped = reduction.power - kept, reduction.inverse_power - kept
    high, low = fast_two_fma(total, reduction.r, difference)
    low = fma(total, reduction.correction, low) + fma(dropped, reduction.r, -dropped)
    curve = fma(difference, even, total * odd)
    return copysign(0.5 * (high + fma(z, curve, low)), x)


def cosh(x: Value) -> Value:
    """(2^n·exp(r) + 2^-n·exp(−r))/2, where |x| = n·ln 2 + r, with the first term in two parts.

    Worst error: float32 0.83 ULP at 1.0486696; float64 0.88 ULP at -1.051873024530851.
    """
    a = abs(x)
    if rare(a > normal_limit(x.dtype)):
        return _half_exp(a)
    reduction = reduce(a)
    z, even, odd = _series(reduction)
    high, low = fast_two_fma(reduction.power, reduction.r, reduction.power)
    low = fma(reduction.power, fma(z, even + odd, reduction.correction), low)
    decay = fma(z, even - odd, -rounded_remainder(reduction))  # exp(−r) − 1
    return 0.5 * (high + (fma(reduction.inverse_power, decay, low) + reduction.inverse_power))


def tanh(x: Value) -> Value:
    """b − b·b²/D with b = min(|x|, 1). D is a polynomial below 1, and (exp(2|x|) + 1)/2 beyond.

    The two ranges share the division, and the quotient is below 1/4, so its errors count little.

    Worst error: float32 0.97 ULP at 0.94136477; float64 0.99 ULP at 0.9989934787389694.
    """
    b, quotient, _ = tanh_parts(x)
    return copysign(fma(-b, quotient, b), x)


def tanh_parts(x: Value) -> tuple[Value, Value, Value]:
    """b, b²/D, and the multiple of ln 2 that was taken from 2|x|."""
    table, constants = TANGENT[x.dtype], EXPONENTIAL[x.dtype]
    a = minimum(abs(x), SATURATED)
    b = minimum(abs(x), 1.0)
    z = b * b
    near = horner(z, table.near)
    n, power, _ = round_to_power(a, 2 * constants.inverse_ln2[0])
    r = fma(n, -0.5 * constants.ln2[0], a)
    if x.dtype is FLOAT64:  # ln 2 lies within 0.04 ULP of a float32.
        r = fma(n, -0.5 * constants.ln2[1], r)
    far = fma(power * r, horner(r, table.far), fma(power, 0.5, 0.5))
    divisor = where(near > far, near, far)  # They cross at 1.
    # A quotient below the range of `bounded_div` is too small to change the result.
    return b, bounded_div(z, divisor), n


def _series(reduction: Reduced) -> tuple[Value, Value, Value]:
    """z = r², (cosh(r) − 1)/z and (sinh(r) − r)/z."""
    r = rounded_remainder(reduction)
    table, z = HALVES[r.dtype], r * r
    return z, horner(z, table.even), r * horner(z, table.odd)


def _half_exp(a: Value) -> Value:
    """exp(a)/2, which stays finite a little longer than exp(a)."""
    reduction = reduce(minimum(a, saturation_limit(a.dtype)))
    return scale(rounded(exp_reduced(reduction)), reduction.n - 1.0)


def asinh(x: Value) -> Value:
    """log(|x| + √(x² + 1)), with the root and the sum in two parts.

    Worst error: float32 0.71 ULP at 0.50584894; float64 0.72 ULP at 1.0015513248575867.
    """
    a = abs(x)
    if rare(a > LOGARITHMIC):
        return copysign(_log_of_twice(a), x)
    root = _root_of_square_plus(a, 1.0)
    total = fast_two_sum(root.high, a)
    value = _log(TwoFloat(total.high, total.low + root.low))
    return copysign(where(a < LINEAR[x.dtype], a, value), x)


def acosh(x: Value) -> Value:
    """log(x + √(d² + 2d)) with d = x − 1, and the root and the sum in two parts.

    Worst error: float32 0.61 ULP at 1.0643051; float64 0.63 ULP at 1.0628441085945683.
    """
    if rare(x > LOGARITHMIC):
        return _log_of_twice(x)
    d = maximum(x - 1.0, -1.0)  # Keeps d² + 2d negative for every x below 1.
    root = _root_of_square_plus(d, d + d)
    total = fast_two_sum(x, root.high)
    return _log(TwoFloat(total.high, total.low + root.low))


def atanh(x: Value) -> Value:
    """k·ln(2)/2 + atanh(t), where t = (p − q)/(p + q), p = 1 + |x| and q = 2^k·(1 − |x|) ≈ p.

    Below 1/2, k is 0 and t is |x|. Beyond, p − q is exact and t is small beside the result.

    Worst error: float32 0.90 ULP at 0.71189904; float64 0.92 ULP at 0.7110628255881424.
    """
    a = abs(x)
    if rare(a >= 1.0):
        return x * where(a == 1.0, cast(INF, x.dtype), NAN)
    half_q, exponent = split_exponent(fma(a, -0.5, 0.5), ATANH_LEAST_SIGNIFICAND)
    quotient = bounded_div(fma(half_q, -2.0, 1.0) + a, fma(half_q, 2.0, 1.0) + a)
    direct = a < ATANH_DIRECT
    t, count = where(direct, a, quotient), where(direct, 0.0, exponent)
    high, low = EXPONENTIAL[x.dtype].ln2
    z = t * t
    rest = t + fma(t * z, shallow_horner(z, AREA[x.dtype].wide), count * (-0.5 * low))
    return copysign(fma(count, -0.5 * high, rest), x)


def _root_of_square_plus(b: Value, c: Value | float) -> TwoFloat:
    """√(b² + c). The low part is right to 1/8, and better where the root is near 1."""
    root = sqrt(fma(b, b, c))
    return TwoFloat(root, fma(b, b, fma(-root, root, c)) * half_reciprocal(root))


def _log(w: TwoFloat, doublings: int = 0) -> Value:
    """log(w·2^doublings) = k·ln 2 + 2·atanh(u/2), where w = 2^k·m and u = 2(m − 1)/(m + 1).

    w is at least 1, and its low part is within a few ULPs of its high one. Unlike
    `logarithm_core.log_of_sum`, this mends the quotient's rounding, to leave room for the root's.
    """
    dtype = w.high.dtype
    ln2, ln2_low = EXPONENTIAL[dtype].ln2
    m, count = split_exponent(w.high, LOGARITHM[dtype].least)
    if doublings:
        count = count + doublings
    m_low = w.low * from_bits(constant_bits(1.0, dtype) - (to_bits(w.high) - to_bits(m)))
    f = m - 1.0
    inverse = bounded_div(1.0, fma(m, 0.5, 0.5))
    u = f * inverse
    residual = fma(m_low, inverse, fma(-0.5 * f, u, f - u))
    high = fma(count, ln2, u)
    low = fma(count, ln2_low, fma(count, ln2, -high) + u)
    z = u * u
    return high + fma(u * z, horner(z, AREA[dtype].narrow), fma(residual, inverse, low))


def _log_of_twice(a: Value) -> Value:
    """log(2a) for a large a, quartered first so that the reciprocal of its scale is normal."""
    return where(isinf(a), a, _log(TwoFloat(0.25 * a, cast(0.0, a.dtype)), 3))
