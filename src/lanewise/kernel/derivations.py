"""The functions that are derived from a kernel's for autograd, pieces and missing values.

Each derivation is a small record of plain values, so a job that has some can be named and pickled.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from inspect import Parameter, Signature
from typing import Any, Protocol

from lanewise.axes import Frame, normalise_axis
from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.objects.arrays import framed
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT64
from lanewise.ir.node import FALSE, Node
from lanewise.ir.simplify import build, cast, const, either, negate, select
from lanewise.kernel.wrapping import Derived
from lanewise.locks import imported
from lanewise.ops.record import lw
from lanewise.ops.reducers import Reducer
from lanewise.planning.results import as_tuple
from lanewise.tuples import NamedTuple
from lanewise.variants.binding import bind
from lanewise.variants.definition import Definition

MASK = "the_joined_masks"


def autodiff() -> Any:
    """Loaded on first need, so that a program without derivatives starts sooner."""
    return imported("lanewise.autodiff.derivatives")


def inline(source: Definition, keywords: Sequence[str], values: Sequence[Any]) -> Any:
    """Traces a function on values, the last of which have these keywords."""
    split = len(values) - len(keywords)
    return source(*values[:split], **dict(zip(keywords, values[split:], strict=True)))


class Tangent(NamedTuple):
    """From a call's values and a tangent for those at `positions`, each output's tangent."""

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
    """From a call's values and the `given` outputs' cotangents, the gradients at `positions`.

    If one of the outputs' `reducers` needs the number of terms, that is the last argument.
    """

    value_count: int
    keywords: tuple[str, ...]
    positions: tuple[int, ...]
    given: tuple[bool, ...]
    reducers: tuple[Reducer | None, ...]
    frames: tuple[Frame, ...] = ()
    """As `autodiff.derivatives.gradients` takes them."""
    saved: int = 0
    """How many totals of the forward pass follow the cotangents. See `Saving`."""

    @property
    def needs_count(self) -> bool:
        return any(each and each.needs_count for each in self.reducers)

    def define(self, source: Definition) -> Definition:
        return _positional(
            "backward", self, source, sum(self.given) + self.needs_count + self.saved
        )

    def trace(self, source: Definition, *values: Any) -> Any:
        function, primals, extra = _primal_call(self, source, values)
        cotangents = [next(extra) if is_given else None for is_given in self.given]
        count = next(extra) if self.needs_count else None
        for output, reducer in enumerate(self.reducers):
            if reducer and self.given[output]:
                cotangents[output] = reducer.gradient(cotangents[output], count)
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
    """The function that ran, its values followed by its defaults, and the extra values."""
    count = derivation.value_count
    slots, keywords, defaults, _ = bind(source, count, derivation.keywords)
    end = len(values) - len(defaults)

    def function(primals: Sequence[Any]) -> Any:
        return inline(source, keywords, [primals[slot.source] for slot in slots])

    return function, [*values[:count], *values[end:]], map(as_value, values[count:end])


class Saving(NamedTuple):
    """The results, and then the totals that they are made of, for a backward pass to read."""

    def define(self, source: Definition) -> Definition:
        return _with_keywords(self, source, ())

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        results, call = as_tuple(source(*args, **kwargs)), current().frames.call
        totals = imported("lanewise.autodiff.rows").totals_of([x.node for x in results])
        frames = (tuple([None if axis in x.attr[1] else axis for axis in call]) for x in totals)
        return (*results, *map(framed, (Value(x, x.dtype) for x in totals), frames))


class Placed(NamedTuple):
    """The results on a piece of an array, with positions that count over the whole.

    Further `keywords` give the piece's start along each axis, and then the whole array's lengths.
    If it `is_run`, the piece's elements follow one another in the whole's C order.
    """

    keywords: tuple[str, ...]
    is_run: bool

    def define(self, source: Definition) -> Definition:
        return _with_keywords(self, source, self.keywords)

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
    """The results, with 0 for each that is missing, so that it adds nothing to a sum.

    A result is missing where it is NaN, if `skips_nan`, and where the keyword MASK is true,
    if `has_mask`. A masked element enters no loop, which might not end on what fills its place.
    If `counted`, each result has one more output, which is 1 where it is present and otherwise 0.
    """

    has_mask: bool = False
    skips_nan: bool = False
    counted: bool = False

    def define(self, source: Definition) -> Definition:
        return _with_keywords(self, source, [MASK] * self.has_mask)

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        masked = FALSE
        if self.has_mask:
            masked = truth(kwargs.pop(MASK))
            current().wanted = negate(masked)
        returned = source(*args, **kwargs)
        terms, counts = [], []
        for x in returned if isinstance(returned, tuple) else (returned,):
            missing = either(masked, truth(lw.isnan(x))) if self.skips_nan else masked
            terms.append(Value(select(missing, const(0, x.node.dtype), x.node), *x.typed))
            counts += [Value(cast(negate(missing), INT64), INT64)] * self.counted
        return (*terms, *counts) if counts or isinstance(returned, tuple) else terms[0]


def _with_keywords(
    derivation: Placed | Present | Saving, source: Definition, names: Sequence[str]
) -> Definition:
    """A function that takes its source's arguments, and some more by keyword."""
    parameters = list(source.signature.parameters.values())
    parameters += [Parameter(name, Parameter.KEYWORD_ONLY) for name in names]
    signature = source.signature.replace(parameters=sorted(parameters, key=lambda x: x.kind))
    return Derived(source.name, signature, source.static, derivation.trace, source)


class Derivation(Hashable, Protocol):
    def define(self, source: Definition) -> Definition: ...
