"""NumPy's and PyTorch's functions that search a table or pick from one. A tuple will do for one."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.intrinsics import lookup
from lanewise.frontend.objects.masks import not_a_table
from lanewise.frontend.objects.sequences import items, subscript
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_array
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64, UINT64
from lanewise.ir.node import Node, fresh, loop, result
from lanewise.ir.simplify import build, cast, const, select
from lanewise.maths.polynomial import horner_in_steps
from lanewise.ops.idioms import as_numpys_array, new_array, numpys_array
from lanewise.ops.record import lw

Vector = Table | tuple[Any, ...]
"""A table of one axis, or a tuple that stands for one."""


def as_vector(given: Any) -> Vector:
    """A table of one axis, or the entries of a sequence."""
    if isinstance(given, Value):
        raise not_a_table(given)
    if not isinstance(given, Table):
        entries = tuple(items(given))
        for entry in entries:
            refuse_array(entry)
        return entries
    if len(given.lengths) != 1:
        raise KernelError(f"this takes a table with one axis, not {len(given.lengths)}")
    return given


def _entry(vector: Vector, index: Any) -> Value:
    if isinstance(vector, Table) or not all(isinstance(x, int | float) for x in vector):
        return as_value(subscript(vector, index))
    dtype = current().rules.available(INT64 if all(isinstance(x, int) for x in vector) else FLOAT64)
    return (
        new_array(vector[index], dtype) if isinstance(index, int) else lookup(vector, index, dtype)
    )


def widest(x: Any) -> Value:
    """NumPy, SciPy and CuPy interpolate in float64. JAX promotes."""
    return as_value(x) * (1.0 if current().rules.library == "JAX" else lw.cast(1, FLOAT64))


def wide_entry(vector: Vector, index: Any) -> Value:
    return widest(_entry(vector, index))


def _array(x: Any) -> Value:
    return x if isinstance(x, Value) and x.strength else numpys_array(x)


def count_leading(vector: Vector, holds: Callable[[Value], Value]) -> Value:
    """How many entries meet a condition, where all that do come before all that do not."""
    if not isinstance(vector, Table):
        counts = (lw.cast(holds(_array(x)), INT64) for x in vector)
        return reduce(lw.add, counts, lw.cast(0, INT64))
    if vector.address is None:
        return lw.cast(0, INT64)
    (length,), (stride,), one = vector.lengths, vector.strides, const(1, INT64)

    def add(a: Node, b: Node) -> Node:
        return build("add", INT64, a, b)

    # Every element takes the same number of steps, and `first + left` never exceeds the length.
    again, left = fresh("carried", BOOL), fresh("carried", INT64)
    first, offset = (fresh("carried", INT64, per_element=True) for _ in range(2))
    half = build("shift_right", INT64, left, one)
    rest, middle = build("sub", INT64, left, half), add(offset, build("mul", INT64, half, stride))
    advances = truth(holds(vector.entry(middle)))
    search = loop(
        (again, left, first, offset),
        (build("lt", BOOL, one, length), length, const(0, INT64), vector.offset),
        (
            *(build("lt", BOOL, one, rest), rest),
            *(select(advances, add(first, half), first), select(advances, middle, offset)),
        ),
    )
    last = truth(holds(vector.entry(result(search, 3))))
    return Value(add(result(search, 2), cast(last, INT64)), INT64)


def _precedes(x: Any, right: Any) -> Callable[[Value], Value]:
    """Whether an entry goes before `x`, in an order that has NaN last."""
    if not isinstance(right, bool):
        raise KernelError("the side of a search must be a constant; name it in static=")
    v = _array(x)
    if right:
        return lambda entry: (entry <= v) | lw.isnan(v)
    return lambda entry: ~(entry >= v) & ~lw.isnan(entry)


def _as_index(count: Value, narrow: bool = False) -> Value:
    return lw.cast(count, "int32" if narrow or current().rules.library == "JAX" else "int64")


def _searchsorted(a: Any, v: Any, side: str = "left") -> Value:
    if side not in ("left", "right"):
        raise ValueError(f"side is 'left' or 'right', not {side!r}")
    return _as_index(count_leading(as_vector(a), _precedes(v, side == "right")))


def _torch_searchsorted(
    sorted_sequence: Any,
    input: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Any = None,
) -> Value:
    if right and side == "left":
        raise ValueError("right=True contradicts side='left'")
    side = ("right" if right else "left") if side is None else side
    return _as_index(_searchsorted(sorted_sequence, input, side), bool(out_int32))


def _bucketize(
    input: Any, boundaries: Any, *, out_int32: bool = False, right: bool = False
) -> Value:
    return _torch_searchsorted(boundaries, input, out_int32=out_int32, right=right)


def _digitize(x: Any, bins: Any, right: Any = False) -> Value:
    vector = as_vector(bins)
    precedes = _precedes(x, not right if isinstance(right, bool) else right)
    is_empty = vector.address is None if isinstance(vector, Table) else not vector
    falls = False if is_empty else _entry(vector, 0) > _entry(vector, -1)
    return _as_index(count_leading(vector, lambda entry: precedes(entry) ^ falls))


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Value:
    """NumPy's formula, with its second try where an infinite entry makes the first one NaN."""
    trace, knots, heights = current(), as_vector(xp), as_vector(fp)
    count = as_value(invoke(len, knots))
    trace.check(truth(count != invoke(len, heights)), ValueError("xp and fp differ in length"))
    trace.check(truth(count == 0), ValueError("xp and fp have no entry"))
    at = widest(x)
    below = count_leading(knots, lambda entry: entry <= at)
    j = lw.maximum(lw.minimum(below - 1, count - 2), 0)
    ends = j, lw.minimum(j + 1, count - 1)
    if isinstance(knots, Table) and isinstance(heights, Table):
        ends = tuple([Value(cast(each.node, UINT64), UINT64) for each in ends])  # type: ignore[assignment]
    (x0, x1), (y0, y1) = (
        [wide_entry(vector, each) for each in ends] for vector in (knots, heights)
    )
    slope = (y1 - y0) / (x1 - x0)
    y, again = slope * (at - x0) + y0, slope * (at - x1) + y1
    again = lw.where((at == x0) | (lw.isnan(again) & (y0 == y1) & (at == at)), y0, again)
    y = lw.where(lw.isnan(y), again, y)
    # Beyond either end, the interval that was read is the one at that end.
    y = lw.where((at >= x1) | (count == 1), y1, y)
    y = y if right is None else lw.where(at > x1, right, y)
    return lw.where(at < x0, y0 if left is None else left, y)


