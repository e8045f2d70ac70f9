"""A float's significand, exponent and neighbours, and other exact steps on floats.

The spacing of a dtype is passed as `(epsilon, least, largest)`, since half types are computed in
float32.
"""

from lanewise.frontend.intrinsics import (
    copysign,
    from_bits,
    isinf,
    maximum,
    rare,
    to_bits,
    trunc,
    where,
)
from lanewise.frontend.value import Value
from lanewise.maths.floats import (
    FORMATS,
    INF,
    constant_bits,
    exact_power_of_two,
    scale,
    split_any_exponent,
)
from lanewise.maths.remainders import fmod

Spacing = tuple[float, float, float]


def _is_regular(x: Value) -> Value:
    return (x != 0) & (abs(x) < INF)


def significand(x: Value) -> Value:
    return copysign(0.5 * split_any_exponent(abs(x))[0], x) if _is_regular(x) else x


def exponent(x: Value) -> Value:
    return where(_is_regular(x), split_any_exponent(abs(x))[1] + 1.0, 0.0)


def times_power_of_two(x: Value, n: Value) -> Value:
    """x·2^n with one rounding, where n is a float that holds a whole number."""
    if rare(abs(n) >= FORMATS[x.dtype].bias):
        fraction, own = split_any_exponent(abs(x))
        return copysign(scale(fraction, own + n), x) if _is_regular(x) else x
    return x * exact_power_of_two(n)


def fraction(x: Value) -> Value:
    return copysign(where(isinf(x), 0.0, x - trunc(x)), x)


def unit_in_last_place(spacing: Spacing, x: Value) -> Value:
    epsilon, least, _ = spacing
    binade = from_bits(to_bits(x) & constant_bits(INF, x.dtype))
    return where(x == x, maximum(binade * epsilon, least), x)


def nextafter(spacing: Spacing, a: Value, b: Value) -> Value:
    epsilon, _, largest = spacing
    format, size = FORMATS[a.dtype], abs(a)
    inward = where(a < 0, b > a, b < a) & (a != 0)
    if epsilon == format.epsilon:
        moved = from_bits(to_bits(size) + where(inward, -1, 1))
    else:
        # Below a power of two the steps are half as long.
        below = size - unit_in_last_place(spacing, size * (1 - epsilon))
        above = size + unit_in_last_place(spacing, size)
        moved = where(inward, where(size == INF, largest, below), above)
    return where((a < b) | (a > b), copysign(moved, where(a == 0, b, a)), where(a == a, b, a))


def fmax(a: Value, b: Value) -> Value:
    return where(a != a, b, where(b != b, a, max(a, b)))


def fmin(a: Value, b: Value) -> Value:
    return where(a != a, b, where(b != b, a, min(a, b)))


def nearest_remainder(a: Value, b: Value) -> Value:
    """IEEE 754's remainder. Reducing by 2b first keeps the quotient's parity, for ties."""
    divisor = abs(b)
    rest = fmod(abs(a), divisor + divisor)
    if rest > divisor - rest:
        rest = rest - divisor
        if rest >= divisor - rest:
            rest = rest - divisor
    return rest * copysign(1.0, a)
