"""Brings Python numbers and values of different types together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from lanewise.frontend import exact
from lanewise.frontend.errors import KernelError, instead_of
from lanewise.frontend.observation import ask, special
from lanewise.frontend.structure import Unsettled, is_own
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import NO_INPUTS, Value, builtin
from lanewise.frontend.whole_arrays import refuse_array
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType
from lanewise.ir.node import FALSE, TRUE, Node, postorder
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import both, build, cast, const, either, negate, select

NUMBER = (bool, int, float, complex)
NUMERIC = (Value, *NUMBER)

_ADVICE = ", the dtype of the arithmetic that it joins; lw.cast can widen that, or wrap it"
_NOT_KNOWN = (
    "this needs more of a large integer than a kernel keeps: beyond 2**100 that is its size and "
    "its low bits, and most functions take only int64; work it out before the call, or "
    "name the parameter in lw.kernel(static=...)"
)


class Maybe(Unsettled):
    """A value that is None for the elements that meet a condition."""

    def __init__(self, value: Any, is_none: Node) -> None:
        self.value = value
        self.is_none = is_none


class Quantified(Unsettled):
    """Whether a condition holds for every element, or for some.

    Where it guards a `raise` it is a check on each element, and elsewhere a reduction. If it is
    `np.any(x) and 3.0` or the like, its value is that of `choice`: a test, and what each way gives.
    """

    def __init__(
        self,
        every: bool,
        condition: Node,
        inputs: frozenset[int] = NO_INPUTS,
        choice: tuple[Any, ...] = (),
    ) -> None:
        self.every = every
        self.condition = condition
        self.inputs = inputs
        self.choice = choice

    def reduced(self) -> Value:
        if self.choice:
            test, a, b = self.choice[0], *map(as_value, self.choice[1:])
            chosen: Value = derive(choose(truth(test), a, b), (a, b))
            return chosen
        note_whole_reduction()
        array = Value(self.condition, BOOL)
        array.inputs = self.inputs
        return builtin("all" if self.every else "any", array)


ARRAY_OR_ELEMENT = (
    "this function treats its arguments as numbers, so a reduction with no axis might mean one "
    "number or the whole array; leave it out, or for the array write lw.sum, lw.amax, lw.any or "
    "their like"
)


def note_whole_reduction() -> None:
    """`np.sum(x)` and its like give a number back as it is, so code for numbers may have them."""
    reading = current().reading
    if reading.as_elements:
        raise KernelError(ARRAY_OR_ELEMENT)
    reading.reduces_all = True


def holder_of(number: int) -> DType:
    """The dtype that carries a Python integer. Beyond 64 bits only its rough size is kept."""
    if INT64.min <= number <= INT64.max:
        return INT64
    return UINT64 if 0 < number <= UINT64.max else FLOAT64


def as_value(x: Any) -> Value:
    """A value as it is, or a Python number as a weak constant."""
    if isinstance(x, Value):
        return x
    if isinstance(x, float):
        return Value(const(float(x), FLOAT64), FLOAT64, Strength.WEAK)
    if isinstance(x, bool):
        return Value(TRUE if x else FALSE, BOOL, Strength.WEAK)
    if isinstance(x, int):
        value = Value(const(int(x), holder_of(x)), INT64, Strength.WEAK)
        value.exact = None if value.node.dtype is INT64 else exact.of_number(int(x))
        return value
    if isinstance(x, complex):
        return Value(const(complex(x), COMPLEX128), COMPLEX128, Strength.WEAK)
    if isinstance(x, Maybe):
        return as_value(present(x))
    if isinstance(x, Quantified):
        return x.reduced()
    refuse_array(x)
    if x is None:
        raise instead_of(TypeError("expected a number, not None"), "expected a number, not None")
    raise KernelError(f"expected a number, not {type(x).__name__}")


def present(x: Any) -> Any:
    """A value that must not be None, for which the elements where it is None raise."""
    if isinstance(x, Maybe):
        current().fail(x.is_none, TypeError("expected a number, not None; is a `return` missing?"))
        return x.value
    return x.reduced() if isinstance(x, Quantified) else x


def unwrap(x: Any) -> Any:
    """A weak constant as a Python number again, so that it can index and bound ranges."""
    if isinstance(x, Value) and x.node.op == "const" and x.strength is Strength.WEAK:
        return x if x.exact or x.inputs or x.is_array else x.node.attr
    return x


def truth(x: Any) -> Node:
    """Whether Python would take something as true."""
    if isinstance(x, Value):
        return cast(known(exact.nonzero(x.exact), x.exact.bits) if x.exact else x.node, BOOL)
    if type(x) in NUMBER or x is None or type(x) in (tuple, str):
        return TRUE if x else FALSE
    if isinstance(x, Maybe):
        return both(negate(x.is_none), truth(x.value))
    if isinstance(x, Quantified):
        return select(*map(truth, x.choice)) if x.choice else x.reduced().node
    refuse_array(x)
    name = "__bool__" if special(x, "__bool__") or not special(x, "__len__") else "__len__"
    if is_own(x):
        return truth(invoke(method, x) if (method := special(x, name)) else bool(x))
    return truth(ask(name, bool, x))


def exact_of(x: Value) -> exact.Exact:
    """The true value of an integer."""
    return x.exact or (exact.of_rounded if x.node.dtype is FLOAT64 else exact.of_node)(x.node)


def true_float(x: Value) -> Node:
    """An integer that may have outgrown int64, as a float64."""
    assert x.exact
    if cheaper := current().reading.rounded.get(x.exact):
        return cheaper
    near = x.exact.near
    if x.exact.bits >= exact.FLOAT_BITS and near.is_uniform:
        is_infinite = build("eq", BOOL, build("abs", FLOAT64, near), const(math.inf, FLOAT64))
        error = OverflowError("an integer is too large to convert to a float")
        current().check(both(is_infinite, negate(x.exact.is_float)), error)
    return known(near, x.exact.bits)


def known(near: Node, bits: int) -> Node:
    """A float that stands for an integer. The call raises if it is NaN for every element."""
    # An operation that can lose the value names NaN to say so, or meets an infinity.
    if near.is_uniform and (
        bits >= exact.FLOAT_BITS
        or any(y.op == "const" and y.attr != y.attr for y in postorder([near]))
    ):
        current().check(build("ne", BOOL, near, near), OverflowError(_NOT_KNOWN))
    return near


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
    if x.exact and dtype.is_inexact:
        return cast(true_float(x), dtype)
    if x.node.dtype is dtype:
        return x.node
    if dtype.is_integer and is_weak_integer(x):
        if x.node.op == "const" and dtype.min <= x.node.attr <= dtype.max:
            return const(x.node.attr, dtype)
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
    chosen = Value(select(condition, *nodes), *typed)
    if is_weak_integer(chosen) and (values[0].exact or values[1].exact):
        chosen.exact = exact.choose(condition, *map(exact_of, values))
    return chosen


def cast_value(x: Any, dtype: DType) -> Value:
    """A number rounded to a dtype here and now."""
    trace = current()
    value = as_value(x)
    typed = Typed(trace.rules.available(dtype), value.strength or Strength.STRONG)
    node = convert(value, FLOAT64) if value.exact and not dtype.is_integer else value.node
    return Value(cast(cast(node, typed.dtype), trace.computed(typed, True)), *typed)


def weaken(x: Any, dtype: DType) -> Value:
    """A number as Python's `int`, `float` or `complex` of it, which is weak."""
    value = as_value(x)
    node = true_float(value) if value.exact and dtype.is_inexact else value.node
    held = current().computed(Typed(dtype, Strength.WEAK), node.per_element)
    return Value(cast(node, held), dtype, Strength.WEAK)


def _is_new(source: int, operands: Sequence[Any]) -> bool:
    return not any(isinstance(x, Value) and source in x.inputs for x in operands)


def derive(result: Any, operands: Sequence[Any]) -> Any:
    """An operation's result as a new array of its operands' shape, as its library would make it."""
    if not isinstance(result, Value):
        return tuple(derive(x, operands) for x in result) if type(result) is tuple else result
    inputs = result.inputs
    # An inlined kernel that has reduced its operands knows its result's shape better.
    is_reduced = bool(inputs) and min(inputs) < 0 and _is_new(min(inputs), operands)
    for x in operands:
        if x is result:
            result = x.duplicate()
        if isinstance(x, Value) and x.inputs is not inputs and not is_reduced:
            inputs = inputs | x.inputs if inputs else x.inputs
    if current().reading.no_grad:
        result = builtin("detach", result)
    result.inputs = inputs
    return result
