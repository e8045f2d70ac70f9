"""Traces a function once more, to get a graph that refers to no Python object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lanewise.autodiff.custom import Rule
from lanewise.axes import Frame
from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.node import TRUE, Node, fresh, node
from lanewise.ir.promotion import Rules
from lanewise.ir.simplify import build, cast, rebuild, rewrite, stripped
from lanewise.variants.definition import Definition, inline, stored_dtype
from lanewise.variants.kinds import (
    NUMBER_DTYPES,
    Argument,
    ArrayArgument,
    ConstantArgument,
    NumberArgument,
    TableArgument,
)
from lanewise.variants.stored.graph import ERRORS, NO_DERIVATIVE, Failure, Graph, Parameter
from lanewise.variants.variant import Variant


def capture(
    source: Definition,
    kinds: Sequence[Argument],
    keywords: Sequence[str],
    rules: Rules,
    frames: tuple[Frame, ...],
) -> Graph:
    """A variant's graph, without its frames. Its parameters are the arguments that vary."""
    recorder = _Recorder(source, kinds)
    Variant(recorder, kinds, keywords, rules, frames)
    return recorder.graph


class _Recorder(Definition):
    """Wraps a definition, and records its `graph` while one variant is traced."""

    def __init__(self, source: Definition, kinds: Sequence[Argument]) -> None:
        vars(self).update(vars(source), signature=source.signature)
        self._source = source
        self._kinds = kinds

    @property
    def origin(self) -> Definition:
        return self._source.origin

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        def traced(values: Sequence[Any]) -> Sequence[Value]:
            returned = inline(self._source, list(kwargs), values)
            return returned if isinstance(returned, tuple) else (returned,)

        values = [*args, *kwargs.values()]
        trace = current()
        undo, position = trace.checkpoint(), trace.position
        results = traced(list(map(_copied, values)))
        failures = _failures(self._source)
        undo()
        trace.position = position
        pairs = list(zip(self._kinds, values, strict=True))
        arrays = [x.node for kind, x in pairs if _is_differentiable(kind)]
        try:
            nodes = [_without_rules(x.node) for x in self._differentiable(traced, pairs)]
        except KernelError:
            nodes = [node(NO_DERIVATIVE, x.node.dtype, (x.node, *arrays)) for x in results]

        given = [(_parameter(kind), x) for kind, x in pairs if type(kind) is not ConstantArgument]
        leaves = [parameter.new_leaves() for parameter, _ in given]
        replacements = {
            old: new
            for (parameter, x), own in zip(given, leaves, strict=True)
            for old, new in zip(parameter.nodes_in(x), own, strict=True)
            if old is not None
        }
        for (parameter, x), (leaf, *_) in zip(given, leaves, strict=True):
            if parameter.role == "number" and parameter.dtype.kind == "c":
                for part, old in zip(("real", "imag"), x.node.args, strict=True):
                    replacements[old] = build(part, old.dtype, leaf)
        parameters, dtypes = [each for each, _ in given], list(map(stored_dtype, results))
        graph = Graph(self._source.name, parameters, leaves, nodes, dtypes, failures, self.max_ulp)
        self.graph = graph.with_roots(stripped(graph.roots, ["seed", "framed"], replacements))
        return tuple(results)

    @staticmethod
    def _differentiable(traced: Any, pairs: Sequence[tuple[Argument, Any]]) -> Sequence[Value]:
        """The results as a backward pass would trace them."""
        values = [_copied(x) for _, x in pairs]
        for (kind, _), x in zip(pairs, values, strict=True):
            if _is_differentiable(kind):
                x.node = fresh("seed", x.node.dtype, x.node)
        current().differentiating = True
        results: Sequence[Value] = traced(values)
        return results


def _copied(x: Any) -> Any:
    """Copies a traced value, since a function may change an array in place."""
    return x.duplicate() if isinstance(x, Value) else x


def _is_differentiable(kind: Argument) -> bool:
    return isinstance(kind, ArrayArgument) and kind.dtype.is_inexact


def _parameter(kind: Any) -> Parameter:
    if isinstance(kind, NumberArgument):
        return Parameter("number", NUMBER_DTYPES[kind.kind][1])
    if isinstance(kind, TableArgument):
        return Parameter("table", kind.dtype, kind.rank, kind.is_empty)
    return Parameter("array", kind.dtype)


def _failures(source: Definition) -> list[Failure]:
    trace = current()
    raised = trace.scopes[0].raised if source.errors else ()
    found = [(condition, TRUE, error) for condition, error in trace.checks.items()]
    found += [(x.condition, x.possible, x.error) for x in raised]
    return [Failure(a, b, _class_name(error), _message(error)) for a, b, error in found]


def _class_name(error: BaseException) -> str:
    bases = (x.__name__ for x in type(error).__mro__ if x in ERRORS.values())
    return next(bases, "RuntimeError")


def _message(error: BaseException) -> str:
    return str(error.args[0] if len(error.args) == 1 else error)


def _without_rules(root: Node) -> Node:
    """Replaces each `partials` rule by the graphs of the slopes that it returns."""

    def change(old: Node, args: list[Node]) -> Node:
        return _with_slopes(rebuild(old, args)) if old.op == "custom" else rebuild(old, args)

    return rewrite([root], change)[0]


def _with_slopes(x: Node) -> Node:
    """A `custom` node as a `with_slopes` node if it can be one, and otherwise `_refusing`."""
    rule, output = x.attr
    if not isinstance(rule, Rule):
        return _refusing(x)
    places = [position - rule.result_count for position in rule.positions]
    sources = {
        place: arg
        for place, arg in zip(places, x.args[1:-1], strict=True)
        if place >= 0 and arg.dtype.is_inexact and arg.per_element
    }
    is_real = all(each.dtype.kind == "f" for each in (x, *sources.values()))
    if not (sources and is_real and max(sources) < rule.positional_count):
        return _refusing(x)
    # The value is detached, so that its derivative comes from the slopes alone. A slope may refer
    # to it.
    value = node("detach", x.dtype, x.args[:1])
    partials, pairs = rule.partials(x.args[1:], output), []
    for place, source in sources.items():
        if partials[place] is not None:
            (slope,) = rewrite([as_value(partials[place]).node], _without_inner_rules, {x: value})
            pairs += [cast(source, x.dtype), cast(slope, x.dtype)]
    return node("with_slopes", x.dtype, (value, *pairs)) if pairs else value


def _without_inner_rules(old: Node, args: list[Node]) -> Node:
    """Drops the rules of kernels that a rule calls, since those could nest without end."""
    return _refusing(rebuild(old, args)) if old.op == "custom" else rebuild(old, args)


def _refusing(x: Node) -> Node:
    """The value of a `custom` node, marked so that differentiating it is an error."""
    sources = x.args[1 + x.attr[0].result_count : -1]
    varying = [arg for arg in sources if arg.dtype.is_inexact and arg.per_element]
    is_constant = not (varying and x.dtype.is_inexact)
    return x.args[0] if is_constant else node(NO_DERIVATIVE, x.dtype, (x.args[0], *varying))
