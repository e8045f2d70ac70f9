"""Python's operators, where they differ from the built-ins that they stand for."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any

from lanewise.frontend import integers
from lanewise.frontend.captured_views import can_postpone
from lanewise.frontend.captures import admit
from lanewise.frontend.conversion import (
    NUMBER,
    NUMERIC,
    Maybe,
    Quantified,
    as_value,
    cast_value,
    derive,
    is_weak_integer,
    present,
    unwrap,
    weaken,
)
from lanewise.frontend.domains import check_operator
from lanewise.frontend.errors import KernelError, final, instead_of
from lanewise.frontend.flow import Choice, merge, over_choices
from lanewise.frontend.mutation import changing_an_operand, make_stale, reshape, sharers, write
from lanewise.frontend.observation import ask, observe, special
from lanewise.frontend.short_arrays import ShortArray, as_operands, as_short
from lanewise.frontend.structure import holds_values, own, parts
from lanewise.frontend.trace import MOST_STEPS, current, invoke
from lanewise.frontend.value import Value, builtin
from lanewise.frontend.whole_arrays import Postponed, refuse_array
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64
from lanewise.ir.evaluate import round_ratio
from lanewise.ir.node import TRUE
from lanewise.ir.promotion import can_cast_same_kind
from lanewise.ir.simplify import const

MOST_MULTIPLICATIONS = 16
# A floating power of constants is exact up to this exponent; beyond it the built-in works it out.
_MOST_FOLDED_EXPONENT = 4096
# Constants are exact integers up to this size. Beyond it they could take Python for ever.
MOST_CONSTANT_BITS = 1 << 20

PYTHON: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
    "bitwise_not": operator.invert,
    "neg": operator.neg,
    "pos": operator.pos,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
# Python makes integers of two bools in all other operators. A product of bools stays a mask.
_KEEP_BOOLS = frozenset(
    (*MIRRORED, "mul", "div", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
)
_EXACT_TYPES = frozenset((Value, *NUMBER))


def operate(name: str, *operands: Any) -> Any:
    """Applies the operator that stands for a built-in."""
    if not _EXACT_TYPES.issuperset(map(type, operands)):
        if Choice in map(type, operands):
            return over_choices(partial(operate, name), *operands)
        operands = tuple(map(as_short, operands))
        if ShortArray in map(type, operands):
            return _on_short_arrays(name, as_operands(operands))
        if Quantified in map(type, operands):
            return operate(name, *[x.reduced() if type(x) is Quantified else x for x in operands])
        if can_postpone(operands):
            return Postponed(partial(operate, name), operands)
        if (answer := _by_own_method(name, operands)) is not NotImplemented:
            return answer
        if not _are(NUMERIC, operands):
            return _on_objects(name, operands)
    if Value not in map(type, operands):
        folded = _on_constants(name, operands)
        if folded is not None:
            return folded
    values = [as_value(x) for x in operands]
    if (
        name not in _KEEP_BOOLS
        and all(x.dtype is BOOL for x in values)
        and not _joins_masks(name, values)
    ):
        values = [weaken(x, INT64) for x in values]
    if name == "pow":
        result = _power(values[0], unwrap(values[1]))
    else:
        result = values[0] if name == "pos" else apply_builtin(name, *values)
    if len(current().scopes) > 1:
        check_operator(name, values, result)
    return unwrap(derive(result, operands))


def _on_short_arrays(name: str, operands: Sequence[Any]) -> Any:
    if ShortArray not in map(type, operands):
        return operate(name, *operands)
    # The built-in adds bools as arrays do, where the operator would count them.
    return ShortArray.apply(
        current().resolver.builtin(name) if name == "add" else PYTHON[name], *operands
    )


def _joins_masks(name: str, values: list[Value]) -> bool:
    """Whether `+` of bools is the logical or that it is for arrays."""
    reading = current().reading
    if name != "add" or reading.as_elements or not any(x.inputs for x in values):
        return False
    reading.assumed_elements = True
    return reading.as_arrays and reading.uses_methods


def apply_builtin(name: str, *values: Value) -> Value:
    """A built-in, but with Python's arithmetic where all its operands are Python's integers."""
    if integers.are_python_integers(name, values):
        return integers.compute(name, values)
    return builtin(name, *values)


def update(name: str, old: Any, other: Any) -> Any:
    """What `old += other` and its like give. A list or an array is changed in place."""
    if isinstance(old, ShortArray):
        return old.updated(operate(name, old, other))
    if not isinstance(old, Value):
        refuse_array(old)
        method = special(old, f"__i{_stem(name)}__")
        if method and (answer := invoke(method, old, other)) is not NotImplemented:
            return answer
        if not isinstance(old, list | set | dict):
            return operate(name, old, other)
        return _update_container(name, old, other)
    new, reading = operate(name, old, other), current().reading
    if not (old.is_array or old.inputs) or reading.as_elements or not isinstance(new, Value):
        return new
    if old.is_array and any(x.is_argument for x in sharers(old)):
        raise changing_an_operand(sharers(old))
    if not (old.is_array or (reading.as_arrays and not reading.branched)):
        reading.assumed_elements = True
        return new
    if not can_cast_same_kind(new.dtype, old.dtype):
        return new
    if new.strength and not old.strength:
        # An array of Python numbers, as `np.where` may give, takes a dtype now.
        current().journal += [
            partial(setattr, old, x, getattr(old, x)) for x in ("dtype", "strength")
        ]
        old.dtype, old.strength = current().settled(old.dtype), new.strength
    if any(x.is_argument for x in sharers(old)) and all(x is TRUE for x in current().path):
        # The caller's array is left as it is, so no other name for it may be read again.
        new = derive(cast_value(new, old.dtype), [new]) if new.dtype is not old.dtype else new
        for x in sharers(old):
            make_stale(x)
        return new
    return write(old, new, to_argument=True)


def _update_container(name: str, old: Any, other: Any) -> Any:
    is_list = type(old) is list
    joined = operate(name, old, invoke(list, other) if is_list and name == "add" else other)
    reshape(old, old.clear)
    (old.extend if is_list else old.update)(joined)
    return old


def _on_constants(name: str, operands: tuple[Any, ...]) -> Any:
    """Python's own answer, where it has one that is the same on every machine."""
    first, last = operands[0], operands[-1]
    if name == "bitwise_not" and isinstance(first, bool):
        return not first
    is_whole = isinstance(first, int) and isinstance(last, int) and (name != "pow" or last >= 0)
    if name == "pow" and not is_whole and abs(last) > _MOST_FOLDED_EXPONENT:
        return None
    if isinstance(first, int) and isinstance(last, int):
        _check_size(name, first, last)
    try:
        if name != "pow" or is_whole:
            return PYTHON[name](*operands)
        if isinstance(first, complex) or not isinstance(last, int) or first == 0:
            return None
        top, bottom = (part ** abs(last) for part in first.as_integer_ratio())
        if last < 0:
            top, bottom = (bottom, top) if top > 0 else (-bottom, -top)
        return round_ratio(top, bottom, FLOAT64)
    except (ArithmeticError, ValueError, TypeError):
        return None


