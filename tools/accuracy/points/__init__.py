"""Inputs that deserve more attention than random bit patterns give them.

Each module beside this one serves a family of functions, and defines `POINTS`, a dict from a
built-in's name to its `Points`:

    POINTS = {
        "log1p": Points(near=(-1.0, 0.0), spans=((-1.0, 3.0),), worst=(0.41421,)),
        "pow": Points(near=((1.0, 1e9), (2.0, 1024.0)), spans=(((0.5, 2.0), (-900.0, 900.0)),)),
        "complex log": Points(near=(1 + 0j,), worst=(0.6 + 0.8j,)),
    }

An input is a number, or a tuple of numbers for a function of several arguments. Every input is
tried in every dtype, rounded to it. The complex form of a function is listed as "complex <name>".
"polygamma" serves every order, and "polygamma 5" only that one.

The input that a function's docstring names is tried as well, so it need not be repeated here.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Input = complex | tuple[complex, ...]
Span = tuple[complex, complex]


class Points(NamedTuple):
    """Where to look for one function's errors.

    near: thresholds, zeros and poles. Samples crowd around each, from 1 ULP away up to its size.
    spans: (low, high) ranges to sample uniformly; one pair per argument if there are several.
        A complex pair is two corners of a rectangle.
    worst: inputs that have given a large error at some time. They are always tried.
    draw: for hard inputs that lie along a curve. `draw(rng, count, dtype_name)` returns one NumPy
        array per argument. For bfloat16 it is asked for float32, which has the same range.
    """

    near: Sequence[Input] = ()
    spans: Sequence[Span | tuple[Span, ...]] = ()
    worst: Sequence[Input] = ()
    draw: Sequence[Callable[[Any, int, str], tuple[Any, ...]]] = ()


@functools.cache
def _families() -> list[dict[str, Points]]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").POINTS for name in names]


def points_for(*keys: str) -> Points:
    """Everything that any family lists under these keys."""
    found = [family[key] for family in _families() for key in keys if key in family]
    return Points(
        *([item for field in fields for item in field] for fields in zip(*found, strict=True))
    )
