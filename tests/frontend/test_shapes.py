"""In a kernel an array has the shape that it has in the plain function, or is refused."""

import numpy as np
import pytest

import lanewise as lw

torch = pytest.importorskip("torch")
F = torch.nn.functional

RANDOM = np.random.default_rng(0)
# With equal lengths, only the front end can tell one axis from another.
X, Y = RANDOM.normal(size=(2, 3, 3, 3))


def assert_same(function, *args):
    np.testing.assert_allclose(lw.kernel(function)(*args), function(*args), 1e-12, strict=True)


def assert_same_in_torch(function, *arrays):
    args = [torch.tensor(x, requires_grad=True) for x in arrays]
    leaves = [*args, *getattr(function, "parameters", tuple)()]
    ours, theirs = lw.kernel(function)(*args), function(*args)
    torch.testing.assert_close(ours, theirs)
    weights = torch.tensor(RANDOM.normal(size=theirs.shape))
    torch.testing.assert_close(*(torch.autograd.grad(y, leaves, weights) for y in (ours, theirs)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum() * np.array([2.0]),
        lambda x: np.where(x.sum() > 0, np.zeros((1, 1)), x.sum()),
        lambda x: np.atleast_1d(x.sum()),
        lambda x: np.atleast_1d(2.0) * x.sum(),
        lambda x: np.array(x.sum(), ndmin=1),
        lambda x: x * len(np.atleast_1d(2.0)),
        lambda x: x.sum((1, 2)) + np.zeros(x.shape[0]),
    ],
)
def test_an_axis_of_length_one_is_kept(function):
    assert_same(function, X)


def test_a_tensor_of_one_entry_broadcasts():
    assert_same_in_torch(lambda x: x.sum() * torch.tensor([2.0]).to(x.dtype).sqrt(), X)
    assert_same_in_torch(lambda x: x.where(x > 0, x.new_zeros(1)).clamp(max=torch.ones(1)), X)


def widens(x, w, n):
    total = x.sum(-1, keepdims=True)
    for _ in range(n):
        total = total + x
    return total


def narrows(x, w, n):
    total = x.sum(-1, keepdims=True)
    for _ in range(n):
        x = total * 2
    return x


def sums_what_widens(x, w, n):
    for _ in range(n):
        w = w + x
    return w.sum()


def measures_what_widens(x, w, n):
    for _ in range(n):
        w = w + x
    return x * w.size


def measures_a_branch(x, w, n):
    return x * (w + x if n else w).size


@pytest.mark.parametrize(
    "function", [widens, narrows, sums_what_widens, measures_what_widens, measures_a_branch]
)
def test_a_shape_that_depends_on_a_number_is_refused(function):
    with pytest.raises(lw.KernelError, match=r"loop changes this array's shape|different shapes"):
        lw.kernel(function)(X, X[0, 0], 0)


def keeps_two_shapes(x, n):
    total = x.sum(-1, keepdims=True)
    for _ in range(n):
        x, total = x / 2 + total, total * 0.9
    return total + x.mean(-1, keepdims=True), total


@pytest.mark.parametrize("n", [0, 3])
def test_each_variable_of_a_loop_has_its_own_shape(n):
    for ours, theirs in zip(lw.kernel(keeps_two_shapes)(X, n), keeps_two_shapes(X, n), strict=True):
        np.testing.assert_allclose(ours, theirs, strict=True)
    assert_same(lambda x, n: widens(x, None, n) * x, X, n)


def flattens_a_copy(x, y):
    row = x.sum((1, 2))
    copy = row.flatten()
    copy += 1
    return row * copy


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.mean((x.ravel() - np.reshape(y, -1)) ** 2),
        lambda x, y: (x * y).reshape(len(x), x.shape[1] * x.shape[2]).argmax(1),
        lambda x, y: (x * y).T.argmax(),
        lambda x, y: np.exp(x.ravel()).reshape(x.shape) * y,
        lambda x, y: np.moveaxis(x * y, 0, -1).sum(-1, keepdims=True)[..., 0],
        lambda x, y: (x * y)[None, ..., None].squeeze(0),
        lambda x, y: (x * y).squeeze(),
        lambda x, y: np.ravel(np.swapaxes(np.transpose(x * y, (1, 2, 0)), 0, 1)).argmax(),
        flattens_a_copy,
    ],
)
def test_numpys_views(function):
    assert_same(function, X, Y)
    assert_same(function, X[:1], Y[:1])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x.view(-1) * y.flatten()).sum(),
        lambda x, y: (x * y).flatten(1).softmax(1).view_as(x),
        lambda x, y: torch.flatten(torch.movedim(torch.permute(x * y, (1, 2, 0)), 1, 0), 1).amax(1),
        lambda x, y: torch.t(torch.transpose(x * y, dim0=0, dim1=2).sum(1)),
        lambda x, y: x.mean((1, 2)).view(x.size(0), 1, 1).expand(-1, *x.shape[1:]) * y,
        lambda x, y: (x * y).sum(torch.arange(1, x.dim()).tolist()) + x.new_ones(len(x), 1)[:, 0],
    ],
)
def test_pytorchs_views(function):
    assert_same_in_torch(function, X, Y)


class ChannelNorm(torch.nn.LayerNorm):
    def forward(self, x):
        y = F.layer_norm(x.permute(0, 2, 1), self.normalized_shape, self.weight, self.bias)
        return y.transpose(1, 2) * self.weight.to(x.dtype).view(1, -1, 1)


@pytest.mark.parametrize("length", [3, 2])
def test_a_norm_between_two_transposes(length):
    norm = ChannelNorm(3, dtype=torch.float64)
    torch.nn.init.normal_(norm.weight)
    assert_same_in_torch(norm, X[..., :length])


def is_symmetric(x):
    assert (x == x.T).all()
    return x


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x: x.T, "moves no element"),
        (lambda x: x.ravel(), "moves no element"),
        (lambda x: (x * x.T).sum(), "moves no element"),
        (lambda x: (x[..., None] * x).sum(), "moves no element"),
        (is_symmetric, "moves no element"),
        (lambda x: x.reshape(-1, 9).sum(1), "other lengths"),
        (lambda x: x.ravel("F").argmax(), "C order"),
        (lambda x: x.sum(1)[0], "cannot index a total"),
    ],
)
def test_views_that_would_move_elements_are_refused(function, text):
    with pytest.raises(lw.KernelError, match=text):
        lw.kernel(function)(X)
