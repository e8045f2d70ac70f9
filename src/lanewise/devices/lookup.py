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
        from lanewise.devices import tables

        if index == CPU:
            from lanewise.devices.cpu import cpu_device

            return tables.TablingDevice(cpu_device(), tables.CPU_LEAST_COST, tables.keep_on_host)
        from lanewise.devices.cuda import cuda_device

        gpu = cuda_device(index)
        return tables.TablingDevice(gpu, tables.GPU_LEAST_COST, gpu.upload)
