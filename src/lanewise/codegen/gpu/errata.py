"""Rewrites PTX that NVIDIA's assembler is known to get wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.codegen.gpu.predicates import FORMS, spare_predicates

_FUNCTION_END = "\n}"
_LINE = re.compile(".*")
_LOGIC = re.compile(r"\t(and|or)\.pred\s+(%p\d+), (%p\d+), (%p\d+);")
_NARROW = re.compile(r"\t(neg|abs|min|max)\.([su])16\s+(%rs\d+), ([^;]+);")
_MAGNITUDE = re.compile(r"\tabs\.(f32|s32|s64)\s+(%\w+), ([^;]+);")

# Each pair is a loose description of some lines, and the form in which the rewrites expect them.
# A description starts with plain text, which is found many times faster than a pattern.
_FORMS = (
    (r"and\.pred(?!.*, -?\d+;)", _LOGIC.pattern),
    (r"or\.pred(?<!xor\.pred)(?!.*, -?\d+;)", _LOGIC.pattern),
    *((rf"{op}[.\w]*\.[su]16\b", _NARROW.pattern) for op in ("neg", "abs", "min", "max")),
    (r"abs[.\w]*\.(?:f32|s32|s64)\b(?! size,)", _MAGNITUDE.pattern),
    *FORMS,
)


def _unexpected(ptx: str) -> Iterator[str]:
    """The lines that a rewrite would pass over only because LLVM now writes them differently."""
    for loose, expected in _FORMS:
        for found in re.finditer(loose, ptx):
            start = ptx.rfind("\n", 0, found.end()) + 1
            line = _LINE.match(ptx, start)
            if line and not re.fullmatch(expected, line[0]):
                yield line[0]
    for function in ptx.split(_FUNCTION_END):
        yield from re.findall(r"\.reg \.pred.*", function)[1:]


def avoid_errata(ptx: str) -> str:
    """PTX of the same meaning, without the patterns that CUDA 13.0 miscompiles."""
    for line in _unexpected(ptx):
        raise RuntimeError(
            "this llvmlite writes PTX in a form that lanewise does not know, so the faults of "
            f"NVIDIA's assembler cannot be avoided: {line.strip()!r}; install a newer lanewise, or "
            "llvmlite 0.50"
        )
    ptx = _MAGNITUDE.sub(_magnitude_by_bits, _NARROW.sub(_widened, ptx))
    functions = map(_without_twin_logic, ptx.split(_FUNCTION_END))
    return _FUNCTION_END.join(map(spare_predicates, functions))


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
