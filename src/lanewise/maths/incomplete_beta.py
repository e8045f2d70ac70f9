"""The regularised incomplete beta function and its derivatives, by the steps of `tails.py`.

Throughout, y = 1 − x and n = a + b. The tail above x is the tail below y with the shapes
exchanged, so each point is first turned to make the lower tail the one that is computed.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, maximum, minimum, rare, signbit, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths import jets
from lanewise.maths.exponential import exp
from lanewise.maths.floats import INF, NAN
from lanewise.maths.jets import Jet
from lanewise.maths.stirling import (
    digamma_excess,
    exp_times,
    log1p_excess,
    log_gamma_rise,
    remainder,
    small_log_factorial,
    trigamma_excess,
)
from lanewise.maths.tails import (
    CENTRAL_DEVIATIONS,
    LARGE_SHAPE,
    PRECISIONS,
    Power,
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
    divided,
    exact,
    fast_two_fma,
    fast_two_sum,
    multiply,
    multiply_float,
    negated,
    rounded,
    scaled,
    two_sum,
)

# Products of numbers below the first are scaled by the second, so that their low parts survive.
_TINY, _LIFT_DOUBLINGS = 2.0**-900, 200.0
# If both shapes are beyond this their sum may overflow, and halving them changes no probability.
_HUGE = 2.0**960


class Side(NamedTuple):
    """One shape, with the distance of the point from its end of the interval."""

    shape: Value
    x: Value
    log: TwoFloat  # log(x·max(n, 1)/max(shape, 1))


class Point(NamedTuple):
    """A point of a beta distribution, where x^a·y^b·Γ(1 + n)/(Γ(1 + a)·Γ(1 + b)) = root·e^log."""

    near: Side
    far: Side
    is_lower: Value  # Whether the near side is that of a and x.
    gap: Value  # n times the distance from the point to the mean, away from the near end.
    log: TwoFloat
    root: Value


def betainc(a: Value, b: Value, x: Value) -> Value:
    """I(a, b, x): x^a·y^b/B in two floats, times a series, a continued fraction or a quadrature.

    Worst error: float32 0.53 ULP at (68.880684, 4.2185724e-11, 0.9831928);
    float64 10.60 ULP at (898.0124113225927, 1589.6111726446522, 0.36024888743537503).
    """
    if rare(~(_has_regular_shapes(a, b) & (x > 0) & (x < 1.0))):
        value = x if (x == 0) | (x == 1.0) else cast(a < b, x.dtype)
        return where(_has_limit(a, b) & (x >= 0) & (x <= 1.0), abs(value), NAN)
    wide = cast(x, FLOAT64)
    point = point_at(cast(a, FLOAT64), cast(b, FLOAT64), exact(wide), fast_two_sum(1.0, -wide))
    return cast(probability(beta_tail(point, PRECISIONS[x.dtype]), True), x.dtype)


def _has_regular_shapes(a: Value, b: Value) -> Value:
    return (a > 0) & (a < INF) & (b > 0) & (b < INF)


def _has_limit(a: Value, b: Value) -> Value:
    return (a >= 0) & (b >= 0) & (maximum(a, b) > 0) & (minimum(a, b) < INF)


def point_at(a: Value, b: Value, x: TwoFloat, y: TwoFloat, doublings: Value | float = 0.0) -> Point:
    """The point x·2^doublings. The doublings must be 0 unless x is negligible beside 1/n."""
    a, b = (0.5 * a, 0.5 * b) if minimum(a, b) > _HUGE else (a, b)
    total = two_sum(a, b)
    size = total if total.high >= 1.0 else exact(cast(1.0, FLOAT64))
    gap = _gap(a, b, x, y)
    of_x, of_y = _power(a, x, size, negated(gap), doublings), _power(b, y, size, gap, 0.0)
    remainders = add(remainder(*total), negated(add(remainder(a), remainder(b))))
    log = add(add(of_x.exponent, of_y.exponent), remainders)
    root = sqrt(size.high / maximum(a, 1.0) / maximum(b, 1.0))
    is_lower = x.high * maximum(b, 1.0) <= y.high * maximum(a, 1.0)
    is_lower = gap.high >= 0 if minimum(a, b) >= 1.0 else is_lower
    sides = Side(a, x.high, of_x.log), Side(b, y.high, of_y.log)
    near, far = sides if is_lower else sides[::-1]
    return Point(near, far, is_lower, gap.high if is_lower else -gap.high, log, root)


def _gap(a: Value, b: Value, x: TwoFloat, y: TwoFloat) -> TwoFloat:
    """a·y − b·x. Beside the mean the high parts cancel, so the low ones are summed exactly."""
    left, right = multiply_float(y, a), multiply_float(x, -b)
    total = add(two_sum(left.high, right.high), two_sum(left.low, right.low))
    return two_sum(total.high, total.low)


def _power(
    shape: Value, x: TwoFloat, size: TwoFloat, gap: TwoFloat, doublings: Value | float
) -> Power:
    if rare(x.high < _TINY):
        x, doublings = scaled(x, 2.0**_LIFT_DOUBLINGS), cast(doublings - _LIFT_DOUBLINGS, FLOAT64)
    return power(shape, multiply(x, size), gap, doublings)


def beta_tail(point: Point, precision: Precision) -> Tail:
    """The tail on the point's near side."""
    a, b, x = point.near.shape, point.far.shape, point.near.x
    if a < 1.0:
        series = fast_two_fma(a, power_series((a,), x, (b * x,), precision)[0], 1.0)
        lift = where(b < _TINY**0.5, 2.0**_LIFT_DOUBLINGS, cast(1.0, FLOAT64))
        share = divided(exact(b * lift), scaled(two_sum(a, b), lift))
        hazard = a * exp(b * (log1p_excess(x / point.far.x) + x / point.far.x) * -1.0) / series.high
        return Tail(_series_log(point), multiply(share, series), point.is_lower, hazard)
    (ratio,) = _ratio((a,), (b,), (point.gap,), point, precision)
    factor = b * (point.root * ratio * (a / (a + b)))
    return Tail(point.log, exact(factor), point.is_lower, 1.0 / ratio)


