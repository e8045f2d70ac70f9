"""Code for NumPy or PyTorch means in a kernel what it means on the whole arrays."""

import functools
import math
import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm

torch = pytest.importorskip("torch")
F = torch.nn.functional

X = np.array([[-2.0, -0.5, 0.25], [0.75, 1.5, 3.0]])
Y = np.array([0.5, 2.0, -1.0])
NUMPY, TORCH = [], []


def case(group):
    return lambda function: group.append(function) or function


@case(NUMPY)
def conversions(x, y):
    a, b = np.broadcast_arrays(np.asarray(x, dtype=float), np.asanyarray(y))
    with np.errstate(divide="ignore"):
        c = np.array(a / b, np.float32).copy().clip(-1, 1).round(2)
    return (c * np.asarray(2.0)).astype(np.int32) + np.isscalar(x) + 2 * np.isscalar(1.0)


@case(NUMPY)
def masks(x, y):
    result = np.zeros_like(x)
    alias, high = result, x > 0.5
    result[high] = np.log(x[high]) * 2
    result[~high] += x[~high]
    result[np.where(x < -1)] = 7
    if np.any(low := x < -0.25):
        part = x[low]
        result[low] = part * part
    alias *= y
    return result


@case(NUMPY)
def arrays_of_numbers_and_of_bools(x, y):
    alias = signs = np.where(x > 0, 1.0, -1.0)
    signs *= y
    return alias * ((np.asarray(x) > 0) + (y > 0))


@case(NUMPY)
def pieces(x, y):
    chosen = np.select([x < 0, x < 1], [y, x * x], default=9)
    return chosen + np.piecewise(x, [x < 0, x < -1], [lambda v: -v, 5, np.sqrt])


@case(NUMPY)
def shapes(x, y):
    z = np.full(x.shape, 2.0) * y
    np.add(z, 1, out=z, where=x > 0)
    return z * x.shape[-1] ** -0.5 + x.ndim + 10 * y.ndim + (x * y).size + len(x) + np.ones(y.shape)


@case(NUMPY)
def accumulates_in_place(x, y, count=30):
    total = np.zeros_like(x, dtype=np.float32)
    alias = total
    for _ in range(count):
        total += np.float32(0.5) * x
    return alias


@case(NUMPY)
def asks_for_types(x, y):
    a = x * 2 if isinstance(x, np.ndarray) else x
    b = y if isinstance(y, float) or not hasattr(y, "astype") else -y
    return a + b + np.issubdtype(x.dtype, np.floating) + x.dtype.type(0.5) + x.view(np.int64) % 7


@case(NUMPY)
def vectorised(x, y):
    return _STEP(x, y) * _doubled(3) + _doubled(2.5)


_STEP = np.vectorize(lambda a, b: a if a > b else 0.0, otypes=[np.float32])


@functools.cache
def _doubled(n):
    return 2 * n


@pytest.mark.parametrize("function", NUMPY, ids=lambda function: function.__name__)
def test_numpy_code(function):
    expected, found = function(X.copy(), Y.copy()), warm(lw.kernel(function), X, Y)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, 1e-14)


@case(TORCH)
def methods(x, y):
    z = x.mul(y).tanh().add(1, alpha=2).clamp(min=1.5).pow(2).masked_fill(x < -1, 0.0)
    return (z.where(y > 0, x).max(y) + x.float().abs().sqrt().type_as(x)).to(torch.float32)


@case(TORCH)
def in_place(x, y):
    z = x * y
    alias, copy = z, z.clone()
    z.add_(1).div_(2)
    alias -= y
    F.relu(z, inplace=True)
    return alias + copy.masked_fill_(x > 1, 3.0) + torch.empty_like(x).fill_(2)


@case(TORCH)
def straight_through(x, y):
    with torch.no_grad():
        scale = (x * y).abs() + 1
    return (x + (x.round() - x).detach()) * scale + _frozen(y) + lw.detach(y) * y


