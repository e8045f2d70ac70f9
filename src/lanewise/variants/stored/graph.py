"""All that is stored of a variant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.axes import Frame
from lanewise.frontend.conversion import as_value
from lanewise.frontend.objects.tables import Table
from lanewise.ir.dtypes import INT64, UINT64, DType
from lanewise.ir.node import Node, fresh
from lanewise.ir.simplify import cast

NO_DERIVATIVE = "no_derivative"
"""An op that gives its first argument, whose derivatives by the others could not be stored."""

DERIVATIVE_MARKS = (NO_DERIVATIVE, "with_slopes", "detach")
"""The ops that have their first argument's value, and only change its derivative."""

ERRORS: dict[str, type[Exception]] = {
    kind.__name__: kind
    for kind in (
        *(ArithmeticError, AssertionError, FloatingPointError, IndexError, KeyError, LookupError),
        *(NotImplementedError, OverflowError, RecursionError, RuntimeError, TypeError),
        *(UnboundLocalError, ValueError, ZeroDivisionError),
    )
}
"""The classes that a stored kernel raises. Another is stored as the nearest of its bases."""


class Parameter(NamedTuple):
    """An "array", a Python "number" in the dtype in which it is passed, or a "table"."""

    role: str
    dtype: DType
    rank: int = 0
    """The number of a table's axes."""
    is_empty: bool = False
    """Whether a table has no entry."""

    def new_leaves(self) -> list[Node]:
        """Makes its leaves: one for an element or a number, or a table's address and sizes."""
        if self.role != "table":
            return [fresh("variable", self.dtype, per_element=self.role == "array")]
        sizes = [fresh("variable", INT64) for _ in range(2 * self.rank)]
        return [fresh("variable", UINT64, per_element=True), *sizes]

    def nodes_in(self, value: Any) -> list[Node | None]:
        """The node that stands for each of its leaves, in a trace that was given this value."""
        if isinstance(value, Table):
            return [value.address, *value.lengths, *value.strides]
        return [cast(as_value(value).node, self.dtype)]


class Failure(NamedTuple):
    """An error that is raised where `condition` holds.

    If that varies by element, `possible` says whether the call's Python numbers allow it at all.
    """

    condition: Node
    possible: Node
    kind: str
    message: str


class Framing(NamedTuple):
    """The frames of the arrays that the graph was traced for, tables aside, and of its results."""

    arrays: tuple[Frame, ...]
    results: tuple[Frame, ...]


class Graph(NamedTuple):
    """A typed graph that refers to no Python object, with the dtype of each result."""

    name: str
    parameters: Sequence[Parameter]
    leaves: Sequence[Sequence[Node]]
    """The leaves of each parameter."""
    results: Sequence[Node]
    dtypes: Sequence[DType]
    failures: Sequence[Failure]
    max_ulp: float | None
    frames: Framing | None = None
    """None if nothing is reduced, so that the graph holds for arrays of any shapes."""

    @property
    def roots(self) -> list[Node]:
        return [*self.results, *(x for each in self.failures for x in each[:2])]

    def with_roots(self, roots: Sequence[Node]) -> Graph:
        count = len(self.results)
        changed = zip(self.failures, roots[count::2], roots[count + 1 :: 2], strict=True)
        failures = [Failure(a, b, old.kind, old.message) for old, a, b in changed]
        return self._replace(results=roots[:count], failures=failures)
