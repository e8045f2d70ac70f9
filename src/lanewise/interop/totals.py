"""`sum` and `mean` where terms come in chunks, or some are missing.

A second kernel gives the terms in the dtype they accumulate in, and for a mean says which count.
Those are added up, and only then divided and rounded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise.frontend.calls import native
from lanewise.frontend.conversion import cast_value
from lanewise.frontend.value import Value
from lanewise.interop.arguments import Arguments
from lanewise.ir.dtypes import FLOAT64, INT64
from lanewise.ir.promotion import NUMPY
from lanewise.kernel.definition import Definition, stored_dtype
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.ops.catalogue import OPS

_cast, _isnan, _where = OPS["cast"], OPS["isnan"], OPS["where"]


@kernel
def _rounded(total: Any, dtype: Any) -> Any:
    return _cast(total, dtype)


@kernel(compute="float64")
def _averaged(total: Any, count: Any, dtype: Any) -> Any:
    return _cast(total / count, dtype)


class _Terms(Definition):
    """Its results are the terms of each of the source's, and then for a mean the count of each."""

    def __init__(self, source: Kernel, mean: bool, skip_nan: bool) -> None:
        own = source._definition
        self.signature = own.signature
        super().__init__(native(partial(_terms, source, mean, skip_nan)), static=own.static)
        self.name = own.name
        self.bakes_defaults = own.bakes_defaults


def _terms(source: Kernel, mean: bool, skip_nan: bool, /, *args: Any, **kwargs: Any) -> Any:
    returned = source._definition(*args, **kwargs)
    terms, counts = [], []
    for result in returned if isinstance(returned, tuple) else (returned,):
        term, count = _unrounded(result, mean), cast_value(1, INT64)
        if skip_nan and result.dtype.is_inexact:
            term, count = _where(_isnan(result), 0, term), _where(_isnan(result), 0, count)
        terms.append(term)
        counts.append(count)
    return (*terms, *counts) if mean else tuple(terms)


def _unrounded(result: Value, mean: bool) -> Value:
    dtype = stored_dtype(result)
    return cast_value(result, FLOAT64 if mean and not dtype.is_inexact else dtype.computed)


def _terms_kernel(source: Kernel, mean: bool, skip_nan: bool) -> Kernel:
    """It is kept with its source, so that both are freed together."""
    known: dict[object, Kernel] = vars(source).setdefault("_terms", {})
    if (mean, skip_nan) not in known:
        definition = _Terms(source, mean, skip_nan)
        known[mean, skip_nan] = Kernel(definition, source.__module__, f"terms({source.__name__})")
    return known[mean, skip_nan]


def totals(
    arguments: Arguments, add: Callable[[Kernel], Sequence[Any]], *, mean: bool, skip_nan: bool
) -> Any:
    """A call's sums or means. `add` sums each result of another kernel on the same arguments."""
    variant = arguments.variant()
    sums = add(_terms_kernel(arguments.kernel, mean, skip_nan))
    results = []
    for index, dtype in enumerate(variant.dtypes):
        if mean:
            count = sums[len(variant.dtypes) + index]
            results.append(_averaged(sums[index], count, NUMPY.mean_dtype(dtype).name))
        else:
            results.append(_rounded(sums[index], dtype.name) if dtype.is_half else sums[index])
    return tuple(results) if variant.returns_tuple else results[0]


def totals_without_nan(arguments: Arguments, axis: Any, keepdims: bool, mean: bool) -> Any:
    """NaN marks a missing value in pandas and xarray, whose own sums and means leave it out."""

    def add(terms: Kernel) -> Any:
        return arguments.pass_to(terms.sum, axis=axis, keepdims=keepdims)

    return totals(arguments, add, mean=mean, skip_nan=True)
