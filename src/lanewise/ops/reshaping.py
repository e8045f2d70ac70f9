"""Views that merge, reorder, add or drop axes, such as `x.view(-1)` and `x.transpose(1, 2)`.

A view moves no element, and only has another frame. So it can be reduced, or combined with arrays
that are viewed alike, but a result must have its axes apart and in the call's order.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import dropwhile
from operator import getitem, not_
from typing import Any

from lanewise.axes import normalise_axes, normalise_axis
from lanewise.frontend.captured_views import VIEWS, is_captured
from lanewise.frontend.conversion import as_value, truth, unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import frame_of, known_sizes, length_along, reshaped
from lanewise.frontend.objects.sequences import listed
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import Value
from lanewise.ir.node import Node
from lanewise.ops.idioms import new_array
from lanewise.ops.record import lw

_Sizes = dict[Node, int | None]

_SPLITS = (
    "a kernel can merge an array's axes, and part them again by the sizes that it read from the "
    "array, but it cannot make other lengths; reshape it before the call"
)


def _factors(size: Node, known: _Sizes) -> list[int] | None:
    """The call's axes whose lengths were multiplied to give a size, if that is how it was made."""
    if size in known:
        return list(current().frames.axes_in([known[size]]))
    if size.op != "mul":
        return None
    a, b = (_factors(x, known) for x in size.args)
    return None if a is None or b is None else a + b


def _take(size: Any, axes: list[int], end: int, known: _Sizes) -> int | None:
    """Takes the axes that a size stands for from one end of a list. Returns them as one."""
    wanted = _factors(as_value(size).node, known)
    count = min(1, len(axes)) if wanted is None else len(wanted)
    place = slice(count) if end == 0 else slice(len(axes) - count, None)
    taken, frames = axes[place], current().frames
    if wanted is None:
        current().check(truth(size != length_along(frames.merged(taken))), KernelError(_SPLITS))
    elif sorted(taken) != sorted(wanted):
        raise KernelError(_SPLITS)
    del axes[place]
    return frames.merged(taken)


def _reshape(x: Value, *shape: Any) -> Value:
    sizes, frames = list(map(unwrap, listed(shape))), current().frames
    axes, known = list(frames.axes_in(frame_of(x))), known_sizes()
    free = next((i for i, n in enumerate(sizes) if type(n) is int and n == -1), len(sizes))
    front = [_take(size, axes, 0, known) for size in sizes[:free]]
    back = [_take(size, axes, -1, known) for size in reversed(sizes[free + 1 :])]
    if axes and free == len(sizes):
        raise KernelError(_SPLITS)
    return reshaped(x, (*front, *[frames.merged(axes)] * (free < len(sizes)), *reversed(back)))


def _ravel(x: Value, order: Any = "C") -> Value:
    if order != "C":
        raise KernelError("a kernel flattens an array only in C order")
    return _merge(x)


def _flatten(x: Value, *args: Any, **options: Any) -> Value:
    """PyTorch's is a view of some axes, or the tensor itself for one axis. NumPy's is a copy."""
    if current().rules.library == "PyTorch":
        view = _merge(x, *args, **options)
        return x if frame_of(view) == frame_of(x) else view
    return new_array(_ravel(x, *args, **options))


def _merge(x: Value, start_dim: Any = 0, end_dim: Any = -1) -> Value:
    own, frames = frame_of(x) or (None,), current().frames
    first, last = (normalise_axis(each, len(own)) for each in (start_dim, end_dim))
    if first > last:
        raise ValueError("`start_dim` cannot come after `end_dim`")
    merged = frames.merged(frames.axes_in(own[first : last + 1]))
    return reshaped(x, (*own[:first], merged, *own[last + 1 :]))


def _permute(x: Value, *dims: Any) -> Value:
    own = frame_of(x)
    order = normalise_axes(listed(dims), len(own))
    if len(order) != len(own):
        raise ValueError(f"{len(order)} axes cannot put in order an array that has {len(own)}")
    return reshaped(x, tuple([own[i] for i in order]))


def _reverse(x: Value) -> Value:
    return reshaped(x, frame_of(x)[::-1])


def _transpose(x: Value, *axes: Any, **dims: Any) -> Value:
    """PyTorch's swaps two axes, and NumPy's names them all."""
    if dims or current().rules.library == "PyTorch":
        return _swap(x, *axes, **dims)
    return _reverse(x) if not axes or axes[0] is None else _permute(x, *axes)


