"""Views of captured arrays. The plain function is the oracle."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm, without_staging

X = np.arange(24.0).reshape(2, 3, 4) / 4 - 2


def test_views_follow_their_array(library):
    state = SimpleNamespace(w=library.array([1.0, 2, 3]), grid=library.array(X[0].T.copy()))

    def function(x):
        channels = x.shape[1]
        return x * state.w.reshape(1, channels, 1) + state.w[None][..., None] - state.grid.T[1:2]

    kernel, x = lw.kernel(function), library.array(X)
    for _ in range(2):
        warm(warm, kernel, x)
        state.w += 1
        with without_staging():
            assert library.numpy(kernel(x)).tolist() == library.numpy(function(x)).tolist()
        state.w = state.w * 2
        assert library.numpy(kernel(x)).tolist() == library.numpy(function(x)).tolist()


def test_a_column_is_a_table():
    rows = np.array([[-2.0, 1], [0, 5], [4, 2]])
    kernel = lw.kernel(lambda x: np.interp(x, rows[:, 0], rows[:, 1]) + rows[1, 1] + len(rows))
    np.testing.assert_allclose(kernel(X), kernel.__wrapped__(X))
    with pytest.raises(ValueError, match="cannot reshape"):
        lw.kernel(lambda x: x * rows.reshape(5))(X)
    with pytest.raises(ValueError, match="'captured_array' has shape"):
        lw.kernel(lambda x: x * rows[1:])(X)


def test_unpacking_compiles_the_length_in():
    state = SimpleNamespace(c=np.array([1.0, 2, 3]))

    def function(x):
        first, *_, last = state.c
        return sum(c * x**i for i, c in enumerate(state.c)) + first / last

    kernel = lw.kernel(function)
    for c in ([1.0, 2, 3], [2.0, 3, 4], [1.0, 2, 3, 4, 5], [4.0, 2]):
        state.c = np.array(c)
        np.testing.assert_allclose(warm(warm, kernel, X), function(X))


def test_modules(torch_library):
    torch = torch_library.module

    class Mixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.c, self.w = torch.nn.Parameter(torch.rand(2)), torch.nn.Parameter(torch.rand(3))
            self.rest = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.PReLU(3))

        def plain(self, x):
            a, b = self.c
            y = (a * x + b * self.c[1]) * self.w.unsqueeze(0).unsqueeze(-1) + float(a) * math.exp(b)
            return self.rest(y)

        fused = lw.kernel(plain)

        def forward(self, x, name):
            return getattr(self, name)(x)

    module, x = Mixed().to(torch_library.device, torch.float64), torch_library.array(X)
    with pytest.raises(lw.KernelError, match="in evaluation"):
        module.fused(x)
    module.plain(x)
    module.eval()
    own = dict(module.named_parameters())
    for state in (own, {name: (2 * y).detach().requires_grad_() for name, y in own.items()}):
        results = [torch.func.functional_call(module, state, (x, y)) for y in ("fused", "plain")]
        torch.testing.assert_close(*results)
        gradients = [torch.autograd.grad(y.sum(), list(state.values())) for y in results]
        torch.testing.assert_close(*gradients)


def test_views_of_results(torch_library):
    torch = torch_library.module
    w, v = (torch_library.array(y).requires_grad_() for y in ([1.0, 2, 3], [0.5, 3, 1]))
    state = SimpleNamespace(w=w, v=v, scale=torch_library.array(1.5))

    def function(x, power):
        gain = state.scale * state.w * torch.rsqrt(state.v + 1e-5)
        shift = torch.nn.functional.softplus(state.w.clamp(min=1.5)) ** power
        return x.type_as(state.w) * gain.view(1, -1, 1) + (1 - shift)[:, None]

    kernel, x = lw.kernel(function), torch_library.array(X)
    for power in (0.5, 1.5):
        results = [f(x, power) for f in (kernel, function)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), (state.w, v)) for y in results))
        state.w = (2 * w).detach().requires_grad_()


def test_results_that_are_not_viewed():
    w, grid = np.arange(1.0, 5), np.arange(3.0)[:, None]

    def function(x, count):
        gain = 2 * w if count > 1 else np.sqrt(w)
        total = w + grid
        total += 1
        for _ in range(count):
            gain = gain * x
        return gain + total + np.interp(1.5, w_table, w_table)

    w_table = np.arange(7.0)
    for count in (1, 2):
        np.testing.assert_allclose(lw.kernel(function)(X, count), function(X, count))
    with pytest.raises(lw.KernelError, match="cannot change a captured"):
        lw.kernel(lambda x: (np.add(w, 1, out=w), x)[1])(X)


def test_a_captured_array_that_does_not_broadcast_is_explained():
    powers = np.arange(5.0)
    with pytest.raises(ValueError, match="loop over them"):
        lw.kernel(lambda x: np.sum(x**powers))(X)
    looped = lw.kernel(lambda x: sum(x**n for n in powers))
    np.testing.assert_allclose(looped(X), looped.__wrapped__(X))
