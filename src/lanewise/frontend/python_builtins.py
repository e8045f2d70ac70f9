"""Python's own functions, as they work inside a kernel."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sized
from functools import partial, reduce
from types import MethodType
from typing import Any

import numpy as np

from lanewise.frontend.captures import admit, read_attribute
from lanewise.frontend.conversion import (
    NUMERIC,
    as_value,
    is_weak_integer,
    refuse_array,
    truth,
    weaken,
)
from lanewise.frontend.errors import KernelError
from lanewise.frontend.observation import observe
from lanewise.frontend.operators import PYTHON, operate
from lanewise.frontend.sequences import items, key_in, make_range
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import both, either

_CLASS_OF_KIND = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
# These give the same answer on every machine, so Python may work them out for constants.
_EXACT: tuple[Callable[..., Any], ...] = (
    *(math.factorial, math.comb, math.perm, math.gcd, math.lcm, math.isqrt),
    *(math.ldexp, math.frexp, math.nextafter, math.ulp, float.fromhex, struct.pack, struct.unpack),
)


def _builtin(name: str, *operands: Any) -> Any:
    return current().resolver.builtin(name)(*operands)


def _abs(x: Any) -> Any:
    return abs(x) if isinstance(x, int | float) else _builtin("abs", x)


def _extreme(name: str, *operands: Any) -> Any:
    values = items(operands[0]) if len(operands) == 1 else operands
    if all(type(x) is int for x in values):
        return max(values) if name == "maximum" else min(values)
    return reduce(partial(_builtin, name), values)


def _round(x: Any, ndigits: Any = None) -> Any:
    return _builtin("round", x) if ndigits is None else _builtin("round_exactly", x, ndigits)


def _real(x: Any, name: str) -> Value:
    value = as_value(x)
    if value.dtype.kind == "c":
        raise KernelError(f"{name}() does not take a complex number; take its .real or abs first")
    return value


def _float(x: Any = 0.0) -> Any:
    if isinstance(x, str):
        return float(x)
    value = _real(x, "float")
    return value if value.dtype.kind == "f" else weaken(value, FLOAT64)


def _int(x: Any = 0) -> Any:
    if isinstance(x, str | int) or (isinstance(x, float) and math.isfinite(x)):
        return int(x)
    value = _real(x, "int")
    if value.dtype is UINT64 or (is_weak_integer(value) and not value.node.per_element):
        return value
    return Value(weaken(value, INT64).node, INT64, Strength.WEAK, value.node.per_element)


def _bool(x: Any = False) -> Value:
    return Value(truth(x), BOOL, x.strength if isinstance(x, Value) else Strength.WEAK)


def _complex(real: Any = 0.0, imag: Any = None) -> Any:
    if isinstance(real, str):
        return complex(real)
    if imag is None and as_value(real).dtype.kind == "c":
        return real if isinstance(real, Value) else weaken(real, COMPLEX128)
    return _builtin("complex", real, 0.0 if imag is None else imag)


def _fold(name: str, values: Any, start: Any) -> Any:
    return reduce(partial(operate, name), items(values), start)


def _quantifier(join: Callable[[Node, Node], Node], empty: Node, values: Any) -> Value:
    return Value(reduce(join, map(truth, items(values)), empty), BOOL, Strength.WEAK)


def _isinstance(x: Any, classes: Any) -> bool:
    if not isinstance(x, Value):
        return isinstance(x, classes)
    # An array's element is both a Python number and a NumPy scalar.
    scalar = getattr(np, x.dtype.name, np.floating) if x.strength else object
    return any(issubclass(kind, classes) for kind in (_CLASS_OF_KIND[x.dtype.kind], scalar))


def _len(x: Any) -> int:
    refuse_array(x)
    return int(observe(len, x)) if isinstance(x, Sized) else len(items(x))


def _reversed(x: Any) -> Any:
    return x[::-1] if isinstance(x, range) else tuple(reversed(items(x)))


def _zip(*sequences: Any, strict: bool = False) -> tuple[Any, ...]:
    return tuple(zip(*map(items, sequences), strict=strict))


def _on_constants(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not any(isinstance(x, Value) for x in args):
        return function(*args, **kwargs)
    if known := current().resolver.resolve(function):
        return known(*args, **kwargs)
    raise KernelError(f"{function.__name__} takes only constants inside a kernel")


FUNCTIONS: dict[object, Callable[..., Any]] = {
    abs: _abs,
    min: partial(_extreme, "minimum"),
    max: partial(_extreme, "maximum"),
    round: _round,
    pow: lambda base, exp: operate("pow", base, exp),
    divmod: lambda a, b: (operate("floor_divide", a, b), operate("remainder", a, b)),
    float: _float,
    int: _int,
    bool: _bool,
    complex: _complex,
    sum: lambda values, start=0: _fold("add", values, start),
    math.prod: lambda values, start=1: _fold("mul", values, start),
    any: partial(_quantifier, either, FALSE),
    all: partial(_quantifier, both, TRUE),
    isinstance: _isinstance,
    getattr: read_attribute,
    len: _len,
    range: make_range,
    reversed: _reversed,
    zip: _zip,
    enumerate: lambda values, start=0: tuple(enumerate(items(values), start)),
    tuple: lambda values=(): tuple(items(values)),
    list: lambda values=(): items(values),
    str: partial(observe, str),
    repr: partial(observe, repr),
    operator.abs: _abs,
    **{function: partial(operate, name) for name, function in PYTHON.items()},
    **{function: partial(_on_constants, function) for function in _EXACT},
}


def harmless_method(function: Any) -> Callable[..., Any] | None:
    """What stands for a method of a constant, if it is one that changes nothing."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(function, MethodType) and not isinstance(owner, Value):
        return None  # a subclass's own, which is read like any helper
    if isinstance(owner, dict) and name == "get":
        return lambda key, default=None: admit(admit(owner).get(key_in(owner, key), default))
    if isinstance(owner, dict) and name in ("items", "keys", "values"):
        return lambda: tuple(getattr(admit(owner), name)())
    return function if isinstance(owner, (str, *NUMERIC)) or type(owner) is tuple else None
