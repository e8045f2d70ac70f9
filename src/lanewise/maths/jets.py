"""Arithmetic on jets: numbers that carry their derivatives along up to two directions.

A jet is a tuple. (value,) has no derivative, (value, d) has one, and (value, d₁, d₂, d₁₂) has two
and the mixed second derivative: the bits of an entry's position name its directions. A bare
number is a constant. So one series or continued fraction gives a function and its derivatives.

These run while the kernel is traced, and leave out each term that is known to be 0.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from lanewise.frontend import intrinsics
from lanewise.frontend.trace import native
from lanewise.frontend.value import Value

Jet = tuple[Any, ...]
Operand = Jet | Value | float


def _is_zero(entry: Any) -> bool:
    return not isinstance(entry, Value) and entry == 0


def _aligned(operands: Iterable[Operand]) -> list[Jet]:
    jets = [x if isinstance(x, tuple) else (x,) for x in operands]
    return [x + (0.0,) * (max(map(len, jets)) - len(x)) for x in jets]


def _dot(pairs: Iterable[tuple[Any, Any]], total: Any = 0.0) -> Any:
    for a, b in pairs:
        if not (_is_zero(a) or _is_zero(b)):
            total = a * b if _is_zero(total) else intrinsics.fma(a, b, total)
    return total


@native
def variable(value: Value, *slopes: Value | float) -> Jet:
    """A quantity that is linear along each direction."""
    return (value, *slopes, 0.0) if len(slopes) == 2 else (value, *slopes)


@native
def widened(x: Operand, model: Jet) -> Jet:
    """The same number with as many entries as the model, as a loop's variable must have."""
    return _aligned([x, model])[0]


@native
def add(*operands: Operand) -> Jet:
    columns = (
        [x for x in column if not _is_zero(x)] for column in zip(*_aligned(operands), strict=True)
    )
    return tuple(sum(column[1:], column[0]) if column else 0.0 for column in columns)


@native
def fma(a: Operand, b: Operand, c: Operand) -> Jet:
    """a·b + c, by Leibniz's rule."""
    a, b, c = _aligned([a, b, c])
    return tuple(
        _dot(((a[part], b[whole - part]) for part in range(4) if part & whole == part), c[whole])
        for whole in range(len(c))
    )


@native
def multiply(first: Operand, *others: Operand) -> Jet:
    return reduce(lambda a, b: fma(a, b, 0.0), others, _aligned([first])[0])


@native
def exp(log: Jet, value: Value) -> Jet:
    """e^log, given its value. The logarithm's own value is not read."""
    slopes = [*log[1:3], *(_dot([(log[1], log[2])], mixed) for mixed in log[3:])]
    return (value, *(_dot([(value, slope)]) for slope in slopes))


@native
def reciprocal(x: Jet) -> Jet:
    value = 1.0 / x[0]
    relative = multiply(x, -value)
    slopes = [*relative[1:3], *(_dot([(2 * relative[1], relative[2])], d) for d in relative[3:])]
    return (value, *(_dot([(value, slope)]) for slope in slopes))


@native
def changes(term: Jet, total: Jet, tolerance: float) -> Value:
    """Whether any entry of a term still matters to the total. A NaN does not."""
    pairs = zip(term, total, strict=True)
    tests = [abs(a) > tolerance * abs(b) for a, b in pairs if not _is_zero(a)]
    any_test: Value = reduce(lambda a, b: a | b, tests)
    return any_test
