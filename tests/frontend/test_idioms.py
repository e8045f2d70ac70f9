"""Further idioms of PyTorch and NumPy. The plain function is the oracle."""

import functools
import itertools
import math

import numpy as np
import pytest

import lanewise as lw

torch = pytest.importorskip("torch")
special = pytest.importorskip("scipy.special")


@functools.cache
def constant(value, dtype, device):
    return torch.full((), value, dtype=dtype, device=device)


def with_row_shape(x):
    shape = [*x.shape[:-1], 1]
    return torch.tensor(1.5, dtype=x.dtype).expand(*shape) * x.sum(-1, keepdim=True)


OF_TENSORS = {
    "cache": lambda x: x * constant(3, x.dtype, x.device),
    "classes": lambda x: (x < 1).type(torch.Tensor) * torch.Tensor([3]) * x.type(torch.FloatTensor),
    "numel": lambda x: x / x.shape[1:].numel() + x.new_empty(x.shape).fill_(2),
    "expand": with_row_shape,
    "selections": lambda x: x[x > 0].log().mean() + x.masked_select(x < 0).sum(),
    "max": lambda x: torch.stack([x, x * x, -x]).max(dim=0).values,
    "indices": lambda x: x * torch.min(torch.stack([x, x * x, -x]), 0)[1],
    "logsumexp": lambda x: torch.stack([x, 2 * x]).logsumexp(0),
}


@pytest.mark.parametrize("name", OF_TENSORS)
def test_tensors(name):
    x = torch.tensor([[-2.0, 0, 0.5], [1, 3, -1]], dtype=torch.float64, requires_grad=True)
    results = [f(x) for f in (lw.kernel(OF_TENSORS[name]), OF_TENSORS[name])]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in results))


def limits(x):
    info = np.finfo(np.float64)
    return x * info.epsneg, x * info.resolution * info.precision, x + info.smallest_subnormal


OF_ARRAYS = {
    "factorial": lambda x: special.factorial(x) / special.factorial(3),
    "isin": lambda x: np.isin(x, [0, 3]) & np.isin(x, (3,), invert=True),
    "iterable": lambda x: x + np.iterable(x) + 2 * np.iterable(1.0) + 4 * np.iterable((1, 2)),
    "accumulate": lambda x: tuple(itertools.accumulate([x, x, 2], np.multiply, initial=3))[1:],
    "starmap": lambda x: sum(itertools.starmap(lambda c, n: c * x**n, [(1, 2), (3, 1)])),
    "limits": limits,
    "selection": lambda x: np.sum(np.sqrt(x[x > 0])) / math.pi,
}


@pytest.mark.parametrize("name", OF_ARRAYS)
def test_arrays(name):
    x = np.array([-2.0, 0, 0.5, 3])
    ours, theirs = lw.kernel(OF_ARRAYS[name])(x), OF_ARRAYS[name](x)
    np.testing.assert_allclose(np.array(ours), np.array(theirs), 1e-14, strict=True)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (x[x > 0] * x[x < 0]).sum(), "same mask"),
        (lambda x: (x[x > 0] * x).sum(), "same mask"),
        (lambda x: x[x > 0, :], "its only index"),
        (lambda x: torch.nn.functional.pad(x, (1, 1)), "pad` cannot be used in a kernel; work"),
    ],
)
def test_refusals(function, words):
    with pytest.raises(lw.KernelError, match=words):
        lw.kernel(function)(torch.ones(2, 3))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_module_is_refused():
    scripted = torch.jit.script(torch.nn.ReLU())
    for function in (scripted, scripted.forward, lambda x: scripted(x)):
        with pytest.raises(lw.KernelError, match="that was given to"):
            lw.kernel(function)(torch.ones(2))
