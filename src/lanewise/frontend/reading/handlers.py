"""Reads `raise`, `try` and `with`.

An error does not stop the reading. It is noted in the trace's innermost scope with the condition
under which an element raises it, and a handler is one more branch, taken under that condition.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

from lanewise.frontend.conversion import truth
from lanewise.frontend.errors import KernelError, is_final
from lanewise.frontend.flow import Outcome, Unusable, fork, merge_variables, settle
from lanewise.frontend.guards import same
from lanewise.frontend.modes import Setting
from lanewise.frontend.observation import special
from lanewise.frontend.origins import loaded
from lanewise.frontend.reading.expressions import Expressions
from lanewise.frontend.reading.frame import assigned_names
from lanewise.frontend.trace import Raised, current, invoke
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.simplify import either, negate

_AFTER_ANY_EXIT = Unusable("may or may not have been set when `finally` runs")


class Handlers(Expressions):
    """A frame that can raise errors and handle them."""

    _handling: Sequence[Raised] = ()

    def throw(self, error: BaseException, line: int) -> Outcome:
        self.endings += 1
        self.blame(error, line)
        self.trace.fail(TRUE, error)
        return {}

    def _Raise(self, tree: ast.Raise) -> Outcome:
        if tree.exc is None and self._handling:
            for raised in self._handling:
                self.trace.fail(raised.condition, raised.error)
            return {}
        error = tree.exc and self._exception(tree.exc)
        error = error() if isinstance(error, type) else error
        if not isinstance(error, BaseException):
            raise KernelError("`raise` needs an exception")
        return self.throw(error, tree.lineno)

    def _exception(self, tree: ast.expr) -> Any:
        """A message that cannot be worked out is shown as it was written."""
        try:
            with self.trace.reading.setting(in_message=True):
                return self.evaluate(tree)
        except KernelError:
            kind = isinstance(tree, ast.Call) and self.evaluate(tree.func)
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise
            return kind.__new__(kind, ", ".join(map(ast.unparse, tree.args)))  # type: ignore[attr-defined]

    def _Try(self, tree: ast.Try) -> Outcome:
        kinds = [self.evaluate(x.type) if x.type else BaseException for x in tree.handlers]
        body = partial(self.block, tree.body)
        if not tree.finalbody:
            return self._handled(tree, kinds, body)
        outcome = self._protected(partial(self._handled, tree, kinds, body) if kinds else body)
        if assigned_names(tree.finalbody) and outcome.keys() - {"next", "return"}:
            raise KernelError("a `finally` block cannot assign where `try` is left by `break`")
        if outcome.keys() == {"next"}:
            self.variables = outcome["next"].payload
            return self.block(tree.finalbody)
        self.variables = self.variables | dict.fromkeys(assigned_names([tree]), _AFTER_ANY_EXIT)
        if self.block(tree.finalbody).keys() != {"next"} or (
            "next" in outcome and assigned_names(tree.finalbody)
        ):
            raise KernelError("a `finally` block after a `return` can only tidy up")
        return outcome

    def _protected(self, read: Callable[[], Outcome]) -> Outcome:
        """All before `finally`, which a handler further out would expect to have been run."""
        with self.trace.scope() as scope:
            outcome = read()
        for raised in scope.raised:
            if self.trace.catches(type(raised.error)):
                raise KernelError("an error cannot pass through `finally` to a handler")
            self.trace.pass_on(raised)
        return outcome

    def _handled(self, tree: ast.Try, kinds: list[Any], body: Callable[[], Outcome]) -> Outcome:
        with self.trace.scope(tuple(kinds), self) as scope:
            outcome = body()
        if tree.orelse and "next" in outcome:
            finished, self.variables = outcome.pop("next")
            with self.trace.under(finished, negate(scope.failed)):
                outcome = fork(negate(finished), settle(outcome), self.block(tree.orelse))
        groups: dict[tuple[ast.ExceptHandler, type], list[Raised]] = {}
        for raised in scope.raised:
            pairs = zip(tree.handlers, kinds, strict=True)
            handler = next((x for x, kind in pairs if isinstance(raised.error, kind)), None)
            if handler is None or is_final(raised.error) or isinstance(raised.error, KernelError):
                self.trace.pass_on(raised)
            else:
                groups.setdefault((handler, type(raised.error)), []).append(raised)
        for (handler, _), group in groups.items():
            condition = reduce(either, (x.condition for x in group))
            outcome = fork(condition, self._handle(handler, group, condition), outcome)
        return outcome

    def _handle(self, handler: ast.ExceptHandler, group: list[Raised], condition: Any) -> Outcome:
        self.variables = dict(group[0].variables[self])
        for raised in group[1:]:
            self.variables = merge_variables(
                raised.condition, raised.variables[self], self.variables
            )
        if handler.name:
            self.variables[handler.name] = group[0].error
        outer, self._handling = self._handling, group
        try:
            return self.branch(condition, partial(self.block, handler.body), dict)
        finally:
            self._handling = outer

    def _With(self, tree: ast.With) -> Outcome:
        body: Callable[[], Outcome] = partial(self.block, tree.body)
        for item in reversed(tree.items):
            body = partial(self._within, item, body)
        return body()

    def _within(self, item: ast.withitem, body: Callable[[], Outcome]) -> Outcome:
        manager, trace = self.evaluate(item.context_expr), self.trace
        if isinstance(manager, loaded("torch", "autocast")):
            manager = invoke(
                loaded("torch", "autocast")[0], enabled=invoke(getattr, manager, "_enabled")
            )
        if isinstance(manager, Setting):
            if item.optional_vars:
                self.assign(item.optional_vars, None)
            with trace.reading.setting(**manager.modes):
                return body()
        if type(manager) is suppress:
            passing = ast.Try([], [ast.ExceptHandler(None, None, [])], [], [])
            return self._handled(passing, [vars(manager)["_exceptions"]], body)
        enter, leave = special(manager, "__enter__"), special(manager, "__exit__")
        if not (enter and leave):
            raise KernelError(f"a kernel cannot use a {type(manager).__name__} in `with`")
        before = trace.assigned
        try:
            with trace.reading.setting(sets_globals=True):
                entered = invoke(enter, manager)
            if item.optional_vars:
                self.assign(item.optional_vars, entered)
            checks = len(trace.checks)
            with trace.scope() as scope:
                outcome = body()
            errors = [*(x.error for x in scope.raised), *list(trace.checks.values())[checks:]]
            for raised in scope.raised:
                trace.pass_on(raised)
            with trace.reading.setting(sets_globals=True):
                for error in errors:
                    self._require_passed_on(partial(invoke, leave, manager), error)
                invoke(leave, manager, None, None, None)
            _require_restored(trace.assigned, before)
        finally:
            trace.assigned = before
        return outcome

    def _require_passed_on(self, leave: Callable[..., Any], error: BaseException) -> None:
        undo, assigned = self.trace.checkpoint(), self.trace.assigned
        changes = len(self.trace.journal)
        if truth(leave(type(error), error, None)) is not FALSE:
            raise KernelError("a kernel's `with` cannot swallow an error; use `try`")
        if self.trace.journal[changes:] and self.trace.catches(type(error)):
            raise KernelError(
                "an error cannot pass to a handler through a `with` that changes things"
            )
        undo()
        self.trace.assigned = assigned


def _require_restored(now: dict[Any, Any], before: dict[Any, Any]) -> None:
    guards = current().guards
    for key, value in now.items():
        if not same(value, before.get(key, guards[key].expected)):
            raise KernelError(f"this `with` leaves the global `{key[1]}` changed")
