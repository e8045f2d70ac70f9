"""Kernels for the PyTorch tests, each beside the same formula in PyTorch's own operators."""

import torch

import lanewise as lw


@lw.kernel
def snake(x, alpha):
    return x + lw.sin(alpha * x) ** 2 / alpha


def eager_snake(x, alpha):
    return x + torch.sin(alpha * x) ** 2 / alpha


@lw.kernel
def polar(radius, angle, *, scale=1.0):
    return scale * radius * lw.cos(angle), scale * radius * lw.sin(angle), radius > 1


def eager_polar(radius, angle, *, scale=1.0):
    radius, angle = torch.broadcast_tensors(radius, angle)
    return scale * radius * torch.cos(angle), scale * radius * torch.sin(angle), radius > 1


def sample(device, *shape, dtype=torch.float64, low=0.5, high=1.5, requires_grad=True):
    """Uniform values from PyTorch's generator, which each test seeds."""
    parts = torch.empty(*shape, 2, dtype=torch.float64).uniform_(low, high)
    values = torch.view_as_complex(parts) if dtype.is_complex else parts[..., 0].contiguous()
    return values.to(device, dtype, copy=True).requires_grad_(requires_grad)


def with_gradients(function, *inputs):
    """A function's results, and the gradient of an uneven sum of them for each input."""
    results = function(*inputs)
    flat = torch.utils._pytree.tree_leaves(results)
    total = sum((index + 1) * x.sin().sum() for index, x in enumerate(flat) if x.requires_grad)
    leaves = torch.utils._pytree.tree_leaves(inputs)
    leaves = [x for x in leaves if isinstance(x, torch.Tensor) and x.requires_grad]
    return results, torch.autograd.grad(total, leaves, allow_unused=True)


def assert_agree(function, expected, *inputs, **tolerances):
    torch.testing.assert_close(
        with_gradients(function, *inputs), with_gradients(expected, *inputs), **tolerances
    )
