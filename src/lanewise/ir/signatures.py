"""Checks that a node is well formed. Only graphs that were read from a file need this."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.ir.dtypes import BOOL, FLOAT64, INT64, UINT32, UINT64
from lanewise.ir.evaluate import convert
from lanewise.ir.node import Node, slots

Signature = Callable[[Node], bool]

# A draw has up to 128 bits, and a `draw` node gives 32 of them.
_DRAW_PARTS = range(4)


def _takes(x: Node, count: int, dtype: object = None) -> bool:
    """Whether a node has this many arguments, all of one dtype that arithmetic is done in."""
    if len(x.args) != count:
        return False
    dtype = x.args[0].dtype if dtype is None else dtype
    return all(arg.dtype is dtype and not arg.dtype.is_narrow for arg in x.args)


def _closed(count: int) -> Signature:
    """The signature of an op whose `count` arguments have the dtype of its result."""
    return lambda x: _takes(x, count, x.dtype)


def _holds(x: Node, number: object) -> bool:
    """Whether a number is a value of a node's dtype, as constants hold it."""
    return isinstance(number, int | float | complex) and repr(convert(number, x.dtype)) == repr(
        number
    )


def _are_axes(axes: object) -> bool:
    return type(axes) is tuple and len(axes) > 0 and all(type(axis) is int for axis in axes)


def _select(x: Node) -> bool:
    return [arg.dtype for arg in x.args] == [BOOL, x.dtype, x.dtype]


def _bitcast(x: Node) -> bool:
    (source,) = (arg.dtype for arg in x.args)
    return source.bits == x.dtype.bits and {source.kind, x.dtype.kind} <= set("iuf")


def _lookup(x: Node) -> bool:
    is_table = type(x.attr) is tuple and len(x.attr) > 0 and x.dtype.kind != "c"
    return is_table and _takes(x, 1) and all(_holds(x, entry) for entry in x.attr)


def _part(x: Node) -> bool:
    return _takes(x, 1) and x.args[0].dtype.parts == (x.dtype, x.dtype)


def _loop(x: Node) -> bool:
    leaves = [leaf for leaf, _, _ in slots(x)]
    tokens = {leaf.attr for leaf in leaves if leaf.op == "carried"}
    return (
        len(x.args) == 3 * len(tokens)
        and x.dtype is leaves[0].dtype is BOOL
        and all(a.dtype is b.dtype is c.dtype and not b.free & tokens for a, b, c in slots(x))
    )


def _result(x: Node) -> bool:
    (loop,) = x.args
    is_slot = loop.op == "loop" and type(x.attr) is int and 0 <= x.attr < len(loop.args) // 3
    return is_slot and loop.args[x.attr].dtype is x.dtype


_GROUPS: dict[str, Signature] = {
    "neg abs sqrt floor ceil trunc round bitwise_not leading_zeros rare": _closed(1),
    "add sub mul div bounded_div maximum minimum copysign quotient modulo multiply_high": _closed(
        2
    ),
    "bitwise_and bitwise_or bitwise_xor shift_left shift_right": _closed(2),
    "fma": _closed(3),
    "eq ne lt le": lambda x: x.dtype is BOOL and _takes(x, 2),
    "select": _select,
    "cast": lambda x: len(x.args) == 1,
    "bitcast": _bitcast,
    "real imag": _part,
    "complex": lambda x: x.dtype.kind == "c" and _takes(x, 2, x.dtype.part),
    "loop": _loop,
    "read": lambda x: [arg.dtype for arg in x.args] == [UINT64, INT64] and x.dtype.kind in "iuf",
}
_WITHOUT_ATTR = {name: each for names, each in _GROUPS.items() for name in names.split()}
_WITH_ATTR: dict[str, Signature] = {
    "const": lambda x: not x.args and _holds(x, x.attr),
    "carried": lambda x: not x.args,
    "count": lambda x: not x.args and x.dtype is FLOAT64 and _are_axes(x.attr),
    "reduce": lambda x: _takes(x, 1) and not x.free and len(x.attr) == 2 and _are_axes(x.attr[1]),
    "result": _result,
    "lookup": _lookup,
    "position": lambda x: not x.args and x.dtype is INT64 and type(x.attr) in (int, type(None)),
    "draw": lambda x: (
        _takes(x, 3, INT64) and x.dtype is UINT32 and type(x.attr) is int and x.attr in _DRAW_PARTS
    ),
}


def is_well_formed(x: Node) -> bool:
    """Whether a node that is not a built-in's has the arguments, dtype and attr that it should."""
    signature = _WITH_ATTR.get(x.op) or (_WITHOUT_ATTR.get(x.op) if x.attr is None else None)
    try:
        return signature is not None and signature(x)
    except (IndexError, ValueError):  # too few arguments, or too many
        return False
