"""Kernels that index or search a table, beside each library's own function for it."""

from functools import partial

import numpy as np
import torch

import lanewise as lw
from benchmarks.cases import compare

pick = lw.kernel(lambda i, t: t[i], tables="t")
interp = lw.kernel(lambda x, xp, fp: np.interp(x, xp, fp), tables=("xp", "fp"))
search = lw.kernel(lambda t, x: np.searchsorted(t, x), tables="t")

_CPU_SIZE = 2**18


def _cupy(index, table):
    import cupy

    kernel = cupy.ElementwiseKernel("I k, raw T t", "T y", "y = t[k]")
    return partial(kernel, cupy.from_dlpack(index), cupy.from_dlpack(table))


def _picks_on_gpu(name, index_dtype, dtype, size):
    index = torch.randint(256, (size,), dtype=index_dtype, device="cuda")
    table = torch.randperm(256, device="cuda").to(dtype)

    def eager(index, table):
        return table[index.int()]

    makers = {
        "lanewise": lambda: partial(pick, index, table),
        "PyTorch": lambda: partial(eager, index, table),
        "torch.compile": lambda: partial(torch.compile(eager, dynamic=False), index, table),
        "CuPy": partial(_cupy, index, table),
    }
    return compare(name, makers, "cuda", bytes=size * (index.itemsize + table.itemsize))


def on_gpu(device):
    return [
        partial(_picks_on_gpu, "bytes through a table of 256", torch.uint8, torch.uint8, 2**28),
        partial(_picks_on_gpu, "bytes to float32", torch.uint8, torch.float32, 2**26),
        partial(_picks_on_gpu, "int32 to float32", torch.int32, torch.float32, 2**26),
    ]


def _beside_numpy(name, ours, theirs, *arguments):
    makers = {"lanewise": partial(partial, ours), "NumPy": partial(partial, theirs)}
    makers = {peer: partial(make, *arguments) for peer, make in makers.items()}
    return compare(name, makers, "cpu", elements=_CPU_SIZE)


def on_cpu(device):
    rng = np.random.default_rng(0)
    x, knots, heights = rng.random(_CPU_SIZE), np.sort(rng.random(1000)), rng.random(1000)
    index, table = rng.integers(0, 256, _CPU_SIZE, np.uint8), rng.integers(0, 256, 256, np.uint8)
    rows = [
        ("`np.interp`, 1,000 knots, random points", interp, np.interp, x, knots, heights),
        ("`np.interp`, 1,000 knots, sorted points", interp, np.interp, np.sort(x), knots, heights),
        ("`np.searchsorted`, 1,000 entries, random points", search, np.searchsorted, knots, x),
        ("bytes through a table of 256", pick, lambda i, t: t.take(i), index, table),
    ]
    return [partial(_beside_numpy, *row) for row in rows]
