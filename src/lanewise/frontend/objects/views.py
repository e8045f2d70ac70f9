"""Python's lazy views and iterators, which a kernel works out at once as tuples.

That is the same unless their container changes before they are read, which is refused.
"""

from __future__ import annotations

from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.structure import is_own
from lanewise.frontend.trace import current
from lanewise.tuples import NamedTuple


class _View(NamedTuple):
    entries: tuple[Any, ...]
    sources: list[tuple[Any, list[Any]]]
    """Each container of the kernel's that it was read from, and what that held."""
    is_reversed: bool


def _contents(x: Any) -> list[Any]:
    return list(x.values() if isinstance(x, dict) else x)


def view(entries: Any, *sources: Any, is_reversed: bool = False) -> tuple[Any, ...]:
    """The entries as a tuple that is valid while the sources stay as they are."""
    made, views = tuple(entries), current().reading.views
    held = [(x, _contents(x)) for x in sources if is_own(x) and isinstance(x, list | dict | set)]
    inner = [views[id(x)] for x in sources if id(x) in views]
    held += [source for each in inner for source in each.sources]
    if held and made:
        views[id(made)] = _View(made, held, is_reversed != any(x.is_reversed for x in inner))
    return made


def require_current(x: Any, position: int | None = None) -> None:
    """Refuses a view whose container has changed: anywhere, or at the position that is next."""
    if (known := current().reading.views.get(id(x))) is None:
        return
    for source, before in known.sources:
        now = source if isinstance(source, list) else _contents(source)
        places = range(len(before))[:: -1 if known.is_reversed else 1]
        places = places if position is None else places[position : position + 1]
        if len(now) != len(before) or any(now[i] is not before[i] for i in places):
            raise KernelError(
                f"a {type(source).__name__} changed while a loop, view or iterator was reading "
                "it; read a copy, such as `list(x)`, or loop over a range"
            )
