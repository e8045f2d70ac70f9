"""Built-ins and functions of `math` whose operands are all Python's integers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from lanewise.frontend import exact, integers
from lanewise.frontend.conversion import as_value, choose, exact_of, is_weak_integer, truth
from lanewise.frontend.operators import PYTHON, apply_builtin, operate
from lanewise.frontend.value import Value, builtin
from lanewise.ir.dtypes import FLOAT64, INT64
from lanewise.ir.node import FALSE, Node
from lanewise.ir.simplify import build, either, select


def extreme(name: str, a: Any, b: Any) -> Value:
    values = as_value(a), as_value(b)
    if all(map(is_weak_integer, values)) and any(x.exact for x in values):
        return choose(truth(operate("gt" if name == "maximum" else "lt", b, a)), b, a)
    return builtin(name, *values)


def rounded(name: str, x: Value) -> Value:
    """An integer as it is, but for the fraction that a negative power gives."""
    if not x.exact or x.exact.is_float is FALSE:
        return x
    whole = x.duplicate()
    whole.exact = true = exact.rounded(name, x.exact)
    whole.node = select(x.exact.is_float, true.low if x.node.dtype is INT64 else true.near, x.node)
    return whole


def round_to(x: Value, digits: Any) -> Value:
    """Python's `round` of an integer, with a tie going to the even multiple."""
    if not isinstance(digits, int) or (x.exact and x.exact.is_float is not FALSE):
        return _unless_overflowed(builtin("round_exactly", x, digits), [x])
    if digits >= 0:
        return x
    step = operate("pow", 10, -digits)
    count = x // step
    return (count + (x % step * 2 + (count & 1) > step)) * step  # type: ignore[no-any-return]


def _lcm(a: Value, b: Value) -> Value:
    a, b = (apply_builtin("abs", x) for x in (a, b))
    divisor = _unless_overflowed(builtin("gcd", a, b), [a, b])
    return a // extreme("maximum", divisor, 1) * b


def _any_overflows(operands: Sequence[Value]) -> Node:
    return reduce(either, (exact.overflows(x.exact) for x in operands if x.exact), FALSE)


def _unless_overflowed(result: Value, operands: Sequence[Value]) -> Value:
    """A result that was worked out in int64 has no known value where an operand was beyond that."""
    beyond = _any_overflows(operands)
    if beyond is not FALSE and not result.exact:
        result.exact = exact.choose(beyond, exact.UNKNOWN, exact_of(result))
    return result


def _counted(name: str, result: Value, n: Value) -> exact.Exact:
    """The true value of a count, which stops at the end of int64 where it cannot raise."""
    beyond = exact.UNKNOWN
    if name == "factorial":
        table = (*(float(math.factorial(k)) for k in range(171)), math.inf)
        beyond = exact.of_rounded(build("lookup", FLOAT64, n.node, attr=table))
    has_stopped = truth(builtin("eq", Value(result.node, INT64), INT64.max))
    return exact.choose(has_stopped, beyond, exact_of(result))


# Each is keyed by its name and its number of operands.
_OF_ANY_LIBRARY: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, 1): partial(rounded, name) for name in ("floor", "ceil", "trunc", "round")},
    **{(name, 2): partial(extreme, "maximum") for name in ("maximum", "fmax", "clamp_min")},
    **{(name, 2): partial(extreme, "minimum") for name in ("minimum", "fmin", "clamp_max")},
    ("clamp", 3): lambda x, low, high: extreme("minimum", extreme("maximum", x, low), high),
}
# An array library's functions of these names wrap, even on Python's integers.
_GROWING: dict[tuple[str, int], Callable[..., Any]] = {
    ("square", 1): lambda x: x * x,
    ("fma", 3): lambda a, b, c: a * b + c,
    ("addcmul", 3): lambda x, a, b: x + a * b,
    ("rsub", 2): lambda a, b: b - a,
}


def apply(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], wraps: bool, result: Any
) -> Any:
    """Gives a function's result in int64 the true value, if it is one of Python's integers."""
    if not (isinstance(result, Value) and is_weak_integer(result)):
        return result
    given = (*args, *kwargs.values())
    values = [as_value(x) for x in given if isinstance(x, Value | int)]
    name = getattr(function, "name", None) or getattr(function, "__name__", "")
    if name == "where":
        return result
    if values and len(values) == len(args) and not kwargs and all(map(is_weak_integer, values)):
        key = name, len(values)
        if meaning := _OF_ANY_LIBRARY.get(key) or (not wraps and _GROWING.get(key)):
            return meaning(*values)
        if name == "lcm" and not wraps and len(values) > 1:
            return reduce(_lcm, values)
        if (name in PYTHON or name == "abs") and not wraps:
            return integers.compute(name, values)
        if name in ("factorial", "comb", "perm") and not result.node.is_uniform:
            true = _counted(name, result, values[0])
            result.exact = exact.choose(_any_overflows(values), exact.UNKNOWN, true)
    return _unless_overflowed(result, values)
