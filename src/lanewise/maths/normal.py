"""The far tails of the normal distribution: erfcx, log_ndtr, ndtri and erfcinv."""

import math

from lanewise.frontend.intrinsics import cast, copysign, fma, minimum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.asymptotic import evaluate, times_exp
from lanewise.maths.coefficients.error_function import ERFC, ERFINV, NORMAL_TAIL
from lanewise.maths.coefficients.normal import QUANTILE
from lanewise.maths.error_function import tail_ratio
from lanewise.maths.floats import INF, NAN
from lanewise.maths.logarithm_core import log_of, log_of_any, log_of_sum
from lanewise.maths.polynomial import horner, shallow_horner
from lanewise.maths.twofloat import fast_two_sum, rounded, two_product

# The asymptotic series of x·erfcx(x) in 1/x², as far as it matters beyond erfc's own range.
_SERIES = {
    dtype: [math.prod(0.5 - j for j in range(1, k + 1)) / math.sqrt(math.pi) for k in range(terms)]
    for dtype, terms in ((FLOAT32, 4), (FLOAT64, 7))
}
# From here on, the logarithm of the tail's ratio is lost beside x²/2.
_RATIO_NEGLIGIBLE = 2.0**40


def erfcx(x: Value) -> Value:
    """exp(x²)·erfc(x): erfc's own polynomial, and the asymptotic series beyond its range.

    Worst error: float32 2.60 ULP at -0.51390266; float64 2.29 ULP at -0.0010849601647690754.

    For x < 0 it is 2·exp(x²) − erfcx(−x), with x² exact.
    """
    table = ERFC[x.dtype]
    if x > table.limit:
        return horner(1.0 / (x * x), _SERIES[x.dtype]) / x
    size = minimum(abs(x), table.limit)
    ratio = rounded(tail_ratio(size, table))
    if x < 0:
        # Lanes that do not take this branch are kept off the exponential's rare path.
        size = where(x < 0, size, 0.0)
        square = two_product(size, size)
        return times_exp(cast(2.0, x.dtype), square.high, square.low) - ratio
    return ratio


def log_ndtr(x: Value) -> Value:
    """log(ratio) − x²/2 for x < 0, and log(1 − ratio·exp(−x²/2)) otherwise, with ndtr's ratio.

    Worst error: float32 3.38 ULP at 0.7753838; float64 2.81 ULP at -180.9319540966708.

    Beyond its range, the ratio's polynomial loses accuracy more slowly than x² grows.
    """
    size = minimum(abs(x), _RATIO_NEGLIGIBLE)
    ratio = tail_ratio(size, NORMAL_TAIL[x.dtype])
    if x > 0:
        size = where(x > 0, minimum(size, NORMAL_TAIL[x.dtype].limit), 0.0)
        exponent = two_product(-0.5 * size, size)
        argument = fast_two_sum(1.0, -times_exp(rounded(ratio), exponent.high, exponent.low))
    else:
        argument = ratio
    negative_part = where(x > 0, 0.0, x)
    return fma(-0.5 * negative_part, negative_part, rounded(log_of_sum(argument)))


def ndtri(p: Value) -> Value:
    """The inverse of ndtr, by erfinv's method, and a polynomial in log(−log p) in the far tails.

    Worst error: float32 2.99 ULP at 0.00024225815; float64 2.19 ULP at 0.9999999999999979.
    """
    table = QUANTILE[p.dtype]
    tail = where(p < 0.5, p, 1.0 - p)
    if rare(tail < table.split):
        return copysign(_far_quantile(tail), p - 0.5)
    log = log_of(fma(-4.0 * tail, tail, 4.0 * tail))
    centre, coefficients = table.near
    factor = shallow_horner((-log.high - centre) - log.low, coefficients)
    distance = fast_two_sum(-0.5, p)
    return fma(distance.high, factor, distance.low * factor)


def erfcinv(y: Value) -> Value:
    """The inverse of erfc: erfinv's polynomial with 1 − y in two floats, and ndtri's in the tails.

    Worst error: float32 2.29 ULP at 4.1965873e-08; float64 1.82 ULP at 2.911784020120602e-08.
    """
    table = ERFINV[y.dtype]
    tail = where(y < 1.0, y, 2.0 - y)
    if rare(~(tail > 1 - table.split)):
        half = math.log(2) - rounded(log_of_any(tail))
        size = sqrt(half) * evaluate(QUANTILE[y.dtype].far, rounded(log_of(half + half)))
        return copysign(size if tail > 0 else where(tail == 0, cast(INF, y.dtype), NAN), 1.0 - y)
    log = log_of(fma(-tail, tail, tail + tail))
    excess = shallow_horner((-log.high - table.centre) - log.low, table.near)
    high, low = fast_two_sum(1.0, -y)
    return high + fma(high, excess, fma(low, excess, low))


def _far_quantile(tail: Value) -> Value:
    if tail > 0:
        w = -2.0 * rounded(log_of_any(tail))
        return sqrt(w) * evaluate(QUANTILE[tail.dtype].far, rounded(log_of(w)))
    return where(tail == 0, cast(INF, tail.dtype), NAN)
