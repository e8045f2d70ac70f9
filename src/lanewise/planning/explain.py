"""The text of `Kernel.explain`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

from lanewise.arrays.adapter import device_name
from lanewise.devices.lookup import device_for
from lanewise.locks import PLANNING
from lanewise.planning.aliasing import endangered_inputs
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch
from lanewise.runtime._native import DefaultFloatMode

if TYPE_CHECKING:
    from lanewise.devices.passes import Pass


def explain(call: Call, assembly: bool) -> str:
    launch = Launch(call)
    name = call.specialiser.definition.name
    lines = [f"{name} on {device_name(call.device)}, with {call.rules.library}'s promotion"]
    lines += _operands(launch)
    for _, index in endangered_inputs([call]):
        lines.append(f"'{call.inputs[index].label}' overlaps an output, so it is copied first")
    if launch.layout is None:
        lines.append(f"shape: {call.shape}, which has no element, so nothing is launched")
    else:
        lines.append(f"shape: {call.shape}, merged to {launch.layout.shape[::-1]}")
    sections = ["\n".join(lines), f"graph:\n{call.variant.describe()}"]
    if launch.layout is not None:
        device, pointers = device_for(call.device), launch.expected_pointers()
        if launch.reduced is not None:
            _, steps = launch.passes(device, launch.program, launch.layout, pointers)
            loop = "\n".join(
                _describe(i, x.source, launch.layout.shape) for i, x in enumerate(steps, 1)
            )
        else:
            with PLANNING, DefaultFloatMode():
                loop = device.explain(launch.program, launch.layout, pointers, assembly)
        sections.insert(2 if assembly else 1, loop)
    return "\n\n".join(section.rstrip() for section in sections)


def _describe(number: int, each: Pass, shape: Sequence[int]) -> str:
    lengths = [shape[axis] for axis in each.axes]
    text = f"launch {number}: {prod(lengths):,} elements"
    if each.is_fused:
        text += f", in rows of {lengths[0]:,} that are reduced and used again"
    if combiners := [x for x in each.combiners if x]:
        text += f", with totals by {', '.join(combiners)}"
    return text


def _operands(launch: Launch) -> list[str]:
    """A line for each array: its dtype, its shape and its strides over the merged axes."""
    rows = [(each.label, each.dtype, each.shape) for each in launch.call.inputs]
    for index, table in launch.call.tables.items():
        rows[index] = f"{table.label} (a table)", table.dtype, table.shape
    for index, result in enumerate(launch.results):
        label = f"out[{index}]" if launch.call.variant.returns_tuple else "out"
        rows.append((label, result.dtype, result.shape))
    lines = [f"  {label}: {dtype} {shape}" for label, dtype, shape in rows]
    if launch.layout is None:
        return lines
    steps = [x for i, x in enumerate(launch.layout.strides) if i not in launch.program.positions]
    pairs = zip(lines, steps, strict=True)
    return [f"{line}, merged strides {strides[::-1]} bytes" for line, strides in pairs]
