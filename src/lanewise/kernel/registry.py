"""Finds the library that must see a call, importing its module of `interop` only when one does."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from lanewise.locks import imported
from lanewise.planning.results import as_tuple

if TYPE_CHECKING:
    from lanewise.ir.promotion import Rules
    from lanewise.kernel.kernel import Kernel
    from lanewise.kernel.library import Library

# The package that an argument's type or one of its bases comes from, and the module whose LIBRARY
# handles it. Containers come before what they may contain: the first to claim a call takes it.
MODULES: dict[str, str] = {
    "xarray": "lanewise.interop.containers.xarray",
    "pandas": "lanewise.interop.containers.pandas",
    "dask.array": "lanewise.interop.containers.dask",
    "numpy.ma": "lanewise.interop.containers.masked",
    "jax": "lanewise.interop.jax.calls",
    "jaxlib": "lanewise.interop.jax.calls",
    "torch.distributed.tensor": "lanewise.interop.torch.sharded",
    "torch": "lanewise.interop.torch.calls",
}

# Every kernel by its `id`, which is all that torch.compile can hand over while it reads a call.
KERNELS: WeakValueDictionary[int, Kernel] = WeakValueDictionary()


def is_compiling() -> bool:
    """Whether torch.compile is reading this code. It can follow neither C nor the search below."""
    module = sys.modules.get("torch.compiler")
    if module is None or not hasattr(module, "is_dynamo_compiling"):  # it is still being imported
        return False
    return bool(module.is_dynamo_compiling())


def compiler() -> Any:
    """The module that puts calls into torch.compile's graph."""
    from lanewise.interop.torch import dynamo

    return dynamo


def find(values: Sequence[Any]) -> Library | None:
    """The library that claims a call on these values, if any does."""
    for library in _candidates(*map(type, values)):
        if library.claims(values):
            return library
    return None


def unwrap(
    values: tuple[Any, ...], labels: Sequence[str], out: Any
) -> tuple[tuple[Any, ...], Any, Rules | None]:
    """The values and `out` with each library's wrappers taken off, and the rules of promotion."""
    flat = [*values, *as_tuple(out)]
    names = [*labels, *["out"] * (len(flat) - len(values))]
    rules, seen = None, []
    while (library := find(flat)) and library not in seen:
        seen.append(library)
        rules = library.rules() or rules
        pairs = zip(flat, names, strict=True)
        flat = [library.unwrap(x, name) if isinstance(x, library.types) else x for x, name in pairs]
    outs = flat[len(values) :]
    return tuple(flat[: len(values)]), tuple(outs) if isinstance(out, tuple) else outs[0], rules


@lru_cache(maxsize=256)
def _candidates(*kinds: type) -> tuple[Library, ...]:
    homes = {f"{base.__module__}." for kind in set(kinds) for base in kind.__mro__}
    packages = [p for p in MODULES if any(home.startswith(f"{p}.") for home in homes)]
    return tuple([_load(MODULES[package]) for package in packages])


@cache
def _load(name: str) -> Library:
    library: Library = imported(name).LIBRARY
    return library