def _series_log(point: Point) -> TwoFloat:
    """log(x^a·Γ(1 + n)/(Γ(1 + a)·Γ(1 + b))) for a < 1, with an error that is proportional to a."""
    a, b = point.near.shape, point.far.shape
    # This makes log(x·max(n, 1)) into log(x·(1 + n)).
    share = minimum(a + b, 1.0 / (a + b))
    log = add(point.near.log, fast_two_sum(share, log1p_excess(share)))
    return add(multiply_float(log, a), two_sum(log_gamma_rise(1.0 + b, a), -small_log_factorial(a)))


def _ratio(a: Jet, b: Jet, gap: Jet, point: Point, precision: Precision) -> Jet:
    """The tail over x^a·y^b/B(a, b), for a ≥ 1.

    The continued fraction is DiDonato and Morris's, in which only the gap could cancel. Its terms
    are multiplied through by their denominators, each taken as a share of a.
    """
    x, y = point.near.x, point.far.x
    variance = (a[0] + b[0]) * x * y
    if minimum(a[0], b[0]) >= LARGE_SHAPE and gap[0] * gap[0] < CENTRAL_DEVIATIONS**2 * variance:
        powers = (jets.add(a, -1.0), -y), (jets.add(b, -1.0), x)
        return quadrature(1.0 / sqrt(variance), jets.add(gap, x - y), powers, precision)
    inverse = jets.reciprocal(a)
    first, rate, step = jets.add(gap, 1.0), jets.multiply(b, x), jets.multiply(inverse, x)
    mean = jets.fma(rate, inverse, x)

    def share(k: Value) -> Jet:
        return jets.fma(inverse, k, 1.0)

    def terms(k: Value) -> tuple[Jet, Jet]:
        before, below = share(maximum(2.0 * k - 3.0, 0.0)), share(2.0 * k - 1.0)
        above = share(2.0 * k + 1.0)
        falling = jets.multiply(jets.fma(x, -k, rate), k)
        outer = jets.multiply(share(k - 1.0), before, above)
        alpha = jets.multiply(jets.fma(step, k - 1.0, mean), falling, outer)
        left = jets.multiply(jets.fma(falling, inverse, jets.multiply(below, k)), above)
        return alpha, jets.fma(jets.multiply(share(k), below), jets.fma(1.0 + y, k, first), left)

    return jets.multiply(jets.add(inverse, 1.0), continued_fraction(first, terms, precision))


def betainc_slope(orders: tuple[int, int, int], a: Value, b: Value, offset: Value) -> Value:
    """A derivative of I(a, b, x), of these orders by a, b and x, and of the second at most.

    The offset is x itself, or x − 1 with its sign bit set, which keeps the digits of 1 − x.
    """
    dtype = a.dtype
    by_a, by_b, by_x = orders
    a, b, size = cast(a, FLOAT64), cast(b, FLOAT64), abs(cast(offset, FLOAT64))
    if rare(~(_has_regular_shapes(a, b) & (size > 0) & (size < 1.0))):
        if signbit(offset) ^ (size == 1.0):
            end = (-1) ** (by_x + 1) * _at_the_end(b, a, by_b, by_a, by_x)
        else:
            end = _at_the_end(a, b, by_a, by_b, by_x)
        limit = end if _has_regular_shapes(a, b) else 0.0
        return cast(where(_has_limit(a, b) & (size <= 1.0), limit, NAN), dtype)
    point = point_at_offset(a, b, cast(offset, FLOAT64))
    if by_x == 0:
        return cast(by_shapes(point, by_a, by_b, PRECISIONS[dtype]), dtype)
    near, far = point.near, point.far
    total = near.shape + far.shape
    scales = minimum(near.shape, 1.0) * (minimum(far.shape, 1.0) / minimum(total, 1.0))
    log = add(point.log, negated(add(near.log, far.log)))
    density = exp_times(log, exact(scales * point.root * maximum(total, 1.0)))
    if by_x == 2:
        slope = ((point.gap + near.x) - far.x) / (near.x * far.x)
        if near.x < 2.0**-30:
            slope = (near.shape - 1.0) / near.x - (far.shape - 1.0) / far.x
        slope = slope if point.is_lower else -slope
    elif by_a or by_b:
        slope = log_density_slope(point, by_a == 1)
    else:
        return cast(density, dtype)
    return cast(0.0 if density == 0 else density * slope, dtype)


