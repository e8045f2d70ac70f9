"""Makes instances of Python classes inside a kernel. They are real, and hold its values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from types import FunctionType
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.sequences import items
from lanewise.frontend.observation import ask, class_member, special
from lanewise.frontend.origins import home, loaded
from lanewise.frontend.structure import holds_values, own
from lanewise.frontend.trace import invoke

_WRITTEN_IN_PYTHON = 1 << 9  # the flag of a heap type
_IMMUTABLE = 1 << 8


def can_construct(kind: type) -> bool:
    """Whether a class is written in Python, on top of `object`, `tuple` or an exception."""
    if issubclass(kind, (BaseException, Enum, *_made_by_python())):
        return True
    bases = (base for base in kind.__mro__ if base not in (object, tuple))
    return all(
        base.__flags__ & (_WRITTEN_IN_PYTHON | _IMMUTABLE) == _WRITTEN_IN_PYTHON
        or base.__module__ == "typing"
        for base in bases
    )


def _made_by_python() -> tuple[type, ...]:
    """Classes whose instances are made from constants by Python itself, with no effect outside."""
    return (
        *loaded("fractions", "Fraction"),
        *loaded("decimal", "Decimal"),
        *loaded("torch.nn", "Module"),
    )


def construct(kind: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if issubclass(kind, BaseException):
        return kind(*args, **kwargs)
    if issubclass(kind, (Enum, *_made_by_python())):
        if holds_values((*args, *kwargs.values())):
            raise KernelError(f"`{kind.__name__}` takes only constants inside a kernel")
        if issubclass(kind, loaded("torch.nn", "Module")):
            return _module(kind, args, kwargs)
        return ask("", lambda *given: kind(*given, **kwargs), *args)
    if method := special(kind, "__call__"):
        return invoke(method, kind, *args, **kwargs)
    new = class_member(kind, "__new__")
    new = new.__func__ if isinstance(new, staticmethod) else None
    if not isinstance(new, FunctionType):
        instance = new_tuple(kind, *args) if issubclass(kind, tuple) else new_object(kind)
    elif (home(new) or "").startswith("namedtuple_"):
        instance = new(kind, *args, **kwargs)
    else:
        instance = invoke(new, kind, *args, **kwargs)
    if isinstance(instance, kind) and (initialise := special(instance, "__init__")):
        invoke(initialise, instance, *args, **kwargs)
    elif (args or kwargs) and not new and not issubclass(kind, tuple):
        raise KernelError(f"`{kind.__name__}` takes no arguments")
    return instance


def _module(kind: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if not kind.__module__.startswith("torch.") or not _are_plain((*args, *kwargs.values())):
        raise KernelError(f"make the `{kind.__name__}` before the call, and use it in the kernel")
    return kind(*args, **kwargs)


def _are_plain(constants: Sequence[Any]) -> bool:
    return all(isinstance(x, int | float | str | None) for x in constants)


def new_object(kind: type) -> Any:
    if hasattr(kind, "__del__"):
        raise KernelError(f"a kernel cannot make a `{kind.__name__}`, which has a `__del__`")
    return own(object.__new__(kind))


def new_tuple(kind: type, entries: Any = ()) -> Any:
    return tuple.__new__(kind, items(entries))
