"""Other libraries' reductions of only some terms: by a mask, by not being NaN, or by an index."""

from __future__ import annotations

import math
from typing import Any

from lanewise.axes import normalise_axis
from lanewise.frontend.conversion import as_value, derive
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import frame_of
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, INT64
from lanewise.ir.reductions import count
from lanewise.ir.simplify import cast
from lanewise.ops.record import lw
from lanewise.ops.reducers import REDUCERS
from lanewise.ops.reductions import converted, inexact, squared
from lanewise.ops.row import Row

_IDENTITIES = {"sum": False, "prod": True, "any": False, "all": True}


def filled(x: Any, where: Any, other: Any) -> Value:
    return derive(lw.where(where, x, other), [x, where])  # type: ignore[no-any-return]


def reduced(name: str, x: Any, where: Any = True, initial: Any = None, **options: Any) -> Value:
    """A built-in reduction with NumPy's `where` and `initial`."""
    if name in ("mean", "var", "std"):
        return _moment(name, inexact(x, options.pop("dtype", None)), where, **options)
    if name in _IDENTITIES:
        terms = filled(x, where, _IDENTITIES[name])
    elif initial is None:
        raise ValueError(f"{name} has no identity, so `where` needs an `initial`")
    else:
        terms = filled(x, where, converted(initial, as_value(x).dtype))
    total: Value = getattr(lw, name)(terms, **options)
    if initial is None:
        return total
    combine = getattr(lw, REDUCERS[name].combiner)
    return derive(combine(total, converted(initial, total.dtype)), [total])  # type: ignore[no-any-return]


def _moment(name: str, x: Value, where: Any, correction: Any = 0, **options: Any) -> Value:
    def mean(terms: Value, less: Any, **options: Any) -> Value:
        is_term = derive(lw.cast(where, BOOL), [x, where])
        number = lw.sum(is_term, dtype=terms.dtype.part, **options)
        return lw.sum(filled(terms, is_term, 0), **options) / lw.maximum(number - less, 0)

    if name == "mean":
        return mean(x, 0, **options)
    deviation = x - lw.detach(mean(x, 0, **options | {"keepdims": True}))
    variance = mean(squared(filled(deviation, where, 0)), correction, **options)
    return variance if name == "var" else lw.sqrt(variance)


def without_nan(name: str, x: Any, **options: Any) -> Value:
    """`nansum` and its like. An extreme is NaN only where all the terms are."""
    x = as_value(x)
    if not x.dtype.is_inexact:
        return getattr(lw, name)(x, **options)  # type: ignore[no-any-return]
    if name not in ("amax", "amin"):
        return reduced(name, x, x == x, **options)
    found = getattr(lw, name)(
        filled(x, x == x, -math.inf if name == "amax" else math.inf), **options
    )
    return derive(lw.where(lw.all(x != x, **options), math.nan, found), [found])  # type: ignore[no-any-return]


def gather(x: Any, axis: Any, index: Any, counts_back: bool = False) -> Value:
    """One entry of each row. As in a table, one that is out of range is NaN, or 0 for integers."""
    x, index = as_value(x), as_value(index)
    if not index.dtype.is_integer:
        raise TypeError(f"indices are integers, not {index.dtype}")
    row = Row(x, normalise_axis(axis, len(frame_of(x))))
    if frame_of(index) != row.frame:
        raise KernelError(
            "a kernel gathers with one index for each row: the indices have the array's shape, "
            "but for length 1 along the axis"
        )
    place, length = converted(index, INT64), Value(cast(count(row.axes), INT64), INT64)
    place = lw.where(place < 0, place + length, place) if counts_back else place
    terms = filled(x, Value(row.index(), INT64) == place, False)
    picked = lw.sum(terms, axis, keepdims=True, dtype=x.dtype)
    is_inside = (place >= 0) & (place < length)
    return row.result(lw.where(is_inside, picked, math.nan) if x.dtype.is_inexact else picked)


def take_along_axis(x: Any, indices: Any, axis: Any) -> Value:
    if axis is None:
        raise KernelError("a kernel cannot take from a flattened array; give the axis")
    return gather(x, axis, indices, counts_back=True)
