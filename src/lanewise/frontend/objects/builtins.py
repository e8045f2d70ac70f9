"""Python's own functions of objects and sequences, as they work inside a kernel."""

from __future__ import annotations

import bisect
import contextlib
import copy
import functools
import inspect
import itertools
import operator
import typing
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sized
from functools import partial, reduce
from types import FunctionType, SimpleNamespace
from typing import Any

from lanewise.frontend.captures import watch_function
from lanewise.frontend.conversion import NUMERIC, Maybe, Quantified, present, truth, unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Unreachable, merge
from lanewise.frontend.modes import Setting
from lanewise.frontend.objects import arrays, numbers
from lanewise.frontend.objects.attributes import (
    has,
    read_attribute,
    set_attribute,
    set_plain_attribute,
)
from lanewise.frontend.objects.containers import make_dict
from lanewise.frontend.objects.instances import new_object, new_tuple
from lanewise.frontend.objects.sequences import (
    as_index,
    contains,
    entries,
    items,
    make_range,
    set_item,
    subscript,
)
from lanewise.frontend.objects.views import view
from lanewise.frontend.observation import ask, observe, special
from lanewise.frontend.origins import home, is_ours
from lanewise.frontend.source import signature_of
from lanewise.frontend.structure import holds_values, is_own, like, own, parts
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import PLACEHOLDER, Value, builtin
from lanewise.frontend.whole_arrays import is_array, refuse_postponed, stands_for_array
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import both, either, negate


def _quantifier(every: bool, values: Any) -> Any:
    if arrays.is_whole(values):
        return arrays.quantified(every, values)
    join, empty = (both, TRUE) if every else (either, FALSE)
    return Value(reduce(join, map(truth, items(values)), empty), BOOL, Strength.WEAK)


def _isinstance(x: Any, classes: Any) -> Any:
    if isinstance(x, Quantified) and x.choice:
        return merge(truth(x.choice[0]), *(_isinstance(side, classes) for side in x.choice[1:]))
    if isinstance(x, Maybe):
        answers = (_isinstance(y, classes) for y in (None, x.value))
        return builtin("where", Value(x.is_none, BOOL, Strength.WEAK), *answers)
    if isinstance(x, Value):
        return arrays.is_instance(x, classes)
    if stands_for_array(x):
        return issubclass(arrays.array_class(), classes)
    if isinstance(x, DType):
        return any(getattr(kind, "__name__", "") == "dtype" for kind in _flat(classes))
    return issubclass(_type(x), classes) or isinstance(x, classes)


def _flat(classes: Any) -> tuple[Any, ...]:
    return classes if isinstance(classes, tuple) else typing.get_args(classes) or (classes,)


def _type(x: Any) -> Any:
    x = present(x)
    if isinstance(x, Value):
        return arrays.class_of(x)
    if stands_for_array(x):
        return arrays.array_class()
    can_be_assigned = not (isinstance(x, type) or is_own(x) or _is_fixed(type(x)))
    return observe(type, x) if can_be_assigned else type(x)


def _is_fixed(kind: type) -> bool:
    """Whether an instance's `__class__` is taken never to be assigned."""
    return kind.__module__ == "builtins" or is_ours(kind.__module__)


def _len(x: Any) -> Any:
    x = present(x)
    if stands_for_array(x):
        return x.shape[0]
    if arrays.is_whole(x):
        arrays.note_array_code()
        return subscript(arrays.shape_of(x), 0)
    if is_array(x):
        return observe(len, x)
    if type(x) is tuple or (is_own(x) and isinstance(x, list | dict | set)):
        return len(x)
    return ask("__len__", len, x) if isinstance(x, Sized) else len(items(x))


def _reversed(x: Any) -> Any:
    if method := special(x, "__reversed__"):
        if is_own(x) or holds_values(x):
            return invoke(method, x)
        return observe(lambda y: tuple(reversed(y)), x, watched=True)
    return x[::-1] if isinstance(x, range) else view(reversed(items(x)), x, is_reversed=True)


