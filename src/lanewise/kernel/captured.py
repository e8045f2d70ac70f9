"""Arrays that a function reads from outside itself, as further values of a staged call.

A trace that meets one stops, and the call is staged again with the place where it was found, such
as a global or an attribute. Each call fetches the array from there, and no guard watches it.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from lanewise.frontend.captured_views import SUBSTITUTE, array_at
from lanewise.frontend.errors import KernelError, NeedsCall
from lanewise.frontend.guards import Guard, ItemGuard
from lanewise.frontend.objects.arrays import inputs_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import is_array
from lanewise.planning.foreach import flatten
from lanewise.variants.results import leaves

# Each captured array costs one more trace. Without a limit, an attribute that makes a new array
# each time it is read would be traced for ever.
MOST_CAPTURED = 48

_CHANGED = "the arrays that this kernel captures have changed"


class Captured:
    """Where one captured array is found. The array is a table if the function indexes it.

    An array with no place of its own, such as an entry of a tuple, is known by its identity. The
    guards that led to it hold that very object, so they fail if it is replaced.
    """

    def __init__(self, array: Any, is_table: bool, found: tuple[object, Guard] | None) -> None:
        self.key, place = found or (id(array), ItemGuard({0: array}, 0))
        self.place = copy(place)
        self.place.expected = None
        if isinstance(array := place.look(), Exception):
            raise array
        self.name = _name(place)
        self.is_table = is_table
        self.is_numpy = isinstance(array, np.ndarray)
        self.has_axes = bool(array.shape)
        self._fields = self.key, is_table, self.is_numpy, self.has_axes

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Captured) and other._fields == self._fields

    def __getstate__(self) -> dict[str, Any]:
        """Drops the place, which means nothing elsewhere. A trace there refuses the array."""
        return vars(self) | {"key": None, "place": None}

    def fetch(self) -> Any:
        array = array_at(self.place)
        if (
            not is_array(array)
            or isinstance(array, np.generic)
            or isinstance(array, np.ndarray) != self.is_numpy
            or (array.shape and not self.has_axes)
        ):
            raise NeedsCall(_CHANGED, captured=())
        return array

    def beside(self, values: Sequence[Any]) -> Any:
        """The array for a call. A NumPy table is copied to the library and device of the values."""
        array = self.fetch()
        if not (self.is_table and type(array) is np.ndarray):
            return array
        for x in flatten(values, None):
            if _is_instance(x, "torch", "Tensor"):
                return self._in_torch(array).to(x.device)
            if _is_instance(x, "jax", "Array"):
                return _in_jax(_clean(array))
            if _is_instance(x, "cupy", "ndarray"):
                with x.device:
                    return sys.modules["cupy"].asarray(_clean(array))
        return array

    def _in_torch(self, table: Any) -> Any:
        """Copies a NumPy table to a tensor.

        Under torch.compile the graph must make the copy, or it would keep the entries that it saw.
        """
        torch, substitute = sys.modules["torch"], SUBSTITUTE.get()
        if substitute and not torch.compiler.is_exporting():
            return substitute(self.place, torch.from_numpy(_clean(table)))
        return torch.from_numpy(_clean(table))


def _name(place: Guard) -> str:
    """What an error calls the array."""
    while hasattr(place, "whole"):
        place = place.whole
    name = getattr(place, "name", None) or getattr(place, "key", None)
    return f"captured_{name}" if f"_{name}".isidentifier() and name else "captured_array"


def _in_jax(table: Any) -> Any:
    """Without 64-bit types JAX wraps an integer that is too large, and gives no warning."""
    jax = sys.modules["jax"]
    dtype = jax.dtypes.canonicalize_dtype(table.dtype)
    if dtype.kind in "iu" and not np.array_equal(table.astype(dtype), table):
        raise OverflowError(
            f"a captured table has entries that do not fit in {dtype}; set jax_enable_x64"
        )
    return jax.numpy.asarray(table)


def _clean(array: Any) -> Any:
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _is_instance(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def with_another(known: tuple[Captured, ...], error: NeedsCall) -> tuple[Captured, ...]:
    """Adds the array at which a trace has stopped to those that are known."""
    new = Captured(*error.array)
    if any(each.key == new.key for each in known) or len(known) == MOST_CAPTURED:
        raise KernelError(
            f"a kernel can capture up to {MOST_CAPTURED} arrays, each of which must be the same "
            "object every time that it is read; pass this one as an argument"
        ) from error
    return (*known, new)


def stand_in(captured: Sequence[Captured], values: Sequence[Any]) -> None:
    """Makes the current trace read these values in place of the captured arrays."""
    if not captured:
        return
    trace = current()
    trace.captured, trace.unread = {}, {each.key for each in captured}
    for each, x in zip(captured, values, strict=True):
        if isinstance(x, Value):
            x = x.duplicate()
            x.inputs = x.inputs or inputs_of([x.node])
            x.is_argument = x.is_array = True
        elif each.is_numpy:
            x.library = "NumPy"
        trace.captured[each.key] = x
        trace.places[id(x)] = each.key, (place := copy(each.place))
        place.expected = x


def require_all_read(captured: Sequence[Captured], returned: Any) -> None:
    """Refuses a captured array that would shape the call, though no result depends on it."""
    if not captured:
        return
    if (trace := current()).unread:
        raise NeedsCall(
            f"{_CHANGED}, or one is used both with no view and in a result that is then viewed; "
            "take the view first, as in w.view(1, -1, 1, 1).exp()",
            captured=(),
        )
    values = [x for x in leaves(returned) if isinstance(x, Value)]
    used = inputs_of(x.node for x in values).union(*(x.inputs for x in values))
    for each in captured:
        if each.has_axes and not (each.is_table or trace.captured[each.key].inputs <= used):
            raise KernelError(
                "a captured array has no part in the result, but would be broadcast with it; "
                "read only its `shape`, `ndim` or `dtype`, and take a view of it before computing "
                "with it, as in w.view(1, -1, 1, 1).exp()"
            )
