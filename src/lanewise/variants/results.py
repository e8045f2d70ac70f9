"""Results that are more than a number or a flat tuple: dicts, nests, objects and None."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lanewise.frontend.conversion import NUMERIC
from lanewise.frontend.structure import blank, like, outline, parts
from lanewise.tuples import NamedTuple


class Layout(NamedTuple):
    """How to build a function's result from its arrays. `kind` is None for one array."""

    kind: type | None
    keys: tuple[Any, ...] = ()
    parts: tuple[Layout, ...] = ()


def layout_of(returned: Any) -> Layout | None:
    """None for a number or a flat tuple, which a kernel returns by itself."""
    flat = parts(returned) if isinstance(returned, tuple | list) else [returned]
    return None if all(isinstance(x, NUMERIC) for x in flat or ()) else _layout(returned)


def _layout(x: Any) -> Layout:
    if (inner := parts(x)) is None:
        return Layout(type(None) if x is None else None)
    kind, keys = outline(x)
    return Layout(kind, tuple(keys) if isinstance(keys, list) else (), tuple(map(_layout, inner)))


def flatten(returned: Any) -> list[Any]:
    inner = parts(returned)
    return [returned] if inner is None else [y for x in inner for y in flatten(x)]


def replaced(returned: Any, results: Iterator[Any]) -> Any:
    """Inside a trace: the same structure, holding other values."""
    if (inner := parts(returned)) is None:
        return None if returned is None else next(results)
    return like(returned, [replaced(x, results) for x in inner])


def assembler(layout: Layout) -> Callable[[Sequence[Any]], Any]:
    """What builds a function's result from the tuple of its arrays."""
    if layout.kind is dict and all(part.kind is None for part in layout.parts):
        return lambda arrays: dict(zip(layout.keys, arrays))  # noqa: B905, for speed
    return lambda arrays: _assemble(layout, iter(arrays))


def _assemble(layout: Layout, arrays: Iterator[Any]) -> Any:
    kind = layout.kind
    if kind is None or kind is type(None):
        return next(arrays) if kind is None else None
    held = [_assemble(part, arrays) for part in layout.parts]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, held)
    if issubclass(kind, list | dict):
        return kind(held if kind is list else zip(layout.keys, held, strict=True))
    instance = blank(kind)
    for name, x in zip(layout.keys, held, strict=True):
        object.__setattr__(instance, name, x)
    return instance
