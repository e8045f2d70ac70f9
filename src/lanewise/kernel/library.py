"""What an array library implements, if its calls are more than a launch on plain memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lanewise.planning.results import by_output

if TYPE_CHECKING:
    from lanewise.ir.promotion import Rules
    from lanewise.kernel.job import Job, Values
    from lanewise.ops.reducers import Reducer
    from lanewise.planning.call import Call


class Library(ABC):
    """Translates between one library's objects and jobs. It decides no dtype, sum or gradient."""

    name: str
    types: tuple[type, ...]
    has_labels = False
    """Whether elements are paired by label. In such a library NaN stands for a missing value."""

    def claims(self, values: Sequence[Any]) -> bool:
        """Whether it must see a call with these arguments, outputs and list entries."""
        return any(isinstance(value, self.types) for value in values)

    @abstractmethod
    def call(self, job: Job, values: Values, out: Any) -> Any:
        """Runs a job."""

    @abstractmethod
    def unwrap(self, value: Any, label: str) -> Any:
        """Returns the array that an object of `types` holds, or an abstract operand for it."""

    def rules(self) -> Rules | None:
        """The promotion rules of its abstract operands, or None if they are NumPy's."""
        return None

    def describe(self, job: Job, values: Values, out: Any) -> Call:
        """The call that `Kernel.explain` shows."""
        return job.describe(values, out)

    def reduce(self, job: Job, values: Values, reducer: Reducer, *options: Any) -> Any:
        """`Kernel.sum` or `Kernel.mean`, with its options as the user gave them."""
        return self.call(job.reducing(reducer, *options), values, None)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        return by_output([job(*row) for row in job.entries(values).rows()])

    def knows_count(self, values: Sequence[Any]) -> bool:
        """Whether the values' shapes tell how many terms a mean of them has."""
        return not self.has_labels

    def per_row(self, target: Any, rows: Any) -> Any:
        """Reshapes `target`, which has an entry for each of `rows`, so that they broadcast."""
        return target[..., None]

    def components(self, array: Any, axis: int) -> Sequence[Any]:
        """The three parts of an argument of `cross`."""
        return slices(array, axis)

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        """Joins the three parts of the result of `cross`."""
        raise TypeError(f"cross does not take {self.name} objects")

    def refuse_tables(self, job: Job, values: Sequence[Any]) -> None:
        """Raises if a table is one of the library's objects, which are not plain memory."""
        own = [i for i in job.tables if isinstance(values[i], self.types)]
        job.refuse_tables(own, f"it takes a plain array, and no {self.name} object")

    def refuse_out(self, out: Any) -> None:
        if out is not None:
            raise TypeError(f"a call on {self.name} objects takes no 'out'; use the value returned")


def slices(array: Any, axis: int) -> tuple[Any, ...]:
    """The three components along an axis that is counted from the end.

    Each view keeps that axis, since a view with no axes would promote as a scalar.
    """
    after = (slice(None),) * (-axis - 1)
    return tuple([array[(..., slice(index, index + 1), *after)] for index in range(3)])
