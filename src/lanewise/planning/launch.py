"""Works out a call's outputs and its launch from shapes and strides alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

from lanewise.arrays.adapter import Operand
from lanewise.axes import Frame, frame_for, normalise_axis, shape_in
from lanewise.devices.device import Device
from lanewise.ir.dtypes import DType
from lanewise.layout.broadcast import broadcast_strides
from lanewise.layout.iteration import (
    Layout,
    Shape,
    Strides,
    axis_order,
    dense_strides,
    merge_axes,
    position_strides,
)
from lanewise.locks import PLANNING, imported
from lanewise.planning.call import Call
from lanewise.planning.tables import table_slots
from lanewise.runtime._native import DefaultFloatMode, EmptyPlan, Plan
from lanewise.tuples import NamedTuple
from lanewise.variants.kinds import slots_of

if TYPE_CHECKING:
    from lanewise.devices.sequence import PlannedPass
    from lanewise.ir.program import Program

# Keeps the launchers' products of sizes within 64 bits.
MOST_ELEMENTS = 2**52


class Result(NamedTuple):
    """An output: one to allocate, or the one given as `out`."""

    shape: Shape
    strides: Strides
    dtype: DType


class Launch:
    """A call's `results`, and the `layout` that computes them, or None if they are all empty."""

    __slots__ = ("call", "frames", "layout", "program", "reduced", "results")

    def __init__(self, call: Call, dtypes: Sequence[DType] | None = None) -> None:
        """New outputs get these `dtypes`, if given, in place of those that promotion chooses."""
        self.call = call
        shape, variant = call.shape, call.variant
        self.frames = variant.result_frames(frame_for(shape))
        strides = [broadcast_strides(each.shape, each.strides, shape) for each in call.inputs]
        order = axis_order(shape, strides)
        self.results: list[Result] = []
        written = []
        for given, frame, dtype in zip(
            call.outs, self.frames, dtypes or variant.dtypes, strict=True
        ):
            written.append(self._add_result(given, frame, order, dtype))
        if any(call.outs) and written[:1] != strides[:1] and variant.frames is None:
            order = axis_order(shape, written + strides)
        with PLANNING, DefaultFloatMode():
            self.program = variant.program([x.dtype for x in self.results])
        batch_rank = call.binding.batch_rank
        for axis in self.program.axes:
            if axis is not None:
                axis = batch_rank + normalise_axis(axis, len(shape) - batch_rank, "lw.index(axis)")
            strides.append(position_strides(shape, axis, batch_rank))
        self.reduced: list[frozenset[int]] | None = None
        """The layout's axes for each of `program.reduced`, or None for one elementwise launch."""
        is_empty = all(0 in result.shape for result in self.results)
        self.layout = None if is_empty else self._merge(strides + written, order)

    def slots(self, numbers: Sequence[complex]) -> list[int]:
        """The words that the prologue reads: a call's Python numbers, and then `size_slots`."""
        with DefaultFloatMode():
            return slots_of(numbers) + self.size_slots()

    def size_slots(self) -> list[int]:
        """The words for the tables' lengths and strides, and for the counts of reduced terms."""
        counts = [float(prod([self.call.shape[i] for i in x])) for x in self.program.counted]
        return table_slots(self.call) + slots_of(counts)

    def plan(self, device: Device, pointers: Sequence[int], batched: bool = False) -> Plan:
        """The plan for operands at these addresses: inputs, then outputs."""
        if self.layout is None:
            check = (
                partial(check_numbers, device, self.program) if self.program.has_prologue else None
            )
            return EmptyPlan(check, len(pointers), self.program.number_count)
        return self.plan_with(device, self.program, self.layout, pointers, batched)

    def plan_with(
        self,
        device: Device,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        batched: bool = False,
    ) -> Plan:
        """The plan for a program and a layout that a library has adapted from this launch's."""
        if self.reduced is not None:
            return self.passes(device, program, layout, pointers, batched)[0]
        with PLANNING, DefaultFloatMode():
            counters = self.call.specialiser.counters
            return device.plan(program, layout, pointers, counters, batched=batched)

    def passes(
        self,
        device: Device,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        batched: bool = False,
    ) -> tuple[Plan, list[PlannedPass]]:
        """The plan of a launch with reductions, and the passes that it runs."""
        operands = (program, layout, self.reduced, pointers, self.call.specialiser.counters)
        plan_passes = imported("lanewise.devices.sequence").plan_passes
        with PLANNING, DefaultFloatMode():
            return plan_passes(device, *operands, in_place=any(self.call.outs), batched=batched)  # type: ignore[no-any-return]

    def expected_pointers(self) -> list[int]:
        """The operands' addresses, with 0 for an output that will be allocated, and so aligned."""
        pointers = [each.pointer for each in self.call.inputs]
        return pointers + [0 if each is None else each.pointer for each in self.call.outs]

    def presenter(self) -> Callable[[Any], Any] | None:
        """A function that turns a new output into the value to return, if one is needed."""
        has_scalars = () in [result.shape for result in self.results]
        return self.call.adapter.presenter(self.call.inputs, has_scalars)

    def _add_result(
        self, given: Operand | None, frame: Frame, order: list[int], dtype: DType
    ) -> Strides:
        """Adds an output, and returns its strides over the axes of the whole call."""
        shape, dtype = self.call.shape, given.dtype if given else dtype
        if self.call.variant.frames is None and frame == frame_for(shape):
            steps = given.strides if given else dense_strides(shape, order, dtype.itemsize)
            self.results.append(Result(shape, steps, dtype))
            return steps
        own = shape_in(frame, shape)
        places = [frame.index(axis - len(shape)) for axis in order if axis - len(shape) in frame]
        # An axis of length 1 takes its place in C order, as that of a plain array would.
        moving = iter(places)
        places = [i if frame[i] is None else next(moving) for i in reversed(range(len(frame)))]
        steps = (
            given.strides if given and 0 not in own else dense_strides(own, places, dtype.itemsize)
        )
        self.results.append(Result(own, steps, dtype))
        return tuple([steps[frame.index(x)] if x in frame else 0 for x in range(-len(shape), 0)])

    def _merge(self, strides: list[Strides], order: list[int]) -> Layout:
        call = self.call
        if prod(call.shape) > MOST_ELEMENTS:
            raise ValueError(
                f"the arguments broadcast to the shape {call.shape}, "
                "but a call cannot go through more than 2**52 elements"
            )
        # Each total is given the strides of an array of its shape, so that no reduced axis is
        # merged with one that stays.
        totals, axes = [], range(-len(call.shape), 0)
        for reduced in self.program.reduced:
            kept = [1 if axis in reduced else call.shape[axis] for axis in axes]
            steps = dense_strides(tuple(kept), order, 1)
            totals.append(tuple([0 if axis in reduced else steps[axis] for axis in axes]))
        shape, merged = merge_axes(call.shape, strides + totals, order)
        merged, totals = merged[: len(strides)], list(merged[len(strides) :])
        if totals or any(prod(x.shape) != prod(call.shape) for x in self.results):
            long = [axis for axis, length in enumerate(shape) if length != 1]
            self.reduced = [frozenset([axis for axis in long if not x[axis]]) for x in totals]
        positions = [None] * len(self.program.axes)
        operands: list[Operand | None] = [*call.inputs, *positions, *call.outs]
        itemsizes = [each.itemsize for each in call.inputs] + [1] * len(positions)
        itemsizes += [result.dtype.itemsize for result in self.results]
        swapped = tuple([each is not None and each.swapped for each in operands])
        return Layout(shape, merged, tuple(itemsizes), len(self.program.inputs), swapped)


def result_allocator(call: Call) -> Callable[[], Any]:
    """A function that allocates an array like the call's first result. Nothing is compiled."""
    strides = [broadcast_strides(each.shape, each.strides, call.shape) for each in call.inputs]
    dtype = call.variant.dtypes[0]
    dense = dense_strides(call.shape, axis_order(call.shape, strides), dtype.itemsize)
    return call.adapter.allocator(call.shape, dense, dtype, call.device)


def check_numbers(device: Device, program: Program, slots: Sequence[int]) -> int:
    """Runs only the prologue. Returns 0, or the number of the check that failed."""
    with PLANNING, DefaultFloatMode():
        return device.check(program, slots)
