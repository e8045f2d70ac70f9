"""The array libraries behind one interface, so that a test is written once, in NumPy's terms."""

import ctypes
import functools
import importlib
import importlib.util
from typing import Any

import ml_dtypes
import numpy as np

DTYPE_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
FLOAT8_NAMES = ("float8_e4m3fn", "float8_e5m2")
# Each with the integer dtype as which it passes between NumPy and PyTorch.
_NOT_IN_NUMPY = {"bfloat16": "int16", **dict.fromkeys(FLOAT8_NAMES, "int8")}


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, name) if name in _NOT_IN_NUMPY else name)


@functools.cache
def has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and count.value > 0
    )


class Library:
    """NumPy, and the interface of the others."""

    name = "numpy"
    module_name = "numpy"
    on_gpu = False
    has_negative_strides = True

    def __repr__(self) -> str:
        return self.name

    @property
    def module(self) -> Any:
        return importlib.import_module(self.module_name)

    def is_available(self) -> bool:
        return importlib.util.find_spec(self.module_name) is not None

    def supports(self, dtype: str) -> bool:
        return True

    def array(self, values: Any, dtype: str | None = None) -> Any:
        """A C-ordered copy of a NumPy array, a list or a number."""
        return self._adopt(np.array(values, dtype=dtype and numpy_dtype(dtype), order="C"))

    def numpy(self, array: Any) -> np.ndarray:
        """A NumPy copy of one of this library's arrays."""
        return np.array(array)

    def view(self, array: Any, shape: tuple, strides: tuple, offset: int = 0) -> Any:
        """A view of a flat array; strides and offset count elements."""
        steps = tuple(stride * array.itemsize for stride in strides)
        return self.module.lib.stride_tricks.as_strided(array[offset:], shape, steps)

    def strides(self, array: Any) -> tuple[int, ...]:
        """The strides, in elements."""
        return tuple(stride // array.itemsize for stride in array.strides)

    def _adopt(self, values: np.ndarray) -> Any:
        return values


class Torch(Library):
    module_name = "torch"
    has_negative_strides = False

    def __init__(self, device: str) -> None:
        self.device = device
        self.on_gpu = device == "cuda"
        self.name = "torch-cuda" if self.on_gpu else "torch"

    def is_available(self) -> bool:
        return super().is_available() and (not self.on_gpu or self.module.cuda.is_available())

    def numpy(self, array: Any) -> np.ndarray:
        array = array.detach().cpu().resolve_conj().resolve_neg()
        if bits := _NOT_IN_NUMPY.get(name := str(array.dtype).removeprefix("torch.")):
            return array.view(getattr(self.module, bits)).numpy().view(numpy_dtype(name)).copy()
        return array.numpy().copy()

    def view(self, array: Any, shape: tuple, strides: tuple, offset: int = 0) -> Any:
        return array.as_strided(shape, strides, array.storage_offset() + offset)

    def strides(self, array: Any) -> tuple[int, ...]:
        return tuple(array.stride())

    def _adopt(self, values: np.ndarray) -> Any:
        if bits := _NOT_IN_NUMPY.get(name := values.dtype.name):
            tensor = self.module.from_numpy(values.view(bits)).view(getattr(self.module, name))
        else:
            tensor = self.module.from_numpy(values)
        return tensor.to(self.device, copy=True)


class CuPy(Library):
    name = "cupy"
    module_name = "cupy"
    on_gpu = True

    def supports(self, dtype: str) -> bool:
        if dtype in FLOAT8_NAMES:
            return False
        return dtype != "bfloat16" or int(self.module.__version__.split(".")[0]) >= 14

    def numpy(self, array: Any) -> np.ndarray:
        return array.get()

    def _adopt(self, values: np.ndarray) -> Any:
        return self.module.asarray(values)


LIBRARIES = {each.name: each for each in (Library(), Torch("cpu"), Torch("cuda"), CuPy())}


def assert_same_bits(actual: np.ndarray, expected: np.ndarray) -> None:
    """Equal shapes, dtypes and bits, a NaN's sign and payload aside."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() == expected.tobytes():
        return
    if actual.dtype.kind == "c":
        assert_same_bits(actual.real, expected.real)
        assert_same_bits(actual.imag, expected.imag)
    elif actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(actual, expected)
        np.testing.assert_array_equal(
            np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0)
        )
