"""Streams, devices and alignment of arrays on a GPU."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.paths import warm

pytestmark = pytest.mark.gpu


def test_a_launch_is_ordered_with_the_librarys_work_on_a_side_stream(gpu_library):
    module = gpu_library.module
    x = gpu_library.array(np.zeros(1 << 24), "float32")
    warm(lw.mul, x, 2.0)
    if gpu_library.name == "cupy":
        module.cuda.Device().synchronize()
        context = stream = module.cuda.Stream(non_blocking=True)
    else:
        module.cuda.synchronize()
        stream = module.cuda.Stream()
        context = module.cuda.stream(stream)
    with context:
        for _ in range(100):
            x += 1
        results = [lw.mul(x, 2.0), lw.mul.__call__(x, 2.0), *lw.mul.foreach([x], 2.0)]
        x += 1
    stream.synchronize()
    assert all((gpu_library.numpy(each) == 200).all() for each in results)


def test_a_first_call_from_a_new_thread(gpu_library):
    x = gpu_library.array([1.0, 2.0])
    fresh = lw.kernel(lambda x: x * 7 - 1)
    with ThreadPoolExecutor(1) as pool:
        assert gpu_library.numpy(pool.submit(fresh, x).result()).tolist() == [6, 13]


def test_the_same_shape_at_every_alignment(gpu_library):
    values = np.arange(5000).astype(np.int8)
    x, out = gpu_library.array(values), gpu_library.array(values)
    for start in [0, 0, *range(17)]:
        result = lw.neg(x[start : start + 4096], out=out[17 - start : 4113 - start])
        assert_same_bits(gpu_library.numpy(result), -values[start : start + 4096])


def test_a_zero_dimensional_cpu_tensor_joins_cuda_tensors():
    torch = pytest.importorskip("torch")
    x = torch.arange(3, dtype=torch.int32, device="cuda")
    for scalar in (torch.tensor(0.1, dtype=torch.float64), torch.tensor(3), torch.tensor(True)):
        result = warm(lw.mul, scalar, x)
        torch.testing.assert_close(result, scalar * x, rtol=0, atol=0)


def test_any_other_cpu_tensor_does_not():
    torch = pytest.importorskip("torch")
    x = torch.ones(3, device="cuda")
    warm(lw.mul, x, x)
    with pytest.raises(TypeError, match=r"is on cpu, but .* is on cuda:0"):
        lw.mul(x, x.cpu())
    with pytest.raises(TypeError, match="'out' is on cpu"):
        lw.mul(x[0], x[0], out=torch.tensor(0.0))


PER_THREAD_STREAM = """
import cupy
import lanewise as lw

x = cupy.zeros(1 << 24, "float32")
for turn in range(1, 4):
    for _ in range(100):
        x += 1
    assert bool((lw.mul(x, 2.0) == 200 * turn).all())
print(cupy.cuda.get_current_stream().ptr)
"""


def test_cupys_per_thread_default_stream():
    pytest.importorskip("cupy")
    environment = {**os.environ, "CUPY_CUDA_PER_THREAD_DEFAULT_STREAM": "1"}
    command = [sys.executable, "-c", PER_THREAD_STREAM]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.stdout.strip() == "2", done.stderr
