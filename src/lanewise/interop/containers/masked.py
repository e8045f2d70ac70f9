"""NumPy's masked arrays: a result is masked wherever an argument is."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from lanewise.interop.pieces import run_masked, skipping
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple, by_entry, by_output, map_with_outs
from lanewise.variants.variant import Variant


class Masked(Library):
    name = "masked"
    types = (np.ma.MaskedArray,)

    def unwrap(self, value: Any, label: str) -> Any:
        return np.asarray(value)

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_tables(job, values)
        _check_outs(values, out)
        mask, bare = _joined_mask(values), _bare_values(job, values)
        call = job.describe(bare, _bare(out))
        if call.variant.frames is not None:
            return _reduce(job, call, values, bare, out)
        if _must_skip(call.variant, mask):
            job, bare = skipping(job), (*bare, mask)
        return _attach_all(job(*bare, out=_bare(out)), mask, out, values)

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        entries = job.entries(values, out)
        rows, outs = entries.rows(), entries.outs()
        for row, given in zip(rows, outs, strict=True):
            self.refuse_tables(job, row)
            _check_outs(row, given)
        masks, bare = list(map(_joined_mask, rows)), _bare_values(job, values)
        variants = [job.describe(row, given).variant for row, given in zip(rows, outs, strict=True)]
        if any(each.frames is not None for each in variants):
            return by_output([job(*row, out=given) for row, given in zip(rows, outs, strict=True)])
        if any(map(_must_skip, variants, masks)):
            job, bare = skipping(job), (*bare, list(map(np.asarray, masks)))
        results = job.foreach(bare, _bare(out))
        attached = list(map(_attach_all, by_entry(results), masks, outs, rows))
        return by_output(attached) if rows else results

    def knows_count(self, values: Sequence[Any]) -> bool:
        return False

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        module: Any = np.ma if self.claims(parts) else np
        return module.concatenate(parts, axis)


LIBRARY = Masked()


def _reduce(job: Job, call: Call, values: Values, bare: Values, out: Any) -> Any:
    """Runs a job with reductions, which skip masked elements. A total of no elements is masked."""
    results = []
    masks = {i: np.ma.getmask(x) for i, x in enumerate(values) if np.ma.isMaskedArray(x)}
    found = run_masked(job, bare, masks or {0: np.ma.nomask}, call.shape)
    for (x, is_empty), given in zip_longest(found, as_tuple(out)):
        if given is not None:
            np.copyto(_bare(given), x, "unsafe")
            results.append(_attach(x, is_empty, given, ()))
        elif np.ndim(x):
            results.append(np.ma.MaskedArray(x, is_empty))
        else:
            results.append(np.ma.masked if is_empty else x)
    return tuple(results) if call.variant.returns_tuple else results[0]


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
    """The union of the arguments' masks, or `nomask`. It is a copy, as `out` may be an argument."""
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


def _must_skip(variant: Variant, mask: Any) -> bool:
    return (variant.has_loops or variant.may_raise) and bool(mask.any())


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
