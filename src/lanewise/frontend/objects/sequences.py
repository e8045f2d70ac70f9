"""Ranges, tuples and indexing inside a kernel."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from typing import Any

from lanewise.frontend import exact
from lanewise.frontend.captured_views import is_captured, length_of, needs_gradient, sliced
from lanewise.frontend.captures import admit, read_item
from lanewise.frontend.conversion import (
    NUMBER,
    NUMERIC,
    as_value,
    common,
    convert,
    convert_all,
    exact_of,
    outside,
    present,
    truth,
    unwrap,
    weaken,
)
from lanewise.frontend.errors import IS_NO_KEY, KernelError, instead_of, original
from lanewise.frontend.flow import Choice, describe, merge, no_value, over_choices
from lanewise.frontend.guards import MISSING
from lanewise.frontend.mutation import replace, reshape
from lanewise.frontend.objects.masks import Positions, assign_selection, selection
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.objects.views import require_current
from lanewise.frontend.observation import ask, class_member, observe, special
from lanewise.frontend.operators import operate
from lanewise.frontend.short_arrays import ShortArray
from lanewise.frontend.structure import holds_values, is_own, leaves, like, own
from lanewise.frontend.trace import MOST_STEPS, current, invoke
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import is_array, refuse_array
from lanewise.ir.dtypes import INT64, UINT64, DType
from lanewise.ir.node import FALSE
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import build, cast, const, either, negate, select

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
    bounds = tuple(map(as_index, bounds))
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
    if any(as_value(x).exact for x in whole):
        start = _counter(exact_of(as_value(start)))
    return Span(start, stop, step)


def _bound(x: Value) -> Any:
    """A bound as a plain weak integer, so that the counter is one too."""
    if x.dtype is UINT64:
        return _counter(exact_of(x))
    node = convert(x, INT64)
    if x.exact and x.exact.near.is_uniform:
        error = OverflowError("a bound of a range does not fit in int64")
        current().check(exact.overflows(x.exact), error)
    return unwrap(Value(node, INT64, Strength.WEAK))


def _counter(true: exact.Exact) -> Value:
    """A Python integer that may lie beyond int64."""
    value = Value(true.low, INT64, Strength.WEAK)
    value.exact = true
    return value


def as_index(x: Any) -> Any:
    """The integer that an object, such as an array without axes, stands for. Others pass."""
    if type(x) is int or x is None:
        return x
    if isinstance(x, slice):
        bounds = map(as_index, (x.start, x.stop, x.step))
        return slice(*(operator.index(y) if isinstance(y, Value) else y for y in bounds))
    if isinstance(x, NUMERIC) or not hasattr(type(x), "__index__"):
        return present(x)
    return ask("__index__", operator.index, x)


def listed(given: Sequence[Any]) -> list[Any]:
    """Sizes or axes, which are given one by one or as one sequence."""
    return items(given[0]) if len(given) == 1 and isinstance(given[0], tuple | list) else [*given]


def items(x: Any) -> list[Any]:
    """What iterating over something gives."""
    x = present(x)
    require_current(x)
    if isinstance(x, Positions):
        return [x.along_only_axis()]
    if isinstance(x, ShortArray):
        return [x.at(i, _at) for i in range(x.shape[0])]
    if is_captured(x) and (isinstance(x, Table) or (is_array(x) and needs_gradient(x))):
        current().step(count := length_of(x))
        return [subscript(x, i) for i in range(count)]
    method = special(x, "__iter__")
    if type(x) in (tuple, Span) or (is_own(x) and isinstance(x, list | dict | set)):
        found = tuple(x)
    elif method and (is_own(x) or holds_values(x)):
        with current().reading.setting(makes_iterator=True):
            iterator = invoke(method, x)
        return items(iterator)
    else:
        _require_iterable(x)
        found = observe(_entries, x, watched=bool(method))
    current().step(len(found) // 16)
    return [admit(item) for item in found]


def _entries(x: Any) -> tuple[Any, ...]:
    found = tuple(islice(x, MOST_STEPS + 1))
    if len(found) > MOST_STEPS:
        name = x if isinstance(x, range) else f"this {type(x).__name__}"
        raise KernelError(f"{name} is too long to unroll; loop over a range in a `for` statement")
    return found


def _require_iterable(x: Any) -> None:
    refuse_array(x, indexed=True)
    if (
        isinstance(x, NUMERIC)
        or not (isinstance(x, Iterable) or special(x, "__getitem__"))
        or is_own(x)
    ):
        message = f"cannot iterate over or unpack {describe(x)}"
        is_pythons = x is None or type(x) in NUMBER
        raise instead_of(TypeError(message), message) if is_pythons else KernelError(message)
    if isinstance(x, Iterator):
        raise KernelError(f"a {type(x).__name__} can be read only once; make it a tuple")


def entries(mapping: Any) -> dict[Any, Any]:
    """What `**mapping` gives."""
    if not hasattr(type(mapping), "keys"):
        raise KernelError(f"cannot take the entries of {describe(mapping)}")
    # Python copies a dict's entries directly, unless its class iterates in its own way.
    if special(mapping, "__getitem__") and class_member(type(mapping), "__iter__") is dict.__iter__:
        return stored_entries(mapping)
    keys = items(
        mapping if isinstance(mapping, Mapping) else invoke(invoke(getattr, mapping, "keys"))
    )
    return {key: subscript(mapping, key) for key in keys}


def stored_entries(mapping: Any) -> dict[Any, Any]:
    """What `items` and `values` give, which for a dict never go through `__getitem__`."""
    if not (isinstance(mapping, dict) and special(mapping, "__getitem__")):
        return entries(mapping)
    pairs = _stored(mapping) if is_own(mapping) else observe(_stored, mapping)
    return {key: admit(x) for key, x in pairs}


def _stored(mapping: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple((OrderedDict if isinstance(mapping, OrderedDict) else dict).items(mapping))


def key_in(mapping: Any, key: Any) -> Any:
    """A key as a mapping spells it, since a dtype equals each library's object for it."""
    if isinstance(key, Value) and key.node.op == "const":
        return key.node.attr
    if isinstance(key, DType) and isinstance(mapping, Mapping):
        return next((x for x in items(mapping) if key == x), key)
    return key


