"""x·log(x/y) and its relatives, which keep their digits where x is near y.

The quotient is never formed. Instead y is scaled by a power of two to within √2 of x, and then
log(x/y) = e·ln 2 + 2s + s³·series(s²), where s = (x − y)/(x + y) has an exact numerator.
"""

import math
from typing import NamedTuple

from lanewise.frontend.intrinsics import (
    cast,
    fma,
    from_bits,
    isnan,
    maximum,
    minimum,
    rare,
    to_bits,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths.coefficients.exponential import EXPONENTIAL
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.floats import (
    FORMATS,
    INF,
    NAN,
    constant_bits,
    split_any_exponent,
    split_exponent,
)
from lanewise.maths.polynomial import shallow_horner


class _Quotient(NamedTuple):
    doublings: Value  # e
    scaled: Value  # y·2^e
    s: Value
    tail: Value  # s³·series(s²)


def _quotient(x: Value, y: Value) -> _Quotient:
    """For positive x and y, well within the normal range."""
    # Subtracting the bits of floats divides them, and gets the quotient's exponent right.
    offset = to_bits(y) - to_bits(x * math.sqrt(0.5))
    scaled = from_bits(to_bits(y) - (offset & (-1 << FORMATS[x.dtype].fraction_bits)))
    _, halvings = split_exponent(from_bits(offset + constant_bits(1.0, x.dtype)))
    s = (x - scaled) / (x + scaled)
    series = shallow_horner(s * s, LOGARITHM[x.dtype].long_series)
    return _Quotient(-halvings, scaled, s, s * (s * s) * series)


def _is_usual(x: Value, y: Value) -> Value:
    """Whether both are so far from the ends of the range that their quotient is a normal number."""
    limit = 2.0 ** (FORMATS[x.dtype].bias // 2 - 1)
    return (x > 1 / limit) & (y > 1 / limit) & (x < limit) & (y < limit)


def _is_regular(x: Value, y: Value) -> Value:
    return (minimum(x, y) > 0) & (maximum(x, y) < INF)


def _any_quotient(x: Value, y: Value) -> tuple[Value, _Quotient]:
    """The significand of x, and a quotient scaled to that, for any positive and finite x and y."""
    (top, top_exponent), (bottom, bottom_exponent) = split_any_exponent(x), split_any_exponent(y)
    doublings, scaled, s, tail = _quotient(top, bottom)
    return top, _Quotient(doublings + (top_exponent - bottom_exponent), scaled, s, tail)


def _log(quotient: _Quotient) -> Value:
    high, low = EXPONENTIAL[quotient.s.dtype].ln2
    small = fma(quotient.s, 2.0, fma(quotient.doublings, low, quotient.tail))
    return fma(quotient.doublings, high, small)


def log_ratio(x: Value, y: Value) -> Value:
    """log(x/y), even where the quotient would overflow or underflow."""
    if rare(~_is_usual(x, y)):
        if _is_regular(x, y):
            return _log(_any_quotient(x, y)[1])
        is_defined = (minimum(x, y) >= 0) & (x != y)
        return where(is_defined, where(x > y, INF, cast(-INF, x.dtype)), NAN)
    return _log(_quotient(x, y))


def _outside(x: Value, y: Value) -> Value:
    """Both functions are infinite outside their domain."""
    return where(isnan(x) | isnan(y), NAN, cast(INF, x.dtype))


def rel_entr(x: Value, y: Value) -> Value:
    """x·log(x/y), 0 where x is 0, and infinite outside the domain.

    Worst error: float32 2.33 ULP at (0.3946279, 0.29877633);
    float64 2.35 ULP at (2.8555456524883294e-210, 2.203614820970193e-210).
    """
    if (x == 0) & (y >= 0):
        return cast(0.0, x.dtype)
    if rare(~_is_usual(x, y)):
        return x * log_ratio(x, y) if minimum(x, y) > 0 else _outside(x, y)
    return x * _log(_quotient(x, y))


def kl_div(x: Value, y: Value) -> Value:
    """x·log(x/y) − x + y, in which 2s·x − (x − y) is s·(x − y) and so nothing cancels.

    Worst error: float32 2.47 ULP at (1.2258643, 0.4279601);
    float64 2.91 ULP at (0.6212329650299411, 1.7644167130391977).
    """
    if (x == 0) & (y >= 0):
        return y
    if rare(~_is_usual(x, y)):
        return _unusual_divergence(x, y)
    return _divergence(x, y, _quotient(x, y))


def _divergence(x: Value, y: Value, quotient: _Quotient) -> Value:
    doublings, scaled, s, tail = quotient
    high, low = EXPONENTIAL[x.dtype].ln2
    near = fma(s, x - scaled, x * fma(doublings, low, tail))
    return fma(x, doublings * high, y - scaled) + near


def _unusual_divergence(x: Value, y: Value) -> Value:
    if ~_is_regular(x, y):
        return cast(NAN, x.dtype) if minimum(x, y) > 0 else _outside(x, y)
    top, quotient = _any_quotient(x, y)
    if abs(quotient.doublings) > FORMATS[x.dtype].fraction_bits:
        return fma(x, _log(quotient) - 1.0, y)
    unit = x / top
    return _divergence(top, y / unit, quotient) * unit
