"""What a function without source is given in place of each object, so that all it does is seen."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from types import EllipsisType, NotImplementedType
from typing import Any
from weakref import WeakValueDictionary

from lanewise.frontend.captures import admit
from lanewise.frontend.conversion import NUMBER, present, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Choice, describe
from lanewise.frontend.objects.sequences import Span, items, subscript
from lanewise.frontend.operators import MIRRORED, PYTHON
from lanewise.frontend.structure import freeze, own
from lanewise.frontend.trace import invoke
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, DType, find_dtype

_PLAIN = frozenset(
    (*NUMBER, Value, str, bytes, range, Span, DType, type(None), EllipsisType, NotImplementedType)
)


def _forward(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        given = [unwrap(x) for x in operands]
        return wrap(invoke(function, *(given[::-1] if reflected else given)))

    return method


class _StandIn:
    """An object whose attributes, operators and calls get their meaning inside a kernel."""

    __slots__ = ("__weakref__", "target")
    stands_in = True

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":
            return _StandIn
        return wrap(invoke(getattr, unwrap(self), name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        named = {name: unwrap(x) for name, x in kwargs.items()}
        return wrap(invoke(unwrap(self), *map(unwrap, args), **named))

    def __bool__(self) -> bool:
        return bool(Value(truth(unwrap(self)), BOOL))

    def __iter__(self) -> Iterator[Any]:
        return map(wrap, items(unwrap(self)))

    def __hash__(self) -> int:
        return hash(unwrap(self))

    __setattr__ = _forward(setattr)
    __getitem__ = _forward(operator.getitem)
    __setitem__ = _forward(operator.setitem)
    __contains__ = _forward(operator.contains)
    __index__ = _forward(operator.index)
    __len__ = _forward(len)
    __str__ = _forward(str)
    __repr__ = _forward(repr)
    __format__ = _forward(format)


for _name, _function in PYTHON.items():
    _stem = _function.__name__.rstrip("_")
    setattr(_StandIn, f"__{_stem}__", _forward(_function))
    if _name not in MIRRORED and hasattr(operator, f"i{_stem}"):
        setattr(_StandIn, f"__r{_stem}__", _forward(_function, reflected=True))
        setattr(_StandIn, f"__i{_stem}__", _forward(getattr(operator, f"i{_stem}")))

_stand_ins: WeakValueDictionary[int, _StandIn] = WeakValueDictionary()


class Table(tuple[Any, ...]):
    """A tuple, which a run-time value may index."""

    def __getitem__(self, index: Any) -> Any:
        return wrap(subscript(unwrap(self), unwrap(index)))


def wrap(x: Any) -> Any:
    x = admit(present(x))
    if isinstance(x, Choice):
        raise KernelError(f"{describe(x)} needs the source of the function that uses it")
    if type(x) in _PLAIN or type(x) in (_StandIn, Table) or isinstance(x, BaseException):
        return x
    if type(x) is tuple:
        return Table(map(wrap, x))
    if isinstance(x, type) and issubclass(x, BaseException):
        return x
    if not callable(x) and not isinstance(x, str) and (dtype := find_dtype(x)):
        return dtype
    # One for each object, so that `is` still tells them apart.
    if id(x) not in _stand_ins:
        _stand_ins[id(x)] = made = _StandIn()
        object.__setattr__(made, "target", x)
    return _stand_ins[id(x)]


def unwrap(x: Any) -> Any:
    """What Python made while it ran the function is copied, so a helper cannot change it."""
    kind = type(x)
    if kind is _StandIn:
        return object.__getattribute__(x, "target")
    if kind in (tuple, Table) or isinstance(x, Iterator):
        return tuple(map(unwrap, x))
    if kind is slice:
        return slice(*map(unwrap, (x.start, x.stop, x.step)))
    if kind in (list, set):
        return freeze(own(kind(map(unwrap, x))))
    if kind is dict:
        return freeze(own({unwrap(key): unwrap(item) for key, item in x.items()}))
    return x
