"""Reads the variables outside a kernel (globals and closures), and guards what was read."""

from __future__ import annotations

import builtins
import types
from collections.abc import Mapping
from types import CellType, FunctionType
from typing import Any

import numpy as np

from lanewise.frontend.conversion import cast_value
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, KernelError, instead_of
from lanewise.frontend.guards import MISSING, AttributeGuard, CellGuard, FunctionGuard, ItemGuard
from lanewise.frontend.origins import home, is_ours
from lanewise.frontend.trace import current
from lanewise.frontend.whole_arrays import is_array
from lanewise.ir.dtypes import find_dtype
from lanewise.ir.promotion import NUMPY

# What `lazy import` binds a name to, from Python 3.15.
_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def admit(x: Any) -> Any:
    """An object from outside, as the kernel sees it. Its contents are guarded as they are read."""
    if type(x).__name__ == "Size" and type(x).__module__ == "torch":
        return tuple(x)  # so that it can be joined with a shape of run-time sizes
    dtype = find_dtype(x.dtype) if isinstance(x, np.generic) else None
    if dtype is None:
        return _captured(x) if is_array(x) else x
    return cast_value(x.item(), dtype) if current().rules is NUMPY else x.item()


def _captured(array: Any) -> Any:
    """Its value in the call, if it has one. Until it is used as an array it needs none."""
    trace = current()
    trace.unread.discard(id(array))
    return trace.captured.get(id(array), array)


def read_item(holder: Mapping[Any, Any], key: Any) -> Any:
    """An entry of a dict, or MISSING. The dict's other entries may change freely."""
    if type(holder) is dict and type(holder.get(key)) is _LAZY_IMPORT:
        holder[key] = _resolved(holder[key])  # as Python does at the name's first use
    trace, place = current(), (id(holder), key)
    return trace.assigned.get(place, trace.read(place, ItemGuard(holder, key)))


def _resolved(lazy: Any) -> Any:
    try:
        return lazy.resolve()
    except ImportError as error:
        raise instead_of(error) from None


def read_global(function: FunctionType, name: str) -> Any:
    scope = function.__globals__
    ours = is_ours(home(function))
    found = scope.get(name, MISSING) if ours else read_item(scope, name)
    if found is MISSING:
        found = vars(builtins).get(name, MISSING)
        is_pythons = getattr(found, "__module__", None) == "builtins"
        return found if is_pythons else admit(read_item(vars(builtins), name))
    return found if ours else admit(found)


def read_cell(cell: CellType) -> Any:
    return admit(current().read(id(cell), CellGuard(cell)))


def watch_function(function: FunctionType) -> None:
    if not is_ours(home(function)):
        guards, defaults = current().guards, function.__kwdefaults__ or {}
        guards.setdefault(id(function), FunctionGuard(function))
        for name in defaults:
            guards.setdefault((id(defaults), name), ItemGuard(defaults, name))
            key = (id(function), "__kwdefaults__")
            guards.setdefault(key, AttributeGuard(function, "__kwdefaults__"))


def assign_global(function: FunctionType, name: str, value: Any) -> None:
    """Sets a global for the kernel's eyes only. The `with` that does so must set it back."""
    trace, scope = current(), function.__globals__
    if not trace.reading.sets_globals:
        raise KernelError(ASSIGNS_OUTSIDE)
    trace.guards.setdefault((id(scope), name), ItemGuard(scope, name))
    trace.assigned = trace.assigned | {(id(scope), name): value}
