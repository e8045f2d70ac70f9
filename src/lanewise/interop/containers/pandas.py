"""pandas: operands are aligned by an outer join of their labels, and `pd.NA` stays missing.

pandas' own `__array_ufunc__` is not used: it swaps a function for its own of the same name, and
aligns frames only with frames.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.interop.arguments import Arguments, call_each, cannot_join, is_array, refuse_out
from lanewise.interop.containers.totals import totals_without_nan
from lanewise.interop.results import map_results
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.layout.broadcast import broadcast_shape, normalise_axes
from lanewise.planning.launch import Reduction

_LABELLED = (pd.DataFrame, pd.Series)
_CONTAINERS = (*_LABELLED, pd.Index, pd.api.extensions.ExtensionArray)
_AXIS_NAMES = {"index": 0, "columns": 1}


@kernel
def _floated(term: Any) -> Any:
    """Integers would overflow in the sum that a mean starts from."""
    return term * 1.0


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, _CONTAINERS) for value in values)


def unwrap(value: Any) -> Any:
    return np.ma.getdata(_bare(value, "an argument")) if isinstance(value, _CONTAINERS) else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "pandas")
    return _Aligned(Arguments.of(kernel, args, kwargs)).results()


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """Leaves missing values out, as pandas does."""
    if reduction.keepdims:
        raise TypeError("a sum or mean of pandas objects takes no 'keepdims'")
    call = _Aligned(Arguments.of(kernel, args, kwargs))
    axis = _AXIS_NAMES.get(reduction.axis) if isinstance(reduction.axis, str) else None
    axes = normalise_axes(reduction.axis if axis is None else axis, len(call.shape))
    if not axes:
        return call.results()
    kept = [labels for i, labels in enumerate(call.axes) if i not in axes]
    if call.is_plain():
        results = totals_without_nan(call.bare(), tuple(axes), False, reduction.mean)
        return map_results(lambda each: pd.Series(each, *kept), results) if kept else results
    return map_results(lambda each: _own_total(each, axes, reduction.mean), call.results())


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    refuse_out(out, "pandas")
    return call_each(kernel, args, kwargs)


class _Aligned:
    """A call whose `arrays` all broadcast to `shape`. The results are like `model`."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._labels = arguments.labels()
        arrays = self._arrays = _arrays(arguments, self._labels)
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
        has_na = any(value is pd.NA for value in self._arguments.values)
        return not has_na and all(map(_is_plain, self._arrays.values()))

    def bare(self, column: int | None = None) -> Arguments:
        """The call on NumPy arrays, or its part for one column."""
        bare = {}
        for position, array in self._arrays.items():
            part = array if column is None else _column(array, column)
            bare[position] = _bare(part, self._labels[position])
        return self._arguments.replaced(bare)

    def results(self) -> Any:
        if len(self.shape) == 1 or self.is_plain() or not self.shape[1]:
            return map_results(self._wrap, _run(self.bare()))
        columns = [_run(self.bare(column)) for column in range(self.shape[1])]
        if isinstance(columns[0], tuple):
            return tuple(map(self._join, zip(*columns, strict=True)))
        return self._join(columns)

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


def _arrays(arguments: Arguments, labels: dict[int, str]) -> dict[int, Any]:
    arrays = {}
    for position, label in labels.items():
        value = arguments.values[position]
        if isinstance(value, (list, tuple)):
            arrays[position] = NUMPY.read(value, label).array
        elif isinstance(value, (*_CONTAINERS, np.ndarray)):
            arrays[position] = value
        elif is_array(value):
            raise cannot_join(label, value, "pandas")
    return arrays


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


def _run(arguments: Arguments) -> Any:
    """Runs on the rows where nothing is missing: a loop need not end on what fills the others."""
    arrays = {i: x for i, x in enumerate(arguments.values) if isinstance(x, np.ndarray)}
    masks = [np.ma.getmaskarray(x) for x in arrays.values() if isinstance(x, np.ma.MaskedArray)]
    if missing := [i for i, value in enumerate(arguments.values) if value is pd.NA]:
        arguments = arguments.replaced(dict.fromkeys(missing, 1))  # an int widens no dtype
        masks.append(np.ones((), bool))
    if not masks:
        return arguments.run()
    shape = np.broadcast_shapes(*[each.shape for each in arrays.values()])
    present = ~np.broadcast_to(functools.reduce(np.logical_or, masks), shape)
    rows = ... if present.all() else present
    kept = {i: np.broadcast_to(np.ma.getdata(x), shape)[rows] for i, x in arrays.items()}
    return map_results(lambda each: _nullable(each, present), arguments.replaced(kept).run())


def _nullable(values: Any, present: Any) -> Any:
    """pandas has no nullable half type, and no nullable complex one: there NaN is missing."""
    if values.dtype.kind == "c":
        whole = np.full(present.shape, np.nan, values.dtype)
        whole[present] = values
        return whole
    is_half = values.dtype.kind not in "biu" and values.itemsize == 2
    whole = np.zeros(present.shape, np.float32 if is_half else values.dtype)
    whole[present] = values
    nullable = pd.array(whole, copy=False)
    nullable[~present] = pd.NA
    return nullable


def _own_total(result: Any, axes: list[int], mean: bool) -> Any:
    result = result if isinstance(result, _LABELLED) else pd.Series(result)
    if len(axes) == 1:
        return result.mean(axis=axes[0]) if mean else result.sum(axis=axes[0])
    if not mean:
        return result.sum().sum()
    return _floated(result).sum().sum() / result.count().sum()
