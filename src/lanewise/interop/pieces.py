"""A call whose elements come in chunks or shards, or of which some are missing.

In a reduction each piece hands on its accumulators unrounded. The library combines them, and only
then are they finished and rounded, so the result is as accurate as that of one launch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend.calls import native
from lanewise.frontend.conversion import as_value
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BY_NAME, FLOAT64, INT64, DType
from lanewise.ir.simplify import cast
from lanewise.kernel.derivations import MASK, Placed, Present
from lanewise.kernel.job import Job, Values
from lanewise.kernel.kernel import kernel
from lanewise.layout.iteration import Shape
from lanewise.ops.reducers import REDUCERS, SUM, Reducer
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple


@native
def _finished(total: Value, count: Any, reducer: str, dtype: str) -> Value:
    result = REDUCERS[reducer].finish(total.node, cast(as_value(count).node, FLOAT64))
    return Value(result, BY_NAME[dtype])


@kernel
def _finish(total: Any, count: Any, reducer: str, dtype: str) -> Any:
    return _finished(total, count, reducer, dtype)


def finish(total: Any, count: Any, reducer: Reducer, dtype: DType) -> Any:
    """The result of an accumulator, of any library, that holds `count` terms."""
    return _finish(total, count, reducer.name, dtype.name)


class Pieces:
    """How a job with a reduction is computed in pieces, for a call of some dtypes."""

    def __init__(self, job: Job, call: Call) -> None:
        assert job.reduction is not None
        self._job, self._reduction, self._variant = job, job.reduction, call.variant
        self.reducers = job.reducers(len(call.outs))
        self.combiners = tuple([each and REDUCERS[each.combine] for each in self.reducers])
        self.dtypes: list[DType] = []
        """Those of the finished results."""
        self.accumulators: list[DType] = []
        for output, reducer in enumerate(self.reducers):
            own, term = call.variant.dtypes[output], call.variant.term_dtype(output)
            dtype = reducer.result_dtype(call.rules, own) if reducer else own
            self.dtypes.append(job.dtypes[output] if job.dtypes else dtype)
            held = reducer.accumulator(term, self.dtypes[-1]) if reducer else self.dtypes[-1]
            self.accumulators.append(call.rules.available(held))

    def unrounded(self, counts: int = 0) -> Job:
        """The job that gives a piece's accumulators, and sums some further outputs as counts."""
        reduction = self._reduction._replace(reducers=self.combiners + (SUM,) * counts)
        return self._job.replace(
            reduction=reduction, dtypes=(*self.accumulators, *[INT64] * counts)
        )

    def finished(self, totals: Sequence[Any], counts: Sequence[Any]) -> Any:
        """The job's results, from the combined accumulators and the number of terms in each."""
        results = list(totals)
        for i, (reducer, dtype) in enumerate(zip(self.reducers, self.dtypes, strict=True)):
            if reducer and (reducer is not self.combiners[i] or dtype is not self.accumulators[i]):
                results[i] = finish(totals[i], counts[i], reducer, dtype)
        return tuple(results) if self._variant.returns_tuple else results[0]


def placed(
    job: Job, call: Call, starts: Sequence[Any], shape: Shape, whole: Shape
) -> tuple[Job, Values]:
    """The job for a piece of this `shape` within a `whole`, and the values that it takes last.

    A start is a number, or an array without axes.
    """
    counted = slice(job.batch_rank, None)
    starts, shape, whole = starts[counted], shape[counted], whole[counted]
    outermost = next((axis for axis, length in enumerate(shape) if length > 1), len(shape))
    is_run = shape[outermost + 1 :] == whole[outermost + 1 :]
    # One job then does for arrays of every rank, as a foreach needs.
    if is_run and call.variant.axes == {None} and all(type(x) is int for x in starts):
        starts = [sum(x * math.prod(whole[axis + 1 :]) for axis, x in enumerate(starts))]
        whole = (math.prod(whole),)
    names = tuple([f"the_place_{job.count + i}" for i in range(2 * len(whole))])
    derived = job.derived(Placed(names, is_run), len(names), keywords=(*job.keywords, *names))
    return derived.counted_as_own(), (*starts, *whole)


def present(job: Job, *, has_mask: bool, skips_nan: bool = False, counted: bool = False) -> Job:
    """The job with missing results left out. If it `has_mask`, that is one more value."""
    if not (has_mask or skips_nan or counted):
        return job
    keywords = (*job.keywords, MASK) if has_mask else job.keywords
    return job.derived(Present(has_mask, skips_nan, counted), has_mask, keywords=keywords)


def reduce_present(
    job: Job,
    values: Values,
    run: Callable[[Job, Values], Any] = lambda job, values: job(*values),
    *,
    mask: Any = None,
    skips_nan: bool = False,
) -> Any:
    """Reduces the terms that are present. `run` gives the combined results of another job."""
    pieces = Pieces(job, job.describe(values))
    width = len(pieces.reducers)
    counted = any(each and each.needs_count for each in pieces.reducers)
    terms = pieces.unrounded(width * counted)
    terms = present(terms, has_mask=mask is not None, skips_nan=skips_nan, counted=counted)
    found = as_tuple(run(terms, values if mask is None else (*values, mask)))
    return pieces.finished(found[:width], found[width:] or [0] * width)
