"""NumPy's masked arrays: a result is masked wherever an argument is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.arrays.numpy_arrays import from_numpy_dtype, to_numpy_dtype
from lanewise.interop.results import as_tuple, map_results
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.ir.promotion import NUMPY
from lanewise.kernel.foreach import Entries
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.kernel.launch import Reduction
from lanewise.layout.broadcast import normalise_axes


@kernel
def _identity(value: Any) -> Any:
    return value


@kernel
def _unmasked(value: Any, masked: Any) -> Any:
    return 0 if masked else value


@kernel
def _unmasked_share(value: Any, masked: Any, count: Any) -> Any:
    return 0 if masked else value / count


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, np.ma.MaskedArray) for value in values)


def unwrap(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.ma.MaskedArray) else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    values = (*args, *kwargs.values())
    _check_outs(values, out)
    masks = _masks(values)
    results = kernel(
        *map(unwrap, args), out=_unwrap_each(out), **{k: unwrap(v) for k, v in kwargs.items()}
    )
    return _attach_all(results, masks, out)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """Leaves masked elements out. A total of none but masked elements is masked."""
    return map_results(lambda each: _total(each, reduction), call(kernel, args, kwargs, None))


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    entries = Entries(kernel._specialiser, (*args, *kwargs.values()), tuple(kwargs), out)
    calls = [(entries.values_at(i), entries.out_at(i)) for i in range(entries.count)]
    for values, given in calls:
        _check_outs(values, given)
    masks = [_masks(values) if claims(values) else None for values, _ in calls]
    results = kernel.foreach(
        *map(_unwrap_each, args),
        out=_unwrap_each(out),
        **{name: _unwrap_each(value) for name, value in kwargs.items()},
    )
    if not entries.count:
        return results
    rows = list(zip(*results, strict=True)) if isinstance(results, tuple) else results
    rows = [_attach_all(row, masks[i], calls[i][1]) for i, row in enumerate(rows)]
    return tuple(map(list, zip(*rows, strict=True))) if isinstance(results, tuple) else rows


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    module: Any = np.ma if claims(parts) else np
    joined = module.concatenate(parts, axis)
    return joined if out is None else _identity(joined, out=out)


def _unwrap_each(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unwrap_each, value))
    return unwrap(value)


def _check_outs(values: Sequence[Any], out: Any) -> None:
    for given in as_tuple(out):
        if given is not None and not claims([given]) and claims(values):
            raise TypeError("'out' must be a masked array, since an argument is one")


def _masks(values: Sequence[Any]) -> list[Any]:
    """Copies, since an output may be one of the arguments."""
    masks = [np.ma.getmask(value) for value in values if isinstance(value, np.ma.MaskedArray)]
    return [mask.copy() for mask in masks if mask is not np.ma.nomask]


def _attach_all(results: Any, masks: list[Any] | None, out: Any) -> Any:
    outs = as_tuple(out)
    if not isinstance(results, tuple):
        return _attach(results, masks, outs[0])
    outs = (None,) * len(results) if out is None else outs
    return tuple(_attach(each, masks, given) for each, given in zip(results, outs, strict=True))


def _attach(result: Any, masks: list[Any] | None, out: Any) -> Any:
    """`masks` is None if no argument was a masked array."""
    mask = np.zeros(np.shape(result), bool) if masks else np.ma.nomask
    for each in masks or ():
        mask |= each
    if out is None:
        return result if masks is None else np.ma.MaskedArray(result, mask)
    if isinstance(out, np.ma.MaskedArray):
        out.mask = mask
    return out


def _total(result: Any, reduction: Reduction) -> Any:
    values, mask = unwrap(result), np.ma.getmaskarray(result)
    axes = tuple(normalise_axes(reduction.axis, mask.ndim))
    counts = np.sum(~mask, axis=axes, keepdims=True)
    args: tuple[Any, ...]
    dtype = from_numpy_dtype(values.dtype, "result")
    if reduction.mean:
        dtype = NUMPY.mean_dtype(dtype)
        counted = to_numpy_dtype(FLOAT64 if dtype.part is FLOAT64 else FLOAT32)
        adder, args = _unmasked_share, (values, mask, np.asarray(counts, counted))
    else:
        dtype = NUMPY.sum_dtype(dtype)
        adder, args = _unmasked, (values, mask)
    total = adder._run(args, {}, None, Reduction(axes, reduction.keepdims, dtypes=(dtype,)))
    if np.ndim(total) == 0:
        return total if counts.any() else np.ma.masked
    return np.ma.MaskedArray(total, (counts == 0).reshape(total.shape))
