"""Ranges, tuples and indexing inside a kernel."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from operator import getitem
from typing import Any

from lanewise.frontend.captures import admit
from lanewise.frontend.conversion import (
    NUMERIC,
    as_value,
    common,
    convert,
    convert_all,
    outside,
    refuse_array,
    truth,
    unwrap,
    weaken,
)
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import describe, like, merge
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import MOST_STEPS, current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT64, DType
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import build, cast, const, either, select

_NEEDS_A_LOOP = (
    "a range whose bounds are known only when the kernel runs can be used only as "
    "`for i in range(...)`, in a function whose source can be read; or name the parameter in "
    "lw.kernel(static=...)"
)


class Span:
    """A range, of which some bound is known only when the kernel runs."""

    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start = start
        self.stop = stop
        self.step = step

    def __iter__(self) -> Any:
        raise KernelError(_NEEDS_A_LOOP)


def make_range(*bounds: Any) -> range | Span:
    for bound in bounds:
        if as_value(bound).dtype.is_inexact:
            raise KernelError("range takes integers; write int(...) around a floating bound")
    if not 1 <= len(bounds) <= 3:
        raise KernelError(f"range takes one to three bounds, not {len(bounds)}")
    whole = [x if isinstance(x, int) else _bound(x) for x in bounds]
    start, stop, step = [0, *whole, 1] if len(whole) == 1 else [*whole, 1][:3]
    still = truth(step == 0)
    if still.is_uniform:
        current().check(still, ValueError("the step of a range must not be zero"))
    if all(isinstance(x, int) for x in whole) and step:
        return range(start, stop, step)
    return Span(start, stop, step)


def _bound(x: Value) -> Any:
    """A bound as a plain weak integer, so that the counter is one too."""
    return unwrap(Value(convert(x, INT64), INT64, Strength.WEAK))


def items(x: Any) -> list[Any]:
    """What iterating over something gives."""
    refuse_array(x)
    if isinstance(x, NUMERIC) or not isinstance(x, Iterable):
        raise KernelError(f"cannot iterate over or unpack {describe(x)}")
    if isinstance(x, range) and x[MOST_STEPS:]:
        raise KernelError(f"{x} is too long to unroll; use it in a `for` statement")
    if not hasattr(x, "__len__") and not isinstance(x, Span):
        raise KernelError(f"a {type(x).__name__} can be read only once; make it a tuple")
    return [admit(item) for item in observe(tuple, x)]


def key_in(mapping: Mapping[Any, Any], key: Any) -> Any:
    """A key as a mapping spells it, since a dtype equals each library's object for it."""
    return next((x for x in mapping if key == x), key) if isinstance(key, DType) else key


def subscript(container: Any, index: Any) -> Any:
    refuse_array(container)
    if isinstance(container, NUMERIC):
        raise KernelError(
            "inside a kernel this is one element, which cannot be indexed; "
            "pass slices of the array as separate arguments"
        )
    if isinstance(index, Value) and isinstance(container, tuple | list | range):
        return _at(items(container), index)
    if not isinstance(container, tuple | list | dict | str | range):
        raise KernelError(f"cannot index {describe(container)}; use a tuple or a dict")
    try:
        if isinstance(container, dict):
            found = observe(getitem, container, key_in(container, index))
        else:
            found = container[index]
    except (LookupError, TypeError) as error:
        raise KernelError(f"cannot take [{index!r}] of {describe(container)}: {error}") from None
    return found if isinstance(index, slice) or isinstance(found, tuple) else admit(found)


def _at(entries: list[Any], index: Value) -> Any:
    """An entry at a run-time index. One that varies cannot raise: it gives NaN or 0."""
    if index.dtype.is_inexact or not entries:
        raise KernelError("a tuple needs an integer index, and at least one entry")
    count = len(entries)
    huge = outside(index.node, INT64)[1]
    position = weaken(
        Value(select(huge, const(count, INT64), cast(index.node, INT64)), INT64), INT64
    )
    missing = either(truth(position >= count), truth(position < -count))
    if missing.is_uniform:
        current().check(missing, IndexError("tuple index out of range"))
    found = _entry(entries, merge(truth(position < 0), position + count, position))
    return found if missing.is_uniform else merge(missing, _no_entry(found), found)


def _no_entry(model: Any) -> Any:
    if isinstance(model, tuple | list):
        return like(model, map(_no_entry, model))
    if not isinstance(model, NUMERIC):
        return model
    value = as_value(model)
    return Value(const(math.nan if value.dtype.is_inexact else 0, value.node.dtype), *value.typed)


def _entry(entries: list[Any], position: Any) -> Any:
    first = entries[0]
    if isinstance(first, tuple) and all(type(x) is type(first) for x in entries):
        if any(len(x) != len(first) for x in entries):
            raise KernelError("tuples that are picked by a run-time index must be of one length")
        return like(
            first, (_entry(list(column), position) for column in zip(*entries, strict=True))
        )
    if all(isinstance(x, bool | int | float) for x in entries):
        values, node = [as_value(x) for x in entries], as_value(position).node
        typed = common(values)
        nodes = convert_all(values, typed, varying=node.per_element)
        if typed.dtype.kind != "b":
            table = tuple(x.attr for x in nodes)
            return Value(build("lookup", nodes[0].dtype, node, attr=table), *typed)
    found = entries[-1]
    for i in reversed(range(len(entries) - 1)):
        found = merge(truth(position <= i), entries[i], found)
    return found
