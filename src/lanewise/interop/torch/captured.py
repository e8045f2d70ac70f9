"""Refuses a backward pass whose kernel no longer means what it did in the forward pass.

A backward pass recomputes from the inputs, so it would see the new value of a global or closure
variable and give the gradient of another function.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from lanewise.frontend.guards import AnswerGuard, Guard
from lanewise.interop.arguments import changed_error
from lanewise.interop.torch.abstract import described_call, examples
from lanewise.interop.torch.job import Job
from lanewise.kernel.kernel import Kernel

Rows = Sequence[Sequence[Any]]


def present_guards(job: Job, rows: Rows) -> Sequence[Guard]:
    """Guards that hold while a job that has just run on these rows of values means the same."""
    kernel = job.kernel
    watched = kernel._specialiser.watched
    if watched is not None:
        known: tuple[object, Sequence[Guard]] = kernel.__dict__.get("_torch_guards", (None, ()))
        made_of, guards = known
        if made_of is watched:
            for guard in guards:
                if not guard.holds():
                    break
            else:
                return guards
        guards = tuple([guard if guard.holds() else guard.renewed() for guard in watched.values()])
        # A property that makes a new object each time has no guard that holds.
        if all(guard.holds() for guard in guards):
            vars(kernel)["_torch_guards"] = watched, guards
            return guards
    return [AnswerGuard(_meaning, (job, examples(job, row))) for row in rows]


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
    vars(job.kernel)["_torch_forward"] = present_guards(job, rows)


def check_backward(job: Job) -> None:
    """Outside autograd's engine, a backward kernel runs in one graph with its forward pass."""
    if job.source is not None and torch._C._current_graph_task_id() != -1:
        require_unchanged(job.source, vars(job.source).get("_torch_forward", ()))
