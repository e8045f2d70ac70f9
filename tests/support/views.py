"""Random strided views, the same in NumPy and in another library."""

from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests.support.libraries import LIBRARIES, Library


class ViewPlan(NamedTuple):
    """A view of a flat array of `size` elements; strides and offset count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    size: int

    def make(self, library: Library, dtype: str, seed: int) -> tuple[Any, np.ndarray]:
        """The view in a library and in NumPy, of small integers that any dtype holds exactly."""
        flat = np.random.default_rng(seed).integers(0, 2 if dtype == "bool" else 6, self.size)
        return tuple(
            each.view(each.array(flat, dtype), self.shape, self.strides, self.offset)
            for each in (library, LIBRARIES["numpy"])
        )


shapes = st.lists(st.sampled_from([1, 2, 3, 7, 37]), max_size=3).map(tuple)


@st.composite
def views(draw: Any, shape: tuple[int, ...], reversible: bool) -> ViewPlan:
    """A permuted, stepped, padded and perhaps reversed view that does not overlap itself."""
    strides, offset, span = [0] * len(shape), draw(st.integers(0, 3)), 1
    size = offset
    for axis in draw(st.permutations(range(len(shape)))):
        step = span * draw(st.sampled_from([1, 1, 1, 2])) + draw(st.sampled_from([0, 0, 0, 1]))
        span = step * shape[axis]
        strides[axis] = -step if reversible and draw(st.integers(0, 4)) == 0 else step
        offset += step * (shape[axis] - 1) if strides[axis] < 0 else 0
    return ViewPlan(shape, tuple(strides), offset, size + span)


@st.composite
def broadcastable(draw: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    kept = shape[draw(st.integers(0, len(shape))) :] if draw(st.booleans()) else shape
    return tuple(draw(st.sampled_from([length, length, 1])) for length in kept)