@torch.no_grad()
def _frozen(y):
    return y * y


@case(TORCH)
def checks(x, y, scale=2.0):
    if torch.jit.is_scripting() or not torch.is_tensor(x) or x.device.type != "cpu":
        raise TypeError
    s = torch.as_tensor(scale, dtype=x.dtype, device=x.device) * x.new_ones(x.size())
    a = x * torch.exp(y) if isinstance(y, torch.Tensor) else x * y
    return a * s * (2 if isinstance(y, int | float) else 3) + x.dim() * x.size(-1)


# Older releases of PyTorch hold a transform's inverse by a weak reference, which a kernel refuses.
INVERSES_ARE_WEAK = hasattr(torch.distributions.transforms, "weakref")


@case(TORCH)
def distributions(x, y):
    normal = torch.distributions.Normal(y, y.abs() + 0.5)
    if INVERSES_ARE_WEAK:
        return normal.log_prob(x) + normal.cdf(x * x)
    return normal.log_prob(x) + torch.distributions.LogNormal(x, 2.0).cdf(y * y)


@case(TORCH)
def modules(x, y):
    return _NETWORK(x) * torch.nn.Softplus(beta=2)(y)


class Bent(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, slope):
        result = (x * y).exp()
        ctx.save_for_backward(x, result)
        ctx.slope = slope
        return result

    @staticmethod
    def backward(ctx, gradient):
        x, result = ctx.saved_tensors
        clipped = gradient.clone()
        clipped[x < 0] = 0
        return clipped * ctx.slope, gradient * result / 2, None


class Clipping(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: gradient.clamp(-1, 1))


@case(TORCH)
def custom_gradients(x, y):
    return Bent.apply(x, y, 3.0) * x


class Swish(torch.nn.Module):
    def __init__(self, beta):
        super().__init__()
        self.beta = beta

    def forward(self, x, inplace=False):
        return x.mul_(x.sigmoid()) if inplace else x * (self.beta * x).sigmoid()


_NETWORK = torch.nn.Sequential(Swish(1.5), torch.nn.ReLU(inplace=True), torch.nn.Identity())


def tensors():
    return [torch.tensor(array, requires_grad=True) for array in (X, Y)]


@pytest.mark.parametrize("function", TORCH, ids=lambda function: function.__name__)
def test_pytorch_code_and_its_gradients(function):
    ours, theirs = tensors(), tensors()
    found, expected = lw.kernel(function)(*ours), function(*theirs)
    torch.testing.assert_close(found, expected)
    found.sum().backward()
    expected.sum().backward()
    torch.testing.assert_close([x.grad for x in ours], [x.grad for x in theirs])


def test_a_custom_backward_is_differentiated_in_turn_or_refused():
    seconds = []
    for function in (custom_gradients, lw.kernel(custom_gradients)):
        x, y = tensors()
        (first,) = torch.autograd.grad(function(x, y).sum(), y, create_graph=True)
        seconds.append(torch.autograd.grad(first.sum(), (x, y)))
    torch.testing.assert_close(*seconds)
    with pytest.raises(lw.KernelError, match="not linear"):
        lw.kernel(lambda x: Clipping.apply(x))(x).sum().backward()


def test_every_built_in_is_a_method():
    x = np.array([0.25, 0.5])
    assert lw.kernel(lambda x: x.ndtr().xlogy(x))(x).tolist() == lw.xlogy(lw.ndtr(x), x).tolist()


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float64", "complex64"])
def test_detach_keeps_the_value_and_drops_the_gradient(dtype):
    x = torch.tensor([3, -2]).to(getattr(torch, dtype))
    assert torch.equal(lw.detach(x), x)
    assert lw.grad(lw.kernel(lambda x: x * lw.detach(x)))(Y).tolist() == Y.tolist()


