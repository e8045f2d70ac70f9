"""Refuses a compiled call of a kernel that reads what the compiled function has just assigned.

Dynamo holds assignments back until the graph has run, so the kernel would read the old value.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch._dynamo.symbolic_convert import InstructionTranslator

from lanewise.frontend.guards import AttributeGuard, CellGuard, Guard, ItemGuard
from lanewise.kernel.kernel import Kernel


def refuse_pending(kernel: Kernel) -> None:
    try:
        effects = InstructionTranslator.current_tx().output.side_effects
    except AttributeError:  # a later stage is running the graph, and Dynamo is not reading
        return
    variants = list(kernel._specialiser.variants.values())
    for guard in [guard for variant in variants for guard in variant.guards]:
        for variable, name in _tracked(guard, effects):
            if name in effects.store_attr_mutations.get(variable, ()):
                raise RuntimeError(
                    f"`{kernel.__name__}` reads a variable that the compiled function assigns, and "
                    "would see its old value; pass the value as an argument"
                )


def _tracked(guard: Guard, effects: Any) -> Iterator[tuple[Any, str]]:
    """What may stand, in Dynamo's record, for the place that a guard watches."""
    if isinstance(guard, CellGuard):
        yield effects.id_to_variable.get(id(guard.cell)), "cell_contents"
    elif isinstance(guard, AttributeGuard):
        yield effects.id_to_variable.get(id(guard.holder)), guard.name
    elif isinstance(guard, ItemGuard):
        for variable in effects.store_attr_mutations:
            scope = getattr(getattr(variable, "value", None), "__dict__", None)
            if scope is guard.holder or type(variable).__name__ == "NewGlobalVariable":
                yield variable, guard.key
