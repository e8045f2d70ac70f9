"""Trials of random kernels with reductions, against the same PyTorch code on whole arrays."""

import math
import random

import numpy as np
import torch

import lanewise as lw
from tests.support.libraries import LIBRARIES, assert_same_bits, has_gpu
from tests.support.saved import run_decomposed, run_saved
from tools.fuzz.operands import SPECIAL, irregular
from tools.fuzz.programs import define

LENGTHS = (1, 2, 3, 7, 16, 33, 128, 250, 768, 1000, 1024, 4097, 8200, 9001)
LONG = (40_003, 2**17, 1_000_003)
MOST_ELEMENTS = 2**21

_UNARY = (
    "{}.sin()",
    "{}.tanh()",
    "(-{}.abs()).exp()",
    "(1 + {}.square()).rsqrt()",
    "({} * a)",
    "{}.cos().pow(3.0)",
    "torch.where(y > 1, -1e4, -{}.abs()).exp()",
)
_BINARY = (
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (2 + {}.cos()))",
    "torch.where(y > 0, {}, {})",
)
# Each keeps its result near 1, so that one tolerance does for any length.
_REDUCTIONS = (
    "{}.mean(D, keepdim=True)",
    "({}.sum(D, keepdim=True) / N)",
    "{}.amax(D, keepdim=True)",
    "{}.amin(D, keepdim=True)",
    "{}.var(D, keepdim=True, correction=0)",
    "{}.logsumexp(D, keepdim=True)",
    "({}.mean(D, keepdim=True) * (x > 0.5).any(D, keepdim=True))",
)
_ALONG_ONE_AXIS = (
    "(1 + {} / N).prod(D, keepdim=True)",
    "{}.max(D, keepdim=True).values",
    "({}.mean(D).unsqueeze(D) + x.argmin(D, keepdim=True).to(x.dtype) / N)",
    "{}.softmax(D)",
    "({}.gather(D, (x > 0).sum(D, True) % N) + (x * (x > 0).any(D, True)).mean(D, True))",
)


def _source(choices: random.Random, has_one_axis: bool) -> str:
    names, lines = ["x", "y", "w"], []

    def expression(depth: int) -> str:
        if not depth:
            return choices.choice(names[-2:] if choices.random() < 0.5 else names)
        form = choices.choice(choices.choice((_UNARY, _BINARY, _BINARY)))
        return form.format(*(expression(choices.randrange(depth)) for _ in range(2)))

    for i in range(choices.randint(1, 3)):
        reduction = choices.choice(_REDUCTIONS + _ALONG_ONE_AXIS * has_one_axis)
        lines.append(f"r{i} = {reduction.format(f'(x + {expression(2)})')}")
        names.append(f"r{i}")
        lines.append(f"e{i} = r{i} * {expression(2)}")
        names.append(f"e{i}")
        if choices.random() < 0.25:
            lines.append(f"d = e{i} + x - (e{i} + x).mean(D, keepdim=True)")
            lines.append(f"e{i} = d * (1 + (d * d).mean(D, keepdim=True)).rsqrt() * w")
    results = choices.sample(names[3:-1], choices.randint(0, min(2, len(names) - 4))) + names[-1:]
    lines.append(f"return {', '.join(results)},")
    return "def kernel(x, y, w, a):\n" + "".join(f"    {line}\n" for line in lines)


