"""Works out a call's outputs and its launch from shapes and strides alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.arrays.adapter import Operand
from lanewise.devices.device import Device
from lanewise.ir.dtypes import DType
from lanewise.layout.broadcast import broadcast_strides, normalise_axis
from lanewise.layout.iteration import (
    Layout,
    Shape,
    Strides,
    axis_order,
    dense_strides,
    merge_axes,
    position_strides,
)
from lanewise.locks import PLANNING
from lanewise.planning.call import Call
from lanewise.planning.reduction import Reduction
from lanewise.runtime._native import DefaultFloatMode, EmptyPlan, Plan

if TYPE_CHECKING:
    from lanewise.ir.program import Program

# Keeps the launchers' products of sizes within 64 bits.
MOST_ELEMENTS = 2**52


class Result(NamedTuple):
    """An output: one to allocate, or the one given as `out`."""

    shape: Shape
    strides: Strides
    dtype: DType


class Launch:
    """A call's `results`, and the `layout` that computes them: None if there is no element."""

    __slots__ = ("call", "finish", "layout", "program", "reducers", "results")

    def __init__(
        self,
        call: Call,
        reduction: Reduction | None = None,
        dtypes: Sequence[DType] | None = None,
        batch_rank: int = 0,
    ) -> None:
        """`dtypes` are those of new outputs, in place of the ones that the library's rules give.

        Positions do not count along the first `batch_rank` axes.
        """
        self.call = call
        self.results: list[Result] = []
        self.reducers = reduction.for_outputs(len(call.outs)) if reduction else ()
        self.finish: Program | None = None
        shape, variant = call.shape, call.variant
        strides = [broadcast_strides(each.shape, each.strides, shape) for each in call.inputs]
        order = axis_order(shape, strides)
        written = []
        for output, given in enumerate(call.outs):
            reducer, own = reduction and self.reducers[output], variant.dtypes[output]
            if reduction and reducer:
                dtype = dtypes[output] if dtypes else reducer.result_dtype(call.rules, own)
                written.append(self._add_reduced(reduction, order, dtype))
            else:
                dtype = given.dtype if given else dtypes[output] if dtypes else own
                steps = given.strides if given else dense_strides(shape, order, dtype.itemsize)
                self.results.append(Result(shape, steps, dtype))
                written.append(steps)
        if any(call.outs) and written[:1] != strides[:1]:
            order = axis_order(shape, written + strides)
        stored = [result.dtype for result in self.results]
        with PLANNING, DefaultFloatMode():
            if any(self.reducers):
                self.program, self.finish = variant.reducing_programs(self.reducers, stored)
            else:
                self.program = variant.program(stored)
        for axis in self.program.axes:
            if axis is not None:
                axis = batch_rank + normalise_axis(axis, len(shape) - batch_rank, "lw.index(axis)")
            strides.append(position_strides(shape, axis, batch_rank))
        self.layout = None if 0 in shape else self._merge(strides + written, order)

    def plan(self, device: Device, pointers: Sequence[int], batched: bool = False) -> Plan:
        """The plan for operands at these addresses: inputs, then outputs."""
        if self.layout is None:
            check = partial(_check, device, self.program) if self.program.has_prologue else None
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
        counters = self.call.specialiser.counters
        with PLANNING, DefaultFloatMode():
            if self.finish is None:
                return device.plan(program, layout, pointers, counters, batched=batched)
            reduced = tuple([each and "add" for each in self.reducers])
            return device.plan_reduction(program, self.finish, reduced, layout, pointers, counters)

    def expected_pointers(self) -> list[int]:
        """The operands' addresses, with 0 for an output that will be allocated, and so aligned."""
        pointers = [each.pointer for each in self.call.inputs]
        return pointers + [0 if each is None else each.pointer for each in self.call.outs]

    def presenter(self) -> Callable[[Any], Any] | None:
        """What turns a newly allocated output into the value returned, if anything does."""
        has_scalars = () in [result.shape for result in self.results]
        return self.call.adapter.presenter(self.call.inputs, has_scalars)

    def _add_reduced(self, reduction: Reduction, order: list[int], dtype: DType) -> Strides:
        """Adds a reduced result, and returns its strides over the axes of the whole call."""
        shape = self.call.shape
        steps = dense_strides(reduction.shrunk(shape), order, dtype.itemsize)
        own = tuple([steps[axis] for axis in reduction.remaining(len(shape))])
        self.results.append(Result(reduction.result_shape(shape), own, dtype))
        return tuple([0 if axis in reduction.axes else step for axis, step in enumerate(steps)])

    def _merge(self, strides: list[Strides], order: list[int]) -> Layout:
        call = self.call
        if prod(call.shape) > MOST_ELEMENTS:
            raise ValueError(
                f"the arguments broadcast to the shape {call.shape}, "
                "but a call cannot go through more than 2**52 elements"
            )
        shape, merged = merge_axes(call.shape, strides, order)
        positions = [None] * len(self.program.axes)
        operands: list[Operand | None] = [*call.inputs, *positions, *call.outs]
        itemsizes = [each.itemsize for each in call.inputs] + [1] * len(positions)
        itemsizes += [result.dtype.itemsize for result in self.results]
        swapped = tuple([each is not None and each.swapped for each in operands])
        return Layout(shape, merged, tuple(itemsizes), len(self.program.inputs), swapped)


def result_allocator(call: Call) -> Callable[[], Any]:
    """What makes an array like the call's first result. Nothing is compiled or run."""
    strides = [broadcast_strides(each.shape, each.strides, call.shape) for each in call.inputs]
    dtype = call.variant.dtypes[0]
    dense = dense_strides(call.shape, axis_order(call.shape, strides), dtype.itemsize)
    return call.adapter.allocator(call.shape, dense, dtype, call.device)


def _check(device: Device, program: Program, slots: Sequence[int]) -> int:
    with PLANNING, DefaultFloatMode():
        return device.check(program, slots)
