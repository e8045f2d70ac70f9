"""The functions that are derived from a kernel's for autograd, pieces and missing values.

Each derivation is a small record of plain values, so a job that has some can be named and pickled.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from inspect import Parameter, Signature
from typing import Any, Protocol

from lanewise.axes import Frame, axis_index, normalise_axis, span
from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.objects.arrays import frame_of, framed, inputs_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, INT32, INT64, find_dtype
from lanewise.ir.node import FALSE, Node
from lanewise.ir.simplify import both, build, cast, const, negate
from lanewise.kernel.wrapping import Derived
from lanewise.locks import imported
from lanewise.ops.reducers import AMIN, Reducer
from lanewise.planning.results import as_tuple, map_results
from lanewise.tuples import NamedTuple
from lanewise.variants.binding import bind
from lanewise.variants.definition import Definition, inline

MASK = "the_joined_masks"
MASK_BITS = 63
"""The bits that MASK has. If a call has more masks than this, some share a bit."""


def autodiff() -> Any:
    """Imports `autodiff` when it is first needed, so that other programs start sooner."""
    return imported("lanewise.autodiff.derivatives")


class Tangent(NamedTuple):
    """Forward mode: takes a call's values and the tangents of those at `positions`.

    It returns the tangent of each output.
    """

    value_count: int
    keywords: tuple[str, ...]
    positions: tuple[int, ...]

    def define(self, source: Definition) -> Definition:
        return _positional("tangent", self, source, len(self.positions))

    def trace(self, source: Definition, *values: Any) -> Any:
        function, primals, extra = _primal_call(self, source, values)
        directions = dict(zip(self.positions, extra, strict=True))
        return autodiff().tangents(function, primals, directions)


class Gradient(NamedTuple):
    """Reverse mode: takes a call's values and the cotangents of the `given` outputs.

    It returns the gradients of the values at `positions`.
    """

    value_count: int
    keywords: tuple[str, ...]
    positions: tuple[int, ...]
    given: tuple[bool, ...]
    frames: tuple[Frame, ...] = ()
    """The frames of the call, of each output and of each gradient, or none if nothing is summed."""
    saved: int = 0
    """How many totals of the forward pass follow the cotangents. See `Saving`."""

    def define(self, source: Definition) -> Definition:
        return _positional("backward", self, source, sum(self.given) + self.saved)

    def trace(self, source: Definition, *values: Any) -> Any:
        function, primals, extra = _primal_call(self, source, values)
        cotangents = [next(extra) if is_given else None for is_given in self.given]
        return autodiff().gradients(
            function, primals, self.positions, cotangents, self.frames, list(extra)
        )


def _positional(
    role: str, derivation: Tangent | Gradient, source: Definition, extra: int
) -> Definition:
    """A function that takes a call's values by position, and then `extra` more.

    The defaults that the call used come last, so that they are run-time values here too.
    """
    count = derivation.value_count
    slots, _, defaults, _ = bind(source, count, derivation.keywords)
    parameters = [
        Parameter(f"value{i}", Parameter.POSITIONAL_ONLY, default=default)
        for i, default in enumerate([*[Parameter.empty] * (count + extra), *defaults])
    ]
    own = [*parameters[:count], *parameters[count + extra :]]
    static, signature = [own[x.source].name for x in slots if x.static], Signature(parameters)
    name, tables = f"{role}({source.name})", [own[x.source].name for x in slots if x.table]
    definition = Derived(name, signature, static, derivation.trace, source, tables=tables)
    definition.errors = None  # the forward pass has checked the elements
    return definition


def _primal_call(
    derivation: Tangent | Gradient, source: Definition, values: Sequence[Any]
) -> tuple[Callable[..., Any], list[Any], Iterator[Value]]:
    """Returns the function that ran, its values and defaults, and the values that follow those."""
    count = derivation.value_count
    slots, keywords, defaults, _ = bind(source, count, derivation.keywords)
    end = len(values) - len(defaults)

    def function(primals: Sequence[Any]) -> Any:
        return inline(source, keywords, [primals[slot.source] for slot in slots])

    return function, [*values[:count], *values[end:]], map(as_value, values[count:end])


class Reduced(NamedTuple):
    """Reduces each result as an array of its own shape. This is `Kernel.sum` and `Kernel.mean`."""

    reducer: Reducer
    axis: tuple[int | str, ...] | None
    keepdims: bool
    dtype: Any

    @classmethod
    def of(cls, reducer: Reducer, axis: Any, keepdims: Any, dtype: Any) -> Reduced:
        """Takes the options as users give them. An axis given by name is resolved while tracing."""
        if axis is not None:
            named = axis if isinstance(axis, Sequence) and not isinstance(axis, str) else (axis,)
            axis = tuple([x if isinstance(x, str) else axis_index(x) for x in named])
        return cls(reducer, axis, bool(keepdims), find_dtype(dtype) or dtype)

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, ())

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        returned, trace = source(*args, **kwargs), current()
        trace.widened |= source.origin.widened
        trace.frames.takes_all = True
        reduced = imported("lanewise.ops.reductions").reduced

        def total(x: Value) -> Value:
            trace.frames.reduced = ()  # these axes need not be the function's own
            made: Value = reduced(self.reducer, as_result(x), self.axis, self.keepdims, self.dtype)
            return made

        return map_results(total, returned)


def as_result(x: Value) -> Value:
    """A result as an array of the shape that it is returned in."""
    return framed(x, current().frames.of_result(x.node, x.inputs))


class Saving(NamedTuple):
    """Returns the results and then the totals inside them, which a backward pass reads."""

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, ())

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        results, call = as_tuple(source(*args, **kwargs)), current().frames.call
        totals = imported("lanewise.autodiff.rows").totals_of([x.node for x in results])
        frames = (tuple([None if axis in x.attr[1] else axis for axis in call]) for x in totals)
        return (*results, *map(framed, (Value(x, x.dtype) for x in totals), frames))


class Placed(NamedTuple):
    """Runs the function on a chunk or shard, with positions that count over the whole array.

    Further `keywords` give the piece's start along each axis, and then the whole array's lengths.
    If it `is_run`, the piece's elements follow one another in the whole's C order.
    """

    keywords: tuple[str, ...]
    is_run: bool

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, self.keywords)

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        trace, local, rank = current(), current().position, len(self.keywords) // 2
        extra = [cast(as_value(kwargs.pop(name)).node, INT64) for name in self.keywords]
        starts, lengths = extra[:rank], extra[rank:]

        def in_c_order(indices: Sequence[Node]) -> Node:
            total = const(0, INT64)
            for index, length in zip(indices, lengths, strict=True):
                total = build("add", INT64, build("mul", INT64, total, length), index)
            return total

        def whole(axis: int | None) -> Node:
            if axis is not None:
                start = starts[normalise_axis(axis, rank, "lw.index(axis)")]
                return build("add", INT64, local(axis), start)
            within = local(None) if self.is_run else in_c_order([*map(local, range(rank))])
            return build("add", INT64, within, in_c_order(starts))

        trace.position = whole
        return source(*args, **kwargs)


class Present(NamedTuple):
    """Runs the function for a library with missing values, which reductions leave out.

    A term is missing if it is NaN and the library has labels. With `has_mask`, it is also missing
    where the keyword argument MASK is true. A masked element enters no loop, since the loop might
    never end on the value that fills its place.

    In a function with reductions, MASK has a bit for each of its `owners`, so a term is left out
    only if a value that it is computed from is masked. A result is masked where all the elements
    that were reduced into it are. The results are followed by their masks.
    """

    has_mask: bool = False
    owners: tuple[int, ...] = ()
    """The positions of the values that have masks."""
    labelled_by: str | None = None
    names: tuple[str | None, ...] = ()
    """The names of the call's axes."""
    has_bare_arrays: bool = False
    resized: tuple[tuple[int, int], ...] = ()
    """The position and axis of each value whose length was changed by aligning labels."""

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, [MASK] * self.has_mask)

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        trace, frames = current(), current().frames
        frames.labelled_by = self.labelled_by or frames.labelled_by
        frames.may_lack_labels |= self.has_bare_arrays
        frames.names = self.names or frames.names
        bits = kwargs.pop(MASK, False)
        mask, values = truth(bits), (*args, *kwargs.values())
        frames.resized |= {(i, axis) for at, axis in self.resized for i in _inputs(values[at])}
        trace.wanted = both(trace.wanted, negate(mask))
        if not self.owners:
            return source(*args, **kwargs)
        own, owners = frames.hide(mask), [_inputs(values[at]) for at in self.owners]

        def masked(axes: frozenset[int], inputs: frozenset[int] | None = None) -> Node:
            chosen = mask
            # A term that has read the mask itself, as a loop does, is missing if any bit is set.
            if inputs is not None and inputs.isdisjoint(_inputs(bits)):
                wanted = {i % MASK_BITS for i, each in enumerate(owners) if each <= inputs}
                if not wanted:
                    return FALSE
                if len(wanted) < len(owners):
                    chosen = truth(bits & sum(1 << i for i in wanted))
            others = tuple(sorted(own - axes))
            least = AMIN.over(cast(chosen, INT32), others)
            return cast(least, BOOL) if others else chosen

        trace.masked = masked
        results = list(map(as_result, as_tuple(source(*args, **kwargs))))
        shapes = list(map(frame_of, results))
        return (*results, *[framed(Value(masked(span(x)), BOOL), x) for x in shapes])


def _inputs(x: Any) -> frozenset[int]:
    return inputs_of([x.node]) if isinstance(x, Value) else frozenset()


def with_keywords(derivation: Any, source: Definition, names: Sequence[str]) -> Definition:
    """A function that takes its source's arguments, and some more by keyword."""
    parameters = list(source.signature.parameters.values())
    parameters += [Parameter(name, Parameter.KEYWORD_ONLY) for name in names]
    signature = source.signature.replace(parameters=sorted(parameters, key=lambda x: x.kind))
    return Derived(source.name, signature, source.static, derivation.trace, source)


class Derivation(Hashable, Protocol):
    """A hashable record that makes a new definition from a kernel's."""

    def define(self, source: Definition) -> Definition: ...
