"""The NVIDIA driver, opened at run time: devices, their primary contexts, and loading PTX."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

LIBRARY = "libcuda.so.1"
OLDEST_DRIVER = 11080
OLDEST_CAPABILITY = 75

# From cuda.h.
_OUT_OF_MEMORY, _NOT_INITIALIZED, _STUB_LIBRARY, _NO_DEVICE, _UNSUPPORTED_PTX = 2, 3, 34, 100, 222
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _MOST_SHARED_BYTES = 75, 76, 97
_MOST_DYNAMIC_BYTES = 8
_JIT_ERROR_LOG, _JIT_ERROR_LOG_BYTES = 5, 6
_RELAXED_CAPTURE = 2
_NON_BLOCKING = 1

_ADVICE = {
    _NOT_INITIALIZED: "CUDA does not survive a fork: start workers with the 'spawn' method",
    _STUB_LIBRARY: f"{LIBRARY} is the toolkit's stub, not a driver",
    _NO_DEVICE: "no GPU is visible; check CUDA_VISIBLE_DEVICES",
    _UNSUPPORTED_PTX: "the NVIDIA driver is too old for this kernel; update it",
}

_LOG_BYTES = 4096


class Driver:
    """An initialised driver of a version that we can use."""

    def __init__(self, path: str = LIBRARY) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise RuntimeError(
                f"lanewise needs the NVIDIA driver for GPU arrays, but cannot load it: {error}"
            ) from None
        version = c_int()
        self.call("cuDriverGetVersion", byref(version))
        if version.value < OLDEST_DRIVER:
            raise RuntimeError(
                f"the NVIDIA driver is too old: it supports CUDA {release(version.value)}, "
                f"and lanewise needs {release(OLDEST_DRIVER)} or later"
            )
        self.call("cuInit", 0)

    def status(self, name: str, *arguments: object) -> int:
        return int(getattr(self._library, name)(*arguments))

    def call(self, name: str, *arguments: object) -> None:
        if status := self.status(name, *arguments):
            raise self.error(status, name)

    def address(self, name: str) -> int:
        return ctypes.cast(getattr(self._library, name), c_void_p).value or 0

    def error(self, status: int, doing: str = "a kernel launch", detail: str = "") -> Exception:
        """A `MemoryError` if the GPU is out of memory, and otherwise a `RuntimeError`."""
        name = c_char_p()
        self.status("cuGetErrorName", status, byref(name))
        message = f"{doing} failed with {(name.value or b'an unknown error').decode()} ({status})"
        if status == _OUT_OF_MEMORY:
            return MemoryError(f"the GPU is out of memory: {message}")
        return RuntimeError(": ".join(filter(None, [message, _ADVICE.get(status), detail])))


def release(version: int) -> str:
    """A driver version as its CUDA release, as in "12.4"."""
    return f"{version // 1000}.{version % 1000 // 10}"


class Gpu:
    """One GPU and its primary context, which is the one that array libraries allocate in."""

    def __init__(self, driver: Driver, index: int) -> None:
        self.driver = driver
        count, device = c_int(), c_int()
        driver.call("cuDeviceGetCount", byref(count))
        if not 0 <= index < count.value:
            raise ValueError(f"there is no GPU {index}: the driver sees {count.value}")
        driver.call("cuDeviceGet", byref(device), index)
        major, minor = c_int(), c_int()
        driver.call("cuDeviceGetAttribute", byref(major), _CAPABILITY_MAJOR, device)
        driver.call("cuDeviceGetAttribute", byref(minor), _CAPABILITY_MINOR, device)
        self.capability = 10 * major.value + minor.value
        if self.capability < OLDEST_CAPABILITY:
            raise RuntimeError(
                f"GPU {index} has compute capability {major.value}.{minor.value}, "
                f"and lanewise needs {OLDEST_CAPABILITY / 10} or later"
            )
        shared = c_int()
        driver.call("cuDeviceGetAttribute", byref(shared), _MOST_SHARED_BYTES, device)
        self.most_shared_bytes = shared.value
        """What a block may be given."""
        self._context = c_void_p()
        driver.call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self.launcher = (
            device.value,
            self._context.value or 0,
            driver.address("cuCtxGetDevice"),
            driver.address("cuCtxSynchronize"),
            driver.address("cuCtxGetCurrent"),
            driver.address("cuCtxPushCurrent_v2"),
            driver.address("cuCtxPopCurrent_v2"),
            driver.address("cuLaunchKernel"),
        )
        """What a `GpuPlan` needs of the driver."""

    def load(self, ptx: bytes, name: str, *, is_dynamic: bool = False) -> int:
        """Compiles PTX for this GPU, and returns the handle of its kernel `name`.

        The code stays loaded for the life of the process: a CUDA graph that captured it may be
        replayed at any time, and unloading would wait for the whole GPU.
        If its shared memory `is_dynamic`, a launch may give it up to `most_shared_bytes`.
        """
        log = ctypes.create_string_buffer(_LOG_BYTES)
        options = (c_int * 2)(_JIT_ERROR_LOG, _JIT_ERROR_LOG_BYTES)
        values = (c_void_p * 2)(ctypes.addressof(log), _LOG_BYTES)
        module, function = c_void_p(), c_void_p()
        with self._current():
            arguments = byref(module), ptx, len(options), options, values
            if status := self.driver.status("cuModuleLoadDataEx", *arguments):
                raise self.driver.error(
                    status, "loading a kernel", log.value.decode(errors="replace")
                )
            self.driver.call("cuModuleGetFunction", byref(function), module, name.encode())
            if is_dynamic:
                limit = _MOST_DYNAMIC_BYTES, self.most_shared_bytes
                self.driver.call("cuFuncSetAttribute", function, *limit)
        return function.value or 0

    def upload(self, content: bytes) -> int:
        """Copies bytes to memory that is never freed, without waiting for anyone else's work."""
        call, size = self.driver.call, c_size_t(len(content))
        address, stream = c_void_p(), c_void_p()
        with self._current():
            call("cuMemAlloc_v2", byref(address), size)
            call("cuStreamCreate", byref(stream), _NON_BLOCKING)
            try:
                call("cuMemcpyHtoDAsync_v2", address, content, size, stream)
                call("cuStreamSynchronize", stream)
            finally:
                self.driver.status("cuStreamDestroy_v2", stream)
        return address.value or 0

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Makes the context current, and lets this thread use it while a graph is captured."""
        mode = c_int(_RELAXED_CAPTURE)
        self.driver.call("cuCtxPushCurrent_v2", self._context)
        self.driver.status("cuThreadExchangeStreamCaptureMode", byref(mode))
        try:
            yield
        finally:
            self.driver.status("cuThreadExchangeStreamCaptureMode", byref(mode))
            self.driver.status("cuCtxPopCurrent_v2", byref(c_void_p()))
