"""Python's own functions of numbers, as they work inside a kernel."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from lanewise.frontend import exact
from lanewise.frontend.captured_views import as_plain
from lanewise.frontend.conversion import (
    NUMERIC,
    Maybe,
    Quantified,
    as_value,
    derive,
    is_weak_integer,
    truth,
    weaken,
)
from lanewise.frontend.domains import check_function
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import merge
from lanewise.frontend.objects.arrays import is_reduced
from lanewise.frontend.objects.integer_functions import extreme, round_to, rounded
from lanewise.frontend.objects.sequences import as_index, items
from lanewise.frontend.observation import ask, observe, special
from lanewise.frontend.operators import PYTHON, apply_builtin, operate, require_small, update
from lanewise.frontend.structure import holds_values
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import NO_INPUTS, Value, builtin
from lanewise.frontend.whole_arrays import refuse_array
from lanewise.ir.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import negate

# These give the same answer on every machine, so Python may work them out for constants.
EXACT: tuple[Callable[..., Any], ...] = (
    *(math.factorial, math.comb, math.perm, math.gcd, math.lcm, math.isqrt),
    *(math.ldexp, math.frexp, math.nextafter, math.ulp, float.fromhex, struct.pack, struct.unpack),
)


def _derived(name: str, *operands: Any) -> Any:
    return derive(builtin(name, *operands), operands)


def as_number(x: Any) -> Any:
    """A result of a function that takes only numbers, which shows the code to be for elements."""
    if isinstance(x, Value) and x.inputs:
        reading = current().reading
        reading.branched, reading.as_numbers = True, (*reading.as_numbers, x.node)
        x = x.duplicate()
        x.inputs = NO_INPUTS
    return x


def _or_own(
    name: str, function: Callable[..., Any], meaning: Callable[..., Any]
) -> Callable[..., Any]:
    """A function of numbers that gives way to an object's own special method."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        x = args[0] if args else 0
        is_number = isinstance(x, (*NUMERIC, Maybe, Quantified)) or holds_values(args)
        if special(x, name) or not is_number:
            if function in (abs, round):
                refuse_array(x)
            return ask(name, function, *args, *kwargs.values())
        return meaning(*args, **kwargs)

    return apply


def _abs(x: Any) -> Any:
    if isinstance(x, int | float):
        return abs(x)
    return derive(apply_builtin("abs", as_value(x)), [x])


def _extreme(name: str, *operands: Any, key: Any = None, **default: Any) -> Any:
    values = items(operands[0]) if len(operands) == 1 else operands
    if not values and default:
        return default["default"]
    if key or not all(isinstance(x, (*NUMERIC, Maybe)) for x in values):
        keyed = [(invoke(key, x) if key else x, x) for x in values]
        beats = partial(operate, "gt" if name == "maximum" else "lt")
        return reduce(lambda a, b: _either(beats(b[0], a[0]), b, a), keyed)[1]
    if all(type(x) is int for x in values):
        return max(values) if name == "maximum" else min(values)
    return reduce(lambda a, b: derive(extreme(name, a, b), (a, b)), values)


def _either(condition: Any, a: Any, b: Any) -> Any:
    return (a if condition else b) if isinstance(condition, bool) else merge(truth(condition), a, b)


def _round(x: Any, ndigits: Any = None) -> Any:
    is_pythons = isinstance(x, Value) and is_weak_integer(x)
    if ndigits is not None:
        digits = as_index(ndigits)
        if is_pythons and (x.exact or x.node.is_uniform):
            return derive(round_to(x, digits), [x])
        return _derived("round_exactly", x, digits)
    check_function("round", [x], x)
    return derive(rounded("round", x), [x]) if is_pythons else _derived("round", x)


def _real(x: Any, name: str) -> Value:
    value = as_value(x)
    if value.dtype.kind == "c":
        raise KernelError(f"{name}() does not take a complex number; take its .real or abs first")
    return value