def _swap(x: Value, dim0: Any, dim1: Any) -> Value:
    own = list(frame_of(x))
    a, b = (normalise_axis(each, len(own)) for each in (dim0, dim1))
    own[a], own[b] = own[b], own[a]
    return reshaped(x, tuple(own))


def _move(x: Value, source: Any, destination: Any) -> Value:
    own = frame_of(x)
    sources, places = (normalise_axes(listed([each]), len(own)) for each in (source, destination))
    moved = dict(zip(places, sources, strict=True))
    rest = (i for i in range(len(own)) if i not in sources)
    return _permute(x, [moved[i] if i in moved else next(rest) for i in range(len(own))])


def squeeze(x: Value, axis: Any = None) -> Value:
    """As in PyTorch, an axis whose length is not 1 stays."""
    own = frame_of(x)
    is_whole = axis is None or (not own and unwrap(axis) in (0, -1))
    named = normalise_axes(None if is_whole else listed([axis]), len(own))
    if current().rules.library != "PyTorch" and axis is not None and any(own[i] for i in named):
        raise ValueError("an axis that is squeezed must have length 1")
    return reshaped(x, tuple([each for i, each in enumerate(own) if each or i not in named]))


def _letters(term: str, rank: int) -> list[Any]:
    """A name for each axis. Those of `...` are counted from the end."""
    before, dots, after = term.partition("...")
    return [*before, *range(len(before + after) - rank if dots else 0, 0), *after]


@keeps_identity
def _einsum(equation: Any, *operands: Any) -> Any:
    """The product of arrays, one of which has all the axes, and its sum along some."""
    given, arrow, wanted = str(equation).replace(" ", "").partition("->")
    terms = given.split(",")
    if not arrow or len(terms) != len(operands):
        raise KernelError("in a kernel, `einsum` takes a term for each operand, and `->`")
    ranks = [int(invoke(getattr, x, "ndim")) for x in operands]
    names = list(map(_letters, terms, ranks))
    if list(map(len, names)) != ranks:
        raise ValueError(f"the terms of {equation!r} do not have their operands' numbers of axes")
    every = max(names, key=len)
    kept = _letters(wanted, len(wanted) - 3 + sum(type(axis) is int for axis in every))
    if len(set(every)) < len(every) or any(
        own != [axis for axis in every if axis in own] for own in (*names, kept)
    ):
        raise KernelError(
            "a kernel has no matrix product or transpose; it takes an `einsum` in which one "
            "operand has all the axes, and all terms keep their order"
        )
    factors = []
    for x, own in zip(operands, names, strict=True):
        index = list(dropwhile(not_, [slice(None) if axis in own else None for axis in every]))
        factors.append(invoke(getitem, x, tuple(index)) if None in index else x)
    product = reduce(partial(invoke, lw.mul), map(as_value, factors))
    summed = tuple([i for i, axis in enumerate(every) if axis not in kept])
    return lw.sum(product, summed, dtype=product.dtype) if summed else new_array(product)


METHODS: dict[str, Callable[..., Value]] = {
    "reshape": _reshape,
    "flatten": _flatten,
    "ravel": _ravel,
    "permute": _permute,
    "transpose": _transpose,
    "t": _reverse,
    "swapaxes": _swap,
    "swapdims": _swap,
    "moveaxis": _move,
    "movedim": _move,
}


def _function(name: str, x: Any, *args: Any, **options: Any) -> Any:
    """A library's function that has the meaning of the method."""
    args += tuple(options.pop(key) for key in ("shape", "axes", "dims") if key in options)
    is_method = name == "reshape" or (name in VIEWS and is_captured(x))
    method = invoke(getattr, x, name) if is_method else partial(METHODS[name], as_value(x))
    return method(*args, **options)


ADAPTED: dict[str, Callable[..., Any]] = {
    f"{library}.{name}": keeps_identity(partial(_function, name))
    for library, names in (
        ("numpy", "reshape ravel transpose swapaxes moveaxis"),
        ("torch", "reshape ravel flatten permute transpose t swapaxes swapdims moveaxis movedim"),
    )
    for name in names.split()
} | {"numpy.einsum torch.einsum": _einsum}
