"""Library functions that convert, make or describe arrays, and compute nothing of their own."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend.conversion import NUMERIC, Quantified, as_value, cast_value, derive, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Unreachable, entangle, same_view
from lanewise.frontend.modes import Setting
from lanewise.frontend.objects.arrays import (
    broadcast_shape,
    inputs_with_shape,
    is_reduced,
    is_whole,
    known_device,
    note_array_code,
    shape_of,
    size_of,
    viewed,
)
from lanewise.frontend.objects.masks import Positions
from lanewise.frontend.objects.sequences import items
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.observation import observe
from lanewise.frontend.origins import PYTORCH
from lanewise.frontend.short_arrays import ShortArray
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import NO_INPUTS, Value
from lanewise.frontend.whole_arrays import is_array
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import negate
from lanewise.locks import imported
from lanewise.ops.catalogue import load
from lanewise.ops.record import lw
from lanewise.ops.spellings import dtype_named


def new_array(x: Any, dtype: Any = None, inputs: frozenset[int] | None = None) -> Value:
    """A copy of a number or an array as an array, with the shape of some inputs if given."""
    value, trace = as_value(x), current()
    inputs = value.inputs if inputs is None else inputs
    if dtype is None and value.strength is Strength.WEAK and trace.rules.library != "JAX":
        dtype = trace.settled(value.dtype) if value.inputs else trace.rules.default(value.dtype)
    made = derive(value if dtype is None else cast_value(value, dtype_named(dtype)), [value])
    if trace.rules.library == "PyTorch" and not (inputs and value.inputs == inputs):
        made.strength = Strength.STRONG if inputs else Strength.ZERO_D
    made.inputs, made.is_array = inputs, True
    return made  # type: ignore[no-any-return]


def _nested(x: Any) -> tuple[list[Any], tuple[int, ...]]:
    """The numbers in nested sequences, and their shape."""
    if not isinstance(x, tuple | list | range | ShortArray):
        return [x], ()
    rows = list(map(_nested, items(x)))
    if len({shape for _, shape in rows}) > 1:
        raise KernelError("the rows of an array must be of one length")
    return [y for row, _ in rows for y in row], (len(rows), *(rows[0][1] if rows else ()))


def _short_array(x: Any, dtype: Any, make: Callable[..., Value] = new_array) -> Any:
    numbers, shape = _nested(x)
    if any(map(is_whole, numbers)) and not current().reading.as_elements:
        note_array_code()
    if dtype is None and numbers:
        dtype = (
            current().rules.promote(Typed(make(y).dtype, Strength.STRONG) for y in numbers).dtype
        )
    return ShortArray.of((new_array(y, dtype) for y in numbers), shape)


def numpys_array(x: Any) -> Value:
    """NumPy makes a float64 of a Python float, also in a kernel that is called on tensors."""
    value, rules = as_value(x), current().rules
    is_number = not (value.strength or value.inputs) and rules.library == "PyTorch"
    return new_array(value, value.dtype if is_number else None)


@keeps_identity
def as_numpys_array(x: Any, dtype: Any = None, *placement: Any, **options: Any) -> Any:
    if dtype is None and isinstance(x, NUMERIC) and not is_whole(x):
        dtype = numpys_array(x).dtype if current().rules.library == "PyTorch" else None
    elif isinstance(x, tuple | list | range):
        x = _short_array(x, dtype, numpys_array)
    return as_array(x, dtype, *placement, **options)


@keeps_identity
def as_array(x: Any, dtype: Any = None, *placement: Any, copy: Any = None, **options: Any) -> Value:
    """The array itself if it has the dtype already. Memory order and device change no value."""
    _refuse_options(options, "order", "subok", "like", "device", "non_blocking", "memory_format")
    if isinstance(x, tuple | list | range) or (
        isinstance(x, ShortArray) and (copy or not (dtype is None or x.dtype == dtype_named(dtype)))
    ):
        return _short_array(x, dtype)  # type: ignore[no-any-return]
    if isinstance(x, ShortArray):
        return x  # type: ignore[return-value]
    if is_array(x) and (dtype is None or (isinstance(x, Table) and x.dtype == dtype_named(dtype))):
        return x  # type: ignore[no-any-return]
    if is_whole(x):
        note_array_code()
        if not copy and x.strength and (dtype is None or x.dtype == dtype_named(dtype)):
            x.is_array = True
            return x  # type: ignore[no-any-return]
    return new_array(x, dtype)


def _with_an_axis(x: Any) -> Any:
    array = as_array(x)
    frame = isinstance(array, Value) and current().frames.padded(array.node, array.inputs, 1)
    if not frame:
        return array
    view = viewed(same_view(array), frame)
    view.strength = view.strength and Strength.STRONG
    return view


def _refuse_options(options: dict[str, Any], *harmless: str) -> None:
    for name, given in options.items():
        if name not in harmless and given is not None and given is not False:
            raise KernelError(f"a kernel cannot make an array with `{name}`; leave it out")
    device = options.get("device")
    if device is not None and not isinstance(device, Device) and Device() != device:
        raise KernelError("a kernel cannot move an array to another device; do so before the call")


@keeps_identity
def _array(x: Any, dtype: Any = None, *, copy: Any = True, ndmin: Any = 0, **options: Any) -> Any:
    if ndmin not in (0, 1):
        raise KernelError("in a kernel, `ndmin` is 0 or 1; add the axes before the call")
    copy = copy.name == "ALWAYS" if isinstance(copy, Enum) else copy
    array = as_numpys_array(x, dtype, copy=copy, **options)
    return _with_an_axis(array) if ndmin else array


@keeps_identity
def tensor(data: Any, dtype: Any = None, **options: Any) -> Value:
    return as_array(lw.detach(data) if is_whole(data) else data, dtype, copy=True, **options)


def _of_class(dtype: str | None, data: Any) -> Value:
    """As `torch.Tensor([…])`. Given integers, that makes an array whose entries have no values."""
    if not isinstance(data, list):
        raise KernelError("in a kernel, a tensor's class takes a list; or write torch.tensor(…)")
    return tensor(data, dtype or default_dtype())


@keeps_identity
def full_like(x: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Value:
    _refuse_options(options, "order", "subok", "device", "layout", "memory_format")
    model = as_value(x)
    stored = current().settled(model.dtype) if model.inputs and not model.strength else model.dtype
    made = new_array(
        fill_value, stored if dtype is None else dtype, model.inputs | as_value(fill_value).inputs
    )
    made.strength = model.strength or made.strength
    return made


@keeps_identity
def full(shape: Any, fill_value: Any, dtype: Any = None, *order: Any, **options: Any) -> Value:
    _refuse_options(options, "order", "like", "device", "layout")
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if sizes and all(type(size) is int and size > 0 for size in sizes):
        entry = new_array(fill_value, dtype)
        return ShortArray.of((entry for _ in range(math.prod(sizes))), sizes)  # type: ignore[return-value]
    inputs = inputs_with_shape(sizes)
    note_array_code()
    return new_array(fill_value, dtype, inputs | as_value(fill_value).inputs)


def full_by_sizes(fill: float, /, *sizes: Any, size: Any = (), **options: Any) -> Value:
    """PyTorch takes the sizes one by one, or as a sequence."""
    return full(sizes[0] if len(sizes) == 1 else sizes or size, fill, **options)


def _filled(fill: float, make: Callable[..., Value]) -> Callable[..., Value]:
    return keeps_identity(lambda x, *more, **options: make(x, fill, *more, **options))


def spread(x: Any, inputs: frozenset[int]) -> Value:
    """A view of an array, broadcast with some inputs."""
    source = same_view(as_value(as_array(x)))
    if inputs <= source.inputs:
        return source
    view = source.duplicate()
    view.inputs, view.strength = source.inputs | inputs, source.strength
    entangle(view, source)
    return view


@keeps_identity
def _broadcast(*arrays: Any) -> tuple[Value, ...]:
    inputs = reduce(frozenset.union, (as_value(x).inputs for x in arrays), NO_INPUTS)
    # PyTorch gives back the very tensors if their shapes agree, so they keep their gradients.
    with current().reading.setting(no_grad=False):
        views = tuple(spread(x, inputs) for x in arrays)
    for view in views if any(x.strength is Strength.STRONG for x in views) else ():
        view.strength = view.strength and Strength.STRONG
    return views


@keeps_identity
def _broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return broadcast_shape(reduce(frozenset.union, map(inputs_with_shape, shapes), NO_INPUTS))


@keeps_identity
def _squeeze(x: Any, axis: Any = None, *, dim: Any = None) -> Value:
    if not (is_whole(x) or is_reduced(as_value(x))):
        return as_array(x)
    return load("reshaping").squeeze(x, dim if axis is None else axis)  # type: ignore[no-any-return]


class Device:
    """The device of a call's arrays. Only a question about it makes the kernel depend on it."""

    def __str__(self) -> str:
        return known_device()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) or str(other) in (str(self), self.type)

    def __hash__(self) -> int:
        return 0

    @property
    def type(self) -> str:
        return str(self).partition(":")[0]


