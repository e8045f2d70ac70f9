"""The three derivatives of an inlined call: partials, tangents and gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lanewise.autodiff.forward import Differentiator, Tangent, plain, seed
from lanewise.frontend.conversion import NUMERIC, as_value, weaken
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.ir.node import Node
from lanewise.ir.simplify import cast, const
from lanewise.ops.record import lw
from lanewise.ops.slopes import scale

# Inlines a kernel on a flat list of arguments.
Inline = Callable[[Sequence[Any]], Any]


class _Seeded:
    """A call whose arguments at some positions are seeds."""

    def __init__(self, inline: Inline, values: Sequence[Any], positions: Sequence[int]) -> None:
        self.seeds = {i: seed(as_value(values[i])) for i in positions}
        trace = current()
        outer, trace.differentiating = trace.differentiating, True
        try:
            returned = inline([self.seeds.get(i, x) for i, x in enumerate(values)])
        finally:
            trace.differentiating = outer
        self.several = isinstance(returned, tuple)
        self.results: Sequence[Value] = returned if self.several else (returned,)

    def along(self, directions: Mapping[int, Node | complex]) -> Differentiator:
        seeds = {}
        for position, step in directions.items():
            x = self.seeds[position].node
            seeds[x] = cast(step, x.dtype) if isinstance(step, Node) else const(step, x.dtype)
        return Differentiator([x.node for x in self.results], seeds)


def _typed_as(tangent: Tangent, model: Value) -> Value:
    return Value(tangent or const(0, model.node.dtype), *model.typed)


def partial_derivative(name: str, inline: Inline, values: Sequence[Any], position: int) -> Value:
    """The derivative of a kernel's one result by one argument, in the result's dtype."""
    if not isinstance(values[position], NUMERIC):
        raise TypeError(f"cannot differentiate `{name}` with respect to {values[position]!r}")
    x, continuous = as_value(values[position]), list(values)
    if not x.dtype.is_inexact:
        continuous[position] = weaken(x, FLOAT64)
    call = _Seeded(inline, continuous, [position])
    if call.several:
        raise KernelError(
            f"`{name}` has several outputs, and lw.grad takes a kernel with one; write a kernel "
            "that returns the one you want"
        )
    differentiator = call.along({position: 1})
    if x.dtype.kind == "c" and not differentiator.is_holomorphic():
        raise KernelError(
            f"`{name}` is not holomorphic (it uses abs, conj, .real or .imag of its argument), so "
            "it has no complex derivative; pass the two parts as real arguments, or use autograd"
        )
    derivative = _typed_as(differentiator.tangents()[0], call.results[0])
    if not x.dtype.is_inexact and (original := inline(values)).dtype.is_inexact:
        return Value(derivative.node, *original.typed)
    return derivative


def tangents(
    inline: Inline, values: Sequence[Any], directions: Mapping[int, Value]
) -> tuple[Value, ...]:
    """How each result moves when the arguments at some positions move in these directions."""
    call = _Seeded(inline, values, list(directions))
    found = call.along({i: step.node for i, step in directions.items()}).tangents()
    return tuple(map(_typed_as, found, call.results))


def gradients(
    inline: Inline, values: Sequence[Any], positions: Sequence[int], weights: Sequence[Value | None]
) -> tuple[Value, ...]:
    """The gradient for each position, given one for each result (None for none).

    A complex gradient's parts are the gradients for the argument's parts, as in PyTorch.
    """
    call = _Seeded(inline, values, positions)

    def slope(position: int, step: complex) -> Value:
        terms = []
        for weight, tangent in zip(weights, call.along({position: step}).tangents(), strict=True):
            if weight is not None and tangent is not None:
                g, t = plain(weight.node), plain(tangent)
                parts = (lw.real, lw.imag) if g.dtype.kind == t.dtype.kind == "c" else (lw.real,)
                terms += [scale(part(g), part(t)) for part in parts]
        return sum(terms[1:], terms[0]) if terms else plain(const(0, FLOAT64))

    found = []
    for position in positions:
        x = call.seeds[position]
        gradient = slope(position, 1)
        if x.dtype.kind == "c":
            gradient = lw.complex(gradient, slope(position, 1j))
        found.append(Value(gradient.node, x.dtype))
    return tuple(found)
