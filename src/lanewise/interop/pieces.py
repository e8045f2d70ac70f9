"""What is shared by the libraries whose arrays have chunks, shards or missing values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.kernel.derivations import MASK, MASK_BITS, Placed, Present
from lanewise.kernel.job import Job, Values, job_for
from lanewise.kernel.kernel import kernel
from lanewise.kernel.piecewise import SplitTotal
from lanewise.layout.iteration import Shape
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple


@kernel
def _combine(accumulators: Any) -> Any:
    return accumulators


def combined(total: SplitTotal, accumulators: Any) -> Any:
    """A total from all its pieces' entries, with NaN and subnormals treated as in one launch."""
    job = job_for(_combine, 1).reducing(total.reducer, total.across, True, total.dtype)
    return job(accumulators)


def placed(
    job: Job, call: Call, starts: Sequence[Any], shape: Shape, whole: Shape
) -> tuple[Job, Values]:
    """The job for a piece of this `shape` within a `whole`, and the values that it takes last.

    A start is a number, or an array without axes.
    """
    counted = slice(job.batch_rank, None)
    starts, shape, whole = starts[counted], shape[counted], whole[counted]
    outermost = next((axis for axis, length in enumerate(shape) if length > 1), len(shape))
    is_run = shape[outermost + 1 :] == whole[outermost + 1 :]
    # A flat start lets one job work for arrays of every rank, which a foreach needs.
    if is_run and call.variant.axes == {None} and all(type(x) is int for x in starts):
        starts = [sum(x * math.prod(whole[axis + 1 :]) for axis, x in enumerate(starts))]
        whole = (math.prod(whole),)
    names = tuple([f"the_place_{job.count + i}" for i in range(2 * len(whole))])
    return job.extended(Placed(names, is_run), names).counted_as_own(), (*starts, *whole)


def labelled(
    job: Job,
    library: str,
    names: Sequence[Any],
    has_bare_arrays: bool,
    resized: Sequence[tuple[int, int]] = (),
) -> Job:
    """The job in a library whose axes have these names, and where NaN is a missing value."""
    known = tuple([name if isinstance(name, str) else None for name in names])
    present = Present(False, (), library, known, has_bare_arrays, tuple(resized))
    return job.extended(present).counted_as_own()


def skipping(job: Job) -> Job:
    """An elementwise job that takes a mask last, and neither loops nor raises where it is true."""
    return job.extended(Present(has_mask=True), (MASK,))


def run_masked(
    job: Job, values: Values, masks: Mapping[int, Any], shape: Shape | None = None
) -> list[tuple[Any, Any]]:
    """Each result of a job with reductions, and its mask.

    `masks` has the masks of some values, by position. Without a `shape`, they must broadcast to the
    call's shape.
    """
    bits, *others = masks.values()
    dtype = np.min_scalar_type(1 << min(len(others), MASK_BITS - 1))
    for i, mask in enumerate(others, 1):
        bits = bits | mask.astype(dtype) << i % MASK_BITS
    masked = job.extended(Present(has_mask=True, owners=tuple(masks)), (MASK,)).counted_as_own()
    found = as_tuple(masked(*values, bits if shape is None else np.broadcast_to(bits, shape)))
    return list(zip(found, found[len(found) // 2 :], strict=False))
