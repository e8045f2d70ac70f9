"""Facts about the world outside a function that its graph depends on.

A compiled variant is used only while all its guards hold, so a changed global is seen at the
next call. `planning/replay.py` has the C launcher check most kinds itself.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Number
from types import BuiltinMethodType, CellType, FunctionType, MethodType, UnionType
from typing import Any

import numpy as np

MISSING: Any = object()


class Guard:
    """`look` gives what was `expected` when the guard was made, as long as it holds."""

    __slots__ = ("expected",)
    expected: Any

    def look(self) -> Any:
        raise NotImplementedError

    def holds(self) -> bool:
        return same(self.look(), self.expected)


class Place(Guard):
    """Only says where an array is fetched from, which the fast path reads as `array`."""

    @property
    def array(self) -> Any:
        return self.look()


class ItemGuard(Guard):
    """A global, or any other entry of a dict, is unchanged or still absent."""

    __slots__ = ("holder", "key")

    def __init__(self, holder: Mapping[Any, Any], key: Any) -> None:
        self.holder = holder
        self.key = key
        self.expected = self.look()

    def look(self) -> Any:
        return self.holder.get(self.key, MISSING)

    def holds(self) -> bool:
        found = self.holder.get(self.key, MISSING)
        return found is self.expected or same(found, self.expected)


class CellGuard(Guard):
    """A closure variable is unchanged."""

    __slots__ = ("cell",)

    def __init__(self, cell: CellType) -> None:
        self.cell = cell
        self.expected = self.look()

    def look(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return MISSING


class FunctionGuard(Guard):
    """A function was not changed in place, as module reloaders do."""

    __slots__ = ("function",)

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.expected = self.look()

    def look(self) -> Any:
        return self.function.__code__, self.function.__defaults__

    def holds(self) -> bool:
        code, defaults = self.expected
        return self.function.__code__ is code and self.function.__defaults__ is defaults


class AttributeGuard(Guard):
    """An object's attribute is unchanged."""

    __slots__ = ("holder", "name")

    def __init__(self, holder: object, name: str) -> None:
        self.holder = holder
        self.name = name
        self.expected = self.look()

    def look(self) -> Any:
        try:
            return getattr(self.holder, self.name, MISSING)
        except Exception as error:
            return error


class EmptyGuard(Guard):
    """A dict is still empty, or still is not."""

    __slots__ = ("holder",)

    def __init__(self, holder: dict[Any, Any]) -> None:
        self.holder = holder
        self.expected = self.look()

    def look(self) -> Any:
        return not self.holder


class AnswerGuard(Guard):
    """A question about some objects, such as whether one is true, has the answer that it had.

    An error counts as an answer, since a `try` in the function may have handled it.
    """

    __slots__ = ("operands", "question")

    def __init__(self, question: Callable[..., Any], operands: tuple[Any, ...]) -> None:
        self.question = question
        self.operands = operands
        self.expected = self.look()

    def look(self) -> Any:
        try:
            return self.question(*self.operands)
        except Exception as error:
            return error


def same(a: Any, b: Any) -> bool:
    """Whether two objects would give the same graph."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if type(a) is list or (isinstance(a, tuple) and not hasattr(a, "__dict__")):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return same(_entries(a), _entries(b))
    if isinstance(a, np.generic):
        return bool(a.tobytes() == b.tobytes())
    if type(a) in (int, str, bytes, MethodType, BuiltinMethodType, UnionType):
        return bool(a == b)
    is_plain_number = isinstance(a, Number) and not hasattr(a, "__dict__")
    return (is_plain_number or isinstance(a, Exception)) and repr(a) == repr(b)


def _entries(mapping: dict[Any, Any]) -> list[Any]:
    """Its items, and a subclass's attributes."""
    return [*dict.items(mapping), *dict.items(getattr(mapping, "__dict__", {}))]