def test_numbas_functions_are_inlined_with_their_declared_types():
    numba = pytest.importorskip("numba")

    def ramp(x):
        return x * 1.5 if x > 0 else 0.0

    decorators = (numba.njit, numba.njit("int64(float64)"), numba.vectorize)
    for decorate in (*decorators, numba.vectorize(["float32(float32)", "int64(float64)"])):
        wrapped = decorate(ramp)
        assert lw.kernel(wrapped)(Y).tolist() == [wrapped(y) for y in Y]


def test_a_new_size_compiles_nothing():
    kernel = lw.kernel(lambda x: x / x.shape[0])
    assert [kernel(np.ones(n))[0] for n in (2, 4, 5)] == [0.5, 0.25, 0.2]
    assert sum(kernel.cache_info()) == 1
    assert kernel.sum(np.ones(8)) == 1


def test_a_shape_is_the_callers_and_not_that_of_a_chunk_or_a_batch():
    kernel = lw.kernel(lambda x: x * x.shape[0] + x.ndim)
    assert torch.vmap(kernel)(torch.ones(2, 3)).tolist() == [[4] * 3] * 2
    chunked = pytest.importorskip("dask.array").ones(6, chunks=2)
    assert kernel(chunked).compute().tolist() == [7] * 6
    jax = pytest.importorskip("jax")
    assert jax.jit(jax.vmap(jax.grad(kernel.sum)))(jax.numpy.ones((2, 3))).tolist() == [[3] * 3] * 2
    with pytest.raises(lw.KernelError, match="only in a direct call"):
        kernel.foreach([np.ones(2)])


def test_a_numpy_scalar_is_no_array():
    kernel = lw.kernel(lambda x, s: x + isinstance(s, np.ndarray) + 2 * np.isscalar(s))
    assert [kernel(np.zeros(()), s) for s in (np.float64(1), np.ones(()), 1.0)] == [2, 1, 2]


def test_where_the_branch_for_arrays_cannot_be_compiled_the_other_is_taken():
    def magnitude(x):
        if isinstance(x, np.ndarray):
            return np.array([magnitude(y) for y in x])
        return x if x > 0 else -x

    def for_numbers(x):
        if isinstance(x, np.ndarray):
            raise TypeError
        return x / 2 if isinstance(x, float) else x // 2

    with pytest.warns(UserWarning, match="branch of `magnitude` for numbers.*cannot iterate"):
        assert lw.kernel(magnitude)(Y).tolist() == [0.5, 2, 1]
    assert lw.kernel(for_numbers)(Y).tolist() == [0.25, 1, -0.5]


def test_in_code_for_elements_an_augmented_assignment_makes_a_new_number():
    def function(x):
        y = z = np.exp(x)
        y += 1
        x += 1
        return y - z + x

    np.testing.assert_allclose(lw.kernel(function)(Y), Y + 2)


def test_a_modules_hooks_are_run_or_refused():
    module, x = Swish(2.0), torch.tensor(X)
    kernel = lw.kernel(module)
    assert list(kernel.__signature__.parameters) == ["x", "inplace"]
    for change in (
        lambda: None,
        lambda: setattr(module, "beta", 3.0),
        lambda: module.register_forward_hook(lambda _, given, result: result + given[0]),
        lambda: module.register_forward_pre_hook(lambda _, given: given[0] * 2),
    ):
        change()
        torch.testing.assert_close(warm(kernel, x), module(x))
    module.register_full_backward_hook(lambda *_: None)
    with pytest.raises(lw.KernelError, match="backward hook"):
        kernel(x)


def test_a_kernel_in_place_of_a_modules_forward():
    module, x = Swish(2.0), torch.tensor(X, requires_grad=True)
    expected = module(x)
    module.forward = lw.kernel(module.forward)
    torch.testing.assert_close(module(x), expected)
    assert module(x).grad_fn.name() == "SwishBackward"
    with pytest.raises(RuntimeError, match=r"torch\.jit\.trace; use torch\.export"):
        torch.jit.trace(module, (x,))
    module.forward = lw.kernel(module)
    with pytest.raises(
        lw.KernelError, match=r"write module\.forward = lw\.kernel\(module\.forward"
    ):
        module(x)


