"""Calls whose function needs more than its arguments' types, or returns more than a tuple.

Such a call goes to a job that is derived for it. That one takes the arrays' sizes as further
numbers, has the call's bools and the function's defaults compiled in, and returns a flat tuple.
The arrays that the function captures come between the call's values and the sizes.
All this is settled before a call reaches a `Library`, so a shape is that of the caller's own array,
and not that of a chunk, a shard or a batch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.errors import KernelError, NeedsCall, is_final
from lanewise.frontend.objects.arrays import inputs_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import find_dtype
from lanewise.kernel.captured import Captured, require_all_read, stand_in, with_another
from lanewise.kernel.derivations import inline
from lanewise.kernel.job import REFUSALS, Job, Values
from lanewise.kernel.wrapping import Derived
from lanewise.variants.binding import bind
from lanewise.variants.definition import Definition
from lanewise.variants.results import Layout, assemble, flatten, layout_of
from lanewise.variants.specialiser import store

Run = Callable[[Job, Values], Any]


class Stage(NamedTuple):
    """The derivation of a staged call: what is compiled into it."""

    keywords: tuple[str, ...]
    bools: tuple[bool | None, ...]
    """For each of the call's values, itself if it is a bool."""
    ranks: tuple[int, ...] | None
    device: str | None
    layout: Layout | None
    captured: tuple[Captured, ...] = ()
    is_foreach: bool = False

    def define(self, source: Definition) -> Definition:
        count = len(self.bools)
        slots = [x for x in bind(source, count, self.keywords).slots if x.source < count]
        names = [x.label if x.label.isidentifier() else f"_{x.source}" for x in sorted(slots)]
        static = [names[x.source] for x in slots if x.static]
        tables = [names[x.source] for x in slots if x.table]
        for i, each in enumerate(self.captured):
            names.append(f"_captured{i}")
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
        stand_in(self.captured, arrays)
        returned = inline(source, self.keywords, values)
        require_all_read(self.captured, returned)
        if (layout := layout_of(returned)) != self.layout:
            raise NeedsCall(
                f"the structure that `{source.name}` returns has changed", layout=layout
            )
        return returned if layout is None else tuple(x for x in flatten(returned) if x is not None)


def _key(job: Job, values: Values, is_foreach: bool) -> object:
    """Equal for calls that are likely to take the same way through their function."""
    owners = [id(values[i]) for i in job.static if hasattr(values[i], "__dict__")]
    plain = [x if x is None or type(x) in (bool, str) else ... for x in values]
    return is_foreach, job.keywords, *plain, *owners


def is_staged(job: Job, values: Values, is_foreach: bool = False) -> bool:
    return _key(job, values, is_foreach) in job.kernel._needs


def may_help(job: Job, values: Values, error: KernelError) -> bool:
    """Whether a call that was refused could compile with more of it known."""
    if is_final(error) or type(error) is not KernelError:
        return isinstance(error, NeedsCall)
    defaults = job.kernel._specialiser.binding(job.count, job.keywords).defaults
    return bool in map(type, values) or any(type(x) in (bool, int, float) for x in defaults)


def run_staged(run: Run, job: Job, values: Values, is_foreach: bool = False) -> Any:
    """Each refusal tells what else the call needs, which is remembered for the next.

    The entries of a foreach differ in their shapes, so it can be given only captured arrays.
    """
    key = _key(job, values, is_foreach)
    needs = job.kernel._needs.get(key, {})
    bools = tuple([x if type(x) is bool else None for x in values])
    may_be_stale = bool(needs.get("captured"))
    while True:
        captured = needs.get("captured", ())
        arrays = (*values, *[each.beside(values) for each in captured]) if captured else values
        shapes = list(map(_shape, arrays)) if "shapes" in needs else None
        sizes = [size for shape in shapes or () for size in shape]
        device = _device(arrays) if "device" in needs else None
        ranks = None if shapes is None else tuple(map(len, shapes))
        stage = Stage(job.keywords, bools, ranks, device, needs.get("layout"), captured, is_foreach)
        staged = job.remember(stage, partial(_derive, job, stage))
        try:
            results = run(staged, (*arrays, *sizes))
        except REFUSALS as error:
            if captured:
                job.kernel._capturing.clear()
                job.forget(stage, staged)
            # An array that has been replaced may no longer fit the call.
            needs = needs | {"captured": ()} if may_be_stale else _more(needs, error, is_foreach)
            may_be_stale = False
        else:
            if job.kernel._needs.get(key) is not needs:
                store(job.kernel._needs, key, needs)
            is_plain = len(needs) == 1 and not (
                is_foreach or job.static or bool in map(type, values)
            )
            extra = arrays[len(values) :]
            if (
                is_plain
                and extra
                and all(x is y.array for x, y in zip(extra, captured, strict=True))
            ):
                store(job.kernel._capturing, (job.keywords, *map(type, values)), (staged, extra))
            if stage.layout is None or isinstance(results, str):  # the text of `explain`
                return results
            return assemble(stage.layout, iter(results))


def _more(needs: dict[str, Any], error: Exception, is_foreach: bool) -> dict[str, Any]:
    """The needs with the one that a refusal names. Raises it if nothing more can be given."""
    if not isinstance(error, NeedsCall):
        raise error
    if error.array:
        return needs | {"captured": with_another(needs.get("captured", ()), error)}
    if is_foreach or "captured" in error.needs or error.needs.items() <= needs.items():
        raise error
    return needs | error.needs


def _derive(job: Job, stage: Stage) -> Job:
    return job.derived(stage, len(stage.captured) + sum(stage.ranks or ())).counted_as_own()


def _shape(x: Any) -> tuple[int, ...]:
    shape = np.shape(x) if isinstance(x, list) else getattr(x, "shape", ())
    if not isinstance(shape, tuple) or find_dtype(x):
        return ()
    if not all(hasattr(size, "__index__") for size in shape):
        raise KernelError("this kernel reads its arrays' shapes, which must be known")
    return tuple(shape)


def _device(values: Sequence[Any]) -> str:
    """As PyTorch spells it."""
    names = [str(x.device) for x in values if hasattr(x, "device") and not isinstance(x, type)]
    return next((name for name in names if "cuda" in name.lower()), "cpu")


def _shapes(
    values: Sequence[Any], ranks: Sequence[int], sizes: Iterator[Any]
) -> Iterator[tuple[frozenset[int], tuple[Any, ...]]]:
    for x, rank in zip(values, ranks, strict=True):
        shape = tuple(next(sizes) for _ in range(rank))
        if isinstance(x, Value) and (inputs := x.inputs or inputs_of([x.node])):
            yield inputs, shape
