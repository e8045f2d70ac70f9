"""What a call inside a kernel means."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from importlib import import_module
from types import FunctionType, MethodType
from typing import Any, TypeVar

from lanewise.frontend.captures import admit, is_library, is_ours, read_attribute, watch_function
from lanewise.frontend.conversion import unwrap
from lanewise.frontend.errors import CHANGES_A_CONTAINER, KernelError
from lanewise.frontend.python_builtins import FUNCTIONS, harmless_method
from lanewise.frontend.sequences import items
from lanewise.frontend.source import find_source
from lanewise.frontend.trace import DEEPEST_CALL, current

F = TypeVar("F", bound=Callable[..., Any])


def native(function: F) -> F:
    """Marks a function or class that works on values itself, so it is run and not read."""
    function.runs_natively = True  # type: ignore[attr-defined]
    return function


def call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Applies a built-in, or inlines a kernel or a helper."""
    trace = current()
    function = getattr(function, "_definition", function)
    if getattr(function, "runs_natively", False) is True:
        return _apply(function, function, args, kwargs)
    if isinstance(function, Hashable):
        known = FUNCTIONS.get(function) or _HIGHER_ORDER.get(function)
        if known := known or trace.resolver.resolve(function):
            return _apply(known, function, args, kwargs)
    if known := harmless_method(function):
        return _apply(known, function, args, kwargs)
    if isinstance(function, partial):
        bound = {name: admit(x) for name, x in admit(function.keywords).items()}
        return call(function.func, [*items(function.args), *args], bound | dict(kwargs))
    if isinstance(function, MethodType):
        return call(function.__func__, [function.__self__, *args], kwargs)
    if isinstance(function, FunctionType):
        module = function.__globals__.get("__name__")
        if is_ours(module) and ".maths." not in f"{module}" and function.__qualname__[0].isalpha():
            raise KernelError(f"`{function.__qualname__}` is for use outside a kernel, on arrays")
        if not is_library(module):
            return _inline(function, args, kwargs)
    elif isinstance(function, type):
        if issubclass(function, BaseException) or hasattr(function, "_fields"):
            return function(*args, **kwargs)
    elif callable(function) and not is_library(type(function).__module__):
        method = read_attribute(read_attribute(function, "__class__"), "__call__")
        return call(method, [function, *args], kwargs)
    raise KernelError(_unknown(function))


def _apply(known: Any, written: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs what stands for a function, which may take fewer arguments than the function does."""
    try:
        return unwrap(known(*args, **kwargs))
    except TypeError:
        with suppress(ValueError):
            signature = inspect.signature(getattr(known, "formula", None) or known)
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                name = getattr(written, "__name__", None) or getattr(written, "name", "it")
                taken = ", ".join(
                    str(x.replace(annotation=x.empty)) for x in signature.parameters.values()
                )
                raise KernelError(f"in a kernel, `{name}` takes ({taken}): {error}") from None
        raise


def _unknown(function: Any) -> str:
    if not callable(function):
        return f"a {type(function).__name__} cannot be called"
    if isinstance(getattr(function, "__self__", None), list | dict | set):
        return CHANGES_A_CONTAINER
    module = getattr(function, "__module__", None) or "builtins"
    name = getattr(function, "__name__", type(function).__name__)
    return (
        f"`{name if module == 'builtins' else f'{module}.{name}'}` cannot be used in a kernel; "
        "write it with lanewise's built-ins, or as a plain Python function of them"
    )


def _inline(function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    watch_function(function)
    source = find_source(function)
    # Both readers make calls in their turn, so they cannot be imported first.
    if source is None:
        reader = partial(import_module("lanewise.frontend.sourceless").run, function)
    else:
        reader = partial(import_module("lanewise.frontend.statements").read, function, source)
    return nested(reader, args, kwargs)


def nested(reader: Callable[..., Any], *arguments: Any) -> Any:
    """Reads a function one call deeper."""
    trace = current()
    if trace.depth >= DEEPEST_CALL:
        raise KernelError(
            f"calls nest more than {DEEPEST_CALL} deep; helpers are inlined, so recursion must "
            "end on constants; write a loop instead"
        )
    trace.depth += 1
    try:
        return reader(*arguments)
    finally:
        trace.depth -= 1


def _map(function: Any, *sequences: Any) -> tuple[Any, ...]:
    return tuple(call(function, row, {}) for row in zip(*map(items, sequences), strict=False))


def _reduce(function: Any, values: Any, *start: Any) -> Any:
    return reduce(lambda a, b: call(function, (a, b), {}), [*start, *items(values)])


_HIGHER_ORDER: dict[object, Callable[..., Any]] = {map: _map, reduce: _reduce, partial: partial}
