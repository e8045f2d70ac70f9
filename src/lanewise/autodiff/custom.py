"""Marks a kernel's results with its own rule for their partial derivatives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lanewise.frontend.calls import call
from lanewise.frontend.conversion import NUMERIC
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import describe
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType
from lanewise.ir.node import Node, node


@contextmanager
def weak_floats_in(dtype: DType) -> Iterator[None]:
    """Sets the dtype that a weak float takes where it varies from element to element."""
    trace = current()
    outer, trace.float_dtype = trace.float_dtype, dtype
    try:
        yield
    finally:
        trace.float_dtype = outer


def primal_float_dtype(values: Sequence[Any]) -> DType:
    """That of the call that ran, in which no tangent or cotangent had a say."""
    arrays = (x.typed for x in values if isinstance(x, Value) and x.node.per_element)
    tables = (x.stored for x in values if isinstance(x, Table))
    return current().rules.weak_float([*arrays, *tables])


class Rule:
    """One inlined call of a kernel that has a rule.

    The arguments of its `custom` nodes are the node's own value, all the results, the call's
    arguments that are values, and last whether an element reaches the call. The rule is read only
    when a derivative is asked for, so that it can use the results, and be differentiated in turn.
    """

    def __init__(
        self,
        name: str,
        rule: Callable[..., Any],
        results: Sequence[Value],
        several: bool,
        bound: inspect.BoundArguments,
    ) -> None:
        self.name = name
        self.result_count = len(results)
        self.positional_count = len(bound.args)
        self.keywords = list(bound.kwargs)
        self._rule = rule
        self._several = several
        self._widened = current().widened
        self._float_dtype = current().float_dtype
        self._uniform_path = [step for step in current().path if step.is_uniform]
        self._models = [*results, *bound.args, *bound.kwargs.values()]
        self.positions = [i for i, x in enumerate(self._models) if isinstance(x, Value)]
        """Where each node stands among the results and the arguments."""

    def __repr__(self) -> str:
        return "rule"

    def mark(self, nodes: Sequence[Node]) -> list[Node]:
        results = nodes[: self.result_count]
        return [node("custom", x.dtype, (x, *nodes), (self, i)) for i, x in enumerate(results)]

    def nodes(self) -> list[Node]:
        return [*(self._models[i].node for i in self.positions), current().reached()]

    def partials(self, nodes: Sequence[Node], output: int) -> Sequence[Any]:
        """One output's partial derivative for each positional argument."""
        count, values = self.result_count, list(self._models)
        for i, x in zip(self.positions, [*self.mark(nodes), *nodes[count:-1]], strict=True):
            values[i] = Value(x, *values[i].typed)
        results, end = values[:count], count + self.positional_count
        args = [tuple(results) if self._several else results[0], *values[count:end]]
        trace = current()
        outer, trace.widened = trace.widened, self._widened
        try:
            with trace.under(*self._uniform_path, nodes[-1]), weak_floats_in(self._float_dtype):
                found = call(self._rule, args, dict(zip(self.keywords, values[end:], strict=True)))
        finally:
            trace.widened = outer
        if self._several:
            found = self._expect(found, count, "output")[output]
        return self._expect(found, self.positional_count, "positional parameter")

    def _expect(self, found: Any, count: int, what: str) -> Sequence[Any]:
        if count == 1 and (found is None or isinstance(found, NUMERIC)):
            return (found,)
        if not isinstance(found, tuple | list) or len(found) != count:
            raise KernelError(
                f"the rule for the partials of `{self.name}` must give one entry per {what} "
                f"({count}), not {describe(found)}"
            )
        return found


def attach_rule(
    name: str,
    rule: Callable[..., Any],
    results: Sequence[Value],
    several: bool,
    bound: inspect.BoundArguments,
) -> list[Value]:
    for argument in (*bound.args, *bound.kwargs.values()):
        if isinstance(argument, tuple | list) and any(isinstance(x, Value) for x in argument):
            raise KernelError(
                f"`{name}` has a rule for its partials, which cannot reach into a tuple; "
                "pass its entries as separate arguments"
            )
    inlined = Rule(name, rule, results, several, bound)
    for i, x in enumerate(results):
        if not x.dtype.is_inexact and any(
            p is not None for p in inlined.partials(inlined.nodes(), i)
        ):
            raise KernelError(
                f"`{name}` has a rule for the partials of a result that is {x.dtype}, which "
                "carries no derivative; return a float, as in 1.0 and not 1"
            )
    marked = inlined.mark(inlined.nodes())
    return [Value(x, *model.typed) for x, model in zip(marked, results, strict=True)]
