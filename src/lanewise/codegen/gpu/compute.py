"""Runs a program on values as they lie in memory, where a complex number's parts alternate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.codegen.builder import Function, Val
from lanewise.codegen.element import emit_elements
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program

Parts = Sequence[Val]


def used_inputs(program: Program) -> list[int]:
    return [operand for operand, is_used in enumerate(program.used) if is_used]


def separate(function: Function, dtype: DType, value: Val) -> Parts:
    if dtype.kind != "c":
        return [value]
    return [function.shuffle(value, None, range(part, value.type.lanes, 2)) for part in (0, 1)]


def interleave(function: Function, parts: Parts) -> Val:
    if len(parts) == 1:
        return parts[0]
    lanes = parts[0].type.lanes
    order = [lane + part * lanes for lane in range(lanes) for part in (0, 1)]
    return function.shuffle(parts[0], parts[1], order)


def compute(
    function: Function,
    program: Program,
    inputs: Mapping[int, Val],
    uniforms: Sequence[Val],
    lanes: int,
) -> dict[int, Val]:
    """The outputs, by operand number. An input of one element serves all lanes."""
    parts = [
        separate(function, dtype, inputs[operand]) if operand in inputs else []
        for operand, dtype in enumerate(program.inputs)
    ]
    outputs = emit_elements(function, program, parts, uniforms, lanes)
    return {
        operand: interleave(function, output)
        for operand, output in enumerate(outputs, len(program.inputs))
    }
