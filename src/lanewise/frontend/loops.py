"""Turns a Python loop into a loop node.

The body is read with each changing variable replaced by a carried leaf. If a variable comes out
of the body with a wider type than it went in with, the body is read again with that type.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from lanewise.frontend.conversion import NUMERIC, as_value, common, convert, truth
from lanewise.frontend.flow import (
    UNSET,
    Exit,
    Outcome,
    Tentative,
    Unusable,
    Variables,
    fork,
    like,
    resume,
)
from lanewise.frontend.frame import Frame, Step
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import FALSE, TRUE, Node, fresh, loop, result
from lanewise.ir.promotion import Typed
from lanewise.ir.simplify import both, const, negate, rewrite

_RESHAPED = Unusable("changes inside the loop, so it must stay a number or a tuple of numbers")


class _Slot(NamedTuple):
    """The type of one carried number."""

    typed: Typed
    per_element: bool


class _Turn(NamedTuple):
    """What one pass through the body does."""

    again: Node
    endless: bool
    variables: Variables
    broke: Node
    returned: Exit | None


def _numbers(x: Any) -> list[Value] | None:
    """The numbers in a number or a nest of tuples; None if it holds anything else."""
    if isinstance(x, NUMERIC):
        return [as_value(x)]
    if not isinstance(x, tuple | list):
        return None
    inner = [_numbers(item) for item in x]
    if any(numbers is None for numbers in inner):
        return None
    return [number for numbers in inner for number in numbers or ()]


def _refill(model: Any, numbers: Iterator[Any]) -> Any:
    """The model's nest of tuples, holding other numbers."""
    if isinstance(model, tuple | list):
        return like(model, [_refill(item, numbers) for item in model])
    return next(numbers)


def _nesting(x: Any) -> Any:
    return (type(x), [_nesting(item) for item in x]) if isinstance(x, tuple | list) else None


class _Carried:
    """Collects the slots of a loop node, and reads their final values."""

    def __init__(self) -> None:
        self._slots: list[tuple[Node, Node, Node]] = []

    def add(self, leaf: Node, first: Node, following: Node) -> int:
        self._slots.append((leaf, first, following))
        return len(self._slots) - 1

    def keep(self, x: Any) -> Callable[[], Any]:
        """Carries out something that is set in every turn, and is not read by the next."""
        numbers = _numbers(x)
        if numbers is None:
            return lambda: x
        positions = [
            self.add(fresh("carried", v.node.dtype), const(0, v.node.dtype), v.node)
            for v in numbers
        ]
        return lambda: self.read(x, positions, [v.typed for v in numbers])

    def read(self, model: Any, positions: list[int], types: list[Typed]) -> Any:
        pairs = zip(positions, types, strict=True)
        return _refill(model, (Value(self._results[i], *typed) for i, typed in pairs))

    @cached_property
    def _results(self) -> list[Node]:
        """Slots that no element touches get a loop of their own, so that they stay uniform."""
        whole = loop(*zip(*self._slots, strict=True))
        results = [result(whole, i) for i in range(len(self._slots))]
        shared = [i for i, slot in enumerate(self._slots) if not any(x.per_element for x in slot)]
        if whole.per_element and 0 in shared:
            (apart,) = rewrite([loop(*zip(*(self._slots[i] for i in shared), strict=True))])
            for position, i in enumerate(shared):
                results[i] = result(apart, position)
        return results