def _quantified(every: bool, x: Any, *args: Any, **options: Any) -> Any:
    if args or options:
        spelling = load("row_spellings").along_axes("all" if every else "any")
        return spelling(x, *args, **options)
    if isinstance(x, tuple | list):
        parts = [_quantified(every, part) for part in items(x)]
        if not any(isinstance(part, Quantified) for part in parts):
            return invoke(all if every else any, parts)
        x = reduce(lw.logical_and if every else lw.logical_or, items(x))
        return Quantified(every, truth(x))
    return invoke(all if every else any, x) if is_whole(x) else invoke(bool, x)


def _is_scalar(x: Any) -> bool:
    if is_whole(x) and not current().reading.as_elements:
        note_array_code()
        return False
    return isinstance(x, (*NUMERIC, str))


def _is_iterable(x: Any) -> bool:
    if isinstance(x, NUMERIC):
        return not _is_scalar(x) and bool(shape_of(x))
    return bool(invoke(getattr, x, "shape") if is_array(x) else observe(np.iterable, x))


def _is_tensor(x: Any) -> bool:
    if not isinstance(x, Value):
        return bool(invoke(isinstance, x, sys.modules["torch"].Tensor))
    return current().rules.library == "PyTorch" and not _is_scalar(x)


def _nonzero(x: Any) -> Positions:
    return Positions(derive(lw.ne(x, 0) if as_value(x).dtype is not BOOL else x, [x]))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    pairs = list(zip(items(condlist), items(choicelist), strict=True))
    chosen = reduce(lambda rest, pair: lw.where(*pair, rest), reversed(pairs), default)
    return derive(chosen, [x for pair in pairs for x in pair])