def _check_size(name: str, first: int, last: int) -> None:
    """Repeated products double their length each time, and Python would go on for hours."""
    bits = first.bit_length()
    if name == "pow":
        bits = bits * abs(last) if bits > 1 else bits
    else:
        bits += last if name == "bitwise_left_shift" and first else last.bit_length()
    require_small(bits)


def require_small(bits: float) -> None:
    """Refuses a huge integer constant, and counts the work on a large one."""
    if bits > MOST_CONSTANT_BITS:
        raise KernelError(
            f"an integer constant grows beyond {MOST_CONSTANT_BITS:,} bits; "
            'for arithmetic that wraps, start from lw.cast(n, "int64")'
        )
    current().step(int(bits / 8192) ** 2)


def _are(kind: type | tuple[type, ...], operands: tuple[Any, ...]) -> bool:
    return all(isinstance(x, kind) for x in operands)


def _on_objects(name: str, operands: tuple[Any, ...]) -> Any:
    """An operator on strings, tuples, dtypes and their like."""
    if any(isinstance(x, Maybe) for x in operands):
        if name in ("eq", "ne"):
            x, other = operands if isinstance(operands[0], Maybe) else operands[::-1]
            return merge(x.is_none, operate(name, None, other), operate(name, x.value, other))
        return operate(name, *map(present, operands))
    for x in operands:
        refuse_array(x)
    first, last = operands[0], operands[-1]
    if name in ("eq", "ne") and any(_are(kind, operands) for kind in (tuple, list)):
        left, right = (invoke(list, x) if (found := parts(x)) is None else found for x in operands)
        equal: Any = len(left) == len(right)
        for a, b in zip(left, right, strict=True) if equal else ():
            found_equal = a is b or invoke(bool, operate("eq", admit(a), admit(b)))
            equal = operate("bitwise_and", equal, found_equal)
        return equal if name == "eq" else operate("bitwise_not", equal)
    if name == "remainder" and isinstance(first, str):
        _charge(len(first))
    if name == "remainder" and isinstance(first, str) and holds_values(last):
        # A message is formatted when its check fails, and the numbers are known.
        entries = last if isinstance(last, tuple) else (last,)
        known = [x.node.attr if isinstance(x, Value) else x for x in entries]
        is_known = all(x.node.op == "const" for x in entries if isinstance(x, Value))
        return observe(operator.mod, first, tuple(known)) if is_known else f"{first} % {entries}"
    if name in ("add", "mul") and any(isinstance(x, tuple | list | str | bytes) for x in operands):
        _check_length(name, operands)
    symbolic = any(isinstance(x, Value) for x in operands)
    if symbolic and name in ("eq", "ne") and not any(isinstance(x, Number) for x in operands):
        return name == "ne"
    kinds = " and ".join("number" if isinstance(x, NUMERIC) else type(x).__name__ for x in operands)
    message = f"`{name}` does not work on {kinds}"
    if symbolic:
        raise (
            instead_of(TypeError(message), message)
            if first is None or last is None
            else KernelError(message)
        )
    try:
        answer = observe(PYTHON[name], *operands)
    except TypeError as error:
        raise instead_of(error, message) from None
    return own(answer.copy()) if type(answer) in (list, dict, set) else admit(answer)


