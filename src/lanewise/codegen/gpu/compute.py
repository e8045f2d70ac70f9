"""Runs a program on values as they lie in memory, where a complex number's parts alternate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.codegen.builder import Function, Val
from lanewise.codegen.element import emit_elements
from lanewise.codegen.gpu.resources import lanes_in_step
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program


def used_inputs(program: Program) -> list[int]:
    return [operand for operand, is_used in enumerate(program.used) if is_used]


def compute(
    function: Function,
    program: Program,
    inputs: Mapping[int, Val],
    uniforms: Sequence[Val],
    lanes: int,
    runs: Sequence[int] = (),
    together: int = 0,
) -> dict[int, Val]:
    """The outputs, by operand number. An input of one element serves all lanes.

    The lanes go through the program `together` at a time, or else as `lanes_in_step` says.
    """
    together = together or lanes_in_step(program, lanes)
    groups = []
    for start in range(0, lanes, together):
        parts = [
            _parts(function, dtype, inputs[operand], start, together) if operand in inputs else None
            for operand, dtype in enumerate(program.inputs)
        ]
        outputs = emit_elements(
            function, program, parts, uniforms, together, runs=dict.fromkeys(runs, True)
        )
        groups.append([_interleave(function, output) for output in outputs])
    pieces = enumerate(zip(*groups, strict=True), len(program.inputs))
    return {operand: function.join(output) for operand, output in pieces}


def _parts(function: Function, dtype: DType, value: Val, start: int, lanes: int) -> list[Val]:
    """Some lanes of each part, or the only one."""
    count = len(dtype.parts)
    taken = range(start, start + lanes) if value.type.lanes > count else [0]
    return [
        function.shuffle(value, None, [count * lane + part for lane in taken])
        for part in range(count)
    ]


def _interleave(function: Function, parts: Sequence[Val]) -> Val:
    if len(parts) == 1:
        return parts[0]
    lanes = parts[0].type.lanes
    order = [lane + part * lanes for lane in range(lanes) for part in (0, 1)]
    return function.shuffle(parts[0], parts[1], order)
