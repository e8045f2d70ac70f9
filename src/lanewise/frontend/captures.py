"""Reads the world outside a kernel (globals, closures, attributes) and guards what was read."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Mapping, MappingView
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from lanewise.frontend.conversion import NUMBER, as_value, cast_value, refuse_array
from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import (
    MISSING,
    AnswerGuard,
    AttributeGuard,
    CellGuard,
    FunctionGuard,
    ItemGuard,
)
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType, find_dtype
from lanewise.ir.promotion import NUMPY

# Libraries whose functions are never read as helpers, and whose attributes do not change.
_LIBRARIES = frozenset(("numpy", "scipy", "torch", "jax", "jaxlib", "cupy", "ml_dtypes", "numba"))
_CONTAINERS = (tuple, list, set, dict, MappingView)
_OF_A_NUMBER = ("real", "imag", "conjugate", "dtype")


def is_ours(module: str | None) -> bool:
    return (module or "").startswith("lanewise.")


def is_library(module: str | None) -> bool:
    """Whether a module is part of Python or of an array library, rather than the user's code."""
    package = (module or "").partition(".")[0]
    if package in _LIBRARIES:
        return True
    if package not in sys.stdlib_module_names or package not in sys.modules:
        return False
    # A user's own module may have the name of a standard one.
    file = getattr(sys.modules[package], "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))


def admit(x: Any) -> Any:
    """An object from outside, as the kernel sees it. Later changes to its contents are noticed."""
    if isinstance(x, _CONTAINERS):
        _watch(x)
        return x
    if type(x) in NUMBER or not isinstance(x, np.generic):
        return x
    dtype = find_dtype(x.dtype)
    if dtype is None:
        return x
    return cast_value(x.item(), dtype) if current().rules is NUMPY else x.item()


def _contents(container: Any) -> tuple[Any, ...]:
    return tuple(container.items() if isinstance(container, dict) else container)


def _watch(container: Any) -> None:
    guards = current().guards
    if id(container) in guards:
        return
    if not isinstance(container, tuple):
        guards[id(container)] = AnswerGuard(_contents, (container,))
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, _CONTAINERS):
            _watch(item)


def read_item(holder: Mapping[str, Any], key: str) -> Any:
    """An entry of a dict of variables, or MISSING."""
    guard = ItemGuard(holder, key)
    current().guards.setdefault((id(holder), key), guard)
    return guard.expected


def read_global(function: FunctionType, name: str) -> Any:
    scope = function.__globals__
    ours = is_ours(scope.get("__name__"))
    found = scope.get(name, MISSING) if ours else read_item(scope, name)
    if found is MISSING:
        found = vars(builtins).get(name, MISSING)
        is_pythons = getattr(found, "__module__", None) == "builtins"
        return found if is_pythons else admit(read_item(vars(builtins), name))
    return found if ours else admit(found)


def read_cell(cell: CellType) -> Any:
    guard = CellGuard(cell)
    current().guards.setdefault(id(cell), guard)
    return admit(guard.expected)


def watch_function(function: FunctionType) -> None:
    if not is_ours(function.__globals__.get("__name__")):
        current().guards.setdefault(id(function), FunctionGuard(function))
        for name in function.__kwdefaults__ or ():
            read_item(function.__kwdefaults__ or {}, name)
            key = (id(function), "__kwdefaults__")
            current().guards.setdefault(key, AttributeGuard(function, "__kwdefaults__"))


def read_attribute(x: Any, name: str, default: Any = MISSING) -> Any:
    if isinstance(x, Value) or (type(x) in NUMBER and name == "dtype"):
        if name not in _OF_A_NUMBER:
            raise KernelError(
                f"inside a kernel this is one number, which has no `{name}`; it has "
                f"{', '.join(_OF_A_NUMBER)}, and the rest is written as in lw.sin(x) or "
                "lw.cast(x, dtype)"
            )
        return getattr(as_value(x), name)
    refuse_array(x)
    if isinstance(x, ModuleType) and not is_library(x.__name__) and name in vars(x):
        found = vars(x)[name] if is_ours(f"{x.__name__}.") else read_item(vars(x), name)
    elif _is_fixed(x, name):
        found = getattr(x, name, MISSING)
    elif _holds_values(x):
        found = _read_member(x, name)
    else:
        found = _watched_attribute(x, name)
    found = default if found is MISSING else found
    if found is MISSING:
        owner = getattr(x, "__name__", type(x).__name__)
        raise KernelError(f"`{owner}` has no attribute `{name}`")
    return admit(found)


def _watched_attribute(x: object, name: str) -> Any:
    guard = AttributeGuard(x, name)
    current().guards.setdefault((id(x), name), guard)
    return guard.expected


def _is_fixed(x: object, name: str) -> bool:
    """Whether an attribute cannot change, or is watched in another way."""
    if isinstance(x, ModuleType):
        return is_library(x.__name__) or is_ours(f"{x.__name__}.")
    is_field = isinstance(x, tuple) and name in getattr(x, "_fields", ())
    return is_field or type(x) in (*NUMBER, str, tuple, list, dict, range) or isinstance(x, DType)


def _holds_values(x: object) -> bool:
    return isinstance(x, tuple) and any(isinstance(y, Value) or _holds_values(y) for y in x)


def _read_member(x: Any, name: str) -> Any:
    """An attribute of a named tuple that the kernel made, of which only the class can change."""
    # Calls read attributes in their turn, so they cannot be imported first.
    from lanewise.frontend.calls import call

    member = _watched_attribute(type(x), name)
    if isinstance(member, property):
        return call(member.fget, [x], {})
    return getattr(x, name, MISSING)
