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


SCHEDULE, GAINS = torch.linspace(0.1, 0.9, 4), torch.tensor([2.0, 3]).double()
OF_TENSORS = {
    "cache": lambda x: x * constant(3, x.dtype, x.device),
    "classes": lambda x: (x < 1).type(torch.Tensor) * torch.Tensor([3]) * x.type(torch.FloatTensor),
    "numel": lambda x: x / x.shape[1:].numel() + x.new_empty(x.shape).fill_(2),
    "expand": with_row_shape,
    "selections": lambda x: x[x > 0].log().mean() + x.masked_select(x < 0).sum(),
    "max": lambda x: torch.stack([x, x * x, -x]).max(dim=0).values,
    "indices": lambda x: x * torch.min(torch.stack([x, x * x, -x]), 0)[1],
    "row": lambda x: x.sub(x.new_tensor([1, 2, 4])) * torch.tensor([0.5, 3]).view(2, 1),
    "weighted": lambda x: (x * torch.tensor([[0.25, 0.5, 2]])).sum(-1),
    "last": lambda x: (
        torch.stack([x, 2 * x], -1).logsumexp(-1) + torch.stack([x, -x], -1).max(-1)[0]
    ),
    "einsum": lambda x: torch.einsum("...i, ...i -> ...", x, torch.einsum("bi,b->bi", x, GAINS)),
    "boundaries": lambda x: x * torch.bucketize(x, torch.tensor([-1.5, 0.25, 2])),
    "arange": lambda x: x * torch.arange(x.shape[1]) + torch.arange(len(x), dtype=x.dtype)[:, None],
    "table": lambda x: x * SCHEDULE.to(x.device).half().type_as(x)[x.abs().long()],
    "dot": lambda x: torch.dot(x.flatten(), x.exp().flatten()) + torch.dist(x, 2 * x, 1),
    "pool": lambda x: x * torch.nn.functional.adaptive_avg_pool1d(x, 1),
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


def by_positions(x):
    y, (negative,), large = np.zeros(len(x)), np.nonzero(x < 0), np.where(x > 1)[0]
    y[negative], y[large], y[np.flatnonzero(x == 0)] = x[negative] ** 2, -x[large], 7
    return y


@np.vectorize
def series(t):
    terms = FACTORS * (t + 3) ** POWERS
    return np.sum(terms * np.exp(FACTORS)) + FACTORS.sum() + np.dot(FACTORS, terms) * POWERS[1]


# These are as long as the argument, so that broadcasting them would go unnoticed.
FACTORS, POWERS = np.array([0.5, -1, 2, 3]), np.array([0, 1, -2, 3])
OF_ARRAYS = {
    "positions": by_positions,
    "series": series,
    "einsum": lambda x: np.einsum("i,i->", x, x) * np.stack([x, x * x], axis=-1).mean(axis=-1),
    "dot": lambda x: np.dot(x, 2.0) / np.inner(x, x) + np.arange(len(x)),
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
        (lambda x: x[np.where(x > 0)[0]], "has one axis"),
        (lambda x: x * np.any(np.where(x > 0)), "test the mask"),
        (lambda x: torch.einsum("ij,kj->ik", x, x), "no matrix product"),
        (lambda x: torch.einsum("ij->ji", x), "no matrix product"),
        (lambda x: torch.stack([x, x], -1), "after the call"),
        (lambda x: torch.stack([x, x], -1).sum(0), "after the call"),
        (lambda x: x.detach() if torch.is_tensor(x) and x.grad_fn else x, "no `grad_fn`"),
        (lambda x: torch.dot(x, x), "no matrix product"),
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


def test_a_row_must_fit():
    with pytest.raises(ValueError, match="does not broadcast"):
        lw.kernel(lambda x: x * torch.tensor([1.0, 2]))(torch.ones(2, 3))


def test_control_flow_of_jax():
    jax = pytest.importorskip("jax")

    def function(x):
        y = jax.lax.fori_loop(1, 4, lambda i, y: y * x + i, x)
        return jax.lax.cond(x.sum() > 0, lambda z: z + 1, lambda z: -z, y)

    with pytest.raises(lw.KernelError, match="custom derivative"):
        lw.kernel(jax.custom_jvp(lambda x: x))(jax.numpy.ones(2))
    for x in map(jax.numpy.array, ([1.0, 2], [-1.0, -2])):
        assert lw.kernel(function)(x).tolist() == function(x).tolist()
