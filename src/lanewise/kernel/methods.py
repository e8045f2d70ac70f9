"""`@lw.kernel` on a method, which binds `self` as the plain method would."""

from __future__ import annotations

import copy
from functools import lru_cache
from types import MethodType
from typing import TYPE_CHECKING, Any

from lanewise.frontend.source import signature_of

if TYPE_CHECKING:
    from lanewise.kernel.kernel import Kernel


_KERNELS = "_lanewise_kernels"


class _Bound(dict[int, Any]):
    """An instance's kernels, which live as long as it does. A copy of it makes its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


def known(method: Kernel, instance: Any) -> Kernel | None:
    """The kernel of a method for an instance, if there is one. torch.compile can follow this."""
    found: Kernel | None = getattr(instance, _KERNELS, {}).get(id(method))
    return found if found is not None and found._bound and found._bound[0] is instance else None


def bound(method: Kernel, instance: Any, kind: Any) -> Kernel:
    """The one kernel of a method for an instance."""
    if not hasattr(instance, "__dict__"):
        return _bind_by_identity(method, _Identity(instance), kind)
    kernels = vars(instance).get(_KERNELS)
    if type(kernels) is not _Bound or any(x._bound[0] is not instance for x in kernels.values()):
        kernels = vars(instance)[_KERNELS] = _Bound()
    found: Kernel = kernels.get(id(method)) or kernels.setdefault(
        id(method), _bind(method, instance, kind)
    )
    return found


def _bind(method: Kernel, instance: Any, kind: type[Kernel]) -> Kernel:
    definition = copy.copy(method._definition)
    definition.function = MethodType(definition.function, instance)
    definition.signature = signature_of(definition.function)
    definition.binds_self = False
    if definition.rule:
        definition.rule = MethodType(definition.rule, instance)
    made = kind(definition, method.__module__, method.__qualname__)
    made._bound = instance, method
    return made


class _Identity:
    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: Any) -> bool:
        return self.target is other.target


@lru_cache(maxsize=256)
def _bind_by_identity(method: Kernel, instance: _Identity, kind: Any) -> Kernel:
    """Binds a method for an instance with no dict to hold its kernels, such as a named tuple."""
    return _bind(method, instance.target, kind)