def chosen_then_changed(x, y):
    a, b = x * 2, x * 3
    (a if y > 0 else b).add_(1)
    return a


def assigns(x, y):
    x[x < 0] = 0
    return x


def reads_an_argument_that_it_added_to(x, y):
    residual = x
    x += torch.exp(x)
    return x + residual


def adds_to_an_argument(x, y):
    x = np.asarray(x)
    x += 1
    return x


def assigns_through_another_mask(x, y):
    z = x.copy()
    z[x > 0] = x[x > 1]
    return z


def masks_by_fewer_axes(x, y):
    z = x.copy()
    z[y > 0] = 0
    return z


def warns_for_an_element(x, y):
    if x < 0:
        warnings.warn("negative", stacklevel=1)
    return x


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (assigns, "out="),
        (adds_to_an_argument, "out="),
        (lambda x, y: x.detach().mul_(2), "out="),
        (lambda x, y: F.relu(x, inplace=True), "out="),
        (reads_an_argument_that_it_added_to, "share its memory"),
        (chosen_then_changed, "share its memory"),
        (lambda x, y: x[x > 0], "shorter"),
        (assigns_through_another_mask, "shorter"),
        (masks_by_fewer_axes, "all the axes"),
        (lambda x, y: x + np.zeros(3), "shape of its arguments"),
        (lambda x, y: x.to("cuda"), "another device"),
        (lambda x, y: x if torch.allclose(x, y) is True else y, "not with `is`"),
        (lambda x, y: x * {True: 2.0}.get(bool(x.any()), 5.0), "cannot be a key"),
        (warns_for_an_element, "cannot warn"),
        (lambda x, y, rng=np.random.default_rng(0): x + rng.normal(), "`rng.normal` cannot"),  # noqa: B008
        (lambda x, y: F.dropout2d(x), "`F.dropout2d`"),
    ],
)
def test_what_would_lose_its_meaning_is_refused(function, words):
    with pytest.raises(lw.KernelError, match=words):
        lw.kernel(function)(X, Y)


class Block(torch.nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.gain = gain
        self.activation = lw.kernel(torch.nn.Sequential(torch.nn.GELU(), Swish(2.0)))
        self.scaled = lw.kernel(lambda x: x * x.shape[-1])

    @lw.kernel
    def amplified(self, x):
        return x * self.gain

    def forward(self, x):
        return self.amplified(self.scaled(self.activation(x)))


def test_modules_methods_and_shapes_under_torch_compile():
    def step(block, x):
        return block(x)

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True)
    first, second = Block(2.0), Block(3.0)
    for block, size in ((first, 2), (first, 3), (second, 3)):
        assert block.amplified(1.0) == block.gain
        x = torch.linspace(-1, 2, size, requires_grad=True)
        y = F.gelu(x)
        found, expected = compiled(block, x), y * (2 * y).sigmoid() * size * block.gain
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(*(torch.autograd.grad(z.sum(), x) for z in (found, expected)))
    fresh = torch.compile(Block(2.0), backend="eager")
    torch.testing.assert_close(fresh(x), Block(2.0)(x))


def converting_series(x):
    if isinstance(x, np.ndarray):
        x = x.astype(float)
    term = total = x * 1.0
    for k in range(1, 5):
        term *= x / k
        total += term
    return total


def first_if_sized(x):
    return x[0] if hasattr(x, "__len__") else x


@pytest.mark.parametrize("function", [converting_series, first_if_sized])
@pytest.mark.filterwarnings("ignore:the kernel takes the branch")
def test_a_test_for_arrays_leaves_a_function_of_numbers_its_value(function):
    assert lw.kernel(function)(np.array([3.0])) == function(3.0)


