"""Forward and backward passes, a loss and an optimiser step, under PyTorch."""

from functools import partial, reduce

import torch
from torch import nn

import lanewise as lw
from benchmarks import formulas
from benchmarks.cases import Random, compare, peak_memory
from benchmarks.peers import compile_afresh
from benchmarks.timing import seconds_a_call
from examples.activations import swiglu
from examples.adamw import AdamW


def _passes(name, formula, inputs, device):
    tensors = [each.make(device).requires_grad_() for each in inputs]
    gradient = inputs[0].make(device)
    runs = {}

    def maker(peer, prepare):
        function = prepare()

        def run():
            y = function(*tensors)
            return y, *torch.autograd.grad(y, tensors, gradient)

        runs[peer] = run
        return run

    ways = {
        "lanewise": lambda: lw.kernel(formula(lw)),
        "torch.compile": lambda: compile_afresh(formula(torch)),
        "PyTorch": lambda: formula(torch),
    }
    is_large = gradient.numel() > 2**20
    makers = {peer: partial(maker, peer, way) for peer, way in ways.items()}
    row = compare(name, makers, device, hide_host=is_large)
    if device == "cuda" and is_large:
        row["note"] = peak_memory(runs)
    return row


def _continued_fraction(*terms):
    return reduce(lambda tail, term: term + 1 / tail, terms)


def _many_inputs(count, device):
    """The backward pass alone, with a note of how it compares with the forward one."""
    size = 2**22 if device == "cuda" else 2**16
    inputs = [Random((size,), "float32", 1, 2).make(device).requires_grad_() for _ in range(count)]
    kernel, gradient = lw.kernel(_continued_fraction), torch.ones_like(inputs[0])

    def maker(function):
        return partial(torch.autograd.grad, function(*inputs), inputs, gradient, retain_graph=True)

    makers = {"lanewise": partial(maker, kernel), "PyTorch": partial(maker, _continued_fraction)}
    row = compare(f"A continued fraction of {count} inputs, backward alone", makers, device)
    forward = seconds_a_call({"lanewise": partial(kernel, *inputs)}, device)["lanewise"]
    return row | {"note": f"{row['seconds']['lanewise'] / forward:.1f} times the forward pass"}


def _huber(size, dtype, device):
    a, b = (Random((size,), dtype).make(device) for _ in range(2))
    loss = torch.nn.functional.huber_loss
    makers = {
        "lanewise": lambda: partial(lw.huber_loss, a, b),
        "PyTorch": lambda: partial(loss, a, b),
        "torch.compile": lambda: partial(compile_afresh(lambda a, b: loss(a, b)), a, b),
    }
    return compare(f"Huber mean, forward, large, {dtype}", makers, device, bytes=2 * a.nbytes)


def gpt2_shapes(width=768):
    layer = [(width,)] * 6 + [(3 * width,), (4 * width,)]
    layer += [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    return [(50257, width), (1024, width), *layer * 12, (width,), (width,)]


def _adamw(device):
    def maker(optimiser, **options):
        torch.manual_seed(0)
        parameters = [Random(shape, "float32", -0.1, 0.1).make(device) for shape in gpt2_shapes()]
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        step = optimiser(parameters, lr=1e-3, weight_decay=1e-2, **options).step

        def run():
            step()
            return parameters[-1]

        return run

    makers = {
        "lanewise": partial(maker, AdamW),
        "PyTorch": partial(maker, torch.optim.AdamW, fused=True),
    }
    return compare("AdamW step, GPT-2's 148 tensors (PyTorch: `fused=True`)", makers, device)


class _Block(nn.Module):
    """The feed-forward layer of a transformer, with its residual connection."""

    def __init__(self, activation, width=1024, hidden=2048):
        super().__init__()
        self.activation = activation
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x):
        return x + self.down(self.activation(self.gate(x), self.up(x)))


def _block_step(tokens, device):
    x, cotangent = (Random((tokens, 1024), "bfloat16", -1, 1).make(device) for _ in range(2))

    def maker(activation, compiles):
        torch.manual_seed(0)
        model = nn.Sequential(_Block(activation), _Block(activation)).to(device, x.dtype)
        parameters = list(model.parameters())
        model = torch.compile(model, dynamic=False, fullgraph=True) if compiles else model
        return lambda: torch.autograd.grad(model(x), parameters, cotangent)

    def stock(gate, value):
        return nn.functional.silu(gate) * value

    torch.compiler.reset()
    makers = {
        "lanewise": partial(maker, swiglu, True),
        "torch.compile": partial(maker, stock, True),
        "lanewise, eager": partial(maker, swiglu, False),
        "PyTorch": partial(maker, stock, False),
    }
    return compare(f"{tokens:,} tokens", makers, device, least_tolerance=0.02, rounds=101)


def compiled_models(device):
    return [partial(_block_step, tokens, device) for tokens in (16, 8192)]


def jobs(device):
    large = (64, 256, 4096) if device == "cuda" else (4, 256, 4096)
    found = []
    for size, shape in (("large", large), ("small", (4, 16, 64))):
        x, alpha = Random(shape, "bfloat16"), Random((shape[1], 1), "bfloat16", 0.5, 2)
        found += [
            partial(_passes, f"SwiGLU, {size}, bfloat16", formulas.gated_sigmoid, (x, x), device),
            partial(_passes, f"Snake, {size}, bfloat16", formulas.snake, (x, alpha), device),
        ]
    size = torch.Size(large).numel()
    found += [partial(_huber, size, dtype, device) for dtype in ("float32", "bfloat16")]
    return [*found, partial(_many_inputs, 64, device), partial(_adamw, device)]
