"""Links one self-contained ELF object into an image that runs at any page boundary.

Generated code calls no library and has no writable data, so linking is only laying its sections
out and filling in the distances between them. Doing that here lets a process whose kernels are
all in the disk cache run without loading LLVM.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial

from lanewise.tuples import NamedTuple

_SYMBOL_TABLE, _RELOCATIONS, _ZERO_FILLED = 2, 4, 8
_WRITABLE, _ALLOCATED = 1, 2
_UNDEFINED = 0
_X86_64, _AARCH64 = 62, 183
_PAGE_BITS = 12


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Symbol(NamedTuple):
    name: str
    section: int
    offset: int


def link(elf: bytes) -> tuple[bytes, dict[str, int]]:
    """The image, and the offset of each symbol in it."""
    architecture, table, count = struct.unpack_from("<18xH20xQ12xH", elf)
    sections = [
        _Section(*fields)
        for fields in struct.iter_unpack("<IIQQQQIIQQ", elf[table : table + 64 * count])
    ]
    symbols = _read_symbols(elf, sections)
    image, starts = _lay_out(elf, sections)
    for section in sections:
        if section.type == _RELOCATIONS and section.info in starts:
            for offset, kind, index, addend in struct.iter_unpack("<QIIq", _bytes(elf, section)):
                symbol = symbols[index]
                target = starts[symbol.section] + symbol.offset + addend
                _relocate(image, (architecture, kind), starts[section.info] + offset, target)
    offsets = {s.name: starts[s.section] + s.offset for s in symbols if s.section in starts}
    return bytes(image), offsets


def _bytes(elf: bytes, section: _Section) -> bytes:
    if section.type == _ZERO_FILLED:
        return bytes(section.size)
    return elf[section.offset : section.offset + section.size]


def _read_symbols(elf: bytes, sections: list[_Section]) -> list[_Symbol]:
    table = next(section for section in sections if section.type == _SYMBOL_TABLE)
    names = _bytes(elf, sections[table.link])
    symbols = [
        _Symbol(names[name : names.index(0, name)].decode(), section, offset)
        for name, section, offset in struct.iter_unpack("<I2xHQ8x", _bytes(elf, table))
    ]
    undefined = [symbol.name for symbol in symbols if symbol.name and symbol.section == _UNDEFINED]
    if undefined:
        raise RuntimeError(f"the generated code needs undefined symbols: {', '.join(undefined)}")
    return symbols


def _lay_out(elf: bytes, sections: list[_Section]) -> tuple[bytearray, dict[int, int]]:
    """The sections that belong in memory, end to end, and where each starts."""
    image = bytearray()
    starts = {}
    for index, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            if section.flags & _WRITABLE and section.size:
                raise RuntimeError("the generated code has writable data")
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[index] = len(image)
            image += _bytes(elf, section)
    return image, starts


def _relocate(image: bytearray, kind: tuple[int, int], place: int, target: int) -> None:
    if kind not in _PATCHES:
        raise RuntimeError(f"the generated code has a relocation of the unknown type {kind[1]}")
    (word,) = struct.unpack_from("<I", image, place)
    struct.pack_into("<I", image, place, _PATCHES[kind](word, place, target))


def _with_field(word: int, value: int, first_bit: int, bits: int) -> int:
    mask = ((1 << bits) - 1) << first_bit
    return word & ~mask | value << first_bit & mask


def _distance(word: int, place: int, target: int) -> int:
    return (target - place) & 0xFFFF_FFFF


def _branch(word: int, place: int, target: int) -> int:
    return _with_field(word, (target - place) >> 2, 0, 26)


def _page_distance(word: int, place: int, target: int) -> int:
    pages = (target >> _PAGE_BITS) - (place >> _PAGE_BITS)
    return _with_field(_with_field(word, pages, 29, 2), pages >> 2, 5, 19)


def _within_page(scale: int, word: int, place: int, target: int) -> int:
    return _with_field(word, target % (1 << _PAGE_BITS) // scale, 10, 12)


# Each takes the 32-bit word to patch, its own offset and its target's, and gives the new word.
_PATCHES: dict[tuple[int, int], Callable[[int, int, int], int]] = {
    (_X86_64, 2): _distance,  # PC32
    (_X86_64, 4): _distance,  # PLT32
    (_AARCH64, 261): _distance,  # PREL32
    (_AARCH64, 275): _page_distance,  # ADR_PREL_PG_HI21
    (_AARCH64, 277): partial(_within_page, 1),  # ADD_ABS_LO12_NC
    (_AARCH64, 278): partial(_within_page, 1),  # LDST8_ABS_LO12_NC
    (_AARCH64, 282): _branch,  # JUMP26
    (_AARCH64, 283): _branch,  # CALL26
    (_AARCH64, 284): partial(_within_page, 2),  # LDST16_ABS_LO12_NC
    (_AARCH64, 285): partial(_within_page, 4),  # LDST32_ABS_LO12_NC
    (_AARCH64, 286): partial(_within_page, 8),  # LDST64_ABS_LO12_NC
    (_AARCH64, 299): partial(_within_page, 16),  # LDST128_ABS_LO12_NC
}
