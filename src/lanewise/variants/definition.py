"""A kernel apart from any call: its function and options, and what inlining it means."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from numbers import Real
from types import FunctionType
from typing import Any

from lanewise.frontend.captures import admit, read_item
from lanewise.frontend.conversion import NUMERIC, as_value, cast_value, convert
from lanewise.frontend.errors import CannotReport, KernelError, NeedsCall
from lanewise.frontend.flow import describe
from lanewise.frontend.guards import same
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.objects.wrappers import plain_function
from lanewise.frontend.origins import is_module
from lanewise.frontend.source import remember, signature_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import is_array, refuse_array
from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType, find_dtype
from lanewise.ir.node import FALSE, postorder
from lanewise.ir.promotion import Strength
from lanewise.locks import imported
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.record import Op
from lanewise.variants.results import leaves, structure_of, with_leaves

_Names = str | Iterable[str]


class Definition:
    """A function and its options. Calling it inside a trace inlines the function."""

    runs_natively = True
    bakes_defaults = False
    """Whether a default is compiled in, and not passed as a run-time number."""
    keeps_keywords = False
    """Whether the function must get each argument as it was given, by keyword or by position."""
    any_out_dtype = False
    errors: str | None = "raise"
    """What an element that raises does. With None, the caller knows that none does."""
    binds_self = False
    tables: tuple[str, ...] = ()
    max_ulp: float | None = None
    """The error that each function may have, or None for the usual bounds. Inlining ignores it."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        static: _Names = (),
        tables: _Names = (),
        like: str | Sequence[str | None] | None = None,
        compute: Any = None,
        max_ulp: float | None = None,
        errors: str = "raise",
    ) -> None:
        if not callable(function):
            raise TypeError(f"lw.kernel takes a function, not {type(function).__name__}")
        self.function = function
        self.name: str = _name_of(function)
        self.doc = getattr(function, "__doc__", None)
        self.static = (static,) if isinstance(static, str) else tuple(static)
        self.tables = _checked_tables(tables, self.static)
        self.like = _checked_like(like)
        if errors not in ("raise", "nan"):
            raise ValueError(f"errors is 'raise' or 'nan', not {errors!r}")
        self.errors = errors
        self.widened = compute is not None and find_dtype(compute) is FLOAT64
        self.max_ulp = _checked_max_ulp(max_ulp)
        self.rule: Callable[..., Any] | None = None
        if not (compute is None or self.widened or find_dtype(compute) is FLOAT32):
            raise ValueError(f"compute is None or 'float64', not {compute!r}")
        self._check_names()
        self.bakes_defaults = self.keeps_keywords = _passes_on(function)
        # A tuple is not one element, so a parameter that takes one is compiled in.
        parameters = self.signature.parameters.values()
        tuples = [x.name for x in parameters if isinstance(x.default, tuple)]
        self.static += tuple(name for name in tuples if name not in self.tables)
        if isinstance(function, FunctionType):
            remember(function)
            *scopes, _ = function.__qualname__.split(".")
            is_in_class = bool(scopes) and scopes[-1] != "<locals>" and "self" not in self.static
            self.binds_self = is_in_class and [x.name for x in parameters][:1] == ["self"]

    @property
    def origin(self) -> Definition:
        """The definition that this one was derived from, or else itself."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the signature, whose defaults must be those of the restored function."""
        is_own = type(self) is Definition
        return {k: x for k, x in vars(self).items() if k != "signature" or not is_own}

    def _check_names(self) -> None:
        parameters = self.signature.parameters
        if "out" in parameters:
            raise KernelError(
                f"`{self.name}` has a parameter named `out`, which is reserved for the output; "
                "give it another name"
            )
        like = (self.like,) if isinstance(self.like, str) else self.like or ()
        for option, names in (("static", self.static), ("tables", self.tables), ("like", like)):
            for name in names:
                if name is not None and name not in parameters:
                    raise ValueError(f"{option} names {name!r}, not a parameter of `{self.name}`")

    @cached_property
    def signature(self) -> inspect.Signature:
        try:
            return _signature(self.function)
        except ValueError:
            raise TypeError(
                f"the parameters of `{self.name}` are not known; wrap it in a function or a lambda"
            ) from None

    def _check_unchanged(self) -> None:
        """Raises if the signature has changed in place, as module reloaders can make it."""
        if not same(_outline(_signature(self.function)), _outline(self.signature)):
            raise KernelError(
                f"the parameters or defaults of `{self.name}` changed after its kernel was made; "
                "apply lw.kernel to it again"
            )

    def set_rule(self, rule: Callable[..., Any]) -> None:
        if not callable(rule):
            raise TypeError(f"partials takes a function, not {type(rule).__name__}")
        if isinstance(rule, FunctionType):
            remember(rule)
        self.rule = rule

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise KernelError(f"cannot call {self.name}{self.signature}: {error}") from None
        bound.apply_defaults()
        return bound

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace = current()
        if not trace.depth and type(self) is Definition:
            self._check_unchanged()
        outer, trace.widened = trace.widened, trace.widened or self.widened
        try:
            with trace.scope() if self.errors == "nan" else nullcontext() as scope:
                returned = trace.resolver.call(self.function, args, kwargs)
            results = self._results(returned)
            structure = structure_of(returned)
            if structure and not (trace.reading.entered or trace.flattened is self):
                raise NeedsCall(
                    f"`{self.name}` returns more than a flat tuple of numbers, which `foreach` "
                    "and lw.grad do not take; wrap it in a kernel that returns what you need",
                    structure=structure,
                )
            several = isinstance(returned, tuple | list) or bool(structure)
            if self.like is not None:
                dtypes = self._like_dtypes(len(results), self.bind(args, kwargs).arguments)
                results = [_as(x, d) if d else x for x, d in zip(results, dtypes, strict=True)]
            if trace.differentiating and (rule := read_item(vars(self), "rule")):
                _refuse_captured_seeds(self.name, results, (*args, *kwargs.values()))
                _refuse_reductions(self.name, results, (*args, *kwargs.values()))
                attach = imported("lanewise.autodiff.custom").attach_rule
                results = attach(self.name, rule, results, several, self.bind(args, kwargs))
            if scope and scope.failed is not FALSE:
                for raised in scope.raised:
                    if isinstance(raised.error, CannotReport):
                        raise raised.error
                unless_failed = imported("lanewise.ops.row").unless_failed
                results = [unless_failed(x, scope.failed) for x in results]
        finally:
            trace.widened = outer
        if structure:
            return with_leaves(returned, iter(results))
        return tuple(results) if several else results[0]

    def _results(self, returned: Any) -> list[Value]:
        results = [x for x in leaves(returned) if x is not None] or [returned]
        for x in results:
            if not isinstance(x, NUMERIC):
                refuse_array(x)
                raise KernelError(
                    f"`{self.name}` must return a number, or a tuple or dict of numbers, "
                    f"not {describe(x)}"
                )
        return [as_value(x) for x in results]

    def _like_dtypes(self, count: int, arguments: Mapping[str, Any]) -> list[DType | None]:
        names = (self.like,) * count if isinstance(self.like, str) else self.like or ()
        if len(names) != count:
            raise KernelError(f"`like` names {len(names)} outputs, but `{self.name}` has {count}")
        arguments = {name: admit(arguments[name]) for name in names if name}
        tables = {name: x for name, x in arguments.items() if isinstance(x, Table)}
        arguments |= {name: cast_value(0, x.dtype) for name, x in tables.items()}
        for name in names:
            if name and not isinstance(arguments[name], NUMERIC):
                raise TypeError(f"`like` names `{name}`, which must be an array or a number")
        return [stored_dtype(as_value(arguments[name])) if name else None for name in names]


