"""A GPU for machines without one.

The grid code is built for the host, with thread and block numbers as arguments, and launched by the
real C launcher through a stand-in driver, which checks the bounds and alignment of every access.
"""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.codegen.builder import (
    I32,
    PTR,
    SHARED_PTR,
    VOID,
    Function,
    Module,
    Type,
    Val,
    constant,
)
from lanewise.codegen.gpu.kernels import GpuKernel
from lanewise.codegen.gpu.thread import ENTRY, Thread
from lanewise.codegen.target import cpu_target
from lanewise.devices.cuda import CudaDevice
from lanewise.devices.cuda_code import Functions
from lanewise.runtime import llvm
from lanewise.runtime.cuda import Driver, Gpu


class HostThread(Thread):
    def __init__(self, module: Module, argument_bytes: int, threads: int, registers: int) -> None:
        self._enter(module.function(ENTRY, [PTR, I32, I32, SHARED_PTR, PTR, PTR, PTR]))

    def _enter(self, function: Function) -> None:
        self.function = function
        self.argument, self.index, self.block, *hooks = function.parameters
        self._shared, self._barrier, self._exchange, self._check = hooks
        self._shared_bytes = 0

    def shared_memory(self, size: int) -> Val:
        assert size <= 48 * 1024
        self._shared_bytes = size
        return self._shared

    def dynamic_memory(self) -> Val:
        self._shared_bytes = -1
        return self._shared

    def barrier(self) -> None:
        self.function.call(self._barrier.ref, VOID, [])

    def _exchange_words(self, words: Val, distance: int) -> Val:
        function, received = self.function, []
        for word in function.split(words, 1):
            received.append(function.call(self._exchange.ref, I32, [word, constant(I32, distance)]))
        return function.pack(received)

    def load(self, type: Type, pointer: Val, align: int) -> Val:
        return super().load(type, self._checked(pointer, type, align), align)

    def store(self, value: Val, pointer: Val, align: int) -> None:
        super().store(value, self._checked(pointer, value.type, align), align)

    def _checked(self, pointer: Val, type: Type, align: int) -> Val:
        shared_bytes = self._shared_bytes if pointer.type == SHARED_PTR else 0
        facts = [constant(I32, each) for each in (type.lanes * type.bits // 8, align, shared_bytes)]
        return self.function.call(self._check.ref, pointer.type, [pointer, *facts])


class HostFunctions(Functions):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._code: list[llvm.Loaded] = []

    def image(self, kernel: GpuKernel) -> tuple[bytes, bool]:
        machine = llvm.host()
        text = kernel.text(cpu_target(machine.triple, machine.features), HostThread)
        self._code.append(llvm.load_object(llvm.compile_object(text, machine), [ENTRY]))
        return str(self._code[-1].addresses[0]).encode(), False


@functools.cache
def _build_folder() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory(prefix="lanewise-driver-")
    source = Path(__file__).with_name("simulated_driver.c")
    compiler = shutil.which("cc") or "gcc"
    options = ["-O2", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-o", f"{folder.name}/driver.so"]
    subprocess.run([compiler, *options, source], check=True)
    return folder


def driver_path() -> str:
    return f"{_build_folder().name}/driver.so"


class SimulatedGpu:
    """Its memory is the host's."""

    def __init__(self, index: int = 0) -> None:
        self.library = ctypes.CDLL(driver_path())
        self.device = CudaDevice(HostFunctions(Gpu(Driver(driver_path()), index)))

    def variable(self, name: str, type: type = ctypes.c_int) -> ctypes.c_int:
        """One of the stand-in driver's global variables."""
        return type.in_dll(self.library, name)

    @contextmanager
    def setting(self, name: str, value: int) -> Iterator[None]:
        variable = self.variable(name)
        previous, variable.value = variable.value, value
        try:
            yield
        finally:
            variable.value = previous

    @contextmanager
    def memory(self, arrays: Sequence[np.ndarray]) -> Iterator[list[int]]:
        """The arrays' addresses. Meanwhile a kernel that touches anything else fails."""
        ranges = self.variable("ranges", ctypes.c_size_t * 2 * 4096)
        for index, array in enumerate(arrays):
            ranges[index][:] = byte_bounds(array)
        with self.setting("range_count", len(arrays)):
            yield [array.ctypes.data for array in arrays]


@functools.cache
def simulated_gpu() -> SimulatedGpu:
    return SimulatedGpu()
