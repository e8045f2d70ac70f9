"""Where Python's operators and `math` would raise. Only a `try` that catches it makes it so."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from lanewise.frontend.conversion import NUMERIC, as_value, truth
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value, builtin
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import both, either, negate

_DIVISIONS = ("div", "floor_divide", "remainder")
_TO_INTEGERS = ("int", "round", "floor", "ceil", "trunc")
# Their infinite results are at poles. Those of the other functions are overflows.
_WITH_POLES = ("log", "log2", "log10", "log1p", "atanh")
_NEVER_RAISE = ("hypot", "degrees", "radians", "copysign", "nextafter", "fabs", "prod")


def _test(name: str, x: Any) -> Node:
    return truth(builtin(name, x))


def _all(name: str, operands: Sequence[Value]) -> Node:
    return reduce(both, (_test(name, x) for x in operands), TRUE)


def _raise(condition: Node, error: Exception) -> None:
    if current().catches(type(error)):
        current().fail(condition, error)


def check_operator(name: str, operands: Sequence[Value], result: Value) -> None:
    trace = current()
    if name not in (*_DIVISIONS, "pow") or not any(scope.catches for scope in trace.scopes):
        return
    if any(x.inputs for x in operands) and not trace.reading.as_elements:
        if trace.reading.as_arrays or any(x.is_array for x in operands):
            return
        trace.reading.assumed_elements = True
    a, b = operands
    if name != "pow":
        _raise(negate(truth(b)), ZeroDivisionError("division by zero"))
    elif b.dtype.kind != "c":
        _raise(both(negate(truth(a)), truth(b < 0)), ZeroDivisionError("0 to a negative power"))
        overflows = both(_test("isinf", result), _all("isfinite", operands))
        _raise(both(overflows, truth(a)), OverflowError("the power is out of range"))


def check_function(name: str, arguments: Sequence[Any], result: Any) -> None:
    """For a function of `math`, or Python's `int` or `round`."""
    if name in _NEVER_RAISE or not any(scope.catches for scope in current().scopes):
        return
    if not isinstance(result, NUMERIC) or not all(isinstance(x, NUMERIC) for x in arguments):
        return
    operands = [as_value(x) for x in arguments]
    if name in _TO_INTEGERS:
        for x in operands[:1] if len(operands) == 1 else ():
            _raise(_test("isnan", x), ValueError("cannot convert float NaN to integer"))
            _raise(_test("isinf", x), OverflowError("cannot convert float infinity to integer"))
        return
    given_nan = reduce(either, (_test("isnan", x) for x in operands), FALSE)
    infinite = both(_test("isinf", result), _all("isfinite", operands))
    pole = TRUE if name in _WITH_POLES else FALSE
    if name in ("pow", "gamma", "lgamma"):
        pole = truth(operands[0] == 0 if name == "pow" else operands[0] <= 0)
    outside = either(both(_test("isnan", result), negate(given_nan)), both(infinite, pole))
    _raise(outside, ValueError("math domain error"))
    _raise(both(infinite, negate(pole)), OverflowError("math range error"))
