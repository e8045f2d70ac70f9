"""`sum` and `mean` where terms come in chunks, or some are missing.

A second kernel gives the terms in the dtype they accumulate in, and for a mean says which count.
Those are added up, and only then divided and rounded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend.conversion import cast_value
from lanewise.frontend.value import Value
from lanewise.interop.arguments import Arguments
from lanewise.interop.results import as_tuple
from lanewise.ir.dtypes import FLOAT64, INT64
from lanewise.ir.promotion import NUMPY
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.kernel.wrapping import Derived, kept
from lanewise.ops.catalogue import OPS
from lanewise.variants.definition import stored_dtype

_cast, _isnan, _where = OPS["cast"], OPS["isnan"], OPS["where"]


@kernel
def _rounded(total: Any, dtype: Any) -> Any:
    return _cast(total, dtype)


@kernel(compute="float64")
def _averaged(total: Any, count: Any, dtype: Any) -> Any:
    return _cast(total / count, dtype)


def _terms(source: Kernel, mean: bool, skip_nan: bool, /, *args: Any, **kwargs: Any) -> Any:
    """The terms of each of the source's results, and then for a mean the count of each."""
    returned = source._definition(*args, **kwargs)
    terms, counts = [], []
    for result in as_tuple(returned):
        term, count = _unrounded(result, mean), cast_value(1, INT64)
        if skip_nan and result.dtype.is_inexact:
            term, count = _where(_isnan(result), 0, term), _where(_isnan(result), 0, count)
        terms.append(term)
        counts.append(count)
    return (*terms, *counts) if mean else tuple(terms)


def _unrounded(result: Value, mean: bool) -> Value:
    dtype = stored_dtype(result)
    return cast_value(result, FLOAT64 if mean and not dtype.is_inexact else dtype.computed)


@kept
def _terms_kernel(source: Kernel, mean: bool, skip_nan: bool) -> Kernel:
    own = source._definition
    definition = Derived(own.name, own.signature, own.static, _terms, source, mean, skip_nan)
    return Kernel(definition, source.__module__, f"terms({source.__name__})")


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