def test_the_branch_for_arrays_is_taken_where_sharing_makes_no_difference():
    def function(x, n):
        y = x * 2 if isinstance(x, np.ndarray) else x
        y += 1
        for _ in range(n):
            y = y * 3
        return y

    assert lw.kernel(function)(Y, 2).tolist() == function(Y, 2).tolist()


def test_a_function_that_requires_an_array_shares_it():
    def function(x):
        assert isinstance(x, np.ndarray)
        y = z = x * 2
        y += 1
        return z

    assert lw.kernel(function)(Y).tolist() == function(Y).tolist()


@pytest.mark.filterwarnings("ignore:the kernel takes the branch")
def test_a_check_of_an_arrays_shape_does_not_stop_foreach_or_grad():
    @lw.kernel
    def checked(x, low):
        if isinstance(x, np.ndarray) and x.ndim > 1:
            raise ValueError("one axis at most")
        return x * low

    for _ in range(2):
        assert checked.foreach([Y], low=2.0)[0].tolist() == (Y * 2).tolist()
    assert lw.grad(checked)(Y, 2.0).tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore:the kernel takes the branch")
def test_nor_does_it_stop_torch_compile():
    torch = pytest.importorskip("torch")

    @lw.kernel
    def checked(x):
        if isinstance(x, torch.Tensor) and x.ndim > 1:
            raise ValueError("one axis at most")
        return x * 2

    compiled = torch.compile(lambda x: checked(x) + checked.foreach([x])[0], backend="eager")
    assert compiled(torch.ones(2)).tolist() == [4, 4]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sum(x) if x > 0 else 0.0,
        lambda x: 1.0 if np.any(x > 0) and x < 2 else 0.0,
        lambda x: np.max(x) + math.exp(x),
        lambda x: np.vectorize(lambda t: t / np.mean(t))(x),
    ],
)
def test_a_reduction_that_might_be_of_one_number_is_refused(function):
    with pytest.raises(lw.KernelError):
        lw.kernel(function)(X)


def test_totals_and_inlined_kernels_may_be_branched_on():
    ramp = lw.kernel(lambda x: x if x > 0 else 0.0)

    def function(x):
        return ramp(x) / (math.sqrt(x.sum()) if np.max(x) > 1 else 2)

    for x in (X, X / 4):
        np.testing.assert_allclose(lw.kernel(function)(x), function(x))


def _must_be_small(s):
    if s > 1:
        raise ValueError("too large")
    return True


def _marks_if_all_are_positive(x, s):
    marks = [0.0]

    def mark():
        marks[0] = s
        return True

    return x * (np.all(x > 0) and mark()) + marks[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, s: x * (np.any(x > 0) and s),
        lambda x, s: x * (s or np.any(x > 0)),
        lambda x, s: x * (np.all(x > 0) if s > 5 else s),
        lambda x, s: x * bool(np.all(x > 0) or s) + (not (np.all(x > 0) and s)),
        lambda x, s: x if np.all(x > 0) and _must_be_small(s) else -x,
        lambda x, s: x * (np.all(x > 0) and (s := 7.0) > 0) + s,
        lambda x, s: -x if (np.all(x > 0) or None) is None else x,
        lambda x, s: -x if isinstance(np.all(x > 0) and s, float) else x,
        lambda x, s: -x if True in (np.all(x > 0), np.any(x > 0)) else x,
        _marks_if_all_are_positive,
    ],
)
def test_and_and_or_beside_any_and_all_give_an_operand_and_skip_the_other(function):
    assert lw.kernel(function)(X, 3.0).tolist() == function(X, 3.0).tolist()


def test_any_beside_a_number_is_still_a_check_on_each_element():
    @lw.kernel
    def root(x, tolerance):
        if np.any(x < 0) and tolerance:
            raise ValueError("negative")
        return math.sqrt(x) if x > 0 else 0.0

    assert root(np.array([-1.0, 4.0]), 0.0).tolist() == [0, 2]
    with pytest.raises(ValueError, match="negative"):
        root(np.array([-1.0, 4.0]), 0.5)
