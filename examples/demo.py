"""Runs a kernel with a branch in it, checks its values, and times it against plain NumPy."""

import importlib.util
import math
import timeit
from pathlib import Path

import numpy as np

import lanewise as lw


@lw.kernel
def leaky_gelu(x, leak=0.01):
    if x < -3:
        return leak * x
    return 0.5 * x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def in_numpy(x, leak=0.01):
    smooth = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return np.where(x < -3, leak * x, smooth)


def milliseconds(run, calls):
    return 1e3 * min(timeit.repeat(run, number=calls, repeat=5)) / calls


def on_gpu(x):
    """The array on a GPU, and a way to wait for that; None without a library that can do it."""
    if importlib.util.find_spec("cupy"):
        import cupy

        return cupy.asarray(x), cupy.cuda.runtime.deviceSynchronize
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return torch.from_numpy(x).cuda(), torch.cuda.synchronize
    return None


def main():
    x = np.random.default_rng(0).uniform(-6, 6, 2**22).astype(np.float32)
    y = leaky_gelu(x)
    np.testing.assert_allclose(y, in_numpy(x.astype(np.float64)), atol=1e-6)
    print(f"{x.size:,} float32 values agree with NumPy's float64 ones.")
    plain, fused = milliseconds(lambda: in_numpy(x), 1), milliseconds(lambda: leaky_gelu(x), 5)
    print(f"NumPy           {plain:8.3f} ms")
    print(f"lanewise, CPU   {fused:8.3f} ms, {plain / fused:.1f} times as fast")
    if not Path("/dev/nvidiactl").exists():
        return
    if (found := on_gpu(x)) is None:
        print("There is a GPU. Install CuPy or PyTorch to hold arrays on it, and run this again.")
        return
    there, wait = found
    np.testing.assert_array_equal(leaky_gelu(there).tolist(), y)
    fused = milliseconds(lambda: (leaky_gelu(there), wait()), 50)
    print(f"lanewise, GPU   {fused:8.3f} ms, {plain / fused:.0f} times as fast, the same bits")


if __name__ == "__main__":
    main()
