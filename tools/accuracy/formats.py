"""The floating dtypes as NumPy holds them, and inputs as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HALVES = ("float16", "bfloat16")
REALS = (*HALVES, "float32", "float64")
COMPLEXES = ("complex64", "complex128")


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def limits(name: str) -> Any:
    """The `finfo` of a dtype, or of its parts."""
    return ml_dtypes.finfo(numpy_dtype(name))


def rounded_to(values: Any, name: str) -> Array:
    """Numbers as a contiguous array of a dtype; those that are too large become infinite."""
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(np.asarray(values).astype(numpy_dtype(name)))


def widened(array: Array) -> Array:
    """The same values in float64 or complex128."""
    return rounded_to(array, "complex128" if array.dtype.kind == "c" else "float64")


def parts_of(array: Array) -> list[Array]:
    """The real arrays that an array is made of, in float64."""
    wide = widened(array)
    return [wide.real, wide.imag] if wide.dtype.kind == "c" else [wide]


def from_parts(real: Any, imag: Any) -> Array:
    """A complex128 array. Unlike `real + 1j * imag`, this keeps signed zeros and infinities."""
    array = np.empty(np.broadcast(real, imag).shape, np.complex128)
    array.real, array.imag = real, imag
    return array


def differing(a: Array, b: Array) -> Array:
    """Where two arrays have different bits, a NaN's sign and payload aside."""
    same = [
        (p.view(np.int64) == q.view(np.int64)) | (np.isnan(p) & np.isnan(q))
        for p, q in zip(parts_of(a), parts_of(b), strict=True)
    ]
    return np.asarray(~np.all(same, axis=0))


def input_text(arguments: Sequence[complex], dtype: str) -> str:
    """The shortest text that `parse_input` and rounding to `dtype` turn back into an input."""
    digits = np.float64 if limits(dtype).bits == 64 else np.float32

    def spelled(number: complex) -> str:
        real, imag = str(digits(number.real)), str(digits(number.imag))
        if dtype not in COMPLEXES:
            return real
        return f"{real}{'' if imag.startswith('-') else '+'}{imag}j"

    texts = [spelled(argument) for argument in arguments]
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def parse_input(text: str) -> tuple[complex, ...]:
    words = "".join(text.split()).strip("()").split(",")
    return tuple(complex(word) if word.endswith("j") else float(word) for word in words)
