"""The attributes and methods of arrays and dtypes inside a kernel.

`x.f(...)` is its library's function `f`, or else the built-in of that name, and `x.f_(...)` stores
that result in `x`. Only the methods that follow no such rule are listed here.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.frontend.conversion import as_value, derive, weaken
from lanewise.frontend.errors import KernelError, final
from lanewise.frontend.flow import entangle, same_view
from lanewise.frontend.guards import MISSING
from lanewise.frontend.mutation import store, write
from lanewise.frontend.objects.arrays import (
    frame_of,
    has_attribute,
    inputs_with_shape,
    note_array_code,
    shape_of,
    size_of,
)
from lanewise.frontend.objects.numbers import as_number
from lanewise.frontend.objects.sequences import listed, subscript
from lanewise.frontend.observation import observe
from lanewise.frontend.origins import PYTORCH
from lanewise.frontend.short_arrays import LastStack, ShortArray
from lanewise.frontend.trace import current, invoke, keeps_identity, native
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import is_array
from lanewise.ir.dtypes import DType, find_dtype
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import build, cast
from lanewise.locks import imported
from lanewise.ops.catalogue import OPS, Catalogue, load
from lanewise.ops.idioms import (
    Device,
    as_array,
    default_dtype,
    full,
    full_by_sizes,
    new_array,
    spread,
    tensor,
)
from lanewise.ops.record import lw

_CONVERSIONS = {
    "half": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "byte": "uint8",
    "bool": "bool",
    "cfloat": "complex64",
    "cdouble": "complex128",
}


def _stored_dtype(x: Any) -> DType:
    value = as_value(x)
    return value.dtype if value.strength else current().settled(value.dtype)


def _to(x: Value, *targets: Any, **options: Any) -> Value:
    for target in targets:
        if isinstance(target, Value):
            options["dtype"] = _stored_dtype(target)
        elif is_array(target):
            options["dtype"] = invoke(getattr, target, "dtype")
            options["device"] = observe(_device_of, target, watched=True)
        elif not isinstance(target, bool):
            options["dtype" if find_dtype(target) else "device"] = target
    return as_array(x, **options)


def _device_of(array: Any) -> str:
    return str(array.device)


def _type(x: Value, dtype: Any = None, non_blocking: Any = False) -> Value:
    if type(dtype).__name__ == "tensortype":
        return as_array(x, dtype.dtype, device="cuda" if dtype.is_cuda else "cpu")
    if dtype is sys.modules["torch"].Tensor:
        return as_array(x, default_dtype(), device="cpu")
    if dtype is None or isinstance(dtype, str):
        raise KernelError("in a kernel, `type` takes a dtype, such as torch.float32 or x.dtype")
    return as_array(x, dtype)


def _namespace() -> Any:
    return sys.modules[{"JAX": "jax.numpy", "CuPy": "cupy"}.get(current().rules.library, "numpy")]


def _view(x: Value, *target: Any) -> Value:
    dtype = find_dtype(target[0]) if len(target) == 1 else None
    if dtype is None:
        return _reshape(x, *target)
    own = _stored_dtype(x)
    if dtype is own:
        return same_view(x)
    if dtype.itemsize != own.itemsize or not {dtype.kind, own.kind} <= set("iuf"):
        raise KernelError(f"a kernel can view {own} only as another real dtype of that size")
    bits = cast(lw.detach(x).node, own)
    view = Value(
        cast(build("bitcast", dtype, bits), dtype.computed), dtype, x.strength or Strength.STRONG
    )
    entangle(view, x)
    return view


def _reshape(x: Value, *sizes: Any) -> Value:
    wanted = [as_value(n).node for n in listed(sizes)]
    if current().shapes is not None and wanted == [as_value(n).node for n in shape_of(x)]:
        return same_view(x)
    return _reshaping("reshape", x, *sizes)


def _reshaping(name: str, x: Value, /, *args: Any, **options: Any) -> Value:
    return load("reshaping").METHODS[name](x, *args, **options)  # type: ignore[no-any-return]


def _expand(x: Value, *sizes: Any) -> Value:
    wanted = listed(sizes)
    for i in range(-len(wanted), 0):
        if type(wanted[i]) is int and wanted[i] == -1:
            wanted[i] = subscript(shape_of(x), i)
    return spread(x, inputs_with_shape(wanted))


def _detach(x: Value) -> Value:
    view = lw.detach(x).duplicate()
    entangle(view, x)
    return view


def _item(x: Value) -> Any:
    if shape_of(x):
        raise KernelError("in a kernel, `item` takes only an array without axes")
    return as_number(
        weaken(
            lw.detach(x), current().rules.promote([x.typed._replace(strength=Strength.WEAK)]).dtype
        )
    )


def _new(make: Callable[..., Value]) -> Callable[..., Value]:
    """`x.new_zeros(shape)` and its like, which take the dtype of `x` by default."""

    def method(x: Value, *args: Any, dtype: Any = None, **options: Any) -> Value:
        return make(*args, dtype=dtype or _stored_dtype(x), **options)

    return method


def _fill(x: Value, value: Any = 0) -> Value:
    return write(x, value)


def _of_autograd(name: str, x: Value) -> Any:
    """The refusal is final, since a branch for numbers would treat the gradient in another way."""
    if current().rules.library != "PyTorch":
        return MISSING
    raise final(KernelError(f"inside a kernel a tensor has no `{name}`; read it before the call"))


_PROPERTIES: dict[str, Callable[[Value], Any]] = {
    "shape": shape_of,
    "ndim": lambda x: len(shape_of(x)),
    "device": lambda x: Device(),
    "is_cuda": lambda x: Device().type == "cuda",
    "is_cpu": lambda x: Device().type == "cpu",
    "data": lambda x: derive(_detach(x), [x]) if current().rules.library == "PyTorch" else MISSING,
    **dict.fromkeys(("is_sparse", "is_nested", "is_quantized"), lambda x: False),
    "requires_grad": lambda x: (
        imported(PYTORCH).requires_grad(x) if current().rules.library == "PyTorch" else MISSING
    ),
    **{name: partial(_of_autograd, name) for name in ("grad", "grad_fn", "is_leaf")},
    "T": partial(_reshaping, "t"),
    "mT": lambda x: _reshaping("swapaxes", x, -1, -2),
    "itemsize": lambda x: _stored_dtype(x).itemsize,
}
_METHODS: dict[str, Callable[..., Any]] = {
    **{name: partial(as_array, dtype=dtype) for name, dtype in _CONVERSIONS.items()},
    "to": _to,
    "type": _type,
    "type_as": _to,
    "astype": lambda x, dtype, *, copy=True: as_array(x, dtype, copy=copy),
    "contiguous": as_array,
    "clone": partial(as_array, copy=True),
    "copy": lambda x, order=None: new_array(x),
    "detach": _detach,
    "view": _view,
    "reshape": _reshape,
    **dict.fromkeys(("view_as", "reshape_as"), lambda x, other: _reshape(x, shape_of(other))),
    **{name: partial(_reshaping, name) for name in ("flatten", "ravel", "permute", "transpose")},
    "expand": _expand,
    "expand_as": lambda x, other: spread(x, as_value(other).inputs),
    "item": _item,
    "nelement": size_of,
    "element_size": lambda x: _stored_dtype(x).itemsize,
    "cpu": partial(as_array, device="cpu"),
    "__array_namespace__": lambda x, api_version=None: _namespace(),
    "is_integer": lambda x: as_number(lw.isfinite(x) & (lw.floor(x) == x)),
    "size": lambda x, dim=None: shape_of(x) if dim is None else subscript(shape_of(x), dim),
    **dict.fromkeys(("dim", "ndimension"), lambda x: len(shape_of(x))),
    "new_tensor": _new(tensor),
    "new_full": _new(full),
    **dict.fromkeys(("new_zeros", "new_empty"), _new(partial(full_by_sizes, 0))),
    "new_ones": _new(partial(full_by_sizes, 1)),
    "where": lambda x, condition, other: _by_rule(lw.where, condition, x, other),
    "masked_select": lambda x, mask: subscript(
        spread(x, as_value(mask).inputs), spread(mask, x.inputs)
    ),
    "polygamma": lambda x, n: _by_rule(lw.polygamma, n, x),
    "fill_": _fill,
    "zero_": _fill,
    "copy_": _fill,
    "fill": lambda x, value: (_fill(x, value), None)[1],
}
_OF_A_DTYPE: dict[str, Callable[[DType], Any]] = {
    "type": lambda dtype: dtype,
    "is_floating_point": lambda dtype: dtype.kind == "f",
    "is_complex": lambda dtype: dtype.kind == "c",
    "char": lambda dtype: np.dtype(dtype.name).char,
    "is_signed": lambda dtype: dtype.kind in "ifc",
}


def _by_rule(meaning: Any, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    if out is not None:
        return store(out, _by_rule(meaning, *args, **kwargs))
    function = meaning if hasattr(meaning, "runs_natively") else native(partial(meaning))
    if function is not meaning and hasattr(meaning, "formula"):
        vars(function)["formula"] = meaning.formula
    result = invoke(function, *args, **kwargs)
    if isinstance(result, Value) and result.inputs:
        result.is_array = True
    return result


def _method(x: Value, name: str) -> Callable[..., Any] | None:
    if name == "__array_namespace__" and current().rules.library == "PyTorch":
        return None
    if name in _METHODS:
        return _METHODS[name]
    if name.endswith("_") and not name.startswith("_"):
        plain = (
            _method(x, name[:-1])
            if name[:-1] in ("polygamma", *OPS) or has_attribute(x, name)
            else None
        )
        return plain and (lambda x, *args, **kwargs: store(x, plain(x, *args, **kwargs)))
    library = "torch" if current().rules.library == "PyTorch" else "numpy"
    meaning = Catalogue().spelled(library, name) if has_attribute(x, name) else None
    meaning = meaning or OPS.get(name)
    if meaning and name in _REDUCED_BY_PANDAS and current().frames.labelled_by == "pandas":
        return partial(_as_in_pandas, name, meaning)
    return meaning and partial(_by_rule, meaning)


_REDUCED_BY_PANDAS = ("sum", "mean", "prod", "min", "max", "var", "std", "any", "all")


def _as_in_pandas(name: str, meaning: Any, x: Value, /, *args: Any, **options: Any) -> Any:
    """A frame's method reduces each column, and a variance is that of a sample."""
    defaults = {}
    if not args and "axis" not in options and len(frame_of(x)) == 2:
        defaults["axis"] = 0
    if name in ("var", "std") and "ddof" not in options:
        defaults["ddof"] = 1
    if args[1:]:
        raise KernelError(f"pandas and NumPy order the options of `{name}` differently; name them")
    if defaults and current().frames.may_lack_labels:
        if name not in ("any", "all"):
            raise KernelError(
                f"this may be a NumPy array or a pandas object, whose `{name}` differ; give it "
                + " and ".join(f"`{option}`" for option in defaults)
            )
        defaults = {}
    return _by_rule(meaning, x, *args, **defaults, **options)


def attribute(x: Value | DType | ShortArray | LastStack, name: str) -> Any:
    """MISSING if a kernel has no such attribute."""
    if isinstance(x, ShortArray | LastStack):
        return load("short_methods").attribute(x, name)
    if isinstance(x, DType):
        return _OF_A_DTYPE[name](x) if name in _OF_A_DTYPE else MISSING
    if not x.strength and not x.inputs and current().catches(AttributeError):
        return MISSING
    if name == "size" and current().rules.library != "PyTorch":
        found = size_of(x)
    elif name in _PROPERTIES:
        found = _PROPERTIES[name](x)
    elif method := _method(x, name):
        found = keeps_identity(partial(method, x))
        vars(found)["__name__"] = name
    else:
        return MISSING
    if x.inputs and name != "is_integer":
        note_array_code()
    return found
