"""`Job`: the one description of a call apart from its values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from lanewise.arrays.libraries import adapter_for
from lanewise.axes import Frame, last_axes
from lanewise.frontend.errors import KernelError
from lanewise.ir.dtypes import DType
from lanewise.ir.promotion import Rules
from lanewise.kernel import registry
from lanewise.kernel.derivations import Derivation, Reduced, Tangent
from lanewise.locks import imported
from lanewise.ops.reducers import Reducer
from lanewise.planning.call import Call
from lanewise.planning.execution import run_call
from lanewise.planning.foreach import Entries, flatten, run_foreach
from lanewise.planning.launch import Launch
from lanewise.planning.replay import record, teach
from lanewise.runtime._native import Replay, Replayer, call_natively
from lanewise.variants.specialiser import Selection, all_hold, store
from lanewise.variants.variant import MayRaise

if TYPE_CHECKING:
    from lanewise.kernel.kernel import Kernel

T = TypeVar("T")
Values = tuple[Any, ...]
"""A call's positional arguments, followed by those that it gives by keyword."""

REFUSALS = (KernelError, TypeError, ValueError, RuntimeError)
"""What a call raises, before it writes anything, if its arrays do not suit it."""

_FIELDS = (
    "count",
    "keywords",
    "derivations",
    "dtypes",
    "scalars",
    "batch_rank",
    "frames",
)