def _iter(x: Any) -> tuple[Any, ...]:
    if not current().reading.makes_iterator:
        raise KernelError("a kernel cannot keep an iterator; index a tuple, or loop over it")
    return view(items(x), x)


def _enumerate(values: Any, start: Any = 0) -> tuple[Any, ...]:
    first = as_index(start)
    return view(((first + i, x) for i, x in enumerate(items(values))), values)


def _zip(*sequences: Any, strict: Any = False) -> tuple[Any, ...]:
    return view(zip(*map(items, sequences), strict=_constant(strict)), *sequences)


def _constant(condition: Any) -> bool:
    found = truth(condition)
    if found is not TRUE and found is not FALSE:
        raise KernelError("this needs a constant condition; write a loop with an `if`")
    return found is TRUE


def _map(function: Any, *sequences: Any) -> tuple[Any, ...]:
    return view([invoke(function, *row) for row in _zip(*sequences)], *sequences)


def _filter(function: Any, values: Any) -> tuple[Any, ...]:
    return tuple(x for x in items(values) if _constant(invoke(function or bool, x)))


def _reduce(function: Any, values: Any, *start: Any) -> Any:
    return reduce(partial(invoke, function), [*start, *items(values)])


def _sorted(values: Any, *, key: Any = None, reverse: Any = False) -> list[Any]:
    values = items(values)
    keys = _map(key, values) if key else tuple(values)
    if holds_values(keys):
        raise KernelError("sorted takes only constants inside a kernel; use min and max")
    order = observe(_order, keys, _constant(reverse))
    return own([values[i] for i in order])


def _order(keys: tuple[Any, ...], reverse: bool) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def _bisect(is_right: bool, a: Any, x: Any) -> Any:
    """The very comparisons of Python's search, so the entries need not be in order."""
    entries = items(a)

    def search(low: int, high: int) -> Any:
        if low == high:
            return low
        middle = (low + high) // 2
        below = truth(invoke(operator.lt, *(x, entries[middle])[:: 1 if is_right else -1]))
        goes_left = below if is_right else negate(below)
        return unwrap(merge(goes_left, search(low, middle), search(middle + 1, high)))

    return search(0, len(entries))


def _text(name: str, function: Callable[..., str], x: Any = "", *more: Any) -> Any:
    if isinstance(x, Value):
        return function(x, *more)
    if isinstance(x, Maybe) or (is_own(x) and not isinstance(x, list | dict | set)):
        method = special(x, name)
        return invoke(method, x, *more) if method else f"{PLACEHOLDER}{type(x).__name__}>"
    return observe(function, x, *more, watched=bool(special(x, name)))


def _copy(x: Any) -> Any:
    refuse_postponed(x)
    if method := special(x, "__copy__"):
        return invoke(method, x)
    if isinstance(x, Value):
        twin = x.duplicate()
        twin.is_array = x.is_array
        return twin
    if type(x) in (list, dict, set):
        return invoke(type(x), x)
    if is_own(x):
        return like(x, parts(x) or ())
    if not isinstance(x, (*NUMERIC, str, tuple, type(None))):
        raise KernelError(f"a kernel cannot copy a {type(x).__name__} from outside it")
    return x


def _signature(function: Any) -> inspect.Signature:
    if not isinstance(function, FunctionType) or is_ours(home(function)):
        raise KernelError("in a kernel, `signature` takes only a function from outside it")
    watch_function(function)
    return signature_of(function)


