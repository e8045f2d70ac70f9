"""The definition that a stored graph stands for. Tracing it copies the graph."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, NoReturn

from lanewise.axes import Frame, span
from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError, Location, locate
from lanewise.frontend.objects.arrays import framed
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.trace import Raised, current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT64
from lanewise.ir.node import TRUE, Node, node
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import build, cast, const, rebuild, rewrite
from lanewise.variants.definition import Definition
from lanewise.variants.stored.graph import ERRORS, NO_DERIVATIVE, Graph, Parameter


class Stored(Definition):
    """Takes the graph's parameters by position, and returns a tuple."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.function = self
        self.name, self.max_ulp, self.widened = graph.name, graph.max_ulp, False
        self.doc = self.like = self.rule = None
        self.static = ()
        roles = {f"{x.role}{i}": x.role for i, x in enumerate(graph.parameters)}
        self.tables = tuple([name for name, role in roles.items() if role == "table"])
        kind = inspect.Parameter.POSITIONAL_ONLY
        self.signature = inspect.Signature([inspect.Parameter(name, kind) for name in roles])

    def __call__(self, /, *values: Any, **_: Any) -> Any:
        graph, trace = self.graph, current()
        new: dict[Node, Node] = {}
        tables: dict[Node, Table] = {}
        for parameter, leaves, x in zip(graph.parameters, graph.leaves, values, strict=True):
            self._check(parameter, x)
            nodes = parameter.nodes_in(x)
            new |= {a: b for a, b in zip(leaves, nodes, strict=True) if b is not None}
            if isinstance(x, Table):
                tables[leaves[0]] = x
            elif parameter.dtype.is_narrow:
                # A derivative is taken by the value as it is computed with.
                new[cast(leaves[0], parameter.dtype.computed)] = x.node

        def change(old: Node, args: list[Node]) -> Node:
            if old.op == "position":
                return trace.index(old.attr)
            if old.op == "read":
                return _read(old, tables[old.args[0]], args[1])
            if old.op == NO_DERIVATIVE:
                return node("custom", old.dtype, (*args, TRUE), (_LostRule(self.name), 0))
            return rebuild(old, args)

        graph = graph.with_roots(rewrite(graph.roots, change, new))
        for number, (condition, possible, kind, message) in enumerate(graph.failures, 1):
            error = ERRORS[kind](message)
            locate(error, Location("<saved kernel>", number, self.name, ""))
            if self.graph.failures[number - 1].condition.is_uniform:
                trace.check(condition, error)
            else:
                trace.pass_on(Raised(condition, error, possible, {}))
        results = tuple(map(Value, graph.results, graph.dtypes))
        if graph.frames is None:
            return results
        self._check_frames(graph.frames.arrays)
        return tuple(map(framed, results, graph.frames.results))

    def _check_frames(self, saved: Sequence[Frame]) -> None:
        """Refuses arrays that broadcast in a new way. An axis may have shrunk to length 1."""
        frames = current().frames
        inputs = [x for x in self.graph.parameters if x.role != "number"]
        given = [frames[i] for i, x in enumerate(inputs) if x.role == "array"]
        long = frozenset().union(*map(span, given))
        is_alike = [span(x) & long for x in saved] == list(map(span, given))
        if not is_alike or max(map(len, saved), default=0) != max(map(len, given), default=0):
            raise ValueError(
                f"`{self.name}` was saved for arrays that broadcast in another way, or with "
                "another number of axes; export it again"
            )

    def _check(self, expected: Parameter, x: Any) -> None:
        if isinstance(x, Table):
            found = Parameter("table", x.stored.dtype, len(x.lengths), x.address is None)
        elif (value := as_value(x)).strength is Strength.WEAK:
            found = Parameter("number", value.node.dtype)
        else:
            found = Parameter("array", value.dtype)
        if found != expected:
            raise TypeError(
                f"`{self.name}` was saved for {_described(expected)}, but is given "
                f"{_described(found)}; export it again"
            )


def _described(x: Parameter) -> str:
    kinds = {"array": "an array", "number": "a number", "table": f"a table with {x.rank} axes"}
    return f"{kinds[x.role]} of {x.dtype}" + " that is empty" * x.is_empty


def _read(old: Node, table: Table, offset: Node) -> Node:
    """Reads a table at a clamped offset, since verification cannot show that it is in range."""
    if table.address is None:
        return const(0, old.dtype)
    zero, size = const(0, INT64), old.dtype.itemsize
    low, high = zero, const(table.stored.dtype.itemsize - size, INT64)
    for length, stride in zip(table.lengths, table.strides, strict=True):
        reach = build("mul", INT64, build("sub", INT64, length, const(1, INT64)), stride)
        low = build("add", INT64, low, build("minimum", INT64, reach, zero))
        high = build("add", INT64, high, build("maximum", INT64, reach, zero))
    offset = build("bitwise_and", INT64, offset, const(-size, INT64))
    offset = build("minimum", INT64, build("maximum", INT64, offset, low), high)
    return node("read", old.dtype, (table.address, offset))


class _LostRule:
    """Stands for an `autodiff.custom.Rule` that could not be stored, and raises if it is used."""

    result_count = 0

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return "rule"

    def partials(self, nodes: Sequence[Node], output: int) -> NoReturn:
        raise KernelError(
            f"the saved kernel `{self.name}` lacks this derivative, which needs its Python code; "
            "differentiate the original model"
        )
