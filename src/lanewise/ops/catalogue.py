"""All the built-ins, by name and by the functions of other libraries that stand for them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from lanewise.ops import (
    anatomy,
    arithmetic,
    exponential,
    logic,
    ordering,
    slopes,
    special,
    trigonometric,
)
from lanewise.ops.record import Typing
from lanewise.ops.spellings import ADAPTED, floating

FAMILIES = (arithmetic, ordering, logic, anatomy, exponential, trigonometric, special)

OPS = {op.name: op for family in FAMILIES for op in family.RECORDS}
"""The public built-ins."""

EVERY_OP = OPS | {op.name: op for op in (*arithmetic.INTERNAL, *slopes.INTERNAL)}

# These copy NumPy's names, so each NumPy spelling holds for them too.
_LIKE_NUMPY = ("numpy", "cupy", "jax.numpy")


def spellings() -> Iterator[tuple[str, str, Callable[..., Any]]]:
    """Each library function that works in a kernel: its module, its name and its meaning."""
    for names, meaning in (*((op.spellings, op) for op in OPS.values()), *ADAPTED.items()):
        for spelling in names.split():
            module, _, name = spelling.rpartition(".")
            for each in _LIKE_NUMPY if module == "numpy" else (module,):
                yield each, name, meaning


def _on_floats(function: Callable[..., Any], *operands: Any) -> Any:
    return function(*map(floating, operands))


@cache
def _by_module() -> dict[str, dict[str, Callable[..., Any]]]:
    grouped: dict[str, dict[str, Callable[..., Any]]] = {}
    for module, name, meaning in spellings():
        narrows = getattr(meaning, "typing", None) is Typing.FLOATING and name != "polygamma"
        if narrows and module in ("math", "scipy.special"):
            meaning = partial(_on_floats, meaning)
        grouped.setdefault(module, {})[name] = meaning
    return grouped


@cache
def _functions_of(module: str) -> dict[int, tuple[object, Callable[..., Any]]]:
    """By identity, which holding each function keeps unique."""
    found = (
        (getattr(sys.modules[module], name, None), x) for name, x in _by_module()[module].items()
    )
    return {id(function): (function, x) for function, x in found if function is not None}


class Catalogue:
    """The front end's resolver. It imports no library: a kernel can name only loaded ones."""

    def builtin(self, name: str) -> Callable[..., Any]:
        return EVERY_OP[name]

    def resolve(self, function: object) -> Callable[..., Any] | None:
        for module in _by_module():
            if module in sys.modules and (known := _functions_of(module).get(id(function))):
                return known[1]
        return None
