"""Refuses a backward pass whose kernel no longer means what it did in the forward pass.

A backward pass recomputes from the inputs, so it would see the new value of a global or closure
variable and give the gradient of another function.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.frontend.guards import Guard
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


def _subject(guard: Guard) -> tuple[object, ...]:
    """What a guard watches. Each variant has its own guard for it, and one is enough."""
    fields: Sequence[str] = type(guard).__slots__
    return (type(guard), *[id(getattr(guard, name)) for name in fields if name != "expected"])
