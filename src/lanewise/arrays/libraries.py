"""Finds the adapter for a type, importing no array library that the user has not."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache

from lanewise.arrays.adapter import Adapter
from lanewise.locks import imported

# A library's module, its array type, and our module that holds its ADAPTER.
_LIBRARIES = (
    ("numpy", "ndarray", "lanewise.arrays.numpy_arrays"),
    ("torch", "Tensor", "lanewise.arrays.torch_tensors"),
    ("cupy", "ndarray", "lanewise.arrays.cupy_arrays"),
)


def _find_adapter(kind: type) -> Adapter | None:
    """The adapter of the library whose array type this is, if there is one."""
    for library, name, module in _LIBRARIES:
        base = getattr(sys.modules.get(library), name, None)
        if base is not None and issubclass(kind, base):
            adapter: Adapter = imported(module).ADAPTER
            return adapter
    return None


adapter_for: Callable[[type], Adapter | None] = lru_cache(maxsize=256)(_find_adapter)
