"""Adapts a reduction for a launcher that only adds, and rounds its totals to the terms' dtype."""

from __future__ import annotations

from lanewise.ir.lowering import element
from lanewise.ir.program import Program
from lanewise.ir.simplify import cast, rewrite


def sums_only(
    program: Program, finish: Program, combiners: tuple[str | None, ...]
) -> tuple[tuple[bool, ...], Program]:
    if not set(combiners) <= {None, "add"}:
        raise NotImplementedError("this device only adds")
    terms = [dtype for dtype, each in zip(program.outputs, combiners, strict=True) if each]
    pairs = enumerate(zip(terms, finish.inputs, strict=True))
    leaves = {element(i, b): cast(element(i, a), b) for i, (a, b) in pairs if a is not b}
    results = rewrite(finish.results, replacements=leaves)
    return tuple(map(bool, combiners)), Program(terms, finish.outputs, results, finish.uniforms)
