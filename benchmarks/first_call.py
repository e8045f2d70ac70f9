"""Times one first call, in a process of its own, and prints the seconds."""

import math
import sys
import time

import numpy as np

VALUES = np.linspace(-6, 6, 4096, dtype=np.float32)
_SCALE = math.sqrt(2 / math.pi)


def gelu(x):
    return 0.5 * x * (1 + math.tanh(_SCALE * (x + 0.044715 * x * x * x)))


def other(x):
    return x * math.sin(x)


def _checked(start, result):
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(result, [gelu(x) for x in VALUES.tolist()], atol=1e-5)
    return seconds


def from_import():
    start = time.perf_counter()
    import lanewise

    return _checked(start, lanewise.kernel(gelu)(VALUES))


def further(library):
    import lanewise

    x = __import__(library).asarray(VALUES)
    lanewise.kernel(other)(x)
    start = time.perf_counter()
    return _checked(start, lanewise.kernel(gelu)(x).tolist())


def further_in_cupy():
    import cupy

    x = cupy.asarray(VALUES)
    cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * sin(x)", "other")(x)
    body = f"y = 0.5f * x * (1 + tanh({_SCALE}f * (x + 0.044715f * x * x * x)))"
    start = time.perf_counter()
    return _checked(start, cupy.ElementwiseKernel("float32 x", "float32 y", body)(x).tolist())


def builtin(name, dtype, count):
    import lanewise

    args = [20] * (name == "polygamma") + [VALUES.astype(dtype)] * int(count)
    start = time.perf_counter()
    getattr(lanewise, name)(*args)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
