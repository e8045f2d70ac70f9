"""Turns a Python loop into a loop node.

The body is read with each changing variable replaced by a carried leaf. If a variable comes out
of the body with a wider type than it went in with, the body is read again with that type.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lanewise.frontend.conversion import truth
from lanewise.frontend.counters import LoopCounts
from lanewise.frontend.flow import (
    UNSET,
    Exit,
    Outcome,
    Tentative,
    Unusable,
    Variables,
    entangle,
    fork,
    resume,
)
from lanewise.frontend.mutation import is_stale, make_stale, sharers, write
from lanewise.frontend.reading.carried import Carried, Slot, nesting, numbers_in, refill
from lanewise.frontend.reading.frame import Frame, Step
from lanewise.frontend.trace import Raised
from lanewise.frontend.value import Value, next_serial
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import FALSE, TRUE, Node, fresh
from lanewise.ir.simplify import both, negate

_RESHAPED = Unusable("changes inside the loop, so it must stay a number or a tuple of numbers")
_MIDWAY = Unusable("is set by a loop that the error left; set it again in the handler")


class _Iteration(NamedTuple):
    """What one pass through the body does."""

    again: Node
    endless: bool
    variables: Variables
    broke: Node
    returned: Exit | None
    raised: tuple[Raised, ...]


def _pair(value: Any, unset: Node) -> tuple[Any, Node]:
    return value, unset


class Loop:
    """`while test(): body()`, then `otherwise()` for the elements that did not break."""

    def __init__(self, frame: Frame, names: list[str], test: Callable[[], Any], body: Step) -> None:
        self.frame = frame
        self.names = names
        self.test = test
        self.body = body
        self.active = fresh("carried", BOOL)

    def read(self, otherwise: Step, *, always_ends: bool = False) -> Outcome:
        frame, trace = self.frame, self.frame.trace
        entry = truth(self.test())
        if entry is FALSE:
            return frame.sequence([otherwise])
        start, counts = frame.variables, LoopCounts()
        firsts = {
            name: [x.duplicate() for x in numbers]
            for name in self.names
            if (numbers := numbers_in(start.get(name))) is not None
        }
        leaves, handles, iteration = self._read_body(entry, start, firsts, counts)
        carried = Carried()
        # A loop that might not end must stay out of branches not taken. One that runs alike for
        # all elements need not, and its work on Python numbers is then done once, in float64.
        varies = entry.per_element or iteration.again.per_element
        trace.reading.branched |= varies and not iteration.raised
        reached = trace.reached(by_any=always_ends and not varies)
        wanted = trace.wanted
        if varies and trace.masked:  # the whole mask would spread a row's loop over its elements
            lasts = [x for name in leaves for x in numbers_in(iteration.variables.get(name)) or ()]
            values = [*lasts, *(x for each in firsts.values() for x in each)]
            nodes = [entry, iteration.again, *(x.node for x in values)]
            wanted = negate(trace.masked(trace.frames.span_of(nodes), None))
        enters = both(reached, both(wanted, entry) if varies else entry)
        carried.add(self.active, enters, iteration.again)
        ends = iteration.variables
        finals = {
            name: carried.carry(start[name], leaves[name], firsts[name], ends.get(name))
            for name in leaves
        }
        for name in self.names:
            if name not in leaves:
                last = ends.get(name, UNSET)
                finals[name] = carried.keep(last) if numbers_in(last) else lambda: UNSET
        broke = carried.keep(Value(iteration.broke, BOOL))
        returned = iteration.returned and carried.keep(Value(iteration.returned.condition, BOOL))
        value = iteration.returned and carried.keep(iteration.returned.payload)
        set_counts = counts.carry(carried.add)
        failures = [carried.keep(Value(x.condition, BOOL)) for x in iteration.raised]

        set_counts(carried.result)
        for raised, failure in zip(iteration.raised, failures, strict=True):
            seen = dict(raised.variables)
            if frame in seen:
                seen[frame] = start | dict.fromkeys(self.names, _MIDWAY)
            trace.pass_on(raised._replace(condition=failure().node, variables=seen))
        frame.variables = start | {name: final() for name, final in finals.items()}
        for name in finals.keys() - leaves.keys() if entry is not TRUE else ():
            state = frame.variables[name], negate(entry)
            is_new = name not in start and state[0] is not UNSET
            frame.variables[name] = Tentative(partial(_pair, *state)) if is_new else UNSET
        for name, handle in handles.items():
            self._note_shapes(name, firsts[name], ends.get(name), entry, carried.result(0))
            self._relate(name, start[name], firsts[name], ends.get(name) is handle)
        if iteration.endless and entry is TRUE:
            rest = {} if iteration.broke is FALSE and returned else frame.proceed()
        else:
            left = FALSE if iteration.broke is FALSE else broke().node
            with trace.under(*([truth(~returned())] if returned else [])):
                rest = frame.branch(left, frame.proceed, otherwise)
        if returned and value:
            return fork(returned().node, {"return": Exit(TRUE, value())}, rest)
        return rest

    def _read_body(
        self, entry: Node, start: Variables, firsts: dict[str, list[Value]], counts: LoopCounts
    ) -> tuple[dict[str, list[Value]], Variables, _Iteration]:
        """Reads the body until it leaves each variable in the type that it found it in.

        An array that it changes in place is out of date from the start, under any other name.
        """
        frame, trace = self.frame, self.frame.trace
        slots = {name: [Slot.of(x) for x in numbers] for name, numbers in firsts.items()}
        originals = {name: numbers_in(start[name]) or [] for name in slots}
        arrays = [y for xs in originals.values() for x in xs for y in sharers(x)]
        while True:
            undo, known = trace.checkpoint(), sum(map(is_stale, arrays))
            with trace.reading.setting(loop_start=next_serial()):
                leaves = {name: [slot.leaf() for slot in slots[name]] for name in slots}
                handles = {}
                for name in slots:
                    copies = [x.duplicate() for x in leaves[name]]
                    for copy, original in zip(copies, originals[name], strict=True):
                        entangle(copy, original)
                    handles[name] = refill(start[name], iter(copies))
                frame.variables = start | {name: _RESHAPED for name in self.names if name in start}
                frame.variables |= handles
                with trace.under(entry, self.active), counts.in_body():
                    iteration = self._iterate()
            widened = self._widen(leaves, start, iteration.variables)
            stale = list(filter(is_stale, arrays))
            if widened == slots and len(stale) == known and counts.are_settled:
                return leaves, handles, iteration
            slots = widened
            undo()
            for x in stale:
                make_stale(x)

    def _note_shapes(
        self, name: str, firsts: list[Value], end: Any, entry: Node, condition: Node
    ) -> None:
        """A variable has one shape only if it is the same after no iteration, one and many."""
        finals = numbers_in(self.frame.variables[name]) or []
        for first, last, final in zip(firsts, numbers_in(end) or (), finals, strict=False):
            ways = (last, final) if entry is TRUE else (first, last, final)
            if final.node.op == "result":
                sides = [(x.node, x.inputs) for x in ways]
                self.frame.trace.frames.branches[final.node] = condition, sides

    def _relate(self, name: str, original: Any, first: list[Value], is_same: bool) -> None:
        """An array that the loop changed only in place is still the array that it started as."""
        final = self.frame.variables[name]
        if isinstance(original, Value) and is_same and is_stale(original):
            original.node = first[0].node
            self.frame.variables[name] = write(original, final, to_argument=True)
        elif isinstance(final, Value):
            entangle(final, original)

    def _iterate(self) -> _Iteration:
        frame = self.frame
        with frame.trace.scope() as scope:
            outcome = resume(frame.sequence([self.body]), "continue")
            again, endless = FALSE, True
            if "next" in outcome:
                onward, variables = outcome["next"]
                frame.variables = dict(variables)
                with frame.trace.under(onward):
                    test = truth(self.test())
                again, endless = both(both(onward, test), negate(scope.failed)), test is TRUE
                outcome["next"] = Exit(onward, frame.variables)
        broke = outcome["break"].condition if "break" in outcome else FALSE
        staying = resume(outcome, "break").get("next")
        variables = staying.payload if staying else {}
        return _Iteration(again, endless, variables, broke, outcome.get("return"), scope.raised)

    @staticmethod
    def _widen(
        leaves: dict[str, list[Value]], start: Variables, end: Variables
    ) -> dict[str, list[Slot]]:
        """The slots that hold what an iteration left, less the variables that cannot be carried."""
        widened = {}
        for name in leaves:
            last = numbers_in(end[name]) if name in end else leaves[name]
            if last is not None and (name not in end or nesting(end[name]) == nesting(start[name])):
                widened[name] = list(map(Slot.of, leaves[name], last))
        return widened
