"""Broadcasting, and the axes that a reduction adds along."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from lanewise.layout.iteration import Shape, Strides


def broadcast_shape(shapes: Sequence[Shape], labels: Sequence[str]) -> Shape:
    """The shape that all of `shapes` stretch to. An error names the two that disagree."""
    result: Shape = shapes[0] if shapes else ()
    for index, shape in enumerate(shapes):
        if shape == result:
            continue
        joined = _join(result, shape)
        if joined is None:
            other = next(i for i in range(index) if _join(shapes[i], shape) is None)
            raise ValueError(
                f"'{labels[index]}' has shape {shape}, which does not broadcast with "
                f"the shape {shapes[other]} of '{labels[other]}'"
            )
        result = joined
    return result


def _join(first: Shape, second: Shape) -> Shape | None:
    if len(first) < len(second):
        first, second = second, first
    lengths = list(first)
    for axis, length in enumerate(second, len(first) - len(second)):
        if lengths[axis] == 1:
            lengths[axis] = length
        elif length != 1 and length != lengths[axis]:
            return None
    return tuple(lengths)


def broadcast_strides(shape: Shape, strides: Strides, target: Shape) -> Strides:
    """An operand's strides over the axes of `target`: 0 along those that it is stretched on."""
    if shape == target:
        return strides
    steps = [0] * (len(target) - len(shape))
    for axis, length in enumerate(shape):
        steps.append(0 if length == 1 else strides[axis])
    return tuple(steps)


def normalise_axis(axis: SupportsIndex, rank: int, label: str = "axis") -> int:
    """An axis counted from the front."""
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"'{label}' takes integers, not {type(axis).__name__}")
    index = operator.index(axis)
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


def joint_shape(shapes: Sequence[Sequence[Any]], is_one: Callable[[Any], bool]) -> list[Any]:
    """The broadcast of shapes that are known to agree, whose lengths may be symbolic."""
    joint = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(joint) - len(shape)):
            if not is_one(length):
                joint[axis] = length
    return joint


class AxisError(ValueError, IndexError):
    """An axis is out of range: caught as NumPy's error for it is, or as PyTorch's."""
