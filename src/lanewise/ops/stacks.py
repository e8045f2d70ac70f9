"""Library functions that make short arrays, or work across a few arrays element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend.conversion import as_value, cast_value, derive, truth, unwrap
from lanewise.frontend.errors import KernelError
from lanewise.frontend.mutation import store
from lanewise.frontend.objects.arrays import framed, known_sizes, note_array_code
from lanewise.frontend.objects.sequences import items
from lanewise.frontend.short_arrays import LastStack, ShortArray, require_short
from lanewise.frontend.structure import holds_values, own
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_array
from lanewise.ir.dtypes import INT64, UINT64
from lanewise.ir.simplify import cast, const
from lanewise.ops.catalogue import load
from lanewise.ops.idioms import as_array, as_numpys_array
from lanewise.ops.record import lw


def require_constants(name: str, *operands: Any) -> tuple[Any, ...]:
    if holds_values(known := tuple(map(unwrap, operands))):
        raise KernelError(
            f"in a kernel, `{name}` takes constants; name those that are parameters in static="
        )
    return known


def _positions(bounds: Any) -> Value | None:
    """`arange(n)` as an array along an axis, if `n` is the length that was read of that axis."""
    if len(bounds) != 1 or not isinstance(size := unwrap(bounds[0]), Value):
        return None
    axis = known_sizes().get(size.node, 0)
    if axis is not None and axis >= 0:
        return None
    note_array_code()
    dtype = current().rules.available(INT64)
    index = const(0, INT64) if axis is None else current().index(axis)
    return framed(Value(cast(index, dtype), dtype), (axis,))


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    if (positions := _positions(bounds)) is not None:
        return as_array(positions, dtype)
    bounds = require_constants("arange", *bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    require_short((stop - start) / step)
    return as_numpys_array(np.arange(start, stop, step).tolist(), dtype)


def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    num, endpoint = require_constants("linspace", num, endpoint)
    require_short(num)
    step = (stop - start) / max(num - bool(endpoint), 1)
    points = [i * step + start for i in range(num)]
    return as_numpys_array([*points[:-1], stop * 1.0] if endpoint and num > 1 else points)


@keeps_identity
def _stack(arrays: Any, axis: Any = 0) -> Any:
    if type(axis) is not int or axis not in (0, -1):
        raise KernelError(LastStack.refusal)
    stacked = as_numpys_array(items(arrays))
    if axis and len(stacked.shape) > 1:
        raise KernelError(LastStack.refusal)
    return LastStack(stacked) if axis else stacked


_REDUCED_BY = {np.add: "sum", np.multiply: "prod", np.maximum: "max", np.minimum: "min"}
_REDUCED_BY |= {np.logical_and: "all", np.logical_or: "any"}


@keeps_identity
def _reduce(function: Any, array: Any, axis: Any = 0, **options: Any) -> Any:
    if isinstance(array, Value) and function in _REDUCED_BY:
        return invoke(getattr(np, _REDUCED_BY[function]), array, axis, **options)
    return fold(function, array, axis, **options)


def fold(function: Any, array: Any, axis: Any = 0) -> Any:
    """`ufunc.reduce` across the entries of a list or a short array."""
    is_short = isinstance(array, tuple | list | ShortArray)
    if not is_short or type(axis) is not int or axis:
        raise KernelError("a kernel reduces a list of arrays only along axis 0")
    stacked = as_numpys_array(array)
    if function in (np.add, np.multiply) and not stacked.dtype.is_inexact:
        stacked = as_numpys_array(stacked, UINT64 if stacked.dtype.kind == "u" else INT64)
    elif function in (np.logical_and, np.logical_or, np.logical_xor):
        stacked = as_numpys_array(stacked, bool)
    return reduce(partial(invoke, function), items(stacked))


_FOLDED: dict[str, Any] = {"sum": np.add, "mean": np.add, "prod": np.multiply}
_FOLDED |= {"amax": np.maximum, "amin": np.minimum, "logsumexp": np.logaddexp}
_FOLDED |= {"max": np.maximum, "min": np.minimum}
ACROSS = (*_FOLDED, "norm")


def _with_index(name: str, array: ShortArray, axis: Any) -> Any:
    """PyTorch's `max` or `min` along an axis. The first extreme wins, or the first NaN."""
    if type(axis) is not int or axis or len(array.shape) > 1:
        raise KernelError("a kernel reduces a list of arrays only along axis 0")
    entries = items(array)
    best, index = entries[0], cast_value(0, INT64)
    for i, x in enumerate(entries[1:], 1):
        wins = (x > best if name == "max" else x < best) | ((x != x) & (best == best))
        best, index = lw.where(wins, x, best), lw.where(wins, i, index)
    return load("row_spellings").Extreme(derive(best, entries), derive(index, entries))


