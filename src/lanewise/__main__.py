"""Prints what a bug report needs."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec

from lanewise._version import __version__
from lanewise.devices.cuda_code import check_llvm
from lanewise.runtime import cache, cuda, llvm
from lanewise.runtime.threads import get_num_threads
from lanewise.versions import OLDEST, is_too_old


def _libraries() -> str:
    packages = metadata.packages_distributions()
    versions = {name: metadata.version(packages[name][0]) for name in OLDEST if name in packages}
    return ", ".join(
        f"{name} {version}" + f" (too old: {OLDEST[name]} is needed)" * is_too_old(name, version)
        for name, version in versions.items()
    )


def _fast_paths() -> str:
    """Says which fast paths are off. Only PyTorch's depend on a release or a setting."""
    if find_spec("torch") is None:
        return "all on"
    try:
        from lanewise.arrays.torch_tensors import slow_paths
    except (ImportError, OSError, RuntimeError) as error:
        return f"off for PyTorch, which cannot be used: {error}"
    return "; ".join(slow_paths()) or "all on"


def _cpu() -> str:
    machine = llvm.host()
    return f"{machine.cpu} ({machine.features.replace('+', '').replace(',', ' ')})"


def _gpus() -> str:
    driver = cuda.Driver()
    check_llvm()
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
        "fast paths": _fast_paths,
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
