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