def across(name: str, array: Any, axis: Any = None, **options: Any) -> Any:
    """A reduction across the entries of a list or a short array, as `np.max([a, b], axis=0)`."""
    if isinstance(array, LastStack):
        if type(axis) is not int or axis != -1:
            refuse_array(array)
        array, axis = array.stacked, 0
    stacked, reading = as_numpys_array(array), current().reading
    if options or name not in ACROSS:
        raise KernelError(
            f"of a list or a stack, a kernel takes {', '.join(ACROSS)}, with only `axis`"
        )
    if name in ("max", "min") and axis is not None:
        return _with_index(name, stacked, axis)
    if axis is None:
        if any(x.inputs for x in stacked.entries()) and not (
            reading.branched or reading.as_elements
        ):
            raise KernelError(
                f"`{name}` of a list of arrays would also run along their own axes; give it axis=0"
            )
        stacked, axis = ShortArray.of(stacked.entries(), (stacked.places.size,)), 0
    if name == "norm":
        return invoke(
            np.sqrt, fold(np.add, invoke(np.square, invoke(np.abs, _real(stacked))), axis)
        )
    if name == "mean":
        return invoke(np.divide, fold(np.add, _real(stacked), axis), stacked.shape[0])
    return fold(_FOLDED[name], stacked, axis)


def _real(array: ShortArray) -> Any:
    is_whole = not array.dtype.is_inexact
    return as_numpys_array(array, current().rules.mean_dtype(array.dtype)) if is_whole else array


def _choose(a: Any, choices: Any, mode: str = "raise") -> Any:
    entries, index = items(as_numpys_array(items(choices))), cast_value(a, INT64)
    if as_value(a).dtype.is_inexact or mode not in ("raise", "wrap", "clip"):
        raise TypeError("`choose` takes integers, and the mode 'raise', 'wrap' or 'clip'")
    if mode == "raise":
        is_outside = (index < 0) | (index >= len(entries))
        current().fail(truth(is_outside), ValueError("an index of `choose` is out of range"))
    index = index % len(entries) if mode == "wrap" else index
    chosen = entries[-1]
    for i in reversed(range(len(entries) - 1)):
        chosen = lw.where(index <= i, entries[i], chosen)
    return derive(chosen, [a, *entries])


@keeps_identity
def _put(a: Any, mask: Any, values: Any) -> None:
    """With more than one value, `putmask` and `place` repeat them along the flattened array."""
    if as_value(values).inputs:
        raise KernelError("in a kernel this takes one number; for arrays, write y[mask] = x[mask]")
    invoke(as_value(a).__setitem__, derive(lw.cast(mask, bool), [mask]), values)


@keeps_identity
def _copy_to(dst: Any, src: Any, *, where: Any = True) -> None:
    store(dst, lw.where(where, src, dst))


def _is_in(element: Any, test_elements: Any, *, invert: Any = False) -> Any:
    entries = as_numpys_array(items(test_elements)).entries()
    found = reduce(lw.logical_or, [lw.eq(element, x) for x in entries])
    if any(x.inputs for x in entries):
        raise KernelError("in a kernel, `isin` looks among numbers, and not among arrays")
    return lw.logical_xor(found, invert)


def _torch_arange(*bounds: Any, dtype: Any = None, **options: Any) -> Any:
    if (positions := _positions(bounds)) is not None:
        return as_array(positions, dtype, **options)
    return as_array(as_list(_arange(*bounds)), dtype, **options)


def as_list(x: Any) -> Any:
    if isinstance(x, ShortArray):
        return own(list(map(as_list, items(x))))
    if x.inputs:
        raise KernelError("in a kernel, `tolist` takes only an array that is made of numbers")
    return unwrap(invoke(invoke(getattr, x, "item")))


def dot(a: Any, b: Any) -> Any:
    """The inner product of two lists or short arrays with one axis."""
    a, b = as_numpys_array(a), as_numpys_array(b)
    if not all(isinstance(x, ShortArray) and len(x.shape) == 1 for x in (a, b)):
        raise KernelError("in a kernel, `dot` takes a list of numbers only with another one")
    if a.shape != b.shape:
        raise ValueError(f"the lengths {a.shape[0]} and {b.shape[0]} of an inner product differ")
    if any(y.inputs for x in (a, b) for y in x.entries()) and not (
        current().reading.branched or current().reading.as_elements
    ):
        raise KernelError("`dot` would run along these arrays' own axes; write a sum of products")
    return reduce(
        partial(invoke, np.add),
        [invoke(np.multiply, *pair) for pair in zip(items(a), items(b), strict=True)],
    )


ADAPTED: dict[str, Callable[..., Any]] = {
    "numpy.arange": _arange,
    "torch.arange": _torch_arange,
    "numpy.linspace": _linspace,
    "numpy.stack": _stack,
    "torch.stack": keeps_identity(lambda tensors, dim=0: _stack(tensors, dim)),
    "numpy:ufunc.reduce": _reduce,
    "numpy.copyto": _copy_to,
    "numpy.isin": _is_in,
    "numpy.choose": _choose,
    "numpy.putmask numpy.place": _put,
}
