"""The exponentials, logarithms and powers of a complex number z = x + iy."""

import math
from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    copysign,
    fma,
    isinf,
    isnan,
    make_complex,
    maximum,
    minimum,
    rare,
    rint,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import COMPLEX64, FLOAT32, FLOAT64
from lanewise.maths import exponential, twofloat
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.complex_parts import (
    NORM_RANGES,
    is_finite,
    narrowed,
    needs_rescaling,
    precise_norm,
    rescaling,
)
from lanewise.maths.exponential_core import (
    exp_reduced,
    normal_limit,
    reduce,
    split_exp,
)
from lanewise.maths.floats import FORMATS, INF, exact_power_of_two, nearest_multiple
from lanewise.maths.inverse_trigonometric import atan2
from lanewise.maths.logarithm_core import log_of_sum
from lanewise.maths.representation import times_power_of_two
from lanewise.maths.trigonometric import sincos
from lanewise.maths.twofloat import TwoFloat, fast_two_sum, rounded, two_product, two_sum

# At this many times `normal_limit`, e^x overflows even beside the smallest subnormal factor.
SATURATION = 2.5
# Up to here cos y − 1 is large enough, beside expm1's modulus, to be subtracted as it stands.
COSINE_NEAR_ONE = 0.75
# Within this many ULP of 1, two floats hold too few bits of a norm's distance from 1.
NORM_NEAR_ONE = 32
# Above this x, 1 + x is rounded, so log1p expands its square instead.
EXACT_SUCCESSOR = -0.5
# pow corrects for a low part of its exponent to first order, which is right only below this.
LINEAR_CORRECTION = 2.0**-26


def exp(z: Value) -> Value:
    """e^x·(cos y + i·sin y). A part stays finite when only e^x overflows.

    Worst error: complex64 2.33 ULP at 1.7253935+0.78244364j;
    complex128 2.25 ULP at 142.37489463416742+24.41264866614754j.
    """
    x, y = z.real, z.imag
    sine, cosine = sincos(y)
    if rare(is_extreme(x, y)):
        return _extreme_exp(x, sine, cosine)
    significand, power, _ = split_exp(x)
    size = significand * power
    return make_complex(size * cosine, size * sine)


def expm1(z: Value) -> Value:
    """(e^x − 1)·cos y + (cos y − 1) + i·e^x·sin y, with cos y − 1 = −sin²y/(1 + cos y) near 0.

    The real part's error is in ULP of the modulus.

    Worst error: complex64 2.14 ULP at -0.45416188+0.83392715j;
    complex128 2.05 ULP at -4.538342154016161+3.9348609966975836j.
    """
    x, y = z.real, z.imag
    sine, cosine = sincos(y)
    if rare(is_extreme(x, y)):
        value = _extreme_exp(x, sine, cosine)
        return make_complex(value.real - 1.0, value.imag)
    reduction = reduce(x)
    size = twofloat.scaled(exp_reduced(reduction), reduction.power)
    versine = where(cosine > COSINE_NEAR_ONE, sine * sine / (1.0 + cosine), 1.0 - cosine)
    real = fma(size.high - 1.0, cosine, fma(size.low, cosine, -versine))
    return make_complex(real, rounded(size) * sine)


def is_extreme(x: Value, y: Value) -> Value:
    """Whether e^x or e^−x is not a normal number, or the angle y is not finite."""
    return ~((abs(x) <= normal_limit(x.dtype)) & (abs(y) < INF))


def times_exp(factor: Value, x: Value, doublings: float = 0.0) -> Value:
    """factor·e^x·2^doublings, for any x beyond `normal_limit`, and a factor of at most 1 in size.

    The power of two is applied in thirds, the first before anything is rounded, so a subnormal
    factor keeps its bits. A zero factor gives zero, even beside an infinite x or a NaN.
    """
    limit = SATURATION * normal_limit(x.dtype)
    reduction = reduce(minimum(maximum(x, -limit), limit))
    third, _ = nearest_multiple(reduction.n, 1 / 3)
    step = exact_power_of_two(third)
    last_step = exact_power_of_two(reduction.n + doublings - 2 * third)
    high, low = twofloat.normalised(exp_reduced(reduction))
    lifted = factor * step
    product = fma(lifted, high, lifted * low) * step * last_step
    return copysign(where(factor == 0, 0.0, product), factor)


