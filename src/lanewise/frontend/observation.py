"""Lets an object's own special methods, such as `__bool__`, run, and guards what they answer."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import AnswerGuard
from lanewise.frontend.trace import current
from lanewise.ir.dtypes import find_dtype


def observe(question: Callable[..., Any], *operands: Any) -> Any:
    """The answer to a question about constants. If it changes, the next call notices."""
    changeable = [x for x in operands if may_change(x)]
    if not changeable:
        return question(*operands)
    guard = AnswerGuard(question, operands)
    if not guard.holds():
        raise KernelError(
            f"this use of a {type(changeable[0]).__name__} gives something new each time; "
            "work it out outside the kernel, and pass the numbers as arguments"
        )
    current().guards.setdefault((question, *map(id, operands)), guard)
    return guard.expected


def may_change(x: Any) -> bool:
    """Python's own containers do too, but they are watched from the moment they are read."""
    module = type(x).__module__ or ""
    if module == "builtins" or module.startswith("lanewise."):
        return False
    return not isinstance(x, Enum | tuple | str) and find_dtype(x) is None
