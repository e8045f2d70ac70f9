"""Conversions between number types, with one answer on every device."""

from __future__ import annotations

from lanewise.codegen.builder import F32, F64, I32, Function, Type, Val, constant, integer
from lanewise.codegen.float8 import narrow_to_float8, widen_float8
from lanewise.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType

_BFLOAT16_NAN = 0x7FC0_0000
_FIRST_GPU_WITH_BFLOAT16 = 80


def register_type(dtype: DType, lanes: int) -> Type:
    """How a number is held. Narrow floats stay as their bits."""
    if dtype is FLOAT32 or dtype is FLOAT64:
        return (F32 if dtype is FLOAT32 else F64).by(lanes)
    return integer(dtype.bits, lanes)


def cast(f: Function, x: Val, source: DType, target: DType) -> Val:
    if source.is_narrow:
        x, source = (widen_float8 if source.bits == 8 else _widen_half)(f, x, source), FLOAT32
    if target.is_narrow:
        single = _round_to_odd(f, x) if source is FLOAT64 else cast(f, x, source, FLOAT32)
        return (narrow_to_float8 if target.bits == 8 else _narrow_to_half)(f, single, target)
    type = register_type(target, x.type.lanes)
    if source.kind == "f" and target.kind == "f":
        return f.convert("fpext" if target is FLOAT64 else "fptrunc", x, type)
    if source.kind == "f":
        return _saturate(f, x, target)
    if target.kind == "f":
        return f.convert("sitofp" if source.kind == "i" else "uitofp", x, type)
    return f.resize(x, target.bits, signed=source.kind == "i")


def _widen_half(f: Function, x: Val, dtype: DType) -> Val:
    lanes = x.type.lanes
    if dtype is FLOAT16:
        return f.convert("fpext", f.bitcast(x, Type("half", lanes)), F32.by(lanes))
    if f.target.is_gpu and lanes > 1:
        # Two share a register there, and each comes out with one shift or one mask.
        pairs = f.bitcast(x, I32.by(lanes // 2))
        even, odd = f.binary("shl", pairs, 16), f.binary("and", pairs, 0xFFFF_0000)
        order = [lane // 2 + lane % 2 * (lanes // 2) for lane in range(lanes)]
        return f.bitcast(f.shuffle(even, odd, order), F32.by(lanes))
    return f.bitcast(f.binary("shl", f.resize(x, 32), 16), F32.by(lanes))


def _narrow_to_half(f: Function, x: Val, dtype: DType) -> Val:
    lanes = x.type.lanes
    if dtype is FLOAT16 or f.target.capability >= _FIRST_GPU_WITH_BFLOAT16:
        half = Type("bfloat" if dtype is BFLOAT16 else "half", lanes)
        return f.bitcast(f.convert("fptrunc", x, half), integer(16, lanes))
    # The x86 instruction for this flushes subnormals, so ties go to even by a carry instead.
    bits = f.bitcast(x, I32.by(lanes))
    is_odd = f.binary("and", f.binary("lshr", bits, 16), 1)
    rounded = f.binary("add", f.binary("add", bits, 0x7FFF), is_odd)
    kept = f.select(f.compare("ord", x, x), rounded, _BFLOAT16_NAN)
    return f.resize(f.binary("lshr", kept, 16), 16)


def _round_to_odd(f: Function, x: Val) -> Val:
    """float64 to float32, with a last bit that says whether anything was lost.

    Rounding that to a narrow float is then the same as rounding the float64 value once.
    """
    lanes = x.type.lanes
    nearest = f.convert("fptrunc", x, F32.by(lanes))
    back = f.convert("fpext", nearest, x.type)
    too_far = f.compare("ogt", f.overloaded("fabs", back), f.overloaded("fabs", x))
    truncated = f.binary("sub", f.bitcast(nearest, I32.by(lanes)), f.resize(too_far, 32))
    inexact = f.resize(f.compare("one", back, x), 32)
    return f.bitcast(f.binary("or", truncated, inexact), F32.by(lanes))


def _saturate(f: Function, x: Val, dtype: DType) -> Val:
    """Float to integer: toward zero, clamped to the range, and 0 for NaN."""
    raised = f.select(f.compare("olt", x, dtype.min), constant(x.type, dtype.min), x)
    fits = f.compare("olt", raised, dtype.max + 1)
    opcode = "fptoui" if dtype.kind == "u" and dtype.bits >= 32 else "fptosi"
    whole = f.convert(opcode, f.select(fits, raised, 0), integer(max(dtype.bits, 32), x.type.lanes))
    too_large = f.compare("oge", x, dtype.max + 1)
    return f.resize(f.select(too_large, constant(whole.type, dtype.max), whole), dtype.bits)
