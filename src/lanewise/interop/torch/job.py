"""A call apart from its values, and the jobs that give its derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.arrays.adapter import Operand
from lanewise.arrays.torch_tensors import ADAPTER
from lanewise.frontend.guards import Guard
from lanewise.interop.torch.tensors import broadcast_axes, joint_shape
from lanewise.ir.promotion import Strength
from lanewise.kernel.derivatives import backward_kernel, tangent_kernel
from lanewise.kernel.kernel import Kernel
from lanewise.planning.launch import Reduction

# Room for the distinct shapes that one kernel meets in a large model, several times over.
PLAN_LIMIT = 1024

Shapes = tuple[Any, ...]
"""The shape of each of a call's values, or None for one that is not a tensor."""


class Job:
    """A kernel, the keywords of its last values, and what to add up. Made by `job_for`.

    The reduction's `axis` is None or a sorted tuple. `scalars` are the positions of tensors that
    promote as if they had no axes, because all that they have were added by `vmap`.
    """

    __slots__ = (
        "_plans",
        "kernel",
        "keywords",
        "known_guards",
        "reduction",
        "replay",
        "scalars",
        "source",
    )

    def __init__(
        self,
        kernel: Kernel,
        keywords: tuple[str, ...],
        reduction: Reduction | None,
        scalars: tuple[int, ...],
    ) -> None:
        self.kernel = kernel
        self.keywords = keywords
        self.reduction = reduction
        self.scalars = scalars
        self.replay: Callable[..., Any] = _decline if scalars else kernel._replay
        """The kernel's fast path, which gives NotImplemented for anything but plain tensors."""
        self.source: Kernel | None = None
        """For a step of a backward pass, the kernel of the forward pass."""
        self.known_guards: dict[object, Sequence[Guard]] = {}
        self._plans: dict[object, Backward] = {}

    def split(self, values: tuple[Any, ...]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the keyword arguments."""
        if not self.keywords:
            return values, {}
        count = len(values) - len(self.keywords)
        return values[:count], dict(zip(self.keywords, values[count:], strict=True))

    def static_positions(self, count: int) -> set[int]:
        """Which of `count` values go to static parameters."""
        slots = self.kernel._specialiser.binding(count, self.keywords).slots
        return {slot.source for slot in slots if slot.static}

    def columns(self, rows: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        """The values of a foreach that has these entries."""
        static = self.static_positions(len(rows[0]))
        return tuple(
            [
                items[0] if position in static or _is_shared(items) else list(items)
                for position, items in enumerate(zip(*rows, strict=True))
            ]
        )

    def run(self, values: tuple[Any, ...], out: Any = None) -> Any:
        """Launches on tensors that have memory, and records nothing."""
        if self.scalars:
            values = tuple(
                [_as_scalar(x) if i in self.scalars else x for i, x in enumerate(values)]
            )
        return self.kernel._run(*self.split(values), out, self.reduction)

    def is_summed(self, output: int) -> bool:
        reduction = self.reduction
        return reduction is not None and (reduction.summed is None or reduction.summed[output])

    def summed_axes(self, rank: int) -> tuple[int, ...]:
        if self.reduction is None:
            return ()
        return tuple(range(rank)) if self.reduction.axis is None else self.reduction.axis

    def tangent(self, count: int, moving: tuple[int, ...]) -> Job:
        """The job that takes the values and then a tangent for each `moving` position."""
        kernel = tangent_kernel(self.kernel, count, self.keywords, moving)
        return job_for(kernel, (), self.reduction, self.scalars)

    def backward(
        self, values: Sequence[Any], needed: tuple[bool, ...], gradients: Sequence[Any]
    ) -> tuple[Backward, tuple[Any, ...]]:
        """The plan for the `needed` values' gradients, and the values that each of its steps takes.

        `gradients` has None for an output that nothing depends on.
        """
        given: tuple[bool, ...] = (True,)
        if len(gradients) > 1 or gradients[0] is None:
            given = tuple([gradient is not None for gradient in gradients])
            gradients = [gradient for gradient in gradients if gradient is not None]
        key = (needed, given, *[x.shape if isinstance(x, Tensor) else None for x in values])
        try:
            plan = self._plans[key]
        except TypeError:  # a symbolic length has no hash
            plan = _plan_backward(self, needed, given, key[2:])
        except KeyError:
            if len(self._plans) >= PLAN_LIMIT:
                self._plans.clear()
            plan = self._plans[key] = _plan_backward(self, needed, given, key[2:])
        _, scale, restored, _ = plan
        if restored:
            pairs = zip(gradients, restored, strict=True)
            gradients = [x if shape is None else x.reshape(shape) for x, shape in pairs]
        return plan, (*values, *gradients, *scale)


def _decline(*call: Any) -> Any:
    return NotImplemented


def _is_shared(items: Sequence[Any]) -> bool:
    return not isinstance(items[0], Tensor) and all(item is items[0] for item in items)


def _as_scalar(tensor: Any) -> Operand:
    operand = ADAPTER.read(tensor, "a batched tensor")
    operand.strength = Strength.ZERO_D
    return operand


def job_for(
    kernel: Kernel,
    keywords: tuple[str, ...],
    reduction: Reduction | None = None,
    scalars: tuple[int, ...] = (),
) -> Job:
    """The one such job. It is kept with the kernel, so that both are freed together."""
    key = (keywords, reduction, scalars)
    try:
        job: Job = kernel.__dict__["_torch_jobs"][key]
    except KeyError:
        job = vars(kernel).setdefault("_torch_jobs", {}).setdefault(key, Job(kernel, *key))
    return job


class Step(NamedTuple):
    """One launch of a backward pass, which gives the gradients of the values at `positions`."""

    job: Job
    positions: tuple[int, ...]


class Shortcut(NamedTuple):
    """A whole backward pass as one call of the fast path, which declines what PyTorch must see."""

    replay: Callable[..., Any]
    reduction: Reduction | None
    """Sums straight to the gradients' shape, so that no view is needed."""
    arrange: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    """From None and the launch's results, None for the job and each value's gradient or None."""


class Backward(NamedTuple):
    """Each step takes the call's values, the given gradients, and then `scale`."""

    steps: tuple[Step, ...]
    scale: tuple[Any, ...]
    """One over a mean's count, or nothing."""
    restored: tuple[list[Any] | None, ...]
    """Each given gradient's shape with the summed axes put back, if any lacks them."""
    shortcut: Shortcut | None


def _plan_backward(
    job: Job, needed: tuple[bool, ...], given: tuple[bool, ...], shapes: Shapes
) -> Backward:
    if not (any(needed) and any(given)):
        return Backward((), (), (), None)
    joint = joint_shape([shape for shape in shapes if shape is not None])
    axes = job.summed_axes(len(joint))
    scale: tuple[Any, ...] = ()
    restored = []
    if job.reduction is not None:
        if job.reduction.mean:
            scale = (1 / torch.sym_max(1, math.prod(joint[axis] for axis in axes)),)
        if not (job.reduction.keepdims or _are_leading(axes)):
            kept = [1 if axis in axes else length for axis, length in enumerate(joint)]
            restored = [kept if job.is_summed(i) else None for i, flag in enumerate(given) if flag]

    steps = tuple(_steps(job, needed, given, shapes, bool(scale)))
    shortcut = _shortcut(steps[0], shapes, len(joint)) if len(steps) == 1 else None
    return Backward(steps, scale, tuple(restored), shortcut)


def _steps(
    job: Job, needed: tuple[bool, ...], given: tuple[bool, ...], shapes: Shapes, scaled: bool
) -> Iterator[Step]:
    """One for each pattern of broadcasting. The first also gives the full-size gradients."""
    joint = joint_shape([shape for shape in shapes if shape is not None])
    patterns: dict[tuple[int, ...], list[int]] = {}
    for position in compress(range(len(needed)), needed):
        patterns.setdefault(broadcast_axes(shapes[position], joint), []).append(position)
    full = patterns.pop((), [])
    for pattern, summed in patterns.items() or [((), [])]:
        positions = (*full, *summed)
        kernel = backward_kernel(job.kernel, len(shapes), job.keywords, positions, given, scaled)
        reduction = None
        if summed:
            drops = _are_leading(pattern) and len(shapes[summed[0]]) < len(joint)
            flags = (False,) * len(full) + (True,) * len(summed)
            reduction = Reduction(pattern, keepdims=not drops, summed=flags)
        step = job_for(kernel, (), reduction, job.scalars)
        step.source = job.kernel
        yield Step(step, positions)
        full = []


def _shortcut(step: Step, shapes: Shapes, rank: int) -> Shortcut | None:
    """None if a length is symbolic, or if some gradient would need another shape."""
    job, positions = step
    last = tuple(shapes[positions[-1]])
    if any(type(length) is not int for length in last):
        return None
    for output, position in enumerate(positions):
        if len(shapes[position]) != (len(last) if job.is_summed(output) else rank):
            return None
    reduction = job.reduction and Reduction(shape=last, summed=job.reduction.summed)
    places = [positions.index(i) + 1 if i in positions else 0 for i in range(len(shapes))]
    return Shortcut(job.replay, reduction, itemgetter(0, *places))


def _are_leading(axes: Sequence[int]) -> bool:
    """Whether these axes come first, so that broadcasting puts them back when they are dropped."""
    return not axes or axes[-1] == len(axes) - 1