def contains(container: Any, x: Any) -> Any:
    """The value of `x in container`."""
    if Choice in (type(container), type(x)):
        return over_choices(contains, container, x)
    refuse_array(container)
    if special(container, "__contains__"):
        return invoke(bool, ask("__contains__", operator.contains, container, x))
    if isinstance(container, range | Span) and (isinstance(x, Value) or type(container) is Span):
        start, stop, step = container.start, container.stop, container.step
        rising, falling = (start <= x) & (x < stop), (stop < x) & (x <= start)
        whole = invoke(int, x)
        on_a_step = (whole == x) & (whole % abs(step) == start % abs(step))
        return unwrap((((step > 0) & rising) | ((step < 0) & falling)) & on_a_step)
    is_keyed = isinstance(container, dict | set) and not isinstance(x, DType)
    if not holds_values(x) and (is_keyed or not (isinstance(x, DType) or holds_values(container))):
        return observe(operator.contains, container, x)
    equal = (y is x or invoke(bool, operate("eq", x, y)) for y in items(container))
    return reduce(partial(operate, "bitwise_or"), equal, False)


def subscript(container: Any, index: Any) -> Any:
    if type(container) is tuple and (type(index) is slice or type(index) is int):
        with suppress(IndexError):
            return admit(container[as_index(index)])
    container = tuple(items(container)) if type(container) is Positions else present(container)
    if Choice in (type(container), type(index)):
        return over_choices(subscript, container, index)
    if isinstance(index, Value) and type(container) is dict and index.node.op != "const":
        return at_key(container, index, MISSING)
    if (part := sliced(container, index)) is not None:
        return part
    if isinstance(container, Table):
        return container.at(
            index if isinstance(index, slice) or is_array(index) else as_index(index)
        )
    if isinstance(container, ShortArray):
        return container.at(_indices(index), _at)
    refuse_array(container, indexed=True)
    if isinstance(container, NUMERIC):
        return selection(container, index)
    is_sequence = isinstance(container, tuple | list | str | range | bytes)
    if is_sequence and not special(container, "__getitem__"):
        index = as_index(index)
        if isinstance(index, Value):
            return _at(items(container), index)
    try:
        found = _item(container, key_in(container, index))
    except (LookupError, TypeError) as error:
        if not original(error):
            raise
        message = f"cannot take [{index!r}] of {describe(container)}: {error}"
        raise instead_of(error, message) from None
    return own(found.copy()) if type(container) is list and type(index) is slice else admit(found)


