"""Lets an object's own special methods, such as `__bool__`, run, and guards what they answer."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from types import MappingProxyType
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import AnswerGuard
from lanewise.frontend.trace import current
from lanewise.frontend.value import PLACEHOLDER
from lanewise.ir.dtypes import find_dtype


def observe(question: Callable[..., Any], *operands: Any) -> Any:
    """The answer to a question about constants. If it changes, the next call notices."""
    changeable = [x for x in operands if may_change(x)]
    if not changeable:
        answer = question(*operands)
        if not isinstance(answer, str) and any(map(_shows_a_value, operands)):
            raise KernelError("the text of a run-time value can only go into an error's message")
        return answer
    guard = AnswerGuard(question, operands)
    if not guard.holds():
        raise KernelError(
            f"this use of a {type(changeable[0]).__name__} gives something new each time; "
            "work it out outside the kernel, and pass the numbers as arguments"
        )
    current().guards.setdefault((question, *map(id, operands)), guard)
    return guard.expected


def _shows_a_value(x: Any) -> bool:
    return isinstance(x, str) and PLACEHOLDER in x


def may_change(x: Any) -> bool:
    """Python's own containers do too, but they are watched from the moment they are read."""
    module = type(x).__module__ or ""
    if module == "builtins" or module.startswith("lanewise."):
        return isinstance(x, MappingProxyType | bytearray)
    return not isinstance(x, Enum | tuple | str) and find_dtype(x) is None
