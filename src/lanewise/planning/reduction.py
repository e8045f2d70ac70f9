"""Which of a call's outputs are reduced, and along which axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lanewise.axes import normalise_axes
from lanewise.ops.reducers import Reducer
from lanewise.tuples import NamedTuple


class Reduction(NamedTuple):
    """Axes are counted from the front of the call's broadcast shape, and are in order."""

    reducers: Reducer | tuple[Reducer | None, ...]
    """One for all the outputs, or one for each, with None for an output that stays whole."""
    axes: tuple[int, ...]
    kept: tuple[int, ...] = ()
    """Those of the axes that stay in the results, with length 1."""

    @classmethod
    def of(cls, reducer: Reducer, axis: Any, keepdims: Any, rank: int) -> Reduction:
        """From the options of `Kernel.sum`, for a call with `rank` axes."""
        axes = tuple(sorted(normalise_axes(axis, rank)))
        return cls(reducer, axes, axes if keepdims else ())

    def for_outputs(self, count: int) -> tuple[Reducer | None, ...]:
        return self.reducers if isinstance(self.reducers, tuple) else (self.reducers,) * count

    def remaining(self, rank: int) -> list[int]:
        """The axes of the call that a reduced output has."""
        return [axis for axis in range(rank) if axis in self.kept or axis not in self.axes]

    def shrunk(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        """The call's shape with length 1 along every reduced axis."""
        return tuple([1 if axis in self.axes else length for axis, length in enumerate(shape)])

    def result_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        shrunk = self.shrunk(shape)
        return tuple([shrunk[axis] for axis in self.remaining(len(shape))])