def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Value:
    """Later pieces win, and the result has the dtype of `x`, as in NumPy."""
    conditions = items(condlist) if isinstance(condlist, tuple | list) else [condlist]
    pieces, x = items(funclist), new_array(x)
    if len(pieces) == len(conditions) + 1:
        conditions.append(lw.logical_not(reduce(lw.logical_or, conditions)))
    result = cast_value(0, x.dtype)
    for condition, piece in zip(conditions, pieces, strict=True):
        with suppress(Unreachable), current().under(truth(condition)):
            value = invoke(piece, x.duplicate(), *args, **kw) if callable(piece) else piece
            result = lw.where(condition, cast_value(value, x.dtype), result)
    return result


def _error_state(**actions: str) -> Setting:
    if not {"ignore", "warn"}.issuperset(actions.values()):
        raise KernelError("a kernel's arithmetic cannot raise; test the values, and `raise`")
    return Setting()


def _autocast(device_type: Any = None, dtype: Any = None, enabled: Any = True) -> Setting:
    if enabled is not False:
        raise KernelError("a kernel has no autocast; choose its dtypes with `.to(dtype)`")
    return Setting()


def _inference_mode(mode: Any = True) -> Setting:
    if mode is not True:
        raise KernelError("a kernel can only turn `inference_mode` on")
    return Setting(no_grad=True)


@keeps_identity
def _assert(condition: Any, assert_msg: str = "the assertion failed") -> None:
    is_each = isinstance(condition, Quantified) and condition.every
    holds = condition.condition if is_each else truth(condition)
    current().fail(negate(holds), RuntimeError(assert_msg))


def _result_type(*operands: Any) -> DType:
    types = (
        as_value(x).typed if isinstance(x, NUMERIC) else Typed(dtype_named(x), Strength.STRONG)
        for x in operands
    )
    return current().rules.promote(types).dtype


def _is_subdtype(dtype: Any, kind: Any) -> bool:
    numpys = (
        np.dtype(x.computed.name if x.name == "bfloat16" else x.name) if isinstance(x, DType) else x
        for x in (dtype, kind)
    )
    return bool(observe(np.issubdtype, *numpys))


def default_dtype() -> DType:
    return dtype_named(observe(sys.modules["torch"].get_default_dtype, watched=True))


def _has_kind(kind: str, x: Any) -> bool:
    return as_value(x).dtype.kind == kind


