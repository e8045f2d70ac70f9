"""Decides which results of arithmetic on Python's integers need their true value kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from lanewise.frontend import exact
from lanewise.frontend.conversion import exact_of, is_weak_integer, known
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value, builtin
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64
from lanewise.ir.node import Node
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import build, cast, const

# A counter that starts small, and takes steps no larger than this, needs days to pass that size.
_LARGEST_STEP = 16
LARGEST_COUNT = 2**52

_GROW = frozenset(("add", "sub", "neg", "abs", "mul", "pow", "bitwise_left_shift"))
_KEEP_SIZE = frozenset(f"bitwise_{name}" for name in ("and", "or", "xor", "not", "right_shift")) | {
    "floor_divide",
    "remainder",
}


def are_python_integers(name: str, values: Sequence[Value]) -> bool:
    """Whether an operator on these values gives one of Python's integers."""
    if not any(map(is_weak_integer, values)):
        return False
    is_whole = all(x.strength is Strength.WEAK and not x.dtype.is_inexact for x in values)
    return is_whole and (name in _GROW or name in _KEEP_SIZE)


def _may_overflow(name: str, values: Sequence[Value]) -> bool:
    nodes = [x.node for x in values]
    if name == "bitwise_and" and any(_is_mask(x) for x in nodes):
        return any(x.exact and not _holds_low_word(x.node, x.exact) for x in values)
    if any(x.exact or x.node.dtype not in (INT64, BOOL) for x in values):
        return True
    if name in _KEEP_SIZE:
        # Only the least integer over -1 leaves int64.
        may_negate = nodes[-1].op != "const" or nodes[-1].attr == -1
        return name == "floor_divide" and may_negate and all(x.is_uniform for x in nodes)
    sizes = [greatest(x, current().reading.bounds) for x in nodes]
    if any(x.free for x in nodes):
        if name in ("add", "sub") and min(sizes) <= _LARGEST_STEP:
            return False
        # In a loop the `int` of an element wraps as an element does, unless it multiplies another.
        if any(x.wide for x in values) and (name != "mul" or any(x.op == "const" for x in nodes)):
            return False
    return name == "pow" or BOUNDS[name](sizes) > INT64.max


def counts(x: Node, counter: Node) -> bool:
    """Whether an integer is a counter after at most one small step."""
    if x.op == "select":
        return all(counts(side, counter) for side in x.args[1:])
    if x.op in ("add", "sub") and x.args[0] is counter and x.args[1].op == "const":
        return bool(abs(x.args[1].attr) <= _LARGEST_STEP)
    return x is counter


def _holds_low_word(x: Node, true: exact.Exact) -> bool:
    return true.low is x and true.lost is const(0, INT64)


def _is_mask(x: Node) -> bool:
    return bool(x.op == "const" and x.dtype is INT64 and x.attr >= 0)


def compute(name: str, values: Sequence[Value]) -> Value:
    """An operator on Python's integers: its wrapped result, and the true one if need be."""
    if not _may_overflow(name, values):
        return builtin(name, *values)
    true = exact.apply(name, *map(exact_of, values))
    is_huge = any(x.node.dtype not in (INT64, BOOL) for x in values)
    is_rough = any(x.node.dtype is FLOAT64 and not x.exact for x in values)
    if is_huge and true.near.is_uniform and not (is_rough and name in _KEEP_SIZE):
        # Like a constant beyond 64 bits, this is held in a float, which no integer can join.
        result = Value(true.near, INT64, Strength.WEAK)
    else:
        result = builtin(name, *values)
    result.exact = true
    if name == "mul" and not (true.near.is_uniform or is_huge or any(x.exact for x in values)):
        # Below 2**53 the factors are exact floats, so this one product is correctly rounded.
        factors = (cast(x.node, FLOAT64) for x in values)
        current().reading.rounded[true] = build("mul", FLOAT64, *factors)
    return result


def difference(name: str, a: Value, b: Value) -> Node | None:
    """For comparing integers that may have wrapped: a float with the sign of `a - b`."""
    if not (a.exact or b.exact) or a.dtype.is_inexact or b.dtype.is_inexact:
        return None
    gap = exact.difference(exact_of(a), exact_of(b))
    return known(exact.nonzero(gap) if name in ("eq", "ne") else gap.near, gap.bits)


def greatest(x: Node, known: Mapping[Node, int], depth: int = 5) -> int:
    """A bound on the size of an integer, from a glance at how it was made."""
    if x in known:
        return known[x]
    if x.op == "const":
        return abs(int(x.attr)) if x.dtype.kind != "f" else 2**64
    limit = 2**64 if x.dtype.is_inexact else max(x.dtype.max, -x.dtype.min)
    if not depth or x.op not in BOUNDS or x.dtype.is_inexact:
        return max(map(abs, x.attr)) if x.op == "lookup" else limit
    if x.dtype.kind == "u" and (x.op in ("sub", "neg") or x.args[0].dtype.kind == "i"):
        return limit  # A small negative number wraps round to a large one.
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
