"""Kernels with reductions inside: norms, softmax, cross-entropy and scaling to float8."""

from functools import partial

import torch
from torch.nn import functional

import lanewise as lw
from benchmarks.cases import Random, as_tuple, compare, peak_memory
from benchmarks.peers import compile_afresh

LENGTHS = (128, 768, 1000, 4096, 5120, 16384, 32768)
CLASSES = (32768, 50257, 131072)
EPS = 1e-5
LARGEST_FLOAT8 = 448

# Each takes `lanewise` or `torch.nn.functional`, whose arguments are the same.
READY_MADE = {
    "RMSNorm": lambda m, x, weight: m.rms_norm(x, x.shape[-1:], weight, EPS),
    "LayerNorm": lambda m, x, weight, bias: m.layer_norm(x, x.shape[-1:], weight, bias, EPS),
    "softmax": lambda m, x: m.softmax(x, -1),
    "log-softmax": lambda m, x: m.log_softmax(x, -1),
    "cross-entropy": lambda m, x, labels: m.cross_entropy(x, labels),
}


def _in_jax(name):
    import jax
    import jax.numpy as jnp

    def rms_norm(x, weight):
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + EPS) * weight

    def cross_entropy(x, labels):
        return jnp.mean(jax.nn.logsumexp(x, -1) - jnp.take_along_axis(x, labels[:, None], -1)[:, 0])

    functions = {
        "RMSNorm": rms_norm,
        "LayerNorm": lambda x, weight, bias: jax.nn.standardize(x, epsilon=EPS) * weight + bias,
        "softmax": jax.nn.softmax,
        "log-softmax": jax.nn.log_softmax,
        "cross-entropy": cross_entropy,
    }
    return jax.jit(functions[name])


