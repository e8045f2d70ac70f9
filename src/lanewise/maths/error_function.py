"""The error function, its complement and its inverse, and the normal distribution function."""

from lanewise.frontend.intrinsics import cast, copysign, fma, minimum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.error_function import ERF, ERFC, ERFINV, NORMAL_TAIL, Tail
from lanewise.maths.exponential_core import exp_reduced, reduce
from lanewise.maths.floats import FORMATS, INF, NAN, exact_power_of_two
from lanewise.maths.logarithm_core import log_of
from lanewise.maths.polynomial import shallow_horner
from lanewise.maths.twofloat import (
    TwoFloat,
    fast_two_fma,
    multiply,
    reciprocal,
    two_product,
)


def erf(x: Value) -> Value:
    """erf(x): an odd polynomial up to 1, and 1 less the fourth power of a polynomial beyond.

    Worst error: float32 1.32 ULP at 1.0091308; float64 1.36 ULP at 1.0155979322309296.

    The fourth root of erfc is smooth enough for a short polynomial, so no exponential is needed.
    """
    table = ERF[x.dtype]
    size = minimum(abs(x), table.limit)
    if size < 1.0:
        result = fma(size, shallow_horner(size * size, table.near), size)
    else:
        root = shallow_horner(size - 1.0, table.far)
        square = root * root
        result = fma(-square, square, 1.0)
    return copysign(result, x)


def erfc(x: Value) -> Value:
    """1 − erf(x): exp(−x²), with x² exact, times a polynomial in 1/(|x| + shift).

    Worst error: float32 1.39 ULP at 6.633613; float64 2.32 ULP at 6.787203572698995e-05.
    """
    tail = _gaussian_tail(abs(x), ERFC[x.dtype])
    return 2.0 - tail if x < 0 else tail


def ndtr(x: Value) -> Value:
    """erfc(−x/√2)/2, by erfc's method with a polynomial of its own, so that x is never rounded.

    Worst error: float32 1.61 ULP at -12.296956; float64 1.98 ULP at -0.012043239797957128.
    """
    tail = _gaussian_tail(abs(x), NORMAL_TAIL[x.dtype])
    return 1.0 - tail if x > 0 else tail


def erfinv(x: Value) -> Value:
    """The inverse of erf, by Giles's method: polynomials in w = −log(1 − x²), and in √w near ±1.

    Worst error: float32 1.55 ULP at 0.9999033; float64 2.08 ULP at 0.9999999756724404.
    """
    table = ERFINV[x.dtype]
    size = abs(x)
    log = log_of(fma(-size, size, 1.0))
    if rare(~(size < table.split)):
        result = _far_erfinv(size, -log.high - log.low)
    else:
        distance = (-log.high - table.centre) - log.low
        result = fma(size, shallow_horner(distance, table.near), size)
    return copysign(result, x)


def _gaussian_tail(size: Value, table: Tail) -> Value:
    """The tail that the table describes, for size ≥ 0, with every factor in two floats."""
    x = minimum(size, table.limit)
    exponent = two_product(x * -table.rate, x)
    reduction = reduce(exponent.high, exponent.low)
    gaussian = exp_reduced(reduction)
    ratio = tail_ratio(x, table)
    product = fma(
        ratio.high, gaussian.high, fma(ratio.high, gaussian.low, ratio.low * gaussian.high)
    )
    # 2^n may be subnormal, so it is applied in two steps, of which only the second can round.
    headroom = 2 * FORMATS[x.dtype].fraction_bits
    return product * exact_power_of_two(reduction.n + headroom) * 2.0**-headroom


def tail_ratio(x: Value, table: Tail) -> TwoFloat:
    """The tail divided by its Gaussian, which falls like 1/x."""
    shifted = x + table.shift
    # The shift has so few bits that it is subtracted exactly, even from a much larger sum.
    inverse = reciprocal(TwoFloat(shifted, x - (shifted - table.shift)))
    distance = (inverse.high - table.centre) + inverse.low
    high, low = fast_two_fma(distance, shallow_horner(distance, table.slope), table.level[0])
    return multiply(inverse, TwoFloat(high, low + table.level[1]))


def _far_erfinv(size: Value, w: Value) -> Value:
    """erfinv for a size beyond the split, or NaN."""
    table = ERFINV[size.dtype]
    if size < 1.0:
        root = sqrt(w)
        return root + shallow_horner(root - table.far_centre, table.far)
    return where(size == 1.0, cast(INF, size.dtype), NAN)
