"""Reads and sets attributes: of arrays, of outside objects, and of the kernel's own objects."""

from __future__ import annotations

import math
from functools import cached_property, partial
from operator import methodcaller
from types import FunctionType, MethodType, ModuleType
from typing import Any

from lanewise.frontend.captured_views import (
    POSTPONED_METHODS,
    VIEWS,
    is_captured,
    postponed_method,
    viewer,
)
from lanewise.frontend.captures import admit, read_item
from lanewise.frontend.conversion import NUMBER, as_value, derive, present
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, KernelError, instead_of, is_final
from lanewise.frontend.flow import Choice, Tentative, Unreachable, entangle, merge
from lanewise.frontend.guards import MISSING, AttributeGuard
from lanewise.frontend.mutation import replace
from lanewise.frontend.objects.arrays import array_class, class_of, has_attribute
from lanewise.frontend.observation import answer_of, class_member, observe, special
from lanewise.frontend.origins import PYTORCH, is_library, is_module, is_ours
from lanewise.frontend.short_arrays import as_short
from lanewise.frontend.structure import fields, holds_values, is_own
from lanewise.frontend.trace import current, invoke, native
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import (
    Pending,
    WholeArray,
    is_array,
    refuse_array,
    stands_for_array,
)
from lanewise.ir.dtypes import DType
from lanewise.locks import imported

_UNCHANGING = (*NUMBER, str, tuple, list, dict, set, range, slice, type(None))
_OF_A_CAPTURED_ARRAY = ("dtype", "shape", "ndim", "size")


def read_attribute(x: Any, name: str, default: Any = MISSING) -> Any:
    if name == "dtype" and type(x) is Value and default is MISSING:
        return x.dtype
    x = present(x)
    if isinstance(x, Choice):
        return x.over(lambda option: read_attribute(option, name, default))
    if name in VIEWS and default is MISSING and is_captured(x):
        return viewer(x, name, partial(read_attribute, x, name, None))
    if isinstance(x, Value) or (type(x) in NUMBER and name == "dtype"):
        if default is not MISSING and not has_attribute(as_value(x), name):
            return default
        return _of_a_value(as_value(x), name)
    x = as_short(x) if name in ("sum", "mean", "prod", "dot") else x
    if isinstance(x, WholeArray):
        return x.attribute(name)
    if default is not MISSING:
        _require_certain(x, name)
    found = _find(x, name)
    found = default if found is MISSING else found
    if found is MISSING:
        owner = x.__name__ if isinstance(x, type | ModuleType) else type(x).__name__
        message = f"`{owner}` has no attribute `{name}`"
        raise instead_of(AttributeError(message), message)
    return admit(found)


def has(x: Any, name: str) -> bool:
    if isinstance(x, Value):
        return has_attribute(x, name)
    if stands_for_array(x):
        return hasattr(array_class(), name)
    _require_certain(x, name)
    return bool(observe(hasattr, x, name)) if is_array(x) else _find(x, name) is not MISSING


def _require_certain(x: Any, name: str) -> None:
    if is_own(x) and isinstance(fields(x).get(name), Tentative):
        raise KernelError(f"only some paths set `{name}`; set it before the branch")


def _of_a_value(x: Value, name: str) -> Any:
    if name in ("real", "imag"):
        part = getattr(x, name)
        if part is not x and x.dtype.kind == "c":
            entangle(part, x)
        return part if part is x else derive(part, [x])
    if name in ("dtype", "conjugate", "__class__"):
        return class_of(x) if name == "__class__" else getattr(x, name)
    found = current().resolver.attribute(x, name)
    if found is not MISSING:
        return found
    message = (
        f"inside a kernel an array has no `{name}`; it has reductions and what works element by "
        "element, so do the rest before or after the call"
    )
    raise (
        KernelError(message)
        if has_attribute(x, name)
        else instead_of(AttributeError(name), message)
    )


def _find(x: Any, name: str) -> Any:
    if isinstance(x, ModuleType):
        return _of_a_module(x, name)
    if type(x) is tuple and name == "numel" and current().rules.library == "PyTorch":
        return native(partial(math.prod, x))  # A shape is a tuple here, and a `torch.Size` there.
    if type(x) in _UNCHANGING:
        return getattr(x, name, MISSING)
    if isinstance(x, DType):
        found = getattr(x, name, MISSING)
        return current().resolver.attribute(x, name) if found is MISSING else found
    if isinstance(x, super):
        instance = x.__self__  # type: ignore[attr-defined]
        member = class_member(x.__self_class__, name, x.__thisclass__)  # type: ignore[attr-defined]
        return _bind(member, instance, name)
    if name in POSTPONED_METHODS and is_array(x) and hasattr(array_class(), name):
        return postponed_method(x, name)
    if isinstance(x, Pending):
        refuse_array(x)
    if is_array(x) and name == "item":
        return native(partial(observe, methodcaller("item"), x))
    if is_array(x) and name in ("size", "numel", "dim") and callable(getattr(x, name, None)):
        return native(lambda *axis: admit(observe(methodcaller(name, *axis), x)))
    if name not in _OF_A_CAPTURED_ARRAY:
        refuse_array(x)
    if is_ours(type(x).__module__) and not hasattr(x, "_definition"):
        return getattr(x, name, MISSING)
    if isinstance(x, tuple) and name in getattr(type(x), "_fields", ()):
        return getattr(x, name)
    if is_own(x) or (isinstance(x, tuple) and holds_values(x)):
        return _of_an_own_object(x, name)
    if is_module(x) and (found := imported(PYTORCH).registered(x, name)) is not MISSING:
        return found
    return _watched(x, name)


