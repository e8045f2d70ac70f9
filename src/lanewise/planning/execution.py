"""Runs calls from Python: those that the C fast path leaves, and any that fail a check."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.devices.lookup import device_for
from lanewise.planning.aliasing import copy_endangered_inputs
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch
from lanewise.runtime._native import Plan, run_many


def run_call(call: Call, launch_of: Callable[[Call], Launch]) -> Any:
    """Returns the result, or a tuple of them if the function returns a tuple."""
    with call.adapter.profiled(call.specialiser.definition.name):
        return _run_call(call, launch_of)


def run_calls(calls: Sequence[Call]) -> list[Any]:
    """Runs calls on one device as a batch, or none if any is refused. Returns their results."""
    with calls[0].adapter.profiled(calls[0].specialiser.definition.name):
        return _run_batch(calls)


def _run_call(call: Call, launch_of: Callable[[Call], Launch]) -> Any:
    _make_safe([call])
    launch = launch_of(call)
    arrays, pointers = _allocate(launch)
    plan = launch.plan(device_for(call.device), pointers)
    check = 0
    try:
        check = _run_alone(launch, plan, pointers)
    finally:
        if not check:
            _mark_written([call])
    if check:
        raise call.failure(check, call.numbers)
    return _present(launch, arrays)


def _run_batch(calls: Sequence[Call]) -> list[Any]:
    _make_safe(calls)
    device = device_for(calls[0].device)
    outputs = []
    batch: list[tuple[Launch, Plan, list[int]]] = []
    for call in calls:
        launch = Launch(call)
        arrays, pointers = _allocate(launch)
        plan = launch.plan(device, pointers, batched=True)
        outputs.append((launch, arrays))
        if launch.layout is not None:
            batch.append((launch, plan, pointers))
        elif check := _run_alone(launch, plan, pointers):
            raise call.failure(check, call.numbers)
    scratch = [_scratch(launch.call, plan) for launch, plan, _ in batch]
    check = 0
    try:
        check, entry = run_many(
            [plan for _, plan, _ in batch],
            [pointers for _, _, pointers in batch],
            [launch.slots(launch.call.numbers) for launch, _, _ in batch],
            _stream(calls[0]),
            [address for _, address in scratch],
        )
    finally:
        if not check:
            _mark_written(calls)
    if check:
        failed = batch[entry][0].call
        raise failed.failure(check, failed.numbers)
    return [_present(launch, arrays) for launch, arrays in outputs]


def _run_alone(launch: Launch, plan: Plan, pointers: list[int]) -> int:
    """Returns 0, or the number of a failed check."""
    _held, address = _scratch(launch.call, plan)
    return plan.run(pointers, launch.slots(launch.call.numbers), _stream(launch.call), address)


def _scratch(call: Call, plan: Plan) -> tuple[Any, int]:
    """Allocates scratch memory. Returns the array, to hold until the launch, and its address."""
    if not plan.scratch_bytes:
        return None, 0
    array = call.adapter.scratch_allocator(plan.scratch_bytes, call.device)()
    return array, call.adapter.pointer(array)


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


def _stream(call: Call) -> int:
    getter = call.adapter.stream_getter(call.device)
    return 0 if getter is None else getter()


def _mark_written(calls: Sequence[Call]) -> None:
    written = [each.array for call in calls for each in call.given_outs]
    if written:
        calls[0].adapter.mark_written(written)


def _present(launch: Launch, arrays: list[Any]) -> Any:
    if present := launch.presenter():
        pairs = zip(arrays, launch.call.outs, strict=True)
        arrays = [present(array) if given is None else array for array, given in pairs]
    return tuple(arrays) if launch.call.variant.returns_tuple else arrays[0]
