"""The true values of Python's integers, which outgrow the int64 that a kernel holds them in.

Each operation is done twice: in an int64 that wraps, and in float64 with a bound on its error.
While that is below 2**62 the two fix the integer exactly. Beyond, they give its low bits and its
size. These nodes are used only where the integer meets a float or is compared.
"""

from __future__ import annotations

import math
from functools import reduce

from lanewise.ir.dtypes import BOOL, FLOAT64, INT64, UINT64
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.simplify import both, build, cast, const, either, negate, select
from lanewise.tuples import NamedTuple

_WORD = 2.0**64
_ROUNDING = 2.0**-52
# A size with a greater relative error than this is not given out.
_TOLERANCE = 2.0**-40
_EXACT_BITS = 101
_MOST_TERMS = 8
FLOAT_BITS = 1024
_ZERO, _NAN = const(0, FLOAT64), const(math.nan, FLOAT64)
_NO_BITS, _ALL_BITS = const(0, INT64), const(-1, INT64)


class Exact(NamedTuple):
    """What is known of one of Python's integers."""

    low: Node
    """The value modulo 2**64."""
    near: Node
    """The value as a float, or NaN if its size is not known."""
    error: Node = _ZERO
    """A bound on the error of `near`, apart from its own rounding."""
    lost: Node = _NO_BITS
    """The bits of `low` that are not known: all from some bit upwards."""
    is_float: Node = FALSE
    """Whether a negative power has made it a float, which `near` then is."""
    bits: int = FLOAT_BITS
    """Its size is at most 2 to this power, unless this is FLOAT_BITS or more."""
    terms: tuple[tuple[str, Exact], ...] = ()
    """If it is a short sum: what was added and subtracted, so that equal terms can cancel."""

    @property
    def nodes(self) -> tuple[Node, Node, Node, Node, Node]:
        return self[:5]


CERTAIN = Exact(_NO_BITS, _ZERO)
UNKNOWN = Exact(_NO_BITS, _NAN, _ZERO, _ALL_BITS, bits=0)


def _op(name: str, *args: Node | float) -> Node:
    dtype = next(x.dtype for x in args if isinstance(x, Node))
    nodes = (x if isinstance(x, Node) else const(x, dtype) for x in args)
    return build(name, BOOL if name in ("lt", "le", "eq", "ne") else dtype, *nodes)


def _size(x: Exact) -> Node:
    return _op("abs", x.near)


def _slack(x: Exact) -> Node:
    """A bound on the whole error of `near`."""
    return _op("add", x.error, _op("mul", _size(x), _ROUNDING))


def of_number(number: int) -> Exact:
    low = const((number + 2**63) % 2**64 - 2**63, INT64)
    return Exact(low, const(number, FLOAT64), bits=number.bit_length())


def of_node(x: Node) -> Exact:
    """An integer of any dtype, or a float that is whole."""
    if x.dtype.kind != "f":
        return Exact(cast(x, INT64), cast(x, FLOAT64), bits=64 if x.dtype is UINT64 else 63)
    x = _op("add", cast(x, FLOAT64), 0)
    rest = _op("sub", x, _op("mul", _op("round", _op("mul", x, 1 / _WORD)), _WORD))
    return Exact(cast(select(_op("eq", rest, _WORD / 2), _op("neg", rest), rest), INT64), x)


def of_rounded(x: Node) -> Exact:
    """An integer of which only the nearest float was kept."""
    return Exact(_NO_BITS, x, lost=_ALL_BITS)


def choose(condition: Node, a: Exact, b: Exact) -> Exact:
    low, near, error, lost, is_float = map(select, [condition] * 5, a.nodes, b.nodes)
    return Exact(low, near, error, lost, is_float, max(a.bits, b.bits))


def overflows(x: Exact) -> Node:
    """Whether it is anything but the int64 in `low`."""
    return either(_op("ne", x.near, cast(x.low, FLOAT64)), _op("ne", x.lost, 0))


def _carry(low: Node, estimate: Node) -> Node:
    """How many times 2**64 an int64 has lost, given an estimate of its true value."""
    return _op("round", _op("mul", _op("sub", estimate, cast(low, FLOAT64)), 1 / _WORD))


def _fixed(low: Node, estimate: Node) -> Exact:
    """The integer with this low word that is nearest to an estimate."""
    return Exact(low, _op("add", _op("mul", _carry(low, estimate), _WORD), cast(low, FLOAT64)))


def _settle(x: Exact) -> Exact:
    """Corrects an estimate by the low word, where it is close enough."""
    is_close = _op("eq", x.lost, 0)
    if x.bits > _EXACT_BITS:
        is_close = both(is_close, _op("lt", _slack(x), _WORD / 4))
    near = select(is_close, _fixed(x.low, x.near).near, x.near)
    return x._replace(near=near, error=select(either(is_close, x.is_float), _ZERO, x.error))


