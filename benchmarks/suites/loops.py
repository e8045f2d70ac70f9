"""Kernels with loops, beside the same steps in CUDA C and in Numba."""

from functools import partial

import torch

import lanewise as lw
from benchmarks import loops
from benchmarks.cases import Random, compare


def _integers(dtype, low, high):
    return lambda size: torch.randint(low, high, (size,), dtype=getattr(torch, dtype))


def _floats(dtype, low, high):
    return lambda size: Random((size,), dtype, low, high).make(torch.get_default_device())


def _plane(dtype, part=lambda z: z):
    """The points of a square image, row by row, from -2 - 1.5i to 1 + 1.5i."""

    def make(size):
        side = torch.linspace(-1.5, 1.5, round(size**0.5), dtype=torch.float64)
        return part((side - 0.5 + 1j * side[:, None]).to(dtype)).flatten().contiguous()

    return make


# Each row has its name, its kernel, and its arguments: Python numbers, or makers of arrays.
TUNED = (
    ("Collatz walk, int64", loops.collatz, _integers("int64", 1, 10**6)),
    (
        "escape time, float64",
        loops.escape_time,
        *(_plane(torch.complex128, part) for part in (torch.real, torch.imag)),
    ),
    ("Euclid's algorithm, int32", loops.euclid, *[_integers("int32", 1, 2**31 - 1)] * 2),
    ("Mandelbrot set, complex64", loops.mandelbrot, _plane(torch.complex64), 256),
    (
        "Kepler's equation, float64",
        loops.kepler,
        _floats("float64", 0, 6),
        _floats("float64", 0, 0.8),
    ),
    ("logistic map, float32", loops.logistic_map, _floats("float32", 2.5, 3.5), 200),
)
HELD_OUT = (
    ("least factor, int32", loops.least_factor, _integers("int32", 2, 10**4)),
    ("modular power, int64", loops.modular_power, *[_integers("int64", 1, 10**9)] * 2, 10**9 + 7),
    ("reversed digits, int64", loops.reversed_digits, _integers("int64", 1, 10**17)),
    ("gamma series, float32", loops.gamma_series, *[_floats("float32", 0.5, 20)] * 2),
    ("bisection with `exp`, float32", loops.bisection, _floats("float32", 0.1, 200)),
    ("Newton fractal, complex128", loops.newton_fractal, _plane(torch.complex128)),
)


def _converted(convert, arguments):
    return [convert(x) if torch.is_tensor(x) else x for x in arguments]


def _cupy(loop, arguments, *options):
    import cupy

    kernel = cupy.ElementwiseKernel(loop.parameters, loop.result, loop.code, options=options)
    return partial(kernel, *_converted(cupy.from_dlpack, arguments))


def _numba(loop, arguments):
    import numba

    return partial(numba.vectorize(loop.function), *arguments)


def measure(group, name, loop, *makers, device, size):
    torch.manual_seed(0)
    with torch.device(device):
        arguments = [make(size) if callable(make) else make for make in makers]
    if device == "cuda":
        peers = {
            "CuPy, no FMA": partial(_cupy, loop, arguments, "--fmad=false"),
            "CuPy": partial(_cupy, loop, arguments),
        }
    else:
        arguments = _converted(torch.Tensor.numpy, arguments)
        peers = {"Numba": partial(_numba, loop, arguments)}
    ours = partial(partial, lw.kernel(loop.function), *arguments)
    return compare(name, {"lanewise": ours, **peers}, device, elements=size, group=group)


def jobs(device):
    size = 2**24 if device == "cuda" else 2**16
    return [
        partial(measure, group, *row, device=device, size=size)
        for group, rows in (("tuned on", TUNED), ("held out", HELD_OUT))
        for row in rows
    ]
