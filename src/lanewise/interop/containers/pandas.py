"""pandas: operands are aligned by an outer join of their labels, and `pd.NA` stays missing.

pandas' own `__array_ufunc__` is not used: it swaps a function for its own of the same name, and
aligns frames only with frames.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lanewise.axes import Frame, frame_for, normalise_axes, span
from lanewise.interop.containers.terms import Terms, rounded
from lanewise.interop.containers.values import abstract, arrays_of, replaced
from lanewise.interop.errors import no_positions
from lanewise.interop.pieces import labelled, run_masked, skipping
from lanewise.ir.dtypes import find_dtype
from lanewise.ir.promotion import NUMPY, Strength, Typed
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.layout.broadcast import broadcast_shape
from lanewise.ops.reducers import Reducer
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple, by_output, map_results
from lanewise.versions import require

require(pd)

_LABELLED = (pd.DataFrame, pd.Series)
_CONTAINERS = (*_LABELLED, pd.Index, pd.api.extensions.ExtensionArray)
_AXIS_NAMES = ("index", "columns")


class Pandas(Library):
    name = "pandas"
    types = _CONTAINERS
    has_labels = True

    def unwrap(self, value: Any, label: str) -> Any:
        return np.ma.getdata(_bare(value, label))

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        call = _Aligned(job, values)
        if call.described().variant.frames is None:
            return call.results(lambda bare: _run(job, bare))
        return call.reduced()

    def describe(self, job: Job, values: Values, out: Any) -> Call:
        self.refuse_out(out)
        call = _Aligned(job, values)
        bare, _ = call.whole()
        described = call.labelled().describe(bare)
        return job.describe(bare) if described.variant.frames is None else described

    def reduce(self, job: Job, values: Values, reducer: Reducer, *options: Any) -> Any:
        """Leaves missing values out, as pandas does."""
        axis, keepdims, *dtype = options
        if keepdims:
            raise TypeError("a sum or mean of pandas objects takes no 'keepdims'")
        if isinstance(axis, (tuple, list)) and not axis:
            return self.call(job, values, None)
        call = _Aligned(job, values)
        if call.is_plain() or call.described().variant.frames is not None:
            return super().reduce(job, values, reducer, *options)
        axis = _AXIS_NAMES.index(axis) if axis in _AXIS_NAMES else axis
        axes = sorted(normalise_axes(axis, len(call.shape)))
        return _reduce_columns(job, call, reducer, axes, *dtype)

    def per_row(self, target: Any, rows: Any) -> Any:
        """Takes the labels off, since pandas would align a series with the columns."""
        if isinstance(rows, pd.DataFrame) and isinstance(target, pd.Series):
            target = target if target.index.equals(rows.index) else target.loc[rows.index]
        return _bare(target, "target")[..., None]


LIBRARY = Pandas()


class _Aligned:
    """A call whose `arrays` all broadcast to `shape`. The results are like `model`."""

    def __init__(self, job: Job, values: Values) -> None:
        self._values = values
        self._job = job
        self._labels = job.labels
        arrays = self._arrays = arrays_of(LIBRARY, job, values)
        self._model = next(
            x for kind in _CONTAINERS for x in arrays.values() if isinstance(x, kind)
        )
        shapes = {i: x.shape for i, x in arrays.items() if isinstance(x, _LABELLED)}
        self.axes = _align(arrays)
        self._resized = [
            (i, axis)
            for i, shape in shapes.items()
            for axis in range(-len(shape), 0)
            if shape[axis] != arrays[i].shape[axis]
        ]
        self.shape = tuple(map(len, self.axes)) or self._model.shape
        for position, array in arrays.items():
            label = self._labels[position]
            if broadcast_shape([self.shape, array.shape], ["the labels", label]) != self.shape:
                raise ValueError(
                    f"'{label}' has shape {array.shape}, but the labels have shape {self.shape}"
                )

    def is_plain(self) -> bool:
        """Whether each operand is one NumPy array, with no mask."""
        has_na = any(value is pd.NA for value in self._values)
        return not has_na and all(map(_is_plain, self._arrays.values()))

    def bare(self, column: int | None = None) -> Values:
        """The call on NumPy arrays, or its part for one column."""
        bare = {}
        for position, array in self._arrays.items():
            part = array if column is None else _column(array, column)
            bare[position] = _bare(part, self._labels[position])
        return replaced(self._values, bare)

    def results(self, run: Callable[[Values], Any]) -> Any:
        """The labelled results of running on the whole arrays, or else on each column."""
        if len(self.shape) == 1 or self.is_plain() or not self.shape[1]:
            return map_results(self._wrap, run(self.bare()))
        if self._job.describe(_filled(self.bare(0))).variant.axes:
            where = "in a frame of mixed or nullable dtypes"
            raise no_positions(self._job, where, "convert it with astype, or pass one column")
        columns = [run(self.bare(column)) for column in range(self.shape[1])]
        return map_results(self._join, by_output(columns))

    def described(self) -> Call:
        """The call with the dtypes of the first column, but with all its axes."""
        bare = self.bare(0 if self.shape[1:] > (0,) else None)
        stand_ins = {
            i: abstract(bare[i], self._labels[i], x.shape) for i, x in self._arrays.items()
        }
        return self.labelled().describe(replaced(_filled(self._values), stand_ins))

    def whole(self) -> tuple[Values, dict[int, Any]]:
        """The plain values and their masks. Columns of several dtypes are promoted to one."""
        if len(self.shape) == 1 or self.is_plain() or not self.shape[1]:
            return _unmasked(self.bare())
        parts = {i: _stacked(x, self._labels[i]) for i, x in self._arrays.items()}
        return _unmasked(replaced(self._values, parts))

    def reduced(self) -> Any:
        """The results of a job with reductions."""
        job, (bare, masks) = self.labelled(), self.whole()
        variant = job.describe(bare).variant
        if not masks:
            found = [(x, None) for x in as_tuple(job(*bare))]
        else:
            found = run_masked(job, bare, masks, self.shape)
        pairs = zip(found, variant.frames or (), strict=True)
        results = [self._along(frame, *result) for result, frame in pairs]
        return tuple(results) if variant.returns_tuple else results[0]

    def labelled(self) -> Job:
        """The job for these operands. An axis with labels is not broadcast, even at length 1."""
        frames: list[Frame | None] = [None] * len(self._values)
        for i, x in self._arrays.items():
            is_own = isinstance(x, _CONTAINERS)
            frames[i] = tuple(range(-x.ndim, 0)) if is_own else frame_for(x.shape)
        is_mixed = any(x.ndim and not isinstance(x, _LABELLED) for x in self._arrays.values())
        names = _AXIS_NAMES[: len(self.shape)]
        return labelled(self._job.framed(frames), LIBRARY.name, names, is_mixed, self._resized)

    def _along(self, frame: Frame, result: Any, mask: Any) -> Any:
        """A result with the labels of the axes that it has. Those that `keepdims` left are gone."""
        axes = sorted(span(frame))
        shape = [self.shape[axis] for axis in axes]
        result, present = np.reshape(result, shape), mask is None or ~np.reshape(mask, shape)
        if not axes:
            return result[()] if present else pd.NA
        if mask is not None and len(axes) == 2:
            pairs = zip(result.T, np.transpose(present), strict=True)
            return self._join([_nullable(x[rows], rows) for x, rows in pairs])
        result = result if mask is None else _nullable(result[present], present)
        is_whole = len(axes) == len(self.shape)
        return self._wrap(result) if is_whole else pd.Series(result, self.axes[axes[0]])

    def _wrap(self, result: Any) -> Any:
        model = self._model
        if not isinstance(model, (*_LABELLED, pd.Index)):
            return result
        names = [x.name for x in self._arrays.values() if isinstance(x, (pd.Series, pd.Index))]
        name = names[0] if names and all(each == names[0] for each in names) else None
        if isinstance(model, pd.Index):
            return pd.Index(result, name=name, copy=False)
        wrapped = model._constructor(result, *self.axes, copy=False).__finalize__(model)
        if wrapped.ndim == 1:
            wrapped.name = name
        return wrapped

    def _join(self, columns: Sequence[Any]) -> Any:
        frame = self._model._constructor(dict(enumerate(columns)), self.axes[0], copy=False)
        frame.columns = self.axes[1]
        return frame.__finalize__(self._model)


def _align(arrays: dict[int, Any]) -> list[Any]:
    """Puts the labelled arrays on joint labels, and returns those of each axis.

    Beside a frame, a series goes along the columns, as in pandas' arithmetic.
    """
    ranks = {i: array.ndim for i, array in arrays.items() if isinstance(array, _LABELLED)}
    axes = []
    for axis in range(-max(ranks.values(), default=0), 0):
        first, *others = [i for i, rank in ranks.items() if rank >= -axis]
        labels, joined = arrays[first].axes[axis], [first]
        for i in others:
            if not labels.equals(own := arrays[i].axes[axis]):
                labels, earlier, later = labels.join(own, how="outer", return_indexers=True)
                arrays |= {k: _taken(arrays[k], axis, earlier) for k in joined}
                arrays[i] = _taken(arrays[i], axis, later)
            joined.append(i)
        axes.append(labels)
    return axes


def _taken(array: Any, axis: int, positions: Any) -> Any:
    """The entries at some positions along an axis, where -1 is a missing one and None is all."""
    if positions is None:
        return array
    if (positions < 0).any():  # bools would become objects to hold a NaN
        if array.ndim == 2:
            array = array.astype(dict.fromkeys(array.select_dtypes(bool), "boolean"))
        elif array.dtype == bool:
            array = array.astype("boolean")
    axis += array.ndim
    return array.set_axis(range(array.shape[axis]), axis=axis).reindex(positions, axis=axis)


def _is_plain(array: Any) -> bool:
    if isinstance(array, pd.DataFrame):
        dtypes = set(array.dtypes)
        return len(dtypes) <= 1 and all(isinstance(each, np.dtype) for each in dtypes)
    return isinstance(array.dtype, np.dtype) and not isinstance(array, np.ma.MaskedArray)


def _column(array: Any, column: int) -> Any:
    if isinstance(array, pd.DataFrame):
        return array.iloc[:, column]
    if array.ndim == 0:
        return array
    index = column if array.shape[-1] > 1 else 0
    if array.ndim == 2:
        return array[:, index]
    return getattr(array, "array", array)[index : index + 1]


def _bare(array: Any, label: str) -> Any:
    """A NumPy array, which is a masked one for a nullable dtype."""
    if isinstance(array, np.ndarray):
        return array
    if _is_plain(array) or isinstance(array, (pd.DataFrame, pd.arrays.NumpyExtensionArray)):
        return array.to_numpy()
    dtype = getattr(array.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        raise TypeError(f"'{label}' has dtype {array.dtype}; a kernel takes numbers and bools")
    return np.ma.MaskedArray(
        array.to_numpy(dtype, na_value=dtype.type(0)), np.asarray(array.isna())
    )


def _stacked(array: Any, label: str) -> Any:
    """Like `_bare`, but also takes a frame whose columns differ in dtype."""
    if not isinstance(array, pd.DataFrame) or _is_plain(array):
        return _bare(array, label)
    columns = [_bare(column, label) for _, column in array.items()]
    return (np.ma if any(map(np.ma.isMaskedArray, columns)) else np).stack(columns, 1)


def _unmasked(values: Values) -> tuple[Values, dict[int, Any]]:
    """The values as plain arrays and numbers, and the masks of those that can be missing."""
    masked = {i: x for i, x in enumerate(values) if isinstance(x, np.ma.MaskedArray)}
    masks = {i: np.ma.getmaskarray(x) for i, x in masked.items()}
    masks |= {i: np.ones((), bool) for i, value in enumerate(values) if value is pd.NA}
    bare = replaced(_filled(values), {i: np.ma.getdata(x) for i, x in masked.items()})
    return bare, masks


def _filled(values: Values) -> Values:
    """The values with a number in place of `pd.NA`. An int widens no dtype."""
    return tuple([1 if value is pd.NA else value for value in values])


def _run(job: Job, values: Values) -> Any:
    """Runs on the rows where nothing is missing: a loop need not end on what fills the others."""
    bare, masks = _unmasked(values)
    if not masks:
        return job(*values)
    mask = functools.reduce(np.logical_or, masks.values())
    arrays = {i: x for i, x in enumerate(bare) if isinstance(x, np.ndarray)}
    shape = np.broadcast_shapes(*[each.shape for each in arrays.values()])
    present = ~np.broadcast_to(mask, shape)
    if job.describe(bare).variant.axes:  # leaving rows out would move the others
        results = skipping(job)(*bare, ~present)
        return map_results(lambda each: _nullable(each[present], present), results)
    rows = ... if present.all() else present
    kept = {i: np.broadcast_to(x, shape)[rows] for i, x in arrays.items()}
    return map_results(lambda each: _nullable(each, present), job(*replaced(bare, kept)))


def _nullable(values: Any, present: Any) -> Any:
    """A nullable array that has these values where `present` is true.

    pandas has no nullable narrow float, so those become float32. It has no nullable complex dtype
    either, so there NaN stands for a missing value.
    """
    if values.dtype.kind == "c":
        whole = np.full(present.shape, np.nan, values.dtype)
        whole[present] = values
        return whole
    is_narrow = values.dtype.kind not in "biu" and values.itemsize < 4
    whole = np.zeros(present.shape, np.float32 if is_narrow else values.dtype)
    whole[present] = values
    nullable = pd.array(whole, copy=False)
    nullable[~present] = pd.NA
    return nullable


def _reduce_columns(
    job: Job, call: _Aligned, reducer: Reducer, axes: Sequence[int], dtype: Any = None
) -> Any:
    """Reduces columns of nullable or mixed dtypes. The kernel gives the terms for pandas to sum."""
    reducing = job.reducing(reducer, None, False, dtype)
    unrounded, seen = job.extended(Terms(find_dtype(dtype) or dtype)), []

    def terms(bare: Values) -> Any:
        seen.append(reducing.describe(_filled(bare)).variant.dtypes)
        return _run(unrounded, bare)

    found, totals = call.results(terms), []
    for output, each in enumerate(as_tuple(found)):
        each = each if isinstance(each, _LABELLED) else pd.Series(each)
        if len(axes) == 2:
            each = pd.concat([column for _, column in each.items()] or [pd.Series(dtype=float)])
        total = getattr(each, reducer.name)(axis=axes[0])
        own = NUMPY.promote([Typed(x[output], Strength.STRONG) for x in seen]).dtype
        is_narrower = own.part.itemsize < 8 and total is not pd.NA
        totals.append(rounded(total, own) if is_narrower else total)
    return tuple(totals) if isinstance(found, tuple) else totals[0]
