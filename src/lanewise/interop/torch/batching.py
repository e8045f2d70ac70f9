"""A job over a batch, as one job on tensors whose first axis is the batch's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.axes import frame_for
from lanewise.interop.torch.tensors import is_one, tensors_in
from lanewise.kernel.job import Job
from lanewise.planning.results import map_results


def over_batch(job: Job, values: Sequence[Any], axes: Sequence[Any]) -> tuple[Job, tuple[Any, ...]]:
    """Returns the batched job and its values.

    `axes` has the batch's axis in each tensor, or None where all the samples share the tensor.
    """
    mapped = [position for position, axis in enumerate(axes) if axis is not None]
    job.refuse_table_batches(mapped)
    ranks = {
        position: value.dim() - (axis is not None)
        for position, (value, axis) in enumerate(zip(values, axes, strict=True))
        if isinstance(value, Tensor) and position not in job.tables
    }
    rank = max(ranks.values())
    batched = list(values)
    for position, own in ranks.items():
        if axes[position] is not None:
            padding = (slice(None), *[None] * (rank - own))
            batched[position] = values[position].movedim(axes[position], 0)[padding]

    scalars = {position for position, own in ranks.items() if own == 0} | set(job.scalars)
    # The rank of an operand matters only beside one that has axes and another dtype.
    if (
        len(scalars) == len(tensors_in(values))
        or len({each.dtype for each in tensors_in(values)}) == 1
    ):
        scalars = set()
    shapes = {i: [n for j, n in enumerate(values[i].shape) if j != axes[i]] for i in ranks}
    job = job.framed(
        [frame_for(shapes[i], is_one) if i in shapes else None for i in range(len(values))]
    )
    return job.batched(scalars=tuple(sorted(scalars))), tuple(batched)


def is_batched_gradient(value: Any) -> bool:
    """Whether a tensor is one of `is_grads_batched=True`, which has a vmap of its own."""
    return isinstance(value, Tensor) and private.is_batched_gradient(value)


def over_batched_gradients(
    apply: Callable[[Job, tuple[Any, ...]], Any], job: Job, values: Sequence[Any], level: int = 1
) -> Any:
    """Takes off one level of that vmap after another, and puts them back on the results."""
    if not any(map(is_batched_gradient, values)):
        return apply(job, tuple(values))
    axes = [0 if is_batched_gradient(value) else None for value in values]
    # A tensor that lacks this level gets an axis of length 1, which broadcasts.
    opened = [
        value if axis is None else private.remove_batch_axis(value, level, 1, 0)
        for value, axis in zip(values, axes, strict=True)
    ]
    results = over_batched_gradients(apply, *over_batch(job, opened, axes), level + 1)
    return map_results(lambda each: private.add_batch_axis(each, 0, level), results)
