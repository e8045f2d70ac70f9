"""Runs the same function in its own library and as a kernel."""

import numpy as np
import pytest

import lanewise as lw


def assert_like_torch(function, *columns, dtype="float64", rtol=1e-13, gradients=True):
    """The values, their dtype and the gradients of a function of tensors are PyTorch's own."""
    torch = pytest.importorskip("torch")
    inputs = [torch.tensor(np.array(x, dtype), requires_grad=gradients) for x in columns]
    actual, expected = lw.kernel(function)(*inputs), function(*inputs)
    pairs = [(actual, expected)]
    if gradients:
        found = (torch.autograd.grad(y, inputs, torch.ones_like(y)) for y in (actual, expected))
        pairs += zip(*found, strict=True)
    for ours, theirs in pairs:
        torch.testing.assert_close(ours, theirs, rtol=rtol, atol=rtol / 10, equal_nan=True)


def assert_like_python(library, function, *columns):
    """A scalar function gives each element the bits that it gives Python's numbers."""
    rows = zip(*(x.tolist() for x in columns), strict=True)
    expected = [function(*row) for row in rows]
    actual = lw.kernel(function)(*map(library.array, columns))
    if isinstance(actual, tuple):
        actual = list(zip(*(library.numpy(x).tolist() for x in actual), strict=True))
    else:
        actual = library.numpy(actual).tolist()
    wrong = [
        (i, a, b)
        for i, (a, b) in enumerate(zip(actual, expected, strict=True))
        if repr(a) != repr(b)
    ]
    assert not wrong, [([x[i] for x in columns], a, b) for i, a, b in wrong[:5]]


def every_pair(values, others=None):
    return [x.ravel() for x in np.meshgrid(values, values if others is None else others)]
