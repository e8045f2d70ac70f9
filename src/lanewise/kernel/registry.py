"""Finds the module of `interop` that must see a call, importing it only when one does."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Protocol, cast
from weakref import WeakValueDictionary

from lanewise.runtime.planning_lock import PLANNING

if TYPE_CHECKING:
    from lanewise.kernel.kernel import Kernel
    from lanewise.planning.launch import Reduction

# The package that an argument's type or one of its bases comes from, and the module that serves
# it. Containers come before what they may contain: the first module to claim a call takes it.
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


class Interop(Protocol):
    """A module that wraps calls on one library's arrays.

    It comes back through the kernel's public methods with unwrapped arrays, or through `_run`,
    `_run_foreach` and `_describe`, which consult no interop.
    """

    def call(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
        """`kernel(*args, out=out, **kwargs)`"""

    def reduce(
        self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
    ) -> Any:
        """`kernel.sum` or `kernel.mean`"""

    def foreach(
        self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any
    ) -> Any:
        """`kernel.foreach(*args, out=out, **kwargs)`"""

    def unwrap(self, value: Any) -> Any:
        """What `explain` describes in place of an argument, which may be of any type.

        A module that gives abstract operands also has `rules()`, unless NumPy's apply.
        """

    def concatenate(self, parts: Sequence[Any], axis: int, out: Any) -> Any:
        """Joins results along an axis, as `cross` does. A module for labelled arrays has none.

        One with a cheaper way than slices to take the components also has `split(array, axis)`.
        """


class _Listed(Interop, Protocol):
    """What each of MODULES offers."""

    def claims(self, values: Sequence[Any]) -> bool:
        """Whether it must see a call with these arguments, outputs and list entries."""


def is_compiling() -> bool:
    """Whether torch.compile is reading this code. It can follow neither C nor the search below."""
    compiler = sys.modules.get("torch.compiler")
    if compiler is None or not hasattr(compiler, "is_dynamo_compiling"):
        return False
    return bool(compiler.is_dynamo_compiling())


def find(values: Sequence[Any]) -> Interop | None:
    """The module that claims a call on these values, if any does."""
    if is_compiling():
        from lanewise.interop.torch import dynamo

        return dynamo
    for module in _candidates(frozenset(map(type, values))):
        if module.claims(values):
            return module
    return None


def flatten(values: Iterable[Any], out: Any) -> list[Any]:
    """The arguments and outputs of a foreach, with each list's entries in place of the list."""
    flat: list[Any] = []
    for value in (*values, *(out if isinstance(out, tuple) else (out,))):
        flat += value if isinstance(value, (list, tuple)) else [value]
    return flat


@lru_cache(maxsize=256)
def _candidates(kinds: frozenset[type]) -> tuple[_Listed, ...]:
    homes = {f"{base.__module__}." for kind in kinds for base in kind.__mro__}
    packages = [p for p in MODULES if any(home.startswith(f"{p}.") for home in homes)]
    return tuple([_load(MODULES[package]) for package in packages])


@cache
def _load(name: str) -> _Listed:
    with PLANNING:
        return cast("_Listed", importlib.import_module(name))