def _check_length(name: str, operands: tuple[Any, ...]) -> None:
    """Doubling a sequence, or repeating it, could use up all memory."""
    sizes = [x if isinstance(x, int) else operator.length_hint(x, 1) for x in operands]
    _charge(PYTHON[name](*sizes))


def require_short_text(text: str) -> str:
    _charge(len(text))
    return text


def _charge(length: int) -> None:
    if length > MOST_STEPS:
        raise final(KernelError(f"a tuple, list or string grows beyond {MOST_STEPS:,} entries"))
    current().step(max(length, 0) // 256)


def _stem(name: str) -> str:
    return PYTHON[name].__name__.rstrip("_")


def _by_own_method(name: str, operands: tuple[Any, ...]) -> Any:
    """The answer of an object's own operator, in the order in which Python tries them."""
    stem, first, last = _stem(name), operands[0], operands[-1]
    reflected, compares = MIRRORED.get(stem, f"r{stem}"), stem in MIRRORED
    ways = [(stem, operands), (reflected, operands[::-1])]
    if type(last) is type(first):
        del ways[1 + compares :]
    elif isinstance(last, type(first)) and (
        compares or special(last, f"__{reflected}__") is not special(first, f"__{reflected}__")
    ):
        ways.reverse()  # A subclass goes first, but in arithmetic only with a method of its own.
    for side, ordered in ways:
        if isinstance(ordered[0], Enum) and isinstance(ordered[-1], Value):
            method = special(ordered[0], f"__{side}__")
            if method and method.__module__ == "enum":
                continue  # Beside a number a flag is its integer.
        if method := special(ordered[0], f"__{side}__"):
            refuse_array(ordered[0])
            if (answer := ask(f"__{side}__", method, *ordered)) is not NotImplemented:
                return admit(answer)
        elif side == "ne" and special(ordered[0], "__eq__") and not isinstance(ordered[0], tuple):
            return invoke(operator.not_, operate("eq", *operands))
    return NotImplemented


def _power(x: Value, exponent: Any) -> Any:
    if type(exponent) is float and exponent == 0.5:
        return builtin("sqrt", x if x.dtype.is_inexact else x * 1.0)
    literal = type(exponent) is int and abs(exponent) <= MOST_MULTIPLICATIONS
    # Between Python integers, a power that is written as negative is a float, as in `2**-k`.
    negative = exponent < 0 if isinstance(exponent, int) else as_value(exponent).node.op == "neg"
    if negative and is_weak_integer(x) and is_weak_integer(as_value(exponent)):
        x = weaken(x, FLOAT64)
    if not literal or x.dtype is BOOL or (exponent < 0 and not x.dtype.is_inexact):
        return apply_builtin("pow", x, as_value(exponent))
    power = (
        x if exponent else Value(const(1, INT64 if is_weak_integer(x) else x.node.dtype), *x.typed)
    )
    for _ in range(abs(exponent) - 1):
        power = apply_builtin("mul", power, x)
    return power if exponent >= 0 else builtin("div", 1, power)
