"""One call of a function that is being read: its variables, and how its paths part and join."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from lanewise.frontend.captures import is_ours, read_cell, read_global
from lanewise.frontend.errors import KernelError, Location, locate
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
from lanewise.frontend.source import Source
from lanewise.frontend.trace import current
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import negate

# Reads some statements. None stands for simply going on, with the frame's variables.
Step = Callable[[], Outcome | None]


def assigned_names(statements: Iterable[ast.AST]) -> list[str]:
    """The variables that some statements may set."""
    names: dict[str, None] = {}
    for part in (part for statement in statements for part in ast.walk(statement)):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            names[part.id] = None
        elif isinstance(part, ast.FunctionDef):
            names[part.name] = None
        elif isinstance(part, ast.alias):
            names[part.asname or part.name.partition(".")[0]] = None
    return list(names)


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
        self.endings = 0
        """How many `return` and `raise` statements were read."""

    def read(self, name: str) -> Any:
        found = self.variables.get(name, MISSING)
        if isinstance(found, Tentative):
            self.trace.check(
                found.unset, UnboundLocalError(f"the loop that sets `{name}` is empty")
            )
            return found.value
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
            raise KernelError(f"the name `{name}` is not defined")
        return found

    def blame(self, error: BaseException, line: int) -> None:
        """Notes the line at which an error arose, if it is the user's."""
        code = self.function.__code__
        if not is_ours(self.function.__globals__.get("__name__")) or not self.trace.depth:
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
        before, outcomes = self.variables, []
        for side, step in ((condition, taken), (negate(condition), other)):
            self.variables = dict(before)
            with self.trace.under(side):
                outcomes.append(self._take(step))
        return fork(condition, *outcomes)

    def _take(self, step: Step) -> Outcome:
        outcome = step()
        return self.proceed() if outcome is None else outcome

    def pick(self, condition: Node, taken: Callable[[], Any], other: Callable[[], Any]) -> Any:
        """The value of `taken() if condition else other()`."""
        if condition is TRUE or condition is FALSE:
            return taken() if condition is TRUE else other()
        before, sides = self.variables, []
        for side, compute in ((condition, taken), (negate(condition), other)):
            self.variables = dict(before)
            try:
                with self.trace.under(side):
                    sides.append((compute(), self.variables))
            except Unreachable:
                continue
        if not sides:
            raise Unreachable
        (a, after_a), (b, after_b) = sides[0], sides[-1]
        self.variables = merge_variables(condition, after_a, after_b)
        return merge(condition, a, b)