def _extreme_exp(x: Value, sine: Value, cosine: Value) -> Value:
    if isinf(x) & isnan(sine):  # An infinity, or a zero, of no known direction.
        return make_complex(where(x > 0, x, 0.0), where(x > 0, sine, 0.0))
    return make_complex(times_exp(cosine, x), times_exp(sine, x))


class Squares(NamedTuple):
    """x² + y² exactly, as four floats from the largest to the smallest."""

    total: Value
    total_low: Value
    larger_low: Value
    smaller_low: Value


def _squares(x: Value, y: Value) -> Squares:
    wide = abs(x) > abs(y)
    a, b = where(wide, x, y), where(wide, y, x)
    larger, smaller = two_product(a, a), two_product(b, b)
    total = fast_two_sum(larger.high, smaller.high)
    return Squares(total.high, total.low, larger.low, smaller.low)


def _as_two_floats(squares: Squares) -> TwoFloat:
    return TwoFloat(squares.total, squares.total_low + (squares.larger_low + squares.smaller_low))


def _sum_with(squares: Squares, term: Value | float) -> Value:
    """x² + y² + term. In this order, each addition is exact if what follows it cancels."""
    high, low = fast_two_sum(squares.total + term, squares.total_low)
    return high + squares.larger_low + low + squares.smaller_low


def _half_log(squared: TwoFloat, excess: Value) -> TwoFloat:
    """log(squared)/2, where `excess` is squared − 1 to its last bits."""
    high, low = log_of_sum(squared)
    if abs(excess) < NORM_NEAR_ONE * FORMATS[excess.dtype].epsilon:
        high, low = excess, -0.5 * excess * excess
    return TwoFloat(0.5 * high, 0.5 * low)


def _rescaled_log_modulus(x: Value, y: Value, squared: Value) -> TwoFloat:
    """log|x + iy| where the norm is out of range."""
    zero, factors = cast(0.0, x.dtype), NORM_RANGES[x.dtype]
    if isinf(x) | isinf(y):
        return TwoFloat(zero + INF, zero)
    if (x == 0) & (y == 0):
        return TwoFloat(zero - INF, zero)
    factor = rescaling(squared)
    up, down = (math.frexp(power)[1] - 1 for power in (factors.up, factors.down))
    doublings = where(squared < 1, zero - 2 * up, -2 * down)
    return twofloat.scaled(log_of_sum(precise_norm(x * factor, y * factor), doublings), 0.5)


def _log_modulus(x: Value, y: Value) -> TwoFloat:
    squares = _squares(x, y)
    if rare(needs_rescaling(squares.total)):
        return _rescaled_log_modulus(x, y, squares.total)
    return _half_log(_as_two_floats(squares), _sum_with(squares, -1.0))


def log(z: Value) -> Value:
    """log(x² + y²)/2 + i·atan2(y, x). The squares are exact, so the unit circle loses nothing.

    Worst error: complex64 2.00 ULP at 1.0000001-1.1913697e-07j;
    complex128 1.85 ULP at 1.0000000000000002+2.0395325389360993e-16j.
    """
    return make_complex(rounded(_log_modulus(z.real, z.imag)), atan2(z.imag, z.real))


def log1p(z: Value) -> Value:
    """log(1 + z), whose norm 1 + 2x + x² + y² is summed without rounding 1 + x.

    Worst error: complex64 1.87 ULP at -7.585157e-07+0.0020628013j;
    complex128 1.49 ULP at -0.49980872602867993+2.5681939882516193e-26j.
    """
    x, y = z.real, z.imag
    angle = atan2(y, 1.0 + x)
    expanded = x > EXACT_SUCCESSOR
    squares = _squares(where(expanded, x, 1.0 + x), y)
    linear = where(expanded, x + x, -1.0)
    squared = twofloat.add(_as_two_floats(squares), two_sum(1.0, linear))
    if rare(needs_rescaling(squared.high)):
        return make_complex(rounded(_rescaled_log_modulus(1.0 + x, y, squared.high)), angle)
    return make_complex(rounded(_half_log(squared, _sum_with(squares, linear))), angle)


