"""Elementwise launches in segments of rows, against the CPU's bits."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.codegen.gpu import kernels
from lanewise.devices.device import Counters
from lanewise.frontend.intrinsics import rare
from lanewise.kernel.job import job_for
from tests.support.gpu_launch import assert_holds, laid_out, on_each_gpu
from tests.support.libraries import assert_same_bits
from tests.support.simulated_gpu import simulated_gpu


@lw.kernel
def scaled(x, weight, total, label):
    y = lw.exp(x * weight) * (1 / total) - (lw.index(-1) == label)
    return 7 if rare(not abs(y) < np.inf) else y


def operands(shape, **layout):
    random = np.random.default_rng(shape)
    x, weight = laid_out(shape, "float16", **layout), laid_out(shape[-1:], "float16")
    x[...], weight[...] = random.normal(size=shape), random.normal(size=shape[-1])
    x[..., -1, -3] = np.nan
    rows = (*shape[:-1], 1)
    return x, weight, random.uniform(1, 2, rows).astype("f4"), random.integers(shape[-1], size=rows)


def planned(arrays, out):
    job = job_for(scaled, len(arrays))
    launch = job.launch(job.describe(arrays, out))
    return launch, (launch.program, launch.layout, [x.ctypes.data for x in (*arrays, out)])


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "layout", "in_place"),
    [((3, 4096), {}, False), ((2, 3, 5128), {"padding": 8}, False), ((5, 4360), {}, True)],
)
def test_each_warp_takes_a_segment(gpu, shape, layout, in_place, monkeypatch):
    arrays = operands(shape, **layout)
    expected = scaled(*arrays, out=np.empty(shape, np.float16))
    assert (expected == 7).any()
    out = arrays[0] if in_place else laid_out(shape, "float16")
    monkeypatch.delattr(kernels, "elementwise_kernel")
    launch, arguments = planned(arrays, out)
    plan = gpu().device.plan(*arguments, Counters())
    with gpu().memory([*arrays, out]) as pointers:
        assert plan.run(pointers, launch.slots([])) == 0
    assert_same_bits(out, expected)
    assert_holds(out, expected)


@pytest.mark.parametrize(("length", "grid"), [(4096, "segments"), (4088, "flat"), (4097, "flat")])
def test_only_long_aligned_rows_have_segments(length, grid):
    _, arguments = planned(operands((3, length)), laid_out((3, length), "float16"))
    assert simulated_gpu().device.explain(*arguments, False).startswith(f"GPU grid: {grid}")
