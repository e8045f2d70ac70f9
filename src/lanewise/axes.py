"""Axes as users name them, and frames: how an array's own axes lie among those of its call."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, SupportsIndex

# NumPy's limit on the axes of an array.
MOST_AXES = 64

Frame = tuple[int | None, ...]
"""For each axis of an array, the call's axis that it runs along, or None if its length is 1.

The call's axes count from the end, as -1 and -2, so a batch in front of them changes no frame.
"""


class AxisError(ValueError, IndexError):
    """An axis is out of range: caught as NumPy's error for it is, or as PyTorch's."""


def axis_index(axis: Any, label: str = "axis") -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"'{label}' takes integers, not {type(axis).__name__}")
    return operator.index(axis)


def normalise_axis(axis: SupportsIndex, rank: int, label: str = "axis") -> int:
    """An axis counted from the front."""
    index = axis_index(axis, label)
    if not -rank <= index < rank:
        raise AxisError(f"'{label}' is {index}, which is out of range for {rank} axes")
    return index % rank


def normalise_axes(axis: SupportsIndex | Sequence[SupportsIndex] | None, rank: int) -> list[int]:
    """The axes named by one integer or several; `None` names them all."""
    if axis is None:
        return list(range(rank))
    named = axis if isinstance(axis, Sequence) else (axis,)
    axes = [normalise_axis(each, rank) for each in named]
    if len(set(axes)) != len(axes):
        raise ValueError(f"'axis' is {axis}, which names an axis twice")
    return axes


def frame_for(shape: Sequence[Any], is_one: Callable[[Any], bool] = lambda n: n == 1) -> Frame:
    """The frame of an argument. A length may be symbolic, if `is_one` can judge it."""
    return tuple([None if is_one(n) else axis for axis, n in enumerate(shape, -len(shape))])


def last_axes(entries: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    """The last `count` entries of a shape or a frame, or all of them if it has fewer."""
    return entries[max(len(entries) - count, 0) :]


def span(frame: Frame) -> frozenset[int]:
    """The call's axes along which an array may vary."""
    return frozenset([axis for axis in frame if axis is not None])


def joint_frame(frames: Iterable[Frame]) -> Frame | None:
    """The frame of arrays that are broadcast together.

    It is None if that would pair different axes of the call, or put them out of order.
    """
    joint: list[int | None] = []
    for axes in reversed(list(zip_longest(*map(reversed, frames)))):
        distinct = set(axes) - {None}
        if len(distinct) > 1:
            return None
        joint.append(distinct.pop() if distinct else None)
    return tuple(joint) if [x for x in joint if x] == sorted(span(tuple(joint))) else None


def shape_in(frame: Frame, shape: Sequence[Any]) -> tuple[Any, ...]:
    """An array's shape, given that of its call."""
    return tuple([1 if axis is None else shape[axis] for axis in frame])