class Loop:
    """`while test(): body()`, then `otherwise()` for the elements that did not break."""

    def __init__(self, frame: Frame, names: list[str], test: Callable[[], Any], body: Step) -> None:
        self.frame = frame
        self.names = names
        self.test = test
        self.body = body

    def read(self, otherwise: Step, *, always_ends: bool = False) -> Outcome:
        frame = self.frame
        entry = truth(self.test())
        if entry is FALSE:
            return frame.sequence([otherwise])
        start = frame.variables
        slots = {
            name: [_Slot(x.typed, x.node.per_element) for x in numbers]
            for name in self.names
            if (numbers := _numbers(start.get(name))) is not None
        }
        active = fresh("carried", BOOL)
        while True:
            leaves = {name: [self._leaf(slot) for slot in slots[name]] for name in slots}
            frame.variables = start | {name: _RESHAPED for name in self.names if name in start}
            frame.variables |= {name: _refill(start[name], iter(leaves[name])) for name in slots}
            with frame.trace.under(entry, active):
                turn = self._turn()
            widened = self._widen(slots, leaves, start, turn.variables)
            if widened == slots:
                break
            slots = widened
        carried = _Carried()
        # A loop that might not end must stay out of branches not taken. One that turns alike for
        # all elements need not, and its work on Python numbers is then done once, in float64.
        varies = entry.per_element or turn.again.per_element
        reached = frame.trace.reached(by_any=always_ends and not varies)
        enters = both(reached, both(frame.trace.wanted, entry) if varies else entry)
        carried.add(active, enters, turn.again)
        finals = {
            name: self._carry(carried, leaves[name], start[name], turn.variables.get(name))
            for name in slots
        }
        for name in self.names:
            if name not in slots:
                last = turn.variables.get(name, UNSET) if entry.is_uniform else UNSET
                finals[name] = carried.keep(last) if _numbers(last) else lambda: UNSET
        broke = carried.keep(Value(turn.broke, BOOL))
        returned = turn.returned and carried.keep(Value(turn.returned.condition, BOOL))
        value = turn.returned and carried.keep(turn.returned.payload)
        frame.variables = start | {name: final() for name, final in finals.items()}
        for name in finals.keys() - slots.keys() if entry is not TRUE else ():
            last = frame.variables[name]
            is_new = name not in start and last is not UNSET
            frame.variables[name] = Tentative(last, negate(entry)) if is_new else UNSET
        if turn.endless and entry is TRUE:
            rest = {} if turn.broke is FALSE and returned else frame.proceed()
        else:
            left = FALSE if turn.broke is FALSE else broke().node
            with frame.trace.under(*([truth(~returned())] if returned else [])):
                rest = frame.branch(left, frame.proceed, otherwise)
        if returned and value:
            return fork(returned().node, {"return": Exit(TRUE, value())}, rest)
        return rest

    def _leaf(self, slot: _Slot) -> Value:
        dtype = self.frame.trace.computed(*slot)
        return Value(fresh("carried", dtype, per_element=slot.per_element), *slot.typed)

    def _turn(self) -> _Turn:
        frame = self.frame
        outcome = resume(frame.sequence([self.body]), "continue")
        again, endless = FALSE, True
        if "next" in outcome:
            onward, variables = outcome["next"]
            frame.variables = dict(variables)
            with frame.trace.under(onward):
                test = truth(self.test())
            again, endless = both(onward, test), test is TRUE
            outcome["next"] = Exit(onward, frame.variables)
        broke = outcome["break"].condition if "break" in outcome else FALSE
        staying = resume(outcome, "break").get("next")
        variables = staying.payload if staying else {}
        return _Turn(again, endless, variables, broke, outcome.get("return"))

    @staticmethod
    def _widen(
        slots: dict[str, list[_Slot]],
        leaves: dict[str, list[Value]],
        start: Variables,
        end: Variables,
    ) -> dict[str, list[_Slot]]:
        """The slots that hold what a turn left, less the variables that cannot be carried."""
        widened = {}
        for name in slots:
            last = end.get(name, start[name])
            numbers = _numbers(last)
            if numbers is not None and _nesting(last) == _nesting(start[name]):
                widened[name] = [
                    _Slot(common([leaf, x]), leaf.node.per_element or x.node.per_element)
                    for leaf, x in zip(leaves[name], numbers, strict=True)
                ]
        return widened

    @staticmethod
    def _carry(carried: _Carried, leaves: list[Value], first: Any, last: Any) -> Callable[[], Any]:
        triples = zip(leaves, _numbers(first) or (), _numbers(last) or leaves, strict=True)
        positions = [
            carried.add(leaf.node, convert(a, leaf.node.dtype), convert(b, leaf.node.dtype))
            for leaf, a, b in triples
        ]
        return lambda: carried.read(first, positions, [leaf.typed for leaf in leaves])
