"""Series for the derivatives whose closed forms cancel, near 0 or far from it.

They are written in built-ins, so they can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.frontend.value import Value
from lanewise.ops.record import lw


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule, for two or more coefficients listed from the constant term upwards."""
    total = lw.fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = lw.fma(total, x, coefficient)
    return total


def by_precision(x: Value, single: int, double: int) -> int:
    """The one of two settings that suits the dtype in which x is computed."""
    return double if x.dtype.itemsize == 8 else single
