"""xarray: it aligns and broadcasts by label as for a ufunc, and the kernel runs on the data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lanewise.axes import Frame, frame_for, normalise_axis
from lanewise.interop.containers.values import abstract, replaced
from lanewise.interop.errors import cannot_join
from lanewise.interop.pieces import labelled
from lanewise.kernel import registry
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.ops.reducers import Reducer
from lanewise.planning.call import Call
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
        given = _labelled(job, values)
        samples = {i: _sample(each) for i, each in given.items()}
        dims = _joint_dims(samples)
        variant = _described(job, values, samples, dims).variant
        if variant.frames is None:
            run = partial(_run, job, values, tuple(given))
            results = _by_label(run, given, len(variant.dtypes))
        elif any(isinstance(each, xr.Dataset) for each in given.values()):
            return _for_variables(job, values, lambda own, _: job(*own))
        else:
            results = tuple(_reduce(job, values, given, dims))
        return results if variant.returns_tuple else results[0]

    def describe(self, job: Job, values: Values, out: Any) -> Call:
        """For a Dataset, it is the call on its first variable."""
        self.refuse_out(out)
        given = {i: _sample(each) for i, each in _labelled(job, values).items()}
        framed, bare, _ = _aligned(job, values, given, _joint_dims(given))
        call = framed.describe(bare)
        return job.describe(bare) if call.variant.frames is None else call

    def reduce(self, job: Job, values: Values, reducer: Reducer, *options: Any) -> Any:
        """A variable of a Dataset is reduced along those of the dimensions that it has."""
        given = _labelled(job, values)
        if not any(isinstance(each, xr.Dataset) for each in given.values()):
            return super().reduce(job, values, reducer, *options)
        axis, *others = options
        summed = _summed_dims(axis, _joint_dims(given))

        def run(own: Values, dims: Sequence[Hashable]) -> Any:
            if not (named := [dim for dim in summed if dim in dims]):
                return job(*own)
            return self.reduce(job, own, reducer, None if axis is None else named, *others)

        return _for_variables(job, values, run, summed)

    def per_row(self, target: Any, rows: Any) -> Any:
        return target

    def knows_count(self, values: Sequence[Any]) -> bool:
        if any(isinstance(each, xr.Dataset) for each in values):
            raise TypeError("each variable of a Dataset has its own mean; pass one at a time")
        return False


LIBRARY = Xarray()


def _for_variables(
    job: Job, values: Values, run: Callable[[Values, Any], Any], dropped: Sequence[Hashable] = ()
) -> Any:
    """Makes a call for each variable of a Dataset, since each has its own dimensions and dtype."""
    given = _labelled(job, values)
    aligned = _by_label(np.broadcast_arrays, given, len(given))
    rows, lost = [], set(dropped)
    for name, variable in aligned[0].data_vars.items():
        own = {i: _variable(given[i], x, name) for i, x in zip(given, aligned, strict=True)}
        rows.append(run(replaced(values, own), variable.dims))
    frame = aligned[0].drop_vars(aligned[0].data_vars)
    if not (names := list(aligned[0].data_vars)):
        frame = frame.drop_dims(lost, errors="ignore")
        variant = job.describe(values).variant
        return tuple([frame.copy() for _ in variant.dtypes]) if variant.returns_tuple else frame
    used = {dim for each in aligned[0].data_vars.values() for dim in each.dims}

    def joined(variables: Sequence[Any]) -> Any:
        whole = {dim for x in variables for dim, n in x.sizes.items() if frame.sizes.get(dim) == n}
        kept = frame.drop_dims(lost | (used - whole), errors="ignore")
        return kept.assign(dict(zip(names, variables, strict=True)))

    return map_results(joined, by_output(rows))


def _variable(given: Any, aligned: Any, name: Hashable) -> Any:
    """An argument for one variable's call. It is not broadcast, which would change its totals."""
    if not isinstance(given, xr.Dataset):
        return given
    return (given if name in given.data_vars else aligned)[name]


def _described(job: Job, values: Values, given: dict[int, Any], dims: list[Hashable]) -> Call:
    """The call on arrays of one element each, whose frames stand for their dimensions."""
    frames = _frames(job, values, given, dims)
    stand_ins = {
        i: abstract(x, job.labels[i], (1,) * len(frames[i] or ())) for i, x in given.items()
    }
    return _framed(job, frames, given, dims, {}).describe(replaced(values, stand_ins))


def _framed(
    job: Job, frames: list[Frame | None], given: dict[int, Any], dims: list[Hashable], sizes: Any
) -> Job:
    """The job for these labelled arrays. `sizes` has the aligned lengths that are known so far."""
    resized = [
        (i, dims.index(dim) - len(dims))
        for i, x in given.items()
        for dim, length in x.sizes.items()
        if sizes.get(dim, length) != length
    ]
    is_mixed = any(frame for i, frame in enumerate(frames) if i not in given)
    return labelled(job.framed(frames), LIBRARY.name, dims, is_mixed, resized)


