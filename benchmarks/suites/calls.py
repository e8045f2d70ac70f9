"""The cost of a call, where there is next to nothing to compute."""

import itertools
from functools import partial

import torch

import lanewise as lw
from benchmarks.cases import Random, compare
from benchmarks.timing import seconds_a_call

product = lw.kernel(lambda a, b: a * b)


def _row(device, library, multiply, convert, form):
    a, b, ours, theirs = (
        convert(Random((8 if device == "cpu" else 1024,), "float32").make(device)) for _ in range(4)
    )
    calls = {
        "two arrays": (lambda: product(a, b), lambda: multiply(a, b)),
        "a Python number, by keyword": (lambda: product(a, b=0.5), lambda: multiply(a, 0.5)),
        "`out=`": (lambda: product(a, b, out=ours), lambda: multiply(a, b, out=theirs)),
    }[form]
    makers = {"lanewise": lambda: calls[0], library: lambda: calls[1]}
    return compare(f"{library}, {form}", makers, device)


def _recording(device):
    a, b = (Random((8,), "float32").make(device).requires_grad_() for _ in range(2))
    makers = {"lanewise": lambda: lambda: product(a, b), "PyTorch": lambda: lambda: a * b}
    return compare("PyTorch, recording a gradient", makers, device)


def _unseen_shapes(device):
    values = Random((2**14,), "float32").make(device).numpy()
    shapes = itertools.product(range(2, 20), range(2, 20), range(2, 20), range(2, 4))
    fresh = iter([(values[: i * j * k].reshape(i, j, k), values[::n][:k]) for i, j, k, n in shapes])
    product(*next(fresh))
    compiled = product.cache_info()
    times = seconds_a_call({"lanewise": lambda: product(*next(fresh))}, device)
    assert product.cache_info() == compiled
    return {"case": "NumPy, a shape not seen before (up to 19×19×19)", "seconds": times}


def jobs(device):
    libraries = {"PyTorch": (torch.mul, lambda x: x)}
    if device == "cpu":
        import numpy

        libraries["NumPy"] = numpy.multiply, torch.Tensor.numpy
    else:
        import cupy

        libraries["CuPy"] = cupy.multiply, cupy.from_dlpack
    forms = ("two arrays", "a Python number, by keyword", "`out=`")
    rows = [partial(_row, device, x, *libraries[x], form) for x in libraries for form in forms]
    return (
        rows + [partial(_recording, device)] + [partial(_unseen_shapes, device)] * (device == "cpu")
    )
