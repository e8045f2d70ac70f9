"""Calls whose function needs more than its arguments' types, or returns more than a tuple.

Such a call is *staged*: it goes to a job that is derived for it. That job has the call's bools and
the function's defaults compiled in, and returns a flat tuple. After the call's own values it takes
the arrays that the function captures, and then the arrays' lengths as numbers.

All this is settled before a call reaches a `Library`, so a shape is that of the caller's own array,
and not that of a chunk, a shard or a batch. The fast path repeats it through a *detour*.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter, Signature
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from lanewise.arrays.libraries import adapter_for
from lanewise.frontend.errors import KernelError, NeedsCall, is_final
from lanewise.frontend.objects.arrays import inputs_of
from lanewise.frontend.trace import GradState, current
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import is_array
from lanewise.ir.dtypes import find_dtype
from lanewise.kernel.captured import Captured, require_all_read, stand_in, with_another
from lanewise.kernel.job import REFUSALS, Job, Values
from lanewise.kernel.wrapping import Derived
from lanewise.planning.replay import watch_for
from lanewise.runtime._native import Replay, make_detour
from lanewise.variants.binding import bind
from lanewise.variants.definition import Definition, inline
from lanewise.variants.results import Structure, assembler, leaves, structure_of
from lanewise.variants.specialiser import store

Run = Callable[[Job, Values], Any]

_BROADCASTS_WHOLE = (
    "An array that a kernel captures broadcasts with the arguments, as it is or as a view of it. "
    "To pair each element with all its entries, loop over them, or make the kernel of "
    "np.vectorize(function). To reduce it alone, do so before the call."
)


class Needs(NamedTuple):
    """What a kind of call was found to need. A `NeedsCall` names these fields."""

    shapes: bool = False
    device: bool = False
    structure: Structure | None = None
    captured: tuple[Captured, ...] = ()
    grad_state: bool = False


class StagedCall(NamedTuple):
    """The derivation of a staged call: what is compiled into it."""

    keywords: tuple[str, ...]
    bools: tuple[bool | None, ...]
    """For each of the call's values, itself if it is a bool."""
    ranks: tuple[int, ...] | None
    device: str | None
    structure: Structure | None
    captured: tuple[Captured, ...] = ()
    is_foreach: bool = False
    grad_state: tuple[bool, ...] = ()
    """Whether PyTorch records gradients, and then whether each value requires one."""

    def define(self, source: Definition) -> Definition:
        count = len(self.bools)
        slots = [x for x in bind(source, count, self.keywords).slots if x.source < count]
        names = [x.label if x.label.isidentifier() else f"_{x.source}" for x in sorted(slots)]
        static = [names[x.source] for x in slots if x.static]
        tables = [names[x.source] for x in slots if x.table]
        for each in self.captured:
            names.append(f"{each.name}_{len(names)}" if each.name in names else each.name)
            tables += names[-1:] * each.is_table
        names += [f"_size{i}" for i in range(sum(self.ranks or ()))]
        signature = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
        definition = Derived(source.name, signature, static, self.trace, source, tables=tables)
        definition.widened = source.widened
        return definition

    def trace(self, source: Definition, *given: Any) -> Any:
        count = len(self.bools) + len(self.captured)
        trace, arrays, sizes = current(), given[len(self.bools) : count], iter(given[count:])
        values = [
            x if known is None else known for x, known in zip(given, self.bools, strict=False)
        ]
        trace.device, trace.flattened = self.device, source
        trace.reading.lacks_call = self.is_foreach
        if self.ranks is not None:
            trace.shapes = dict(_shapes([*values, *arrays], self.ranks, sizes))
        if self.grad_state:
            is_enabled, *flags = self.grad_state
            followed = (x.node for x in compress(given, flags) if isinstance(x, Value))
            trace.grad_state = GradState(is_enabled, inputs_of(followed), trace.differentiating)
        stand_in(self.captured, arrays)
        returned = inline(source, self.keywords, values)
        require_all_read(self.captured, returned)
        if (structure := structure_of(returned)) != self.structure:
            raise NeedsCall(
                f"the structure that `{source.name}` returns has changed", structure=structure
            )
        return (
            returned if structure is None else tuple(x for x in leaves(returned) if x is not None)
        )


def _key(job: Job, values: Values, is_foreach: bool) -> object:
    """A key shared by calls that are likely to take the same path through their function."""
    owners = [id(values[i]) for i in job.static if hasattr(values[i], "__dict__")]
    plain = [x if x is None or type(x) in (bool, str) else ... for x in values]
    return is_foreach, job.keywords, *plain, *owners


def is_staged(job: Job, values: Values, is_foreach: bool = False) -> bool:
    return _key(job, values, is_foreach) in job.kernel._needs


def may_help(job: Job, values: Values, error: KernelError, is_foreach: bool = False) -> bool:
    """Whether a call that was refused might compile if it were staged."""
    if is_foreach or is_final(error) or type(error) is not KernelError:
        return isinstance(error, NeedsCall)
    defaults = job.kernel._specialiser.binding(job.count, job.keywords).defaults
    return bool in map(type, values) or any(type(x) in (bool, int, float) for x in defaults)