def _frames(
    job: Job, values: Values, given: dict[int, Any], dims: list[Hashable]
) -> list[Frame | None]:
    """Each value's frame. Dimensions are paired by name, so one of length 1 is not broadcast."""
    frames: list[Frame | None] = []
    for i, x in enumerate(job.without_tables(values)):
        if i in given:
            axes = enumerate(dims, -len(dims))
            frames.append(tuple([axis if dim in given[i].dims else None for axis, dim in axes]))
        elif i not in job.static and (
            isinstance(x, (list, tuple, np.ndarray)) or registry.find([x])
        ):
            frames.append(frame_for(np.shape(x)))
        else:
            frames.append(None)
    return frames


def _run(job: Job, values: Values, positions: tuple[int, ...], *data: Any) -> Values:
    return as_tuple(job(*replaced(values, dict(zip(positions, data, strict=True)))))


def _reduce(job: Job, values: Values, given: dict[int, Any], dims: list[Hashable]) -> list[Any]:
    """Runs a job with reductions."""
    job, bare, model = _aligned(job, values, given, dims)
    variant = job.describe(bare).variant
    pairs = zip(as_tuple(job(*bare)), variant.frames or (), strict=True)
    return [_like(model, data, frame, variant.reduced_axes) for data, frame in pairs]


def _aligned(
    job: Job, values: Values, given: dict[int, Any], dims: list[Hashable]
) -> tuple[Job, Values, Any]:
    """The job for the aligned data, that data with its axes in the order of `dims`, and labels."""
    frames, aligned = _frames(job, values, given, dims), list[Any]()
    if max(len(each or ()) for each in frames) > len(dims):
        raise ValueError(f"an array without labels has more axes than the dimensions {tuple(dims)}")

    def blank(*data: Any) -> Values:
        aligned.extend(
            [x[(None,) * (len(dims) - x.ndim)] if x.ndim < len(dims) else x for x in data]
        )
        return (np.broadcast_to(False, np.broadcast_shapes(*[x.shape for x in data])),)

    (model,) = _by_label(blank, given, 1)
    bare = replaced(values, dict(zip(given, aligned, strict=True)))
    return _framed(job, frames, given, dims, model.sizes), bare, model


def _like(model: Any, data: Any, frame: Frame, reduced: frozenset[int]) -> Any:
    """Labels a result. An axis that `keepdims` has left keeps its name, but no coordinates."""
    lost = [dim for axis, dim in enumerate(model.dims, -model.ndim) if axis not in frame]
    if len(frame) == model.ndim:
        frame = tuple([i if i in reduced else x for i, x in enumerate(frame, -len(frame))])
    dims = [model.dims[axis] for axis in frame if axis is not None]
    if len(dims) < len(frame):
        data = data[tuple([slice(None) if axis else 0 for axis in frame])]
    if isinstance(model, xr.Variable):
        return xr.Variable(dims, data, model.attrs)
    coords = model.coords.to_dataset().drop_dims(lost, errors="ignore").coords
    return xr.DataArray(data, coords, dims, model.name, model.attrs).rename(model.name)


def _labelled(job: Job, values: Values) -> dict[int, Any]:
    given = {}
    LIBRARY.refuse_tables(job, values)
    for position, (value, label) in enumerate(zip(values, job.labels, strict=True)):
        if isinstance(value, LIBRARY.types):
            given[position] = value
        elif (other := registry.find([value])) and other.has_labels:  # they would be ignored
            raise cannot_join(label, value, "xarray")
    return given


def _joint_dims(given: dict[int, Any]) -> list[Hashable]:
    """The result's dimensions, in the order in which the arguments first name them."""
    return list(dict.fromkeys(dim for each in given.values() for dim in each.dims))


def _sample(value: Any) -> Any:
    """An array that stands for an argument when the kernel's outputs are counted."""
    if isinstance(value, xr.Dataset):
        return next(iter(value.data_vars.values()), xr.Variable((), np.float64(0)))
    return value


def _by_label(function: Callable[..., Any], given: dict[int, Any], count: int) -> Values:
    """The `count` results of a function of the data, aligned as for xarray's arithmetic."""
    options = xr.get_options()
    results = xr.apply_ufunc(
        (lambda *data: tuple(function(*data))) if count > 1 else lambda *data: function(*data)[0],
        *given.values(),
        output_core_dims=[()] * count,
        join=options["arithmetic_join"],
        dataset_join=options["arithmetic_join"],
        dataset_fill_value=np.nan,
        dask="allowed",
        keep_attrs=options["keep_attrs"] is not False and "drop_conflicts",
    )
    return as_tuple(results)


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
