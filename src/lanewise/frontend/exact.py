"""The true values of Python's integers, which outgrow the int64 that a kernel holds them in.

Beside the int64 that wraps, a sum or product keeps `low + high * 2**64`. `low` wraps too, and the
float `high` is recovered by doing the same operation in float64. That is exact below 2**100, and as
good as float64 beyond. These nodes are used only where the integer meets a float or is compared.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lanewise.ir.dtypes import BOOL, FLOAT64, INT64, UINT64
from lanewise.ir.node import Node
from lanewise.ir.simplify import both, build, cast, const, either, negate, select

_WORD = 2.0**64
_MOST_EXACT_HIGH = 2.0**36
_NO_HIGH, _NO_LOW = const(0, FLOAT64), const(0, INT64)


class Exact(NamedTuple):
    """After a negative power `high` holds a fraction. It is NaN where the value is not known."""

    low: Node
    high: Node


def _op(name: str, *args: Node | float) -> Node:
    dtype = next(x.dtype for x in args if isinstance(x, Node))
    nodes = (x if isinstance(x, Node) else const(x, dtype) for x in args)
    return build(name, BOOL if name in ("lt", "le", "eq", "ne") else dtype, *nodes)


def of_number(number: int) -> Exact:
    high, rest = divmod(number + 2**63, 2**64)
    return Exact(const(rest - 2**63, INT64), const(high, FLOAT64))


def of_node(x: Node) -> Exact:
    """An integer of any dtype, or a float that is whole."""
    if x.dtype.kind == "f":
        x = cast(x, FLOAT64)
        high = _op("round", _op("mul", x, 1 / _WORD))
        rest = _op("sub", x, _op("mul", high, _WORD))
        tie = cast(_op("eq", rest, _WORD / 2), FLOAT64)
        return Exact(cast(_op("sub", rest, _op("mul", tie, _WORD)), INT64), _op("add", high, tie))
    low = cast(x, INT64)
    return Exact(low, cast(_op("lt", low, 0), FLOAT64) if x.dtype is UINT64 else _NO_HIGH)


def to_float(x: Exact) -> Node:
    low = cast(x.low, FLOAT64)
    return low if x.high is _NO_HIGH else _op("add", _op("mul", x.high, _WORD), low)


def choose(condition: Node, a: Exact, b: Exact) -> Exact:
    return Exact(select(condition, a.low, b.low), select(condition, a.high, b.high))


def overflows(x: Exact) -> Node:
    return _op("ne", x.high, 0)


def is_unknown(x: Exact) -> Node:
    return _op("ne", x.high, x.high)


def _carry(low: Node, estimate: Node) -> Node:
    """How many times 2**64 an int64 has lost, given an estimate of its true value."""
    return _op("round", _op("mul", _op("sub", estimate, cast(low, FLOAT64)), 1 / _WORD))


def _is_fraction(x: Exact) -> Node:
    return _op("lt", _op("floor", x.high), x.high)


def _settle(low: Node, estimate: Node, is_fraction: Node) -> Exact:
    rough = Exact(_NO_LOW, _op("mul", estimate, 1 / _WORD))
    return choose(is_fraction, rough, Exact(low, _carry(low, estimate)))


def _sum(name: str, a: Exact, b: Exact) -> Exact:
    low = _op(name, a.low, b.low)
    carry = _carry(low, _op(name, cast(a.low, FLOAT64), cast(b.low, FLOAT64)))
    return Exact(low, _op("add", _op(name, a.high, b.high), carry))


def _product(a: Exact, b: Exact) -> Exact:
    estimate = _op("mul", to_float(a), to_float(b))
    return _settle(_op("mul", a.low, b.low), estimate, either(_is_fraction(a), _is_fraction(b)))


def _power(a: Exact, b: Exact) -> Exact:
    low = _op("pow", a.low, b.low)
    if a.low is const(2, INT64) and a.high is _NO_HIGH:
        estimate = _op("exp2", to_float(b))
    else:
        estimate = _op("pow", to_float(a), to_float(b))
    is_fraction = either(_op("lt", to_float(b), 0), either(_is_fraction(a), overflows(b)))
    return _settle(low, estimate, is_fraction)


def _is_rough(x: Exact) -> Node:
    return either(_is_fraction(x), negate(_op("le", _op("abs", x.high), _MOST_EXACT_HIGH)))


def _divmod(a: Exact, b: Exact) -> tuple[Exact, Exact]:
    """Two rounds of long division bring the remainder to within one divisor of zero."""
    divisor, quotient, rest = to_float(b), of_number(0), a
    for _ in range(2):
        digit = of_node(_op("round", _op("div", to_float(rest), divisor)))
        quotient, rest = _sum("add", quotient, digit), _sum("sub", rest, _product(digit, b))
    over = _op("lt", _op("mul", to_float(rest), divisor), 0)
    quotient = choose(over, _sum("sub", quotient, of_number(1)), quotient)
    rest = choose(over, _sum("add", rest, b), rest)
    is_rough = either(_is_rough(a), _is_rough(b))
    rough = of_node(_op("floor", _op("div", to_float(a), divisor)))
    return choose(is_rough, rough, quotient), choose(is_rough, _UNKNOWN, rest)


def _division(name: str, a: Exact, b: Exact) -> Exact:
    is_large = both(either(overflows(a), overflows(b)), _op("ne", to_float(b), 0))
    is_large = either(is_large, _op("eq", b.low, -1))
    small = Exact(_op(name, a.low, b.low), _NO_HIGH)
    return choose(build("rare", BOOL, is_large), _divmod(a, b)[name == "remainder"], small)


def _bitwise(name: str, a: Exact, b: Exact) -> Exact:
    """In two's complement, the upper word of a value with a negative `low` is one less."""
    uppers = (_op("sub", cast(x.high, INT64), cast(_op("lt", x.low, 0), INT64)) for x in (a, b))
    low = _op(name, a.low, b.low)
    high = cast(_op("add", _op(name, *uppers), cast(_op("lt", low, 0), INT64)), FLOAT64)
    is_rough = either(_is_rough(a), _is_rough(b))
    for mask, other in ((a, b), (b, a)) if name == "bitwise_and" else ():
        is_one_word = _op("eq", mask.high, cast(_op("lt", mask.low, 0), FLOAT64))
        is_rough = both(is_rough, either(negate(is_one_word), is_unknown(other)))
    return Exact(low, select(is_rough, _UNKNOWN.high, high))


