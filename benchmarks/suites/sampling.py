"""Dropout, normal draws, casts to float8, and AdamW with stochastic rounding.

Libraries draw different numbers, so their results are compared by their first two moments.
"""

from functools import partial

import numpy as np
import torch

import lanewise as lw
from benchmarks.cases import Random, compare
from benchmarks.suites.training import gpt2_shapes
from benchmarks.timing import seconds_a_call
from examples.adamw_bfloat16 import AdamW


@lw.kernel
def dropout(x, seed, p=0.1):
    return 0 if lw.Random(seed).random() < p else x * (1 / (1 - p))


@lw.kernel
def walk(x, seed, steps):
    rng = lw.Random(seed)
    for _ in range(steps):
        x = x + rng.normal()
    return x / steps**0.5


def _in_distribution(name, runs, device, tolerance=0.01, **facts):
    ours, theirs = (torch.as_tensor(run()).detach().float() for run in runs.values())
    scale = theirs.std() + theirs.mean().abs()
    if max(abs(ours.mean() - theirs.mean()), abs(ours.std() - theirs.std())) > tolerance * scale:
        raise AssertionError(f"{name}: the distributions differ")
    seconds = seconds_a_call(runs, device, hide_host=device == "cuda")
    return {"case": name, "seconds": seconds, "differing": [], **facts}


def _dropout(size, dtype, device, backward=False, resident_seed=False):
    x = Random((size,), dtype, 1, 2).make(device).requires_grad_(backward)
    seed, gradient = torch.tensor(7, device=device) if resident_seed else 7, x.detach().clone()
    runs = {
        "lanewise": partial(dropout, x, seed),
        "PyTorch": partial(torch.nn.functional.dropout, x, 0.1),
    }
    if backward:
        grad = partial(torch.autograd.grad, inputs=x, grad_outputs=gradient, retain_graph=True)
        runs = {peer: lambda y=run(): grad(y)[0] for peer, run in runs.items()}  # noqa: B008
    name = f"dropout, {dtype}, {'backward' if backward else 'forward'}"
    name += ", seed on the device" * resident_seed
    return _in_distribution(name, runs, device, bytes=2 * x.nbytes, elements=size)


def _normal(dtype):
    x, generator = np.zeros(2048, dtype), np.random.default_rng(0)
    runs = {
        "lanewise": partial(walk, x, 7, 128),
        "NumPy": partial(generator.standard_normal, dtype=dtype, out=np.empty(2**18, dtype)),
    }
    return _in_distribution(f"normal draws, {dtype}", runs, "cpu", 0.08, elements=2**18)


def _cast(size, source, target, device):
    x, dtype = Random((size,), source).make(device), getattr(torch, target)
    ours, theirs = partial(lw.cast, x, dtype), partial(x.to, dtype)
    makers = {
        "lanewise": lambda: lambda: ours().view(torch.uint8),
        "PyTorch": lambda: lambda: theirs().view(torch.uint8),
    }
    facts = {"bytes": size * (x.itemsize + dtype.itemsize), "elements": size}
    return compare(f"{source} to {target}", makers, device, device == "cuda", **facts)


def _adamw():
    def stepper(optimiser, **options):
        torch.manual_seed(0)
        parameters = [Random(shape, "bfloat16", -0.1, 0.1).make("cuda") for shape in gpt2_shapes()]
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        step = optimiser(parameters, lr=1e-3, weight_decay=1e-2, **options).step
        return lambda: step() or parameters[0]

    runs = {"lanewise": stepper(AdamW), "PyTorch": stepper(torch.optim.AdamW, fused=True)}
    size = sum(torch.Size(shape).numel() for shape in gpt2_shapes())
    name = "AdamW in bfloat16, GPT-2's tensors (PyTorch: `fused=True`, rounding to nearest)"
    return _in_distribution(name, runs, "cuda", bytes=14 * size, elements=size)


_CASTS = (
    ("bfloat16", "float8_e4m3fn"),
    ("bfloat16", "float8_e5m2"),
    ("float32", "float8_e4m3fn"),
    ("float8_e4m3fn", "bfloat16"),
)


def on_gpu(device):
    ways = {}, {"backward": True}, {"resident_seed": True}
    return [
        *(partial(_dropout, 2**27, "bfloat16", device, **way) for way in ways),
        partial(_dropout, 2**27, "float32", device),
        *(partial(_cast, 2**27, *pair, device) for pair in _CASTS),
        _adamw,
    ]


def on_cpu(device):
    return [
        *(partial(_dropout, 2**18, dtype, device) for dtype in ("float32", "bfloat16")),
        *(partial(_normal, dtype) for dtype in ("float32", "float64")),
        *(partial(_cast, 2**18, *pair, device) for pair in _CASTS),
    ]