def _float(x: Any = 0.0) -> Any:
    value, trace = _real(as_plain(x), "float"), current()
    if trace.rules.library == "PyTorch" and trace.reading.uses_arrays and is_reduced(value):
        value = _derived("detach", value)  # as `item` does
    return as_number(value if value.dtype.kind == "f" else weaken(value, FLOAT64))


def _int(x: Any = 0) -> Any:
    if isinstance(x, int) or (isinstance(x, float) and math.isfinite(x)):
        return int(x)
    value = rounded("trunc", as_number(_real(x, "int")))
    check_function("int", [value], value)
    if value.dtype is UINT64 or (is_weak_integer(value) and not value.node.per_element):
        return value
    whole = Value(weaken(value, INT64).node, INT64, Strength.WEAK, value.node.per_element)
    whole.exact = value.exact
    if value.dtype.kind == "f" and value.node.is_uniform:
        finite = _derived("where", _derived("isfinite", value), _derived("trunc", value), whole)
        whole.exact = exact.of_node(finite.node)
    return whole


def _bool(x: Any = False) -> Any:
    if isinstance(x, Quantified):
        return _not(_not(x))
    return Value(truth(x), BOOL, x.strength if isinstance(x, Value) else Strength.WEAK)


def _not(x: Any) -> Any:
    if isinstance(x, Quantified):
        choice = (*x.choice[:1], *map(_not, x.choice[1:]))
        return Quantified(not x.every, negate(x.condition), x.inputs, choice)
    return Value(negate(truth(x)), BOOL, x.strength if isinstance(x, Value) else Strength.WEAK)


def _complex(real: Any = 0.0, imag: Any = None) -> Any:
    if imag is None and as_value(real).dtype.kind == "c":
        return real if isinstance(real, Value) else weaken(real, COMPLEX128)
    parts = (as_value(real), as_value(0.0 if imag is None else imag))
    if any(x.dtype.kind == "c" for x in parts):
        return parts[0] + parts[1] * 1j
    return _derived("complex", *(x if x.dtype.is_inexact else weaken(x, FLOAT64) for x in parts))


def _fold(name: str, values: Any, start: Any) -> Any:
    return reduce(partial(operate, name), items(values), start)


def on_constants(function: Callable[..., Any], *args: Any) -> Any:
    if holds_values(args):
        raise KernelError(f"{function.__name__} takes only constants inside a kernel")
    if function in (math.factorial, math.comb, math.perm):
        n, *chosen = args = tuple(map(as_index, args))
        count = min(chosen[0], n) if chosen and chosen[0] is not None else n
        if isinstance(n, int):
            require_small(
                n.bit_length() * (min(count, n - count) if function is math.comb else count)
            )
    return observe(function, *args)


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return operate("pow", base, exp)
    require_small(max(x.bit_length() ** 1.5 for x in (base, exp, mod, 0) if isinstance(x, int)))
    return on_constants(pow, base, exp, mod)


def _divmod(a: Any, b: Any) -> Any:
    if method := special(a, "__divmod__"):
        return ask("__divmod__", method, a, b)
    return operate("floor_divide", a, b), operate("remainder", a, b)


FUNCTIONS: dict[object, Callable[..., Any]] = {
    abs: _or_own("__abs__", abs, _abs),
    operator.abs: _or_own("__abs__", abs, _abs),
    round: _or_own("__round__", round, _round),
    float: _or_own("__float__", float, _float),
    int: _or_own("__int__", int, _int),
    complex: _or_own("__complex__", complex, _complex),
    bool: _bool,
    operator.truth: _bool,
    operator.not_: _not,
    operator.index: as_index,
    min: partial(_extreme, "minimum"),
    max: partial(_extreme, "maximum"),
    pow: _pow,
    divmod: _divmod,
    sum: lambda values, start=0: _fold("add", values, start),
    math.prod: lambda values, start=1: _fold("mul", values, start),
    **{function: partial(operate, name) for name, function in PYTHON.items()},
    **{
        in_place: partial(update, name)
        for name, function in PYTHON.items()
        if (in_place := getattr(operator, f"i{function.__name__.rstrip('_')}", None))
    },
}
