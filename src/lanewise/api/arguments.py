"""What the public functions ask about their arguments before they call a kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.kernel import registry
from lanewise.kernel.library import Library


def shape_of(x: Any) -> Any:
    """The shape of an array, a number or a nested list."""
    shape = getattr(x, "shape", None)
    return np.shape(x) if shape is None else shape


def library_of(*operands: Any) -> Library | None:
    """The library that claims these operands. Under torch.compile, this is always None."""
    return None if registry.is_compiling() else registry.find(operands)


def check_reduction(reduction: str) -> None:
    if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
