"""Divisors, roots, bits and combinations of integers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from lanewise.frontend.conversion import as_value, convert, truth
from lanewise.frontend.exact import overflows
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, INT64, UINT8, UINT64
from lanewise.ir.simplify import build, cast, const, select
from lanewise.ops.parameters import refuse
from lanewise.ops.record import Op, Typing, in_array_libraries, lw
from lanewise.ops.representation import python_integer

_PYTHON_RULE = (
    "Where Python would raise for an element, the result is 0, and beyond int64 it is `2**63 - 1`."
)


def _integer(name: str, x: Any) -> Value:
    """An argument of one of Python's functions, in 64 bits."""
    value = as_value(x)
    if value.dtype.is_inexact:
        raise TypeError(f"{name} takes integers, not {value.dtype}")
    if value.exact and value.node.dtype is not UINT64:
        too_large = OverflowError(f"in a kernel, an operand of {name} must fit in int64")
        refuse(Value(overflows(value.exact), BOOL), too_large)
    dtype = UINT64 if value.node.dtype is UINT64 else INT64
    return Value(convert(value, dtype), dtype)


def _count(op: Op, *operands: Any) -> Value:
    """The result of a body that takes uint64 and is defined for no negative number."""
    values = [_integer(op.name, x) for x in operands]
    negative = reduce(lw.logical_or, (x < 0 for x in values))
    refuse(negative, ValueError(f"{op.name} is not defined for negative values"))
    count = Value(build(op.name, UINT64, *(cast(x.node, UINT64) for x in values)), UINT64)
    refuse(count > INT64.max, OverflowError(f"the result of {op.name} does not fit in int64"))
    limited = select(truth(negative), const(0, UINT64), lw.minimum(count, INT64.max).node)
    return python_integer(Value(limited, UINT64))


def _counting(name: str, operands: str, body: str, doc: str, formula: Callable[..., Value]) -> Op:
    more: dict[str, Any] = {"formula": formula, "spellings": f"math.{name}"}
    return Op(
        name, operands, f"{doc} {_PYTHON_RULE}", "biu", bodies={"u": f"counting.{body}"}, **more
    )


def isqrt(n: Any, /) -> Value:
    return _count(ISQRT, n)


def factorial(n: Any, /) -> Value:
    return _count(FACTORIAL, n)


def comb(n: Any, k: Any, /) -> Value:
    return _count(COMB, n, k)


def perm(n: Any, k: Any = None, /) -> Value:
    return _count(PERM, n, n if k is None else k)


def bitwise_count(x: Any, /) -> Value:
    return lw.cast(
        BITWISE_COUNT.atom(lw.cast(x, UINT8) if as_value(x).dtype.kind == "b" else x), UINT8
    )


def _python_fold(op: Op, start: int, *integers: Any) -> Value:
    """`math.gcd` or `math.lcm`, of any number of integers."""
    nodes = [_integer(op.name, x).node for x in integers or (start,)]
    # Both take the sizes of their operands, so either 64-bit dtype gives the same bits.
    sizes = [cast(lw.abs(Value(x, x.dtype)).node, UINT64) for x in nodes]
    return python_integer(Value(reduce(partial(build, op.name, UINT64), sizes), UINT64))


def _divisor(name: str, doc: str) -> Op:
    spellings = in_array_libraries(name)
    return Op(
        name, "a b", doc, "iu", Typing.COUNTING, {"iu": f"counting.{name}"}, spellings=spellings
    )


GCD = _divisor("gcd", "The greatest common divisor of the sizes; 0 for two zeros.")
LCM = _divisor("lcm", "The least common multiple of the sizes; 0 if either is 0. It wraps.")
ISQRT = _counting("isqrt", "n", "integer_root", "The whole part of the square root.", isqrt)
FACTORIAL = _counting("factorial", "n", "factorial", "`n!`.", factorial)
COMB = _counting("comb", "n k", "combinations", "The ways to choose `k` of `n`.", comb)
PERM = _counting("perm", "n k", "permutations", "The ways to line up `k` of `n`.", perm)
BITWISE_COUNT = Op(
    "bitwise_count",
    "x",
    "The number of ones in the absolute value, as uint8.",
    "biu",
    bodies={"iu": "counting.bit_count"},
    formula=bitwise_count,
    spellings="numpy.bitwise_count",
)

RECORDS = (GCD, LCM)
SPELLED = (ISQRT, FACTORIAL, COMB, PERM, BITWISE_COUNT)

ADAPTED: dict[str, Callable[..., Any]] = {
    "math.gcd": partial(_python_fold, GCD, 0),
    "math.lcm": partial(_python_fold, LCM, 1),
}
