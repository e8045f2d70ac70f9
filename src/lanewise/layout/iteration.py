"""The order in which a launch walks its operands: axes sorted by stride, then merged."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from lanewise.tuples import NamedTuple

Shape = tuple[int, ...]
Strides = tuple[int, ...]


class Layout(NamedTuple):
    """The operands of one launch over merged axes, innermost first.

    There is at least one axis, and none is empty. `strides[operand][axis]` is in bytes, of any
    sign and alignment, and 0 where the operand is broadcast or summed. Inputs come before outputs.
    Those of a position, which has no memory, count its own steps, and its item size is 1.
    `swapped` marks the operands whose byte order is not the host's.
    """

    shape: Shape
    strides: tuple[Strides, ...]
    itemsizes: tuple[int, ...]
    input_count: int
    swapped: tuple[bool, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)


def axis_order(shape: Shape, strides: Sequence[Strides]) -> list[int]:
    """All the axes, innermost first, by the strides of the earliest operand that can tell.

    An operand says nothing about an axis along which it is broadcast. Axes that no operand tells
    apart stay in C order.
    """
    order = [axis for axis in range(len(shape) - 1, -1, -1) if shape[axis] != 1]
    for start in range(1, len(order)):
        axis = order[start]
        place = start
        for earlier in range(start - 1, -1, -1):
            verdict = _compare(axis, order[earlier], strides)
            if verdict > 0:
                break
            if verdict < 0:
                place = earlier
        if place != start:
            order.insert(place, order.pop(start))
    if len(order) == len(shape):
        return order
    moving = iter(order)
    return [axis if shape[axis] == 1 else next(moving) for axis in range(len(shape) - 1, -1, -1)]


def _compare(first: int, second: int, strides: Sequence[Strides]) -> int:
    """Below 0 if the first axis lies inside the second, above 0 if outside, 0 if unknown."""
    for steps in strides:
        if steps[first] and steps[second]:
            difference = abs(steps[first]) - abs(steps[second])
            if difference:
                return difference
    return 0


def dense_strides(shape: Shape, order: Sequence[int], itemsize: int) -> Strides:
    """The strides of a gapless array whose axes lie in `order`, innermost first."""
    strides = [0] * len(shape)
    for axis in order:
        strides[axis] = itemsize
        itemsize *= shape[axis] or 1
    return tuple(strides)


def position_strides(shape: Shape, axis: int | None, batch_rank: int) -> Strides:
    """The steps of the index along one axis, or else in C order over all but the first few."""
    if axis is not None:
        return tuple([int(each == axis) for each in range(len(shape))])
    return dense_strides(shape, range(len(shape) - 1, batch_rank - 1, -1), 1)


def merge_axes(
    shape: Shape, strides: Sequence[Strides], order: Sequence[int]
) -> tuple[Shape, tuple[Strides, ...]]:
    """Drops axes of length 1, and joins neighbours in `order` that all operands walk as one."""
    lengths: list[int] = []
    kept: list[int] = []
    for axis in order:
        if shape[axis] == 1:
            continue
        if kept:
            inner, length = kept[-1], lengths[-1]
            for steps in strides:
                if steps[axis] != steps[inner] * length:
                    break
            else:
                lengths[-1] *= shape[axis]
                continue
        kept.append(axis)
        lengths.append(shape[axis])
    if not kept:
        return (1,), ((0,),) * len(strides)
    return tuple(lengths), tuple([tuple([steps[axis] for axis in kept]) for steps in strides])
