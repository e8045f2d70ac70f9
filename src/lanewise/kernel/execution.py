"""Runs calls from Python: those that the C fast path leaves, and any that fail a check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from lanewise.ir.dtypes import UINT8
from lanewise.kernel.aliasing import copy_endangered_inputs
from lanewise.kernel.arguments import Call
from lanewise.kernel.launch import Launch, Reduction, device_for
from lanewise.kernel.variant import number_slots
from lanewise.runtime._native import DefaultFloatMode, run_many


def run_call(call: Call, reduction: Reduction | None) -> Any:
    """Returns the result, or a tuple of them if the function returns a tuple."""
    adapter, device = call.adapter, device_for(call.device)
    _make_safe([call])
    launch = Launch(call, reduction)
    arrays, pointers = _allocate(launch)
    if launch.layout is None:
        _check_numbers(launch)
        _fill_empty_totals(launch, arrays)
    else:
        plan = launch.plan(device, pointers)
        scratch = None
        if plan.scratch_bytes:
            scratch = adapter.allocator((plan.scratch_bytes,), (1,), UINT8, call.device)()
        address = 0 if scratch is None else adapter.pointer(scratch)
        check = 0
        try:
            check = plan.run(pointers, slots_of(call), _stream(call), address)
        finally:
            if not check:
                _mark_written([call])
        if check:
            raise call.variant.failure(check, call.numbers)
    results = _present(launch, arrays)
    return tuple(results) if call.variant.returns_tuple else results[0]


def run_calls(calls: Sequence[Call]) -> list[list[Any]]:
    """Runs calls on one device as a batch, or none if any is refused. Returns their results."""
    device = device_for(calls[0].device)
    _make_safe(calls)
    launches = [Launch(call) for call in calls]
    allocated = [_allocate(launch) for launch in launches]
    batch = []
    for launch, (_, pointers) in zip(launches, allocated, strict=True):
        if launch.layout is None:
            _check_numbers(launch)
        else:
            batch.append((launch.call, launch.plan(device, pointers, batched=True), pointers))
    check = 0
    try:
        check, entry = run_many(
            [plan for _, plan, _ in batch],
            [pointers for _, _, pointers in batch],
            [slots_of(call) for call, _, _ in batch],
            _stream(calls[0]),
        )
    finally:
        if not check:
            _mark_written(calls)
    if check:
        failed = batch[entry][0]
        raise failed.variant.failure(check, failed.numbers)
    return [
        _present(launch, arrays) for launch, (arrays, _) in zip(launches, allocated, strict=True)
    ]


def slots_of(call: Call) -> list[int]:
    with DefaultFloatMode():
        return [slot for number in call.numbers for slot in number_slots(number)]


def _make_safe(calls: Sequence[Call]) -> None:
    for call in calls:
        call.adapter.check_runnable(call.inputs + call.given_outs)
    copy_endangered_inputs(calls)


def _allocate(launch: Launch) -> tuple[list[Any], list[int]]:
    """The output arrays, and the addresses of all operands."""
    call = launch.call
    arrays, pointers = [], [each.pointer for each in call.inputs]
    for given, result in zip(call.outs, launch.results, strict=True):
        array = call.adapter.allocator(*result, call.device)() if given is None else given.array
        arrays.append(array)
        pointers.append(call.adapter.pointer(array) if given is None else given.pointer)
    return arrays, pointers


def _check_numbers(launch: Launch) -> None:
    """A call with no element still fails the checks on its numbers."""
    call = launch.call
    if launch.program.has_prologue:
        with DefaultFloatMode():
            check = device_for(call.device).check(launch.program, slots_of(call))
        if check:
            raise call.variant.failure(check, call.numbers)


def _fill_empty_totals(launch: Launch, arrays: list[Any]) -> None:
    if launch.reduction is None:
        return
    for array, result in zip(arrays, launch.results, strict=True):
        if 0 not in result.shape:
            undefined = complex(math.nan, math.nan) if result.dtype.kind == "c" else math.nan
            launch.call.adapter.fill(array, undefined if launch.reduction.mean else 0)


def _stream(call: Call) -> int:
    getter = call.adapter.stream_getter(call.device)
    return 0 if getter is None else getter()


def _mark_written(calls: Sequence[Call]) -> None:
    written = [each.array for call in calls for each in call.given_outs]
    if written:
        calls[0].adapter.mark_written(written)


def _present(launch: Launch, arrays: list[Any]) -> list[Any]:
    present = launch.presenter()
    if present is None:
        return arrays
    pairs = zip(arrays, launch.call.outs, strict=True)
    return [present(array) if given is None else array for array, given in pairs]
