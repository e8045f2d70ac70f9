"""Bessel's and Airy's functions."""

from __future__ import annotations

import math
from collections.abc import Callable

from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, Typing, floating_function, lw
from lanewise.ops.series import by_precision, polynomial

_BOUND = Bound(4, 8)
# Within this distance of 0, a derivative whose closed form divides by x is its power series.
_NEAR = 2


def _near_zero(x: Value, coefficient: Callable[[int], float]) -> Value:
    """A series in x². Its last terms matter only to the higher derivatives."""
    return polynomial(x * x, [coefficient(k) for k in range(by_precision(x, 10, 16))])


def _order_one_slope(x: Value, sign: int) -> Value:
    """The series of the derivative of I₁, or with a negative sign of J₁."""
    return _near_zero(
        x, lambda k: (k + 0.5) * (sign / 4) ** k / math.factorial(k) / math.factorial(k + 1)
    )


def _j1_slope(y: Value, x: Value) -> Value:
    return lw.where(abs(x) < _NEAR, _order_one_slope(x, -1), lw.bessel_j0(x) - y / x)


def _i1_slope(y: Value, x: Value) -> Value:
    far = lw.i0(x) - lw.where(lw.isinf(y), 0, y / x)
    return lw.where(abs(x) < _NEAR, _order_one_slope(x, 1), far)


def _spherical_slope(y: Value, x: Value) -> Value:
    near = x * _near_zero(x, lambda k: (-1) ** (k + 1) * (2 * k + 2) / math.factorial(2 * k + 3))
    return lw.where(abs(x) < _NEAR, near, lw.where(lw.isinf(x), 0, (lw.cos(x) - y) / x))


def _scaled_slope(order: int, sign: int, size: Value, closed_form: Value) -> Value:
    """The derivative of a scaled K, or with a negative sign of a scaled I, at a positive `size`.

    The closed form loses a factor of twice the size to cancellation, so far out it gives way to the
    derivative of Hankel's series.
    """
    term = math.sqrt(math.pi / 2 if sign > 0 else 0.5 / math.pi)
    series = []
    for k in range(by_precision(size, 14, 24)):
        series.append(-(k + 0.5) * term)
        term *= sign * (4 * order**2 - (2 * k + 1) ** 2) / (8 * k + 8)
    inverse = 1 / size
    far = lw.rsqrt(size) * inverse * polynomial(inverse, series)
    return lw.where(size > by_precision(size, 10, 22), far, closed_form)


def _i0e_slope(y: Value, x: Value) -> Value:
    """The function has a corner at 0, where this is 0."""
    return lw.sign(x) * _scaled_slope(0, -1, abs(x), abs(lw.i1e(x)) - y)


def _i1e_slope(y: Value, x: Value) -> Value:
    near = lw.exp(-abs(x)) * _order_one_slope(x, 1)
    closed_form = lw.where(abs(x) < _NEAR, near, lw.i0e(x) - y / x) - abs(y)
    return _scaled_slope(1, -1, abs(x), closed_form)


def _off_pole(x: Value, value: Value) -> Value:
    """Drops a term at 0, where its infinity would cancel a stronger one."""
    return lw.where(x == 0, 0, value)


def _k0e_slope(y: Value, x: Value) -> Value:
    return _scaled_slope(0, 1, x, _off_pole(x, y) - lw.scaled_modified_bessel_k1(x))


def _k1e_slope(y: Value, x: Value) -> Value:
    return _scaled_slope(1, 1, x, y * (1 - 1 / abs(x)) - lw.scaled_modified_bessel_k0(x))


def _function(
    name: str, doc: str, module: str, slope: Callable[[Value, Value], Value], spellings: str
) -> Op:
    spellings = f"torch.special.{name} {spellings}"
    return floating_function(name, doc, module, partials=slope, spellings=spellings, bound=_BOUND)


def _in_scipy_and_jax(name: str) -> str:
    return f"scipy.special.{name} jax.scipy.special.{name}"


def _modified_i(order: int) -> Op:
    name = f"modified_bessel_i{order}"
    return Op(
        name,
        "",
        f"The same as `i{order}`.",
        "f",
        Typing.FLOATING,
        formula=lambda x, /: getattr(lw, f"i{order}")(x),
        spellings=f"torch.special.{name}",
        bound=_BOUND,
    )


RECORDS = (
    _function(
        "bessel_j0",
        "Bessel's function of the first kind and order 0.",
        "bessel",
        lambda y, x: -lw.bessel_j1(x),
        "scipy.special.j0",
    ),
    _function(
        "bessel_j1",
        "Bessel's function of the first kind and order 1.",
        "bessel",
        _j1_slope,
        "scipy.special.j1",
    ),
    _function(
        "bessel_y0",
        "Bessel's function of the second kind and order 0.",
        "bessel",
        lambda y, x: -lw.bessel_y1(x),
        "scipy.special.y0",
    ),
    _function(
        "bessel_y1",
        "Bessel's function of the second kind and order 1.",
        "bessel",
        lambda y, x: _off_pole(x, lw.bessel_y0(x)) - y / abs(x),
        "scipy.special.y1",
    ),
    _function("spherical_bessel_j0", "`sin(x) / x`, and 1 at 0.", "bessel", _spherical_slope, ""),
    _function(
        "i0",
        "The modified Bessel function of the first kind and order 0.",
        "modified_bessel",
        lambda y, x: lw.i1(x),
        f"numpy.i0 torch.i0 {_in_scipy_and_jax('i0')}",
    ),
    _function(
        "i1",
        "The modified Bessel function of the first kind and order 1.",
        "modified_bessel",
        _i1_slope,
        _in_scipy_and_jax("i1"),
    ),
    _modified_i(0),
    _modified_i(1),
    _function(
        "i0e", "`exp(-abs(x)) * i0(x)`.", "modified_bessel", _i0e_slope, _in_scipy_and_jax("i0e")
    ),
    _function(
        "i1e", "`exp(-abs(x)) * i1(x)`.", "modified_bessel", _i1e_slope, _in_scipy_and_jax("i1e")
    ),
    _function(
        "modified_bessel_k0",
        "The modified Bessel function of the second kind and order 0.",
        "modified_bessel",
        lambda y, x: -lw.modified_bessel_k1(x),
        "scipy.special.k0",
    ),
    _function(
        "modified_bessel_k1",
        "The modified Bessel function of the second kind and order 1.",
        "modified_bessel",
        lambda y, x: -lw.modified_bessel_k0(x) - y / abs(x),
        "scipy.special.k1",
    ),
    _function(
        "scaled_modified_bessel_k0",
        "`exp(x) * modified_bessel_k0(x)`.",
        "modified_bessel",
        _k0e_slope,
        "scipy.special.k0e",
    ),
    _function(
        "scaled_modified_bessel_k1",
        "`exp(x) * modified_bessel_k1(x)`.",
        "modified_bessel",
        _k1e_slope,
        "scipy.special.k1e",
    ),
    _function(
        "airy_ai",
        "Airy's function Ai. It is NaN for a finite `x < -2**32`, whose phase is out of reach.",
        "airy",
        lambda y, x: lw.airy_ai_slope(x),
        "",
    ),
)

INTERNAL = (
    floating_function(
        "airy_ai_slope",
        "The derivative of `airy_ai`.",
        "airy",
        partials=lambda y, x: lw.scale(lw.airy_ai(x), x),
    ),
)
