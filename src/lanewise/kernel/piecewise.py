"""A job with reductions, on arrays that are cut into chunks or shards along some axes.

A total is *split* if it runs along a cut axis. The job then becomes a series of steps. Each runs on
every piece, reads the earlier split totals as further operands, and gives results, or accumulators
for the library to combine. Those are unrounded, so the results are as accurate as one launch's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from lanewise.autodiff.custom import primal_float_dtype, weak_floats_in
from lanewise.axes import Frame, last_axes, span
from lanewise.frontend.conversion import as_value
from lanewise.frontend.objects.arrays import framed
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, DType
from lanewise.ir.node import Node, postorder
from lanewise.ir.reductions import Span, count, spans_of, totals_in
from lanewise.ir.simplify import build, cast, const, rebuild, rewrite
from lanewise.kernel.derivations import with_keywords
from lanewise.kernel.job import Job, Values
from lanewise.ops.expansion import unmarked
from lanewise.ops.reducers import REDUCERS, SUM, Reducer
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple
from lanewise.variants.definition import Definition, stored_dtype

_EXTREMES = ("maximum", "minimum")


class Piecewise(NamedTuple):
    """The derivation of a step. Totals are numbered in the order in which the graph has them.

    Its `keywords` take the `known` totals, and then the whole array's lengths along the `cut` axes.
    It returns the accumulators of some `totals` and then some `outputs`. Of the errors that an
    element can raise, it keeps only those numbered in `errors`.
    """

    keywords: tuple[str, ...]
    cut: tuple[int, ...]
    known: tuple[int, ...]
    totals: tuple[tuple[int, Frame], ...]
    outputs: tuple[int, ...]
    errors: tuple[int, ...]

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, self.keywords)

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        trace, scope = current(), current().scopes[-1]
        extra = [as_value(kwargs.pop(name)).node for name in self.keywords]
        lengths = dict(zip(self.cut, extra[len(self.known) :], strict=True))
        with weak_floats_in(primal_float_dtype([*args, *kwargs.values()])):
            results = as_tuple(source(*args, **kwargs))
            dtypes = list(map(stored_dtype, results))
        raised = scope.raised if source.errors else ()
        roots = unmarked([*[x.node for x in results], *[x.condition for x in raised]])
        totals = totals_in(roots)

        def whole_count(axes: tuple[int, ...]) -> Node:
            factors = [cast(lengths[axis], FLOAT64) for axis in axes if axis in lengths]
            local = count(tuple([axis for axis in axes if axis not in lengths]))
            return reduce(lambda a, b: build("mul", FLOAT64, a, b), factors, local)

        given = {
            x: REDUCERS[x.attr[0]].finished(total, whole_count(x.attr[1]), x.dtype)
            for x, total in zip([totals[i] for i in self.known], extra, strict=False)
        }

        def change(old: Node, args: list[Node]) -> Node:
            return whole_count(old.attr) if old.op == "count" else rebuild(old, args)

        # They are all rewritten together, so that they share their loops.
        terms = [totals[i].args[0] for i, _ in self.totals]
        new = rewrite([*roots, *terms], change, given)
        trace.checks = dict(
            zip(rewrite(list(trace.checks), change), trace.checks.values(), strict=True)
        )
        scope.raised = tuple(
            x._replace(condition=new[len(results) + i], possible=rewrite([x.possible], change)[0])
            for i, x in enumerate(raised)
            if i in self.errors
        )
        made = []
        for (i, frame), term in zip(self.totals, new[len(roots) :], strict=True):
            seen = last_axes(frame, len(trace.frames.call))
            made.append(framed(_accumulator(totals[i], term), seen))
        for i in self.outputs:
            frame = trace.frames.of_result(results[i].node, results[i].inputs)
            made.append(framed(Value(new[i], dtypes[i]), frame))
        return tuple(made)


def _accumulator(total: Node, term: Node) -> Value:
    """A piece's part of a total, in a dtype that the library has.

    Without 64-bit integers, an extreme is clamped so that its identity does not wrap around.
    """
    reducer = REDUCERS[total.attr[0]]
    x = reducer.accumulated(term, total.attr[1])
    dtype = current().rules.available(x.dtype)
    if dtype is not x.dtype and dtype.is_integer and reducer.combiner in _EXTREMES:
        x = build("minimum", x.dtype, x, const(dtype.max, x.dtype))
        x = build("maximum", x.dtype, x, const(dtype.min, x.dtype))
    return Value(x, dtype)


class SplitTotal(NamedTuple):
    """A total that runs `across` cut axes. Each piece gives one entry along those."""

    number: int
    frame: Frame
    across: tuple[int, ...]
    reducer: Reducer
    """The reducer that combines the pieces' entries."""
    dtype: DType
    outputs: tuple[int, ...]
    """The outputs that are this sum, if it has no other use. Each piece can then round its part."""


class Step(NamedTuple):
    """One job that runs on every piece.

    It takes the call's values, the `known` totals, and the lengths of the cut axes. It returns the
    accumulators of its `totals`, and then the `outputs` with these numbers.
    """

    job: Job
    known: tuple[int, ...]
    totals: tuple[SplitTotal, ...]
    outputs: tuple[int, ...]
    lacking: Span
    """The cut axes that it does not run along. It reads no value that has one of them."""
    reads_lengths: bool


class _Item(NamedTuple):
    """A node to compute, after `stage` rounds of combining, along the cut axes in `domain`."""

    root: Node
    stage: int
    domain: Span


