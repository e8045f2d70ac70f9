"""Reads Python expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import not_
from typing import Any

from lanewise.frontend.captures import assign_global
from lanewise.frontend.conversion import Quantified, truth, unwrap
from lanewise.frontend.errors import KernelError, instead_of, original, rename
from lanewise.frontend.flow import Outcome, Unreachable
from lanewise.frontend.guards import MISSING
from lanewise.frontend.objects.attributes import read_attribute, set_attribute
from lanewise.frontend.objects.sequences import entries, items, set_item, subscript
from lanewise.frontend.operators import require_short_text
from lanewise.frontend.reading.frame import Frame, assigned_names, nested
from lanewise.frontend.reading.parameters import bind, name_defaults
from lanewise.frontend.reading.symbols import apply, compare, join_quantified
from lanewise.frontend.source import Tree
from lanewise.frontend.structure import own
from lanewise.frontend.trace import invoke, keeps_identity
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import FALSE, TRUE, fresh, postorder
from lanewise.ir.simplify import negate


class Expressions(Frame):
    """A frame that can work out expressions. Each kind has a method named after its node."""

    def run(self, tree: Tree) -> Any:
        """The value that a function's body returns."""
        raise NotImplementedError

    def block(self, statements: Sequence[ast.stmt]) -> Outcome:
        raise NotImplementedError

    def evaluate(self, tree: ast.expr) -> Any:
        try:
            self.trace.step()
            if type(tree) is ast.Name:
                return self.read(tree.id)
            return getattr(self, f"_{type(tree).__name__}", self._unsupported)(tree)
        except Exception as error:
            self.report(error, tree.lineno)
            raise

    def report(self, error: Exception, line: int) -> None:
        """Notes where an error arose. One that Python would raise too goes to a `try` around it."""
        if isinstance(error, Unreachable):
            return
        if (pythons := original(error)) and self.trace.catches(type(pythons)):
            self.trace.fail(TRUE, pythons)
            raise Unreachable from None
        self.blame(error, line)

    def _unsupported(self, tree: ast.AST) -> None:
        text = ast.unparse(tree).partition("\n")[0]
        raise KernelError(
            f"`{text}` is not part of the kernel language, which has assignments, if, while, for, "
            "match, try, with, return, assert, raise and calls"
        )

    def assign(self, target: ast.expr, x: Any) -> None:
        if isinstance(target, ast.Name):
            if target.id in self.global_names:
                assign_global(self.function, target.id, x)
            else:
                self.variables[target.id] = x
        elif isinstance(target, ast.Attribute):
            set_attribute(self.evaluate(target.value), target.attr, x)
        elif isinstance(target, ast.Subscript):
            set_item(self.evaluate(target.value), self.evaluate(target.slice), x)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            self._unpack(list(target.elts), items(x))

    def _unpack(self, targets: list[ast.expr], values: list[Any]) -> None:
        for i, part in enumerate(targets):
            if isinstance(part, ast.Starred) and len(values) >= len(targets) - 1:
                end = len(values) - (len(targets) - i - 1)
                values[i:end], targets[i] = [own(values[i:end])], part.value
        if len(values) != len(targets):
            raise KernelError(f"cannot unpack {len(values)} values into {len(targets)} names")
        for part, value in zip(targets, values, strict=True):
            self.assign(part, value)

    def closure(self, tree: Tree) -> Callable[..., Any]:
        """A function that is defined inside this one."""
        parameters = tree.args
        defaults = name_defaults(parameters, [self.evaluate(x) for x in parameters.defaults])
        for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
            if default:
                defaults[parameter.arg] = self.evaluate(default)
        names = assigned_names(tree.body) if isinstance(tree, ast.FunctionDef) else ()

        def read(args: Any, kwargs: Any) -> Any:
            variables = bind(parameters, defaults, args, kwargs)
            return type(self)(self.function, self.source, variables, names, self).run(tree)

        return keeps_identity(lambda *args, **kwargs: nested(read, read, args, kwargs))

    def _spread(self, trees: Sequence[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for tree in trees:
            if isinstance(tree, ast.Starred):
                values += items(self.evaluate(tree.value))
            else:
                values.append(self.evaluate(tree))
        return values

    def _Constant(self, tree: ast.Constant) -> Any:
        return tree.value

    def _NamedExpr(self, tree: ast.NamedExpr) -> Any:
        value = self.evaluate(tree.value)
        self.assign(tree.target, value)
        return value

    def _Attribute(self, tree: ast.Attribute) -> Any:
        return unwrap(read_attribute(self.evaluate(tree.value), tree.attr))

    def _Subscript(self, tree: ast.Subscript) -> Any:
        return subscript(self.evaluate(tree.value), self.evaluate(tree.slice))

    def _Slice(self, tree: ast.Slice) -> slice:
        return slice(*(x and self.evaluate(x) for x in (tree.lower, tree.upper, tree.step)))

    def _Tuple(self, tree: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._spread(tree.elts))

    def _Set(self, tree: ast.Set) -> set[Any]:
        return own(set(self._spread(tree.elts)))

    def _List(self, tree: ast.List) -> list[Any]:
        return own(self._spread(tree.elts))

    def _Dict(self, tree: ast.Dict) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value in zip(tree.keys, tree.values, strict=True):
            made |= (
                {self.evaluate(key): self.evaluate(value)} if key else entries(self.evaluate(value))
            )
        return own(made)

    def _JoinedStr(self, tree: ast.JoinedStr) -> str:
        return require_short_text("".join(self._spread(tree.values)))

    def _FormattedValue(self, tree: ast.FormattedValue) -> str:
        try:
            value = self.evaluate(tree.value)
            if tree.conversion >= 0:
                value = invoke(str if tree.conversion == ord("s") else repr, value)
            return str(
                invoke(format, value, self.evaluate(tree.format_spec) if tree.format_spec else "")
            )
        except KernelError:
            if not self.trace.reading.in_message:
                raise
            return f"{{{ast.unparse(tree.value)}}}"

    def _UnaryOp(self, tree: ast.UnaryOp) -> Any:
        operand = self.evaluate(tree.operand)
        return invoke(not_, operand) if isinstance(tree.op, ast.Not) else apply(tree.op, operand)

    def _BinOp(self, tree: ast.BinOp) -> Any:
        # A long sum nests to the left, deeper than Python lets us recurse.
        chain = [tree]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.evaluate(chain[-1].left)
        for link in reversed(chain):
            value = apply(link.op, value, self.evaluate(link.right))
        return value

    def _IfExp(self, tree: ast.IfExp) -> Any:
        sides = (partial(self.evaluate, side) for side in (tree.body, tree.orelse))
        return self.pick(truth(self.evaluate(tree.test)), *sides)

    def _BoolOp(self, tree: ast.BoolOp) -> Any:
        operands = [partial(self.evaluate, operand) for operand in tree.values]
        return self._short_circuit(isinstance(tree.op, ast.And), operands)

    def _short_circuit(self, go_on_if: bool, operands: Sequence[Callable[[], Any]]) -> Any:
        first = operands[0]()
        if len(operands) == 1:
            return first
        rest = partial(self._short_circuit, go_on_if, operands[1:])
        if isinstance(first, Quantified) and (value := self._if_pure(rest)) is not MISSING:
            return join_quantified(go_on_if, first, value)
        sides = rest, lambda: first
        return self.pick(truth(first), *(sides if go_on_if else reversed(sides)))

    def _if_pure(self, read: Callable[[], Any]) -> Any:
        """The value of an expression that Python may skip, or MISSING if skipping it would show."""
        trace, before = self.trace, self.variables
        undo, raised, changes = trace.checkpoint(), trace.scopes[-1].raised, len(trace.journal)
        is_reached = fresh("variable", BOOL, per_element=True)
        self.variables = dict(before)
        with suppress(Unreachable), trace.under(is_reached):
            value = read()
            condition = value.condition if isinstance(value, Quantified) else truth(value)
            if (
                trace.scopes[-1].raised is raised
                and len(trace.journal) == changes
                and all(x is before.get(name) for name, x in self.variables.items())
                and is_reached not in postorder([condition])
            ):
                return value
        undo()
        self.variables = before
        return MISSING

    def _Compare(self, tree: ast.Compare) -> Any:
        operands = [self.evaluate(tree.left)]

        def link(operator: ast.cmpop, right: ast.expr) -> Any:
            operands.append(self.evaluate(right))
            return compare(operator, *operands[-2:])

        pairs = zip(tree.ops, tree.comparators, strict=True)
        return self._short_circuit(True, [partial(link, *pair) for pair in pairs])

    def _Call(self, tree: ast.Call) -> Any:
        function = self.evaluate(tree.func)
        is_lazy = function is any or function is all or function is next
        if is_lazy and tree.args and isinstance(tree.args[0], ast.GeneratorExp):
            return self._until_decided(function, tree.args[0], self._spread(tree.args[1:]))
        args = self._spread(tree.args)
        if function is super and not args:
            args = [self.read("__class__"), self.read(self.function.__code__.co_varnames[0])]
        kwargs: dict[str, Any] = {}
        for keyword in tree.keywords:
            value = self.evaluate(keyword.value)
            kwargs |= {keyword.arg: value} if keyword.arg else entries(value)
        try:
            return self.trace.resolver.call(function, args, kwargs)
        except KernelError as error:
            rename(error, ast.unparse(tree.func))
            raise

    def _until_decided(self, function: Any, tree: ast.GeneratorExp, default: list[Any]) -> Any:
        """`any`, `all` and `next` stop at the entry that decides, so later ones cannot raise."""
        scope, answers = self._comprehension(tree), []
        with self.trace.under():
            for _ in scope._generate(tree.generators):
                if function is next:
                    return scope.evaluate(tree.elt)
                try:
                    answers.append(scope.evaluate(tree.elt))
                except Unreachable:
                    if not answers:
                        raise
                    break
                goes_on = truth(answers[-1]) if function is all else negate(truth(answers[-1]))
                if goes_on is FALSE:
                    break
                self.trace.path.append(goes_on)
        if function is next and not default:
            raise instead_of(StopIteration(), "`next` found no entry, and has no default")
        return default[0] if function is next else invoke(function, tuple(answers))

    def _Lambda(self, tree: ast.Lambda) -> Any:
        return self.closure(tree)

    def _ListComp(self, tree: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        return own(self._comprehend(tree, tree.elt))

    _GeneratorExp = _ListComp

    def _SetComp(self, tree: ast.SetComp) -> set[Any]:
        return own(set(self._comprehend(tree, tree.elt)))

    def _DictComp(self, tree: ast.DictComp) -> dict[Any, Any]:
        pair = ast.copy_location(ast.Tuple([tree.key, tree.value]), tree)
        return own(dict(self._comprehend(tree, pair)))

    def _comprehension(self, tree: ast.expr) -> Expressions:
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(tree)):
            raise KernelError("a comprehension cannot assign with := in a kernel; use a loop")
        return type(self)(self.function, self.source, {}, (), self)

    def _comprehend(self, tree: Any, entry: ast.expr) -> list[Any]:
        scope = self._comprehension(tree)
        return [scope.evaluate(entry) for _ in scope._generate(tree.generators)]

    def _generate(self, clauses: Sequence[ast.comprehension]) -> Iterator[None]:
        if not clauses:
            yield
            return
        for item in items(self.evaluate(clauses[0].iter)):
            self.assign(clauses[0].target, item)
            if all(map(self._filter, clauses[0].ifs)):
                yield from self._generate(clauses[1:])

    def _filter(self, test: ast.expr) -> bool:
        condition = truth(self.evaluate(test))
        if condition is not TRUE and condition is not FALSE:
            raise KernelError("a comprehension can filter only on constants; write a loop")
        return condition is TRUE
