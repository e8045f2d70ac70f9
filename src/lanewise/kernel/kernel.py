"""`Kernel`: a scalar function that is called on arrays.

A call tries three things in turn. The C base class replays a call like an earlier one, asking
`_record` to plan it the first time. Failing that, a module of `interop` may claim the call.
Failing that, Python runs it, and raises whatever is wrong with it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from inspect import Signature
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, overload

from lanewise.frontend.value import Value
from lanewise.ir.promotion import Rules
from lanewise.kernel import registry
from lanewise.ops.record import Op
from lanewise.planning.call import Call
from lanewise.planning.execution import run_call
from lanewise.planning.explain import explain
from lanewise.planning.foreach import run_foreach
from lanewise.planning.launch import Reduction
from lanewise.planning.replay import record, serve
from lanewise.runtime._native import Replay, Replayer, call_natively
from lanewise.variants.binding import static_positions
from lanewise.variants.definition import Definition
from lanewise.variants.specialiser import Specialiser

Rule = TypeVar("Rule", bound=Callable[..., Any])


class CacheInfo(NamedTuple):
    compiled: int
    """Variants that this process built."""
    loaded: int
    """Variants that it read from the disk cache."""


class Kernel(Replayer):
    """A scalar function that runs on arrays as one fused kernel. Made by `lanewise.kernel`."""

    def __init__(self, definition: Definition, module: str, qualname: str) -> None:
        super().__init__(static_positions(definition), frozenset(definition.static))
        registry.KERNELS[id(self)] = self
        self._definition = definition
        self._specialiser = Specialiser(definition)
        self._reserved = [n for n in ("axis", "keepdims") if n in definition.signature.parameters]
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
        values = (*args, *kwargs.values())
        interop = registry.find((*values, *out) if isinstance(out, tuple) else (*values, out))
        if interop is not None:
            return interop.call(self, args, kwargs, out)
        if Value in map(type, values):
            return self._inline(args, kwargs, out)
        return self._run_in_python(values, tuple(kwargs), out, None)

    def sum(self, /, *args: Any, axis: Any = None, keepdims: bool = False, **kwargs: Any) -> Any:
        """The sum of the results over `axis` (all axes, one or a tuple), with no temporary."""
        return self._reduce(args, kwargs, (axis, keepdims, False))

    def mean(self, /, *args: Any, axis: Any = None, keepdims: bool = False, **kwargs: Any) -> Any:
        """The mean of the results over `axis` (all axes, one or a tuple), with no temporary."""
        return self._reduce(args, kwargs, (axis, keepdims, True))

    def foreach(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Calls the kernel on each entry of lists of arrays, in few launches.

        An argument that is not a list serves every entry. `out` is a list, or a tuple of lists for
        several results, and so is the value returned.
        """
        if not registry.is_compiling():
            results = self._replay_foreach(args, kwargs, out)
            if results is not NotImplemented:
                return results
        values = (*args, *kwargs.values())
        interop = registry.find(registry.flatten(values, out))
        if interop is not None:
            return interop.foreach(self, args, kwargs, out)
        return run_foreach(self._specialiser, values, tuple(kwargs), out)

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
        outs = out if isinstance(out, tuple) else (out,)
        values = (*args, *kwargs.values(), *outs)
        rules = None
        while interop := registry.find(values):
            rules = interop.rules() if hasattr(interop, "rules") else rules
            wrapped, values = values, tuple(map(interop.unwrap, values))
            if all(new is old for new, old in zip(values, wrapped, strict=True)):
                break
        count = len(args) + len(kwargs)
        out = values[count:] if isinstance(out, tuple) else values[count]
        return explain(Call(self._specialiser, values[:count], tuple(kwargs), out, rules), assembly)

    def cache_info(self) -> CacheInfo:
        """How many variants of this kernel were compiled, and how many read from disk."""
        counters = self._specialiser.counters
        return CacheInfo(counters.compiled, counters.loaded)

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

    # For `interop`: these take plain arrays, and consult no interop.

    def _run(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        out: Any = None,
        reduction: Reduction | None = None,
    ) -> Any:
        """A call, or a reduction of some or all of its outputs."""
        results = self._replay(args, kwargs, out, reduction)
        if results is not NotImplemented:
            return results
        return self._run_in_python((*args, *kwargs.values()), tuple(kwargs), out, reduction)

    def _run_foreach(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any = None) -> Any:
        results = self._replay_foreach(args, kwargs, out)
        if results is not NotImplemented:
            return results
        return run_foreach(self._specialiser, (*args, *kwargs.values()), tuple(kwargs), out)

    def _describe(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], rules: Rules | None = None
    ) -> Call:
        """A call's `shape` and `variant.dtypes`, with nothing run.

        `Operand.abstract(...)` stands for an array that has no memory. `Launch(call, reduction)`
        then gives the outputs' strides, and its `plan` the launch.
        """
        return Call(self._specialiser, (*args, *kwargs.values()), tuple(kwargs), rules=rules)

    # The steps of a call

    def _reduce(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], options: tuple[Any, bool, bool]
    ) -> Any:
        if self._reserved:
            raise TypeError(
                f"{self.__name__} has a parameter named '{self._reserved[0]}', which sum and mean "
                "reserve for themselves; rename it"
            )
        if not registry.is_compiling():
            results = self._replay(args, kwargs, None, options)
            if results is not NotImplemented:
                return results
        values = (*args, *kwargs.values())
        interop = registry.find(values)
        if interop is not None:
            return interop.reduce(self, args, kwargs, Reduction(*options))
        return self._run_in_python(values, tuple(kwargs), None, Reduction(*options))

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
        if out is not None:
            raise TypeError("'out' has no meaning inside a kernel; use the returned value")
        return self._definition(*args, **kwargs)

    def _run_in_python(
        self,
        values: tuple[Any, ...],
        keywords: tuple[str, ...],
        out: Any,
        reduction: Reduction | None,
    ) -> Any:
        call = Call(self._specialiser, values, keywords, out)
        serve(call.adapter, values)
        return run_call(call, reduction)

    def _record(
        self,
        values: tuple[Any, ...],
        keywords: tuple[str, ...],
        out: Any,
        options: tuple[Any, ...] | None,
        batched: bool,
    ) -> Replay | None:
        """Plans a call that the fast path has not met."""
        call = Call(self._specialiser, values, keywords, out)
        reduction = None if options is None else Reduction(*options)
        return record(call, len(values), reduction, batched)


call_natively(Kernel)


@overload
def kernel(
    function: Callable[..., Any],
    /,
    *,
    static: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
) -> Kernel: ...


@overload
def kernel(
    *,
    static: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static: str | Iterable[str] = (),
    like: str | tuple[str, ...] | None = None,
    compute: Any = None,
    max_ulp: float | None = None,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Makes a `Kernel` of a scalar function; use it as `@kernel` or `@kernel(...)`.

    `static` names the parameters whose values are compiled in. `like` names the parameter whose
    dtype the output takes, or is a tuple of names for several outputs. `compute="float64"` widens
    floating arithmetic and leaves the outputs' dtypes as they were. `max_ulp` lets each function
    and division err by that many ULP, for speed; there are cheaper versions within 4 and 256.
    """

    def make(function: Callable[..., Any]) -> Kernel:
        definition = Definition(
            function, static=static, like=like, compute=compute, max_ulp=max_ulp
        )
        module = getattr(function, "__module__", None) or "__main__"
        return Kernel(definition, module, getattr(function, "__qualname__", definition.name))

    return make if function is None else make(function)