def inline(source: Definition, keywords: Sequence[str], values: Sequence[Any]) -> Any:
    """Traces a function on values, the last of which have these keywords."""
    split = len(values) - len(keywords)
    return source(*values[:split], **dict(zip(keywords, values[split:], strict=True)))


def _name_of(function: Callable[..., Any]) -> str:
    """A kernel's name. That of a module's `forward` is the name of the module's class."""
    name: str = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    return type(owner).__name__ if name == "forward" and is_module(owner) else name


def _refuse_captured_seeds(name: str, results: Sequence[Value], arguments: Sequence[Any]) -> None:
    """Refuses a gradient for a captured array, since a rule has partials only for parameters."""
    seeds = {x.node for x in current().captured.values() if isinstance(x, Value)}
    given = {x.node for x in arguments if isinstance(x, Value)}
    if seeds and any(
        x.op == "seed" and x in seeds for x in postorder((y.node for y in results), given)
    ):
        raise KernelError(
            f"`{name}` captures an array that needs a gradient, which its `partials` do not give; "
            "pass the array as an argument"
        )


def _refuse_reductions(name: str, results: Sequence[Value], arguments: Sequence[Any]) -> None:
    given = {x.node for x in arguments if isinstance(x, Value)}
    if any(x.op == "framed" for x in postorder((y.node for y in results), given)):
        raise KernelError(
            f"`{name}` has a reduction, so `partials` cannot describe its derivative; give the "
            "rule to an elementwise kernel that it calls"
        )