def _operands(name, length, size, dtype, device):
    torch.manual_seed(0)
    x = Random((size // length, length), dtype).make(device)
    if name == "cross-entropy":
        return x, torch.randint(length, x.shape[:1], device=device)
    count = {"RMSNorm": 1, "LayerNorm": 2}.get(name, 0)
    return x, *(Random((length,), dtype, 0.5, 2).make(device) for _ in range(count))


def _ways(ours, theirs):
    """How to make each library's function."""
    return {
        "lanewise": lambda: ours,
        "torch.compile": lambda: compile_afresh(lambda *operands: theirs(*operands)),
        "PyTorch": lambda: theirs,
    }


def _ready_made(name):
    return _ways(partial(READY_MADE[name], lw), partial(READY_MADE[name], functional))


def _calls(ways, operands):
    return {peer: lambda way=way: partial(way(), *operands) for peer, way in ways.items()}


def _on_gpu(title, ways, operands, group=""):
    results = as_tuple(ways["lanewise"]()(*operands))
    moved = sum(each.nbytes for each in (*operands, *results))
    return compare(title, _calls(ways, operands), "cuda", True, bytes=moved, group=group)


def _forward(name, length, size):
    operands = _operands(name, length, size, "bfloat16", "cuda")
    return _on_gpu(f"{name}, {length:,}", _ready_made(name), operands, name)


def _both_passes(name, length, size):
    operands = _operands(name, length, size, "bfloat16", "cuda")
    leaves = [each.requires_grad_() for each in operands if each.is_floating_point()]
    is_loss = name == "cross-entropy"
    cotangent = Random(() if is_loss else leaves[0].shape, "bfloat16", -1, 2).make("cuda")
    runs = {}

    def maker(peer, way):
        function = way()

        def run():
            y = function(*operands)
            return y, *torch.autograd.grad(y, leaves, cotangent)

        runs[peer] = run
        return run

    makers = {peer: partial(maker, peer, way) for peer, way in _ready_made(name).items()}
    moved, group = (3 if is_loss else 5) * leaves[0].nbytes, f"{name}, both passes"
    row = compare(f"{group}, {length:,}", makers, "cuda", True, bytes=moved, group=group)
    if is_loss:
        row["note"] = peak_memory(runs)
    return row


def to_float8(x):
    x = x.float()
    scale = x.abs().amax(-1, keepdim=True) / LARGEST_FLOAT8
    return (x / scale).to(torch.float8_e4m3fn), scale


def add_norm_quantise(x, residual, weight):
    total = x.float() + residual
    y = total * torch.rsqrt((total * total).mean(-1, keepdim=True) + EPS) * weight
    return total.to(x.dtype), *to_float8(y)


def norm_by_hand(x, weight):
    y = x.to(torch.float32)
    return weight * (y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + EPS)).to(x.dtype)


def masked_softmax(scores, mask):
    return torch.softmax(scores * 0.125 + mask, -1)


def _causal(scores, mask):
    return scores, mask.fill_(-torch.inf).triu(1)


def sum_of_product(a, b):
    return (a * b).sum()


def _written(title, function, *shapes, view=lambda *arrays: arrays):
    """One PyTorch function, which is our kernel too."""
    operands = view(*(Random(shape, "bfloat16").make("cuda") for shape in shapes))
    return _on_gpu(title, _ways(lw.kernel(function), function), operands)


def _summed(title, shape, axis):
    return _written(title, lambda a, b: (a * b).sum(axis), shape, shape)


def _softmax(title, shape, axis):
    ways = _ways(partial(lw.softmax, dim=axis), partial(functional.softmax, dim=axis))
    return _on_gpu(title, ways, [Random(shape, "bfloat16").make("cuda")])


def on_gpu(device, size=2**27):
    norms, wide, square = ("RMSNorm", "LayerNorm"), (size // 4096, 4096), (8192, 8192)
    return [
        *(partial(_forward, name, n, size) for name in (*norms, "softmax") for n in LENGTHS),
        *(partial(_both_passes, name, n, size) for name in norms for n in LENGTHS),
        *(partial(_both_passes, "cross-entropy", n, size) for n in CLASSES),
        partial(_written, "float8 in blocks of 128, with scales", to_float8, (size // 128, 128)),
        partial(
            _written, "residual, RMSNorm and float8, 4,096", add_norm_quantise, wide, wide, (4096,)
        ),
        partial(_written, "RMSNorm written with `pow(2)`, 4,096", norm_by_hand, wide, (4096,)),
        partial(
            _written,
            "softmax with a causal mask, 1,024",
            masked_softmax,
            (size // 2**20, 1024, 1024),
            (1024, 1024),
            view=_causal,
        ),
        partial(
            _written, "sum of `a * b.T`", sum_of_product, square, square, view=lambda a, b: (a, b.T)
        ),
        partial(_summed, "sum of `a * b`", square, None),
        partial(_summed, "sums of `a * b` along the rows", square, 1),
        partial(_summed, "sums of `a * b` down the columns", square, 0),
        partial(_summed, "sums of `a * b` for 96 channels of 56×56", (224, 96, 56, 56), (0, 2, 3)),
        partial(_softmax, "softmax down the columns of 8192×8192", square, 0),
        partial(_softmax, "softmax over the 21 channels of (64,21,256,256)", (64, 21, 256, 256), 1),
        partial(_softmax, "softmax, one row of 2^24", (2**24,), 0),
    ]


def _small(name, device):
    ways = _ready_made(name)
    del ways["torch.compile"]
    operands = _operands(name, 1024, 4096, "bfloat16", device)
    return compare(name, _calls(ways, operands), device)


def small_calls(device):
    return [partial(_small, name, device) for name in ("RMSNorm", "LayerNorm", "softmax")]


def _on_cpu(name, length, size):
    operands = _operands(name, length, size, "float32", "cpu")

    def in_jax():
        import jax

        function, arrays = _in_jax(name), [jax.numpy.asarray(each.numpy()) for each in operands]
        return lambda: jax.block_until_ready(function(*arrays))

    makers = _calls(_ready_made(name), operands) | {"jax.jit": in_jax}
    return compare(f"{name}, {length:,}", makers, "cpu", elements=operands[0].numel(), group="all")


def on_cpu(device, size=2**22):
    lengths = dict.fromkeys(READY_MADE, (128, 4096)) | {"cross-entropy": (1000, 32768)}
    return [partial(_on_cpu, name, n, size) for name in READY_MADE for n in lengths[name]]
