"""`x[mask]` and `y[mask] = ...`, as in `y[mask] = f(x[mask])`.

A selection is shorter than its array, so it can only be assigned back through the same mask, or
summed. It is marked by a `selected` node, which those remove. One that is left over is refused.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import same_view
from lanewise.frontend.mutation import write
from lanewise.frontend.objects.arrays import (
    broadcast_shape,
    inputs_of,
    is_reduced,
    note_array_code,
    shape_of,
    with_new_axes,
)
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.simplify import rewrite

_SHORTER = (
    "`x[mask]` is shorter than `x`, so it can only be assigned back through the same mask, as in "
    "`y[mask] = f(x[mask])`, or be summed or averaged whole; or write lw.where(mask, f(x), y)"
)
_PARTIAL = (
    "a mask must have all the axes of its array, and be its only index; broadcast it first, or "
    "write lw.where(mask, f(x), y)"
)


class Positions:
    """What `np.where(mask)` gives, which indexes as its mask does."""

    def __init__(self, mask: Value, *, is_tuple: bool = True) -> None:
        self.mask = mask
        self.is_tuple = is_tuple

    def __bool__(self) -> bool:
        raise KernelError(
            "a kernel takes the positions of a mask only to index with; test the mask"
        )

    def along_only_axis(self) -> Positions:
        """The tuple's one entry."""
        if not self.is_tuple or len(shape_of(self.mask)) != 1:
            raise KernelError(
                "a kernel takes the positions of a mask only to index with, and apart only if it "
                "has one axis; index with the mask itself"
            )
        return Positions(self.mask, is_tuple=False)


def _is_everything(index: Any) -> bool:
    if isinstance(index, tuple):
        return all(map(_is_everything, index))
    return index is ... or (
        isinstance(index, slice) and index.start is index.stop is index.step is None
    )


def not_a_table(x: Any) -> KernelError:
    """For an element that is indexed, or is given where a table is needed."""
    inputs = inputs_of([x.node]) if isinstance(x, Value) and x.is_argument else ()
    names = [current().labels.get(position, "") for position in inputs]
    option = f'"{names[0]}"' if len(names) == 1 and names[0][:1].isalpha() else "..."
    return KernelError(
        "inside a kernel this is one element, which cannot be indexed but by a mask; to look up "
        f"entries of an argument, name it in lw.kernel(tables={option}), or else pass slices of "
        "the array as separate arguments"
    )


def _mask(x: Any, index: Any) -> Node:
    mask = index.mask if isinstance(index, Positions) else index
    if type(index) is tuple and any(isinstance(i, Value) and i.dtype is BOOL for i in index):
        raise KernelError(_PARTIAL)
    if not (isinstance(x, Value) and isinstance(mask, Value) and mask.dtype is BOOL):
        raise not_a_table(x)
    # A mask lines up with the first axes and does not broadcast, so the shapes must be equal.
    if mask.inputs and mask.inputs != x.inputs and (inner := broadcast_shape(mask.inputs)):
        outer = broadcast_shape(x.inputs)
        if len(inner) < len(outer):
            raise KernelError(_PARTIAL)
        differs = current().resolver.operate("ne", inner, outer)
        current().check(truth(differs), IndexError("the mask does not have its array's shape"))
    return mask.node


def selection(x: Any, index: Any) -> Any:
    """The value of `x[index]`."""
    if _is_everything(index) and isinstance(x, Value):
        note_array_code()
        return same_view(x)
    entries = index if isinstance(index, tuple) else (index,)
    others = [each for each in entries if not (each is None or _is_everything(each))]
    if isinstance(x, Value) and (
        not others or (all(type(i) is int and i in (0, -1) for i in others) and is_reduced(x))
    ):
        return with_new_axes(x, entries)
    mask = _mask(x, index)
    note_array_code()
    current().reading.has_selections = True
    selected = Value(node("selected", x.node.dtype, (same_view(x).node, mask)), *x.typed)
    selected.inputs = x.inputs
    return selected


def assign_selection(x: Any, index: Any, new: Any) -> None:
    """Does `x[index] = new`."""
    if _is_everything(index):
        note_array_code()
        write(x, new)
        return
    mask, new = _mask(x, index), as_value(new)
    note_array_code()
    write(x, _unselected(new, mask), mask)


def _unselected(new: Value, mask: Node) -> Value:
    """What is computed from selections by one mask, for all elements."""

    def is_selected(y: Node) -> bool:
        return y.op == "selected" and y.args[1] is mask

    found = postorder(
        [new.node], edges=lambda y: () if is_selected(y) or y.op == "framed" else y.args
    )
    marks = {y.attr for y in found if y.op == "framed"}
    others = broadcast_shape(frozenset(y.attr[0] for y in found if y.op == "input") | marks)
    if any(isinstance(size, Value) for size in others):
        raise KernelError(_SHORTER)
    (plain,) = rewrite([new.node], replacements={y: y.args[0] for y in found if is_selected(y)})
    stored = Value(plain, *new.typed)
    stored.exact = new.exact
    return stored


def selected_terms(x: Value) -> tuple[Value, Value] | None:
    """If it is computed from selections: its value for all elements, and their mask."""
    found = postorder([x.node], edges=lambda y: () if y.op in ("selected", "framed") else y.args)
    mask = next((y.args[1] for y in found if y.op == "selected"), None)
    if mask is None:
        return None
    terms = _unselected(x, mask)
    terms.inputs = x.inputs
    return terms, Value(mask, BOOL)


def refuse_selections(roots: Iterable[Node]) -> None:
    if any(x.op == "selected" for x in postorder(roots)):
        raise KernelError(_SHORTER)
