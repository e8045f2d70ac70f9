"""Arrays that a function reads from outside itself, as further values of a staged call.

A trace that meets one stops, and the call is staged again with that array. The guards that led to
it hold the very object, so a variable that is bound to another array starts the search anew.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.frontend.errors import KernelError, NeedsCall
from lanewise.frontend.objects.arrays import inputs_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.planning.foreach import flatten
from lanewise.variants import results

# Each costs one more trace, and an attribute that makes a new array each time would never end.
MOST_CAPTURED = 48


class Captured:
    """One array, which is a table if the function indexes it. Equal only for the same object."""

    __slots__ = ("array", "is_table")

    def __init__(self, array: Any, is_table: bool) -> None:
        self.array = array
        self.is_table = is_table

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Captured) and other.array is self.array

    def beside(self, values: Sequence[Any]) -> Any:
        """The array for a call. A NumPy table is copied to the library and device of the values."""
        if not (self.is_table and type(self.array) is np.ndarray):
            return self.array
        for x in flatten(values, None):
            if _is_instance(x, "torch", "Tensor"):
                return sys.modules["torch"].from_numpy(self._copy()).to(x.device)
            if _is_instance(x, "jax", "Array"):
                return self._in_jax()
            if _is_instance(x, "cupy", "ndarray"):
                with x.device:
                    return sys.modules["cupy"].asarray(self._copy())
        return self.array

    def _in_jax(self) -> Any:
        """Without 64-bit types JAX wraps an integer that is too large, and gives no warning."""
        jax, table = sys.modules["jax"], self._copy()
        dtype = jax.dtypes.canonicalize_dtype(table.dtype)
        if dtype.kind in "iu" and not np.array_equal(table.astype(dtype), table):
            raise OverflowError(
                f"a captured table has entries that do not fit in {dtype}; set jax_enable_x64"
            )
        return jax.numpy.asarray(table)

    def _copy(self) -> Any:
        return np.array(self.array, self.array.dtype.newbyteorder("="), order="C")


def _is_instance(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def with_another(known: tuple[Captured, ...], error: NeedsCall) -> tuple[Captured, ...]:
    """The arrays so far, and the one at which a trace has stopped."""
    new = Captured(*error.array)
    if new in known or len(known) == MOST_CAPTURED:
        raise KernelError(
            f"a kernel can capture up to {MOST_CAPTURED} arrays, each of which must be the same "
            "object every time that it is read; pass this one as an argument"
        ) from error
    return (*known, new)


def stand_in(captured: Sequence[Captured], values: Sequence[Any]) -> None:
    """Has the trace in progress read these values in place of the arrays."""
    if not captured:
        return
    trace = current()
    trace.captured, trace.unread = {}, {id(each.array) for each in captured}
    for each, x in zip(captured, values, strict=True):
        if isinstance(x, Value):
            x = x.duplicate()
            x.inputs = x.inputs or inputs_of([x.node])
            x.is_argument = x.is_array = True
        elif isinstance(each.array, np.ndarray):
            x.library = "NumPy"
        trace.captured[id(each.array)] = x


def require_all_read(captured: Sequence[Captured], returned: Any) -> None:
    """An array that has no part in the results must have none in the call's shape."""
    if not captured:
        return
    if (trace := current()).unread:
        raise NeedsCall("the arrays that this kernel captures have changed", captured=())
    values = [x for x in results.flatten(returned) if isinstance(x, Value)]
    used = inputs_of(x.node for x in values).union(*(x.inputs for x in values))
    for each in captured:
        if each.array.shape and not (
            each.is_table or trace.captured[id(each.array)].inputs <= used
        ):
            raise KernelError(
                f"a captured array of shape {tuple(each.array.shape)} has no part in the result, "
                "but would be broadcast with it; read only its `shape`, `ndim` or `dtype`"
            )