def _partial(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = partial(function, *args, **kwargs)
    own(made.keywords)
    return made


def _warn(message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    """A warning that does not depend on the arguments is given when the kernel is compiled."""
    trace = current()
    if trace.reading.ignores_warnings:
        return
    if any(x is not TRUE for x in trace.path):
        trace.refuse_if_reached(
            "a kernel cannot warn under a condition that is known only when it runs; raise an "
            "error instead, or make the kernel of a function that calls this one inside "
            '`with warnings.catch_warnings(action="ignore")`'
        )
        raise Unreachable
    warnings.warn(message, category, stacklevel=1)


def _print(*values: Any, **options: Any) -> None:
    current().refuse_if_reached(
        "`print` cannot be used in a kernel; return the value, and print it after the call"
    )
    raise Unreachable


def _filter_warnings(action: str, *which: Any, **options: Any) -> None:
    reading = current().reading
    if reading.ignores_warnings is None or action == "error":
        raise KernelError("a kernel can only ignore warnings, inside `warnings.catch_warnings()`")
    reading.ignores_warnings |= action == "ignore" and not (which or options)


def _catch_warnings(*, action: str | None = None) -> Setting:
    if action not in (None, "ignore"):
        raise KernelError("a kernel can only ignore warnings")
    return Setting(ignores_warnings=bool(action or current().reading.ignores_warnings))


def _accumulate(values: Any, func: Any = None, *, initial: Any = None) -> tuple[Any, ...]:
    step = partial(invoke, func or operator.add)
    return view(itertools.accumulate(items(values), step, initial=initial), values)


def _eagerly(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """A function of `itertools` whose arguments are all sequences."""

    def apply(*sequences: Any, **options: Any) -> tuple[Any, ...]:
        found = function(*map(items, sequences), **options)
        return tuple(current().step() or x for x in found)  # type: ignore[func-returns-value]

    return apply


FUNCTIONS: dict[object, Callable[..., Any]] = {
    **numbers.FUNCTIONS,
    any: partial(_quantifier, False),
    all: partial(_quantifier, True),
    isinstance: _isinstance,
    issubclass: partial(observe, issubclass),
    callable: callable,
    type: _type,
    super: super,
    getattr: read_attribute,
    hasattr: has,
    setattr: set_attribute,
    vars: lambda x: read_attribute(x, "__dict__"),
    object.__new__: new_object,
    object.__setattr__: set_plain_attribute,
    object.__init__: lambda x: None,
    tuple.__new__: new_tuple,
    len: _len,
    range: make_range,
    slice: slice,
    reversed: _reversed,
    sorted: _sorted,
    zip: _zip,
    map: _map,
    filter: _filter,
    iter: _iter,
    enumerate: _enumerate,
    tuple: lambda values=(): tuple(items(values)),
    list: lambda values=(): own(items(values)),
    set: lambda values=(): own(set(items(values))),
    frozenset: lambda values=(): frozenset(items(values)),
    dict: partial(make_dict, dict),
    SimpleNamespace: lambda **entries: own(SimpleNamespace(**entries)),
    OrderedDict: partial(make_dict, OrderedDict),
    str: partial(_text, "__str__", str),
    repr: partial(_text, "__repr__", repr),
    format: partial(_text, "__format__", format),
    Mapping.keys: lambda x: tuple(items(x)),
    Mapping.values: lambda x: tuple(entries(x).values()),
    Mapping.items: lambda x: tuple(entries(x).items()),
    operator.contains: contains,
    operator.getitem: subscript,
    operator.setitem: set_item,
    bisect.bisect_right: partial(_bisect, True),
    bisect.bisect_left: partial(_bisect, False),
    functools.reduce: _reduce,
    functools.partial: _partial,
    functools.wraps: lambda wrapped: partial(typing.cast, None),
    typing.cast: lambda kind, x: x,
    copy.copy: _copy,
    inspect.signature: _signature,
    contextlib.nullcontext: lambda: Setting(),
    print: _print,
    warnings.warn: _warn,
    warnings.catch_warnings: _catch_warnings,
    warnings.simplefilter: _filter_warnings,
    warnings.filterwarnings: _filter_warnings,
    itertools.accumulate: _accumulate,
    itertools.starmap: lambda function, rows: view(
        [invoke(function, *items(row)) for row in items(rows)], rows
    ),
    **{function: _eagerly(function) for function in (itertools.chain, itertools.product)},
    **{function: _eagerly(function) for function in (itertools.pairwise, itertools.zip_longest)},
}
