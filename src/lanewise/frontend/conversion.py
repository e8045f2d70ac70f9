"""Brings Python numbers and values of different types together."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType
from lanewise.ir.node import FALSE, TRUE, Node, postorder
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import build, cast, const, either, select

NUMBER = (bool, int, float, complex)
NUMERIC = (Value, *NUMBER)

_ADVICE = ", the dtype of the arithmetic that it joins; lw.cast can widen that, or wrap it"


def holder_of(number: int) -> DType:
    """The dtype that carries a Python integer. Beyond 64 bits only its rough size is kept."""
    if INT64.min <= number <= INT64.max:
        return INT64
    return UINT64 if 0 < number <= UINT64.max else FLOAT64


def is_array(x: object) -> bool:
    return not isinstance(x, type | ModuleType) and hasattr(x, "shape") and hasattr(x, "dtype")


def refuse_array(x: object) -> None:
    if is_array(x):
        raise KernelError(
            f"a kernel cannot capture an array (here a {type(x).__name__}); pass it as an "
            "argument, or use a tuple for a table of constants"
        )


def as_value(x: Any) -> Value:
    """A value as it is, or a Python number as a weak constant."""
    if isinstance(x, Value):
        return x
    if isinstance(x, float):
        return Value(const(float(x), FLOAT64), FLOAT64, Strength.WEAK)
    if isinstance(x, bool):
        return Value(TRUE if x else FALSE, BOOL, Strength.WEAK)
    if isinstance(x, int):
        return Value(const(int(x), holder_of(x)), INT64, Strength.WEAK)
    if isinstance(x, complex):
        return Value(const(complex(x), COMPLEX128), COMPLEX128, Strength.WEAK)
    refuse_array(x)
    raise KernelError(f"expected a number, not {'None' if x is None else type(x).__name__}")


def unwrap(x: Any) -> Any:
    """A weak constant as a Python number again, so that it can index and bound ranges."""
    if isinstance(x, Value) and x.node.op == "const" and x.strength is Strength.WEAK:
        return x.node.attr
    return x


def truth(x: Any) -> Node:
    """Whether Python would take something as true."""
    if isinstance(x, Value):
        return cast(x.node, BOOL)
    refuse_array(x)
    return TRUE if observe(bool, x) else FALSE


def is_weak_integer(x: Value) -> bool:
    return x.strength is Strength.WEAK and x.dtype.is_integer


def outside(x: Node, dtype: DType) -> tuple[Node, Node]:
    """Whether an integer is below, and whether it is above, the range of an integer dtype."""
    if x.dtype is FLOAT64:
        zero = const(0, FLOAT64)
        return build("lt", BOOL, x, zero), build("lt", BOOL, zero, x)
    below = above = FALSE
    if x.dtype.min < dtype.min:
        below = build("lt", BOOL, x, const(dtype.min, x.dtype))
    if x.dtype.max > dtype.max:
        above = build("lt", BOOL, const(dtype.max, x.dtype), x)
    return below, above


def convert(x: Value, dtype: DType) -> Node:
    """A value's node in the dtype of the arithmetic that it joins. A Python integer must fit."""
    if x.node.dtype is dtype:
        return x.node
    if dtype.is_integer and is_weak_integer(x):
        for choice in postorder([x.node], edges=_choices):
            failure = either(*outside(choice, dtype)) if choice.is_uniform else FALSE
            if failure is not FALSE:
                shown = f"the integer {choice.attr}" if choice.op == "const" else "an integer"
                current().check(failure, OverflowError(f"{shown} does not fit in {dtype}{_ADVICE}"))
    return cast(x.node, dtype)


def _choices(x: Node) -> tuple[Node, ...]:
    """The numbers that elements choose between, any of which may be the one."""
    if x.is_uniform:
        return ()
    if x.op == "lookup":
        return const(min(x.attr), x.dtype), const(max(x.attr), x.dtype)
    return x.args[1:] if x.op == "select" else ()


def common(values: Sequence[Value]) -> Typed:
    """The type that the array library would give an operation on these values."""
    first = values[0]
    for x in values:
        if x.dtype is not first.dtype or x.strength is not first.strength or x.wide:
            return current().rules.promote(x.typed for x in values)
    return first.typed


def convert_all(values: Sequence[Value], typed: Typed, *, varying: bool = False) -> list[Node]:
    """The values' nodes, in the dtype that an operation of this type is computed in."""
    dtype = current().computed(typed, varying or any(x.node.per_element for x in values))
    return [convert(x, dtype) for x in values]


def choose(condition: Node, a: Any, b: Any) -> Value:
    """One of two numbers, in the type that holds both."""
    values = as_value(a), as_value(b)
    typed = common(values)
    nodes = convert_all(values, typed, varying=condition.per_element)
    return Value(select(condition, *nodes), *typed)


def cast_value(x: Any, dtype: DType) -> Value:
    """A number rounded to a dtype here and now."""
    trace = current()
    value = as_value(x)
    typed = Typed(trace.rules.available(dtype), value.strength or Strength.STRONG)
    return Value(cast(cast(value.node, typed.dtype), trace.computed(typed, True)), *typed)


def weaken(x: Any, dtype: DType) -> Value:
    """A number as Python's `int`, `float` or `complex` of it, which is weak."""
    node = as_value(x).node
    held = current().computed(Typed(dtype, Strength.WEAK), node.per_element)
    return Value(cast(node, held), dtype, Strength.WEAK)
