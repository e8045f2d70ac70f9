"""Refuses a backward pass whose kernel no longer means what it did in the forward pass.

A backward pass recomputes from the inputs, so it would see the new value of a global or closure
variable and give the gradient of another function.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch

from lanewise.frontend.guards import Guard
from lanewise.interop.arguments import changed_error
from lanewise.kernel.kernel import Kernel


def present_guards(kernel: Kernel) -> Sequence[Guard]:
    """What a kernel that has just run depends on: each guard of its variants that holds."""
    variants = kernel._specialiser.variants
    known: tuple[int, Sequence[Guard]] = kernel.__dict__.get("_torch_guards", (-1, ()))
    count, guards = known
    if count == len(variants):
        for guard in guards:
            if not guard.holds():
                break
        else:
            return guards
    every = [guard for variant in list(variants.values()) for guard in variant.guards]
    guards = tuple({_subject(guard): guard for guard in every if guard.holds()}.values())
    vars(kernel)["_torch_guards"] = (len(variants), guards)
    return guards


def require_unchanged(kernel: Kernel, guards: Sequence[Guard]) -> None:
    """Checks the guards of a forward pass, which then also counts as the latest."""
    for guard in guards:
        if not guard.holds():
            raise changed_error(kernel, "the forward pass")
    kernel.__dict__["_torch_forward"] = guards


def note_forward(kernel: Kernel) -> None:
    """A compiled graph has no place for a call's guards, so those of the latest one stand in."""
    vars(kernel)["_torch_forward"] = present_guards(kernel)


def mark_backward(backward: Kernel, source: Kernel) -> None:
    vars(backward)["_torch_source"] = source


def check_backward(kernel: Kernel) -> None:
    """Outside autograd's engine, a backward kernel runs in one graph with its forward pass."""
    source = vars(kernel).get("_torch_source")
    if source is not None and torch._C._current_graph_task_id() != -1:
        require_unchanged(source, vars(source).get("_torch_forward", ()))


def _subject(guard: Guard) -> tuple[object, ...]:
    """What a guard watches. Each variant has its own guard for it, and one is enough."""
    fields: Sequence[str] = type(guard).__slots__
    return (type(guard), *[id(getattr(guard, name)) for name in fields if name != "expected"])