def at_key(mapping: dict[Any, Any], key: Value, default: Any) -> Any:
    """A dict's entry at a run-time number. If the default is MISSING, other keys raise."""
    pairs = [(truth(operate("eq", key, k)), x) for k, x in entries(mapping).items()]
    if default is MISSING:
        missing = negate(reduce(either, (matches for matches, _ in pairs), FALSE))
        current().fail(missing, KeyError(key))
        default = pairs[-1][1] if pairs else None
    for matches, x in pairs:
        default = default if matches is FALSE else merge(matches, x, default)
    return default


def _indices(index: Any) -> tuple[Any, ...]:
    indices = index if type(index) is tuple else (index,)
    for x in indices:
        refuse_array(x)
    return tuple(unwrap(as_index(x)) for x in indices)


def _item(container: Any, key: Any) -> Any:
    if holds_values(key) and not special(container, "__getitem__"):
        raise KernelError(IS_NO_KEY)
    if type(container) is dict and type(key) in (str, int) and not is_own(container):
        if (found := read_item(container, key)) is MISSING:
            raise instead_of(KeyError(key))
        return found
    if is_own(container) and type(container) in (list, dict, OrderedDict):
        try:
            return container[key]
        except LookupError as error:
            raise instead_of(error) from None
    return ask("__getitem__", operator.getitem, container, key)


def set_item(container: Any, index: Any, x: Any) -> None:
    if isinstance(container, NUMERIC):
        assign_selection(container, index, x)
    elif isinstance(container, ShortArray):
        container.assign(_indices(index), x)
    elif method := special(container, "__setitem__"):
        refuse_array(container)
        invoke(method, container, index, x)
    elif not isinstance(container, list | dict):
        refuse_array(container)
        raise KernelError(f"cannot assign to an entry of {describe(container)}")
    elif isinstance(index, slice):
        reshape(container, partial(container.__setitem__, as_index(index), items(x)))
    else:
        key = as_index(index) if isinstance(container, list) else key_in(container, index)
        old = container[key] if isinstance(container, list) else container.get(key, MISSING)
        put, remove = partial(container.__setitem__, key), partial(container.__delitem__, key)
        replace(container, old, x, put, remove)


def _at(entries: list[Any], index: Value) -> Any:
    """An entry at a run-time index. One that varies cannot raise: it gives NaN or 0."""
    if index.dtype.is_inexact or not entries:
        raise KernelError("a tuple needs an integer index, and at least one entry")
    count = len(entries)
    huge = exact.overflows(index.exact) if index.exact else outside(index.node, INT64)[1]
    position = weaken(
        Value(select(huge, const(count, INT64), cast(index.node, INT64)), INT64), INT64
    )
    missing = either(truth(position >= count), truth(position < -count))
    found = _entry(entries, merge(truth(position < 0), position + count, position))
    has_no_nan = any(isinstance(x, Choice) for x in leaves(found))
    if current().catches(IndexError) or has_no_nan:
        current().fail(missing, IndexError("tuple index out of range"))
    elif missing.is_uniform:
        current().check(missing, IndexError("tuple index out of range"))
    return found if missing.is_uniform else merge(missing, no_value(found), found)


def _is_real_constant(x: Any) -> bool:
    if isinstance(x, Value):
        return x.node.op == "const" and x.dtype.kind != "c" and not x.exact
    return isinstance(x, bool | int | float)


def _entry(entries: list[Any], position: Any) -> Any:
    first = entries[0]
    if isinstance(first, tuple) and all(type(x) is type(first) for x in entries):
        if any(len(x) != len(first) for x in entries):
            raise KernelError("tuples that are picked by a run-time index must be of one length")
        return like(
            first, (_entry(list(column), position) for column in zip(*entries, strict=True))
        )
    if all(map(_is_real_constant, entries)):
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
