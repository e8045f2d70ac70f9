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

from lanewise.interop import pieces
from lanewise.interop.containers.values import arrays_of, replaced
from lanewise.interop.errors import no_positions
from lanewise.interop.pieces import Pieces, finish, reduce_present
from lanewise.ir.promotion import NUMPY, Strength, Typed
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.layout.broadcast import broadcast_shape
from lanewise.ops.reducers import SUM, Reducer
from lanewise.planning.reduction import Reduction
from lanewise.planning.results import as_tuple, by_output, map_results
from lanewise.versions import require

require(pd)

_LABELLED = (pd.DataFrame, pd.Series)
_CONTAINERS = (*_LABELLED, pd.Index, pd.api.extensions.ExtensionArray)
_AXIS_NAMES = {"index": 0, "columns": 1}


class Pandas(Library):
    name = "pandas"
    types = _CONTAINERS
    has_labels = True

    def unwrap(self, value: Any, label: str) -> Any:
        return np.ma.getdata(_bare(value, label))

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        return _Aligned(job, values).results(lambda bare: _run(job, bare))

    def reduce(self, job: Job, values: Values, reducer: Reducer, axis: Any, keepdims: Any) -> Any:
        """Leaves missing values out, as pandas does."""
        if keepdims:
            raise TypeError("a sum or mean of pandas objects takes no 'keepdims'")
        call = _Aligned(job, values)
        axis = _AXIS_NAMES.get(axis, axis) if isinstance(axis, str) else axis
        reducing = job.reducing(reducer, axis, False, len(call.shape))
        assert reducing.reduction is not None
        if not (axes := reducing.reduction.axes):
            return self.call(job, values, None)
        if not call.is_plain():
            return _reduce_columns(reducing, call, reducer, axes)
        kept = [labels for i, labels in enumerate(call.axes) if i not in axes]
        results = reduce_present(reducing, call.bare(), skips_nan=True)
        return map_results(lambda each: pd.Series(each, *kept), results) if kept else results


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
        self.axes = _align(arrays)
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


def _filled(values: Values) -> Values:
    """The values with a number in place of `pd.NA`. An int widens no dtype."""
    return tuple([1 if value is pd.NA else value for value in values])


def _run(job: Job, values: Values) -> Any:
    """Runs on the rows where nothing is missing: a loop need not end on what fills the others."""
    arrays = {i: x for i, x in enumerate(values) if isinstance(x, np.ndarray)}
    masks = [np.ma.getmaskarray(x) for x in arrays.values() if isinstance(x, np.ma.MaskedArray)]
    masks += [np.ones((), bool) for value in values if value is pd.NA]
    if not masks:
        return job(*values)
    shape = np.broadcast_shapes(*[each.shape for each in arrays.values()])
    present = ~np.broadcast_to(functools.reduce(np.logical_or, masks), shape)
    if job.describe(_filled(values)).variant.axes:  # leaving rows out would move the others
        bare = replaced(_filled(values), {i: np.ma.getdata(x) for i, x in arrays.items()})
        results = pieces.present(job, has_mask=True)(*bare, ~present)
        return map_results(lambda each: _nullable(each[present], present), results)
    rows = ... if present.all() else present
    kept = {i: np.broadcast_to(np.ma.getdata(x), shape)[rows] for i, x in arrays.items()}
    return map_results(lambda each: _nullable(each, present), job(*replaced(_filled(values), kept)))


def _nullable(values: Any, present: Any) -> Any:
    """pandas has no nullable narrow float, and no nullable complex one: there NaN is missing."""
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


def _reduce_columns(job: Job, call: _Aligned, reducer: Reducer, axes: tuple[int, ...]) -> Any:
    """Columns of nullable or mixed dtypes: pandas reduces the unrounded terms."""
    seen: list[Pieces] = []

    def terms(bare: Values) -> Any:
        described = job.describe(_filled(bare))
        seen.append(Pieces(job, described))
        # pandas widens integers itself, and would add int64 to uint64 as floats.
        pairs = zip(seen[-1].accumulators, described.variant.dtypes, strict=True)
        dtypes = tuple([held if held.is_inexact else own for held, own in pairs])
        return _run(job.replace(reduction=Reduction(seen[-1].combiners, ()), dtypes=dtypes), bare)

    unrounded, totals = call.results(terms), []
    for output, each in enumerate(as_tuple(unrounded)):
        each = each if isinstance(each, _LABELLED) else pd.Series(each)
        if len(axes) == 2:
            each = pd.concat([column for _, column in each.items()] or [pd.Series(dtype=float)])
        total = getattr(each, reducer.name)(axis=axes[0])
        dtype = NUMPY.promote([Typed(x.dtypes[output], Strength.STRONG) for x in seen]).dtype
        is_wider = any(x.accumulators[output].itemsize > dtype.itemsize for x in seen)
        totals.append(finish(total, 0, SUM, dtype) if is_wider and total is not pd.NA else total)
    return tuple(totals) if isinstance(unrounded, tuple) else totals[0]
