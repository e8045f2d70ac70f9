"""Plans a program with reductions: its passes, one after another, and their temporaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.devices.device import Counters, Device
from lanewise.devices.passes import Fusion, Pass, Shapes, Temporary, cut
from lanewise.ir.program import Program
from lanewise.ir.reductions import NARROW_RUN, Span
from lanewise.layout.iteration import Layout, Strides
from lanewise.runtime._native import Plan, SequencePlan

# Each temporary starts on a line of the GPU's cache.
_ALIGNMENT = 128


class PlannedPass(NamedTuple):
    source: Pass
    plan: Plan
    operands: tuple[int, ...]
    """For each of the plan's pointers, its index among the call's, or `~offset` into scratch."""


class _Operand(NamedTuple):
    place: int | None
    strides: Strides
    itemsize: int
    swapped: bool = False


def plan_passes(
    device: Device,
    program: Program,
    layout: Layout,
    reduced: Sequence[Span],
    pointers: Sequence[int],
    counters: Counters,
    *,
    in_place: bool = False,
    batched: bool = False,
) -> tuple[Plan, list[PlannedPass]]:
    """Returns the plan and its passes. `reduced` has the layout's axes for `program.reduced`."""
    spans = tuple([Span([i for i, step in enumerate(x) if step]) for x in layout.strides])
    empty = Span([axis for axis, length in enumerate(layout.shape) if length == 0])
    short = Span([axis for axis, length in enumerate(layout.shape) if length <= NARROW_RUN])
    shapes = Shapes(spans, tuple(reduced), empty, short, in_place)
    for fusion in Fusion:
        passes, temporaries = cut(program, shapes, fusion)
        arrays, positions, outputs, scratch_bytes = _operands(program, layout, temporaries)
        steps = []
        for each in passes:
            inputs = [*arrays, *outputs[len(program.outputs) :][: each.earlier], *positions]
            operands = [*inputs, *[outputs[i] for i in each.targets]]
            places = tuple([x.place for x in operands if x.place is not None])
            addresses = [pointers[i] if i >= 0 else 0 for i in places]
            own = _restricted(layout, each.axes, operands, len(inputs))
            is_whole = len(passes) == 1 and places == tuple(range(len(pointers)))
            plan = _plan(device, each, own, addresses, counters, batched)
            if plan is None:
                break
            steps.append(PlannedPass(each, plan, places))
        else:
            break
    if is_whole:
        return steps[0].plan, steps
    return SequencePlan(tuple([x[1:] for x in steps]), len(pointers), scratch_bytes), steps


def _operands(
    program: Program, layout: Layout, temporaries: Sequence[Temporary]
) -> tuple[list[_Operand], list[_Operand], list[_Operand], int]:
    """Returns the arrays, the positions, the outputs and temporaries, and the scratch bytes."""
    first, end = program.positions.start, program.positions.stop
    places = [*range(first), *[None] * (end - first), *range(first, program.pointer_count)]
    operands = list(map(_Operand, places, layout.strides, layout.itemsizes, layout.swapped))
    offset = 0
    for dtype, span in temporaries:
        strides, size = [], dtype.itemsize
        for axis, length in enumerate(layout.shape):
            strides.append(size if axis in span else 0)
            size *= length if axis in span else 1
        operands.append(_Operand(~offset, tuple(strides), dtype.itemsize))
        offset += -(-size // _ALIGNMENT) * _ALIGNMENT
    return operands[:first], operands[first:end], operands[end:], offset


def _restricted(
    layout: Layout, axes: Sequence[int], operands: Sequence[_Operand], input_count: int
) -> Layout:
    """The layout of some operands over some of the axes."""
    return Layout(
        tuple([layout.shape[axis] for axis in axes]) or (1,),
        tuple([tuple([x.strides[axis] for axis in axes]) or (0,) for x in operands]),
        tuple([x.itemsize for x in operands]),
        input_count,
        tuple([x.swapped for x in operands]),
    )


def _plan(
    device: Device,
    each: Pass,
    layout: Layout,
    pointers: list[int],
    counters: Counters,
    batched: bool,
) -> Plan | None:
    program, finish, combiners = each[:3]
    if each.is_fused:
        return device.plan_rows(program, finish, combiners, layout, pointers, counters)
    if finish is None:
        return device.plan(program, layout, pointers, counters, batched=batched)
    return device.plan_reduction(
        program, finish, combiners, layout, pointers, counters, batched=batched
    )
