"""What a kernel's code can ask of the array that an element comes from: its class and its shape."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any

import numpy as np

from lanewise.axes import Frame, joint_frame, span
from lanewise.frontend.conversion import Quantified, as_value, choose, truth
from lanewise.frontend.errors import KernelError, NeedsCall
from lanewise.frontend.flow import same_view
from lanewise.frontend.frames import sources_of
from lanewise.frontend.trace import current
from lanewise.frontend.value import NO_INPUTS, Value
from lanewise.ir.dtypes import INT64
from lanewise.ir.node import TRUE, Node, postorder
from lanewise.ir.promotion import Strength
from lanewise.ir.reductions import count
from lanewise.ir.simplify import cast

_CLASS_OF_KIND = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
_ARRAY_CLASSES = {
    "NumPy": ("numpy", "ndarray"),
    "CuPy": ("cupy", "ndarray"),
    "PyTorch": ("torch", "Tensor"),
    "JAX": ("jax", "Array"),
}


def is_whole(x: Any) -> bool:
    """Whether a value would be an array if the plain function were run on the whole arrays."""
    return isinstance(x, Value) and bool(x.inputs or x.is_array)


def note_array_code() -> None:
    """Records that the function has done something that works only on arrays."""
    reading = current().reading
    if reading.falls_back:
        raise KernelError("this function mixes code for numbers with code for arrays")
    reading.uses_arrays = reading.uses_methods = True


def array_class() -> type:
    module, name = _ARRAY_CLASSES[current().rules.library]
    found: type = getattr(sys.modules[module], name)
    return found


def element_classes(x: Value) -> tuple[type, ...]:
    """An array's element is both a Python number and a NumPy scalar."""
    scalar = getattr(np, x.dtype.name, np.floating) if x.strength else object
    return _CLASS_OF_KIND[x.dtype.kind], scalar


def _is_taken_whole(x: Value, *, is_asked: bool) -> bool:
    """Settles a question that an array and its element answer differently.

    Code that asks for an array's class is array code. Other code is taken to be written for
    elements until it shows otherwise, and then `inlining.py` reads it again.
    """
    reading = current().reading
    if reading.as_elements or not is_whole(x):
        return False
    reading.uses_arrays |= is_asked
    reading.tests_class |= is_asked
    if (
        is_asked
        or x.is_array
        or reading.as_arrays
        or (reading.uses_arrays and not reading.branched)
    ):
        reading.array_answers += 1
        return True
    reading.assumed_elements = True
    return False


def is_instance(x: Value, classes: Any) -> bool:
    element = any(issubclass(kind, classes) for kind in element_classes(x))
    whole = is_whole(x) and issubclass(array_class(), classes)
    return whole if whole != element and _is_taken_whole(x, is_asked=whole) else element


def class_of(x: Value) -> type:
    if _is_taken_whole(x, is_asked=False):
        return array_class()
    current().reading.asked_class |= is_whole(x)
    return element_classes(x)[0]


def has_attribute(x: Value, name: str) -> bool:
    element = any(hasattr(kind, name) for kind in element_classes(x))
    reading = current().reading
    if not is_whole(x) or reading.as_elements:
        return element
    whole = hasattr(array_class(), name)
    reading.array_answers += whole != element
    return whole


def inputs_of(nodes: Iterable[Node]) -> frozenset[int]:
    """The positions of the inputs that some nodes are computed from."""
    return frozenset(x.attr[0] for x in postorder(nodes) if x.op == "input")


_IN_A_DIRECT_CALL = (
    "is known only in a direct call of the kernel, and not under `foreach`; pass what you need of "
    "it as an argument"
)


def known_device() -> str:
    if (device := current().device) is None:
        raise NeedsCall(f"an array's device {_IN_A_DIRECT_CALL}", device=True)
    return device


def size_of(x: Any) -> Any:
    return math.prod(shape_of(x))


def shape_of(x: Any) -> tuple[Any, ...]:
    """The array's shape. Its length is compiled in, and its sizes are run-time numbers."""
    value = as_value(x)
    if current().reading.has_selections and any(
        y.op == "selected" for y in postorder([value.node])
    ):
        raise KernelError("the size of `x[mask]` is not known in a kernel; write lw.sum(mask)")
    if is_reduced(value):
        return tuple(map(length_along, frame_of(value)))
    inputs = value.inputs | sources_of([value.node]) - current().scalars
    frames = current().frames
    frames.require_one_shape(value.node, inputs)
    shape = broadcast_shape(inputs)
    frames.are_used |= frames.lost_rank and not shape
    return shape