def plan_steps(job: Job, call: Call, frames: Sequence[Frame | None], cut: Span) -> list[Step]:
    """The steps of a call whose values have these frames. Empty if each piece can run the job."""
    variant, rank = call.variant, max(map(len, filter(None, job.without_tables(frames))), default=0)
    *roots, status = unmarked(variant.roots)
    totals = totals_in(roots)
    split = {x: i for i, x in enumerate(totals) if not cut.isdisjoint(x.attr[1])}
    axes = [axis for frame in job.without_tables(frames) if frame for axis in frame]
    whole = tuple([axis if axis in axes else None for axis in range(-rank, 0)])
    outputs = [span(x) & cut for x in variant.result_frames(whole)]
    if not split and set(outputs) == {cut} and not _counts([*roots, status], cut):
        return []

    batch = span(whole[: rank - variant.rank])
    spans, stages = _spans(roots, call, frames, whole), dict[Node, int]()
    for x in postorder(roots):
        stages[x] = max([stages[arg] for arg in x.args], default=0) + (x in split)
    errors = [_Item(x, stages[x], spans[x] & cut) for x in roots[len(outputs) :]]
    checked = max([x.stage for x in errors], default=0)
    items = [_Item(x, stages[x] - 1, (spans[x] | batch | Span(x.attr[1])) & cut) for x in split]
    items += [_Item(x, max(stages[x], checked), y) for x, y in zip(roots, outputs, strict=False)]

    def described(x: Node) -> SplitTotal:
        reducer = REDUCERS[x.attr[0]]
        held = reducer.accumulated(x.args[0], x.attr[1]).dtype
        if held is FLOAT64 is not call.rules.available(held) and reducer.combiner in _EXTREMES:
            raise _uncombinable(job, "a float64 extreme, which the library cannot hold")
        frame = tuple([axis if axis in spans[x] | batch else None for axis in whole])
        across = tuple(sorted(cut.intersection(x.attr[1])))
        same = _roundings(x, roots) if reducer.combiner == "add" else set()
        returned = tuple([i for i in range(len(outputs)) if roots[i] in same])
        if any(outputs[i].intersection(across) for i in returned):
            returned = ()
        reducer = SUM if reducer.is_mean else reducer
        return SplitTotal(split[x], frame, across, reducer, call.rules.available(held), returned)

    found, steps, unchecked = {i: described(x) for x, i in split.items()}, [], set(errors)
    for stage, domain in sorted(dict.fromkeys([x[1:] for x in items]), key=lambda x: x[0]):
        own = [i for i, x in enumerate(items) if x[1:] == (stage, domain)]
        made = [items[i].root for i in own if i < len(split)]
        given = tuple([i - len(split) for i in own if i >= len(split)])
        raising = [i for i, x in enumerate(errors) if x.stage <= stage and x.domain <= domain]
        unchecked -= {errors[i] for i in raising}
        needed = [*[x.args[0] for x in made], *[roots[i] for i in given]]
        needed += [errors[i].root for i in raising]
        read = postorder(needed, edges=lambda x: () if x in split else x.args)
        known = tuple(sorted(split[x] for x in read if x in split))
        names = tuple([f"the_whole_{job.count + i}" for i in range(len(known) + len(cut))])
        gives = tuple([found[split[x]] for x in made])
        derivation = Piecewise(
            names, tuple(sorted(cut)), known, tuple([x[:2] for x in gives]), given, tuple(raising)
        )
        dtypes = job.dtypes and (*[x.dtype for x in gives], *[job.dtypes[i] for i in given])
        step = job.extended(derivation, names).counted_as_own().replace(dtypes=dtypes)
        step = step.framed([*frames, *[found[i].frame for i in known]])
        reads_lengths = bool(given or known) or _counts(needed, cut)
        steps.append(Step(step, known, gives, given, cut - domain, reads_lengths))
    if unchecked:
        raise _uncombinable(job, "an error of single elements that depends on a total")
    return steps


def run_steps(
    steps: Iterable[Step],
    run: Callable[[Step, Values], Sequence[Any]],
    combine: Callable[[SplitTotal, Any], Any],
) -> list[Any]:
    """Returns the job's results.

    `run` runs a step on every piece, given its known totals. `combine` makes a total from the
    pieces' accumulators.
    """
    totals: dict[int, Any] = {}
    results: dict[int, Any] = {}
    for step in steps:
        found = run(step, tuple([totals[i] for i in step.known]))
        totals |= {x.number: combine(x, y) for x, y in zip(step.totals, found, strict=False)}
        results |= zip(step.outputs, found[len(step.totals) :], strict=True)
    return [results[i] for i in range(len(results))]


def _spans(
    roots: Sequence[Node], call: Call, frames: Sequence[Frame | None], whole: Frame
) -> dict[Node, Span]:
    """The axes along which each node may vary."""
    given = dict(enumerate(frames))
    inputs = [span(given.get(source) or ()) for source in call.input_sources]

    def leaf_span(x: Node) -> Span:
        if x.op == "position":
            seen = whole[call.binding.batch_rank :]
            return span(seen if x.attr is None else seen[x.attr :][:1])
        return inputs[x.attr[0]] if x.op == "input" else Span()

    return spans_of(roots, leaf_span)


def _counts(roots: Sequence[Node], cut: Span) -> bool:
    """Whether a graph reads the number of elements along a cut axis."""
    return any(x.op == "count" and not cut.isdisjoint(x.attr) for x in postorder(roots))


def _roundings(total: Node, roots: Sequence[Node]) -> set[Node]:
    """A total and its casts, or the empty set if anything else is computed from them."""
    made = {total}
    for x in postorder(roots):
        if not made.isdisjoint(x.args):
            if x.op != "cast" or x.dtype.kind != total.dtype.kind:
                return set()
            made.add(x)
    return made


def _uncombinable(job: Job, what: str) -> ValueError:
    return ValueError(
        f"`{job.name}` reduces along an axis that is in pieces, and has {what}; rechunk or reshard "
        "the arguments so that the reduced axes are whole"
    )
