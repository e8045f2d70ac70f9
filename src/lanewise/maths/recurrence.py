"""Three-term recurrences in extra precision, for the orthogonal polynomials.

A recurrence magnifies its rounding errors by up to the square of the degree. So a float32 result is
worked out in float64, and a float64 one in two floats.
"""

from collections.abc import Callable
from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, isfinite, rare, trunc, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths.floats import INF, NAN
from lanewise.maths.twofloat import (
    TwoFloat,
    add,
    fast_two_sum,
    multiply,
    multiply_float,
    two_product,
    two_sum,
)

# This keeps the work for one element within some milliseconds.
HIGHEST_DEGREE = 2.0**20
# Beyond this degree, float32 needs two floats too, and they must be renormalised at each step.
HIGHEST_USUAL_DEGREE = 512.0
# A value beyond the first is multiplied by the inverse square of the second.
_RESCALED_FROM, _RESCALING_ROOT = 2.0**700, 2.0**128
# A step's product exceeds its result by less than the square of this.
_HEADROOM_ROOT = 2.0**32

# The sum of one or two float64 parts.
Number = tuple[Value, ...]


class Step(NamedTuple):
    """p[k + 1] = ((slope·x + offset)·p[k] − weight·p[k − 1])/divisor. None leaves a term out."""

    slope: Value | float
    offset: Value | None = None
    weight: Value | None = None
    divisor: Value | None = None


class Family(NamedTuple):
    step: Callable[[Value], Step]
    before: tuple[float, float] = (0.0, 0.0)  # p[−1] is before[0] + before[1]·x, and p[0] is 1.
    shifted: bool = False  # Whether 2x − 1 takes the place of x.
    falls: bool = False  # Whether the leading coefficient has the sign of (−1)ⁿ.


def derivative(family: Family, order: int, x: Value, n: Value) -> Value:
    """The polynomial of degree trunc(n), or its derivative of some order."""
    degree = whole_degree(n)
    is_usual = degree <= HIGHEST_USUAL_DEGREE
    parts = 2 if x.dtype is FLOAT64 else 1
    value = _climb(family, order, argument(family, x, parts), where(is_usual, degree, 0.0), parts)
    if rare(~(is_usual & isfinite(value))):
        value = _climb_carefully(family, order, argument(family, x, 2), degree)
        value = or_overflow(family, value, x, degree - order)
    return within_domain(cast(value * 2.0**order if family.shifted else value, x.dtype), n)


def whole_degree(n: Value) -> Value:
    """The degree as a float64, or 0 where `within_domain` decides the result."""
    return cast(where((n > 0) & (n < HIGHEST_DEGREE + 1), trunc(n), 0.0), FLOAT64)


def within_domain(value: Value, n: Value) -> Value:
    return where(n < HIGHEST_DEGREE + 1, where(n > -1.0, value, 0.0), NAN)


def or_overflow(family: Family, value: Value, x: Value, degree: Value) -> Value:
    """Replaces the NaN of an overflow, at an x beyond all zeros, by the leading term's infinity."""
    is_negative = (x > 0 if family.falls else x < 0) & (trunc(0.5 * degree) != 0.5 * degree)
    return where((value == value) | (x != x), value, where(is_negative, -INF, INF))


def argument(family: Family, x: Value, parts: int) -> Number:
    wide = cast(x, FLOAT64)
    if not family.shifted:
        return (wide,)
    return tuple(two_sum(-1.0, wide + wide)) if parts == 2 else (fma(wide, 2.0, -1.0),)


def number(x: Value | float, parts: int) -> Number:
    return (cast(x, FLOAT64), cast(0.0, FLOAT64))[:parts]


def scaled(a: Number, power_of_two: Value | float) -> Number:
    return tuple([part * power_of_two for part in a])


def rounded(a: Number) -> Value:
    return a[0] + a[1] if len(a) == 2 else a[0]


def renormalised(a: Number) -> Number:
    return tuple(fast_two_sum(*a)) if len(a) == 2 else a


