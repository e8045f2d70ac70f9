"""Arrays that a kernel makes of several numbers, as in `np.array([16, 235])`.

Their shapes are constants and their entries are values, so all that is done to one is unrolled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import getitem, is_
from typing import Any

import numpy as np

from lanewise.frontend.captured_views import is_row
from lanewise.frontend.conversion import NUMERIC, as_value, cast_value, derive, truth
from lanewise.frontend.errors import KernelError, instead_of
from lanewise.frontend.flow import same_view
from lanewise.frontend.guards import MISSING
from lanewise.frontend.mutation import replace, write
from lanewise.frontend.structure import freeze, own
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import WholeArray, refuse_array
from lanewise.ir.dtypes import INT64, DType
from lanewise.ir.promotion import Strength, can_cast_same_kind
from lanewise.ir.reductions import count
from lanewise.ir.simplify import cast

# Each entry is a value of its own, so a longer array belongs outside the function, as a table.
_LONGEST = 4096


def require_short(size: float) -> None:
    if size > _LONGEST:
        raise KernelError(f"a kernel makes arrays of up to {_LONGEST} numbers; make it outside")


class ShortArray(WholeArray):
    """`places` has the position of each entry in `cells`, which views of one array share."""

    refusal = (
        "an array of several numbers is not one element, so a kernel can only index it, unpack it, "
        "loop over it or combine it with numbers; to broadcast it, make it outside the function"
    )

    def __init__(self, cells: list[Value], places: Any) -> None:
        self.cells = cells
        self.places = places

    @staticmethod
    def of(entries: Iterable[Any], shape: tuple[int, ...]) -> ShortArray:
        require_short(math.prod(shape))
        cells = own([as_value(x).duplicate() for x in entries])
        current().step(len(cells))
        if not cells:
            raise KernelError("a kernel cannot make an empty array; use a tuple")
        return ShortArray(cells, np.arange(len(cells)).reshape(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.places.shape)

    @property
    def dtype(self) -> DType:
        return self.cells[0].dtype

    def entries(self, shape: tuple[int, ...] | None = None) -> list[Value]:
        """In C order, once broadcast to a shape."""
        return [self.cells[i] for i in np.broadcast_to(self.places, shape or self.shape).flat]

    def view(self, places: Any) -> ShortArray:
        """Some of its entries, in any shape. Under `no_grad` they may need cells of their own."""
        cells = list(map(same_view, self.cells)) if current().reading.no_grad else self.cells
        if cells is self.cells or all(map(is_, cells, self.cells)):
            return ShortArray(self.cells, places)
        freeze(self.cells)
        return ShortArray(freeze(own(cells)), places)

    def attribute(self, name: str) -> Any:
        is_torch = current().rules.library == "PyTorch"
        if name in ("shape", "dtype"):
            return getattr(self, name)
        if name == "ndim" or (name == "size" and not is_torch):
            return getattr(self.places, name)
        if name == "T":
            return self.view(self.places.T)
        if name in ("sum", "mean", "prod", "amax", "amin") or (
            name in ("max", "min") and not is_torch
        ):
            return partial(getattr(np, name), self)
        if name in ("copy", "clone"):
            return keeps_identity(lambda: ShortArray.of(map(same_view, self.entries()), self.shape))
        if (method := current().resolver.attribute(self, name)) is not MISSING:
            return method
        raise KernelError(f"inside a kernel an array of several numbers has no `{name}`")

    def _part(self, index: Any) -> Any:
        """The places at constant indices."""
        for x in index if isinstance(index, tuple) else (index,):
            if not (type(x) in (int, slice) or x is ... or x is None):
                raise KernelError("this takes integers and slices that are constants as indices")
        try:
            return self.places[index]
        except IndexError as error:
            raise instead_of(error, f"cannot index an array of {self.shape}: {error}") from None

    def at(self, index: Any, pick: Callable[[list[Any], Value], Any]) -> Any:
        """An entry, or a view. `pick` takes one of some entries at a run-time index."""
        indices = index if isinstance(index, tuple) else (index,)
        first = next((i for i, x in enumerate(indices) if isinstance(x, Value)), None)
        if first is None:
            places = self._part(index)
            return self.view(places) if places.ndim else _taken(same_view(self.cells[places]))
        position = indices[first]
        if first >= self.places.ndim or not position.dtype.is_integer:
            raise KernelError(f"these indices do not suit an array of shape {self.shape}")
        if not all(isinstance(x, Value | int) for x in indices[:first]):
            raise KernelError("an index that varies must come before any slice")
        before, after = indices[:first], indices[first + 1 :]
        choices = [self.at((*before, i, *after), pick) for i in range(self.shape[first])]
        if not isinstance(choices[0], ShortArray):
            return derive(pick(choices, position), indices)
        columns = zip(*(x.entries() for x in choices), strict=True)
        picked = (derive(pick(list(x), position), indices) for x in columns)
        return ShortArray.of(picked, choices[0].shape)

    def assign(self, index: Any, new: Any) -> None:
        places = self._part(index)
        if isinstance(new, ShortArray):
            entries = [x.duplicate() for x in new.entries(places.shape or (1,))]
        else:
            is_row = not places.ndim and isinstance(new, Value)
            entries = [new if is_row else _number(new)] * places.size
        for i, x in zip(places.flat, entries, strict=True):
            if self.cells[i].inputs and _is_array_code():
                write(self.cells[i], x)
                continue
            stored = derive(cast_value(x, self.dtype), [x])
            stored.strength = self.cells[i].strength
            put = partial(self.cells.__setitem__, i)
            replace(self.cells, self.cells[i], stored, put, lambda: None)

    def updated(self, new: ShortArray) -> ShortArray:
        """What `+=` and its like do with their result."""
        if not can_cast_same_kind(new.dtype, self.dtype):
            raise TypeError(f"a result of {new.dtype} cannot be stored in an array of {self.dtype}")
        self.assign(..., new)
        return self

    @staticmethod
    def apply(function: Any, *operands: Any) -> ShortArray:
        """An elementwise function of short arrays and numbers."""
        shape = np.broadcast_shapes(*(x.shape for x in operands if isinstance(x, ShortArray)))
        size = math.prod(shape)
        columns = [
            x.entries(shape) if isinstance(x, ShortArray) else [_number(x)] * size for x in operands
        ]
        return ShortArray.of((invoke(function, *row) for row in zip(*columns, strict=True)), shape)


class LastStack(WholeArray):
    """Arrays that are stacked along a new last axis, which must be reduced away at once."""

    refusal = (
        "a kernel can stack arrays only along axis 0, or along axis -1 for a reduction that takes "
        "it away at once; return them as a tuple, and stack them after the call"
    )
    shape = dtype = property(refuse_array)

    def __init__(self, stacked: ShortArray) -> None:
        self.stacked = stacked

    def attribute(self, name: str) -> Any:
        if (method := current().resolver.attribute(self, name)) is MISSING:
            refuse_array(self)
        return method


def _is_array_code() -> bool:
    reading = current().reading
    reading.assumed_elements = True
    return reading.as_arrays and not (reading.branched or reading.as_elements)


def _taken(cell: Value) -> Value:
    """An entry is a copy, but in code for arrays one that was made of an array is a view."""
    if cell.inputs and _is_array_code():
        cell.is_array = True
        return cell
    return cell.duplicate()


def as_short(x: Any) -> Any:
    """A function that is given numbers pairs each with all the entries of a captured array."""
    if not (current().reading.is_vectorised and is_row(x)):
        return x
    entries = invoke(tuple, x)
    return ShortArray.of(entries, (len(entries),))


def _along_an_axis(x: ShortArray, arrays: Sequence[Value]) -> Any:
    """Beside arrays, a row of constants is a look-up by the position along one of their axes."""
    trace, entries = current(), x.entries()
    is_array_code = trace.reading.uses_arrays or trace.rules.library in ("PyTorch", "JAX")
    is_flat = max(x.shape) == len(entries) and not any(y.node.per_element for y in entries)
    if trace.reading.branched or trace.reading.as_elements or not (is_array_code and is_flat):
        return x
    place = x.shape.index(len(entries)) - len(x.shape)
    frames = [trace.frames.of(y.node, y.inputs) for y in arrays]
    axis = next(filter(None, (own[place] for own in frames if len(own) >= -place)), 0)
    if axis >= 0 or trace.frames.labelled_by:
        return x
    length = Value(cast(count((axis,)), INT64), INT64, Strength.WEAK)
    error = ValueError(f"an array of shape {x.shape} does not broadcast with the arguments")
    trace.check(truth(length != len(entries)), error)
    picked = invoke(getitem, tuple(entries), Value(trace.index(axis), INT64))
    frame = tuple([axis if size > 1 else None for size in x.shape])
    laid = Value(trace.frames.mark(picked.node, frame), x.dtype)
    laid.inputs = frozenset([laid.node.attr])
    return laid


def as_operands(operands: Sequence[Any], *, are_elementwise: bool = True) -> Sequence[Any]:
    """Beside an array, a short array of constants broadcasts, if they lie along one axis.

    A function that is not elementwise may take it as a table, unless it has one entry.
    """
    arrays = [x for x in operands if isinstance(x, Value) and x.inputs]
    if not arrays:
        return operands
    frames = current().frames
    rank = max(frames.rank_of(x.node, x.inputs) for x in arrays)

    def operand(x: Any) -> Any:
        if not isinstance(x, ShortArray) or x.entries()[0].inputs:
            return x
        if x.places.size > 1:
            return _along_an_axis(x, arrays) if are_elementwise else x
        if x.shape != (1,) and not frames.are_used:
            return x  # It might give the result more axes than the call has.
        entry = Value(x.entries()[0].node, x.dtype)
        if rank < len(x.shape) and (frame := frames.padded(entry.node, entry.inputs, len(x.shape))):
            entry.node = frames.mark(entry.node, frame)
            entry.inputs = frozenset([entry.node.attr])
        return entry

    return list(map(operand, operands))


def _number(x: Any) -> Any:
    """An element would be paired with every entry, and its array's last axis with one each."""
    if not isinstance(x, NUMERIC):
        raise KernelError(ShortArray.refusal)
    if isinstance(x, Value) and x.inputs:
        reading = current().reading
        if x.is_array or reading.as_arrays or not reading.branched:
            raise KernelError(ShortArray.refusal)
    return x
