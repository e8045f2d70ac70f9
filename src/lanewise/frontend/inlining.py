"""Inlines a Python function, and reads it again where the first reading chose badly."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from lanewise.frontend.captures import watch_function
from lanewise.frontend.conversion import (
    ARRAY_OR_ELEMENT,
    NUMERIC,
    Quantified,
    as_value,
    convert,
    present,
)
from lanewise.frontend.errors import (
    IS_UNKNOWN,
    KernelError,
    NeedsCall,
    is_final,
    locations,
    unusable,
)
from lanewise.frontend.flow import Unreachable
from lanewise.frontend.frames import sources_of
from lanewise.frontend.objects.masks import refuse_selections
from lanewise.frontend.origins import home, is_library, is_ours
from lanewise.frontend.reading import statements
from lanewise.frontend.reading.frame import nested
from lanewise.frontend.source import find_source
from lanewise.frontend.structure import leaves, like, parts
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, INT64
from lanewise.ir.printer import listing
from lanewise.locks import imported

_Reader = Callable[[Sequence[Any], Mapping[str, Any]], Any]
# Python's record of the warnings that it has shown, since a function is traced many times.
_WARNED: dict[Any, Any] = {}


def inline(function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    source = find_source(function)
    reader = partial(statements.read, function, source) if source else partial(_run, function)
    read = partial(nested, function, reader, args, kwargs)
    if is_ours(home(function)):
        return read()
    if not is_library(home(function)):
        watch_function(function)
        return _for_arrays_or_elements(read, function)
    try:
        return read()
    except KernelError as error:
        is_outermost = not any(is_library(home(f)) for f in _functions()[-1:])
        if is_outermost and not (is_final(error) or locations(error)):
            reason = f", since inside it {error.args[0].removeprefix('inside a kernel ')}"
            # The library's own helper would mean nothing to the user.
            reason = IS_UNKNOWN if reason.endswith(IS_UNKNOWN) else reason
            raise unusable(function.__qualname__, reason) from None
        raise


def _run(function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    return imported("lanewise.frontend.reading.sourceless").run(function, args, kwargs)


def _functions() -> list[FunctionType]:
    return [entry[0] for entry in current().calls if isinstance(entry[0], FunctionType)]


def _for_arrays_or_elements(read: Callable[[], Any], function: FunctionType) -> Any:
    """A function whose branch for arrays cannot be compiled is read through that for numbers.

    Nothing shows that the two mean the same, so the user is told.
    """
    trace = current()
    reading, undo = trace.reading, trace.checkpoint()
    answers, uses_arrays = reading.array_answers, reading.uses_arrays
    try:
        return read()
    except Exception as error:
        needs = error.needs.keys() if isinstance(error, NeedsCall) else set()
        is_in_vain = reading.lacks_call and needs - {"grad_state"}
        if reading.array_answers == answers or (is_final(error) and not is_in_vain):
            raise
        undo()
        try:
            with reading.setting(as_elements=True, falls_back=True):
                result = read()
        except Exception:
            if isinstance(error, Unreachable):
                undo()
                return read()
            raise error from None
        reading.uses_arrays = uses_arrays
        if isinstance(error, KernelError):
            warnings.warn_explicit(
                f"the kernel takes the branch of `{function.__name__}` for numbers, which may not "
                f"mean what that for arrays does. That one cannot be compiled: {error.args[0]}",
                UserWarning,
                function.__code__.co_filename,
                function.__code__.co_firstlineno,
                registry=_WARNED,
            )
        return result


def enter(read: _Reader, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Reads a kernel's own function, in the first of a few ways that suits it."""
    trace = current()
    reading, undo = trace.reading, trace.checkpoint()
    unknown = dict.fromkeys(
        (
            "as_arrays",
            "uses_arrays",
            "uses_methods",
            "tests_class",
            "asked_class",
            "assumed_elements",
            "branched",
            "could_defer",
            "defers",
        ),
        False,
    )

    def attempt() -> Any:
        given = {name: _argument(x) for name, x in kwargs.items()}
        reading.as_numbers, reading.reduces_all = (), False
        return _finish(read([_argument(x) for x in args], given))

    with reading.setting(entered=True, **unknown):
        try:
            return _settled(attempt, undo)
        except Exception as error:
            if not reading.asked_class or reading.as_arrays or reading.branched or is_final(error):
                raise
            failure = error
        # It takes no numbers, and may be one that finds an array's library by the array's class.
        undo()
        reading.as_arrays = reading.uses_arrays = True
        try:
            return _settled(attempt, undo)
        except Exception as error:
            raise error if isinstance(error, KernelError) else failure from None


def _settled(attempt: Callable[[], Any], undo: Callable[[], None]) -> Any:
    """Reads a function until all that it has shown of itself was known from the start."""
    trace, reading, unshared = current(), current().reading, None

    def is_array_code() -> bool:
        is_open = reading.assumed_elements and not (reading.as_arrays or reading.branched)
        return reading.uses_arrays and is_open

    while True:
        try:
            result = attempt()
            if trace.frames.must_keep_ranks():
                undo()
                continue
            if not is_array_code():
                is_ambiguous = unshared is not None and unshared != _text(result)
                return _preferring_elements(attempt, undo) if is_ambiguous else result
            unshared = _text(result) if reading.tests_class else None
            reading.as_arrays = True
        except KernelError as error:
            if not is_final(error) and trace.frames.must_keep_ranks():
                undo()
                continue
            if is_final(error) or not (is_array_code() or reading.could_defer > reading.defers):
                raise
            if is_array_code():
                reading.as_arrays = True
            else:
                reading.defers = True
        undo()


def _text(result: Any) -> str:
    return listing([as_value(x).node for x in leaves(result) if isinstance(x, NUMERIC)])


def _preferring_elements(attempt: Callable[[], Any], undo: Callable[[], None]) -> Any:
    """For a function whose value depends on whether its names share arrays, as after `a = b`.

    If it is array code only through its tests for an array's class, it is read for numbers.
    """
    reading = current().reading
    undo()
    with (
        suppress(Exception),
        reading.setting(as_elements=True, falls_back=True, uses_arrays=False, branched=False),
    ):
        result = attempt()
        if not reading.uses_arrays:
            return result
    undo()
    return attempt()


def _argument(x: Any) -> Any:
    """The function's own handle on an argument, so that nothing it does reaches the caller's."""
    if not isinstance(x, Value):
        return x
    handle = x.duplicate()
    handle.is_argument = True
    handle.inputs = x.inputs or sources_of([x.node]) - current().scalars
    return handle


def _finish(result: Any) -> Any:
    """Checks what the function returned, and takes a copy that can no longer change."""
    result = _returned(result)
    trace = current()
    if trace.reading.reduces_all and max(sources_of(trace.reading.as_numbers), default=-1) >= 0:
        raise KernelError(ARRAY_OR_ELEMENT)
    if trace.reading.has_selections:
        conditions = [raised.condition for raised in trace.scopes[-1].raised]
        refuse_selections([*conditions, *(x.node for x in leaves(result) if isinstance(x, Value))])
    return result


def _returned(x: Any) -> Any:
    x = present(x)
    if isinstance(x, Value | Quantified):
        value = as_value(x).duplicate()
        if value.exact and value.node.dtype is FLOAT64 and value.node.op != "const":
            value.node = convert(value, INT64)
        return value
    if isinstance(x, tuple | list | dict):
        inner = parts(x)
        return x if inner is None else like(x, map(_returned, inner))
    return x
