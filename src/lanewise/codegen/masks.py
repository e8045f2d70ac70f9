"""Vectors of truth values.

Without mask registers (AVX2, NEON) LLVM packs and unpacks a vector of `i1` whenever it crosses
from one block to another. There a mask is kept as a compare leaves it instead: integers with all
bits set or clear.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.codegen.builder import I1, I32, Function, Type, Val, integer


class Masks:
    def __init__(self, function: Function) -> None:
        self._f = function
        self._conditions: dict[tuple[str, str], Val] = {}

    def type(self, lanes: int, bits: int = 32) -> Type:
        """How a mask is held that came from comparing numbers of this size."""
        return integer(1 if lanes == 1 or self._f.target.mask_registers else bits, lanes)

    def merged(self, type: Type) -> Type:
        """How a mask of this type is held where paths merge, or from turn to turn of a loop.

        A GPU predicate would be assigned twice there. CUDA 13.0's assembler then takes what a
        branch says of one value for true of the other.
        """
        return I32.by(type.lanes) if self._f.target.is_gpu else type

    def hold(self, condition: Val, bits: int) -> Val:
        """The mask for the result of a compare."""
        mask = self._f.convert("sext", condition, self.type(condition.type.lanes, bits))
        self._conditions[mask.ref, self._f.block] = condition
        return mask

    def condition(self, mask: Val) -> Val:
        """A mask as `select` takes it."""
        if mask.type.bits == 1:
            return mask
        known = self._conditions.get((mask.ref, self._f.block))
        return known or self._f.compare("slt", mask, 0)

    def fit(self, mask: Val, type: Type) -> Val:
        """A mask, or one truth value for all lanes, in another of the types above."""
        if type.bits == 1:
            return self._f.splat(self.condition(mask), type.lanes)
        return self._f.splat(self._f.resize(mask, type.bits, signed=True), type.lanes)

    def align(self, masks: Sequence[Val], lanes: int) -> list[Val]:
        """Several masks in one type."""
        type = self.type(lanes, next((m.type.bits for m in masks if m.type.bits > 1), 32))
        return [self.fit(mask, type) for mask in masks]

    def any(self, mask: Val) -> Val:
        """Whether some lane is true."""
        f = self._f
        if mask.type == I1:
            return mask
        register = f.target.vector_bytes * 8 // (32 if mask.type.bits == 1 else mask.type.bits)
        pieces = f.split(mask, 1 if f.target.is_gpu else min(register, mask.type.lanes))
        merged = self.condition(reduce(partial(f.binary, "or"), pieces))
        if merged.type == I1:
            return merged
        return f.compare("ne", f.bitcast(merged, integer(merged.type.lanes)), 0)
