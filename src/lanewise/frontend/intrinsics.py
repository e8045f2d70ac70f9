"""The exact operations that our own maths is written with, beside Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, choose, common, convert_all, truth
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value, builtin
from lanewise.ir.dtypes import BOOL, DType, of_kind
from lanewise.ir.evaluate import convert
from lanewise.ir.simplify import build

Operand = Value | complex


def _builtin(name: str) -> Callable[..., Value]:
    return native(lambda *operands: builtin(name, *operands))


def _primitive(name: str) -> Callable[..., Value]:
    def apply(*operands: Operand) -> Value:
        values = [as_value(x) for x in operands]
        typed = common(values)
        nodes = convert_all(values, typed)
        return Value(build(name, nodes[0].dtype, *nodes), *typed)

    return native(apply)


fma = _builtin("fma")
sqrt = _builtin("sqrt")
maximum = _builtin("maximum")
minimum = _builtin("minimum")
copysign = _builtin("copysign")
floor = _builtin("floor")
ceil = _builtin("ceil")
trunc = _builtin("trunc")
rint = _builtin("round")
isnan = _builtin("isnan")
isinf = _builtin("isinf")
isfinite = _builtin("isfinite")
signbit = _builtin("signbit")
make_complex = _builtin("complex")

# See ir/primitives.py for what these mean.
bounded_div = _primitive("bounded_div")
shift_left = _primitive("shift_left")
shift_right = _primitive("shift_right")
quotient = _primitive("quotient")
modulo = _primitive("modulo")
multiply_high = _primitive("multiply_high")
leading_zeros = _primitive("leading_zeros")


@native
def where(condition: Operand, a: Operand, b: Operand) -> Value:
    return choose(truth(condition), a, b)


@native
def cast(x: Operand, dtype: DType) -> Value:
    return cast_value(x, dtype)


@native
def reinterpret(x: Value, dtype: DType) -> Value:
    """The same bits, read as another dtype of the same size."""
    assert x.node.dtype.itemsize == dtype.itemsize, (x, dtype)
    return Value(build("bitcast", dtype, x.node), dtype)


@native
def to_bits(x: Value) -> Value:
    """A float's encoding, as a signed integer."""
    return reinterpret(x, of_kind("i", x.node.dtype.itemsize))


@native
def from_bits(bits: Value) -> Value:
    """The float that an integer encodes."""
    return reinterpret(bits, of_kind("f", bits.node.dtype.itemsize))


@native
def lookup(table: Sequence[Any], index: Operand, dtype: DType) -> Value:
    """An entry of a table of constants. The index is clamped."""
    entries = tuple(convert(entry, dtype) for entry in table)
    return Value(build("lookup", dtype, as_value(index).node, attr=entries), dtype)


@native
def rare(condition: Operand) -> Value:
    """Marks a condition as seldom true, so that its branch is kept off the usual path."""
    return Value(build("rare", BOOL, truth(condition)), BOOL)


@native
def is_constant(x: Value) -> Value:
    """Whether an integer operand of a body is a constant in the kernel that uses the body."""
    return Value(build("is_constant", BOOL, x.node), BOOL)


@native
def is_uniform(x: Value) -> bool:
    """Whether an integer is the same for all elements, so that work on it alone is done once."""
    return x.node.is_uniform
