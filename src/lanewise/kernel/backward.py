"""Plans a backward pass from shapes alone, for PyTorch and JAX alike.

The pass recomputes from the call's values. A value that was broadcast gets a gradient that is
summed inside the launch, so there is one launch for each pattern of broadcasting.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.axes import Frame, frame_for
from lanewise.ir.dtypes import DType
from lanewise.kernel.derivations import Gradient
from lanewise.kernel.job import Job, Values
from lanewise.layout.broadcast import joint_shape
from lanewise.ops.reducers import SUM
from lanewise.planning.reduction import Reduction
from lanewise.variants.variant import Variant


class Step(NamedTuple):
    """One launch, which gives the gradients of the values at `positions`.

    Each has its value's shape, but for leading axes of length 1 unless `has_exact_shapes`.
    """

    job: Job
    positions: tuple[int, ...]
    has_exact_shapes: bool


class Backward(NamedTuple):
    steps: tuple[Step, ...]
    shapes: tuple[Any, ...] = ()
    """If a cotangent lacks an inner axis, the shape that each must be given, or None."""
    counts: tuple[Any, ...] = ()
    """The number of terms in each reduced result, if the steps need it."""

    def arguments(self, values: Sequence[Any], cotangents: Sequence[Any]) -> Values:
        """The values that every step takes, given the cotangents that are not None."""
        if self.shapes:
            pairs = zip(cotangents, self.shapes, strict=True)
            cotangents = [x if shape is None else x.reshape(shape) for x, shape in pairs]
        return (*values, *cotangents, *self.counts)


def plan_backward(
    job: Job,
    variant: Variant,
    shapes: Sequence[Any],
    needed: Sequence[int],
    given: tuple[bool, ...],
    is_one: Callable[[Any], bool] = lambda length: length == 1,
    dtypes: Mapping[int, DType] | None = None,
    saved: int = 0,
) -> Backward:
    """The plan for the gradients at the `needed` positions, if the `given` outputs have cotangents.

    `shapes` has None for a value that is not an array. A length may be symbolic, if `is_one` can
    judge it. `dtypes` are those of the gradients, by position, in place of their values' own.
    The step then also takes so many `saved` totals.
    """
    if not (needed and any(given)):
        return Backward(())
    job.refuse_table_gradients(needed)
    joint = joint_shape(
        [shape for shape in job.without_tables(shapes) if shape is not None], is_one
    )
    rank, reducers = len(joint), job.reducers(len(given))
    if variant.frames is not None:
        call = frame_for(joint, is_one)
        outputs = variant.result_frames(call)
        frames = (call, *outputs, *[frame_for(shapes[i], is_one) for i in needed])
        gradient = Gradient(job.count, job.keywords, tuple(needed), given, reducers, frames, saved)
        own = tuple([dtypes[i] for i in needed]) if dtypes else None
        step = job.derived(gradient, sum(given) + saved, dtypes=own)
        aligned = [_aligned(x, joint) for x, flag in zip(outputs, given, strict=True) if flag]
        return Backward((Step(step, tuple(needed), True),), tuple(aligned))
    patterns: dict[tuple[int, ...], list[int]] = {}
    for position in needed:
        padded = (1,) * (rank - len(shapes[position])) + tuple(shapes[position])
        pattern = [i for i in range(rank) if is_one(padded[i]) and not is_one(joint[i])]
        patterns.setdefault(tuple(pattern), []).append(position)

    # The gradients that are not summed come with the first launch.
    whole, steps = patterns.pop((), []), []
    for axes, summed in patterns.items() or [((), [])]:
        positions, ranks, reduction = (*whole, *summed), [rank] * len(whole), None
        if summed:
            lacking = rank - len(shapes[summed[0]])
            kept = tuple([axis for axis in axes if axis >= lacking])
            each = (None,) * len(whole) + (SUM,) * len(summed)
            reduction = Reduction(each, (*range(lacking), *kept), kept)
            ranks += [rank - lacking] * len(summed)
        gradient = Gradient(job.count, job.keywords, positions, given, reducers)
        step = job.derived(
            gradient,
            sum(given) + gradient.needs_count,
            reduction=reduction,
            dtypes=tuple([dtypes[i] for i in positions]) if dtypes else None,
        )
        steps.append(Step(step, positions, ranks == [len(shapes[i]) for i in positions]))
        whole = []

    if job.reduction is None:
        return Backward(tuple(steps))
    restored: list[Any] = []
    # Broadcasting puts back the axes that were dropped from the front.
    remaining = job.reduction.remaining(rank)
    if remaining and remaining[0] != rank - len(remaining):
        shrunk = job.reduction.shrunk(joint)
        restored = [shrunk if x else None for x, flag in zip(reducers, given, strict=True) if flag]
    count = [math.prod([joint[axis] for axis in job.reduction.axes])] * gradient.needs_count
    return Backward(tuple(steps), tuple(restored), tuple(count))


def _aligned(frame: Frame, shape: Sequence[Any]) -> tuple[Any, ...] | None:
    """The shape in which a result's cotangent broadcasts with its call, if it has another."""
    is_in_place = all(axis in (None, place) for place, axis in enumerate(frame, -len(frame)))
    if is_in_place and len(frame) <= len(shape):
        return None
    return tuple([n if axis in frame else 1 for axis, n in enumerate(shape, -len(shape))])
