"""The values that a loop node carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from lanewise.frontend.conversion import (
    NUMERIC,
    Maybe,
    Quantified,
    as_value,
    common,
    convert,
    exact_of,
)
from lanewise.frontend.exact import CERTAIN, Exact
from lanewise.frontend.integers import LARGEST_COUNT, counts, greatest
from lanewise.frontend.mutation import is_stale
from lanewise.frontend.structure import freeze, like, outline, parts
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_postponed
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, fresh, loop, result
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import const, rewrite


class Slot(NamedTuple):
    """The type of one carried number."""

    typed: Typed
    per_element: bool
    is_exact: bool
    """Whether it is a Python integer whose true value is carried too."""
    is_counter: bool
    doubts: tuple[bool, ...] = ()
    """Which of the true value's `error`, `lost` and `is_float` can be other than zero."""

    @staticmethod
    def of(x: Value, last: Value | None = None) -> Slot:
        """For a first value, or for a leaf and what it is after an iteration."""
        values = [x] if last is None else [x, last]
        typed, bounds = x.typed if last is None else common(values), current().reading.bounds
        is_pythons = typed.strength is Strength.WEAK and typed.dtype.is_integer
        if last is None:
            is_counter = is_pythons and not x.exact and greatest(x.node, bounds) <= LARGEST_COUNT
        else:
            is_counter = x.node in bounds and counts(last.node, x.node)
        per_element = any(node.per_element for y in values for node in _nodes_of(y))
        is_exact = is_pythons and any(y.exact for y in values) and not (last is None and x.wide)
        trues = [y.exact for y in values if y.exact and is_exact]
        doubts = tuple(any(y.nodes[i] is not CERTAIN.nodes[i] for y in trues) for i in (2, 3, 4))
        if is_exact and x.wide:
            doubts = (True,) * 3  # Its first value's were not looked at.
        return Slot(typed, per_element, is_exact, is_counter and is_pythons, doubts)

    def leaf(self) -> Value:
        new = partial(fresh, "carried", per_element=self.per_element)
        nodes = [new(current().computed(self.typed, self.per_element))]
        if self.is_exact:
            varying = zip(CERTAIN.nodes, (True, True, *self.doubts), strict=True)
            nodes += [new(x.dtype) if varies else x for x, varies in varying]
        if self.is_counter:
            current().reading.bounds[nodes[0]] = LARGEST_COUNT
        return _value(nodes, self.typed)


def _value(nodes: Sequence[Node], typed: Typed) -> Value:
    value = Value(nodes[0], *typed)
    if nodes[1:]:
        low, near, error, lost, is_float = nodes[1:]
        value.exact = Exact(low, near, error, lost, is_float)
    return value


def _nodes_of(x: Value) -> tuple[Node, ...]:
    return x.node, *(x.exact.nodes if x.exact else ())


def _nodes(x: Value, leaf: Value) -> list[Node]:
    """A value's nodes, as a leaf carries them."""
    return [convert(x, leaf.node.dtype), *(exact_of(x).nodes if leaf.exact else ())]


def numbers_in(x: Any) -> list[Value] | None:
    """The numbers in a number or a nest of tuples and objects; None if it holds anything else."""
    if isinstance(x, NUMERIC):
        return None if isinstance(x, Value) and is_stale(x) else [as_value(x)]
    refuse_postponed(x)
    if (inner := parts(x)) is None:
        return None
    found = list(map(numbers_in, inner))
    return (
        None if any(x is None for x in found) else [y for numbers in found for y in numbers or ()]
    )


def refill(model: Any, numbers: Iterator[Any]) -> Any:
    """The model's nest, holding other numbers."""
    if (inner := parts(model)) is None:
        return next(numbers)
    return freeze(like(freeze(model), [refill(item, numbers) for item in inner]))


def nesting(x: Any) -> Any:
    inner = parts(x)
    return None if inner is None else (outline(x), list(map(nesting, inner)))


class Carried:
    """Collects the slots of a loop node, and reads their final values."""

    def __init__(self) -> None:
        self._slots: list[tuple[Node, Node, Node]] = []

    def add(self, leaf: Node, first: Node, following: Node) -> int:
        self._slots.append((leaf, first, following))
        return len(self._slots) - 1

    def _hold(self, leaf: Node, first: Node, following: Node) -> int | Node:
        """The position of a new slot, or the constant that needs none."""
        return leaf if leaf.op == "const" else self.add(leaf, first, following)

    def carry(
        self, model: Any, leaves: list[Value], firsts: list[Value], last: Any
    ) -> Callable[[], Any]:
        """Carries a variable, which starts as `firsts`, and is `last` after an iteration."""
        lasts = numbers_in(last) or leaves
        positions = [
            list(map(self._hold, _nodes(leaf, leaf), _nodes(a, leaf), _nodes(b, leaf)))
            for leaf, a, b in zip(leaves, firsts, lasts, strict=True)
        ]
        return lambda: self._read(model, positions, leaves, lasts)

    def keep(self, x: Any) -> Callable[[], Any]:
        """Carries out something that is set in every iteration, and is not read by the next."""
        if isinstance(x, Maybe):
            value, is_none = self.keep(x.value), self.keep(Value(x.is_none, BOOL))
            return lambda: Maybe(value(), is_none().node)
        if isinstance(x, Quantified):
            return self.keep(x.reduced())
        if (inner := parts(x)) is not None:
            kept = list(map(self.keep, inner))
            return lambda: freeze(like(x, [read() for read in kept]))
        if not isinstance(x, NUMERIC):
            return lambda: x
        x = as_value(x)
        nodes = _nodes_of(x)
        positions = [self.add(fresh("carried", y.dtype), const(0, y.dtype), y) for y in nodes]
        return lambda: self._read(x, [positions], [x], [x])

    def result(self, position: int) -> Node:
        return self._results[position]

    def _read(
        self,
        model: Any,
        positions: Sequence[Sequence[int | Node]],
        types: list[Value],
        lasts: list[Value],
    ) -> Any:
        values = []
        for group, x, last in zip(positions, types, lasts, strict=True):
            nodes = [self._results[i] if isinstance(i, int) else i for i in group]
            values.append(_value(nodes, x.typed))
            values[-1].inputs = last.inputs
        return refill(model, iter(values))

    @cached_property
    def _results(self) -> list[Node]:
        """Slots that no element touches get a loop of their own, so that they stay uniform."""
        whole = loop(*zip(*self._slots, strict=True))
        results = [result(whole, i) for i in range(len(self._slots))]
        shared = [i for i, slot in enumerate(self._slots) if not any(x.per_element for x in slot)]
        if whole.per_element and 0 in shared:
            (apart,) = rewrite([loop(*zip(*(self._slots[i] for i in shared), strict=True))])
            for position, i in enumerate(shared):
                results[i] = result(apart, position)
        return results
