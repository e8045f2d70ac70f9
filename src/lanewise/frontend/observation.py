"""Asks questions of objects from outside a kernel, and guards what they answer."""

from __future__ import annotations

from collections.abc import Callable, MappingView
from enum import Enum
from types import FunctionType, MappingProxyType
from typing import Any

from lanewise.frontend.errors import KernelError, instead_of
from lanewise.frontend.guards import MISSING, AnswerGuard, AttributeGuard, Guard
from lanewise.frontend.origins import is_library, is_ours
from lanewise.frontend.structure import is_own, leaves, like, parts
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import PLACEHOLDER, Value
from lanewise.ir.dtypes import find_dtype

_ATOMS = frozenset((bool, int, float, complex, str, type(None), range, Value))
_PLAIN = _ATOMS | {tuple, list, dict, set}


class _Unrepeatable(KernelError):
    """An answer cannot be guarded, since it is a new object each time."""


def observe(question: Callable[..., Any], *operands: Any, watched: bool = False) -> Any:
    """The answer to a question about constants. If it changes, the next call notices."""
    changeable = [x for x in leaves(operands) if _is_watched(x)]
    if not (changeable or watched):
        try:
            answer = question(*operands)
        except KernelError:
            raise
        except Exception as error:
            raise instead_of(error) from None
        if not isinstance(answer, str) and any(map(_shows_a_value, operands)):
            raise KernelError("the text of a run-time value can only go into an error's message")
        return answer
    guard = AnswerGuard(question, tuple(map(_snapshot, operands)))
    if not guard.holds():
        raise _Unrepeatable(
            f"this use of a {type([*changeable, *operands][0]).__name__} gives something new each "
            "time; work it out outside the kernel, and pass the numbers as arguments"
        )
    current().guards.setdefault((question, *map(id, guard.operands)), guard)
    return answer_of(guard.expected)


def answer_of(found: Any) -> Any:
    """What a guard saw, which is raised if it is an error."""
    if isinstance(found, Exception) and found.__traceback__:
        raise found if isinstance(found, KernelError) else instead_of(found)
    return found


def _snapshot(x: Any) -> Any:
    """A copy of the containers that the kernel may go on to change."""
    if type(x) is tuple or (isinstance(x, list | dict | set) and is_own(x)):
        inner = parts(x) or []
        copies = list(map(_snapshot, inner))
        if type(x) is not tuple or any(a is not b for a, b in zip(inner, copies, strict=True)):
            return like(x, copies)
    return x


def _shows_a_value(x: Any) -> bool:
    return isinstance(x, str) and PLACEHOLDER in x


def _is_watched(x: Any) -> bool:
    if type(x) in _ATOMS:
        return False
    if isinstance(x, slice):
        return any(map(_is_watched, (x.start, x.stop, x.step)))
    return isinstance(x, list | dict | set | MappingView) or may_change(x)


def may_change(x: Any) -> bool:
    """Whether an object, other than one of Python's containers, may answer differently later."""
    module = type(x).__module__ or ""
    if module == "builtins" or module.startswith("lanewise."):
        return isinstance(x, MappingProxyType | bytearray | memoryview)
    return not isinstance(x, Enum | tuple | str) and find_dtype(x) is None


def _look_up(classes: tuple[type, ...], name: str) -> Any:
    return next((vars(kind)[name] for kind in classes if name in vars(kind)), MISSING)


def class_member(kind: type, name: str, after: type | None = None) -> Any:
    """What a class, or its bases beyond `after`, defines under a name. MISSING if nothing."""
    classes = kind.__mro__[kind.__mro__.index(after) + 1 :] if after else kind.__mro__
    found = _look_up(classes, name)
    is_data = not (callable(found) or found is MISSING or hasattr(type(found), "__get__"))
    if is_ours(kind.__module__) or (is_library(kind.__module__) and not is_data):
        return found
    guard: Guard = AttributeGuard(kind, name)
    if after or guard.expected is not found:
        guard = AnswerGuard(_look_up, (classes, name))
    current().guards.setdefault((id(kind), name, after), guard)
    return found


def special(x: object, name: str) -> Any:
    """A special method that an object's class has written in Python, or None."""
    if type(x) in _PLAIN or is_ours(type(x).__module__):
        return None
    found = class_member(type(x), name)
    return found if isinstance(found, FunctionType) or hasattr(found, "_definition") else None


def ask(name: str, question: Callable[..., Any], x: Any, *others: Any) -> Any:
    """The answer to a question that an object's own special method may give.

    Python works it out if all is constant. Otherwise the method is inlined like any helper.
    """
    method = special(x, name)
    if method is None:
        return observe(question, x, *others)
    is_constant = not any(isinstance(y, Value) for y in leaves((x, *others)))
    if is_constant and not (any(map(is_own, (x, *others))) or current().assigned):
        try:
            return observe(question, x, *others, watched=True)
        except _Unrepeatable:
            pass
    return invoke(method, x, *others)
