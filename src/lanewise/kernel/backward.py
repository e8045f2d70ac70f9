"""Plans a backward pass from shapes alone, for PyTorch and JAX alike.

The pass is one job, which recomputes from the call's values. The gradient of a value that was
broadcast is summed inside it, and `devices/passes.py` finds the launches for that.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.axes import Frame, frame_for
from lanewise.ir.dtypes import DType
from lanewise.kernel.derivations import Gradient
from lanewise.kernel.job import Job, Values
from lanewise.layout.broadcast import joint_shape
from lanewise.variants.variant import Variant


class Backward(NamedTuple):
    """The job that gives the gradients of the values at `positions`, each in its value's shape."""

    job: Job
    positions: tuple[int, ...]
    shapes: tuple[Any, ...] = ()
    """For each cotangent, the shape that it needs in order to broadcast with the call, or None."""

    def arguments(self, values: Sequence[Any], cotangents: Sequence[Any]) -> Values:
        """The values that the job takes, given the cotangents that are not None."""
        if self.shapes:
            pairs = zip(cotangents, self.shapes, strict=True)
            cotangents = [x if shape is None else x.reshape(shape) for x, shape in pairs]
        return (*values, *cotangents)


def plan_backward(
    job: Job,
    variant: Variant,
    shapes: Sequence[Any],
    needed: tuple[int, ...],
    given: tuple[bool, ...],
    is_one: Callable[[Any], bool] = lambda length: length == 1,
    dtypes: Mapping[int, DType] | None = None,
    saved: int = 0,
) -> Backward | None:
    """The plan for the gradients at the `needed` positions, if the `given` outputs have cotangents.

    `shapes` has None for a value that is not an array. A length may be symbolic, if `is_one` can
    judge it. `dtypes` gives the gradients other dtypes than their values have, by position. `saved`
    is the number of totals that the forward pass kept, which the job takes last.
    """
    if not (needed and any(given)):
        return None
    job.refuse_table_gradients(needed)
    joint = joint_shape([x for x in job.without_tables(shapes) if x is not None], is_one)
    call, targets = frame_for(joint, is_one), [frame_for(shapes[i], is_one) for i in needed]
    outputs = variant.result_frames(call)
    # If nothing is summed, one job works for arrays of every rank, which a foreach needs.
    is_elementwise = variant.frames is None and set(targets) == {call}
    frames = () if is_elementwise else (call, *outputs, *targets)
    gradient = Gradient(job.count, job.keywords, needed, given, frames, saved)
    own = tuple([dtypes[i] for i in needed]) if dtypes else None
    aligned = [_aligned(x, joint) for x, flag in zip(outputs, given, strict=True) if flag]
    step = job.derived(gradient, sum(given) + saved, dtypes=own)
    return Backward(step, needed, tuple(aligned) if any(x is not None for x in aligned) else ())


def _aligned(frame: Frame, shape: Sequence[Any]) -> tuple[Any, ...] | None:
    """The shape in which a result's cotangent broadcasts with its call, or None if its own does."""
    is_in_place = all(axis in (None, place) for place, axis in enumerate(frame, -len(frame)))
    if is_in_place and len(frame) <= len(shape):
        return None
    return tuple([n if axis in frame else 1 for axis, n in enumerate(shape, -len(shape))])
