"""NumPy arrays, scalars and nested lists."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from lanewise.arrays.adapter import CPU, Adapter, Operand, type_name, unsupported_dtype
from lanewise.axes import MOST_AXES
from lanewise.ir.dtypes import BY_NAME, FROM_ML_DTYPES, DType
from lanewise.ir.promotion import NUMPY, Rules, Strength
from lanewise.layout.iteration import Shape, Strides, dense_strides
from lanewise.versions import require

require(np)

# `data` follows the object header in NumPy's array struct. Reading it there is several times
# cheaper than building `__array_interface__`.
_DATA_OFFSET = object.__basicsize__
_new_array: Callable[..., Any] = np.ndarray
_word_at = ctypes.c_size_t.from_address
_LIST_ITEMS = (int, float, complex, str, bytes, type(None), np.generic)
_BY_SCALAR_TYPE: dict[type, DType] = {}


def from_numpy_dtype(dtype: np.dtype[Any], label: str) -> DType:
    """Our dtype for one of NumPy's, whatever its byte order."""
    found = _BY_SCALAR_TYPE.get(dtype.type)
    if found is None:
        found = BY_NAME.get(dtype.name)
        if found is None:
            raise unsupported_dtype(label, _describe(dtype))
        _BY_SCALAR_TYPE[dtype.type] = found
    return found


def _describe(dtype: np.dtype[Any]) -> str:
    notes = {"g": "long double", "G": "complex long double", "U": "string", "S": "byte string"}
    note = "structured" if dtype.names else notes.get(dtype.char)
    return f"{dtype} ({note})" if note else str(dtype)


@cache
def to_numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if dtype in FROM_ML_DTYPES:
        import ml_dtypes

        require(ml_dtypes)
        return cast("np.dtype[Any]", np.dtype(getattr(ml_dtypes, dtype.name)))
    return np.dtype(dtype.name)


def is_c_order(shape: Shape, strides: Strides, itemsize: int) -> bool:
    return len(shape) < 2 or strides == dense_strides(shape, range(len(shape))[::-1], itemsize)


class NumPyAdapter(Adapter):
    name = "NumPy"

    def rules(self) -> Rules:
        return NUMPY

    def read(self, array: Any, label: str) -> Operand:
        if type(array) is not np.ndarray:
            array = _as_array(array, label)
        dtype = array.dtype
        return Operand(
            array,
            label,
            from_numpy_dtype(dtype, label),
            _word_at(id(array) + _DATA_OFFSET).value,
            array.shape,
            array.strides,
            CPU,
            Strength.STRONG,
            not dtype.isnative,
        )

    def check_writable(self, array: Any, label: str) -> None:
        if not array.flags.writeable:
            raise ValueError(f"'{label}' is read-only; an output must be writable")

    def pointer(self, array: Any) -> int:
        return _word_at(id(array) + _DATA_OFFSET).value

    def allocator(
        self, shape: Shape, strides: Strides, dtype: DType, device: int
    ) -> Callable[[], Any]:
        if is_c_order(shape, strides, dtype.itemsize):
            return partial(np.empty, shape, to_numpy_dtype(dtype))
        return partial(_new_array, shape, to_numpy_dtype(dtype), None, 0, strides)

    def copy(self, array: Any) -> Any:
        return np.array(array, order="K")

    def native_access(self) -> tuple[Any, ...]:
        return ("numpy", np.ndarray, np.generic, np.asarray)

    def presenter(
        self, inputs: Sequence[Operand], has_scalars: bool
    ) -> Callable[[Any], Any] | None:
        """Returns results as a ufunc does: a 0-d one is a scalar, and a subclass wraps them."""
        for operand in inputs:
            if type(operand.array) is not np.ndarray:
                return partial(_wrap, operand.array)
        return _unwrap_scalar if has_scalars else None


def _unwrap_scalar(array: Any) -> Any:
    return array if array.ndim else array[()]


def _wrap(model: Any, array: Any) -> Any:
    if not array.ndim:
        return array[()]
    wrapped = model.__array_wrap__(array, None, False)
    # A matrix would make a row of the sums of its rows.
    return wrapped if wrapped.shape == array.shape else array


def _as_array(value: Any, label: str) -> Any:
    """Converts a list or a scalar. A subclass passes if it has no arithmetic of its own."""
    if isinstance(value, np.ndarray):
        kind = type(value)
        if kind.__array_ufunc__ is not np.ndarray.__array_ufunc__ or hasattr(value, "_mask"):
            raise TypeError(
                f"'{label}' is a {type_name(kind)}, which has its own rules for arithmetic; "
                "pass np.asarray() of it to compute on its bare elements"
            )
        return value
    if not isinstance(value, np.generic):
        _check_items(value, label, depth=0)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"'{label}' does not form an array: {error}") from None


def _check_items(items: Sequence[Any], label: str, depth: int) -> None:
    """Keeps NumPy from silently converting other libraries' arrays inside a list."""
    if depth > MOST_AXES:
        raise ValueError(f"'{label}' is nested deeper than an array can be")
    for kind in set(map(type, items)):
        if issubclass(kind, (list, tuple)):
            for item in items:
                if type(item) is kind:
                    _check_items(item, label, depth + 1)
        elif kind is not np.ndarray and not issubclass(kind, _LIST_ITEMS):
            raise TypeError(
                f"'{label}' is a list that holds a {type_name(kind)}; a list must hold numbers "
                "or NumPy arrays (use foreach to run a kernel on each array of a list)"
            )


ADAPTER = NumPyAdapter()
