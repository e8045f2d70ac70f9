"""Conversions between float32 and the floats of one byte, from their formats alone."""

from __future__ import annotations

from lanewise.codegen.builder import F32, I32, Function, Type, Val, constant, integer
from lanewise.ir.dtypes import FLOAT8_E4M3FN, FLOAT8_E5M2, FLOAT16, FLOAT32, DType
from lanewise.ir.evaluate import to_bits

# The formats that GPUs convert two at a time, by their names in PTX.
_IN_PTX = {FLOAT8_E4M3FN: "e4m3x2", FLOAT8_E5M2: "e5m2x2"}
_FIRST_GPU_WITH_FLOAT8 = 89
_I16 = integer(16)


def _has_instruction(f: Function, dtype: DType) -> bool:
    return f.target.capability >= _FIRST_GPU_WITH_FLOAT8 and dtype in _IN_PTX


def widen_float8(f: Function, x: Val, dtype: DType) -> Val:
    """Goes through float16, whose subnormals line up with these once the exponent is padded."""
    form, half, lanes = dtype.format, FLOAT16.format, x.type.lanes
    code, scale = f.resize(x, 16), 1
    if _has_instruction(f, dtype):
        text = f'asm "cvt.rn.f16x2.{_IN_PTX[dtype]} $0, $1;", "=r,h"'
        pairs = f.split(f.bitcast(x, _I16.by(lanes // 2)), 1) if lanes > 1 else [code]
        halves = f.bitcast(f.pack([f.call(text, I32, [y]) for y in pairs]), _I16.by(max(lanes, 2)))
        bits = halves if lanes > 1 else f.extract(halves, 0)
    elif form.exponent_bits == half.exponent_bits and form.has_infinity:
        bits = f.binary("shl", code, 8)
    else:
        size, scale = f.binary("and", code, form.nan_code), 2 ** (half.bias - form.bias)
        moved = f.binary("shl", size, half.fraction_bits - form.fraction_bits)
        is_special = f.compare("sgt", size, form.overflow_code - form.has_infinity)
        moved = f.select(is_special, f.binary("or", moved, half.overflow_code), moved)
        bits = f.binary("or", moved, f.binary("shl", f.binary("and", code, 0x80), 8))
    wide = f.convert("fpext", f.bitcast(bits, Type("half", lanes)), F32.by(lanes))
    return wide if scale == 1 else f.binary("fmul", wide, scale)


def narrow_to_float8(f: Function, x: Val, dtype: DType) -> Val:
    """Rounds to nearest, with ties to even."""
    if _has_instruction(f, dtype):
        return _narrow_on_gpu(f, x, dtype)
    form, single, words = dtype.format, FLOAT32.format, I32.by(x.type.lanes)
    bits = f.bitcast(x, words)
    size = f.binary("and", bits, single.nan_code)
    # A normal result loses the low bits of the fraction, after a carry that rounds it.
    dropped = single.fraction_bits - form.fraction_bits
    rebias = form.bias - single.bias << single.fraction_bits
    is_odd = f.binary("and", f.binary("lshr", size, dropped), 1)
    carried = f.binary("add", f.binary("add", size, rebias + (1 << dropped - 1) - 1), is_odd)
    largest = constant(words, form.overflow_code)
    normal = f.overloaded("smin", f.binary("ashr", carried, dropped), largest)
    # A subnormal one is rounded by adding a number whose last place is the least subnormal.
    addend = form.least / single.epsilon
    total = f.bitcast(f.binary("fadd", f.bitcast(size, x.type), addend), words)
    subnormal = f.binary("sub", total, to_bits(addend, FLOAT32))
    code = f.select(f.compare("slt", size, to_bits(form.least_normal, FLOAT32)), subnormal, normal)
    code = f.select(f.compare("sle", size, single.overflow_code), code, form.nan_code)
    return f.resize(f.binary("or", code, f.binary("and", f.binary("lshr", bits, 24), 0x80)), 8)


def _narrow_on_gpu(f: Function, x: Val, dtype: DType) -> Val:
    """The instruction always saturates. In a format with infinities, theirs is the next code."""
    form, lanes = dtype.format, f.split(x, 1)
    overflow = form.largest + 2.0**form.bias * form.epsilon / 2
    text = f'asm "cvt.rn.satfinite.{_IN_PTX[dtype]}.f32 $0, $2, $1;", "=h,f,f"'
    pairs = []
    for start in range(0, len(lanes), 2):
        members = lanes[start : start + 2]
        pair = f.call(text, _I16, [members[0], members[-1]])
        for byte, lane in enumerate(members if form.has_infinity else ()):
            overflows = f.compare("oge", f.overloaded("fabs", lane), overflow)
            pair = f.select(overflows, f.binary("add", pair, 1 << 8 * byte), pair)
        pairs.append(pair)
    return f.bitcast(f.pack(pairs), integer(8, len(lanes))) if lanes[1:] else f.resize(pairs[0], 8)