class Job(Replayer):
    """What to do with `count` values, the last of which have these `keywords`.

    Jobs are interned: get one from `job_for` or `replace`. A job computes its `kernel` after
    applying some `derivations`, such as taking the tangent. If `dtypes` are given, the outputs have
    those in place of their own.

    The other fields undo what a library has done to the arrays' shapes. The first `batch_rank` axes
    of the call were added by `vmap`, so `lw.index` does not count along them. The arrays at the
    positions in `scalars` have only such axes, and promote as if they had none. `frames` has the
    frame in which the function sees each of the first values, or None for one that is not an array.
    """

    def __init__(
        self,
        kernel: Kernel,
        count: int,
        keywords: tuple[str, ...],
        derivations: tuple[Derivation, ...] = (),
        dtypes: tuple[DType, ...] | None = None,
        scalars: tuple[int, ...] = (),
        batch_rank: int = 0,
        frames: tuple[Frame | None, ...] = (),
    ) -> None:
        self.kernel = kernel
        self.count = count
        self.keywords = keywords
        self.derivations = derivations
        self.dtypes = dtypes
        self.scalars = scalars
        self.batch_rank = batch_rank
        self.frames = frames
        self._specialiser = kernel._specialiser
        for each in derivations:
            self._specialiser = self._specialiser.derived(each, each.define)
        binding = self._specialiser.binding(count, keywords)
        slots = [x._replace(scalar=True) if x.source in scalars else x for x in binding.slots]
        slots = [x._replace(frame=frames[x.source]) if x.source < len(frames) else x for x in slots]
        self._binding = binding._replace(slots=tuple(slots), batch_rank=batch_rank)
        self.labels = [slot.label for slot in sorted(slots)[:count]]
        self.static = frozenset([x.source for x in slots if x.static and x.source < count])
        """The positions of the values that go to static parameters."""
        defaults = [
            (x.label, binding.defaults[x.source - count]) for x in slots if x.source >= count
        ]
        self.array_defaults = [label for label, x in defaults if adapter_for(type(x))]
        """The parameters whose defaults are arrays. No library sees those."""
        self.tables = frozenset([x.source for x in slots if x.table and x.source < count])
        """The positions of the values that go to tables."""
        self._memory: dict[Hashable, Any] = {}
        super().__init__(sum([1 << position for position in self.static]) % 2**64, frozenset())

    @property
    def name(self) -> str:
        return self._specialiser.definition.name

    @property
    def fields(self) -> tuple[Any, ...]:
        """The arguments after the kernel with which `job_for` gives this job."""
        return tuple([getattr(self, name) for name in _FIELDS])

    def __reduce__(self) -> tuple[Any, ...]:
        return job_for, (self.kernel, *self.fields)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Caches what a library works out, in a bounded table that is freed with the job."""
        if (found := self._memory.get(key)) is None:
            found = store(self._memory, key, make())
        return found

    def remember_guarded(self, key: Hashable, make: Callable[[], T]) -> T:
        """Like `remember`, but makes the value again once one of its `guards` has failed."""
        try:
            found = self._memory.get(key)
        except TypeError:  # the key holds an unhashable argument, which `make` refuses by name
            return make()
        if found is None or not all_hold(found.guards):
            found = store(self._memory, key, make())
        return found

    def forget(self, derivation: Derivation, derived: Job) -> None:
        """Drops a derived job from every cache, which frees what its derivation holds."""
        self._memory.pop(derivation, None)
        self._specialiser.forget(derivation)
        for key, job in list(self.kernel._jobs.items()):
            if job.derivations[: len(derived.derivations)] == derived.derivations:
                self.kernel._jobs.pop(key, None)

    # Other jobs

    def replace(self, **changes: Any) -> Job:
        return job_for(self.kernel, *[changes.get(name, getattr(self, name)) for name in _FIELDS])

    def reducing(
        self, reducer: Reducer, axis: Any = None, keepdims: Any = False, dtype: Any = None
    ) -> Job:
        """The job that reduces each result, with the options that `Kernel.sum` was given."""
        reduced = Reduced.of(reducer, axis, keepdims, dtype)
        return self.remember(reduced, lambda: self.extended(reduced).counted_as_own())

    def extended(self, derivation: Derivation, keywords: tuple[str, ...] = ()) -> Job:
        """The job of a derivation that takes this job's arguments, and more by keyword."""
        return self.derived(derivation, len(keywords), keywords=(*self.keywords, *keywords))

    def derived(self, derivation: Derivation, extra: int, **changes: Any) -> Job:
        """The job of a derivation that takes this job's values and `extra` more, by position."""
        flat = {"count": self.count + extra, "keywords": ()}
        return self.replace(derivations=(*self.derivations, derivation), **flat | changes)

    def counted_as_own(self) -> Job:
        """Makes `Kernel.cache_info` count what this job compiles, and returns the job."""
        self._specialiser.counters = self.kernel._specialiser.counters
        return self

    def tangent(self, positions: tuple[int, ...]) -> Job:
        """Takes the values and a tangent for some of them, and gives each output's tangent."""
        self.refuse_table_gradients(positions)
        return self.derived(Tangent(self.count, self.keywords, positions), len(positions))

    def framed(self, frames: Sequence[Frame | None]) -> Job:
        """The job that sees its values in these frames, even if a library cuts or batches them."""
        rank = max([len(x) for x in self.without_tables(frames) if x], default=0) - self.batch_rank
        new = [x and last_axes(x, rank) for x in frames[len(self.frames) :]]
        return self.replace(frames=(*self.frames, *new))

    def batched(self, **changes: Any) -> Job:
        """The job for values that have one more axis in front, which the function does not see."""
        return self.replace(batch_rank=self.batch_rank + 1, **changes)

    # Describing

    def without_tables(self, values: Sequence[Any]) -> Sequence[Any]:
        """The values, with None in place of each table, which has no part in broadcasting."""
        return [None if i in self.tables else x for i, x in enumerate(values)]

    def refuse_tables(self, positions: Iterable[int], reason: str) -> None:
        """Raises if the value at one of these positions is a table."""
        if refused := self.tables.intersection(positions):
            names = self.kernel._definition.tables if self.derivations else ()
            label = "' or '".join(names) if self.derivations else self.labels[min(refused)]
            what = f"'{label}'" if label else "a captured array"
            raise TypeError(f"{what} is a table of `{self.kernel.__name__}`, so {reason}")

    def refuse_table_gradients(self, positions: Iterable[int]) -> None:
        self.refuse_tables(
            positions, "it has no gradient; detach it, or index it outside the kernel"
        )

    def refuse_table_batches(self, positions: Iterable[int]) -> None:
        self.refuse_tables(positions, "vmap cannot map it; give it an index for the sample")

    def describe(self, values: Values, out: Any = None, rules: Rules | None = None) -> Call:
        """The checked call, with its shape and variant. Nothing is compiled or run.

        Without `rules`, the values may be of any library. With them, they are plain arrays, or
        abstract operands that promote by those rules.
        """
        if rules is None:
            values, out, rules = registry.unwrap(values, self.labels, out)
        return Call(self._specialiser, self._binding, values, out, rules)

    def launch(self, call: Call) -> Launch:
        """The shapes, strides and dtypes of a described call's outputs, and how to compute them."""
        return Launch(call, self.dtypes)

    def entries(self, values: Values, out: Any = None) -> Entries:
        """The calls that a foreach on these lists stands for."""
        return Entries(self._binding, values, out)

    def columns(self, rows: Sequence[Values]) -> Values:
        """Turns the values of each entry into the lists that a foreach takes."""
        columns = enumerate(zip(*rows, strict=True))
        return tuple([items[0] if i in self.static else list(items) for i, items in columns])

    # Running

    replay = Replayer._replay
    """The fast path alone. It returns NotImplemented for values that a library must see."""
    replay_each = Replayer._replay_each

    def __call__(self, /, *values: Any, out: Any = None) -> Any:
        """Runs on the values of any library. The interpreter tries the fast path first."""
        library = registry.find((*values, *out) if isinstance(out, tuple) else (*values, out))
        return library.call(self, values, out) if library else self.run_in_python(values, out)

    def foreach(self, values: Values, out: Any = None) -> Any:
        """Runs on lists of the values of any library."""
        library = registry.find(flatten(values, out))
        return library.foreach(self, values, out) if library else self.run_each(values, out)

    def run(self, values: Values, out: Any = None, ran: list[Selection] | None = None) -> Any:
        """Runs on plain arrays, and tells no library. The fast path adds its variant to `ran`."""
        results = self.replay(values, out, ran)
        return self.run_in_python(values, out) if results is NotImplemented else results

    def run_each(self, values: Values, out: Any = None, ran: list[Selection] | None = None) -> Any:
        """Runs a foreach on plain arrays, as `run` does a call."""
        results = self.replay_each(values, out, ran)
        if results is not NotImplemented:
            return results
        return self._each_in_python(values, out)

    def run_in_python(self, values: Values, out: Any = None) -> Any:
        """Plans and runs a call on plain arrays without the fast path."""
        call = Call(self._specialiser, self._binding, values, out)
        teach(call.adapter, values)
        if not call.variant.may_always_raise:
            with suppress(MayRaise):
                return run_call(call, self.launch)
        return self.checked([(call, values)]).run(values, out)

    def checked(self, calls: Sequence[tuple[Call, Values]]) -> Job:
        """Raises for the first element that has an error, or returns the job without its checks."""
        job: Job = imported("lanewise.kernel.raising").checked(self, calls)
        return job

    def _each_in_python(self, values: Values, out: Any) -> Any:
        entries = self.entries(values, out)
        with suppress(MayRaise):
            return run_foreach(self._specialiser, entries)
        calls = [(Call(self._specialiser, self._binding, row), row) for row in entries.rows()]
        return self.checked(calls).run_each(values, out)

    def _record(
        self, values: Values, _: Any, out: Any, options: Any, batched: bool
    ) -> Replay | None:
        """Plans a call that the fast path has not met. `Kernel.sum` adds its `options`."""
        job = self.reducing(*options) if options else self
        call = Call(job._specialiser, job._binding, values, out)
        if call.variant.may_always_raise:
            return None
        return record(job, job.launch(call), self.count, batched)


call_natively(Job)


def job_for(kernel: Kernel, count: int, keywords: tuple[str, ...] = (), *more: Any) -> Job:
    """The one job with these fields. It is stored with its kernel, so both are freed together."""
    key: tuple[Any, ...] = (count, keywords, *more) if any(more) else (count, keywords)
    return kernel._jobs.get(key) or store(kernel._jobs, key, Job(kernel, *key))
