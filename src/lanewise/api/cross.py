"""The cross product, as one kernel on views of the three components."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.api.naming import kernel_named
from lanewise.arrays.adapter import type_name
from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.axes import normalise_axis
from lanewise.ir.dtypes import BOOL
from lanewise.kernel import registry
from lanewise.kernel.job import job_for
from lanewise.kernel.kernel import kernel
from lanewise.kernel.library import slices
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import Shape
from lanewise.planning.launch import result_allocator
from lanewise.planning.replay import record_parts
from lanewise.runtime._native import Replay, Replayer


def _minor(a: Any, b: Any, c: Any, d: Any) -> Any:
    if a.dtype is BOOL and b.dtype is BOOL:
        raise TypeError("cross takes integer, floating and complex dtypes, not bool")
    return a * b - c * d


@kernel
def _cross(a: Any, a1: Any, a2: Any, b: Any, b1: Any, b2: Any) -> Any:
    """The first components are named `a` and `b`, so that an error names the user's argument."""
    return _minor(a1, b2, a2, b1), _minor(a2, b, a, b2), _minor(a, b1, a1, b)


@kernel
def _model(a: Any, b: Any) -> Any:
    """This is never run. On the whole arrays, it gives the result's dtype, shape and strides."""
    return _minor(a, b, a, b)


@kernel_named("cross")
def _copy(result: Any) -> Any:
    return result


class _Replays(Replayer):
    """The fast path for `(a, b, dim)`: it finds the components itself, and makes no views."""

    def _record(self, values: tuple[Any, ...], _: object, out: Any, *__: object) -> Replay | None:
        a, b, axis = _check(values[0], values[1], values[2], out)
        allocator = result_allocator(job_for(_model, 2).describe((a, b))) if out is None else None
        target = out if allocator is None else allocator()
        components = (*slices(a, axis), *slices(b, axis))
        call = job_for(_cross, 6).describe(components, slices(target, axis))
        return record_parts(call, (a, b, target), (0, 0, 0, 1, 1, 1, 2, 2, 2), allocator)


_replays = _Replays(0b100, frozenset())  # `dim`, the third argument, is static


def cross(a: Any, b: Any, /, *, dim: int = -1, out: Any = None) -> Any:
    """The cross product along the axis `dim`, of length 3. The other axes broadcast.

    `cross(a, a)` is exactly 0 for finite `a`, and `out` may be `a` or `b`.
    """
    if registry.is_compiling():
        library = registry.compiler()
    else:
        result = _replays._replay((a, b, dim), out, None) if type(dim) is int else NotImplemented
        if result is not NotImplemented:
            return result
        library = registry.find((a, b, out))
        if library and library.has_labels:
            raise TypeError("cross pairs components by position, so it takes arrays without labels")
    a, b, axis = _check(a, b, dim, out)
    if library is not None:
        parts = _cross(*library.components(a, axis), *library.components(b, axis))
        joined = library.concatenate(parts, axis)
        return joined if out is None else _copy(joined, out=out)
    if out is None:
        out = result_allocator(job_for(_model, 2).describe((a, b)))()
    _cross(*slices(a, axis), *slices(b, axis), out=slices(out, axis))
    return out


def _check(a: Any, b: Any, dim: int, out: Any) -> tuple[Any, Any, int]:
    """Returns `a` and `b` as arrays, and `dim` counted from the end."""
    a, b = _as_array(a, "a"), _as_array(b, "b")
    shapes = [tuple(a.shape), tuple(b.shape)]
    rank = max(len(a.shape), len(b.shape))
    axis = normalise_axis(dim, rank, "dim") - rank
    for shape, label in zip(shapes, "ab", strict=True):
        if len(shape) < -axis or shape[axis] != 3:
            raise ValueError(f"'{label}' has shape {shape}; cross needs length 3 along dim {dim}")
    shape = broadcast_shape(shapes, "ab")
    if out is not None:
        _check_out(out, shape)
    return a, b, axis


def _as_array(value: Any, label: str) -> Any:
    if isinstance(value, (list, tuple)):
        return NUMPY.read(value, label).array
    if not hasattr(value, "shape") or isinstance(value, np.generic):
        raise TypeError(f"'{label}' is a {type_name(type(value))}; cross takes arrays")
    return value


def _check_out(out: Any, shape: Shape) -> None:
    if not hasattr(out, "shape"):
        raise TypeError(f"'out' must be an array, not a {type_name(type(out))}")
    if tuple(out.shape) != shape:
        raise ValueError(f"'out' has shape {tuple(out.shape)}, but the result has shape {shape}")
