"""The records of `ops` as kernels, each made when it is first asked for."""

from __future__ import annotations

from lanewise.kernel.kernel import Kernel
from lanewise.variants.definition import builtin_definition

_made: dict[str, Kernel] = {}


def builtin(name: str) -> Kernel:
    """The one kernel of a built-in."""
    if name not in _made:
        _made.setdefault(name, Kernel(builtin_definition(name), "lanewise", name))
    return _made[name]
