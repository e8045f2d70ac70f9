"""Refuses a pass whose kernel would read another value of a captured variable than it should.

A backward pass recomputes from the inputs, so it would see the new value of a global or closure
variable and give the gradient of another function.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import CellType
from typing import Any

from lanewise.arrays import torch_private as private
from lanewise.frontend.guards import AttributeGuard, CellGuard, Guard, ItemGuard
from lanewise.interop.errors import changed_error
from lanewise.interop.torch.abstract import describe
from lanewise.kernel.derivations import Gradient
from lanewise.kernel.job import Job, Values
from lanewise.kernel.kernel import Kernel, guards_of
from lanewise.variants.specialiser import Selection

# A traced graph cannot record which variant ran, so each kernel's latest one is used.
_latest: dict[Kernel, Sequence[Selection]] = {}


def selections(job: Job, rows: Sequence[Values]) -> list[Selection]:
    """Finds the variants of calls that missed the fast path, which reports them itself."""
    return [describe(job, row).selection() for row in rows]


def require_unchanged(job: Job, ran: Sequence[Selection]) -> None:
    """Checks the variants of a forward pass, which then also counts as the latest."""
    for each in ran:
        if not each.is_current():
            raise changed_error(job, "the forward pass")
    if job.kernel in _latest:
        _latest[job.kernel] = ran


def check_traced(job: Job, ran: Sequence[Selection]) -> None:
    """Notes a forward pass of a traced graph, or checks a backward pass against the latest one.

    A checkpoint repeats a forward pass inside autograd's engine. Outside the engine, a backward
    kernel runs in one graph with its forward pass.
    """
    if private.backward_pass_id() == -1:
        _latest[job.kernel] = ran
    elif job.derivations and isinstance(job.derivations[-1], Gradient):
        require_unchanged(job, _latest.get(job.kernel, ()))


def refuse_pending(kernel: Kernel) -> None:
    """Refuses a kernel that reads a variable which the compiled function has assigned.

    Dynamo holds assignments back until its graph has run, so the kernel would see the old value.
    """
    assigned = private.pending_assignments()
    for guard in guards_of(kernel):
        if any(_watches(guard, owner, names) for owner, names in assigned):
            raise RuntimeError(
                f"`{kernel.__name__}` reads a variable that the compiled function assigns, and "
                "would see its old value; pass the value as an argument"
            )


def _watches(guard: Guard, owner: Any, names: set[str]) -> bool:
    if isinstance(guard, CellGuard):
        return isinstance(owner, CellType) and owner is guard.cell
    if isinstance(guard, AttributeGuard):
        return owner is guard.holder and guard.name in names
    if isinstance(guard, ItemGuard) and guard.key in names:
        return owner is None or getattr(owner, "__dict__", None) is guard.holder
    return False
