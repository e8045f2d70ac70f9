"""The derivative of one node by each of its operands, in a form that both modes can follow."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from lanewise.autodiff.custom import Rule, weak_floats_in
from lanewise.autodiff.products import (
    Factor,
    Term,
    apply,
    at_precision,
    conjugate,
    from_parts,
    imaginary_part,
    negative,
    real_part,
    total,
)
from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.operators import MOST_MULTIPLICATIONS
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node
from lanewise.ir.simplify import build, cast, const, negate
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.record import Linear
from lanewise.ops.reducers import REDUCERS
from lanewise.ops.slopes import zero_if_none

Part = Literal["whole", "real", "imag", "conj"]

# The partial derivatives of these ops are the same everywhere.
_CONSTANT_PARTIALS = {
    "seed": (1,),
    "framed": (1,),
    "cast": (1,),
    "neg": (-1,),
    "add": (1, 1),
    "sub": (1, -1),
    "complex": (1, 1j),
}
# Their partial derivatives are their operands, which have no poles.
_PRODUCTS = ("mul", "scale", "guarded_mul")


class Edge(NamedTuple):
    """A `part` of the source's tangent, times the factors, where all the conditions hold."""

    source: Node
    factors: tuple[Factor, ...] = ()
    conditions: tuple[Node, ...] = ()
    part: Part = "whole"

    def entering(self, tangent: Node) -> Node:
        """The part of the source's tangent that the factors meet."""
        if self.part == "whole":
            return tangent
        return {"real": real_part, "imag": imaginary_part, "conj": conjugate}[self.part](tangent)

    def leaving(self, cotangent: Node) -> Node:
        """The transpose of `entering`, for a cotangent that has met the factors."""
        if self.part == "real" or self.source.dtype.kind != "c":
            return real_part(cotangent)
        if self.part == "imag":
            real = real_part(cotangent)
            return from_parts(const(0, real.dtype), negative(real))
        return conjugate(cotangent) if self.part == "conj" else cotangent


def tangent_of(x: Node, edges: Sequence[Edge], tangents: dict[Node, Node]) -> Node | None:
    """A node's tangent from those of its sources, or None if it is zero everywhere."""
    terms = []
    for edge in edges:
        if edge.source in tangents:
            tangent = at_precision(edge.entering(tangents[edge.source]), x.dtype)
            tangent = apply(tangent, edge.factors, guarded=True)
            terms.append(Term(edge.conditions, tangent))
    if not terms:
        return None
    found = at_precision(total(terms), x.dtype)
    return found if x.dtype.kind == "c" else real_part(found)


def edges_of(
    x: Node, value: Callable[[Node], Node], active: Container[Node], leaves: Container[Node]
) -> list[Edge]:
    """A node's edges from its `active` operands. `value` gives the node that stands for each."""
    if x.op == "select":
        condition = value(x.args[0])
        sides = zip(x.args[1:], (condition, negate(condition)), strict=True)
        return [Edge(arg, conditions=(side,)) for arg, side in sides if arg in active]
    if x.op in ("real", "imag", "conj"):
        return [Edge(x.args[0], part=x.op)]  # type: ignore[arg-type]
    if x.op == "custom":
        partials = _custom_partials(x, x.attr[0], value, active)
    elif x.op == "reduce":
        with weak_floats_in(x.dtype.part.computed):
            operands = _plain(value(x)), _plain(value(x.args[0])), x.attr[1]
            partials = [(x.args[0], REDUCERS[x.attr[0]].slope(*operands))]
    else:
        with weak_floats_in(x.dtype.part.computed):
            partials = _power_partials(x, value, leaves) or _partials(x, value)
    gates = x.op in EVERY_OP and EVERY_OP[x.op].gates
    edges = (_edge(arg, p, value(x), gates) for arg, p in partials if arg in active)
    return [edge for edge in edges if edge]


def _plain(x: Node) -> Value:
    """A node as a value of the dtype that it is computed in."""
    return Value(x, x.dtype)


