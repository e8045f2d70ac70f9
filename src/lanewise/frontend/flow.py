"""Joins the ways through a block of statements into selects."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any, Literal, NamedTuple

from lanewise.frontend.conversion import NUMBER, NUMERIC, choose
from lanewise.frontend.errors import KernelError
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import both, either, negate, select

Variables = dict[str, Any]
Way = Literal["next", "break", "continue", "return"]


class Exit(NamedTuple):
    """When a block is left in one way, and with what: its variables, or the value returned."""

    condition: Node
    payload: Any


# The conditions exclude each other. No exit at all means that the block always raises.
Outcome = dict[Way, Exit]


class Unreachable(Exception):
    """The expression being read calls a helper that always raises."""


class Unusable:
    """Stands in for a variable that has no single meaning. Reading it is an error."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


UNSET = Unusable("may not have been given a value; set it before the branch or loop")


class Tentative(Unusable):
    """Set by a loop that a call's numbers may give no turn. Reading it has that checked."""

    def __init__(self, value: Any, unset: Node) -> None:
        super().__init__(UNSET.reason)
        self.value = value
        self.unset = unset


def like(model: Any, items: Iterable[Any]) -> Any:
    """A tuple, named tuple or list of the model's class."""
    return model._make(items) if hasattr(model, "_make") else type(model)(items)


def merge(condition: Node, a: Any, b: Any) -> Any:
    """`a` where the condition holds and `b` elsewhere."""
    if a is b or (type(a) is type(b) and isinstance(a, (*NUMBER, str)) and repr(a) == repr(b)):
        return a
    if isinstance(a, NUMERIC) and isinstance(b, NUMERIC):
        return choose(condition, a, b)
    if isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
        return like(a, (merge(condition, *pair) for pair in zip(a, b, strict=True)))
    raise KernelError(
        f"one branch gives {describe(a)} and another {describe(b)}; every path must give a "
        "number, or tuples of one length"
        + ("" if condition.per_element else ", unless the condition's parameters are `static`")
    )


def describe(x: Any) -> str:
    if x is None:
        return "None (is a `return` missing?)"
    if isinstance(x, tuple):
        return f"a tuple of {len(x)}"
    return "a number" if isinstance(x, NUMERIC) else f"a {type(x).__name__}"


def merge_variables(condition: Node, a: Variables, b: Variables) -> Variables:
    merged = dict.fromkeys(b, UNSET)
    for name, x in a.items():
        y = b.get(name, UNSET)
        if x is y:
            merged[name] = x
        elif isinstance(x, Unusable) or isinstance(y, Unusable):
            merged[name] = Unusable((x if isinstance(x, Unusable) else y).reason)
        else:
            try:
                merged[name] = merge(condition, x, y)
            except (KernelError, TypeError) as error:
                merged[name] = Unusable(f"has no single type here: {error.args[0]}")
    return merged


def fork(condition: Node, taken: Outcome, other: Outcome) -> Outcome:
    """The outcome of doing one thing where the condition holds, and another elsewhere."""
    if not other or condition is TRUE:
        return taken
    if not taken or condition is FALSE:
        return other
    joined: Outcome = {}
    for way, (when, payload) in taken.items():
        if way in other:
            join = merge if way == "return" else merge_variables
            payload = join(condition, payload, other[way].payload)
            joined[way] = Exit(select(condition, when, other[way].condition), payload)
        else:
            joined[way] = Exit(both(condition, when), payload)
    for way, (when, payload) in other.items():
        joined.setdefault(way, Exit(both(negate(condition), when), payload))
    return settle(joined)


def settle(outcome: Outcome) -> Outcome:
    """An outcome's only exit is always taken."""
    if len(outcome) != 1:
        return outcome
    return {way: Exit(TRUE, payload) for way, (_, payload) in outcome.items()}


def any_exit(outcome: Outcome) -> Node:
    return reduce(either, (condition for condition, _ in outcome.values()), FALSE)


def resume(outcome: Outcome, way: Way) -> Outcome:
    """The outcome in which elements that left by `break` or `continue` go on with the others."""
    rest = dict(outcome)
    if way in rest:
        left, onward = rest.pop(way), rest.get("next")
        if onward:
            variables = merge_variables(left.condition, left.payload, onward.payload)
            left = Exit(either(left.condition, onward.condition), variables)
        rest["next"] = left
    return settle(rest)