def pow(z: Value, w: Value) -> Value:
    """exp(w·log z), and 1 wherever w is 0. The error is in ULP of the modulus.

    complex64 is computed in complex128. There log|z| and the product are held in two floats, but
    the argument of z is not, so the error grows in proportion to |w|. For |w| up to 16:

    Worst error: complex64 0.51 ULP at (-1.0000006-2.0482621e-07j, 0.5000001+1.9363778e-29j);
    complex128 27.42 ULP at (-113.42729382719757+26.55451790394827j,
    -0.09115716467363807+14.857804459470197j).
    """
    if z.dtype is COMPLEX64:
        wide = _power(narrowed(z.real, z.imag, FLOAT64), narrowed(w.real, w.imag, FLOAT64))
        return narrowed(wide.real, wide.imag, FLOAT32)
    return _power(z, w)


def _power(z: Value, w: Value) -> Value:
    c, d = w.real, w.imag
    if (c == 0) & (d == 0):
        return make_complex(cast(1.0, c.dtype), cast(0.0, c.dtype))
    size, angle = twofloat.normalised(_log_modulus(z.real, z.imag)), atan2(z.imag, z.real)
    real = twofloat.add(twofloat.multiply_float(size, c), two_product(angle, -d))
    imag = twofloat.add(twofloat.multiply_float(size, d), two_product(angle, c))
    value = exp(make_complex(real.high, imag.high))
    if is_finite(value) & (abs(real.low) + abs(imag.low) < LINEAR_CORRECTION):
        a, b = value.real, value.imag
        return make_complex(a - fma(b, imag.low, -a * real.low), b + fma(a, imag.low, b * real.low))
    return value


def _in_base(z: Value, factor: tuple[float, ...]) -> Value:
    """log z times a constant in two parts."""
    x, y = z.real, z.imag
    size, angle = _log_modulus(x, y), atan2(y, x)
    real = rounded(twofloat.multiply(size, twofloat.constant(factor, x.dtype)))
    imag = copysign(fma(angle, factor[0], angle * factor[1]), angle)
    return make_complex(where(isinf(size.high), size.high, real), imag)


def log2(z: Value) -> Value:
    """log(z)/ln 2, with the real part in two floats up to the product.

    Worst error: complex64 1.96 ULP at -0.00095835247+1.0000006j;
    complex128 2.00 ULP at -8.462096439362156e-09+0.9999999999999999j.
    """
    return _in_base(z, EXPONENTIAL[z.dtype.part].inverse_ln2)


def log10(z: Value) -> Value:
    """log(z)/ln 10, with the real part in two floats up to the product.

    Worst error: complex64 2.15 ULP at 1.8195065e-06+1.0000001j;
    complex128 2.20 ULP at 0.6000000000000003+0.8j.
    """
    return _in_base(z, LOGARITHM[z.dtype.part].inverse_ln10)


def exp2(z: Value) -> Value:
    """2^x·(cos θ + i·sin θ), with θ = y·ln 2 in two floats. The error is in ULP of the modulus.

    Two floats hold the angle well enough for |y| up to 2^20; beyond, the error grows with it.

    Worst error: complex64 2.29 ULP at 2.6930623+423176.38j;
    complex128 1.80 ULP at -1.4364398661053772+511729.1883065782j.
    """
    x, y = z.real, z.imag
    angle, low = twofloat.multiply_float(twofloat.constant(EXPONENTIAL[x.dtype].ln2, x.dtype), y)
    sine, cosine = sincos(angle)
    if rare(abs(low) > (2.0**-13 if x.dtype is FLOAT32 else LINEAR_CORRECTION)):
        low_sine, low_cosine = sincos(low)
    else:
        low_sine, low_cosine = low, cast(1.0, x.dtype)
    if rare(isinf(x) & isnan(sine)):
        return _extreme_exp(x, sine, cosine)
    limit = SATURATION * FORMATS[x.dtype].bias
    x = minimum(maximum(x, -limit), limit)
    size, n = exponential.exp2(x - rint(x)), rint(x)
    real = size * fma(-sine, low_sine, cosine * low_cosine)
    imag = size * fma(cosine, low_sine, sine * low_cosine)
    return make_complex(times_power_of_two(real, n), where(y == 0, y, times_power_of_two(imag, n)))
