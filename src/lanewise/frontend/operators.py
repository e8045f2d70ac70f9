"""Python's operators, where they differ from the built-ins that they stand for."""

from __future__ import annotations

import operator
from collections.abc import Callable
from numbers import Number
from types import FunctionType
from typing import Any

from lanewise.frontend.captures import is_ours, read_attribute
from lanewise.frontend.conversion import (
    NUMBER,
    NUMERIC,
    as_value,
    is_weak_integer,
    refuse_array,
    unwrap,
    weaken,
)
from lanewise.frontend.errors import KernelError
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64
from lanewise.ir.evaluate import round_ratio
from lanewise.ir.simplify import const

MOST_MULTIPLICATIONS = 16
# A floating power of constants is exact up to this exponent; beyond it the built-in works it out.
_MOST_FOLDED_EXPONENT = 4096
# Constants are exact integers up to this size. Beyond it they could take Python for ever.
MOST_CONSTANT_BITS = 1 << 20

PYTHON: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
    "bitwise_not": operator.invert,
    "neg": operator.neg,
    "pos": operator.pos,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_COUNT_BOOLS = frozenset(("add", "sub", "neg", "pos"))
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def operate(name: str, *operands: Any) -> Any:
    """Applies the operator that stands for a built-in."""
    if not all(isinstance(x, NUMERIC) for x in operands):
        return _on_objects(name, operands)
    if all(isinstance(x, NUMBER) for x in operands):
        folded = _on_constants(name, operands)
        if folded is not None:
            return folded
    if name == "pow":
        return unwrap(_power(as_value(operands[0]), operands[1]))
    values = [as_value(x) for x in operands]
    if name in _COUNT_BOOLS and all(x.dtype is BOOL for x in values):
        values = [weaken(x, INT64) for x in values]
    return unwrap(values[0] if name == "pos" else current().resolver.builtin(name)(*values))


def _on_constants(name: str, operands: tuple[Any, ...]) -> Any:
    """Python's own answer, where it has one that is the same on every machine."""
    first, last = operands[0], operands[-1]
    if name == "bitwise_not" and isinstance(first, bool):
        return not first
    is_whole = isinstance(first, int) and isinstance(last, int) and (name != "pow" or last >= 0)
    if name == "pow" and not is_whole and abs(last) > _MOST_FOLDED_EXPONENT:
        return None
    if isinstance(first, int) and isinstance(last, int):
        _check_size(name, first, last)
    try:
        if name != "pow" or is_whole:
            return PYTHON[name](*operands)
        if isinstance(first, complex) or not isinstance(last, int) or first == 0:
            return None
        top, bottom = (part ** abs(last) for part in first.as_integer_ratio())
        if last < 0:
            top, bottom = (bottom, top) if top > 0 else (-bottom, -top)
        return round_ratio(top, bottom, FLOAT64)
    except (ArithmeticError, ValueError, TypeError):
        return None


def _check_size(name: str, first: int, last: int) -> None:
    """Repeated products double their length each time, and Python would go on for hours."""
    bits = first.bit_length()
    if name == "pow":
        bits = bits * abs(last) if bits > 1 else bits
    else:
        bits += last if name == "bitwise_left_shift" and first else last.bit_length()
    if bits > MOST_CONSTANT_BITS:
        raise KernelError(
            f"an integer constant grows beyond {MOST_CONSTANT_BITS:,} bits; "
            'for arithmetic that wraps, start from lw.cast(n, "int64")'
        )


def _are(kind: type, operands: tuple[Any, ...]) -> bool:
    return all(isinstance(x, kind) for x in operands)


def _on_objects(name: str, operands: tuple[Any, ...]) -> Any:
    """An operator on strings, tuples, dtypes and their like."""
    for x in operands:
        refuse_array(x)
    first, last = operands[0], operands[-1]
    if (answer := _by_own_method(name, operands)) is not NotImplemented:
        return answer
    if name in ("eq", "ne") and any(_are(kind, operands) for kind in (tuple, list)):
        equal: Any = len(first) == len(last)
        for a, b in zip(first, last, strict=False):
            equal = operate("bitwise_and", equal, operate("eq", a, b))
        return equal if name == "eq" else operate("bitwise_not", equal)
    if name == "remainder" and isinstance(first, str):
        # A message is formatted when its check fails, and the numbers are known.
        entries = last if isinstance(last, tuple) else (last,)
        is_known = not any(isinstance(x, Value) for x in entries)
        return first % last if is_known else f"{first} % {entries}"
    symbolic = any(isinstance(x, Value) for x in operands)
    if symbolic and name in ("eq", "ne") and not any(isinstance(x, Number) for x in operands):
        return name == "ne"
    if not symbolic:
        try:
            return observe(PYTHON[name], *operands)
        except TypeError:
            pass
    kinds = " and ".join("number" if isinstance(x, NUMERIC) else type(x).__name__ for x in operands)
    raise KernelError(f"`{name}` does not work on {kinds}")


def _by_own_method(name: str, operands: tuple[Any, ...]) -> Any:
    """The answer of a named tuple's own operator, which is inlined like any other method."""
    # Calls are built on the operators, so they cannot be imported first.
    from lanewise.frontend.calls import call

    stem = PYTHON[name].__name__.rstrip("_")
    ways = (stem, operands), (MIRRORED.get(stem, f"r{stem}"), operands[::-1])
    for special, ordered in ways[: len(operands)]:
        if isinstance(ordered[0], tuple) and not is_ours(type(ordered[0]).__module__):
            method = getattr(type(ordered[0]), f"__{special}__", None)
            if isinstance(method, FunctionType):
                method = read_attribute(type(ordered[0]), f"__{special}__")
                if (answer := call(method, ordered, {})) is not NotImplemented:
                    return answer
    return NotImplemented


def _power(x: Value, exponent: Any) -> Any:
    builtin = current().resolver.builtin
    if type(exponent) is float and exponent == 0.5:
        return builtin("sqrt")(x if x.dtype.is_inexact else x * 1.0)
    literal = type(exponent) is int and abs(exponent) <= MOST_MULTIPLICATIONS
    # Between Python integers, a power that is written as negative is a float, as in `2**-k`.
    negative = exponent < 0 if isinstance(exponent, int) else as_value(exponent).node.op == "neg"
    if negative and is_weak_integer(x) and is_weak_integer(as_value(exponent)):
        x = weaken(x, FLOAT64)
    if not literal or x.dtype is BOOL or (exponent < 0 and not x.dtype.is_inexact):
        return builtin("pow")(x, exponent)
    power = x if exponent else Value(const(1, x.node.dtype), *x.typed)
    for _ in range(abs(exponent) - 1):
        power = power * x
    return power if exponent >= 0 else 1 / power
