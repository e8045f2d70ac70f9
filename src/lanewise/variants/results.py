"""Takes apart and rebuilds results that are dicts, nested tuples, objects or None."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lanewise.frontend.conversion import NUMERIC
from lanewise.frontend.structure import blank, like, outline, parts
from lanewise.tuples import NamedTuple


class Structure(NamedTuple):
    """How to build a function's result from its arrays. `kind` is None for one array."""

    kind: type | None
    keys: tuple[Any, ...] = ()
    parts: tuple[Structure, ...] = ()


def structure_of(returned: Any) -> Structure | None:
    """The structure of a result, or None for a number or a flat tuple, which need no rebuilding."""
    flat = parts(returned) if isinstance(returned, tuple | list) else [returned]
    return None if all(isinstance(x, NUMERIC) for x in flat or ()) else _structure(returned)


def _structure(x: Any) -> Structure:
    if (inner := parts(x)) is None:
        return Structure(type(None) if x is None else None)
    kind, keys = outline(x)
    return Structure(
        kind, tuple(keys) if isinstance(keys, list) else (), tuple(map(_structure, inner))
    )


def leaves(returned: Any) -> list[Any]:
    """The numbers and Nones in a result, in order."""
    inner = parts(returned)
    return [returned] if inner is None else [y for x in inner for y in leaves(x)]


def with_leaves(returned: Any, results: Iterator[Any]) -> Any:
    """A copy of a traced result that holds other values."""
    if (inner := parts(returned)) is None:
        return None if returned is None else next(results)
    return like(returned, [with_leaves(x, results) for x in inner])


def assembler(structure: Structure) -> Callable[[Sequence[Any]], Any]:
    """Returns a function that builds a result of this structure from the tuple of its arrays."""
    if structure.kind is dict and all(part.kind is None for part in structure.parts):
        return lambda arrays: dict(zip(structure.keys, arrays))  # noqa: B905, for speed
    return lambda arrays: _assemble(structure, iter(arrays))


def _assemble(structure: Structure, arrays: Iterator[Any]) -> Any:
    kind = structure.kind
    if kind is None or kind is type(None):
        return next(arrays) if kind is None else None
    held = [_assemble(part, arrays) for part in structure.parts]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, held)
    if issubclass(kind, list | dict):
        return kind(held if kind is list else zip(structure.keys, held, strict=True))
    instance = blank(kind)
    for name, x in zip(structure.keys, held, strict=True):
        object.__setattr__(instance, name, x)
    return instance
