"""Writes down a planned call, for the C fast path to repeat on arguments like its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from lanewise.arrays.adapter import Adapter
from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.devices.lookup import device_for
from lanewise.frontend import guards
from lanewise.ir.dtypes import find_dtype
from lanewise.planning.aliasing import endangered_inputs
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch
from lanewise.runtime import _native
from lanewise.variants.kinds import number_slots
from lanewise.variants.specialiser import Selection

# The kinds of watch, as native/replay/replay.c numbers them.
_NOTHING, _ITEM, _CELL, _FUNCTION, _ATTRIBUTE, _EMPTY = range(6)
_taught: set[Adapter] = set()


def teach(adapter: Adapter, values: Iterable[Any]) -> None:
    """Teaches the fast path a library's arrays, and the types of any dtypes among `values`."""
    if adapter not in _taught:
        access = adapter.native_access()
        if access is not None:
            _native.teach_library(*access)
        _taught.add(adapter)
    for value in values:
        if not isinstance(value, str) and find_dtype(value) is not None:
            _native.CONSTANT_TYPES.add(type(value))


def record(job: object, launch: Launch, given: int, batched: bool) -> _native.Replay | None:
    """The replay of a call that was `given` this many values, or None if Python must run it.

    The fast path asks only about plain arrays on one device. It replays the answer
    for the same types, shapes, strides, alignment and offsets between overlapping arrays.
    """
    call = launch.call
    has_default_array = max(call.input_sources, default=-1) >= given
    has_copies = call.has_copies or (any(call.outs) and endangered_inputs([call]))
    if has_default_array or has_copies:
        return None
    adapter, device = call.adapter, call.device
    plan = launch.plan(device_for(device), launch.expected_pointers(), batched)
    allocators = [
        adapter.allocator(*result, device) if out is None else None
        for out, result in zip(call.outs, launch.results, strict=True)
    ]
    scratch: Callable[..., Any] | None = None
    if plan.scratch_bytes and batched:
        scratch = partial(_new_bytes, adapter, device)
    elif plan.scratch_bytes:
        scratch = adapter.scratch_allocator(plan.scratch_bytes, device)
    return _native.Replay(
        plan,
        tuple(call.input_sources),
        _number_sources(launch, given),
        tuple(allocators),
        None if call.saves_totals else job,
        *_variant_of(call),
        call.variant.returns_tuple,
        scratch,
        adapter.stream_getter(device),
        launch.presenter(),
        (),
    )


def _new_bytes(adapter: Adapter, device: int, count: int) -> Any:
    """Allocates the scratch memory of a whole batch, whose size no single entry knows."""
    return adapter.scratch_allocator(count, device)()


def record_parts(
    call: Call, wholes: Sequence[Any], owners: Sequence[int], allocator: Callable[[], Any] | None
) -> _native.Replay | None:
    """Records a call on views, to be replayed on the whole arrays. The call has no numbers.

    `wholes` are the first arguments and then the one output, which `allocator` makes unless it is
    given. `owners` has the index of each operand's whole array.
    """
    if endangered_inputs([call]):
        return None
    launch = Launch(call)
    pointers = launch.expected_pointers()
    starts = [call.adapter.pointer(array) for array in wholes]
    pairs = zip(owners, pointers, strict=True)
    return _native.Replay(
        launch.plan(device_for(call.device), pointers),
        tuple(range(len(wholes) - 1)),
        (),
        (allocator,),
        None,
        *_variant_of(call),
        False,
        None,
        call.adapter.stream_getter(call.device),
        None,
        tuple([(owner, (pointer - starts[owner]) % 2**64) for owner, pointer in pairs]),
    )


def _number_sources(launch: Launch, given: int) -> tuple[tuple[int, int], ...]:
    """Where the fast path finds each slot: an argument's index and its part, or -1 and the bits."""
    call, sources = launch.call, []
    for source, number in zip(call.number_sources, call.numbers, strict=True):
        for part, bits in enumerate(number_slots(number)):
            sources.append((source, part) if source < given else (-1, bits))
    return (*sources, *[(-1, bits) for bits in launch.size_slots()])


def _variant_of(call: Call) -> tuple[str, Selection, tuple[tuple[object, int, Any, Any, Any], ...]]:
    """What the fast path reports of the variant that it ran, and what it watches for a change."""
    selection = call.selection()
    watches = tuple([(guard, *watch_for(guard)) for guard in selection.guards])
    return call.specialiser.definition.name, selection, watches


def watch_for(guard: guards.Guard) -> tuple[int, Any, Any, Any]:
    """Where C can look for the object that a guard expects, so that it need not call the guard."""
    if type(guard) is guards.ItemGuard:
        return _ITEM, guard.holder, guard.key, guard.expected
    if type(guard) is guards.CellGuard:
        return _CELL, guard.cell, None, guard.expected
    if type(guard) is guards.FunctionGuard:
        code, defaults = guard.expected
        return _FUNCTION, guard.function, code, defaults
    if type(guard) is guards.AttributeGuard:
        return _ATTRIBUTE, guard.holder, guard.name, guard.expected
    if isinstance(guard, guards.Place):
        return _ATTRIBUTE, guard, "array", None
    if type(guard) is guards.EmptyGuard and guard.expected:
        return _EMPTY, guard.holder, None, None
    return _NOTHING, None, None, None


_native.set_missing(guards.MISSING)
teach(NUMPY, ())