def _shape(choices: random.Random) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A shape, and its reduced axes."""
    rank = choices.choice((1, 2, 2, 2, 3, 4))
    axes = sorted(choices.sample(range(rank), choices.choice((1, 1, 1, min(rank, 2)))))
    axes = [rank - 1] if choices.random() < 0.4 else axes
    while True:
        shape = [choices.choice(LENGTHS[:10]) for _ in range(rank)]
        shape[axes[-1]] = choices.choice(LONG if choices.random() < 0.1 else LENGTHS)
        if math.prod(shape) <= (MOST_ELEMENTS if max(shape) in LONG else 100_000):
            return tuple(shape), tuple(axes)


def _derivatives(function, arrays, order: int) -> list[list[torch.Tensor]]:
    """The results, and then the gradients of each order for fixed cotangents."""
    leaves = [x.detach().requires_grad_() for x in arrays]
    found = [list(function(*leaves, 0.75))]
    for level in range(order):
        outputs = [x for x in found[-1] if x.requires_grad]
        weights = [(torch.arange(x.numel()) % 5 - 1.5).reshape(x.shape).to(x) for x in outputs]
        options = {"create_graph": level + 1 < order, "materialize_grads": True}
        found.append(list(torch.autograd.grad(outputs, leaves, weights, **options)))
    return [[x.detach().cpu() for x in level] for level in found]


def _same_bits(found, expected) -> None:
    for a, b in zip(found, expected, strict=True):
        assert_same_bits(a.double().numpy(), b.double().numpy())


def rows(seed: int) -> None:
    """Values and gradients in float64, then bits across devices, layouts, threads and batches."""
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    shape, axes = _shape(choices)
    scope = {
        "torch": torch,
        "D": axes if axes[1:] else axes[0],
        "N": math.prod(shape[i] for i in axes),
    }
    source = _source(choices, not axes[1:])
    row = tuple(1 if i in axes else n for i, n in enumerate(shape))
    column = tuple(n if i in axes else 1 for i, n in enumerate(shape))[axes[0] :]
    some = tuple(choices.choice((1, n)) for n in shape)
    shapes = (
        shape,
        choices.choice((shape, shape, row, some)),
        choices.choice((column, column, ())),
    )
    dtype, order = choices.choice((torch.float32, torch.bfloat16)), choices.choice((1, 1, 1, 2))
    plain = define(source, f"<rows {seed}>", scope)
    kernel, host = lw.kernel(plain), LIBRARIES["torch"]
    try:
        dense = [torch.tensor(rng.normal(size=each)) for each in shapes]
        for found, expected in zip(
            *[_derivatives(f, dense, order) for f in (kernel, plain)], strict=True
        ):
            for a, b in zip(found, expected, strict=True):
                torch.testing.assert_close(a, b, rtol=1e-7, atol=1e-7 * (1 + float(b.abs().max())))

        with torch.no_grad():
            _same_bits(run_saved(kernel, *dense, 0.75), kernel(*dense, 0.75))
            torch.testing.assert_close(run_decomposed(kernel, *dense, 0.75), plain(*dense, 0.75))

        dense = [x.to(dtype) for x in dense]
        for x in dense if choices.random() < 0.3 else ():
            x.view(-1)[rng.integers(x.numel())] = rng.choice(SPECIAL)
        views = [irregular(rng, each, (1, 1, 1, 2)) for each in shapes]

        def laid_out(device: str) -> list[torch.Tensor]:
            flats = (torch.zeros(view.size, dtype=dtype, device=device) for view in views)
            return [
                v.of(host, flat).copy_(x) for v, flat, x in zip(views, flats, dense, strict=True)
            ]

        arrays = dense if choices.random() < 0.5 else laid_out("cpu")
        results, gradients = _derivatives(kernel, arrays, 1)
        threads = lw.get_num_threads()
        lw.set_num_threads(threads % 3 + 1)
        try:
            _same_bits(sum(_derivatives(kernel, arrays, 1), []), results + gradients)  # noqa: RUF017
        finally:
            lw.set_num_threads(threads)
        if has_gpu():
            moved = [x.cuda() for x in dense] if arrays is dense else laid_out("cuda")
            _same_bits(sum(_derivatives(kernel, moved, 1), []), results + gradients)  # noqa: RUF017
        if not axes[1:]:
            _same_bits(kernel(*(laid_out("cpu") if arrays is dense else dense), 0.75), results)
            last = tuple(slice(None) if i in axes else slice(-1, None) for i in range(len(shape)))
            alone = kernel(*[x[last[len(shape) - x.dim() :]] for x in dense], 0.75)
            _same_bits(alone, [x[last] for x in results])
    except Exception as error:
        error.add_note(f"{dtype}, {shapes} along {axes}:\n{source}")
        raise
