"""Takes tuples, lists, dicts and the kernel's own objects apart, and puts them together again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, TypeVar

from lanewise.frontend.errors import IS_NO_KEY, KernelError
from lanewise.frontend.guards import AnswerGuard
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value

T = TypeVar("T")


class Unsettled:
    """Is not a `Value`, but is as little known while the kernel is read."""

    def __hash__(self) -> int:
        raise KernelError(IS_NO_KEY)


def own(x: T) -> T:
    """Notes that the kernel made an object, on the present path. It may change it, unwatched."""
    trace = current()
    trace.made[id(x)] = x, frozenset(trace.path)
    return x


def freeze(x: T) -> T:
    """Forbids changes to an object of the kernel's, since a copy of it would not see them."""
    trace = current()
    if known := trace.made.get(id(x)):
        trace.journal.append(lambda: trace.made.__setitem__(id(x), known))
        trace.made[id(x)] = x, None
    return x


def is_own(x: object) -> bool:
    return id(x) in current().made


def fields(x: object) -> dict[str, Any]:
    """An object's attributes, in its dict or its slots."""
    found = dict(getattr(x, "__dict__", ()))
    for name, slot in (entry for kind in type(x).__mro__ for entry in vars(kind).items()):
        if isinstance(slot, MemberDescriptorType) and name != "__dict__" and hasattr(x, name):
            found[name] = slot.__get__(x)
    return found


def parts(x: Any) -> list[Any] | None:
    """What a tuple, a list, or a dict or object of the kernel's holds. None for anything else."""
    if isinstance(x, tuple):
        found = list(tuple.__iter__(x))
    elif type(x) is list:
        if not is_own(x):
            current().guards.setdefault((tuple, id(x)), AnswerGuard(tuple, (x,)))
        found = x.copy()
    elif isinstance(x, Value) or not is_own(x):
        return None
    else:
        found = list(
            x if isinstance(x, set) else (x if isinstance(x, dict) else fields(x)).values()
        )
    # Tuples may hold one another many times over, which must not take for ever to walk.
    current().step(1 + len(found) // 16)
    return found


def outline(x: Any) -> tuple[type, object]:
    """Equal for two structures whose parts correspond."""
    if isinstance(x, tuple | list):
        return type(x), (tuple if isinstance(x, tuple) else list).__len__(x)  # type: ignore[arg-type]
    return type(x), id(x) if isinstance(x, set) else list(x if isinstance(x, dict) else fields(x))


def like(model: Any, items: Iterable[Any]) -> Any:
    """A structure of the model's outline that holds these parts."""
    kind = type(model)
    if isinstance(model, tuple):
        is_python_class = kind is tuple or hasattr(kind, "_fields") or hasattr(model, "__dict__")
        made = tuple.__new__(kind, items) if is_python_class else kind(tuple(items))
        getattr(made, "__dict__", {}).update(getattr(model, "__dict__", ()))
        return made
    if isinstance(model, list | set | dict):
        return own(kind(zip(model, items, strict=True) if isinstance(model, dict) else items))
    instance = own(blank(kind))
    for name, item in zip(fields(model), items, strict=True):
        object.__setattr__(instance, name, item)
    return instance


def blank(kind: type) -> Any:
    """An instance with no attributes yet."""
    return SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)


def leaves(x: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """All that is held, at any depth, by tuples and by what the kernel made."""
    if not (isinstance(x, tuple) or (not isinstance(x, Value) and is_own(x))):
        yield x
        return
    seen = set() if seen is None else seen
    if id(x) not in seen:
        seen.add(id(x))
        for part in parts(x) or ():
            yield from leaves(part, seen)


def holds_values(x: Any) -> bool:
    return any(isinstance(leaf, Value | Unsettled) for leaf in leaves(x))
