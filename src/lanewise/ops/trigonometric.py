"""The circular and hyperbolic functions, and their inverses."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.frontend.value import Value
from lanewise.ops.record import ELEMENTARY, Op, everywhere, floating_function, lw


def _function(name: str, doc: str, real: str, slope: Callable[[Value, Value], Value]) -> Op:
    inverse = name.startswith("a")
    spellings = everywhere(name) + (f" torch.arc{name[1:]} numpy.arc{name[1:]}" if inverse else "")
    complex = "complex_inverse" if inverse else "complex_trigonometric"
    return floating_function(
        name, doc, real, complex, partials=slope, spellings=spellings, bound=ELEMENTARY
    )


def _times_i(z: Value) -> Value:
    return z * 1j


def _asin_slope(y: Value, x: Value) -> Value:
    if x.dtype.kind == "c":
        return lw.rsqrt(1 - x) * lw.rsqrt(1 + x)
    return lw.rsqrt((1 - x) * (1 + x))


def _asinh_slope(y: Value, x: Value) -> Value:
    return _asin_slope(y, _times_i(x)) if x.dtype.kind == "c" else 1 / lw.hypot(x, 1)


def _atanh_slope(y: Value, x: Value) -> Value:
    return 1 / (1 - x) / (1 + x) if x.dtype.kind == "c" else 1 / ((1 - x) * (1 + x))


def _atan_slope(y: Value, x: Value) -> Value:
    return _atanh_slope(y, _times_i(x)) if x.dtype.kind == "c" else lw.atan_slope(x)


def _tan_slope(y: Value, x: Value) -> Value:
    return lw.tanh_slope(_times_i(x)) if x.dtype.kind == "c" else lw.fma(y, y, 1)


def _atan2_partials(_: Value, y: Value, x: Value) -> tuple[Value, Value]:
    radius = lw.hypot(y, x)
    by_y, by_x = (lw.guarded_div(lw.guarded_div(side, radius), radius) for side in (x, -y))
    return by_y, by_x


RECORDS = (
    _function("sin", "The sine.", "trigonometric", lambda y, x: lw.cos(x)),
    _function("cos", "The cosine.", "trigonometric", lambda y, x: -lw.sin(x)),
    _function("tan", "The tangent.", "trigonometric", _tan_slope),
    _function("asin", "The inverse sine.", "inverse_trigonometric", _asin_slope),
    _function(
        "acos", "The inverse cosine.", "inverse_trigonometric", lambda y, x: -_asin_slope(y, x)
    ),
    _function("atan", "The inverse tangent.", "inverse_trigonometric", _atan_slope),
    _function("sinh", "The hyperbolic sine.", "hyperbolic", lambda y, x: lw.cosh(x)),
    _function("cosh", "The hyperbolic cosine.", "hyperbolic", lambda y, x: lw.sinh(x)),
    _function("tanh", "The hyperbolic tangent.", "hyperbolic", lambda y, x: lw.tanh_slope(x)),
    _function("asinh", "The inverse hyperbolic sine.", "hyperbolic", _asinh_slope),
    _function(
        "acosh",
        "The inverse hyperbolic cosine.",
        "hyperbolic",
        lambda y, x: lw.rsqrt(x - 1) * lw.rsqrt(x + 1),
    ),
    _function("atanh", "The inverse hyperbolic tangent.", "hyperbolic", _atanh_slope),
    floating_function(
        "atan2",
        "The angle of the point (`x`, `y`).",
        "inverse_trigonometric",
        operands="y x",
        partials=_atan2_partials,
        spellings=f"{everywhere('atan2')} numpy.arctan2 torch.arctan2",
        bound=ELEMENTARY,
    ),
)
