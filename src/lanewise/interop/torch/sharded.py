"""DTensor: a kernel runs on each rank's shards, once its operands are laid out alike."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from lanewise.interop.errors import no_positions
from lanewise.interop.torch.abstract import describe
from lanewise.interop.torch.placements import (
    Spread,
    placed_alike,
    spread_of_call,
    to_local,
    with_positions,
    wrap,
)
from lanewise.interop.torch.sharded_reductions import run_with_reductions
from lanewise.ir.dtypes import find_dtype
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.planning.results import as_tuple, by_entry, by_output, map_with_outs
from lanewise.variants.kinds import ConstantArgument
from lanewise.variants.variant import Variant


class Sharded(Library):
    name = "DTensor"
    types = (DTensor,)

    def unwrap(self, value: Any, label: str) -> Any:
        return value.to_local()

    def call(self, job: Job, values: Values, out: Any) -> Any:
        if _variant(job, values).frames is not None:
            return run_with_reductions(job, values, out)
        spread = spread_of_call(job, values, out)
        job, local = _on_shards(job, values, spread)
        return _wrap_all(job(*local, out=to_local(out)), spread, out)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        entries = job.entries(values, out)
        rows, outs = entries.rows(), entries.outs()
        if not rows:
            return job.foreach(tuple(map(to_local, values)), to_local(out))
        if _variant(job, rows[0]).frames is not None:
            return by_output([job(*row, out=given) for row, given in zip(rows, outs, strict=True)])
        spreads = [
            spread_of_call(job, row, given) if self.claims((*row, *as_tuple(given))) else None
            for row, given in zip(rows, outs, strict=True)
        ]
        jobs, local = zip(*map(partial(_on_shards, job), rows, spreads), strict=True)
        if len(set(jobs)) > 1:
            raise no_positions(job, "in a foreach of such different shards", "call it on each")
        found = by_entry(jobs[0].foreach(jobs[0].columns(local), to_local(entries.out)))
        return by_output(list(map(_wrap_all, found, spreads, outs)))

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return torch.cat(list(parts), axis)


LIBRARY = Sharded()


def _variant(job: Job, values: Values) -> Variant:
    """The variant for values of these types. It is cached, since describing each call is slow."""
    kinds = [
        (x.dtype, x.dim() > 0) if isinstance(x, Tensor) else _kind(x, position in job.static)
        for position, x in enumerate(values)
    ]
    key = (_variant, torch.get_default_dtype(), *kinds)
    return job.remember_guarded(key, lambda: describe(job, values).selection()).variant


def _kind(value: Any, is_static: bool) -> object:
    is_constant = is_static or isinstance(value, str) or find_dtype(value) is not None
    return ConstantArgument(value) if is_constant else type(value)


def _on_shards(job: Job, values: Values, spread: Spread | None) -> tuple[Job, Values]:
    """The job and the values of this rank's call."""
    local = _local_values(job, values, spread)
    return with_positions(job, local, spread) if _variant(job, values).axes else (job, local)


def _local_values(job: Job, values: Values, spread: Spread | None) -> Values:
    """Each rank reads its own copy of a table."""
    return tuple([x if i in job.tables else _local(x, spread) for i, x in enumerate(values)])


def _local(value: Any, spread: Spread | None) -> Any:
    """The part of an operand that this rank's part of the result is computed from."""
    value, gradient = placed_alike(value, spread)
    return value.to_local(grad_placements=gradient) if gradient else value


def _wrap_all(results: Any, spread: Spread | None, out: Any) -> Any:
    if spread is None:
        return results
    return map_with_outs(lambda result, given: wrap(result, spread, given), results, out)
