"""Reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, derive, unwrap
from lanewise.frontend.objects.arrays import frame_of, framed
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.node import FALSE
from lanewise.ops.record import EVERY, ORDERED, Op, lw
from lanewise.ops.reducers import AMAX, AMIN, MEAN, PROD, SUM, Reducer, first_index, is_chosen
from lanewise.ops.row import Row
from lanewise.ops.spellings import dtype_named


def converted(x: Any, dtype: Any) -> Value:
    """An array in the dtype that was asked for, if one was."""
    value = as_value(x)
    if dtype is None or (value.strength and value.dtype is dtype_named(dtype)):
        return value
    made = cast_value(value, dtype_named(dtype))
    made.inputs = value.inputs
    return made


def inexact(x: Any, dtype: Any = None) -> Value:
    """Integers in the dtype that their mean has."""
    x = converted(x, dtype)
    return x if x.dtype.is_inexact else converted(x, current().rules.mean_dtype(x.dtype))


def require_real(name: str, x: Value) -> None:
    if x.dtype.kind == "c":
        raise TypeError(f"{name} takes bool, integer and floating dtypes, not {x.dtype}")


def reduced(reducer: Reducer, x: Any, axis: Any, keepdims: Any, dtype: Any) -> Value:
    if reducer.is_mean and dtype is not None and not dtype_named(dtype).is_inexact:
        raise TypeError(f"the dtype of a mean is floating or complex, not {dtype_named(dtype)}")
    row = Row(converted(x, dtype), axis, keepdims, x)
    return row.result(row.reduced(reducer, dtype=None if dtype is None else row.x.dtype))


def sum(x: Any, /, axis: Any = None, *, keepdims: Any = False, dtype: Any = None) -> Value:
    return reduced(SUM, x, axis, keepdims, dtype)


def mean(x: Any, /, axis: Any = None, *, keepdims: Any = False, dtype: Any = None) -> Value:
    return reduced(MEAN, x, axis, keepdims, dtype)


def prod(x: Any, /, axis: Any = None, *, keepdims: Any = False, dtype: Any = None) -> Value:
    require_real("prod", converted(x, dtype))
    return reduced(PROD, x, axis, keepdims, dtype)


def extreme(reducer: Reducer, row: Row) -> Value:
    require_real(reducer.name, row.x)
    row.require_terms(reducer.name)
    found = row.reduced(reducer)
    may_lack = row.missing is not FALSE and found.dtype.is_inexact
    return lw.where(row.count() == 0, math.nan, found) if may_lack else found


def amax(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    row = Row(x, axis, keepdims)
    return row.result(extreme(AMAX, row))


def amin(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    row = Row(x, axis, keepdims)
    return row.result(extreme(AMIN, row))


def _place_of(reducer: Reducer, row: Row) -> Value:
    name = f"arg{reducer.name[1:]}"
    require_real(name, row.x)
    row.require_terms(name)
    chosen = is_chosen(row.reduced(reducer), row.x) & ~Value(row.missing, BOOL)
    first = first_index(chosen, row.index(), row.axes) if row.axes else 0
    if row.missing is not FALSE:
        first = lw.where(row.count() == 0, -1, first)
    return row.result(cast_value(first, INT64))


def argmax(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    return _place_of(AMAX, Row(x, axis, keepdims))


def argmin(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    return _place_of(AMIN, Row(x, axis, keepdims))


def _quantified(reducer: Reducer, x: Any, axis: Any, keepdims: Any) -> Value:
    """`any` or `all`, as an extreme of integers, whose identity gives the answer for no terms."""
    row = Row(converted(x, BOOL), axis, keepdims, x)
    return row.result(row.reduced(reducer, dtype=current().rules.default_int) > 0)


def any(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    return _quantified(AMAX, x, axis, keepdims)


def all(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    return _quantified(AMIN, x, axis, keepdims)


def squared(x: Value) -> Value:
    """The square of the absolute value."""
    return x * x if x.dtype.kind != "c" else x.real * x.real + x.imag * x.imag


def _variance(row: Row, correction: Any) -> Value:
    """From the deviations, whose own mean makes up for the rounding of the first one."""
    deviation = row.x - lw.detach(row.reduced(MEAN))
    spread = row.reduced(MEAN, squared(deviation)) - squared(row.reduced(MEAN, deviation))
    spread = lw.where(spread < 0, 0, spread)
    if type(unwrap(correction)) is int and unwrap(correction) == 0:
        return spread
    return spread * (row.count() / lw.maximum(row.count() - correction, 0))


def var(
    x: Any, /, axis: Any = None, *, keepdims: Any = False, dtype: Any = None, correction: Any = 0
) -> Value:
    row = Row(inexact(x, dtype), axis, keepdims)
    return row.result(_variance(row, correction))


def std(
    x: Any, /, axis: Any = None, *, keepdims: Any = False, dtype: Any = None, correction: Any = 0
) -> Value:
    row = Row(inexact(x, dtype), axis, keepdims)
    return row.result(lw.sqrt(_variance(row, correction)))


def logsumexp(x: Any, /, axis: Any = None, *, keepdims: Any = False) -> Value:
    row = Row(inexact(x), axis, keepdims)
    require_real("logsumexp", row.x)
    largest = lw.detach(row.reduced(AMAX))
    shift = lw.where(abs(largest) == math.inf, 0, largest)
    return row.result(lw.log(row.reduced(SUM, lw.exp(row.x - shift))) + shift)


class Reducing(Op):
    """A built-in whose result need not have its operands' shape."""

    keeps_identity = True

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        result = super().__call__(*args, **kwargs)
        return derive(framed(result, frame_of(result)), ())  # type: ignore[no-any-return]


def _record(formula: Callable[..., Value], doc: str, kinds: str = ORDERED) -> Op:
    code = formula.__code__
    options = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    static = tuple([name for name in options if name in ("axis", "keepdims")])
    return Reducing(formula.__name__, "x", doc, kinds, formula=formula, static=static)


REDUCING = (
    _record(sum, "The sum over `axis`: all axes, one, or a tuple of them.", EVERY),
    _record(mean, "The mean, which is divided before it is rounded.", EVERY),
    _record(prod, "The product."),
    _record(amax, "The largest element, or NaN if there is one. Ties share the gradient."),
    _record(amin, "The least element, or NaN if there is one. Ties share the gradient."),
    _record(
        argmax, "The index, in C order, of the first NaN or else of the first largest element."
    ),
    _record(argmin, "The index, in C order, of the first NaN or else of the first least element."),
    _record(any, "Whether some element is not zero.", EVERY),
    _record(all, "Whether no element is zero.", EVERY),
    _record(var, "The sum of squared deviations, over the count less `correction`.", EVERY),
    _record(std, "The square root of `var`.", EVERY),
    _record(logsumexp, "`log(sum(exp(x)))`, without overflow."),
)