_UNKNOWN = Exact(_NO_LOW, const(math.nan, FLOAT64))


def apply(name: str, *operands: Exact) -> Exact:
    """The true result of one of Python's operators."""
    a, b = operands[0], operands[-1]
    if name in ("add", "sub"):
        return _sum(name, a, b)
    if name in ("neg", "bitwise_not"):
        return _sum("sub", of_number(0 if name == "neg" else -1), a)
    if name == "abs":
        return choose(_op("lt", to_float(a), 0), apply("neg", a), a)
    if name.endswith("shift"):
        unit = _op("bitwise_left_shift", 1, b.low)
        scale = of_number(2 ** min(max(b.low.attr, 0), 1024)) if b.low.op == "const" else None
        scale = scale or Exact(unit, _carry(unit, _op("exp2", to_float(b))))
        return _product(a, scale) if "left" in name else _division("floor_divide", a, scale)
    if name in ("floor_divide", "remainder"):
        return _division(name, a, b)
    return (
        _product(a, b) if name == "mul" else _power(a, b) if name == "pow" else _bitwise(name, a, b)
    )


def difference(a: Exact, b: Exact) -> Node:
    """A float that compares with 0 as the first integer does with the second."""
    is_same = both(_op("eq", a.low, b.low), _op("eq", a.high, b.high))
    return select(is_same, _NO_HIGH, to_float(_sum("sub", a, b)))


def greatest(x: Node, known: Mapping[Node, int], depth: int = 5) -> int:
    """A bound on the size of an integer, from a glance at how it was made."""
    if x in known:
        return known[x]
    if x.op == "const":
        return abs(int(x.attr)) if x.dtype.kind != "f" else 2**64
    limit = 2**64 if x.dtype.is_inexact else max(x.dtype.max, -x.dtype.min)
    if not depth or x.op not in BOUNDS or x.dtype.is_inexact:
        return max(map(abs, x.attr)) if x.op == "lookup" else limit
    if x.op == "bitwise_and":
        return min([limit, *(y.attr for y in x.args if y.op == "const" and y.attr >= 0)])
    return min(limit, BOUNDS[x.op]([greatest(y, known, depth - 1) for y in x.args]))


# From bounds on the operands' sizes, one on the result's.
BOUNDS: dict[str, Callable[[list[int]], int]] = {
    **dict.fromkeys(("cast", "neg", "abs", "select", "minimum", "maximum", "bitwise_and"), max),
    "add": sum,
    "sub": sum,
    "mul": math.prod,
    "floor_divide": lambda sizes: sizes[0],
    "remainder": lambda sizes: sizes[1],
    "bitwise_left_shift": lambda sizes: sizes[0] << min(sizes[1], 64),
}
