"""The three derivatives of an inlined call: partials, tangents and gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lanewise.autodiff.custom import primal_float_dtype, weak_floats_in
from lanewise.autodiff.dependence import Dependence
from lanewise.autodiff.forward import Forward
from lanewise.autodiff.linearisation import linearise
from lanewise.autodiff.products import at_precision, conjugate, from_parts, real_part
from lanewise.autodiff.reverse import pull_back
from lanewise.autodiff.rows import Weight, pull_back_rows, recalling
from lanewise.axes import Frame, span
from lanewise.frontend.conversion import NUMERIC, as_value, weaken
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import framed
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.ir.node import Node, fresh
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import cast, const

# Inlines a kernel on a flat list of arguments.
Inline = Callable[[Sequence[Any]], Any]


class _Seeded:
    """A call whose arguments at some positions are seeds: nodes of their own, with equal values."""

    def __init__(self, inline: Inline, values: Sequence[Any], positions: Iterable[int]) -> None:
        self.seeds: dict[int, Node] = {}
        arguments = list(values)
        for i in positions:
            x = as_value(values[i])
            self.seeds[i] = fresh("seed", x.node.dtype, x.node)
            arguments[i] = Value(self.seeds[i], *x.typed)
        trace = current()
        outer, trace.differentiating = trace.differentiating, True
        try:
            returned = inline(arguments)
        finally:
            trace.differentiating = outer
        self.several = isinstance(returned, tuple)
        self.results: Sequence[Value] = returned if self.several else (returned,)

    def graph(self, results: Iterable[Value]) -> Dependence:
        return Dependence([x.node for x in results], set(self.seeds.values()))


def _typed_as(derivative: Node | None, model: Value) -> Value:
    return Value(cast(derivative or const(0, FLOAT64), model.node.dtype), *model.typed)


def partial_derivative(name: str, inline: Inline, values: Sequence[Any], position: int) -> Value:
    """The derivative of a kernel's one result by one argument, in the result's dtype."""
    if not isinstance(values[position], NUMERIC):
        raise TypeError(f"cannot differentiate `{name}` with respect to {values[position]!r}")
    x, continuous = as_value(values[position]), list(values)
    if not x.dtype.is_inexact:
        continuous[position] = weaken(x, FLOAT64)
    derivative = _partials(name, inline, continuous, [position])[position]
    if not x.dtype.is_inexact and (original := inline(values)).dtype.is_inexact:
        return Value(derivative.node, *original.typed)
    return derivative


def partial_derivatives(
    name: str, inline: Inline, values: Sequence[Any], positions: Sequence[int]
) -> tuple[Value, ...]:
    """The same by several arguments, of which the floating and complex ones share one sweep."""
    numbers = (i for i in positions if isinstance(values[i], NUMERIC))
    shared = [i for i in numbers if as_value(values[i]).dtype.is_inexact]
    found = _partials(name, inline, values, shared) if shared else {}
    return tuple(
        found[i] if i in found else partial_derivative(name, inline, values, i) for i in positions
    )


def _partials(
    name: str, inline: Inline, values: Sequence[Any], positions: Sequence[int]
) -> dict[int, Value]:
    call = _Seeded(inline, values, positions)
    if call.several:
        raise KernelError(
            f"`{name}` has several outputs, and lw.grad takes a kernel with one; write a kernel "
            "that returns the one you want"
        )
    seeds, (result,), graph = list(call.seeds.values()), call.results, call.graph(call.results)
    if any(x.op == "reduce" for x in graph.active(seeds)):
        raise KernelError(
            f"`{name}` has a reduction, so its elements have no derivatives of their own, which "
            "lw.grad would give; use PyTorch's or JAX's gradients"
        )
    if not all(graph.is_holomorphic(x) for x in seeds if x.dtype.kind == "c"):
        raise KernelError(
            f"`{name}` is not holomorphic (it uses abs, conj, .real or .imag of its argument), so "
            "it has no complex derivative; pass the two parts as real arguments, or use autograd"
        )
    root, edges = result.node, linearise(graph)
    weights = [(root, const(1, root.dtype.part))] if root.dtype.is_inexact else []
    found = dict(zip(seeds, pull_back(edges, weights, seeds), strict=True))
    # By a real argument, that was the derivative of the result's real part.
    if root.dtype.kind == "c" and (real := [x for x in seeds if x.dtype.kind != "c"]):
        imaginary = pull_back(edges, [(root, const(-1j, root.dtype))], real)
        found |= {x: from_parts(found[x], part) for x, part in zip(real, imaginary, strict=True)}
    return {i: _typed_as(found[x], result) for i, x in call.seeds.items()}


def tangents(
    inline: Inline, values: Sequence[Any], directions: Mapping[int, Value]
) -> tuple[Value, ...]:
    """Each result's tangent, given the tangents of the arguments at some positions."""
    trace = current()
    with weak_floats_in(primal_float_dtype(values)):
        call = _Seeded(inline, values, directions)
        given = {x: cast(directions[i].node, x.dtype) for i, x in call.seeds.items()}
        (found,) = Forward(call.graph(call.results), [given]).tangents
        stored = [trace.settled(x.dtype) for x in call.results]
    # A weak result is stored as the primal one was, whatever the dtypes of the tangents.
    models = (
        Value(x.node, dtype)
        if x.strength is Strength.WEAK and dtype != trace.settled(x.dtype)
        else x
        for x, dtype in zip(call.results, stored, strict=True)
    )
    made = tuple(_typed_as(found.get(x.node), x) for x in models)
    if not trace.frames.are_used:
        return made
    return tuple(
        map(framed, made, (trace.frames.of_result(x.node, x.inputs) for x in call.results))
    )


def gradients(
    inline: Inline,
    values: Sequence[Any],
    positions: Sequence[int],
    weights: Sequence[Value | None],
    frames: Sequence[Frame] = (),
    saved: Sequence[Value] = (),
) -> tuple[Value, ...]:
    """The gradient for each position, given one for each result (None for none).

    A complex gradient's parts are the gradients for the argument's parts, as in PyTorch.
    With the `frames` of the call, of each result and then of each gradient, the gradients are
    summed to theirs. Without, each has the call's shape. The results' totals may be `saved`.
    """
    with weak_floats_in(primal_float_dtype(values)):
        call = _Seeded(inline, values, positions)
    weighted = [
        (i, x, weight.node)
        for i, (x, weight) in enumerate(zip(call.results, weights, strict=True))
        if weight is not None and x.dtype.is_inexact
    ]
    cotangents = [
        (x.node, at_precision(conjugate(w) if x.dtype.kind == "c" else real_part(w), x.node.dtype))
        for _, x, w in weighted
    ]
    seeds, targets = [call.seeds[i] for i in positions], frames[1 + len(weights) :]
    if frames:
        spans = [span(frames[1 + i]) for i, _, _ in weighted]
        rows = [Weight(*pair, axes) for pair, axes in zip(cotangents, spans, strict=True)]
        found = pull_back_rows(rows, dict(zip(seeds, map(span, targets), strict=True)))
        if saved:
            found = recalling([x.node for x in saved], [x.node for x in call.results], found)
        current().frames.call = frames[0]
    else:
        found = pull_back(linearise(call.graph(x for _, x, _ in weighted)), cotangents, seeds)
    dtypes = [as_value(values[i]).dtype for i in positions]
    made = tuple(
        Value(cast(conjugate(x), at_precision(call.seeds[i], x.dtype).dtype), dtype)
        for i, x, dtype in zip(positions, found, dtypes, strict=True)
    )
    return tuple(map(framed, made, targets)) if frames else made
