"""Arrays that a kernel meets whole, and not as one element: captured ones, and objects of ours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from lanewise.frontend.errors import KernelError, NeedsCall
from lanewise.frontend.origins import is_ours
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value


class WholeArray:
    """A table, a short array or a stack. None can become an operand of the call."""

    refusal: str
    """What the user is told who treats it as one element."""

    def attribute(self, name: str) -> Any:
        raise NotImplementedError


def is_array(x: object) -> bool:
    if isinstance(x, type | ModuleType | Value | str | tuple):
        return False
    # A namespace of array functions has these names too, but as methods.
    return hasattr(type(x), "dtype") and not callable(getattr(type(x), "shape", callable))


def stands_for_array(x: object) -> bool:
    """Whether it is an object of ours for an array, such as a table or a view of a captured one."""
    return is_array(x) and is_ours(type(x).__module__)


def is_pending(x: object) -> bool:
    """Whether it is a captured array, or a view or result of some, that is not an operand yet."""
    return is_array(x) and not isinstance(x, WholeArray)


def refuse_array(x: Any, *, indexed: bool = False) -> None:
    """Refuses a table that is used whole. A captured array must become an operand of the call."""
    if not is_array(x):
        return
    if isinstance(x, WholeArray):
        raise KernelError(x.refusal)
    if isinstance(x, Postponed):
        x, indexed = x.originals[0], indexed and x.only_converts
    place = current().places.get(id(x))
    raise NeedsCall(
        f"a kernel can capture an array (here a {type(x).__name__}) only where it is called, and "
        "not in work done later or in another process; pass it as an argument, and name that in "
        "lw.kernel(tables=...) if the kernel indexes it",
        (x, indexed, place if place and place[1].holds() else None),
    )


class Pending:
    """An array of ours that becomes an operand as soon as anything is asked of it."""

    shape = dtype = property(refuse_array)
    __float__ = __int__ = __index__ = __complex__ = refuse_array


class Postponed(Pending):
    """An elementwise result, such as `1 + w`, of captured arrays that are not operands yet."""

    def __init__(
        self, function: Callable[..., Any], operands: Sequence[Any], converts: bool = False
    ) -> None:
        self.function = function
        self.operands = operands
        self.originals: list[Any] = [y for x in filter(is_pending, operands) for y in originals(x)]
        self.only_converts: bool = converts and (
            not isinstance(operands[0], Postponed) or operands[0].only_converts
        )
        """Whether it is still a table if it is indexed."""


def originals(x: Any) -> list[Any]:
    """The captured arrays that a postponed result is made of, or else the array itself."""
    return x.originals if isinstance(x, Postponed) else [x]


def refuse_postponed(*given: object) -> None:
    """For code that takes any object, but treats values in another way."""
    for x in given:
        if isinstance(x, Postponed):
            refuse_array(x)
