"""Each kind of node in PyTorch's own operators, with lanewise's meaning at the edges of integers.

PyTorch has almost no arithmetic on unsigned integers above 8 bits. So a value of such a dtype is
held in int64: as itself, or for uint64 as its bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import special, where
from torch.nn import functional

from lanewise.arrays.torch_tensors import TORCH_DTYPES
from lanewise.ir.dtypes import BOOL, FLOAT32, INT64, UINT8, UINT64, DType, of_kind
from lanewise.ir.evaluate import convert
from lanewise.ir.node import Node
from lanewise.ops.reducers import REDUCERS

Translation = Callable[..., Any]
_LOW_WORD = 2**32 - 1
# ONNX has no translation of the operators `<<` and `>>`.
_left, _right = torch.bitwise_left_shift, torch.bitwise_right_shift


def _is_held(dtype: DType) -> bool:
    return dtype.kind == "u" and dtype is not UINT8


def held_dtype(dtype: DType) -> Any:
    return torch.int64 if _is_held(dtype) else TORCH_DTYPES[dtype]


def held_number(number: Any, dtype: DType) -> Any:
    return convert(number, INT64) if dtype is UINT64 else number


def _wrapped(x: Any, dtype: DType) -> Any:
    return x & dtype.max if _is_held(dtype) and dtype is not UINT64 else x


def _ordered(x: Any, dtype: DType) -> Any:
    """Maps uint64 to int64 and back, keeping the order."""
    return x ^ INT64.min if dtype is UINT64 else x


def _shifted_right(x: Any, count: Any) -> Any:
    """A logical right shift of int64 bits, by a count from 1 to 63."""
    return _right(_right(x, 1) & INT64.max, count - 1)


def cast(x: Any, source: DType, dtype: DType) -> Any:
    if source is dtype:
        return x
    if source.is_narrow:
        x, source = x.float(), FLOAT32
    if dtype is BOOL:
        return x != 0
    if source.kind == "c" and dtype.kind != "c":
        x, source = x.real, source.part
    if source.kind == "f" and dtype.is_integer:
        return _saturated(x, dtype)
    if source is UINT64 and dtype.is_inexact:
        halved = (_shifted_right(x, 1) | (x & 1)).to(TORCH_DTYPES[dtype.computed])
        x = where(x < 0, halved * 2, x.to(halved.dtype))
    if dtype.is_narrow and not dtype.format.has_infinity:
        x = x.float().clamp(-dtype.format.largest, dtype.format.largest)
    return _wrapped(x.to(held_dtype(dtype)), dtype)


def _saturated(x: Any, dtype: DType) -> Any:
    is_high = x >= float(dtype.max + 1)
    inside = where((x == x) & ~is_high, x.clamp(min=float(dtype.min)), 0)
    if dtype is UINT64:
        inside = where(inside >= 2.0**63, inside - 2.0**64, inside)
    return where(is_high, held_number(dtype.max, dtype), inside.to(held_dtype(dtype)))


def _bitcast(node: Node, x: Any) -> Any:
    source, dtype = node.args[0].dtype, node.dtype
    signed = of_kind("i", dtype.itemsize)
    bits = x.view(TORCH_DTYPES[signed]) if source.kind == "f" else cast(x, source, signed)
    return bits.view(TORCH_DTYPES[dtype]) if dtype.kind == "f" else cast(bits, signed, dtype)


def _shift_right(node: Node, x: Any, count: Any) -> Any:
    count = count & node.dtype.bits - 1
    if node.dtype is not UINT64:
        return _right(x, count)
    return where(count == 0, x, _shifted_right(x, count.clamp(min=1)))


def _quotient(node: Node, a: Any, b: Any) -> Any:
    b = where(b == 0, 1, b)
    if node.dtype.kind == "i":  # the processor traps on the least integer over -1
        return where(b == -1, -a, torch.floor_divide(a, where(b == -1, 1, b)))
    if node.dtype is not UINT64:
        return torch.floor_divide(a, b)
    nearly = where(b < 0, 0, torch.floor_divide(_shifted_right(a, 1), where(b < 0, 1, b)) * 2)
    return nearly + (_ordered(a - nearly * b, UINT64) >= _ordered(b, UINT64)).long()


def _multiply_high(node: Node, a: Any, b: Any) -> Any:
    if node.dtype is not UINT64:
        return _shifted_right(a.long() * b.long(), node.dtype.bits).to(a.dtype)
    (a0, a1), (b0, b1) = ((x & _LOW_WORD, _shifted_right(x, 32)) for x in (a, b))
    first = a1 * b0 + _shifted_right(a0 * b0, 32)
    second = a0 * b1 + (first & _LOW_WORD)
    return a1 * b1 + _shifted_right(first, 32) + _shifted_right(second, 32)


def _leading_zeros(node: Node, x: Any) -> Any:
    rest, length = x.long(), torch.zeros_like(x, dtype=torch.int64)
    for step in (32, 16, 8, 4, 2, 1):
        is_longer = rest >= 2**step
        rest, length = where(is_longer, _right(rest, step), rest), length + is_longer.long() * step
    return where(x < 0, 0, node.dtype.bits - length - rest).to(x.dtype)


def _fma(node: Node, a: Any, b: Any, c: Any) -> Any:
    """A fused multiply-add. The maths needs the exact product, which float64 gets from Dekker."""
    if node.dtype is FLOAT32:
        return (a.double() * b.double() + c.double()).float()

    def halves(x: Any) -> tuple[Any, Any]:
        scaled = x * float(2**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a1, a0), (b1, b0), product = halves(a), halves(b), a * b
    total = product + c
    from_c = total - product
    lost = (product - (total - from_c)) + (c - from_c)
    error = lost + (a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)
    return where(error.isfinite() & (error != 0), total + error, total)


def _copysign(a: Any, b: Any) -> Any:
    """This is written out because ONNX has no such operator."""
    return where((b < 0) | (b.reciprocal() < 0), -a.abs(), a.abs())


def _lookup(node: Node, index: Any) -> Any:
    entries = [held_number(x, node.dtype) for x in node.attr]
    table = torch.tensor(entries, dtype=held_dtype(node.dtype), device=index.device)
    last = len(entries) - 1
    if node.args[0].dtype is UINT64:
        index = where(index < 0, last, index)
    return entries_of(table, index.long().clamp(0, last))


def entries_of(table: Any, index: Any) -> Any:
    return table.index_select(0, index.reshape(-1)).reshape(index.shape)


def reduce(node: Node, terms: Any) -> Any:
    """Translates a `reduce` node. The reduced axes stay, with length 1."""
    reducer, axes, dtype = REDUCERS[node.attr[0]], node.attr[1], node.args[0].dtype
    if reducer.combiner == "add":
        total = (torch.mean if reducer.is_mean else torch.sum)(terms, axes, keepdim=True)
    elif reducer.combiner == "mul":
        total = terms
        for axis in axes:
            total = total.prod(axis, keepdim=True, dtype=terms.dtype)
    else:
        extreme = torch.amax if reducer.combiner == "maximum" else torch.amin
        total = _ordered(extreme(_ordered(terms, dtype), axes, keepdim=True), dtype)
    return cast(total, dtype, node.dtype)


def _wrapping(function: Translation) -> Translation:
    return lambda node, *args: _wrapped(function(*args), node.dtype)


def _comparing(function: Translation) -> Translation:
    return lambda node, *args: function(*[_ordered(x, node.args[0].dtype) for x in args])


def _choosing(function: Translation) -> Translation:
    return lambda node, *args: _ordered(_comparing(function)(node, *args), node.dtype)


def _plain(function: Translation) -> Translation:
    return lambda node, *args: function(*args)


def _named(names: str, module: Any = torch, form: Any = _plain) -> dict[str, Translation]:
    return {name: form(getattr(module, name)) for name in names.split()}


PRIMITIVES: dict[str, Translation] = {
    **_named("abs div sqrt floor ceil trunc round eq ne real imag complex"),
    **_named("bitwise_and bitwise_or bitwise_xor"),
    **_named("add sub mul neg bitwise_not", form=_wrapping),
    **_named("lt le", form=_comparing),
    **_named("maximum minimum", form=_choosing),
    "copysign": _plain(_copysign),
    "bounded_div": _plain(torch.div),
    "select": _plain(where),
    "rare": lambda node, x: x,
    "cast": lambda node, x: cast(x, node.args[0].dtype, node.dtype),
    "bitcast": _bitcast,
    "shift_left": lambda node, x, n: _wrapped(_left(x, n & node.dtype.bits - 1), node.dtype),
    "shift_right": _shift_right,
    "quotient": _quotient,
    "modulo": lambda node, a, b: a - _quotient(node, a, b) * where(b == 0, 1, b),
    "multiply_high": _multiply_high,
    "leading_zeros": _leading_zeros,
    "fma": _fma,
    "lookup": _lookup,
}
"""The translation of each primitive. It takes the node, and a tensor for each argument."""


def _sigmoid_slope(x: Any) -> Any:
    return x.sigmoid() * (-x).sigmoid()


def _rectifying(function: Translation) -> Translation:
    """Gives an activation its limits at infinity, such as a masked logit, where PyTorch has NaN."""
    return lambda node, x: where(x.isinf(), x.clamp(min=0), function(x))


def _hypot(a: Any, b: Any) -> Any:
    """This is written out because ONNX has no such operator."""
    large, small = torch.maximum(a.abs(), b.abs()), torch.minimum(a.abs(), b.abs())
    length = where(large == 0, large, large * (1 + (small / large).square()).sqrt())
    return where(a.isinf() | b.isinf(), math.inf, length)


def _softplus(x: Any) -> Any:
    return x.clamp(min=0) + (-x.abs()).exp().log1p()


FUNCTIONS: dict[str, Translation] = {
    **_named("abs sqrt rsqrt reciprocal pow fmod remainder"),
    **_named("exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 xlogy sigmoid logit"),
    **_named("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sinc"),
    **_named("erf erfc erfinv lgamma digamma floor_divide"),
    **_named("erfcx ndtri log_ndtr entr xlog1py gammainc gammaincc zeta", special),
    **_named("gelu mish silu", functional, _rectifying),
    "tanhshrink": _plain(functional.tanhshrink),
    "conj": _plain(torch.conj_physical),
    "trunc_divide": lambda node, a, b: torch.div(a, b, rounding_mode="trunc"),
    "ndtr": lambda node, x: 0.5 * torch.erfc(x * -math.sqrt(0.5)),
    "hypot": _plain(_hypot),
    "softplus": _plain(_softplus),
    "gelu_tanh": _rectifying(partial(functional.gelu, approximate="tanh")),
    "polygamma": lambda node, x: torch.polygamma(node.attr, x),
    "bell": lambda node, x: (-node.attr * x * x).exp(),
    "softplus_slope": _plain(torch.sigmoid),
    "sigmoid_slope": _plain(_sigmoid_slope),
    "tanh_slope": lambda node, x: x.cosh().reciprocal().square(),
}
"""The built-ins that PyTorch has for floats and complex numbers. Others are written out."""
