"""Works out a call's outputs and its launch from shapes and strides alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.arrays.adapter import Operand
from lanewise.devices.device import Device
from lanewise.ir.dtypes import DType
from lanewise.layout.broadcast import broadcast_strides, normalise_axes, stretched_axes
from lanewise.layout.iteration import (
    Layout,
    Shape,
    Strides,
    axis_order,
    dense_strides,
    merge_axes,
)
from lanewise.planning.call import Call
from lanewise.runtime._native import DefaultFloatMode, EmptyPlan, Plan
from lanewise.runtime.planning_lock import PLANNING

if TYPE_CHECKING:
    from lanewise.ir.program import Program

# Keeps the launchers' products of sizes within 64 bits.
MOST_ELEMENTS = 2**52


class Reduction(NamedTuple):
    """What to add up. `sum` and `mean` set the first three fields; gradients use the rest."""

    axis: Any = None
    keepdims: bool = False
    mean: bool = False
    shape: Shape | None = None
    """In place of `axis` and `keepdims`: sum down to this shape, which broadcasts to the call's."""
    summed: tuple[bool, ...] | None = None
    """Which outputs are summed, if not all; the others keep the full shape."""
    dtypes: tuple[DType, ...] | None = None
    """The dtype of each output, in place of the one that the library's sum or mean gives."""


class Result(NamedTuple):
    """An output: one to allocate, or the one given as `out`."""

    shape: Shape
    strides: Strides
    dtype: DType


class Launch:
    """A call's `results`, and the `layout` that computes them: None if there is no element."""

    __slots__ = ("call", "finish", "layout", "program", "results", "summed")

    def __init__(self, call: Call, reduction: Reduction | None = None) -> None:
        self.call = call
        self.results: list[Result] = []
        self.summed: tuple[bool, ...] = ()
        self.finish: Program | None = None
        shape = call.shape
        strides = [broadcast_strides(each.shape, each.strides, shape) for each in call.inputs]
        order = axis_order(shape, strides)
        if reduction is None:
            self.program = self._add_results(order)
            written = [result.strides for result in self.results]
            if any(call.outs) and written[:1] != strides[:1]:
                order = axis_order(shape, written + strides)
        else:
            self.program, written = self._add_totals(order, reduction)
        self.layout = None if 0 in shape else self._merge(strides + written, order)

    def plan(self, device: Device, pointers: Sequence[int], batched: bool = False) -> Plan:
        """The plan for operands at these addresses: inputs, then outputs."""
        if self.layout is None:
            check = partial(_check, device, self.program) if self.program.has_prologue else None
            return EmptyPlan(check, len(pointers), self.program.number_count)
        counters = self.call.specialiser.counters
        with PLANNING, DefaultFloatMode():
            if self.finish is None:
                return device.plan(self.program, self.layout, pointers, counters, batched=batched)
            return device.plan_reduction(
                self.program, self.finish, self.summed, self.layout, pointers, counters
            )

    def expected_pointers(self) -> list[int]:
        """The operands' addresses, with 0 for an output that will be allocated, and so aligned."""
        pointers = [each.pointer for each in self.call.inputs]
        return pointers + [0 if each is None else each.pointer for each in self.call.outs]

    def presenter(self) -> Callable[[Any], Any] | None:
        """What turns a newly allocated output into the value returned, if anything does."""
        has_scalars = () in [result.shape for result in self.results]
        return self.call.adapter.presenter(self.call.inputs, has_scalars)

    def _add_results(self, order: list[int]) -> Program:
        call = self.call
        for given, dtype in zip(call.outs, call.variant.dtypes, strict=True):
            if given is None:
                strides = dense_strides(call.shape, order, dtype.itemsize)
                self.results.append(Result(call.shape, strides, dtype))
            else:
                self.results.append(Result(call.shape, given.strides, given.dtype))
        with PLANNING, DefaultFloatMode():
            return call.variant.program(tuple([result.dtype for result in self.results]))

    def _add_totals(self, order: list[int], reduction: Reduction) -> tuple[Program, list[Strides]]:
        """Returns the program, and each output's strides over the axes of the whole call."""
        shape, variant = self.call.shape, self.call.variant
        axes, dropped = _summed_axes(reduction, shape)
        self.summed = reduction.summed or (True,) * len(variant.dtypes)
        dtypes = reduction.dtypes or self._total_dtypes(reduction.mean)
        kept = [axis for axis in range(len(shape)) if axis not in dropped]
        reduced = tuple([1 if axis in axes else n for axis, n in enumerate(shape)])
        written = []
        for is_summed, dtype in zip(self.summed, dtypes, strict=True):
            strides = dense_strides(reduced if is_summed else shape, order, dtype.itemsize)
            if is_summed:
                lengths = tuple([reduced[axis] for axis in kept])
                self.results.append(Result(lengths, tuple([strides[i] for i in kept]), dtype))
                strides = tuple([0 if axis in axes else s for axis, s in enumerate(strides)])
            else:
                self.results.append(Result(shape, strides, dtype))
            written.append(strides)
        with PLANNING, DefaultFloatMode():
            if not any(self.summed):
                return variant.program(dtypes), written
            program, self.finish = variant.summed_programs(self.summed, dtypes, reduction.mean)
        return program, written

    def _total_dtypes(self, mean: bool) -> tuple[DType, ...]:
        rules = self.call.rules
        widen = rules.mean_dtype if mean else rules.sum_dtype
        pairs = zip(self.call.variant.dtypes, self.summed, strict=True)
        return tuple([widen(dtype) if is_summed else dtype for dtype, is_summed in pairs])

    def _merge(self, strides: list[Strides], order: list[int]) -> Layout:
        call = self.call
        if prod(call.shape) > MOST_ELEMENTS:
            raise ValueError(
                f"the arguments broadcast to the shape {call.shape}, "
                "but a call cannot go through more than 2**52 elements"
            )
        shape, merged = merge_axes(call.shape, strides, order)
        operands: list[Operand | None] = [*call.inputs, *call.outs]
        itemsizes = [each.itemsize for each in call.inputs]
        itemsizes += [result.dtype.itemsize for result in self.results]
        swapped = tuple([each is not None and each.swapped for each in operands])
        return Layout(shape, merged, tuple(itemsizes), len(call.inputs), swapped)


def result_allocator(call: Call) -> Callable[[], Any]:
    """What makes an array like the call's first result. Nothing is compiled or run."""
    strides = [broadcast_strides(each.shape, each.strides, call.shape) for each in call.inputs]
    dtype = call.variant.dtypes[0]
    dense = dense_strides(call.shape, axis_order(call.shape, strides), dtype.itemsize)
    return call.adapter.allocator(call.shape, dense, dtype, call.device)


def _check(device: Device, program: Program, slots: Sequence[int]) -> int:
    with PLANNING, DefaultFloatMode():
        return device.check(program, slots)


def _summed_axes(reduction: Reduction, shape: Shape) -> tuple[list[int], Sequence[int]]:
    """The axes that are added along, and those of them that the totals do not keep."""
    if reduction.shape is not None:
        target = tuple(reduction.shape)
        return stretched_axes(target, shape), range(len(shape) - len(target))
    axes = normalise_axes(reduction.axis, len(shape))
    return axes, () if reduction.keepdims else axes
