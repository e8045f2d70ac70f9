"""Rewrites PTX that NVIDIA's assembler is known to get wrong."""

from __future__ import annotations

import re

from lanewise.codegen.gpu.predicates import spare_predicates

_LOGIC = re.compile(r"\t(and|or)\.pred\s+(%p\d+), (%p\d+), (%p\d+);")
_NARROW = re.compile(r"\t(neg|abs|min|max)\.([su])16\s+(%rs\d+), ([^;]+);")
_MAGNITUDE = re.compile(r"\tabs\.(f32|s32|s64)\s+(%\w+), ([^;]+);")


def avoid_errata(ptx: str) -> str:
    """PTX of the same meaning, without the patterns that CUDA 13.0 miscompiles."""
    ptx = _MAGNITUDE.sub(_magnitude_by_bits, _NARROW.sub(_widened, ptx))
    return "\n}".join(spare_predicates(_without_twin_logic(each)) for each in ptx.split("\n}"))


def _magnitude_by_bits(found: re.Match[str]) -> str:
    """The assembler folds `abs(x) >= 0` to true, even for NaN and for the least integer."""
    type, result, x = found.groups()
    if type == "f32":
        return f"\tand.b32 {result}, {x}, 0x7FFFFFFF;"
    bits = int(type[1:])
    return (
        f"\t{{ .reg .b{bits} sign, flipped; shr.{type} sign, {x}, {bits - 1}; "
        f"xor.b{bits} flipped, {x}, sign; sub.{type} {result}, flipped, sign; }}"
    )


def _widened(found: re.Match[str]) -> str:
    """The instruction in 32 bits.

    In 16 bits, the assembler lets `neg` and `abs` of -32768 reach a comparison as +32768, and it
    joins `min` or `max` with a comparison of the result into an instruction that answers wrongly.
    """
    op, sign, result, operands = found.groups()
    wide = {f"wide{at}": x for at, x in enumerate(operands.split(", "))}
    names = ", ".join(wide)
    widening = " ".join(f"cvt.{sign}32.{sign}16 {name}, {x};" for name, x in wide.items())
    return (
        f"\t{{ .reg .b32 {names}; {widening} {op}.{sign}32 wide0, {names}; "
        f"cvt.u16.u32 {result}, wide0; }}"
    )


def _without_twin_logic(function: str) -> str:
    """Respells each `or` of two predicates that stands beside their `and`.

    The assembler joins those two into one instruction with two results. If it then finds no use
    for the first, it gives the `and` in place of the `or`.
    """
    conjoined = {frozenset(pair) for op, _, *pair in _LOGIC.findall(function) if op == "and"}

    def respelled(found: re.Match[str]) -> str:
        op, result, a, b = found.groups()
        if op == "and" or frozenset((a, b)) not in conjoined:
            return found[0]
        return (
            f"\t{{ .reg .pred one, both; xor.pred one, {a}, {b}; and.pred both, {a}, {b}; "
            f"xor.pred {result}, one, both; }}"
        )

    return _LOGIC.sub(respelled, function)