def frame_of(x: Value) -> Frame:
    return current().frames.of(x.node, x.inputs)


def quantified(every: bool, x: Value) -> Quantified:
    """Whether all of an array is true, or any. Its operands must line up, as a result's do."""
    if current().frames.are_used:
        frame_of(x)
    return Quantified(every, truth(x), x.inputs)


def framed(x: Value, frame: Frame) -> Value:
    """A value as an array of this frame, whatever the shapes that it is computed from."""
    made = Value(current().frames.mark(x.node, frame), *x.typed)
    made.inputs = frozenset([made.node.attr])
    return made


def is_reduced(x: Value) -> bool:
    """Whether a reduction has had a say in the array's shape."""
    return min(x.inputs | sources_of([x.node]), default=0) < 0


def viewed(x: Value, frame: Frame) -> Value:
    """The same memory in another frame."""
    view = framed(x, frame)
    view.shares, view.is_array = (x,), True
    x.shares += (view,)
    return view


def reshaped(x: Value, frame: Frame) -> Value:
    """A view that the function asks for."""
    frames, own = current().frames, frame_of(x)
    if not is_reduced(x):
        if current().reading.as_elements or frames.labelled_by:
            raise KernelError("a kernel cannot change this array's shape; do so before the call")
        note_array_code()
    x = same_view(x)
    if frame == own:
        return x
    frames.has_views |= not is_reduced(x) or span(frame) != span(own) or not joint_frame([frame])
    view = viewed(x, frame)
    if current().rules.library == "PyTorch" and view.strength:
        view.strength = Strength.STRONG if frame else Strength.ZERO_D
    return view


def with_new_axes(x: Any, index: Sequence[Any]) -> Value:
    """`x[index]`, where the index has only None, `:`, `...`, and 0 for an axis of length 1."""
    value = as_value(x)
    own = list(frame_of(value))
    skipped = len(own) - sum(isinstance(each, slice | int) for each in index)
    if skipped < 0:
        raise IndexError(f"too many indices for an array with {len(own)} axes")
    frame: list[int | None] = []
    for each in index:
        if type(each) is int:
            if own.pop(0):
                raise KernelError("a kernel cannot index a total; return it, and index the result")
        elif each is None:
            frame.append(None)
        else:
            frame += [own.pop(0) for _ in range(skipped if each is ... else 1)]
    return reshaped(value, (*frame, *own))


def broadcast_shape(inputs: frozenset[int]) -> tuple[Any, ...]:
    if not inputs:
        return ()
    if min(inputs) < 0:
        return tuple(map(length_along, current().frames.of(TRUE, inputs)))
    if (shapes := current().shapes) is None:
        raise NeedsCall(f"an array's shape {_IN_A_DIRECT_CALL}", shapes=True)
    if inputs not in shapes:
        axes = zip_longest(*(reversed(shapes[frozenset((i,))]) for i in sorted(inputs)))
        shapes[inputs] = tuple(reduce(_broadcast, axis) for axis in axes)[::-1]
    return shapes[inputs]


def length_along(axis: int | None) -> Any:
    """The length of an entry of a frame."""
    axes = tuple(sorted(current().frames.axes_in([axis])))
    return Value(cast(count(axes), INT64), INT64, Strength.WEAK) if axes else 1


def known_sizes() -> dict[Node, int | None]:
    """The entry of a frame for each size that the function may have read."""
    trace, frames = current(), current().frames
    known = {as_value(length_along(axis)).node: axis for axis in frames.entries()}
    for inputs, shape in (trace.shapes or {}).items():
        own = frames.of(TRUE, inputs)
        known |= {as_value(n).node: axis for n, axis in zip(shape[::-1], own[::-1], strict=False)}
    return known


def _broadcast(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else choose(truth(a == 1), b, a)


def inputs_with_shape(shape: Any) -> frozenset[int]:
    """The inputs that a shape was read from. No other shape can be given to an array."""
    if isinstance(shape, tuple | list):
        sizes = [as_value(size).node for size in shape]
        for inputs, known in {NO_INPUTS: (), **(current().shapes or {})}.items():
            if sizes == [as_value(size).node for size in known]:
                return inputs
        frames = current().frames
        is_read = frames.are_used or not all(size.op == "const" for size in sizes)
        if is_read and (axes := known_sizes()).keys() >= set(sizes):
            return frozenset([frames.mark(TRUE, tuple([axes[size] for size in sizes])).attr])
    raise KernelError(
        "an array that a kernel makes must have the shape of its arguments, such as `x.shape`; "
        "reshape outside the kernel, and use a tuple for several numbers"
    )
