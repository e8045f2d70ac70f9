"""Forward-mode differentiation of a graph whose built-ins are not yet written out.

A tangent travels beside each value, through selects and around loops, so no tape is needed. None
stands for a tangent that is zero everywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from lanewise.autodiff.custom import Rule
from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.value import Value
from lanewise.ir.node import Node, fresh, loop, postorder, result, slots
from lanewise.ir.simplify import build, cast, const, rebuild, select
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.record import Linear
from lanewise.ops.slopes import scale

Tangent = Node | None

# Ops that treat the two parts of a complex number differently.
_NOT_HOLOMORPHIC = ("real", "imag", "conj", "abs")


def seed(x: Value) -> Value:
    """The same value, in a node of its own that a derivative can be taken against."""
    return Value(fresh("seed", x.node.dtype, x.node), *x.typed)


def plain(x: Node) -> Value:
    """A node as a value of the dtype that it is computed in."""
    return Value(x, x.dtype)


class Differentiator:
    """Finds the tangents of some roots, given the tangents of some seeds."""

    def __init__(self, roots: Sequence[Node], seeds: dict[Node, Node]) -> None:
        self._roots = roots
        self._order = postorder(roots, seeds)
        self._homes = {
            slot[0]: (x, slot) for x in self._order if x.op == "loop" for slot in slots(x)
        }
        self._moving = self._reach(seeds, self._sources)
        self._touched = self._reach(seeds, self._inputs)
        # A loop that gains tangents is a new loop, so all that depends on it is made anew.
        self._values: dict[Node, Node] = {}
        self._tangents: dict[Node, Tangent] = dict(seeds)

    def tangents(self) -> list[Tangent]:
        for x in self._order:
            if x in self._touched:
                self._values[x] = self._remake(x)
            if x in self._moving:
                self._tangents[x] = self._tangent(x)
        return [self._tangents.get(root) for root in self._roots]

    def is_holomorphic(self) -> bool:
        """Whether the roots depend on the seeds only through complex-differentiable ops."""
        path = postorder(self._roots, edges=self._sources)
        return not any(
            x in self._moving and (x.op in _NOT_HOLOMORPHIC or x.dtype.kind != "c") for x in path
        )

    def _inputs(self, x: Node) -> Iterable[Node]:
        return self._homes[x][:1] if x in self._homes else x.args

    def _sources(self, x: Node) -> Iterable[Node]:
        """The nodes whose tangents a node's tangent is made of."""
        if not x.dtype.is_inexact:
            return ()
        if x in self._homes:
            return self._homes[x][1][1:]
        if x.op == "result":
            return (x.args[0].args[x.attr],)
        if x.op == "custom":
            return x.args[1 + x.attr[0].result_count :]
        if x.op in EVERY_OP and x.op not in ("cast", "scale") and not EVERY_OP[x.op].partials:
            return ()
        return x.args

    def _reach(self, seeds: Iterable[Node], edges: Callable[[Node], Iterable[Node]]) -> set[Node]:
        """The nodes that depend on the seeds along these edges, which may run in circles."""
        users: dict[Node, list[Node]] = {}
        for x in self._order:
            for source in edges(x):
                users.setdefault(source, []).append(x)
        return set(postorder(seeds, edges=lambda x: users.get(x, ())))

    def _value(self, x: Node) -> Node:
        return self._values.get(x, x)

    def _or_zero(self, x: Node) -> Node:
        return self._tangents.get(x) or const(0, x.dtype.computed)

    def _remake(self, x: Node) -> Node:
        if x.op == "carried":
            return fresh("carried", x.dtype, per_element=x.per_element)
        if x.op != "loop":
            return rebuild(x, [self._value(arg) for arg in x.args])
        values = [tuple(map(self._value, slot)) for slot in slots(x)]
        tangents = [tuple(map(self._or_zero, slot)) for slot in slots(x) if slot[0] in self._moving]
        return loop(*zip(*values, *tangents, strict=True))

    def _tangent(self, x: Node) -> Tangent:
        if x.op == "carried":
            return fresh("carried", x.dtype, per_element=x.per_element)
        if x.op == "result":
            made = self._value(x.args[0])
            return result(made, made.args.index(self._or_zero(x.args[0].args[x.attr])))
        tangents = [self._tangents.get(arg) for arg in x.args]
        args = [self._value(arg) for arg in x.args]
        dtype = x.dtype.computed
        if not any(tangents):
            return None
        if x.op in ("seed", "cast"):
            return cast(self._or_zero(x.args[0]), dtype)
        if x.op == "select":
            return select(args[0], *map(self._or_zero, x.args[1:]))
        if x.op == "custom":
            terms = _custom_terms(x.attr[0], x.attr[1], args[1:], tangents[1:])
        elif x.op == "scale":
            pairs = ((tangents[0], args[1]), (tangents[1] and args[0], tangents[1]))
            terms = [scale(plain(a), plain(b)) for a, b in pairs if a and b]
        elif x.op == "add":
            terms = [plain(tangent) for tangent in tangents if tangent]
        elif EVERY_OP[x.op].partials is Linear:
            return build(x.op, dtype, *map(self._or_zero, x.args))
        else:
            terms = _chain_terms(x, self._value(x), args, tangents)
        return cast(sum(terms[1:], terms[0]).node, dtype) if terms else None


def _chain_terms(x: Node, value: Node, args: list[Node], tangents: list[Tangent]) -> list[Value]:
    op = EVERY_OP[x.op]
    rule: Any = op.partials
    found = rule(plain(value), *([] if x.attr is None else [x.attr]), *map(plain, args))
    terms = []
    for tangent, partial in zip(tangents, found if args[1:] else [found], strict=True):
        if tangent and partial is not None:
            factors = [plain(tangent), *(partial if isinstance(partial, tuple) else [partial])]
            terms.append(reduce(scale, reversed(factors) if op.gates else factors))
    return terms


def _custom_terms(
    rule: Rule, output: int, nodes: list[Node], tangents: list[Tangent]
) -> list[Value]:
    partials = rule.partials(nodes, output)
    terms = []
    for position, tangent in zip(rule.positions, tangents[:-1], strict=True):
        index = position - rule.result_count
        if index < 0 or tangent is None:
            continue
        if index >= rule.positional_count:
            raise KernelError(
                f"the rule for the partials of `{rule.name}` gives none for its keyword parameter "
                f"`{rule.keywords[index - rule.positional_count]}`; make that positional"
            )
        if partials[index] is not None:
            terms.append(scale(plain(tangent), plain(as_value(partials[index]).node)))
    return terms
