"""Prints what a bug report needs."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Callable
from importlib import metadata

from lanewise._version import __version__
from lanewise.runtime import cache, cuda, llvm
from lanewise.runtime.threads import get_num_threads

_LIBRARIES = ("numpy", "llvmlite", "ml_dtypes", "torch", "cupy", "jax", "pandas", "xarray", "dask")


def _libraries() -> str:
    packages = metadata.packages_distributions()
    return ", ".join(f"{x} {metadata.version(packages[x][0])}" for x in _LIBRARIES if x in packages)


def _cpu() -> str:
    machine = llvm.host()
    return f"{machine.cpu} ({machine.features.replace('+', '').replace(',', ' ')})"


def _gpus() -> str:
    driver = cuda.Driver()
    version, count, device = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.call("cuDriverGetVersion", ctypes.byref(version))
    driver.call("cuDeviceGetCount", ctypes.byref(count))
    name, found = ctypes.create_string_buffer(256), []
    for index in range(count.value):
        driver.call("cuDeviceGet", ctypes.byref(device), index)
        driver.call("cuDeviceGetName", name, len(name), device)
        found.append(name.value.decode())
    return f"{', '.join(found)}; the driver is for CUDA {cuda.release(version.value)}"


def main() -> None:
    facts: dict[str, Callable[[], object]] = {
        "lanewise": lambda: __version__,
        "Python": lambda: f"{platform.python_version()} on {platform.platform()}",
        "libraries": _libraries,
        "CPU": _cpu,
        "threads": get_num_threads,
        "GPUs": _gpus,
        "cache": cache.folder_path,
    }
    for label, find in facts.items():
        try:
            fact = find()
        except (RuntimeError, ValueError) as error:
            fact = f"none: {error}"
        print(f"{label:10} {fact}")


if __name__ == "__main__":
    main()
