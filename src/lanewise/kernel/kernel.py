"""`Kernel`: a scalar function that is called on arrays.

A call tries three things in turn. The C base class replays a call like an earlier one, asking
`_record` to plan it the first time. Failing that, a `Library` may claim the call.
Failing that, Python runs it, and raises whatever is wrong with it. A function that needs more
of a call than its types goes through `staging`, and one whose elements may raise through `raising`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from inspect import Signature
from types import CodeType, FunctionType, MethodType
from typing import Any, Literal, TypeVar, overload

from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import Guard
from lanewise.frontend.value import Value
from lanewise.kernel import methods, registry
from lanewise.kernel.job import Job, Values, job_for
from lanewise.locks import imported
from lanewise.ops.record import Op
from lanewise.ops.reducers import MEAN, SUM
from lanewise.planning.results import as_tuple
from lanewise.runtime._native import Replay, Replayer, call_natively
from lanewise.tuples import NamedTuple
from lanewise.variants.binding import static_positions
from lanewise.variants.definition import Definition
from lanewise.variants.specialiser import Specialiser

Rule = TypeVar("Rule", bound=Callable[..., Any])


class CacheInfo(NamedTuple):
    compiled: int
    """The number of variants that this process has compiled."""
    loaded: int
    """The number that it has read from the disk cache."""


class Kernel(Replayer):
    """A scalar function that runs on arrays as one fused kernel. Made by `lanewise.kernel`."""

    def __init__(self, definition: Definition, module: str, qualname: str) -> None:
        super().__init__(static_positions(definition), frozenset(definition.static))
        registry.KERNELS[id(self)] = self
        self._definition = definition
        self._specialiser = Specialiser(definition)
        self._jobs: dict[object, Job] = {}
        self._needs: dict[object, Any] = {}
        """The `staging.Needs` of each kind of call that has to be staged."""
        self._bound: tuple[Any, Kernel] | None = None
        """For a method's kernel, the instance and the kernel in its class."""
        self._reserved = [n for n in ("axis", "keepdims") if n in definition.signature.parameters]
        parameters = definition.signature.parameters.values()
        self._takes_dtype = any(x.name == "dtype" or x.kind is x.VAR_KEYWORD for x in parameters)
        self.__name__ = definition.name
        self.__qualname__ = qualname
        self.__module__ = module
        self.__doc__ = definition.doc
        self.__signature__: Signature = definition.signature

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Runs the function on each element of the broadcast arguments.

        `out` is an array of the result's exact shape to write to, or a tuple of them.
        """
        # The interpreter reaches this only when the fast path declines (see `call_natively`).
        if registry.is_compiling():
            return registry.compiler().enter(self, "__call__", args, kwargs, {"out": out})
        values = (*args, *kwargs.values()) if kwargs else args
        library = registry.find((*values, *as_tuple(out)) if out is not None else values)
        if library is None and Value in map(type, values):
            if out is not None:
                raise TypeError("'out' has no meaning inside a kernel; use the returned value")
            return self._definition(*args, **kwargs)

        def run(job: Job, given: Values) -> Any:
            # A staged call has more values, and a captured array may be one.
            if found := library if given is values else registry.find((*given, *as_tuple(out))):
                return found.call(job, given, out)
            return job.run(given, out) if job.derivations else job.run_in_python(given, out)

        return _attempt(run, job_for(self, len(values), tuple(kwargs)), values)

    def sum(self, /, *args: Any, axis: Any = None, keepdims: bool = False, **kwargs: Any) -> Any:
        """The sum of each result over `axis` (all of its axes, one or a tuple), with no temporary.

        `dtype=` is that of the terms and of the sum, unless the function takes that keyword.
        """
        return self._reduce(args, kwargs, (SUM, axis, keepdims))

    def mean(self, /, *args: Any, axis: Any = None, keepdims: bool = False, **kwargs: Any) -> Any:
        """The mean of each result, with the options of `sum`."""
        return self._reduce(args, kwargs, (MEAN, axis, keepdims))

    def foreach(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Calls the kernel on each entry of lists of arrays, in few launches.

        An argument that is not a list goes to every entry. `out` is a list, or a tuple of lists for
        several results, and so is the value returned.
        """
        if registry.is_compiling():
            return registry.compiler().enter(self, "foreach", args, kwargs, {"out": out})
        values, keywords = ((*args, *kwargs.values()), tuple(kwargs)) if kwargs else (args, ())
        job = self._jobs.get((len(values), keywords)) or job_for(self, len(values), keywords)

        def run(job: Job, given: Values) -> Any:
            results = job.replay_each(given, out, None)
            return job.foreach(given, out) if results is NotImplemented else results

        return _attempt(run, job, values, is_foreach=True)

    def partials(self, rule: Rule) -> Rule:
        """Decorates a rule that gives the kernel's derivatives in place of its body's.

        `rule(result, *args, **kwargs)` returns one partial derivative for each positional
        parameter (None for none), and one such tuple for each output when there are several.
        """
        self._definition.set_rule(rule)
        return rule

    def explain(self, /, *args: Any, out: Any = None, assembly: bool = False, **kwargs: Any) -> str:
        """What a call would do: dtypes, merged shape, the loop chosen and why, and the graph.

        With `assembly=True`, also the machine code or PTX. Nothing is run.
        """
        values = (*args, *kwargs.values())

        def run(job: Job, given: Values) -> Any:
            library = registry.find(given)
            call = library.describe(job, given, out) if library else job.describe(given, out)
            return imported("lanewise.planning.explain").explain(call, assembly)

        return str(_attempt(run, job_for(self, len(values), tuple(kwargs)), values))

    def cache_info(self) -> CacheInfo:
        """How many variants of this kernel were compiled, and how many read from disk."""
        counters = self._specialiser.counters
        return CacheInfo(counters.compiled, counters.loaded)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """The plain function. A built-in or a derivative has none."""
        if type(self._definition) is not Definition:
            raise AttributeError("__wrapped__")
        return self._definition.function

    @property
    def __code__(self) -> CodeType:
        """That of a bound method. `torch.export` reads it from a module's `forward`."""
        if not isinstance(self._definition.function, MethodType):
            raise AttributeError("__code__")
        return self._definition.function.__code__

    def __repr__(self) -> str:
        return f"<lanewise.Kernel {self.__name__}{self.__signature__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        from lanewise.kernel import pickling

        return pickling.reduce(self)

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Kernel:
        """As with the function itself: a plain one is shared, and a method follows its object."""
        if isinstance(self._definition.function, FunctionType | Op):
            return self
        memo[id(self)] = made = Kernel.__new__(Kernel)
        Kernel.__init__(made, deepcopy(self._definition, memo), self.__module__, self.__qualname__)
        return made

    def _reduce(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], options: tuple[Any, ...]
    ) -> Any:
        if self._reserved:
            raise TypeError(
                f"{self.__name__} has a parameter named '{self._reserved[0]}', which sum and mean "
                "reserve for themselves; rename it"
            )
        if "dtype" in kwargs and not self._takes_dtype:
            options = (*options, kwargs.pop("dtype"))
        if registry.is_compiling():
            # PyTorch 2.8 takes any `strict=` for True.
            names = ("axis", "keepdims", "dtype")[: len(options) - 1]
            named = dict(zip(names, options[1:], strict=True))
            return registry.compiler().enter(self, options[0].name, args, kwargs, named)
        results = self._replay_reduction(args, kwargs, options)
        if results is not NotImplemented:
            return results
        values = (*args, *kwargs.values())

        def run(job: Job, given: Values) -> Any:
            if library := registry.find(given):
                return library.reduce(job, given, *options)
            reducing = job.reducing(*options)
            return reducing.run(given) if job.derivations else reducing.run_in_python(given)

        return _attempt(run, job_for(self, len(values), tuple(kwargs)), values)

    def _record(
        self, values: tuple[Any, ...], keywords: tuple[str, ...], out: Any, options: Any, _: bool
    ) -> Replay | None:
        job = job_for(self, len(values), keywords)
        if self._needs and _staging().is_staged(job, values):
            found: Replay | None = _staging().detour(job, values)
            return found
        try:
            return job._record(values, (), out, options, False)
        except KernelError as error:
            if _staging().may_help(job, values, error):
                return None
            raise


