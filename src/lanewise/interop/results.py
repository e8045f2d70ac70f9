"""A kernel gives one result or a tuple of them, and `out` is one array or a tuple."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def map_results(change: Callable[[Any], Any], results: Any) -> Any:
    """Each result changed: in a tuple if they came in one."""
    return tuple(map(change, results)) if isinstance(results, tuple) else change(results)