def _partials(x: Node, value: Callable[[Node], Node]) -> list[tuple[Node, Any]]:
    found: Any = _CONSTANT_PARTIALS.get(x.op)
    rule: Any = found or EVERY_OP[x.op].partials
    if rule is Linear:
        places = range(len(x.args))
        units = ([const(i == j, x.args[j].dtype) for j in places] for i in places)
        found = [_plain(build(x.op, x.dtype, *unit, attr=x.attr)) for unit in units]
    elif not found:
        option = [] if x.attr is None else [x.attr]
        found = rule(_plain(value(x)), *option, *(_plain(value(arg)) for arg in x.args))
        found = found if x.args[1:] else [found]
        if x.dtype.kind == "c" and x.op not in _PRODUCTS:
            found = [_off_poles(_plain(value(x)), partial) for partial in found]
    return list(zip(x.args, found, strict=True))


def _off_poles(y: Value, partial: Any) -> Any:
    """At a pole or a branch point a complex slope has no limit, and its formula gives NaN."""
    if isinstance(partial, tuple):
        return tuple(_off_poles(y, factor) for factor in partial)
    return partial if partial is None else zero_if_none(y, partial)


def _as_power(x: Node, leaves: Container[Node]) -> tuple[Node, int]:
    """The base and the exponent of a repeated product, which is what `x**3` is written out as."""
    rest = x
    for exponent in range(2, MOST_MULTIPLICATIONS + 1):
        if rest.op != "mul" or rest in leaves or rest.args[1] is not x.args[1]:
            break
        if rest.args[0] is x.args[1]:
            return x.args[1], exponent
        rest = rest.args[0]
    return x, 1


def _power_partials(
    x: Node, value: Callable[[Node], Node], leaves: Container[Node]
) -> list[tuple[Node, Any]]:
    """Takes a power, or a quotient by one, in one step. It costs less, and does not underflow."""
    base, exponent = _as_power(x.args[1] if x.op == "div" else x, leaves)
    if exponent == 1:
        return []
    if x.op == "mul":
        return [(base, (_plain(value(x.args[0])), exponent))]
    quotient = _plain(value(x))
    return [_partials(x, value)[0], (base, (1 / _plain(value(base)), quotient, -exponent))]


def _custom_partials(
    x: Node, rule: Rule, value: Callable[[Node], Node], active: Container[Node]
) -> list[tuple[Node, Any]]:
    partials = rule.partials([value(arg) for arg in x.args[1:]], x.attr[1])
    found = []
    for position, arg in zip(rule.positions, x.args[1:-1], strict=True):
        index = position - rule.result_count
        if index >= rule.positional_count and arg in active:
            raise KernelError(
                f"the rule for the partials of `{rule.name}` gives none for its keyword parameter "
                f"`{rule.keywords[index - rule.positional_count]}`; make that positional"
            )
        if 0 <= index < rule.positional_count and partials[index] is not None:
            found.append((arg, as_value(partials[index])))
    return found


def _edge(source: Node, partial: Any, result: Node, gates: bool) -> Edge | None:
    """The edge for a partial derivative as a record gives it, or None if that is zero."""
    if partial is None:
        return None
    nodes = [as_value(x).node for x in (partial if isinstance(partial, tuple) else [partial])]
    if any(x.op == "const" and x.attr == 0 for x in nodes):
        return None
    conditions = [x for x in nodes if x.dtype is BOOL] or [cast(x, BOOL) for x in nodes if gates]
    factors = [
        factor
        for x in nodes
        if x.dtype is not BOOL
        for factor in _factors(at_precision(x, result.dtype), result)
    ]
    return Edge(source, tuple(factors), tuple(x for x in conditions if x.op != "const"))


def _factors(x: Node, result: Node) -> Iterator[Factor]:
    """A constant over a value becomes a division, since the reciprocal alone might overflow."""
    if x.op == "div" and x.args[0].op == "const" and not (x is result or x.is_uniform):
        constant, divisor = x.args
        steps = [*_factors(constant, result), Factor(divisor, divides=True)]
        yield from steps if abs(constant.attr) <= 1 else reversed(steps)
    elif x.op != "const" or x.attr != 1:
        is_real = x.op == "const" and x.attr.imag == 0
        yield Factor(real_part(x) if is_real else x)