def _staging() -> Any:
    """Imports `staging` when it is first needed, so that other programs start sooner."""
    return imported("lanewise.kernel.staging")


def _attempt(
    run: Callable[[Job, Values], Any], job: Job, values: Values, is_foreach: bool = False
) -> Any:
    """Runs a call directly if its function allows that, and otherwise through `staging`."""
    if not (job.kernel._needs and _staging().is_staged(job, values, is_foreach)):
        try:
            return run(job, values)
        except KernelError as error:
            if not _staging().may_help(job, values, error, is_foreach):
                raise
    return _staging().run_staged(run, job, values, is_foreach)


class Method(Kernel):
    """The kernel of a method, which binds `self` as the plain method would."""

    def __get__(self, instance: Any, owner: type | None = None) -> Kernel:
        if instance is None:
            return self
        if registry.is_compiling():
            found: Kernel = registry.compiler().bound(self, instance)
            return found
        return methods.bound(self, instance, Kernel)

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        return self.__get__(args[0])(*args[1:], out=out, **kwargs)


def guards_of(kernel: Kernel) -> list[Guard]:
    """The guards of all the variants that a kernel has now."""
    return [guard for each in list(kernel._specialiser.variants.values()) for guard in each.guards]


call_natively(Kernel)


@overload
def kernel(
    function: Callable[..., Any],
    /,
    *,
    static: str | Iterable[str] = (),
    tables: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
    errors: Literal["raise", "nan"] = "raise",
) -> Kernel: ...


@overload
def kernel(
    *,
    static: str | Iterable[str] = (),
    tables: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
    errors: Literal["raise", "nan"] = "raise",
) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static: str | Iterable[str] = (),
    tables: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
    errors: Literal["raise", "nan"] = "raise",
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Makes a `Kernel` of a scalar function; use it as `@kernel` or `@kernel(...)`.

    `static` names the parameters whose values are compiled in. `like` names the parameter whose
    dtype the output takes, or is a tuple of names for several outputs. `compute="float64"` widens
    floating arithmetic and leaves the outputs' dtypes as they were. `max_ulp` lets each function
    and division err by that many ULP, for speed; there are cheaper versions within 4 and 256.
    With `errors="nan"`, an element for which the function would raise gives NaN instead.
    `tables` names the parameters whose arrays the function indexes; they are not broadcast.
    """

    def make(function: Callable[..., Any]) -> Kernel:
        definition = Definition(
            function,
            static=static,
            tables=tables,
            like=like,
            compute=compute,
            max_ulp=max_ulp,
            errors=errors,
        )
        module = getattr(function, "__module__", None) or "__main__"
        kind = Method if definition.binds_self else Kernel
        return kind(definition, module, getattr(function, "__qualname__", definition.name))

    return make if function is None else make(function)
