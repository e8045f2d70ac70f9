"""NumPy's masked arrays: a result is masked wherever an argument is."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from lanewise.frontend.conversion import truth
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.interop.arguments import Arguments
from lanewise.interop.containers.totals import totals
from lanewise.interop.results import as_tuple, map_results
from lanewise.ir.simplify import const, negate, select
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.kernel.wrapping import Derived, kept
from lanewise.layout.broadcast import normalise_axes
from lanewise.planning.foreach import Entries
from lanewise.planning.launch import Reduction

_MASK = "the_joined_masks"


@kernel
def _identity(value: Any) -> Any:
    return value


def _unless_masked(source: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    masked = truth(kwargs.pop(_MASK))
    current().wanted = negate(masked)
    returned = source._definition(*args, **kwargs)

    def zeroed(x: Value) -> Value:
        return Value(select(masked, const(0, x.node.dtype), x.node), *x.typed)

    return map_results(zeroed, returned)


@kept
def _skipping(source: Kernel) -> Kernel:
    """Also takes a mask, and there gives 0 and enters no loop, which might not end on that data."""
    own = source._definition
    parameters = [*own.signature.parameters.values(), Parameter(_MASK, Parameter.KEYWORD_ONLY)]
    signature = own.signature.replace(parameters=sorted(parameters, key=lambda x: x.kind))
    definition = Derived(own.name, signature, own.static, _unless_masked, source)
    return Kernel(definition, source.__module__, source.__qualname__)


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, np.ma.MaskedArray) for value in values)


def unwrap(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.ma.MaskedArray) else value


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    values = (*args, *kwargs.values())
    _check_outs(values, out)
    mask = _joined_mask(values)
    bare = Arguments(kernel, tuple(map(unwrap, values)), tuple(kwargs))
    if _must_skip(bare, mask):
        results = bare.pass_to(_skipping(kernel), out=_unwrap_each(out), **{_MASK: mask})
    else:
        results = bare.pass_to(kernel, out=_unwrap_each(out))
    return _attach_all(results, mask, out, values)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    """Leaves masked elements out. A total of none but masked elements is masked."""
    values = (*args, *kwargs.values())
    bare = Arguments(kernel, tuple(map(unwrap, values)), tuple(kwargs))
    shape = kernel._describe(bare.values[: len(args)], _unwrap_named(kwargs)).shape
    mask = np.broadcast_to(_joined_mask(values), shape)
    options: dict[str, Any] = {
        "axis": tuple(normalise_axes(reduction.axis, mask.ndim)),
        "keepdims": reduction.keepdims,
    }

    def add(terms: Kernel) -> Any:
        return bare.pass_to(_skipping(terms).sum, **options, **{_MASK: mask})

    def masked(total: Any) -> Any:
        is_empty = np.all(mask, **options)
        if np.ndim(total) == 0:
            return np.ma.masked if is_empty else total
        return np.ma.MaskedArray(total, is_empty)

    return map_results(masked, totals(bare, add, mean=reduction.mean, skip_nan=False))


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    keywords = tuple(kwargs)
    entries = Entries(kernel._specialiser, (*args, *kwargs.values()), keywords, out)
    calls = [(entries.values_at(i), entries.out_at(i)) for i in range(entries.count)]
    for values, given in calls:
        _check_outs(values, given)
    masks = [_joined_mask(values) for values, _ in calls]
    bare = [Arguments(kernel, tuple(map(unwrap, values)), keywords) for values, _ in calls]
    named = _unwrap_named(kwargs)
    if any(map(_must_skip, bare, masks)):
        kernel, named = _skipping(kernel), named | {_MASK: list(map(np.asarray, masks))}
    results = kernel.foreach(*map(_unwrap_each, args), out=_unwrap_each(out), **named)
    if not entries.count:
        return results
    rows = list(zip(*results, strict=True)) if isinstance(results, tuple) else results
    rows = [_attach_all(row, masks[i], calls[i][1], calls[i][0]) for i, row in enumerate(rows)]
    return tuple(map(list, zip(*rows, strict=True))) if isinstance(results, tuple) else rows


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    module: Any = np.ma if claims(parts) else np
    joined = module.concatenate(parts, axis)
    return joined if out is None else _identity(joined, out=out)


def _unwrap_each(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unwrap_each, value))
    return unwrap(value)


def _check_outs(values: Sequence[Any], out: Any) -> None:
    for given in as_tuple(out):
        if given is not None and not claims([given]) and claims(values):
            raise TypeError("'out' must be a masked array, since an argument is one")


def _unwrap_named(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {name: _unwrap_each(value) for name, value in kwargs.items()}


def _masks(values: Sequence[Any]) -> list[Any]:
    masks = [np.ma.getmask(value) for value in values if isinstance(value, np.ma.MaskedArray)]
    return [mask for mask in masks if mask is not np.ma.nomask]


def _joined_mask(values: Sequence[Any]) -> Any:
    """A new array, since an output may be one of the arguments; or `nomask`."""
    masks = _masks(values)
    if not masks:
        return np.ma.nomask
    try:
        joined = np.zeros(np.broadcast_shapes(*[each.shape for each in masks]), bool)
    except ValueError:  # the call raises, and names the arguments
        return np.ma.nomask
    for each in masks:
        joined |= each
    return joined


def _must_skip(bare: Arguments, mask: Any) -> bool:
    return bool(mask.any()) and bare.variant().has_loops


def _attach_all(results: Any, mask: Any, out: Any, values: Sequence[Any]) -> Any:
    outs = as_tuple(out)
    if not isinstance(results, tuple):
        return _attach(results, mask, outs[0], values)
    outs = (None,) * len(results) if out is None else outs
    return tuple(_attach(x, mask, given, values) for x, given in zip(results, outs, strict=True))


def _attach(result: Any, mask: Any, out: Any, values: Sequence[Any]) -> Any:
    if mask is not np.ma.nomask:
        mask = np.broadcast_to(mask, np.shape(result)).copy()
    if out is None:
        return np.ma.MaskedArray(result, mask) if claims(values) else result
    if isinstance(out, np.ma.MaskedArray):
        if any(_shares_only_its_mask(out, each) for each in values if claims([each])):
            out.unshare_mask()
        out.mask = mask
    return out


def _shares_only_its_mask(a: Any, b: Any) -> bool:
    shares_data = np.may_share_memory(unwrap(a), unwrap(b))
    return not shares_data and np.may_share_memory(np.ma.getmask(a), np.ma.getmask(b))