def _checked_tables(tables: Any, static: Sequence[str]) -> tuple[str, ...]:
    names = tuple(tables) if isinstance(tables, Iterable) and type(tables) is not str else (tables,)
    if is_array(tables) or not all(isinstance(name, str) for name in names):
        raise TypeError('tables takes the names of parameters, as in tables="t", and no array')
    if both := [name for name in names if name in static]:
        raise ValueError(f"{both[0]!r} cannot be both static and a table")
    return names


def _checked_like(like: Any) -> str | tuple[str | None, ...] | None:
    if like is None or isinstance(like, str):
        return like
    if not isinstance(like, Iterable) or is_array(like):
        raise TypeError(
            f'like takes the name of a parameter, as in like="x", not a {type(like).__name__}; '
            "for a dtype of your choice, return lw.cast(result, dtype)"
        )
    return tuple(like)


def _checked_max_ulp(max_ulp: object) -> float | None:
    if max_ulp is None:
        return None
    if isinstance(max_ulp, bool) or not isinstance(max_ulp, Real):
        raise TypeError(f"max_ulp is None or a number, such as 4 or 256, not {max_ulp!r}")
    if not float(max_ulp) >= 1:
        raise ValueError(f"max_ulp must be at least 1, as in 4 or 256, not {max_ulp!r}")
    return float(max_ulp)


def _passes_on(function: Callable[..., Any]) -> bool:
    """Whether it is a wrapper that takes `*args` for the function that it wraps."""
    function = plain_function(function)
    own = signature_of(function, follow_wrapped=False).parameters
    if not any(x.kind is x.VAR_POSITIONAL for x in own.values()):
        return False
    return list(own) != list(signature_of(function).parameters)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return signature_of(plain_function(function), follow_wrapped=_passes_on(function))


def _outline(signature: inspect.Signature) -> list[tuple[object, ...]]:
    return [(x.name, x.kind, x.default) for x in signature.parameters.values()]


def stored_dtype(x: Value) -> DType:
    """The dtype of the array that would hold a value."""
    return current().settled(x.dtype) if x.strength is Strength.WEAK else x.dtype


def _as(x: Value, dtype: DType) -> Value:
    """Converts a result to another dtype. A narrow float is not rounded until it is stored."""
    if dtype.is_narrow and x.node.dtype.kind == "f":
        made = Value(x.node, dtype)
    elif x.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"`like` would drop the imaginary part of a {x.dtype} result in {dtype}")
    else:
        made = Value(convert(x, dtype.computed), dtype)
    made.inputs = x.inputs
    return made


class _Builtin(Definition):
    bakes_defaults = True

    def __init__(self, op: Op) -> None:
        self.function = self.op = op
        self.name = op.name
        self.doc = op.doc
        self.static = op.static
        self.like = self.rule = None
        self.widened = False
        self.any_out_dtype = op.name == "logical_not"

    def __reduce__(self) -> tuple[Any, ...]:
        return builtin_definition, (self.name,)

    @cached_property
    def signature(self) -> inspect.Signature:
        if self.op.formula is None:
            kind = inspect.Parameter.POSITIONAL_ONLY
            return inspect.Signature([inspect.Parameter(x, kind) for x in self.op.operands.split()])
        parameters = inspect.signature(self.op.formula).parameters.values()
        return inspect.Signature([x.replace(annotation=x.empty) for x in parameters])

    def set_rule(self, rule: Callable[..., Any]) -> None:
        raise TypeError(f"the derivative of `{self.name}` is built in; wrap it in your own kernel")


def builtin_definition(name: str) -> Definition:
    return _Builtin(EVERY_OP[name])
