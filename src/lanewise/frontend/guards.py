"""Facts about the world outside a function that its graph depends on.

A compiled variant is used only while all its guards hold, so a changed global is seen at the
next call. `kernel/replay.py` has the C launcher check the first four kinds itself.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import CellType, FunctionType, MethodType
from typing import Any

MISSING: Any = object()


class Guard:
    __slots__ = ()

    def holds(self) -> bool:
        raise NotImplementedError


class ItemGuard(Guard):
    """A global, or any other entry of a dict, is unchanged or still absent."""

    __slots__ = ("expected", "holder", "key")

    def __init__(self, holder: Mapping[str, Any], key: str) -> None:
        self.holder = holder
        self.key = key
        self.expected = holder.get(key, MISSING)

    def holds(self) -> bool:
        return _same(self.holder.get(self.key, MISSING), self.expected)


class CellGuard(Guard):
    """A closure variable is unchanged."""

    __slots__ = ("cell", "expected")

    def __init__(self, cell: CellType) -> None:
        self.cell = cell
        self.expected = _contents(cell)

    def holds(self) -> bool:
        return _same(_contents(self.cell), self.expected)


class FunctionGuard(Guard):
    """A function was not changed in place, as module reloaders do."""

    __slots__ = ("code", "defaults", "function")

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.code = function.__code__
        self.defaults = function.__defaults__

    def holds(self) -> bool:
        return self.function.__code__ is self.code and self.function.__defaults__ is self.defaults


class AttributeGuard(Guard):
    """An object's attribute is unchanged."""

    __slots__ = ("expected", "holder", "name")

    def __init__(self, holder: object, name: str) -> None:
        self.holder = holder
        self.name = name
        self.expected = getattr(holder, name, MISSING)

    def holds(self) -> bool:
        return _same(getattr(self.holder, self.name, MISSING), self.expected)


class AnswerGuard(Guard):
    """A question about some objects, such as whether one is true, has the answer that it had."""

    __slots__ = ("expected", "operands", "question")

    def __init__(self, question: Callable[..., Any], operands: tuple[Any, ...]) -> None:
        self.question = question
        self.operands = operands
        self.expected = question(*operands)

    def holds(self) -> bool:
        return _same(self.question(*self.operands), self.expected)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _same(a: Any, b: Any) -> bool:
    """Whether two objects would give the same graph."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, float | complex):
        return repr(a) == repr(b)
    return isinstance(a, int | str | MethodType) and a == b
