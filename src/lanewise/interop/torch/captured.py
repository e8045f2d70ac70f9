"""Refuses a backward pass whose kernel no longer means what it did in the forward pass.

A backward pass recomputes from the inputs, so it would see the new value of a global or closure
variable and give the gradient of another function.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lanewise.frontend.guards import AnswerGuard, Guard
from lanewise.interop.arguments import changed_error
from lanewise.interop.torch.abstract import described_call, examples
from lanewise.interop.torch.job import Job
from lanewise.kernel.kernel import Kernel
from lanewise.variants.kinds import ConstantArgument, is_mutable
from lanewise.variants.specialiser import TABLE_LIMIT

Rows = Sequence[Sequence[Any]]


def present_guards(job: Job, rows: Rows) -> Sequence[Guard]:
    """Guards that hold while a job that has just run on these rows of values means the same."""
    if len(rows) == 1:
        return _guards_of(job, rows[0])
    return list({guard: None for row in rows for guard in _guards_of(job, row)})


def _guards_of(job: Job, values: Sequence[Any]) -> Sequence[Guard]:
    """The fast path does not tell which variant it ran, so the answer is kept by kind of call."""
    static = job.static_positions(len(values)) if job.kernel._definition.static else ()
    key = tuple(
        [x.dtype if isinstance(x, Tensor) else _kind(x, i in static) for i, x in enumerate(values)]
    )
    if (guards := job.known_guards.get(key)) is not None:
        for guard in guards:
            if not guard.holds():
                break
        else:
            return guards
    described = examples(job, values)
    guards = described_call(job, described).guards
    if not all(guard.holds() for guard in guards):  # as of a property that makes a new object
        guards = (AnswerGuard(_meaning, (job, described)),)
    if len(job.known_guards) >= TABLE_LIMIT:
        job.known_guards.clear()
    job.known_guards[key] = guards
    return guards


def _kind(value: Any, is_static: bool) -> object:
    if is_static:
        return ConstantArgument(value), is_mutable(value) and id(value)
    return value if isinstance(value, str | torch.dtype) else type(value)


def _meaning(job: Job, values: tuple[Any, ...]) -> str:
    return described_call(job, values).variant.digest


def require_unchanged(kernel: Kernel, guards: Sequence[Guard]) -> None:
    """Checks the guards of a forward pass, which then also counts as the latest."""
    for guard in guards:
        if not guard.holds():
            raise changed_error(kernel, "the forward pass")
    kernel.__dict__["_torch_forward"] = guards


def note_forward(job: Job, rows: Rows) -> None:
    """A compiled graph has no place for a call's guards, so those of the latest one stand in."""
    if not _is_in_backward():  # where a checkpoint repeats it
        vars(job.kernel)["_torch_forward"] = present_guards(job, rows)


def check_backward(job: Job) -> None:
    """Outside autograd's engine, a backward kernel runs in one graph with its forward pass."""
    if job.source is not None and _is_in_backward():
        require_unchanged(job.source, vars(job.source).get("_torch_forward", ()))


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)
