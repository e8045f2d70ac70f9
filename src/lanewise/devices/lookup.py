"""Finds a device by its index."""

from __future__ import annotations

from functools import cache

from lanewise.arrays.adapter import CPU
from lanewise.devices.device import Device
from lanewise.locks import PLANNING


@cache
def device_for(index: int) -> Device:
    """The CPU, or a GPU. Its back end is imported on first use, which keeps `import` quick."""
    with PLANNING:
        from lanewise.devices import memo

        if index == CPU:
            from lanewise.devices.cpu import cpu_device

            return memo.MemoisingDevice(cpu_device(), memo.CPU_LEAST_COST, memo.keep_on_host)
        from lanewise.devices.cuda import cuda_device

        gpu = cuda_device(index)
        return memo.MemoisingDevice(gpu, memo.GPU_LEAST_COST, gpu.upload)
