"""Reads Python expressions."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import contains
from typing import Any

from lanewise.frontend.calls import call, native, nested
from lanewise.frontend.captures import read_attribute
from lanewise.frontend.conversion import NUMERIC, refuse_array, truth, unwrap
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, KernelError
from lanewise.frontend.frame import Frame, assigned_names
from lanewise.frontend.observation import may_change, observe
from lanewise.frontend.operators import operate
from lanewise.frontend.sequences import items, subscript
from lanewise.frontend.source import Tree
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import negate

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
    ast.Invert: "bitwise_not",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def apply(operator: ast.AST, *operands: Any) -> Any:
    if type(operator) not in OPERATORS:
        raise KernelError("a kernel works on single elements, so it has no matrix product")
    return operate(OPERATORS[type(operator)], *operands)


def _not(x: Any) -> Any:
    strength = x.strength if isinstance(x, Value) else Strength.WEAK
    return unwrap(Value(negate(truth(x)), BOOL, strength))


def _compare(operator: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(operator, ast.IsNot | ast.NotIn):
        return _not(_compare(ast.Is() if isinstance(operator, ast.IsNot) else ast.In(), a, b))
    if isinstance(operator, ast.Is):
        return _is(a, b)
    if not isinstance(operator, ast.In):
        return apply(operator, a, b)
    if isinstance(b, str | range) and not isinstance(a, Value):
        return observe(contains, b, a)
    if isinstance(b, Container) and may_change(b) and not isinstance(a, Value | tuple):
        refuse_array(b)
        return observe(contains, b, a)
    return reduce(partial(operate, "bitwise_or"), (operate("eq", a, x) for x in items(b)), False)


def _is(a: Any, b: Any) -> Any:
    if isinstance(a, DType) or isinstance(b, DType):
        return a == b
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Value) and isinstance(other, bool):
            return x.dtype is BOOL and x == other
        if isinstance(x, Value) and isinstance(other, NUMERIC):
            raise KernelError("compare numbers with ==, not with `is`")
    return a is b


def bind(parameters: ast.arguments, defaults: Mapping[str, Any], args: Any, kwargs: Any) -> Any:
    """The variables that a call starts with."""
    names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    plain = not (kwargs or parameters.kwonlyargs or parameters.vararg or parameters.kwarg)
    if plain and len(args) == len(names):
        return dict(zip(names, args, strict=True))
    kind = inspect.Parameter
    groups = (
        (parameters.posonlyargs, kind.POSITIONAL_ONLY),
        (parameters.args, kind.POSITIONAL_OR_KEYWORD),
        ([parameters.vararg] if parameters.vararg else [], kind.VAR_POSITIONAL),
        (parameters.kwonlyargs, kind.KEYWORD_ONLY),
        ([parameters.kwarg] if parameters.kwarg else [], kind.VAR_KEYWORD),
    )
    signature = inspect.Signature(
        [
            inspect.Parameter(x.arg, how, default=defaults.get(x.arg, kind.empty))
            for group, how in groups
            for x in group
        ]
    )
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise KernelError(f"the call does not fit the parameters {signature}: {error}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def name_defaults(parameters: ast.arguments, values: Sequence[Any]) -> dict[str, Any]:
    """Pairs the defaults of positional parameters with their names."""
    positional = reversed((*parameters.posonlyargs, *parameters.args))
    return {x.arg: value for x, value in zip(positional, reversed(values), strict=False)}


class Expressions(Frame):
    """A frame that can work out expressions. Each kind has a method named after its node."""

    def run(self, tree: Tree) -> Any:
        """The value that a function's body returns."""
        raise NotImplementedError

    def evaluate(self, tree: ast.expr) -> Any:
        try:
            self.trace.step()
            return getattr(self, f"_{type(tree).__name__}", self._unsupported)(tree)
        except Exception as error:
            self.blame(error, tree.lineno)
            raise

    def _unsupported(self, tree: ast.AST) -> None:
        text = ast.unparse(tree).partition("\n")[0]
        raise KernelError(
            f"`{text}` is not part of the kernel language, which has assignments, if, while, for, "
            "return, assert, raise and calls"
        )

    def assign(self, target: ast.expr, x: Any) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = x
            return
        if not isinstance(target, ast.Tuple | ast.List):
            raise KernelError(ASSIGNS_OUTSIDE)
        values, targets = items(x), list(target.elts)
        for i, part in enumerate(targets):
            if isinstance(part, ast.Starred) and len(values) >= len(targets) - 1:
                end = len(values) - (len(targets) - i - 1)
                values[i:end], targets[i] = [values[i:end]], part.value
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

        def inner(*args: Any, **kwargs: Any) -> Any:
            variables = bind(parameters, defaults, args, kwargs)
            return nested(type(self)(self.function, self.source, variables, names, self).run, tree)

        return native(inner)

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

    def _Name(self, tree: ast.Name) -> Any:
        return self.read(tree.id)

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

    def _Tuple(self, tree: ast.Tuple | ast.Set) -> tuple[Any, ...]:
        return tuple(self._spread(tree.elts))

    def _Set(self, tree: ast.Set) -> set[Any]:
        return set(self._spread(tree.elts))

    def _List(self, tree: ast.List) -> list[Any]:
        return self._spread(tree.elts)

    def _Dict(self, tree: ast.Dict) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value in zip(tree.keys, tree.values, strict=True):
            made |= {self.evaluate(key): self.evaluate(value)} if key else self.evaluate(value)
        return made

    def _JoinedStr(self, tree: ast.JoinedStr) -> str:
        return "".join(self._spread(tree.values))

    def _FormattedValue(self, tree: ast.FormattedValue) -> str:
        value = self.evaluate(tree.value)
        value = observe(repr, value) if tree.conversion == ord("r") else value
        spec = self.evaluate(tree.format_spec) if tree.format_spec else ""
        return str(observe(format, value, spec))

    def _UnaryOp(self, tree: ast.UnaryOp) -> Any:
        operand = self.evaluate(tree.operand)
        return _not(operand) if isinstance(tree.op, ast.Not) else apply(tree.op, operand)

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
        sides = (lambda: self._short_circuit(go_on_if, operands[1:])), (lambda: first)
        return self.pick(truth(first), *(sides if go_on_if else reversed(sides)))

    def _Compare(self, tree: ast.Compare) -> Any:
        operands = [self.evaluate(tree.left)]

        def link(operator: ast.cmpop, right: ast.expr) -> Any:
            operands.append(self.evaluate(right))
            return _compare(operator, *operands[-2:])

        pairs = zip(tree.ops, tree.comparators, strict=True)
        return self._short_circuit(True, [partial(link, *pair) for pair in pairs])

    def _Call(self, tree: ast.Call) -> Any:
        function, args = self.evaluate(tree.func), self._spread(tree.args)
        kwargs: dict[str, Any] = {}
        for keyword in tree.keywords:
            value = self.evaluate(keyword.value)
            kwargs |= {keyword.arg: value} if keyword.arg else value
        return call(function, args, kwargs)

    def _Lambda(self, tree: ast.Lambda) -> Any:
        return self.closure(tree)

    def _ListComp(self, tree: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(tree)):
            raise KernelError("a comprehension cannot assign with := in a kernel; use a loop")
        scope = type(self)(self.function, self.source, {}, (), self)
        return [scope.evaluate(tree.elt) for _ in scope._generate(tree.generators)]

    _GeneratorExp = _ListComp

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
