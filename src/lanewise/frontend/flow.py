"""Joins the ways through a block of statements into selects."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial, reduce
from typing import Any, Literal

import numpy as np

from lanewise.frontend.conversion import (
    NUMBER,
    NUMERIC,
    Maybe,
    Quantified,
    as_value,
    choose,
    derive,
    truth,
)
from lanewise.frontend.errors import KernelError, is_final, original
from lanewise.frontend.structure import freeze, like, outline, parts
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_postponed
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import both, const, either, negate, select
from lanewise.tuples import NamedTuple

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
    """A variable that only some paths have set. Few are ever read, so it is worked out late."""

    def __init__(self, resolve: Callable[[], tuple[Any, Node]]) -> None:
        super().__init__(UNSET.reason)
        self._resolve = resolve

    @cached_property
    def state(self) -> tuple[Any, Node]:
        """Its value, and the condition under which it has none."""
        return self._resolve()


class Choice:
    """One of two strings, members of an enum or functions, as a run-time condition picks."""

    def __init__(self, condition: Node, a: Any, b: Any) -> None:
        self._sides = (condition, a), (negate(condition), b)

    def over(self, function: Callable[[Any], Any]) -> Any:
        """Applies a function to each option, for the elements that have it."""
        trace, results = current(), []
        for condition, option in self._sides:
            trace.step()
            with trace.under(condition), suppress(Unreachable):
                try:
                    is_nested = isinstance(option, Choice)
                    results.append(option.over(function) if is_nested else function(option))
                except Exception as error:
                    if not (pythons := original(error)):
                        raise
                    trace.fail(TRUE, pythons)
        if not results:
            raise Unreachable
        return merge(self._sides[0][0], results[0], results[-1])

    def _refuse(self, *others: Any) -> Any:
        raise KernelError(f"{describe(self)} can only be compared, called or used as a key")

    __eq__ = __hash__ = __bool__ = __len__ = __repr__ = __format__ = __iter__ = _refuse


def over_choices(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a function to each option of the first operand that is a `Choice`."""
    i = next(i for i, x in enumerate(operands) if isinstance(x, Choice))
    return operands[i].over(lambda option: function(*operands[:i], option, *operands[i + 1 :]))


def _is_option(x: Any) -> bool:
    return isinstance(x, Choice | str | Enum) or inspect.isroutine(x) or isinstance(x, np.ufunc)


def _merge_tentative(condition: Node, a: Any, b: Any) -> tuple[Any, Node]:
    (x, x_unset), (y, y_unset) = (
        side.state if isinstance(side, Tentative) else (side, TRUE if side is UNSET else FALSE)
        for side in (a, b)
    )
    value = y if x is UNSET else x if y is UNSET else merge(condition, x, y)
    return value, select(condition, x_unset, y_unset)


def entangle(made: Value, *sources: Any) -> None:
    """Notes that a new value may be the same array as some others."""
    for x in sources:
        if isinstance(x, Value) and (x.inputs or x.is_array):
            x.shares += (made,)
            made.shares += (x,)
            made.inputs |= x.inputs
            made.is_array |= x.is_array


def same_view(x: Value) -> Value:
    """A view of all of an array: the array itself, or under `no_grad` one with no gradient."""
    trace = current()
    if not (trace.reading.no_grad and x.node.dtype.is_inexact) or x.node.op in ("detach", "const"):
        return x
    view: Value = derive(x, [x])
    entangle(view, x)
    return view


def merge(condition: Node, a: Any, b: Any) -> Any:
    """`a` where the condition holds and `b` elsewhere."""
    if a is b or (type(a) is type(b) and isinstance(a, (*NUMBER, str)) and repr(a) == repr(b)):
        return a
    if isinstance(a, NUMERIC) and isinstance(b, NUMERIC):
        chosen = choose(condition, a, b)
        entangle(chosen, a, b)
        if isinstance(a, Value) and isinstance(b, Value) and chosen.node not in (a.node, b.node):
            current().frames.branches[chosen.node] = condition, [(x.node, x.inputs) for x in (a, b)]
        return chosen
    refuse_postponed(a, b)
    if a is None or b is None or isinstance(a, Maybe) or isinstance(b, Maybe):
        (x, x_none), (y, y_none) = map(_optional, (a, b))
        is_none = select(condition, x_none, y_none)
        if is_none is FALSE or not is_none.is_uniform:
            value = y if x is None else x if y is None else merge(condition, x, y)
            if is_none is FALSE:
                return value
            if not isinstance(value, Choice):
                return Maybe(value, is_none)
    elif _is_option(a) and _is_option(b):
        return Choice(condition, a, b)
    elif isinstance(a, Quantified) or isinstance(b, Quantified):
        kinds = {x.every for x in (a, b) if isinstance(x, Quantified)}
        others = [truth(x) for x in (a, b) if not isinstance(x, Quantified)]
        if len(kinds) == 1 and not any(x.per_element for x in (condition, *others)):
            sides = (x.condition if isinstance(x, Quantified) else truth(x) for x in (a, b))
            is_plain = not (others or a.choice or b.choice)
            choice = () if is_plain else (Value(condition, BOOL), a, b)
            return Quantified(kinds.pop(), select(condition, *sides), choice=choice)
        return merge(condition, as_value(a), as_value(b))
    else:
        first, second = parts(freeze(a)), parts(freeze(b))
        if first is not None and second is not None and outline(a) == outline(b):
            return freeze(like(a, map(partial(merge, condition), first, second)))
    raise KernelError(
        f"one branch gives {describe(a)} and another {describe(b)}; every path must give a "
        "number, or tuples of one length"
        + ("" if condition.per_element else ", unless the condition's parameters are `static`")
    )


def _optional(x: Any) -> tuple[Any, Node]:
    return (x.value, x.is_none) if isinstance(x, Maybe) else (x, TRUE if x is None else FALSE)


def no_value(model: Any) -> Any:
    """What an element has in place of a result that it has none of: NaN, or 0 for integers."""
    if isinstance(model, tuple | list):
        return like(model, map(no_value, model))
    if not isinstance(model, NUMERIC):
        return model
    value = as_value(model)
    return Value(const(math.nan if value.dtype.is_inexact else 0, value.node.dtype), *value.typed)


def describe(x: Any) -> str:
    if x is None:
        return "None (is a `return` missing?)"
    if isinstance(x, Choice):
        return "a string or an object that a run-time condition chooses"
    if isinstance(x, tuple):
        return f"a tuple of {len(x)}"
    return "a number" if isinstance(x, NUMERIC) else f"a {type(x).__name__}"


def merge_variables(condition: Node, a: Variables, b: Variables) -> Variables:
    merged = {}
    for name in a | b:
        x, y = a.get(name, UNSET), b.get(name, UNSET)
        if x is y:
            merged[name] = x
        elif isinstance(x, Unusable) or isinstance(y, Unusable):
            broken = [z for z in (x, y) if type(z) is Unusable and z is not UNSET]
            later = partial(_merge_tentative, condition, x, y)
            merged[name] = broken[0] if broken else Tentative(later)
        else:
            try:
                merged[name] = merge(condition, x, y)
            except (KernelError, TypeError) as error:
                if is_final(error):
                    raise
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
