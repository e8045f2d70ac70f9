"""What a call needs from an array library, and the plain description of one array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lanewise.ir.dtypes import DTYPES, UINT8, DType
from lanewise.ir.promotion import Rules, Strength
from lanewise.layout.iteration import Shape, Strides, dense_strides

CPU = -1  # any other device is the index of a GPU


class Operand:
    """An array as a launch sees it. Strides are in bytes, and `label` is its name in errors."""

    __slots__ = (
        *("array", "device", "dtype", "itemsize", "label"),
        *("pointer", "shape", "strength", "strides", "swapped"),
    )

    def __init__(
        self,
        array: Any,
        label: str,
        dtype: DType,
        pointer: int,
        shape: Shape,
        strides: Strides,
        device: int = CPU,
        strength: Strength = Strength.STRONG,
        swapped: bool = False,
    ) -> None:
        self.array = array
        self.label = label
        self.dtype = dtype
        self.itemsize = dtype.itemsize
        self.pointer = pointer
        self.shape = shape
        self.strides = strides
        self.device = device
        self.strength = strength
        self.swapped = swapped

    def relabelled(self, label: str) -> Operand:
        place = (self.pointer, self.shape, self.strides, self.device)
        return Operand(self.array, label, self.dtype, *place, self.strength, self.swapped)

    @classmethod
    def abstract(
        cls,
        dtype: DType,
        shape: Shape,
        strides: Strides | None = None,
        strength: Strength = Strength.STRONG,
    ) -> Operand:
        """An aligned array that does not exist yet, in C order unless `strides` are given."""
        if strides is None:
            strides = dense_strides(shape, range(len(shape) - 1, -1, -1), dtype.itemsize)
        return cls(None, "", dtype, 0, shape, strides, CPU, strength)


class Adapter(ABC):
    """One array library."""

    name: str

    @abstractmethod
    def rules(self) -> Rules:
        """The library's promotion rules, as they stand now."""

    @abstractmethod
    def read(self, array: Any, label: str) -> Operand:
        """Describes an input, or raises the reason why it cannot be one."""

    @abstractmethod
    def pointer(self, array: Any) -> int:
        """The address of an array's first element."""

    @abstractmethod
    def allocator(
        self, shape: Shape, strides: Strides, dtype: DType, device: int
    ) -> Callable[[], Any]:
        """A cheap function that makes such an array, not initialised. The strides are dense."""

    @abstractmethod
    def copy(self, array: Any) -> Any:
        """A copy in the same memory order."""

    @abstractmethod
    def native_access(self) -> tuple[Any, ...] | None:
        """What the C fast path reads this library's arrays with (see native/replay/arrays.h)."""

    def scratch_allocator(self, count: int, device: int) -> Callable[[], Any]:
        """A cheap function that makes an array of `count` bytes, for a plan's temporaries."""
        return self.allocator((count,), (1,), UINT8, device)

    def check_writable(self, array: Any, label: str) -> None:
        """Refuses an array given as `out` that must not be written."""
        return

    def read_output(self, array: Any, label: str) -> Operand:
        """Describes an array given as `out`."""
        return self.read(array, label)

    def stream_getter(self, device: int) -> Callable[[], int] | None:
        """A cheap function that gives the calling thread's current stream on a GPU."""
        return None

    def move_scalar(self, operand: Operand, device: int) -> Operand | None:
        """The operand on another device, if the library lets it join arrays there."""
        return None

    def check_runnable(self, operands: Sequence[Operand]) -> None:
        """Refuses operands for which the library must see the operation, not just its result."""
        return

    def mark_written(self, arrays: Sequence[Any]) -> None:
        """Tells the library that a launch has written arrays given as `out`."""
        return

    def profiled(self, name: str) -> AbstractContextManager[object]:
        """Shows a call to the library's profiler, if one is running."""
        return nullcontext()

    def presenter(
        self, inputs: Sequence[Operand], has_scalars: bool
    ) -> Callable[[Any], Any] | None:
        """A function that turns a new array into the value to return, or None if none is needed."""
        return None


def device_name(device: int) -> str:
    return "cpu" if device == CPU else f"cuda:{device}"


def type_name(kind: type) -> str:
    """A type's name, with that of the package it comes from."""
    package = (kind.__module__ or "builtins").partition(".")[0]
    return kind.__name__ if package in ("builtins", "__main__") else f"{package}.{kind.__name__}"


def unsupported_dtype(label: str, dtype: object) -> TypeError:
    names = ", ".join(each.name for each in DTYPES)
    return TypeError(f"'{label}' has dtype {dtype}; a kernel takes {names}")
