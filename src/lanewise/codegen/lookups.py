"""Reads from tables, a different entry in each lane."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import GLOBAL_PTR, I32, I64, PTR, Function, Type, Val, constant
from lanewise.codegen.casts import register_type
from lanewise.ir.evaluate import to_bits
from lanewise.ir.node import Node
from lanewise.ir.program import Program

# A table that fills no more than this many x86 registers is read by permuting them.
_MOST_REGISTERS = 4


def lookup(f: Function, node: Node, index: Val) -> Val:
    """An entry of a constant table."""
    dtype, lanes = node.dtype, index.type.lanes
    entries = [to_bits(entry, dtype) for entry in node.attr]
    index = _clamp(f, node.args[0], index, len(entries) - 1)
    native = f.target.native_lanes
    words = dtype.itemsize // 4
    if (
        f.target.family == "x86"
        and lanes > 1
        and 0 < len(entries) * words <= native * _MOST_REGISTERS
    ):
        columns = [_permute(f, [e >> 32 * i for e in entries], index) for i in range(words)]
        if words == 2:
            order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
            columns = [f.shuffle(columns[0], columns[1], order)]
        return f.bitcast(columns[0], register_type(dtype, lanes))
    raw = Type(f"i{dtype.bits}")
    table = f.module.table([constant(raw, entry) for entry in entries])
    return f.bitcast(_load_each(f, table, index, raw), register_type(dtype, lanes))


def gather(f: Function, node: Node, address: Val, index: Val) -> Val:
    """An entry of a table in the device's memory."""
    table = f.convert("inttoptr", address, GLOBAL_PTR if f.target.is_gpu else PTR)
    return _load_each(f, table, index, register_type(node.dtype, 1))


def addresses(f: Function, program: Program, pointers: Sequence[Val]) -> list[Val]:
    """The addresses of a program's tables, which `emit_elements` takes after the uniforms."""
    return [f.convert("ptrtoint", pointers[operand], I64) for operand in program.tables]


def read(f: Function, node: Node, address: Val, offset: Val) -> Val:
    """A number at a byte offset in a table. Only on a GPU is it sure to be aligned."""
    address = f.extract(address, 0)  # a rare branch is given a copy for each lane
    table = f.convert("inttoptr", address, GLOBAL_PTR if f.target.is_gpu else PTR)
    type, align = register_type(node.dtype, 1), node.dtype.itemsize if f.target.is_gpu else 1
    places = [f.offset(table, lane) for lane in f.split(offset, 1)]
    return f.pack([f.load(type, place, align, invariant=True) for place in places])


def _clamp(f: Function, source: Node, index: Val, last: int) -> Val:
    masked = source.op == "bitwise_and" and any(
        arg.op == "const" and 0 <= arg.attr <= last for arg in source.args
    )
    if not masked:
        if source.dtype.kind == "i":
            index = f.overloaded("smax", index, constant(index.type, 0))
        index = f.overloaded("umin", index, constant(index.type, min(last, source.dtype.max)))
    return f.resize(index, 32)


def _load_each(f: Function, table: Val, index: Val, type: Type) -> Val:
    places = [f.offset(table, f.resize(lane, 64), type) for lane in f.split(index, 1)]
    return f.pack([f.load(type, place, type.bits // 8, invariant=True) for place in places])


def _permute(f: Function, words: Sequence[int], index: Val) -> Val:
    """Four-byte entries, from registers of eight or sixteen."""
    lanes = index.type.lanes
    size = 16 if f.target.native_lanes == 16 and (lanes >= 16 or len(words) > 8) else 8
    name = "x86.avx512.permvar.si.512" if size == 16 else "x86.avx2.permd"
    if lanes < size:
        index = f.shuffle(index, None, [lane % lanes for lane in range(size)])
    found = None
    for start in range(0, len(words), size):
        row = [*words[start : start + size], *[0] * size][:size]
        register = Val(f"<{', '.join(str(constant(I32, word)) for word in row)}>", I32.by(size))
        picked = f.join([f.intrinsic(name, x.type, register, x) for x in f.split(index, size)])
        found = f.select(f.compare("sgt", index, start - 1), picked, found) if found else picked
    assert found
    return f.split(found, lanes)[0]
