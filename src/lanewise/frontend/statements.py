"""Reads Python statements."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any

from lanewise.frontend.calls import call
from lanewise.frontend.captures import admit, read_attribute
from lanewise.frontend.conversion import truth
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, CHANGES_A_CONTAINER, KernelError
from lanewise.frontend.expressions import Expressions, apply, bind, name_defaults
from lanewise.frontend.flow import UNSET, Exit, Outcome, Unreachable, Unusable, fork, merge, resume
from lanewise.frontend.frame import Step, assigned_names
from lanewise.frontend.loops import Loop
from lanewise.frontend.operators import operate
from lanewise.frontend.sequences import Span, items
from lanewise.frontend.source import Source, Tree
from lanewise.frontend.trace import MOST_STEPS
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.simplify import negate

# A constant range is unrolled while that takes no more than this many expressions.
_UNROLLED_STEPS = 1000
_MOST_UNROLLED_TURNS = 4096
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_GONE = Unusable("belongs to a call that has returned by several paths; pass it as an argument")


def read(
    function: FunctionType, source: Source, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """What a function returns for these arguments."""
    code, parameters = function.__code__, source.tree.args
    if code.co_flags & _SUSPENDS:
        raise KernelError(f"`{code.co_name}` is a generator; return a tuple instead")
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


class Statements(Expressions):
    """A frame that can read a function's body. Each statement has a method named after its node."""

    def run(self, tree: Tree) -> Any:
        if isinstance(tree, ast.Lambda):
            return self.evaluate(tree.body)
        ending = ast.Return(None, lineno=tree.end_lineno or tree.lineno, col_offset=0)
        try:
            outcome = self._block([*tree.body, ending])
        except Exception as error:
            self.blame(error, tree.lineno)
            raise
        if self.endings > 1:
            self.variables = dict.fromkeys(self.variables, _GONE)
        if not outcome:
            raise Unreachable
        return outcome["return"].payload

    def _block(self, statements: Sequence[ast.stmt]) -> Outcome:
        return self.sequence(partial(self._execute, statement) for statement in statements)

    def _execute(self, tree: ast.stmt) -> Outcome | None:
        method = getattr(self, f"_{type(tree).__name__}", self._unsupported)
        try:
            outcome: Outcome | None = method(tree)
        except Unreachable:
            return {}
        except Exception as error:
            self.blame(error, tree.lineno)
            raise
        return outcome

    def _Pass(self, tree: ast.Pass) -> None:
        pass

    def _Expr(self, tree: ast.Expr) -> None:
        self.evaluate(tree.value)

    def _Global(self, tree: ast.Global | ast.Nonlocal) -> None:
        if not set(tree.names).isdisjoint(assigned_names([self.source.tree])):
            raise KernelError(ASSIGNS_OUTSIDE)

    _Nonlocal = _Global

    def _Delete(self, tree: ast.Delete) -> None:
        for target in tree.targets:
            self.assign(target, UNSET)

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
        old = self.evaluate(tree.target)
        if isinstance(old, list | set | dict):
            raise KernelError(CHANGES_A_CONTAINER)
        self.assign(tree.target, apply(tree.op, old, self.evaluate(tree.value)))

    def _FunctionDef(self, tree: ast.FunctionDef) -> None:
        function = self.closure(tree)
        for decorator in reversed(tree.decorator_list):
            function = call(self.evaluate(decorator), [function], {})
        self.variables[tree.name] = function

    def _Import(self, tree: ast.Import) -> None:
        for alias in tree.names:
            module = __import__(alias.name, fromlist=["_"] if alias.asname else [])
            self.variables[alias.asname or alias.name.partition(".")[0]] = module

    def _ImportFrom(self, tree: ast.ImportFrom) -> None:
        names = [alias.name for alias in tree.names]
        module = __import__(tree.module or "", self.function.__globals__, None, names, tree.level)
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
        sides = (partial(self._block, side) for side in (tree.body, tree.orelse))
        return self.branch(truth(self.evaluate(tree.test)), *sides)

    def _Assert(self, tree: ast.Assert) -> Outcome | None:
        if not __debug__:
            return None

        def fail() -> Outcome:
            message = self.evaluate(tree.msg) if tree.msg else ast.unparse(tree.test)
            return self._fail(AssertionError(message), tree.lineno)

        return self.branch(truth(self.evaluate(tree.test)), self.proceed, fail)

    def _Raise(self, tree: ast.Raise) -> Outcome:
        error = tree.exc and self.evaluate(tree.exc)
        error = error() if isinstance(error, type) else error
        if not isinstance(error, BaseException):
            raise KernelError("`raise` needs an exception")
        return self._fail(error, tree.lineno)

    def _fail(self, error: BaseException, line: int) -> Outcome:
        self.endings += 1
        if self.trace.path and not self.trace.path[-1].is_uniform:
            raise KernelError(
                "a kernel cannot raise for one element or one turn of a loop: `assert` and `raise` "
                "may depend only on Python numbers; return NaN for a bad element instead, and "
                "pass a NumPy scalar as float(x) or int(x)"
            )
        self.blame(error, line)
        self.trace.check(TRUE, error)
        return {}

    def _While(self, tree: ast.While) -> Outcome:
        test = partial(self.evaluate, tree.test)
        loop = Loop(self, assigned_names([tree.test, *tree.body]), test, self._body(tree))

        def turns() -> Iterator[Step]:
            for _ in range(_MOST_UNROLLED_TURNS):
                if (condition := truth(test())) is FALSE:
                    return
                if condition is not TRUE:
                    break
                yield self._body(tree)
            raise KernelError("the loop does not end on a constant condition")

        return self._either(
            partial(loop.read, self._else(tree)), partial(self._unroll, tree, turns)
        )

    def _For(self, tree: ast.For) -> Outcome:
        source = self.evaluate(tree.iter)

        def turn(item: Any) -> Outcome:
            self.assign(tree.target, item)
            return self._block(tree.body)

        def unrolled() -> Outcome:
            return self._unroll(tree, lambda: (partial(turn, item) for item in items(source)))

        counted = partial(self._count, tree, source, turn)
        if isinstance(source, Span):
            return counted()
        if not isinstance(source, range) or not source[1:]:
            return unrolled()
        before, steps = self.variables, self.trace.steps
        self.variables = dict(before)
        leaves = {"break", "return"} & set(turn(source[0]))
        self.variables = before
        if not leaves and not source[_UNROLLED_STEPS // (self.trace.steps - steps + 1) :]:
            return unrolled()
        return self._either(counted, unrolled)

    def _body(self, tree: ast.While) -> Step:
        return partial(self._block, tree.body)

    def _else(self, tree: ast.For | ast.While) -> Step:
        return partial(self._block, tree.orelse)

    def _either(self, looped: Callable[[], Outcome], unrolled: Callable[[], Outcome]) -> Outcome:
        """A real loop if the body allows it. One that needs constant turns is unrolled."""
        before = self.variables
        try:
            self.variables = dict(before)
            return looped()
        except KernelError as error:
            if self.trace.steps > MOST_STEPS:
                raise
            try:
                self.variables = before
                return unrolled()
            except KernelError:
                raise error from None

    def _unroll(self, tree: ast.For | ast.While, turns: Callable[[], Iterator[Step]]) -> Outcome:
        def taken(turn: Step) -> Outcome:
            return resume(self.sequence([turn]), "continue")

        outcome = self.sequence(partial(taken, turn) for turn in turns())
        if not tree.orelse or "next" not in outcome:
            return resume(outcome, "break")
        finished, self.variables = outcome.pop("next")
        with self.trace.under(finished):
            rest = self._block(tree.orelse)
        return fork(negate(finished), resume(outcome, "break"), rest)

    def _count(self, tree: ast.For, span: range | Span, turn: Callable[[Any], Outcome]) -> Outcome:
        """A loop over a range, with a counter that the body cannot see."""
        counter, stop, step = f"counter at {tree.lineno}:{tree.col_offset}", span.stop, span.step
        self.variables[counter] = span.start

        def is_before(a: Any, b: Any) -> Any:
            return operate("bitwise_and", step > 0, a < b) | operate("bitwise_and", step < 0, a > b)

        def body() -> Outcome:
            now = self.variables[counter]
            following = now + step
            if not (isinstance(step, int) and abs(step) == 1):
                following = merge(truth(is_before(now, following)), following, stop)
            self.variables[counter] = following
            return turn(now)

        names = [counter, *assigned_names([tree.target, *tree.body])]
        loop = Loop(self, names, lambda: is_before(self.variables[counter], stop), body)
        return loop.read(self._else(tree), always_ends=True)
