"""Student's t distribution: twice its tail is I(ν/2, 1/2, x) at x = ν/(ν + t²)."""

from lanewise.frontend.intrinsics import cast, fma, isnan, maximum, minimum, rare
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths.floats import INF, NAN, split_exponent
from lanewise.maths.incomplete_beta import Point, beta_tail, by_shapes, log_density_slope, point_at
from lanewise.maths.stirling import exp_times
from lanewise.maths.tails import PRECISIONS, probability
from lanewise.maths.twofloat import (
    add,
    exact,
    multiply,
    multiply_float,
    normalised,
    reciprocal,
    two_product,
)

# Outside these limits the degrees of freedom no longer change a probability.
_LEAST_FREEDOM, _MOST_FREEDOM = 2.0**-300, 2.0**100
# Below the first |t| the density is constant. Above 2 to the second, the tail is a power of t.
_LEAST_SIZE, _MOST_DOUBLINGS = 2.0**-400, 200.0


def stdtr(df: Value, t: Value) -> Value:
    """The incomplete beta function, with both x and 1 − x in two floats.

    Worst error: float32 0.55 ULP at (993.57245, -1.5754279);
    float64 4.21 ULP at (4.226459946427804, -4.114955084580178).
    """
    if rare(~((df > 0) & (abs(t) < INF))):
        return cast(t > 0, t.dtype) if df > 0 and not isnan(t) else cast(NAN, t.dtype)
    half = 0.5 * probability(beta_tail(_point(df, t), PRECISIONS[t.dtype]), True)
    return cast(half if t < 0 else 1.0 - half, t.dtype)


def _freedom(df: Value) -> Value:
    return minimum(maximum(cast(df, FLOAT64), _LEAST_FREEDOM), _MOST_FREEDOM)


def _size(t: Value) -> Value:
    return maximum(abs(cast(t, FLOAT64)), _LEAST_SIZE)


def _point(df: Value, t: Value) -> Point:
    freedom, size, doublings = _freedom(df), _size(t), cast(0.0, FLOAT64)
    if rare(size > 2.0**_MOST_DOUBLINGS):
        significand, exponent = split_exponent(size)
        size, doublings = significand * 2.0**_MOST_DOUBLINGS, 2.0 * (_MOST_DOUBLINGS - exponent)
    square = two_product(size, size)
    inverse = reciprocal(normalised(add(square, exact(freedom))))
    x, y = normalised(multiply_float(inverse, freedom)), normalised(multiply(inverse, square))
    return point_at(0.5 * freedom, cast(0.5, FLOAT64), x, y, doublings)


def stdtr_slope(orders: tuple[int, int], df: Value, t: Value) -> Value:
    """A derivative of `stdtr`, of these orders by ν and by t, and of the second at most."""
    if rare(~((df > 0) & (abs(t) < INF))):
        return cast(0.0 if df > 0 and not isnan(t) else NAN, t.dtype)
    by_df, by_t = orders
    point, freedom, size = _point(df, t), _freedom(df), _size(t)
    # This is x^a·y^b/B(a, b), the derivative of I by the logit of x, which is log(ν/t²).
    height = exp_times(point.log, exact(point.root * (0.5 * freedom / (freedom + 1.0))))
    gap = point.gap if point.is_lower else -point.gap
    log_slope = log_density_slope(point, True)
    # This is the sign of t, but keeps a derivative that is odd in t proportional to a tiny one.
    sign = cast(t, FLOAT64) / size
    if by_t == 0:
        partial = by_shapes(point, by_df, 0, PRECISIONS[FLOAT64])
        if by_df == 1:
            slope = -sign * fma(0.25, partial, 0.5 * height / freedom)
        else:
            rest = 0.5 * height / freedom * (log_slope + (gap - 1.0) / freedom)
            slope = -sign * fma(0.125, partial, rest)
    elif by_df:
        slope = height / size * fma(0.5, log_slope, gap / freedom)
    elif by_t == 2:
        y = point.far.x if point.is_lower else point.near.x
        slope = height / size * (freedom + 1.0) * (y / size) * -sign
    else:
        slope = height / size
    return cast(slope, t.dtype)
