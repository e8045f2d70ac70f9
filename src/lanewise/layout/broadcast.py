"""Broadcasting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.layout.iteration import Shape, Strides


def broadcast_shape(shapes: Sequence[Shape], labels: Sequence[str]) -> Shape:
    """The shape that all of `shapes` stretch to. An error names the two that disagree."""
    result: Shape = shapes[0] if shapes else ()
    for index, shape in enumerate(shapes):
        if len(shape) == len(result) and shape == result:  # lengths may be symbolic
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


def joint_shape(shapes: Sequence[Sequence[Any]], is_one: Callable[[Any], bool]) -> list[Any]:
    """The broadcast of shapes that are known to agree, whose lengths may be symbolic."""
    joint = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(joint) - len(shape)):
            if not is_one(length):
                joint[axis] = length
    return joint