def run_staged(run: Run, job: Job, values: Values, is_foreach: bool = False) -> Any:
    """Stages and runs a call. Each refusal tells what more it needs, which is kept for next time.

    The entries of a foreach differ in their shapes, so it can be given only captured arrays.
    """
    key = _key(job, values, is_foreach)
    needs = job.kernel._needs.get(key, Needs())
    may_be_stale = bool(needs.captured)
    while True:
        staged = None
        try:
            staged, arrays, sizes = _stage(job, values, needs, is_foreach)
            results = run(staged, (*values, *arrays, *sizes))
            break
        except REFUSALS as error:
            if staged and needs.captured:
                job.forget(staged.derivations[-1], staged)
            # An array that has been replaced may no longer fit the call.
            needs = needs._replace(captured=()) if may_be_stale else _more(needs, error, is_foreach)
            may_be_stale = False
    if job.kernel._needs.get(key) is not needs:
        store(job.kernel._needs, key, needs)
    if needs.structure is None or isinstance(results, str):  # the text of `explain`
        return results
    return assembler(needs.structure)(results)


def detour(job: Job, values: Values) -> Replay | None:
    """What the fast path needs to stage a call like this one, or None if Python must."""
    needs = job.kernel._needs.get(_key(job, values, False))
    if needs is None or needs.grad_state or (needs.device and not any(map(is_array, values))):
        return None
    try:
        staged, arrays, sizes = _stage(job, values, needs, False)
    except REFUSALS:
        return None
    places = []
    for each, x in zip(needs.captured, arrays, strict=True):
        if type(x) is not type(each.fetch()) or not adapter_for(type(x)):
            return None
        shape = tuple(x.shape) if needs.shapes or not each.has_axes else None
        places.append((*watch_for(each.place)[:3], type(x), shape))
    return make_detour(staged, tuple(places), sizes, needs.structure and assembler(needs.structure))


def _stage(job: Job, values: Values, needs: Needs, is_foreach: bool) -> tuple[Job, Values, Values]:
    """The job that has these needs compiled in, and the arrays and sizes that it also takes."""
    arrays = tuple([each.beside(values) for each in needs.captured])
    shapes = [_shape(x) for x in (*values, *arrays)] if needs.shapes else []
    sizes = tuple([size for shape in shapes for size in shape])
    stage = StagedCall(
        job.keywords,
        tuple([x if type(x) is bool else None for x in values]),
        tuple(map(len, shapes)) if needs.shapes else None,
        _device((*values, *arrays)) if needs.device else None,
        needs.structure,
        needs.captured,
        is_foreach,
        _grad_state((*values, *arrays)) if needs.grad_state else (),
    )
    extra = len(arrays) + len(sizes)
    return job.remember(stage, lambda: job.derived(stage, extra).counted_as_own()), arrays, sizes


def _more(needs: Needs, error: Exception, is_foreach: bool) -> Needs:
    """Adds the need that a refusal names. Raises the refusal if nothing more can be supplied."""
    if not isinstance(error, NeedsCall):
        if type(error) is ValueError and any(
            f"'{x.name}' has" in f"{error}" for x in needs.captured
        ):
            error.add_note(_BROADCASTS_WHOLE)
        raise error
    if error.array:
        return needs._replace(captured=with_another(needs.captured, error))
    if is_foreach or "captured" in error.needs or needs._replace(**error.needs) == needs:
        raise error
    return needs._replace(**error.needs)


def _shape(x: Any) -> tuple[int, ...]:
    shape = np.shape(x) if isinstance(x, list) else getattr(x, "shape", ())
    if not isinstance(shape, tuple) or find_dtype(x):
        return ()
    if not all(hasattr(size, "__index__") for size in shape):
        raise KernelError("this kernel reads its arrays' shapes, which must be known")
    return tuple(shape)


def _device(values: Sequence[Any]) -> str:
    """The device of a call, as PyTorch spells it."""
    names = [str(x.device) for x in values if hasattr(x, "device") and not isinstance(x, type)]
    return next((name for name in names if "cuda" in name.lower()), "cpu")


def _grad_state(values: Sequence[Any]) -> tuple[bool, ...]:
    flags = [getattr(x, "requires_grad", False) is True for x in values]
    return sys.modules["torch"].is_grad_enabled(), *flags


def _shapes(
    values: Sequence[Any], ranks: Sequence[int], sizes: Iterator[Any]
) -> Iterator[tuple[frozenset[int], tuple[Any, ...]]]:
    """Pairs the inputs of each traced array with the values that stand for its lengths."""
    for x, rank in zip(values, ranks, strict=True):
        shape = tuple(next(sizes) for _ in range(rank))
        if isinstance(x, Value) and (inputs := x.inputs or inputs_of([x.node])):
            yield inputs, shape
