"""A kernel's one argument, as the host packs it and as a thread reads it.

An *entry* is 8-byte words: the pointers, the uniforms, and then the grid's values, each of the size
of an index. A batched kernel takes the first block of each entry, and then many entries.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.codegen.builder import GLOBAL_PTR, I32, I64, Val, constant, integer, raw_type
from lanewise.codegen.gpu.thread import Thread
from lanewise.ir.dtypes import DType
from lanewise.layout.walk import ceil_div, next_power_of_two

# What every driver accepts, and what those from CUDA 12.1 do.
USUAL_ARGUMENT_BYTES = 4096
MOST_ARGUMENT_BYTES = 32760

NO_MEMORY = Val("null", GLOBAL_PTR)
"""The pointer of a position, each of whose elements is its own address."""


class Argument(NamedTuple):
    pointer_count: int
    uniform_count: int
    value_count: int
    index_bits: int
    batched: bool = False

    @property
    def entry_bytes(self) -> int:
        value_words = ceil_div(self.value_count * self.index_bits, 64)
        return 8 * (self.pointer_count + self.uniform_count + value_words)

    @property
    def batching(self) -> tuple[int, int]:
        """The most entries of one launch, and the room for their first blocks; or two zeros."""
        if not self.batched:
            return 0, 0
        starts = max(next_power_of_two(USUAL_ARGUMENT_BYTES // (self.entry_bytes + 4)), 2)
        capacity = (USUAL_ARGUMENT_BYTES - 4 * starts) // self.entry_bytes
        return max(min(capacity, starts), 1), starts

    @property
    def size(self) -> int:
        capacity, starts = self.batching
        return 4 * starts + max(capacity, 1) * self.entry_bytes

    def pack(self, words: Sequence[int], values: Sequence[int]) -> bytes:
        """An entry. The launcher adds each call's pointers and uniforms to `words`."""
        mask, code = (1 << self.index_bits) - 1, "I" if self.index_bits == 32 else "Q"
        form = f"<{self.pointer_count + self.uniform_count}Q{self.value_count}{code}"
        entry = struct.pack(form, *words, *[value & mask for value in values])
        return entry.ljust(self.entry_bytes, b"\0")


class Reader:
    """Reads the thread's entry. `block` counts from the entry's first, and is an index."""

    def __init__(self, thread: Thread, argument: Argument, positions: range = range(0)) -> None:
        self._function = function = thread.function
        self._argument = argument
        self.index_type = integer(argument.index_bits)
        self._entry, block = thread.argument, thread.block
        if argument.batched:
            self._entry, block = _find_entry(thread, argument)
        self.block = function.resize(block, argument.index_bits)
        self.thread = function.resize(thread.index, argument.index_bits)
        self.pointers = [
            function.convert("inttoptr", self._word(word), GLOBAL_PTR)
            for word in range(argument.pointer_count)
        ]
        self.pointers[positions.start : positions.start] = [NO_MEMORY] * len(positions)
        self._next_value = 8 * (argument.pointer_count + argument.uniform_count)

    def _word(self, word: int) -> Val:
        return self._function.load(I64, self._function.offset(self._entry, 8 * word), 8)

    def uniforms(self, dtypes: Sequence[DType], first: int = 0) -> list[Val]:
        start = self._argument.pointer_count + first
        return [
            self._function.load(raw_type(dtype), self._function.offset(self._entry, 8 * word), 8)
            for word, dtype in enumerate(dtypes, start)
        ]

    def value(self) -> Val:
        """The next of the grid's values."""
        size = self._argument.index_bits // 8
        pointer = self._function.offset(self._entry, self._next_value)
        self._next_value += size
        assert self._next_value <= self._argument.entry_bytes
        return self._function.load(self.index_type, pointer, size)


def _find_entry(thread: Thread, argument: Argument) -> tuple[Val, Val]:
    """Bisects the first blocks. Returns the entry's address, and the block's number within it."""
    function = thread.function
    starts = argument.batching[1]
    entry = first = constant(I32, 0)
    for level in reversed(range(starts.bit_length() - 1)):
        probe = function.binary("add", entry, 1 << level)
        start = function.load(I32, function.offset(thread.argument, probe, I32), 4)
        reached = function.compare("ule", start, thread.block)
        entry = function.select(reached, probe, entry)
        first = function.select(reached, start, first)
    offset = function.binary("mul", entry, argument.entry_bytes)
    address = function.offset(function.offset(thread.argument, 4 * starts), offset)
    return address, function.binary("sub", thread.block, first)
