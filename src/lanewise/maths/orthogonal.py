"""The classical orthogonal polynomials, and their derivatives."""

from lanewise.frontend.intrinsics import cast, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, INT32
from lanewise.maths.recurrence import (
    HIGHEST_USUAL_DEGREE,
    Family,
    Step,
    argument,
    derivative,
    multiply_add,
    number,
    or_overflow,
    renormalised,
    rounded,
    scaled,
    whole_degree,
    within_domain,
)


def _chebyshev_step(k: Value) -> Step:
    return Step(2.0)


def _hermite_h_step(k: Value) -> Step:
    return Step(2.0, weight=k + k)


def _hermite_he_step(k: Value) -> Step:
    return Step(1.0, weight=k)


def _laguerre_step(k: Value) -> Step:
    return Step(-1.0, k + k + 1.0, k, k + 1.0)


def _legendre_step(k: Value) -> Step:
    return Step(k + k + 1.0, None, k, k + 1.0)


# The four kinds of Chebyshev's polynomials differ only in how their recurrence starts.
_KINDS = {"t": (0.0, 1.0), "u": (0.0, 0.0), "v": (1.0, 0.0), "w": (-1.0, 0.0)}
FAMILIES = {
    **{
        f"{prefix}chebyshev_polynomial_{kind}": Family(_chebyshev_step, before, bool(prefix))
        for prefix in ("", "shifted_")
        for kind, before in _KINDS.items()
    },
    "hermite_polynomial_h": Family(_hermite_h_step),
    "hermite_polynomial_he": Family(_hermite_he_step),
    "laguerre_polynomial_l": Family(_laguerre_step, falls=True),
    "legendre_polynomial_p": Family(_legendre_step),
}


def polynomial(option: tuple[str, int], x: Value, n: Value) -> Value:
    """The polynomial of degree n, or its derivative, given the family's name and the order."""
    name, order = option
    family = FAMILIES[name]
    if order or family.step is not _chebyshev_step:
        return derivative(family, order, x, n)
    degree = whole_degree(n)
    if rare(degree > HIGHEST_USUAL_DEGREE):
        value = _by_doubling(family, x, degree, 2, careful=True)
    else:
        value = _by_doubling(family, x, degree, 2 if x.dtype is FLOAT64 else 1, careful=False)
    return within_domain(cast(or_overflow(family, value, x, degree), x.dtype), n)


def _by_doubling(family: Family, x: Value, degree: Value, parts: int, careful: bool) -> Value:
    """A Chebyshev polynomial p in one step for each bit of the degree, from the lowest.

    Every kind has p[m + d] + p[m − d] = 2·T[d]·p[m]. With d the bit's value and r the sum of the
    bits so far, the loop holds T[d], p[r] and p[r − d]. A set bit moves the first of those two up
    by d, and a clear bit moves the second down by d.
    """
    t = (argument(family, x, parts) + number(0.0, 1))[:parts]
    # A product may be twice the result, and must not overflow before it.
    is_large = abs(t[0]) > 2.0
    size = where(is_large, 0.25, cast(1.0, FLOAT64))
    constant, slope = family.before
    upper, lower = number(size, parts), scaled(t, size) if slope else number(constant * size, parts)
    bits = cast(degree, INT32)
    moving, other = (upper, lower) if (bits & 1) != 0 else (lower, upper)
    changes = bits ^ (bits >> 1)
    while changes > 1:
        twice = scaled(t, 2.0)
        moved = multiply_add(twice, moving, scaled(other, -1.0))
        moving, other = (other, moved) if (changes & 1) != 0 else (moved, other)
        t, changes = multiply_add(twice, t, number(-1.0, 1)), changes >> 1
        t = renormalised(t) if careful else t
    value = rounded(multiply_add(t, scaled(moving, 2.0), scaled(other, -1.0)))
    return where(degree == 0, 1.0, where(is_large, 4.0 * value, value))
