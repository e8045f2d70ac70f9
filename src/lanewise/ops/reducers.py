"""One record for each way to reduce an array along some axes.

In a typed graph a `reduce` node names a reducer and its axes. Expansion turns that into the
combiner's total (`ir/reductions.py`) and the steps that finish and round it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import COMPLEX128, FLOAT64, INT32, INT64, UINT64, DType
from lanewise.ir.lowering import parts
from lanewise.ir.node import Node, node
from lanewise.ir.promotion import Rules, Strength
from lanewise.ir.reductions import TERM_DTYPES, accumulator, count
from lanewise.ir.simplify import build, cast, const
from lanewise.ops.record import lw

Axes = tuple[int, ...]


def _widened(term: DType, result: DType) -> DType:
    if term.is_inexact:
        return term
    if result.is_inexact:
        return FLOAT64
    return UINT64 if result.kind == "u" else INT64


def _ordered(term: DType, result: DType) -> DType:
    return term if term in TERM_DTYPES else INT32 if term.itemsize < 4 else INT64


@dataclass(frozen=True, eq=False, repr=False)
class Reducer:
    """All that the planner, the derivatives and the array libraries know of a reduction."""

    name: str
    combiner: str
    slope: Callable[[Value, Value, Axes], Any]
    """From the result, a term and the axes, the partial derivative as an `Op` would give it."""
    result_dtype: Callable[[Rules, DType], DType] = lambda rules, dtype: dtype
    """From a library's rules and the dtype of the terms."""
    term_dtype: Callable[[DType, DType], DType] = _ordered
    """That in which terms are combined, from the one they are computed in and the result's."""
    is_mean: bool = False
    """Whether the total is divided by the number of terms."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    def over(self, term: Node, axes: Axes, dtype: DType | None = None) -> Node:
        """The node for the result, which is rounded to the term's dtype or to the one given."""
        if not axes:
            return cast(term, dtype or term.dtype)
        return node("reduce", dtype or term.dtype, (term,), (self.name, axes))

    def expanded(self, term: Node, axes: Axes, dtype: DType) -> Node:
        """The same in primitives. A mean divides before it rounds."""
        if term.dtype.kind == "c":
            return build(
                "complex", dtype, *[self.expanded(x, axes, dtype.part) for x in parts(term)]
            )
        total = node(
            "reduce", accumulator(self.combiner, term.dtype), (term,), (self.combiner, axes)
        )
        result = cast(
            node("average", FLOAT64, (total, count(axes))) if self.is_mean else total, dtype
        )
        is_float_sum = self.combiner == "add" and dtype.kind == "f"
        return build("add", dtype, result, const(0, dtype)) if is_float_sum else result

    def accumulated(self, term: Node, axes: Axes) -> Node:
        """The total, neither divided nor rounded, which can be combined with others."""
        held = COMPLEX128 if term.dtype.kind == "c" else accumulator(self.combiner, term.dtype)
        return (SUM if self.is_mean else self).over(term, axes, held)

    def finished(self, total: Node, count: Node, dtype: DType) -> Node:
        """The result, from what is `accumulated` over so many terms."""
        if not self.is_mean:
            return cast(total, dtype)
        if total.dtype.kind == "c":
            means = [self.finished(x, count, dtype.part) for x in parts(total)]
            return build("complex", dtype, *means)
        return cast(build("div", FLOAT64, cast(total, FLOAT64), cast(count, FLOAT64)), dtype)


def term_count(axes: Axes) -> Value:
    """How many elements the call has along some axes, as a Python float."""
    return Value(count(axes), FLOAT64, Strength.WEAK)


def _total(reducer: Reducer, x: Any, axes: Axes) -> Value:
    term = as_value(x).node
    return Value(reducer.over(term, axes), term.dtype)


def _how_many(condition: Value, like: Value, axes: Axes) -> Value:
    return _total(SUM, lw.cast(condition, like.dtype), axes)


def is_chosen(extreme: Value, x: Value) -> Value:
    """Whether a term is the largest or the least of its row. A NaN wins."""
    return (x == extreme) | (x != x)


def first_index(condition: Value, index: Node, axes: Axes) -> Value:
    """The least index in a row at which a condition holds."""
    return _total(AMIN, lw.where(condition, Value(index, INT64), INT64.max), axes)


def _shared_by_ties(extreme: Value, x: Value, axes: Axes) -> Any:
    chosen = is_chosen(extreme, x)
    return chosen, 1 / _how_many(chosen, x, axes)


def _to_the_first(extreme: Value, x: Value, axes: Axes) -> Any:
    index = current().index(*axes)
    return Value(index, INT64) == first_index(is_chosen(extreme, x), index, axes)


def _product_of_others(product: Value, x: Value, axes: Axes) -> Any:
    """Zeros are kept apart as factors, so that this can be differentiated in turn."""
    is_zero = x == 0
    nonzero, zero = lw.where(is_zero, 1, x), lw.where(is_zero, x, 0)
    # The product of the other zeros, from their sum and their squares' sum, for up to two of them.
    others = _how_many(is_zero, x, axes) - lw.cast(is_zero, x.dtype)
    total, squares = _total(SUM, zero, axes) - zero, _total(SUM, zero * zero, axes) - zero * zero
    zeros = lw.where(others == 1, total, lw.where(others == 2, (total * total - squares) / 2, 0))
    return lw.where(others == 0, 1, zeros), _total(PROD, nonzero, axes) / nonzero


SUM = Reducer("sum", "add", lambda y, x, axes: 1, Rules.sum_dtype, _widened)
MEAN = Reducer(
    "mean", "add", lambda y, x, axes: 1 / term_count(axes), Rules.mean_dtype, _widened, is_mean=True
)
PROD = Reducer("prod", "mul", _product_of_others, Rules.sum_dtype, _widened)
AMAX = Reducer("amax", "maximum", _shared_by_ties)
AMIN = Reducer("amin", "minimum", _shared_by_ties)
# PyTorch's `max` and `min` along an axis give the gradient to the term whose index they return.
MAX = Reducer("max", "maximum", _to_the_first)
MIN = Reducer("min", "minimum", _to_the_first)

REDUCERS = {each.name: each for each in (SUM, MEAN, PROD, AMAX, AMIN, MAX, MIN)}
