"""One call of a function that is being read: its variables, and how its paths part and join."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

from lanewise.frontend.captures import read_cell, read_global
from lanewise.frontend.conversion import NUMERIC
from lanewise.frontend.errors import KernelError, Location, final, instead_of, is_final, locate
from lanewise.frontend.flow import (
    Exit,
    Outcome,
    Tentative,
    Unreachable,
    Unusable,
    Variables,
    any_exit,
    fork,
    merge,
    merge_variables,
    settle,
)
from lanewise.frontend.guards import MISSING
from lanewise.frontend.mutation import ignore_exit
from lanewise.frontend.origins import home, is_library, is_ours
from lanewise.frontend.source import Source
from lanewise.frontend.trace import DEEPEST_CALL, current
from lanewise.frontend.value import Value
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import negate

# Reads some statements. None stands for simply going on, with the frame's variables.
Step = Callable[[], Outcome | None]
T = TypeVar("T")

# How many times a function is inlined into itself where run-time values decide when that ends.
DEEPEST_RECURSION = 4
_WRITE_A_LOOP = "helpers are inlined, so deep recursion must end on constants; write a loop instead"


def nested(
    function: object, reader: Callable[..., T], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> T:
    """Reads a function one call deeper."""
    trace = current()
    if trace.depth >= DEEPEST_CALL:
        raise KernelError(f"calls nest more than {DEEPEST_CALL} deep; {_WRITE_A_LOOP}")
    given, branches = (*args, *kwargs.values()), sum(x is not TRUE for x in trace.path)
    earlier = [
        entry
        for entry in trace.calls
        if entry[0] is function and entry[2] < branches and _match(entry[1], given, Value)
    ]
    if len(earlier) > DEEPEST_RECURSION or any(_repeats(entry[1], given) for entry in earlier):
        message = f"a kernel's recursion goes at most {DEEPEST_RECURSION} deep; {_WRITE_A_LOOP}"
        is_uniform = all(x.is_uniform for x in trace.path)
        trace.fail(TRUE, KernelError(message) if is_uniform else final(RecursionError(message)))
        raise Unreachable
    trace.calls.append((function, given, branches))
    try:
        return reader(args, kwargs)
    finally:
        trace.calls.pop()


def _match(first: Any, second: Any, free: type) -> bool:
    """Whether two calls have the same constants, so that no constant will end the recursion."""
    return len(first) == len(second) and all(
        a is b
        or (type(a) is type(b) and (type(a) is free or (type(a) in (int, float, str) and a == b)))
        for a, b in zip(first, second, strict=True)
    )


def _repeats(first: Any, second: Any) -> bool:
    """Whether two calls have the same numbers, so that the recursion would never end."""
    is_plain = all(isinstance(x, Value | int | float | str | None) for x in first)
    pairs = zip(first, second, strict=True)
    return is_plain and all(a.node is b.node for a, b in pairs if isinstance(a, Value))


def assigned_names(statements: Iterable[ast.AST]) -> list[str]:
    """The variables that some statements may set."""
    names: dict[str, None] = {}
    for part in (part for statement in statements for part in ast.walk(statement)):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            names[part.id] = None
        elif isinstance(part, ast.FunctionDef | ast.MatchAs | ast.ExceptHandler) and part.name:
            names[part.name] = None
        elif isinstance(part, ast.alias):
            names[part.asname or part.name.partition(".")[0]] = None
    return list(names)


def _returns_numbers(outcome: Outcome) -> bool:
    returned = outcome["return"].payload if outcome.keys() == {"return"} else ...
    return all(
        isinstance(x, NUMERIC) for x in (returned if isinstance(returned, tuple) else [returned])
    )


class Frame:
    """`parent` is the frame that a nested function or a comprehension was written in."""

    def __init__(
        self,
        function: FunctionType,
        source: Source,
        variables: Variables,
        local_names: Iterable[str] = (),
        parent: Frame | None = None,
    ) -> None:
        self.function = function
        self.source = source
        self.variables = variables
        self.local_names = frozenset(local_names)
        self.parent = parent
        self.trace = current()
        self._history = len(self.trace.made), len(self.trace.changed)
        self.global_names: set[str] = set()
        self.endings = 0
        """How many `return` and `raise` statements were read."""

    def read(self, name: str) -> Any:
        found = self.variables.get(name, MISSING)
        if type(found) is Value:
            return found
        if isinstance(found, Tentative):
            value, unset = found.state
            self.trace.fail(unset, UnboundLocalError(f"`{name}` has not been given a value"))
            return value
        if isinstance(found, Unusable):
            raise KernelError(f"`{name}` {found.reason}")
        if found is not MISSING:
            return found
        code = self.function.__code__
        if name in self.local_names:
            raise KernelError(f"`{name}` is read before it is given a value")
        if self.parent:
            return self.parent.read(name)
        if name in code.co_freevars:
            found = read_cell((self.function.__closure__ or ())[code.co_freevars.index(name)])
        else:
            found = read_global(self.function, name)
        if found is MISSING:
            message = f"the name `{name}` is not defined"
            raise instead_of(NameError(message), message)
        return found

    def blame(self, error: BaseException, line: int) -> None:
        """Notes the line at which an error arose, if it is the user's."""
        code, module = self.function.__code__, home(self.function)
        if not is_ours(module) and not (isinstance(error, KernelError) and is_library(module)):
            locate(error, Location(code.co_filename, line, code.co_name, self.source.line(line)))

    def proceed(self) -> Outcome:
        return {"next": Exit(TRUE, self.variables)}

    def sequence(self, steps: Iterable[Step]) -> Outcome:
        """Takes steps in turn, each for the elements that have not left yet."""
        earlier: list[tuple[Node, Outcome]] = []
        with self.trace.under():
            for step in steps:
                outcome = step()
                if outcome is None:
                    continue
                if "next" not in outcome:
                    break
                self.variables = outcome.pop("next").payload
                if outcome:
                    self.variables = dict(self.variables)
                    earlier.append((any_exit(outcome), settle(outcome)))
                    self.trace.path.append(negate(earlier[-1][0]))
                    if len(self.trace.made) > self._history[0] and _returns_numbers(outcome):
                        ignore_exit(self.trace.path[-1], *self._history)
            else:
                outcome = self.proceed()
        for left, exits in reversed(earlier):
            outcome = fork(left, exits, outcome)
        return outcome

    def branch(self, condition: Node, taken: Step, other: Step) -> Outcome:
        """Reads both sides of a branch, or only the one that a constant condition picks."""
        if condition is TRUE or condition is FALSE:
            with self.trace.under(TRUE):
                return self._take(taken if condition is TRUE else other)
        outcomes = self._sides(condition, partial(self._take, taken), partial(self._take, other))
        return fork(condition, *(outcome or {} for outcome, _ in outcomes))

    def _sides(
        self, condition: Node, taken: Callable[[], T], other: Callable[[], T]
    ) -> list[tuple[T | None, Variables | None]]:
        """What each side of a branch gives, and its variables. One that raises has neither."""
        before, reading = self.variables, self.trace.reading
        reading.branched |= condition.per_element
        if condition.per_element and not is_ours(home(self.function)):
            reading.as_numbers += (condition,)
        sides: list[tuple[T | None, Variables | None]] = []
        refusal = None
        for side, read in ((condition, taken), (negate(condition), other)):
            self.variables = dict(before)
            undo = self.trace.checkpoint() if reading.defers else None
            with self.trace.under(side):
                try:
                    sides.append((read(), self.variables))
                except Unreachable:
                    sides.append((None, None))
                except KernelError as error:
                    reading.could_defer |= condition.is_uniform
                    if not (undo and condition.is_uniform) or is_final(error):
                        raise
                    if refusal:
                        raise refusal from None
                    # Only the calls whose numbers take this side are refused.
                    undo()
                    self.trace.check(TRUE, refusal := error)
                    sides.append((None, None))
        return sides

    def _take(self, step: Step) -> Outcome:
        outcome = step()
        return self.proceed() if outcome is None else outcome

    def pick(self, condition: Node, taken: Callable[[], Any], other: Callable[[], Any]) -> Any:
        """The value of `taken() if condition else other()`."""
        if condition is TRUE or condition is FALSE:
            return taken() if condition is TRUE else other()
        sides = [
            (x, after) for x, after in self._sides(condition, taken, other) if after is not None
        ]
        if not sides:
            raise Unreachable
        (a, after_a), (b, after_b) = sides[0], sides[-1]
        self.variables = merge_variables(condition, after_a, after_b)
        return merge(condition, a, b)