def _described(describe: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A size is a Python number, whatever it is the size of."""
    return keeps_identity(lambda x: describe(x))


_FOR_EAGER_CODE = (
    "torch.jit.is_tracing torch.compiler.is_compiling torch._C._are_functorch_transforms_active "
    "torch.compiler.is_exporting torch.onnx.is_in_onnx_export torch.overrides.has_torch_function "
    "torch.overrides.has_torch_function_unary torch.overrides.has_torch_function_variadic"
)

ADAPTED: dict[str, Callable[..., Any]] = {
    "numpy.asarray numpy.asanyarray": as_numpys_array,
    "numpy.ascontiguousarray": keeps_identity(
        lambda *args, **options: _with_an_axis(as_numpys_array(*args, **options))
    ),
    "torch.asarray torch.as_tensor": as_array,
    "numpy.atleast_1d torch.atleast_1d": keeps_identity(
        lambda *x: tuple(map(_with_an_axis, x)) if x[1:] else _with_an_axis(*x)
    ),
    "numpy.array numpy.copy": _array,
    "torch.tensor torch.scalar_tensor": tensor,
    "torch.Tensor": keeps_identity(partial(_of_class, None)),
    "torch.FloatTensor": keeps_identity(partial(_of_class, "float32")),
    "torch.DoubleTensor": keeps_identity(partial(_of_class, "float64")),
    "numpy.full_like torch.full_like": full_like,
    "numpy.zeros_like torch.zeros_like numpy.empty_like torch.empty_like": _filled(0, full_like),
    "numpy.ones_like torch.ones_like": _filled(1, full_like),
    "numpy.full torch.full": full,
    "numpy.zeros numpy.empty": _filled(0.0, full),
    "numpy.ones": _filled(1.0, full),
    "torch.zeros torch.empty": keeps_identity(partial(full_by_sizes, 0.0)),
    "torch.ones": keeps_identity(partial(full_by_sizes, 1.0)),
    "numpy.broadcast_arrays torch.broadcast_tensors": _broadcast,
    "numpy.broadcast_to torch.broadcast_to": keeps_identity(
        lambda x, shape: spread(x, inputs_with_shape(shape))
    ),
    "numpy.broadcast_shapes torch.broadcast_shapes": _broadcast_shapes,
    "numpy.squeeze torch.squeeze": _squeeze,
    "numpy.shape": _described(shape_of),
    "numpy.ndim": _described(lambda x: len(shape_of(x))),
    "numpy.size torch.numel": _described(size_of),
    "torch.Size": keeps_identity(lambda sizes=(): tuple(items(sizes))),
    "numpy.any torch.any torch._is_any_true": keeps_identity(partial(_quantified, False)),
    "numpy.all torch.all torch._is_all_true": keeps_identity(partial(_quantified, True)),
    "numpy.nonzero": _nonzero,
    "numpy.flatnonzero": lambda a: _nonzero(a).along_only_axis(),
    "numpy.select": _select,
    "numpy.piecewise": _piecewise,
    "statistics._normal_dist_inv_cdf": lambda p, mu, sigma: mu + lw.ndtri(p) * sigma,
    "numpy.isscalar": _is_scalar,
    "numpy.iterable": _is_iterable,
    "torch.is_tensor torch.overrides.is_tensor_like": _is_tensor,
    "numpy.iscomplexobj torch.is_complex": partial(_has_kind, "c"),
    "numpy.isrealobj": lambda x: not _has_kind("c", x),
    "torch.is_floating_point": partial(_has_kind, "f"),
    "numpy.issubdtype": _is_subdtype,
    "numpy.result_type numpy.promote_types torch.result_type torch.promote_types": _result_type,
    "torch.get_default_dtype": default_dtype,
    _FOR_EAGER_CODE: lambda *arguments: False,
    "torch.jit.is_scripting": lambda: current().reading.is_scripted,
    "torch._C._get_tracing_state": lambda: None,
    "torch._assert_async": _assert,
    "numpy.errstate": _error_state,
    "torch.autocast": _autocast,
    "torch.cuda.amp.autocast": lambda enabled=True: _autocast(enabled=enabled),
    "torch.inference_mode": _inference_mode,
    "torch.profiler.record_function": lambda name, args=None: Setting(),
    "torch.is_grad_enabled": lambda: imported(PYTORCH).is_grad_enabled(),
    "torch.no_grad": lambda: Setting(no_grad=True),
    "torch.enable_grad": lambda: Setting(no_grad=False),
}
