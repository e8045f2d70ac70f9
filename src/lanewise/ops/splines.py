"""SciPy's splines of one variable. Their knots and coefficients are read as tables."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.attributes import read_attribute
from lanewise.frontend.objects.sequences import items, subscript
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import Value
from lanewise.ops.record import lw
from lanewise.ops.tables import Vector, as_vector, count_leading, wide_entry, widest


def _constant(x: Any, name: str) -> Any:
    if isinstance(x, Value):
        if x.node.op != "const":
            raise KernelError(f"a spline's `{name}` must be a constant; name it in static=")
        return x.node.attr
    return x


def _interval(knots: Vector, x: Value, first: Any, last: Any) -> Value:
    """The last knot that is not above `x`, or else the nearest one in a range."""
    return lw.maximum(lw.minimum(count_leading(knots, lambda knot: knot <= x) - 1, last), first)


def _ends(knots: Vector, degree: int) -> tuple[Value, Value]:
    return wide_entry(knots, degree), wide_entry(knots, -degree - 1)


def _de_boor(x: Value, knots: Vector, coefficients: Vector, degree: int, order: int) -> Value:
    """De Boor's recurrence, whose first `order` rounds take differences for the derivative."""
    if order < 0:
        raise ValueError("the order of a derivative must not be negative")
    if order > degree:
        return 0 * x
    last = _interval(knots, x, degree, invoke(len, knots) - degree - 2)
    t = {i: wide_entry(knots, last + i) for i in range(1 - degree, degree + 1)}
    d = {i: wide_entry(coefficients, last + i) for i in range(-degree, 1)}
    for span in range(degree, 0, -1):
        for i in range(0, -span, -1):
            slope = (d[i] - d[i - 1]) / (t[i + span] - t[i])
            d[i] = span * slope if degree - span < order else d[i - 1] + (x - t[i]) * slope
    return lw.where(lw.isnan(x), x, d[0])


def _splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Value:
    ext = _constant(ext, "ext")
    if isinstance(tck, sys.modules["scipy.interpolate"].BSpline) and not ext:
        return _b_spline(tck, x, der, True)
    t, c, k = items(tck)
    x, knots, degree, order = widest(x), as_vector(t), _constant(k, "k"), _constant(der, "der")
    if ext not in range(4) or order > degree:
        raise ValueError(f"ext is from 0 to 3, and der at most {degree}, not {ext} and {der}")
    low, high = _ends(knots, degree)
    is_outside = (x < low) | (x > high)
    if ext == 2:
        current().fail(truth(is_outside), ValueError("x is outside the spline's range"))
    if ext == 3 and order:
        raise KernelError("in a kernel, `splev` with ext=3 gives no derivative; clip `x` first")
    y = _de_boor(lw.clamp(x, low, high) if ext == 3 else x, knots, as_vector(c), degree, order)
    return lw.where(is_outside, 0, y) if ext == 1 else y


def _extended(
    spline: Any, evaluate: Callable[[Value], Value], x: Any, ends: tuple[Value, Value], how: Any
) -> Value:
    """Evaluates a spline that may repeat, go on or be NaN beyond its ends."""
    (low, high), x = ends, widest(x)
    how = read_attribute(spline, "extrapolate") if how is None else how
    if isinstance(how, str):
        return evaluate(low + (x - low) % (high - low))
    return lw.where(as_value(how) | ((low <= x) & (x <= high)), evaluate(x), math.nan)


def _b_spline(spline: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Value:
    knots, coefficients = (as_vector(read_attribute(spline, name)) for name in "tc")
    degree, order = read_attribute(spline, "k"), _constant(nu, "nu")

    def evaluate(x: Value) -> Value:
        return _de_boor(x, knots, coefficients, degree, order)

    return _extended(spline, evaluate, x, _ends(knots, degree), extrapolate)


def _outline(spline: Any) -> tuple[int, bool]:
    """The number of terms in a piece, and whether a kernel can evaluate the spline."""
    is_powers = isinstance(spline, sys.modules["scipy.interpolate"].PPoly)
    return len(spline.c), bool(is_powers and spline.c.ndim == 2 and spline.x[0] < spline.x[-1])


def _piecewise(spline: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Value:
    count, is_usable = observe(_outline, spline)
    if not is_usable:
        raise KernelError("a kernel takes a `PPoly` with rising breakpoints and one value at each")
    knots, coefficients = as_vector(read_attribute(spline, "x")), read_attribute(spline, "c")
    if (order := _constant(nu, "nu")) < 0:
        raise ValueError("the order of a derivative must not be negative")

    def evaluate(x: Value) -> Value:
        piece = _interval(knots, x, 0, invoke(len, knots) - 2)
        offset, y = x - wide_entry(knots, piece), None
        for power in range(count - 1, order - 1, -1):
            term = subscript(coefficients, (count - 1 - power, piece)) * math.perm(power, order)
            y = term if y is None else y * offset + term
        return lw.where(lw.isnan(x), x, 0 if y is None else y)

    return _extended(spline, evaluate, x, _ends(knots, 0), extrapolate)


ADAPTED: dict[str, Callable[..., Any]] = {
    "scipy.interpolate.splev": _splev,
    "scipy.interpolate:BSpline.__call__": _b_spline,
    "scipy.interpolate:PPoly.__call__": _piecewise,
}