def multiply_add(a: Number, b: Number, c: Number) -> Number:
    """a·b + c, in as many parts as b has."""
    if len(b) == 1:
        return (fma(a[0], b[0], c[0]),)
    product = TwoFloat(*_product(a, b))
    if len(c) == 2:
        return tuple(add(product, TwoFloat(*c)))
    high, low = two_sum(product.high, c[0])
    return high, low + product.low


def _product(a: Number, b: Number) -> Number:
    if len(b) == 1:
        return (a[0] * b[0],)
    if len(a) == 1:
        return tuple(multiply_float(TwoFloat(*b), a[0]))
    return tuple(multiply(TwoFloat(*a), TwoFloat(*b)))


def _quotient(a: Number, divisor: Value) -> Number:
    """Its one division is shared by all lanes, since the divisor depends on the step alone."""
    inverse = 1.0 / divisor
    high = a[0] * inverse
    return (high,) if len(a) == 1 else (high, (fma(-high, divisor, a[0]) + a[1]) * inverse)


def _multiplier(step: Step, x: Number, parts: int) -> Number:
    """slope·x + offset. A slope that is a Python number is a power of two."""
    if step.divisor is None:
        return scaled(x, step.slope)
    if step.offset is None:
        return tuple(two_product(x[0], step.slope))[:parts]
    return tuple(two_sum(step.offset, step.slope * x[0]))[:parts]


def _next(step: Step, x: Number, now: list[Number], before: list[Number]) -> list[Number]:
    """One step for each order of derivative, by Leibniz's rule."""
    multiplier = _multiplier(step, x, len(now[0]))

    def of_order(order: int) -> Number:
        if step.weight is None:
            rest = scaled(before[order], -1.0)
        else:
            rest = _product((-step.weight,), before[order])
        if order:
            rest = multiply_add(number(order * step.slope, 1), now[order - 1], rest)
        total = multiply_add(multiplier, now[order], rest)
        return total if step.divisor is None else _quotient(total, step.divisor)

    return [of_order(order) for order in range(len(now))]


def _start(family: Family, order: int, x: Number, parts: int) -> tuple[list[Number], list[Number]]:
    """p[0] and p[−1], each with its derivatives."""
    constant, slope = family.before
    zeros = [number(0.0, parts) for _ in range(order)]
    before = (x + number(0.0, 1))[:parts] if slope else number(constant, parts)
    return [number(1.0, parts), *zeros], [before, number(slope, parts), *zeros][: order + 1]


def _climb(family: Family, order: int, x: Number, degree: Value, parts: int) -> Value:
    """Runs the recurrence two steps at a time, which halves the loop's own work."""
    even, before = _start(family, order, x, parts)
    odd = _next(family.step(cast(0.0, FLOAT64)), x, even, before)
    is_odd = trunc(0.5 * degree) != 0.5 * degree
    k, value = cast(1.0, FLOAT64), rounded(odd[order] if is_odd else even[order])
    while k < degree:
        even = _next(family.step(k), x, odd, even)
        odd = _next(family.step(k + 1.0), x, even, odd)
        k, value = k + 2.0, where(is_odd, rounded(odd[order]), rounded(even[order]))
    return value


def _climb_carefully(family: Family, order: int, x: Number, degree: Value) -> Value:
    """Runs the recurrence in two floats, with its values divided by `root` squared."""
    root = where(abs(x[0]) > 1.0, _HEADROOM_ROOT, cast(1.0, FLOAT64))
    now, before = [_rescaled(each, 1.0 / (root * root)) for each in _start(family, order, x, 2)]
    k = cast(0.0, FLOAT64)
    while k < degree:
        following = _next(family.step(k), x, now, before)
        is_large = abs(following[order][0]) > _RESCALED_FROM
        factor = where(is_large, _RESCALING_ROOT**-2, cast(1.0, FLOAT64))
        now, before = _rescaled(following, factor), _rescaled(now, factor)
        k, root = k + 1.0, where(is_large, root * _RESCALING_ROOT, root)
    value = rounded(now[order])
    return where((value == 0) | (degree < order), 0.0, value * root * root)


def _rescaled(values: list[Number], factor: Value) -> list[Number]:
    return [renormalised(scaled(value, factor)) for value in values]