def _take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    table = a if isinstance(a, Table) else as_vector(a)
    shape = table.shape if isinstance(table, Table) else (len(table),)
    if axis is not None and (len(shape) > 1 or axis not in (0, -1)):
        raise KernelError("in a kernel, `take` gives one entry; index the table as t[i, j]")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode is 'raise', 'wrap' or 'clip', not {mode!r}")
    flat = as_value(indices)
    if not flat.dtype.is_integer:
        raise KernelError(f"`take` takes integers as indices, not {flat.dtype}")
    if mode != "raise" or shape[1:]:
        flat, size = flat if flat.dtype is UINT64 else lw.cast(flat, INT64), math.prod(shape)
        flat = flat % size if mode == "wrap" else flat
        flat = lw.clamp(flat, 0, size - 1) if mode == "clip" else flat
    inner: list[Any] = []
    for length in reversed(shape[1:]):
        flat, inner = flat // length, [flat % length, *inner]
    return subscript(table, (flat, *inner) if inner else flat)


def _polyval(p: Any, x: Any) -> Any:
    refuse_array(x)
    if isinstance(vector := as_vector(p), Table):
        start = 0 * as_value(x) + Value(const(0, vector.dtype.computed), vector.dtype)
        return invoke(horner_in_steps, vector, x, start)
    return reduce(lambda y, c: y * x + c, vector, 0 * x)


def _rising_polyval(x: Any, c: Any) -> Any:
    """The lowest power comes first, and integers become floats."""
    if not isinstance(vector := as_vector(c), Table):
        return _polyval(tuple(y * 1.0 for y in reversed(items(as_numpys_array(vector)))), x)
    (length,), (stride,) = vector.lengths, vector.strides
    last = build("mul", INT64, build("sub", INT64, length, const(1, INT64)), stride)
    backwards = build("sub", INT64, const(0, INT64), stride)
    start = build("add", INT64, vector.offset, last)
    at = x if vector.dtype.is_inexact else widest(x)
    return _polyval(Table(vector.stored, vector.address, (length,), (backwards,), start), at)


ADAPTED: dict[str, Callable[..., Any]] = {
    "numpy.searchsorted": _searchsorted,
    "torch.searchsorted": _torch_searchsorted,
    "torch.bucketize": _bucketize,
    "numpy.digitize": _digitize,
    "numpy.interp": _interp,
    "numpy.take": _take,
    "torch.take": lambda input, index: _take(input, index),
    "numpy.polyval": _polyval,
    "numpy.polynomial.polynomial.polyval": _rising_polyval,
}
