"""One record for each way to reduce a result along some axes.

A reduction has three steps. The terms are converted to the accumulator's dtype, they are combined,
and the accumulator is finished and rounded. Chunks and shards do the first two steps alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lanewise.ir.dtypes import COMPLEX128, FLOAT64, INT64, UINT64, DType
from lanewise.ir.lowering import parts
from lanewise.ir.node import Node
from lanewise.ir.promotion import Rules
from lanewise.ir.simplify import build, cast
from lanewise.ops.record import lw


@dataclass(frozen=True, eq=False, repr=False)
class Reducer:
    """All that the launchers, the derivatives and the array libraries know of a reduction."""

    name: str
    result_dtype: Callable[[Rules, DType], DType]
    """From a library's rules and the dtype of the terms."""
    accumulator: Callable[[DType, DType], DType]
    """From the dtype that the terms are computed in, and that of the result."""
    combine: str
    """The name of the reducer that combines terms, or accumulators, and does nothing else."""
    empty: float
    """The result of no terms."""
    finish: Callable[[Node, Node], Node]
    """The unrounded result, from the accumulator and the number of terms in float64."""
    gradient: Callable[[Any, Any], Any]
    """Each term's cotangent, from the result's and the number of terms."""
    needs_count: bool = False
    """Whether `finish` and `gradient` read the number of terms."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    def empty_result(self, dtype: DType) -> complex:
        return complex(self.empty, self.empty) if dtype.kind == "c" else self.empty


def _sum_accumulator(term: DType, result: DType) -> DType:
    if term.is_inexact:
        return term
    if result.is_inexact:
        return FLOAT64
    return UINT64 if result.kind == "u" else INT64


def _divided(total: Node, count: Node) -> Node:
    if total.dtype.kind != "c":
        return build("div", FLOAT64, cast(total, FLOAT64), count)
    return build("complex", COMPLEX128, *[_divided(part, count) for part in parts(total)])


SUM = Reducer(
    "sum",
    Rules.sum_dtype,
    _sum_accumulator,
    combine="sum",
    empty=0,
    finish=lambda total, count: total,
    gradient=lambda cotangent, count: cotangent,
)
MEAN = Reducer(
    "mean",
    Rules.mean_dtype,
    _sum_accumulator,
    combine="sum",
    empty=math.nan,
    finish=_divided,
    gradient=lambda cotangent, count: cotangent * lw.div(1, count),
    needs_count=True,
)

REDUCERS = {each.name: each for each in (SUM, MEAN)}
