"""xarray: it aligns and broadcasts by label as for a ufunc, and the kernel runs on the data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from lanewise.axes import normalise_axis
from lanewise.interop.containers.values import abstract, replaced
from lanewise.interop.errors import cannot_join
from lanewise.interop.pieces import reduce_present
from lanewise.kernel import registry
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.ops.reducers import Reducer
from lanewise.planning.results import as_tuple, by_output, map_results
from lanewise.versions import require

require(xr)


class Xarray(Library):
    name = "xarray"
    types = (xr.Dataset, xr.DataArray, xr.Variable)
    has_labels = True

    def unwrap(self, value: Any, label: str) -> Any:
        return _sample(value).data

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        return _apply(job, values, lambda bare: job(*bare), [])

    def reduce(self, job: Job, values: Values, reducer: Reducer, axis: Any, keepdims: Any) -> Any:
        """`axis` names dimensions, or gives their positions among the result's."""
        labelled = _labelled(job, values)
        dims = _joint_dims(labelled)
        summed = _summed_dims(axis, dims)
        if any(isinstance(each, xr.Dataset) for each in labelled.values()):
            return _reduce_variables(job, values, reducer, summed, keepdims)
        reducing = job.reducing(reducer, [dims.index(dim) for dim in summed], False, len(dims))
        results = _apply(job, values, lambda x: reduce_present(reducing, x, skips_nan=True), summed)
        return map_results(lambda x: _with_dims(x, summed, dims), results) if keepdims else results

    def knows_count(self, values: Sequence[Any]) -> bool:
        if any(isinstance(each, xr.Dataset) for each in values):
            raise TypeError("each variable of a Dataset has its own mean; pass one at a time")
        return False


LIBRARY = Xarray()


def _reduce_variables(
    job: Job, values: Values, reducer: Reducer, summed: list[Hashable], keepdims: Any
) -> Any:
    """Each variable of a Dataset has dimensions and dtypes of its own, so each is one call."""
    labelled = _labelled(job, values)
    aligned = _by_label(np.broadcast_arrays, labelled, len(labelled))
    rows = []
    for name, variable in aligned[0].data_vars.items():
        own = replaced(values, {i: x[name] for i, x in zip(labelled, aligned, strict=True)})
        dims = [dim for dim in summed if dim in variable.dims]
        rows.append(LIBRARY.reduce(job, own, reducer, dims, keepdims) if dims else job(*own))
    frame = aligned[0].drop_vars(aligned[0].data_vars).drop_dims(summed, errors="ignore")
    if not (names := list(aligned[0].data_vars)):
        return map_results(lambda _: frame.copy(), job(*values))
    return map_results(lambda x: frame.assign(dict(zip(names, x, strict=True))), by_output(rows))


def _labelled(job: Job, values: Values) -> dict[int, Any]:
    labelled = {}
    LIBRARY.refuse_tables(job, values)
    for position, (value, label) in enumerate(zip(values, job.labels, strict=True)):
        if isinstance(value, LIBRARY.types):
            labelled[position] = value
        elif (other := registry.find([value])) and other.has_labels:  # they would be ignored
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


def _apply(job: Job, values: Values, run: Callable[[Values], Any], summed: list[Hashable]) -> Any:
    """Calls `run` with the aligned data, whose axes are in the order of the result's dimensions."""
    labelled = _labelled(job, values)
    samples = {i: abstract(_sample(each), job.labels[i], ()) for i, each in labelled.items()}
    variant = job.describe(replaced(values, samples)).variant
    dims = _joint_dims(labelled)
    own = [[dim for dim in summed if dim in each.dims] for each in labelled.values()]

    def on_data(*data: Any) -> Values:
        if summed:
            data = tuple([_in_order(x, y, summed, dims) for x, y in zip(data, own, strict=True)])
        return as_tuple(run(replaced(values, dict(zip(labelled, data, strict=True)))))

    results = _by_label(on_data, labelled, len(variant.dtypes), own)
    return results if variant.returns_tuple else results[0]


def _by_label(
    function: Callable[..., Any], labelled: dict[int, Any], count: int, core: Any = None
) -> Values:
    """The `count` results of a function of the data, aligned as for xarray's arithmetic."""
    options = xr.get_options()
    results = xr.apply_ufunc(
        (lambda *data: tuple(function(*data))) if count > 1 else lambda *data: function(*data)[0],
        *labelled.values(),
        input_core_dims=core,
        output_core_dims=[()] * count,
        join=options["arithmetic_join"],
        dataset_join=options["arithmetic_join"],
        dataset_fill_value=np.nan,
        dask="allowed",
        keep_attrs=options["keep_attrs"] is not False and "drop_conflicts",
    )
    return as_tuple(results)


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
