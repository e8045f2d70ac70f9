"""The regularised incomplete gamma functions and their derivatives, by the steps of `tails.py`."""

from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, maximum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths import jets
from lanewise.maths.exponential import exp
from lanewise.maths.floats import INF, NAN
from lanewise.maths.jets import Jet
from lanewise.maths.stirling import (
    digamma_excess,
    exp_times,
    remainder,
    small_log_factorial,
    trigamma_excess,
)
from lanewise.maths.tails import (
    CENTRAL_DEVIATIONS,
    LARGE_SHAPE,
    PRECISIONS,
    Precision,
    Tail,
    at_the_origin,
    continued_fraction,
    power,
    power_series,
    probability,
    quadrature,
)
from lanewise.maths.twofloat import (
    TwoFloat,
    add,
    exact,
    fast_two_fma,
    multiply_float,
    negated,
    rounded,
    two_sum,
)


class _Lead(NamedTuple):
    """With c = max(a, 1): x^a·e^−x/Γ(1 + a) = e^log/√c."""

    log: TwoFloat
    log_ratio: TwoFloat  # log(x/c)


def gammainc(a: Value, x: Value) -> Value:
    """P(a, x): x^a·e^−x/Γ(a) in two floats, times a series, a continued fraction or a quadrature.

    Worst error: float32 0.57 ULP at (698.7447, 695.8203);
    float64 5.41 ULP at (1043.6156401802552, 1040.5242152106437).
    """
    return _either(a, x, True)


def gammaincc(a: Value, x: Value) -> Value:
    """Q(a, x) = 1 − P(a, x), by the same method, which keeps the digits of both.

    Worst error: float32 0.58 ULP at (0.12509792, 1.0011462);
    float64 13.12 ULP at (4.023298250739948e-09, 0.9802959177642421).
    """
    return _either(a, x, False)


def _is_regular(a: Value, x: Value) -> Value:
    return (a >= 0) & (a < INF) & (x > 0) & (x < INF)


def _has_limit(a: Value, x: Value) -> Value:
    """Whether the functions are defined at a point that is not regular."""
    return (a >= 0) & (x >= 0) & (a != x)


def _either(a: Value, x: Value, is_lower: bool) -> Value:
    if rare(~_is_regular(a, x)):
        return where(_has_limit(a, x), cast((x > a) == is_lower, x.dtype), NAN)
    tail = gamma_tail(cast(a, FLOAT64), cast(x, FLOAT64), PRECISIONS[x.dtype])
    return cast(probability(tail, is_lower), x.dtype)


def _lead(a: Value, x: Value) -> _Lead:
    log_ratio, exponent = power(a, exact(x), two_sum(x, -a))
    return _Lead(add(exponent, negated(remainder(a))), log_ratio)


def _is_lower(a: Value, x: Value) -> Value:
    return x <= maximum(a, 1.0)


def _series_log(a: Value, lead: _Lead) -> TwoFloat:
    """log(x^a/Γ(1 + a)) for a < 1, with an error that is proportional to a."""
    return add(multiply_float(lead.log_ratio, a), exact(-small_log_factorial(a)))


def gamma_tail(a: Value, x: Value, precision: Precision) -> Tail:
    """The tail on x's side of max(a, 1), for finite a ≥ 0 and x > 0."""
    lead, is_lower = _lead(a, x), _is_lower(a, x)
    if is_lower and a < 1.0:
        factor = fast_two_fma(a, power_series((a,), 0.0, (x,), precision)[0], 1.0)
        return Tail(_series_log(a, lead), factor, is_lower, a * exp(-x) / factor.high)
    (ratio,) = _ratio((a,), x, precision)
    return Tail(lead.log, exact(ratio / sqrt(maximum(a, 1.0))), is_lower, a / ratio)


def _ratio(a: Jet, x: Value, precision: Precision) -> Jet:
    """The tail over x^a·e^−x/Γ(1 + a).

    Below, it is 1 + x/(g + 1 + x/(g + 2 + 2x/(g + 3 + …))), where g = |a − x|. Above, it is
    Legendre's a/(g + 1 + (a − 1)/(g + 3 + 2(a − 2)/(g + 5 + …))). One loop does both.
    """
    is_lower = _is_lower(a[0], x)
    upper = cast(~is_lower, FLOAT64)
    side = fma(upper, -2.0, 1.0)
    gap = jets.multiply(jets.add(a, -x), side)
    if a[0] >= LARGE_SHAPE and gap[0] * gap[0] < CENTRAL_DEVIATIONS**2 * a[0]:
        powers = ((jets.add(a, -1.0), -side),)
        area = quadrature(1.0 / sqrt(a[0]), jets.add(gap, -side), powers, precision)
        return jets.multiply(a, area)
    first = jets.add(gap, 1.0)
    top = jets.fma(a, upper, x if is_lower else 0.0)

    def terms(k: Value) -> tuple[Jet, Jet]:
        return jets.multiply(jets.fma(upper, -k, top), k), jets.fma(1.0 + upper, k, first)

    return jets.fma(top, continued_fraction(first, terms, precision), 1.0 - upper)


def gammainc_slope(orders: tuple[int, int], a: Value, x: Value) -> Value:
    """A derivative of P(a, x), of these orders by a and by x, and of the second at most."""
    by_a, by_x = orders
    shape, place = cast(a, FLOAT64), cast(x, FLOAT64)
    if rare(~_is_regular(a, x)):
        limit = at_the_origin(shape, by_a, 0, by_x, (1.0, 0.0, -1.0, 1.0)) if x == 0 else 0.0
        return cast(where(_has_limit(a, x), limit, NAN), x.dtype)
    if by_x == 0:
        return cast(_by_shape(by_a, shape, place, PRECISIONS[x.dtype]), x.dtype)
    lead, size = _lead(shape, place), maximum(shape, 1.0)
    log = add(lead.log, negated(lead.log_ratio))
    # The density is this times the shape.
    height = exp_times(log, exact(1.0 / size / sqrt(size)))
    if by_a:
        slope = height * fma(shape, rounded(lead.log_ratio) - digamma_excess(shape), 1.0)
    elif by_x == 2:
        slope = height * shape * ((shape - 1.0) - place) / place
    else:
        slope = height * shape
    return cast(0.0 if height == 0 else slope, x.dtype)


def _by_shape(order: int, a: Value, x: Value, precision: Precision) -> Value:
    lead, size = _lead(a, x), maximum(a, 1.0)
    shape = jets.variable(a, *(1.0,) * order)
    if _is_lower(a, x) and a < 1.0:
        factor = jets.fma(shape, power_series(shape, 0.0, (x,), precision), 1.0)
        log = _series_log(a, lead)
    else:
        factor, log = _ratio(shape, x, precision), lead.log
    slope = rounded(lead.log_ratio) - digamma_excess(a)
    logs = (0.0, slope) if order == 1 else (0.0, slope, slope, -1.0 / size - trigamma_excess(a))
    relative = jets.multiply(jets.exp(logs, 1.0 / sqrt(size)), factor)[-1]
    return exp_times(log, exact(relative if _is_lower(a, x) else -relative))
