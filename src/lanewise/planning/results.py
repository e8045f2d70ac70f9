"""A kernel gives one result or a tuple of them, and `out` is one array or a tuple."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def map_results(change: Callable[[Any], Any], results: Any) -> Any:
    """Applies a function to the one result, or to each of a tuple of them."""
    return tuple(map(change, results)) if isinstance(results, tuple) else change(results)


def by_entry(results: Any) -> list[Any]:
    """The results of each entry of a foreach, which returned a list or a tuple of lists."""
    return list(zip(*results, strict=True)) if isinstance(results, tuple) else list(results)


def by_output(rows: list[Any]) -> Any:
    """What a foreach returns, given the results of each entry."""
    is_tuple = rows and isinstance(rows[0], tuple)
    return tuple(map(list, zip(*rows, strict=True))) if is_tuple else rows


def map_with_outs(change: Callable[[Any, Any], Any], results: Any, out: Any) -> Any:
    """Like `map_results`, but also passes the array in `out` that a result went to, or None."""
    outs = (None,) * len(as_tuple(results)) if out is None else as_tuple(out)
    changed = tuple(map(change, as_tuple(results), outs))
    return changed if isinstance(results, tuple) else changed[0]
