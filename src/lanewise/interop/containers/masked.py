"""NumPy's masked arrays: a result is masked wherever an argument is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.interop.pieces import present, reduce_present
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.planning.results import as_tuple, by_entry, by_output, map_results, map_with_outs


class Masked(Library):
    name = "masked"
    types = (np.ma.MaskedArray,)

    def unwrap(self, value: Any, label: str) -> Any:
        return np.asarray(value)

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_tables(job, values)
        _check_outs(values, out)
        mask, bare = _joined_mask(values), _bare_values(job, values)
        if job.reduction:
            return _reduce(job, bare, mask)
        if _must_skip(job, bare, mask):
            job, bare = present(job, has_mask=True), (*bare, mask)
        return _attach_all(job(*bare, out=_bare(out)), mask, out, values)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        entries = job.entries(values, out)
        rows, outs = entries.rows(), entries.outs()
        for row, given in zip(rows, outs, strict=True):
            self.refuse_tables(job, row)
            _check_outs(row, given)
        masks, bare = list(map(_joined_mask, rows)), _bare_values(job, values)
        if any(_must_skip(job, *entry) for entry in zip(rows, masks, strict=True)):
            job, bare = present(job, has_mask=True), (*bare, list(map(np.asarray, masks)))
        results = job.foreach(bare, _bare(out))
        attached = list(map(_attach_all, by_entry(results), masks, outs, rows))
        return by_output(attached) if rows else results

    def knows_count(self, values: Sequence[Any]) -> bool:
        return False

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        module: Any = np.ma if self.claims(parts) else np
        return module.concatenate(parts, axis)


LIBRARY = Masked()


def _reduce(job: Job, bare: Values, mask: Any) -> Any:
    """Leaves masked elements out. A result of none but masked elements is masked."""
    assert job.reduction is not None
    mask = np.broadcast_to(mask, job.describe(bare).shape)
    is_empty = np.all(mask, job.reduction.axes, keepdims=bool(job.reduction.kept))

    def masked(total: Any) -> Any:
        if np.ndim(total) == 0:
            return np.ma.masked if is_empty else total
        return np.ma.MaskedArray(total, is_empty.copy())

    return map_results(masked, reduce_present(job, bare, mask=mask))


def _bare(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_bare, value))
    return np.asarray(value) if np.ma.isMaskedArray(value) else value


def _bare_values(job: Job, values: Values) -> Values:
    return tuple([x if position in job.static else _bare(x) for position, x in enumerate(values)])


def _check_outs(values: Values, out: Any) -> None:
    for given in as_tuple(out):
        if given is not None and not np.ma.isMaskedArray(given) and LIBRARY.claims(values):
            raise TypeError("'out' must be a masked array, since an argument is one")


def _joined_mask(values: Values) -> Any:
    """A new array, since an output may be one of the arguments; or `nomask`."""
    masks = [np.ma.getmask(value) for value in values if np.ma.isMaskedArray(value)]
    masks = [mask for mask in masks if mask is not np.ma.nomask]
    if not masks:
        return np.ma.nomask
    try:
        joined = np.zeros(np.broadcast_shapes(*[each.shape for each in masks]), bool)
    except ValueError:  # the call raises, and names the arguments
        return np.ma.nomask
    for each in masks:
        joined |= each
    return joined


def _must_skip(job: Job, values: Values, mask: Any) -> bool:
    variant = job.describe(values).variant if mask.any() else None
    return variant is not None and (variant.has_loops or variant.may_raise)


def _attach_all(results: Any, mask: Any, out: Any, values: Values) -> Any:
    return map_with_outs(lambda result, given: _attach(result, mask, given, values), results, out)


def _attach(result: Any, mask: Any, out: Any, values: Values) -> Any:
    if mask is not np.ma.nomask:
        mask = np.broadcast_to(mask, np.shape(result)).copy()
    if out is None:
        return np.ma.MaskedArray(result, mask) if LIBRARY.claims(values) else result
    if isinstance(out, np.ma.MaskedArray):
        if any(_shares_only_its_mask(out, each) for each in values if np.ma.isMaskedArray(each)):
            out.unshare_mask()
        out.mask = mask
    return out


def _shares_only_its_mask(a: Any, b: Any) -> bool:
    shares_data = np.may_share_memory(_bare(a), _bare(b))
    return not shares_data and np.may_share_memory(np.ma.getmask(a), np.ma.getmask(b))
