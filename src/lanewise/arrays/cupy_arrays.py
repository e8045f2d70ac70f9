"""CuPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cupy

from lanewise.arrays.adapter import Adapter, Operand
from lanewise.arrays.numpy_arrays import from_numpy_dtype, is_c_order, to_numpy_dtype
from lanewise.ir.dtypes import DType
from lanewise.ir.promotion import CUPY, Rules
from lanewise.layout.iteration import Shape, Strides
from lanewise.versions import require

require(cupy)


class CuPyAdapter(Adapter):
    name = "CuPy"

    def rules(self) -> Rules:
        return CUPY

    def read(self, array: Any, label: str) -> Operand:
        if cupy.cuda.runtime.is_hip:
            raise TypeError(f"'{label}' is on a ROCm device; a kernel runs on CUDA GPUs")
        dtype = from_numpy_dtype(array.dtype, label)
        if not array.dtype.isnative:
            raise TypeError(f"'{label}' has dtype {array.dtype}; a GPU takes native byte order")
        memory = array.data
        return Operand(
            array, label, dtype, memory.ptr, array.shape, array.strides, memory.device_id
        )

    def pointer(self, array: Any) -> int:
        return int(array.data.ptr)

    def allocator(
        self, shape: Shape, strides: Strides, dtype: DType, device: int
    ) -> Callable[[], Any]:
        if is_c_order(shape, strides, dtype.itemsize):
            allocate = partial(cupy.ndarray, shape, to_numpy_dtype(dtype))
        else:
            order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
            stored = tuple(shape[axis] for axis in order)
            axes = tuple(order.index(axis) for axis in range(len(shape)))
            allocate = partial(_empty_transposed, stored, to_numpy_dtype(dtype), axes)
        return allocate if _device_count() == 1 else partial(_on_device, device, allocate)

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy(order="K")

    def native_access(self) -> tuple[Any, ...]:
        return ("cupy", cupy.ndarray)

    def stream_getter(self, device: int) -> Callable[[], int]:
        current = cupy.cuda.get_current_stream
        return lambda: current(device).ptr


@cache
def _device_count() -> int:
    return int(cupy.cuda.runtime.getDeviceCount())


def _empty_transposed(shape: Shape, dtype: Any, axes: tuple[int, ...]) -> Any:
    return cupy.ndarray(shape, dtype).transpose(axes)


def _on_device(device: int, allocate: Callable[[], Any]) -> Any:
    with cupy.cuda.Device(device):
        return allocate()


ADAPTER = CuPyAdapter()