def _vouched(x: Exact, tolerance: float = _TOLERANCE) -> Exact:
    """Drops a size that cancellation has left too uncertain."""
    if x.error is _ZERO:
        return x
    return x._replace(
        near=select(_op("lt", _op("mul", _size(x), tolerance), x.error), _NAN, x.near)
    )


def _combine(name: str, a: Exact, b: Exact, error: Node, bits: int) -> Exact:
    low, near = _op(name, a.low, b.low), _op(name, a.near, b.near)
    lost = _op("bitwise_or", a.lost, b.lost)
    return _settle(Exact(low, near, error, lost, either(a.is_float, b.is_float), bits))


def _sum(name: str, a: Exact, b: Exact, tolerance: float = _TOLERANCE) -> Exact:
    bits = max(a.bits, b.bits) + 1
    terms, count = list(a.terms or [("add", a)]), len(a.terms or [a]) + len(b.terms or [b])
    for sign, x in b.terms or [("add", b)]:
        same, opposite = ("add", "sub") if sign == name else ("sub", "add")
        if (opposite, x) in terms:
            terms.remove((opposite, x))
        else:
            terms.append((same, x))
    are_whole = either(a.is_float, b.is_float) is FALSE
    if are_whole and len(terms) < count:
        return reduce(lambda total, x: _sum(x[0], total, x[1], tolerance), terms, of_number(0))
    total = _vouched(_combine(name, a, b, _op("add", _slack(a), _slack(b)), bits), tolerance)
    can_cancel = are_whole and bits > _EXACT_BITS and count <= _MOST_TERMS
    return total._replace(terms=tuple(terms)) if can_cancel else total


def _product(a: Exact, b: Exact) -> Exact:
    error = _op("add", _op("mul", _slack(a), _size(b)), _op("mul", _slack(b), _size(a)))
    return _combine("mul", a, b, error, a.bits + b.bits)


def _power(a: Exact, b: Exact) -> Exact:
    low = _op("pow", a.low, b.low)
    is_two = a.near is const(2, FLOAT64)
    near = _op("exp2", b.near) if is_two else _op("pow", a.near, b.near)
    is_float = either(_op("lt", b.near, 0), either(a.is_float, b.is_float))
    is_unit = both(_op("eq", _size(a), 1), negate(is_float))
    lost = select(either(is_float, both(overflows(b), negate(is_unit))), _ALL_BITS, a.lost)
    growth = _op("mul", b.near, _op("div", _slack(a), _op("maximum", _size(a), 1)))
    error = select(is_unit, _ZERO, _op("mul", _op("abs", near), growth))
    near = select(both(is_unit, _op("eq", b.lost, 0)), cast(low, FLOAT64), near)
    return _settle(Exact(low, near, error, lost, is_float))


def _is_rough(x: Exact) -> Node:
    is_inexact = either(_op("ne", x.lost, 0), _op("ne", x.error, 0))
    is_small = _op("le", _size(x), 2.0**_EXACT_BITS)
    return either(is_inexact, negate(is_small))


def _long_division(a: Exact, b: Exact) -> tuple[Exact, Exact]:
    """Two rounds bring the remainder to within one divisor of zero, and a third mends its sign."""
    quotient, rest = of_number(0), a
    for rounding in ("round", "round", None):
        if rounding:
            digit = of_node(_op(rounding, _op("div", rest.near, b.near)))
        else:
            digit = of_node(_op("neg", cast(_op("lt", _op("mul", rest.near, b.near), 0), INT64)))
        quotient = _fixed(
            _op("add", quotient.low, digit.low), _op("add", quotient.near, digit.near)
        )
        taken = _op("mul", digit.low, b.low), _op("mul", digit.near, b.near)
        rest = _fixed(_op("sub", rest.low, taken[0]), _op("sub", rest.near, taken[1]))
    return quotient, rest


def _is_power_of_two(x: Exact, most: float) -> Node:
    has_one_bit = _op("eq", _op("bitwise_and", x.low, _op("sub", x.low, 1)), 0)
    is_within = both(_op("le", 1, x.near), _op("le", x.near, most))
    is_low_word = _op("eq", x.near, cast(cast(x.low, UINT64), FLOAT64))
    has_one_bit = both(has_one_bit, either(is_low_word, _op("eq", x.low, 0)))
    return both(both(has_one_bit, _op("eq", x.lost, 0)), is_within)


def _rough_quotient(a: Exact, b: Exact) -> Exact:
    """It is exact if its floor is certain. A power of two leaves it some of the low bits."""
    ratio = _op("div", a.near, b.near)
    spread = _op("add", _slack(a), _op("mul", _slack(b), _op("abs", ratio)))
    error = _op("div", spread, _size(b))
    least, most = (_op("floor", _op(name, ratio, error)) for name in ("sub", "add"))
    emptied = _op("neg", of_node(_op("div", _WORD, b.near)).low)
    lost = _op("bitwise_or", _op("floor_divide", a.lost, b.low), emptied)
    lost = select(_is_power_of_two(b, _WORD / 4), lost, _ALL_BITS)
    near = select(_op("lt", error, math.inf), ratio, _NAN)
    rough = Exact(_op("floor_divide", a.low, b.low), near, _op("add", error, 1), lost)
    return choose(_op("eq", least, most), of_node(least), _vouched(rough))


