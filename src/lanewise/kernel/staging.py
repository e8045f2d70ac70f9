"""Calls whose function needs more than its arguments' types, or returns more than a tuple.

Such a call goes to a job that is derived for it. That one takes the arrays' sizes as further
numbers, has the call's bools and the function's defaults compiled in, and returns a flat tuple.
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
from lanewise.kernel.derivations import inline
from lanewise.kernel.job import Job, Values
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

    def define(self, source: Definition) -> Definition:
        count = len(self.bools)
        slots = [x for x in bind(source, count, self.keywords).slots if x.source < count]
        names = [x.label if x.label.isidentifier() else f"_{x.source}" for x in sorted(slots)]
        static = [names[x.source] for x in slots if x.static]
        names += [f"_size{i}" for i in range(sum(self.ranks or ()))]
        signature = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
        tables = [names[x.source] for x in slots if x.table]
        definition = Derived(source.name, signature, static, self.trace, source, tables=tables)
        definition.widened = source.widened
        return definition

    def trace(self, source: Definition, *given: Any) -> Any:
        trace, sizes = current(), iter(given[len(self.bools) :])
        values = [
            x if known is None else known for x, known in zip(given, self.bools, strict=False)
        ]
        trace.device, trace.flattened = self.device, source
        if self.ranks is not None:
            trace.shapes = dict(_shapes(values, self.ranks, sizes))
        returned = inline(source, self.keywords, values)
        if (layout := layout_of(returned)) != self.layout:
            raise NeedsCall(
                f"the structure that `{source.name}` returns has changed", layout=layout
            )
        return returned if layout is None else tuple(x for x in flatten(returned) if x is not None)


def _key(job: Job, values: Values) -> object:
    """Equal for calls that are likely to take the same way through their function."""
    return job.keywords, *[x if x is None or type(x) in (bool, str) else ... for x in values]


def is_staged(job: Job, values: Values) -> bool:
    return _key(job, values) in job.kernel._needs


def may_help(job: Job, values: Values, error: KernelError) -> bool:
    """Whether a call that was refused could compile with more of it known."""
    if is_final(error) or type(error) is not KernelError:
        return isinstance(error, NeedsCall)
    defaults = job.kernel._specialiser.binding(job.count, job.keywords).defaults
    return bool in map(type, values) or any(type(x) in (bool, int, float) for x in defaults)


def run_staged(run: Run, job: Job, values: Values) -> Any:
    """Each refusal tells what else the call needs, which is remembered for the next."""
    key = _key(job, values)
    needs = job.kernel._needs.get(key, {})
    bools = tuple([x if type(x) is bool else None for x in values])
    while True:
        shapes = list(map(_shape, values)) if "shapes" in needs else None
        sizes = [size for shape in shapes or () for size in shape]
        device = _device(values) if "device" in needs else None
        ranks = None if shapes is None else tuple(map(len, shapes))
        stage = Stage(job.keywords, bools, ranks, device, needs.get("layout"))
        staged = job.remember(stage, partial(_derive, job, stage))
        try:
            results = run(staged, (*values, *sizes))
        except NeedsCall as error:
            if error.needs.items() <= needs.items():
                raise
            needs = needs | error.needs
        else:
            if job.kernel._needs.get(key) is not needs:
                store(job.kernel._needs, key, needs)
            if stage.layout is None or isinstance(results, str):  # the text of `explain`
                return results
            return assemble(stage.layout, iter(results))


def _derive(job: Job, stage: Stage) -> Job:
    return job.derived(stage, sum(stage.ranks or ())).counted_as_own()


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
