"""The methods of Python's strings, numbers, tuples, lists, dicts and sets."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import MappingProxyType, MethodType
from typing import Any

from lanewise.frontend.captures import admit, read_item
from lanewise.frontend.conversion import NUMBER
from lanewise.frontend.errors import KernelError, instead_of
from lanewise.frontend.guards import MISSING
from lanewise.frontend.mutation import reshape
from lanewise.frontend.objects.sequences import (
    as_index,
    at_key,
    entries,
    items,
    key_in,
    set_item,
    stored_entries,
)
from lanewise.frontend.objects.views import view
from lanewise.frontend.observation import observe
from lanewise.frontend.operators import require_short_text
from lanewise.frontend.structure import holds_values, is_own, own
from lanewise.frontend.trace import invoke
from lanewise.frontend.value import Value


def make_dict(kind: type, source: Any = (), /, **more: Any) -> Any:
    pairs = entries(source) if hasattr(type(source), "keys") else map(items, items(source))
    return own(kind(pairs, **more))


def _get(owner: Any, key: Any, default: Any = None) -> Any:
    key = key_in(owner, key)
    if isinstance(key, Value) and type(owner) is dict and default is not MISSING:
        return at_key(owner, key, default)
    if is_own(owner):
        return owner.get(key, default)
    is_plain = type(owner) is dict and type(key) in (str, int)
    found = read_item(owner, key) if is_plain else observe(dict.get, owner, key, MISSING)
    return default if found is MISSING else admit(found)


def _update(owner: Any, /, *source: Any, **more: Any) -> None:
    for key, x in make_dict(dict, *source, **more).items():
        set_item(owner, key, x)


def _set_default(owner: Any, key: Any, default: Any = None) -> Any:
    if _get(owner, key, MISSING) is MISSING:
        set_item(owner, key, default)
    return _get(owner, key)


def _pop(owner: Any, *args: Any) -> Any:
    args = tuple(map(as_index, args)) if isinstance(owner, list) else args
    try:
        return reshape(owner, partial(owner.pop, *args))
    except LookupError as error:
        raise instead_of(error) from None


def _remove(owner: Any, x: Any) -> None:
    try:
        reshape(owner, partial(owner.remove, x))
    except KeyError as error:
        raise instead_of(error) from None


def _changes(name: str, *readers: Callable[[Any], Any]) -> Callable[..., Any]:
    """A method that changes its owner, once each argument has gone through its reader."""

    def change(owner: Any, *args: Any) -> Any:
        given = [read(x) for read, x in zip(readers, args, strict=True)]
        return reshape(owner, partial(getattr(owner, name), *given))

    return change


def _same(x: Any) -> Any:
    return x


def _sort(owner: Any, **options: Any) -> None:
    set_item(owner, slice(None), invoke(sorted, owner, **options))


_METHODS: dict[type, dict[str, Any]] = {
    dict: {
        "get": _get,
        "keys": lambda owner: view(items(owner), owner),
        "values": lambda owner: view(stored_entries(owner).values(), owner),
        "items": lambda owner: view(stored_entries(owner).items(), owner),
        "copy": partial(make_dict, dict),
        "update": _update,
        "setdefault": _set_default,
        "pop": _pop,
        "clear": _changes("clear"),
    },
    list: {
        "copy": lambda owner: own(items(owner)),
        "append": _changes("append", _same),
        "extend": _changes("extend", items),
        "insert": _changes("insert", as_index, _same),
        "reverse": _changes("reverse"),
        "clear": _changes("clear"),
        "pop": _pop,
        "sort": _sort,
    },
    set: {
        "add": _changes("add", _same),
        "discard": _changes("discard", _same),
        "update": _changes("update", items),
        "remove": _remove,
        "copy": lambda owner: own(set(items(owner))),
    },
}
_SEARCHES = ("index", "count")
_SET_QUESTIONS = ("issubset", "issuperset", "isdisjoint", "union", "intersection", "difference")


def _call_method(owner: Any, name: str, args: tuple[Any, ...], keywords: tuple[Any, ...]) -> Any:
    return getattr(owner, name)(*args, **dict(keywords))


def _ask(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name in _SEARCHES and holds_values((owner, args)):
        raise KernelError(f"`{name}` takes only constants inside a kernel; compare in a loop")
    answer = observe(_call_method, owner, name, args, tuple(kwargs.items()))
    if isinstance(answer, str):
        return require_short_text(answer)
    return own(answer.copy()) if isinstance(answer, list | set) else answer


def method_of(function: Any) -> Callable[..., Any] | None:
    """What stands for a bound method of one of Python's own types."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(function, MethodType):
        return function if isinstance(owner, Value) else None
    for kind, methods in _METHODS.items():
        if isinstance(owner, kind) and name in methods:
            return partial(methods[name], owner)
    if isinstance(owner, MappingProxyType) and name in ("keys", "values", "items"):
        return partial(_METHODS[dict][name], owner)
    is_question = isinstance(owner, list | set) and name in (*_SEARCHES, *_SET_QUESTIONS)
    if is_question or isinstance(owner, (str, bytes, tuple, range, frozenset, *NUMBER)):
        return partial(_ask, owner, name)
    return None