def _division(name: str, a: Exact, b: Exact) -> Exact:
    is_remainder = name == "remainder"
    rough = _rough_quotient(a, b)
    if is_remainder:
        masked = _bitwise("bitwise_and", a, _sum("sub", b, of_number(1)))
        if _is_power_of_two(b, _WORD) is TRUE and a.is_float is FALSE:
            return masked._replace(bits=b.bits)
        rough = choose(_is_power_of_two(b, _WORD), masked, _sum("sub", a, _product(rough, b)))
    large = choose(either(_is_rough(a), _is_rough(b)), rough, _long_division(a, b)[is_remainder])
    of_floats = Exact(_NO_BITS, _op(name, a.near, b.near), _ZERO, _ALL_BITS, TRUE)
    large = choose(either(a.is_float, b.is_float), of_floats, large)
    is_large = both(either(overflows(a), overflows(b)), _op("ne", b.near, 0))
    is_large = build("rare", BOOL, either(is_large, _op("eq", b.low, -1)))
    result = choose(is_large, large, of_node(_op(name, a.low, b.low)))
    return result._replace(bits=(b if is_remainder else a).bits)


def _bitwise(name: str, a: Exact, b: Exact) -> Exact:
    low, lost = _op(name, a.low, b.low), _op("bitwise_or", a.lost, b.lost)
    # In two's complement, the upper word of a value with a negative `low` is one less.
    uppers = (
        _op("sub", cast(_carry(x.low, x.near), INT64), cast(_op("lt", x.low, 0), INT64))
        for x in (a, b)
    )
    upper, is_rough = _op(name, *uppers), either(_is_rough(a), _is_rough(b))
    if name == "bitwise_and":
        for mask in (a, b):
            is_one_word = _op("eq", cast(cast(mask.low, UINT64), FLOAT64), mask.near)
            is_one_word = both(is_one_word, negate(_is_rough(mask)))
            upper = select(is_one_word, _NO_BITS, upper)
            is_rough = both(is_rough, negate(is_one_word))
            lost = _op("bitwise_and", lost, _op("bitwise_or", mask.low, mask.lost))
        lost = _op("bitwise_or", lost, _op("neg", lost))
    carry = cast(_op("add", upper, cast(_op("lt", low, 0), INT64)), FLOAT64)
    near = _op("add", _op("mul", carry, _WORD), cast(low, FLOAT64))
    near = select(either(is_rough, _op("ne", lost, 0)), _NAN, near)
    return Exact(low, near, _ZERO, lost, bits=max(a.bits, b.bits) + 1)


def _shift(name: str, a: Exact, b: Exact) -> Exact:
    if b.low.op == "const":
        scale = of_number(2 ** min(max(b.low.attr, 0), FLOAT_BITS))
    else:
        unit = Exact(_op("bitwise_left_shift", 1, b.low), _op("exp2", b.near))
        scale = choose(_op("eq", b.lost, 0), _settle(unit), UNKNOWN)
    if "right" in name:
        return _division("floor_divide", a, scale)
    lost = _op("bitwise_or", _op("mul", a.lost, scale.low), scale.lost)
    return _product(a, scale)._replace(lost=lost)


def apply(name: str, *operands: Exact) -> Exact:
    """The true result of one of Python's operators."""
    a, b = operands[0], operands[-1]
    if name in ("add", "sub"):
        return _sum(name, a, b)
    if name == "neg":
        return a._replace(low=_op("neg", a.low), near=_op("sub", 0, a.near), terms=())
    if name == "bitwise_not":
        return _sum("sub", of_number(-1), a)
    if name == "abs":
        size = choose(_op("lt", a.near, 0), apply("neg", a), a)
        return size._replace(lost=select(_op("ne", a.near, a.near), _ALL_BITS, a.lost))
    if name.endswith("shift"):
        return _shift(name, a, b)
    if name in ("floor_divide", "remainder"):
        return _division(name, a, b)
    return (
        _product(a, b) if name == "mul" else _power(a, b) if name == "pow" else _bitwise(name, a, b)
    )


def rounded(name: str, x: Exact) -> Exact:
    """`floor`, `ceil`, `trunc` or `round`, which change only what a negative power has made."""
    return x if x.is_float is FALSE else choose(x.is_float, of_node(_op(name, x.near)), x)


def nonzero(x: Exact) -> Node:
    """A float that is 0 if the integer is. One low bit can settle that, whatever its size."""
    has_a_bit = _op("ne", _op("bitwise_and", x.low, _op("bitwise_not", x.lost)), 0)
    return select(has_a_bit, const(1, FLOAT64), x.near)


def difference(a: Exact, b: Exact) -> Exact:
    """`a - b`, of which only the sign is to be relied on."""
    return of_number(0) if a == b else _sum("sub", a, b, tolerance=0.5)