def point_at_offset(a: Value, b: Value, offset: Value) -> Point:
    ends = exact(abs(offset)), fast_two_sum(1.0, -abs(offset))
    x, y = ends[::-1] if signbit(offset) else ends
    return point_at(a, b, x, y)


def _at_the_end(a: Value, b: Value, by_a: int, by_b: int, by_x: int) -> Value:
    return at_the_origin(a, by_a, by_b, by_x, (b, 1.0, b * (1.0 - b), b * (b + 1.0)))


def _log_slope(side: Side, total: Value) -> Value:
    """The derivative of the point's logarithm by the shape of a side."""
    return rounded(side.log) + (digamma_excess(total) - digamma_excess(side.shape))


def _log_curvature(shape: Value, other: Value) -> Value:
    """ψ′(1 + shape + other) − ψ′(1 + shape)."""
    total = shape + other
    rise = other if shape >= 1.0 else maximum(total, 1.0) - 1.0
    leading = rise / maximum(total, 1.0) / maximum(shape, 1.0)
    return (trigamma_excess(total) - trigamma_excess(shape)) - leading


def log_density_slope(point: Point, by_a: bool) -> Value:
    """The derivative of the density's logarithm by a, or by b."""
    own, other = (point.near, point.far) if point.is_lower == by_a else (point.far, point.near)
    total = own.shape + other.shape
    return _log_slope(own, total) + other.shape / total / own.shape


def by_shapes(point: Point, by_a: int, by_b: int, precision: Precision) -> Value:
    """The derivative of I(a, b, x) of these orders by a and by b."""
    near, far = point.near, point.far
    total = near.shape + far.shape
    # Each direction moves one shape: these are 1 where that is the near one, and these the far.
    turned = cast(~point.is_lower, FLOAT64)
    nears = (1.0 - turned,) * by_a + (turned,) * by_b
    fars = (turned,) * by_a + (1.0 - turned,) * by_b
    a, b = jets.variable(near.shape, *nears), jets.variable(far.shape, *fars)
    near_slope, far_slope = _log_slope(near, total), _log_slope(far, total)
    if near.shape < 1.0:
        series = power_series(a, near.x, jets.multiply(b, near.x), precision)
        factor = jets.multiply(_share(b, a), jets.fma(a, series, 1.0))
        odds = near.x / far.x
        log, far_slope = _series_log(point), far_slope + (odds + log1p_excess(odds))
    else:
        gap = jets.variable(point.gap, *[far.x if each == 1.0 else -near.x for each in nears])
        ratio = _ratio(a, b, gap, point, precision)
        factor, log = jets.multiply(_harmonic(a, b), ratio, point.root), point.log
    logs = (0.0, *[near_slope if each == 1.0 else far_slope for each in nears])
    if by_a and by_b:
        logs = (*logs, trigamma_excess(total) + 1.0 / maximum(total, 1.0))
    elif by_a + by_b == 2:
        own, other = (near, far) if nears[0] == 1.0 else (far, near)
        logs = (*logs, _log_curvature(own.shape, other.shape))
    relative = jets.multiply(jets.exp(logs, cast(1.0, FLOAT64)), factor)[-1]
    return exp_times(log, exact(relative if point.is_lower else -relative))


def _share(b: Jet, a: Jet) -> Jet:
    """b/(a + b). Its derivatives are taken from the smaller share, in which they do not cancel."""
    inverse = jets.reciprocal(jets.add(a, b))
    if b[0] < a[0]:
        return jets.multiply(b, inverse)
    return jets.fma(jets.multiply(a, -1.0), inverse, 1.0)


def _harmonic(a: Jet, b: Jet) -> Jet:
    """a·b/(a + b), likewise."""
    small, large = (a, b) if a[0] < b[0] else (b, a)
    return jets.multiply(small, _share(large, small))
