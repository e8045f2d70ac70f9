"""Reads Python statements."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from operator import delitem
from types import CodeType, FunctionType
from typing import Any

from lanewise.frontend.captures import admit
from lanewise.frontend.conversion import Quantified, truth
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, KernelError, instead_of, is_final
from lanewise.frontend.flow import UNSET, Exit, Outcome, Unreachable, Unusable
from lanewise.frontend.mutation import reshape
from lanewise.frontend.objects.attributes import read_attribute, set_attribute
from lanewise.frontend.objects.sequences import as_index, set_item, subscript
from lanewise.frontend.operators import operate, update
from lanewise.frontend.reading.frame import Step, assigned_names
from lanewise.frontend.reading.handlers import Handlers
from lanewise.frontend.reading.iteration import Iteration
from lanewise.frontend.reading.parameters import bind, name_defaults
from lanewise.frontend.reading.symbols import is_same, operator_name
from lanewise.frontend.source import Source, Tree
from lanewise.frontend.trace import invoke
from lanewise.frontend.value import next_serial
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.simplify import negate

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_GONE = Unusable("belongs to a call that has returned by several paths; pass it as an argument")
_SKIPPED = Unusable("is set only if some element meets a condition; set it before the branch")


def read(
    function: FunctionType, source: Source, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """What a function returns for these arguments."""
    code, parameters = function.__code__, source.tree.args
    if code.co_flags & _SUSPENDS:
        raise KernelError(f"`{code.co_name}` is a generator; return a tuple or a list instead")
    defaults = name_defaults(parameters, function.__defaults__ or ())
    defaults |= function.__kwdefaults__ or {}
    variables = bind(parameters, {name: admit(x) for name, x in defaults.items()}, args, kwargs)
    return Statements(function, source, variables, _local_names(code)).run(source.tree)


@lru_cache(maxsize=512)
def _local_names(code: CodeType) -> frozenset[str]:
    names = frozenset((*code.co_varnames, *code.co_cellvars))
    if sys.version_info >= (3, 12) and not names.isdisjoint(code.co_names):
        # There a comprehension's variable is listed too, even if it hides a global.
        names -= {x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"}
    return names


def _import(*arguments: Any) -> Any:
    try:
        return __import__(*arguments)
    except ImportError as error:
        raise instead_of(error) from None


class Statements(Iteration, Handlers):
    """A frame that can read a function's body. Each statement has a method named after its node."""

    def run(self, tree: Tree) -> Any:
        if isinstance(tree, ast.Lambda):
            return self.evaluate(tree.body)
        ending = ast.Return(None, lineno=tree.end_lineno or tree.lineno, col_offset=0)
        try:
            outcome = self.block([*tree.body, ending])
        except Exception as error:
            self.blame(error, tree.lineno)
            raise
        if self.endings > 1:
            self.variables = dict.fromkeys(self.variables, _GONE)
        if not outcome:
            raise Unreachable
        return outcome["return"].payload

    def block(self, statements: Sequence[ast.stmt]) -> Outcome:
        return self.sequence(partial(self._execute, statement) for statement in statements)

    def _execute(self, tree: ast.stmt) -> Outcome | None:
        method = getattr(self, f"_{type(tree).__name__}", self._unsupported)
        try:
            try:
                outcome: Outcome | None = method(tree)
            except Exception as error:
                self.report(error, tree.lineno)
                raise
        except Unreachable:
            return {}
        return outcome

    def _Pass(self, tree: ast.Pass) -> None:
        pass

    def _Expr(self, tree: ast.Expr) -> None:
        self.evaluate(tree.value)

    def _Global(self, tree: ast.Global) -> None:
        self.global_names.update(tree.names)

    def _Nonlocal(self, tree: ast.Nonlocal) -> None:
        if not set(tree.names).isdisjoint(assigned_names([self.source.tree])):
            raise KernelError(ASSIGNS_OUTSIDE)

    def _Delete(self, tree: ast.Delete) -> None:
        for target in tree.targets:
            if isinstance(target, ast.Name):
                self.assign(target, UNSET)
            elif isinstance(target, ast.Subscript):
                container, index = self.evaluate(target.value), self.evaluate(target.slice)
                index = as_index(index) if isinstance(container, list) else index
                reshape(container, partial(delitem, container, index))
            else:
                self._unsupported(tree)

    def _Assign(self, tree: ast.Assign) -> None:
        if isinstance(tree.value, ast.GeneratorExp) and isinstance(tree.targets[0], ast.Name):
            raise KernelError("a kernel cannot keep a generator for later; write a list in [ ]")
        value = self.evaluate(tree.value)
        for target in tree.targets:
            self.assign(target, value)

    def _AnnAssign(self, tree: ast.AnnAssign) -> None:
        if tree.value:
            self.assign(tree.target, self.evaluate(tree.value))

    def _AugAssign(self, tree: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            return update(operator_name(tree.op), old, self.evaluate(tree.value))

        target = tree.target
        if isinstance(target, ast.Name):
            self.assign(target, updated(self.evaluate(target)))
            return
        owner = self.evaluate(target.value)
        if isinstance(target, ast.Attribute):
            set_attribute(owner, target.attr, updated(read_attribute(owner, target.attr)))
        else:
            index = self.evaluate(target.slice)
            set_item(owner, index, updated(subscript(owner, index)))

    def _FunctionDef(self, tree: ast.FunctionDef) -> None:
        function = self.closure(tree)
        for decorator in reversed(tree.decorator_list):
            function = invoke(self.evaluate(decorator), function)
        self.variables[tree.name] = function

    def _Import(self, tree: ast.Import) -> None:
        for alias in tree.names:
            module = _import(alias.name, None, None, ["_"] if alias.asname else [])
            self.variables[alias.asname or alias.name.partition(".")[0]] = module

    def _ImportFrom(self, tree: ast.ImportFrom) -> None:
        names = [alias.name for alias in tree.names]
        module = _import(tree.module or "", self.function.__globals__, None, names, tree.level)
        for alias in tree.names:
            self.variables[alias.asname or alias.name] = read_attribute(module, alias.name)

    def _Return(self, tree: ast.Return) -> Outcome:
        self.endings += 1
        return {"return": Exit(TRUE, tree.value and self.evaluate(tree.value))}

    def _Break(self, tree: ast.Break) -> Outcome:
        return {"break": Exit(TRUE, self.variables)}

    def _Continue(self, tree: ast.Continue) -> Outcome:
        return {"continue": Exit(TRUE, self.variables)}

    def _If(self, tree: ast.If) -> Outcome:
        return self._test(
            tree.test, partial(self.block, tree.body), partial(self.block, tree.orelse)
        )

    def _Match(self, tree: ast.Match) -> Outcome:
        subject = self.evaluate(tree.subject)

        def first_of(cases: Sequence[ast.match_case]) -> Outcome:
            if not cases:
                return self.proceed()
            case, fits = cases[0], self._fits(cases[0].pattern, subject)
            if case.guard:
                guard = partial(self.evaluate, case.guard)
                fits = self.pick(truth(fits), lambda: invoke(bool, guard()), bool)
            return self.branch(
                truth(fits), partial(self.block, case.body), partial(first_of, cases[1:])
            )

        return first_of(tree.cases)

    def _fits(self, pattern: ast.pattern, subject: Any) -> Any:
        if isinstance(pattern, ast.MatchValue):
            return operate("eq", subject, self.evaluate(pattern.value))
        if isinstance(pattern, ast.MatchSingleton):
            return is_same(subject, pattern.value)
        if isinstance(pattern, ast.MatchOr):
            return invoke(any, tuple(self._fits(x, subject) for x in pattern.patterns))
        if isinstance(pattern, ast.MatchAs) and pattern.pattern is None:
            if pattern.name:
                self.variables[pattern.name] = subject
            return True
        raise KernelError("a kernel's `case` takes values, `|`, a name or `_`; write an `if`")

    def _Assert(self, tree: ast.Assert) -> Outcome | None:
        if not __debug__:
            return None

        def fail() -> Outcome:
            with self.trace.reading.setting(in_message=True):
                message = self.evaluate(tree.msg) if tree.msg else ast.unparse(tree.test)
            return self.throw(AssertionError(message), tree.lineno)

        return self._test(tree.test, self.proceed, fail)

    def _test(self, tree: ast.expr, taken: Step, other: Step) -> Outcome:
        test = self.evaluate(tree)
        if not isinstance(test, Quantified):
            return self.branch(truth(test), taken, other)
        # One element is enough to take this side. If all it does is raise, that element can.
        condition = negate(test.condition) if test.every else test.condition
        raising, usual = (other, taken) if test.every else (taken, other)
        before, self.variables = self.variables, dict(self.variables)
        reading = self.trace.reading
        raised, changed = self.trace.scopes[-1].raised, len(self.trace.changed)
        undo = self.trace.checkpoint()

        def as_reduction() -> Outcome:
            undo()
            self.variables = before
            return self.branch(truth(test), taken, other)

        try:
            with (
                self.trace.under(condition),
                reading.setting(only_where=(condition, next_serial())),
            ):
                outcome = {} if condition is FALSE else self.sequence([raising])
        except KernelError as error:
            if is_final(error):
                raise
            return as_reduction()
        self.variables = before
        if not outcome:
            return self.sequence([usual])
        # Otherwise it may only assign through that very mask, which an empty mask skips anyway.
        is_plain = raised == self.trace.scopes[-1].raised and not self.trace.changed[changed:]
        if not (is_plain and outcome.keys() == {"next"} and self._does_nothing(usual)):
            return as_reduction()
        after = outcome["next"].payload
        self.variables = before | {k: _SKIPPED for k, x in after.items() if x is not before.get(k)}
        return self.proceed()

    def _does_nothing(self, step: Step) -> bool:
        steps = self.trace.steps
        return self.sequence([step]).keys() == {"next"} and self.trace.steps == steps