def _of_a_module(module: ModuleType, name: str) -> Any:
    if is_ours(f"{module.__name__}."):
        return getattr(module, name, MISSING)
    if is_library(module.__name__):
        found = getattr(module, name, MISSING)
        if callable(found) or isinstance(found, ModuleType) or name in ("pi", "e", "inf", "nan"):
            return found
    return read_item(vars(module), name) if name in vars(module) else _watched(module, name)


def _watched(x: object, name: str) -> Any:
    """An attribute of an outside object. A property that Python cannot stand in for is inlined."""
    guard, member = AttributeGuard(x, name), getattr(type(x), name, None)
    is_written = isinstance(member, property) and isinstance(member.fget, FunctionType)
    if is_written and (current().assigned or not guard.holds()):
        undo = current().checkpoint()
        try:
            return invoke(class_member(type(x), name).fget, x)
        except KernelError as error:
            if current().assigned or is_final(error):
                raise
            undo()
    return answer_of(current().read((id(x), name), guard))


def _of_an_own_object(x: Any, name: str) -> Any:
    """Follows Python's rules, inlining each step that is written in Python."""
    if method := special(x, "__getattribute__"):
        raise KernelError(f"a kernel cannot make an object that has `{method.__qualname__}`")
    if name == "__dict__":
        current().made[id(vars(x))] = vars(x), current().made.get(id(x), (x, None))[1]
        return vars(x)
    member = class_member(type(x), name)
    if name in getattr(x, "__dict__", ()) and not hasattr(type(member), "__set__"):
        found = vars(x)[name]
    else:
        found = _bind(member, x, name)
    if isinstance(found, Tentative):
        found, unset = found.state
        if member is not MISSING and not hasattr(type(member), "__set__"):
            return merge(unset, _bind(member, x, name), found)
        current().fail(unset, AttributeError(f"`{name}` has not been given a value"))
    if found is MISSING and (fallback := special(x, "__getattr__")):
        with current().scope((AttributeError,)) as scope:
            found = _unless_raised(partial(invoke, fallback, x, name))
        for raised in scope.raised:
            if found is not MISSING or not isinstance(raised.error, AttributeError):
                current().pass_on(raised)
    return found


def _unless_raised(read: Any) -> Any:
    try:
        return read()
    except Unreachable:
        return MISSING


def _bind(member: Any, x: Any, name: str) -> Any:
    """What a class's member gives when it is read from an instance."""
    if isinstance(member, property):
        return invoke(member.fget, x)
    if isinstance(member, cached_property):
        set_plain_attribute(x, name, value := invoke(member.func, x))
        return value
    if hasattr(member, "_definition"):
        return MethodType(member, x) if member._definition.binds_self else member
    if method := special(member, "__get__"):
        return invoke(method, member, x, type(x))
    if not hasattr(type(member), "__get__"):
        return member
    try:
        return member.__get__(*((None, x) if isinstance(x, type) else (x, type(x))))
    except AttributeError:
        return MISSING


def set_attribute(x: Any, name: str, value: Any) -> None:
    if isinstance(x, Value) and current().rules.library == "NumPy" and not has_attribute(x, name):
        raise instead_of(AttributeError(name), ASSIGNS_OUTSIDE)
    if not is_own(x):
        raise KernelError(ASSIGNS_OUTSIDE)
    if method := special(x, "__setattr__"):
        invoke(method, x, name, value)
    else:
        set_plain_attribute(x, name, value)


def set_plain_attribute(x: Any, name: str, value: Any) -> None:
    """What `object.__setattr__` does."""
    if not is_own(x):
        raise KernelError(ASSIGNS_OUTSIDE)
    member = class_member(type(x), name)
    if isinstance(member, property) and member.fset:
        invoke(member.fset, x, value)
    elif method := special(member, "__set__"):
        invoke(method, member, x, value)
    else:
        put, remove = (partial(how, x, name) for how in (object.__setattr__, object.__delattr__))
        replace(x, fields(x).get(name, MISSING), value, put, remove)
