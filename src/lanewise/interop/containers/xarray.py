"""xarray: it aligns and broadcasts by label as for a ufunc, and the kernel runs on the data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import xarray as xr

from lanewise.interop.arguments import Arguments, call_each, cannot_join, refuse_out
from lanewise.interop.containers.totals import totals_without_nan
from lanewise.interop.results import as_tuple, map_results
from lanewise.kernel.kernel import Kernel
from lanewise.layout.broadcast import normalise_axis
from lanewise.planning.launch import Reduction

_LABELLED = (xr.Dataset, xr.DataArray, xr.Variable)


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, _LABELLED) for value in values)


def unwrap(value: Any) -> Any:
    return _sample(value).data if isinstance(value, _LABELLED) else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "xarray")
    arguments = Arguments.of(kernel, args, kwargs)
    return _apply(arguments, _labelled(arguments), Arguments.run, [])


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """`axis` names dimensions, or gives their positions among the result's."""
    arguments = Arguments.of(kernel, args, kwargs)
    labelled = _labelled(arguments)
    dims = _joint_dims(labelled)
    summed = _summed_dims(reduction.axis, dims)
    if any(isinstance(each, xr.Dataset) for each in labelled.values()):
        # Each variable has dimensions of its own, so xarray finds the axes.
        results = _apply(arguments, labelled, Arguments.run, [])
        name = "mean" if reduction.mean else "sum"
        return map_results(methodcaller(name, summed, keepdims=reduction.keepdims), results)

    def add(bare: Arguments) -> Any:
        axes = tuple([dims.index(dim) for dim in summed])
        return totals_without_nan(bare, axes, False, reduction.mean)

    results = _apply(arguments, labelled, add, summed)
    if not reduction.keepdims:
        return results
    return map_results(lambda each: _with_dims(each, summed, dims), results)


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "xarray")
    return call_each(kernel, args, kwargs)


def _labelled(arguments: Arguments) -> dict[int, Any]:
    labelled = {}
    for position, label in arguments.labels().items():
        value = arguments.values[position]
        if isinstance(value, _LABELLED):
            labelled[position] = value
        elif hasattr(value, "iloc"):  # pandas' labels would be ignored
            raise cannot_join(label, value, "xarray")
    return labelled


def _joint_dims(labelled: dict[int, Any]) -> list[Hashable]:
    """The result's dimensions, in the order in which the arguments first name them."""
    return list(dict.fromkeys(dim for each in labelled.values() for dim in each.dims))


def _sample(value: Any) -> Any:
    """An array that stands for an argument when the kernel's outputs are counted."""
    if isinstance(value, xr.Dataset):
        return next(iter(value.data_vars.values()), xr.Variable((), np.float64(0)))
    return value


def _apply(arguments: Arguments, labelled: dict[int, Any], run: Any, summed: list[Hashable]) -> Any:
    """Calls `run` with the aligned data, whose axes are in the order of the result's dimensions."""
    variant = arguments.replaced({i: _sample(each) for i, each in labelled.items()}).variant()
    count = len(variant.dtypes)
    dims = _joint_dims(labelled)
    own = [[dim for dim in summed if dim in each.dims] for each in labelled.values()]

    def on_data(*data: Any) -> Any:
        if summed:
            data = tuple(
                [_in_order(x, core, summed, dims) for x, core in zip(data, own, strict=True)]
            )
        results = as_tuple(run(arguments.replaced(dict(zip(labelled, data, strict=True)))))
        return results if count > 1 else results[0]

    options = xr.get_options()
    results = xr.apply_ufunc(
        on_data,
        *labelled.values(),
        input_core_dims=own,
        output_core_dims=[()] * count,
        join=options["arithmetic_join"],
        dataset_join=options["arithmetic_join"],
        dataset_fill_value=np.nan,
        dask="allowed",
        keep_attrs=options["keep_attrs"] is not False and "drop_conflicts",
    )
    return as_tuple(results) if variant.returns_tuple else results


def _in_order(data: Any, core: list[Hashable], summed: list[Hashable], dims: list[Hashable]) -> Any:
    """Data that ends with its `core` axes, with an axis for each of `dims` in their order."""
    kept = [dim for dim in dims if dim not in summed]
    present = [*kept[len(kept) + len(core) - data.ndim :], *core]
    return xr.Variable(present, data).set_dims(dims).data


def _summed_dims(axis: Any, dims: list[Hashable]) -> list[Hashable]:
    if axis is None:
        return dims
    summed = []
    for each in axis if isinstance(axis, (tuple, list)) else (axis,):
        if isinstance(each, str) and each not in dims:
            raise ValueError(f"'axis' is {each!r}, which is not among the dimensions {tuple(dims)}")
        summed.append(each if isinstance(each, str) else dims[normalise_axis(each, len(dims))])
    if len(set(summed)) < len(summed):
        raise ValueError(f"'axis' is {axis}, which names an axis twice")
    return summed


def _with_dims(total: Any, summed: list[Hashable], dims: list[Hashable]) -> Any:
    if isinstance(total, xr.Variable):
        return total.set_dims(dims)
    return total.expand_dims(summed).transpose(*dims)
