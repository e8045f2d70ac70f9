"""Arrays that a function reads from outside. The plain function is the oracle."""

import gc
import pickle
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.paths import only_replays, warm, without_staging

X = np.arange(6.0).reshape(2, 3)


def test_changes_and_new_arrays_are_seen(library):
    state = SimpleNamespace(weight=library.array([1.0, 2, 3]), bias=library.array(0.5))

    def affine(x):
        return x * state.weight + state.bias

    kernel, x = lw.kernel(affine), library.array(X)

    def check(x):
        for _ in range(2):
            assert_same_bits(library.numpy(kernel(x)), library.numpy(affine(x)))
            assert_same_bits(library.numpy(kernel.foreach([x, -x])[1]), library.numpy(affine(-x)))
            assert float(kernel.sum(x)) == float(affine(x).sum())

    check(x)
    state.weight += 1
    warm(kernel, x)
    with only_replays():
        assert_same_bits(library.numpy(kernel(x)), library.numpy(affine(x)))
    compiled, old = kernel.cache_info().compiled, weakref.ref(state.weight)
    state.weight = state.weight * 2
    check(x)
    gc.collect()
    assert kernel.cache_info().compiled == compiled and old() is None
    state.weight = library.array(np.ones((4, 1)))
    check(x[0])
    state.weight = library.array([1.0, 2])
    check(x[:, :2])
    state.weight = 2.0
    check(x[:, :1])
    state.weight = library.array([1.0, 2])
    with pytest.raises(ValueError, match="broadcast"):
        kernel(x)


def test_a_numpy_table_serves_each_library(library):
    knots, heights = np.array([0.0, 2, 5]), np.array([9.0, 3, 0, 1], ">f8")[:3]

    def function(x):
        return np.interp(x, knots, heights) + np.asarray(knots)[int(x) % len(knots)] * knots.size

    kernel = lw.kernel(function)
    for _ in range(3):
        expected = np.vectorize(function)(X)
        assert_same_bits(library.numpy(kernel(library.array(X))), expected)
        heights += 1
    assert library.numpy(lw.grad(kernel)(library.array([1.0, 3]))).tolist() == [-3, -1]


def test_an_array_that_is_only_described_is_no_operand():
    w = np.ones((5, 7), np.float32)
    kernel = lw.kernel(lambda x: sum(x * i for i in range(w.shape[0])) + len(w))
    warm(kernel, X)
    with only_replays():
        assert_same_bits(kernel(X), X * 10 + 5)


def test_shapes_structures_outputs_and_static_owners():
    class Owner:
        def __init__(self, weight):
            self.weight = weight

    @lw.kernel(static="owner")
    def scaled(x, owner, shift=np.ones(3)):  # noqa: B008
        return {"y": x * owner.weight / owner.weight.shape[0] + shift}

    owners = Owner(np.array([3.0, 6, 9])), Owner(np.array([[2.0], [4]]))
    for owner in owners * 2:
        assert_same_bits(scaled(X, owner)["y"], scaled.__wrapped__(X, owner)["y"])
    w = np.arange(300)
    lw.kernel(lambda i: w[i])(w[::-1].copy(), out=w)
    assert w.tolist() == list(range(300))[::-1]


def test_positions_and_raising_elements():
    w, table = np.array([1.0, 2, 3]), np.arange(6) ** 2

    @lw.kernel
    def checked(x):
        if x < w:
            raise ValueError(f"below one of {len(table)}")
        return table[lw.index()] * w

    assert_same_bits(checked(X + 3), table.reshape(2, 3) * w)
    with pytest.raises(ValueError, match="below one of"):
        checked(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: lw.Random(w).random() + x,
        lambda x, w: lw.Random(1).integers(w, 90) + x,
        lambda x, w: lw.Random(1).uniform(0, w) + x,
        lambda x, w: lw.Random(1).normal(w, w) + x,
        lambda x, w: np.polyval((1, 2, 3), w) + x,
        lambda x, w: np.polyval((w, 1), 2.0) + x,
        lambda x, w: np.interp(x, (0, 9), (0, w)),
        lambda x, w: (x, w),
    ],
)
@pytest.mark.parametrize("shape", [(), (3,)])
def test_an_array_is_as_good_as_an_argument(function, shape):
    w = np.full(shape, 2)
    kernel, passed = lw.kernel(lambda x: function(x, w)), lw.kernel(function)
    for _ in range(2):
        np.testing.assert_array_equal(kernel(X), passed(X, w))
        w += 30


def test_a_pickled_kernel_takes_its_arrays():
    w = np.array([1.0, 2, 3])
    kernel = lw.kernel(lambda x: x * w)
    kernel(X)
    assert_same_bits(pickle.loads(pickle.dumps(kernel))(X), X * w)


def test_refusals():
    w = np.ones(3)

    class Fresh:
        def __getattr__(self, name):
            return np.ones(3)

    def adds(x):
        total = w
        total += x
        return total

    def assigns(x):
        w[...] = x
        return x

    fresh = Fresh()
    for function in (adds, assigns, lambda x: np.add(x, 1, out=w), lambda x: x * w + w[0]):
        with pytest.raises(lw.KernelError):
            lw.kernel(function)(X[0])
    with pytest.raises(lw.KernelError, match="must be the same object"):
        lw.kernel(lambda x: x * fresh.weight)(X)
    with pytest.raises(lw.KernelError, match="has no part in the result"):
        lw.kernel(lambda x: x.astype(np.result_type(x, np.ones_like(w))))(X[:, :1])
    assert w.tolist() == [1, 1, 1]


def test_a_modules_parameters_and_buffers(torch_library):
    torch = torch_library.module

    class Snake(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.alpha = torch.nn.Parameter(torch.tensor([0.5, 1, 2]))
            self.gain = torch.nn.Parameter(torch.tensor(3.0))
            self.register_buffer("shift", torch.tensor([[1.0], [2]]))

        def forward(self, x):
            return self.gain * torch.sin(self.alpha.to(x.dtype) * x) ** 2 / self.alpha + self.shift

    module = Snake()
    kernel = lw.kernel(module)
    kernel(torch.ones(3))
    module.to(torch_library.device, torch.float64)
    optimiser = torch.optim.SGD(module.parameters(), 0.01)
    for step in range(4):
        x = torch_library.array(X).requires_grad_(step % 2 == 1)
        inputs = [*module.parameters(), *[x] * (step % 2)]
        expected = torch.autograd.grad(module(x).sum(), inputs)
        for total in (kernel(x).sum(), kernel.sum(x), kernel.foreach([x])[0].sum()):
            torch.testing.assert_close(total, module(x).sum())
            torch.testing.assert_close(torch.autograd.grad(total, inputs), expected)
        kernel.mean(x).backward()
        optimiser.step()
    from torch.utils.checkpoint import checkpoint

    total = checkpoint(kernel, x, use_reentrant=False).sum()
    expected = torch.autograd.grad(module(x).sum(), inputs)
    torch.testing.assert_close(torch.autograd.grad(total, inputs), expected)
    detached = lw.kernel(lambda x: x * module.alpha.data + module.alpha)(x).sum()
    assert torch.autograd.grad(detached, module.alpha)[0].tolist() == [2, 2, 2]
    torch.testing.assert_close(torch.vmap(kernel)(x[None])[0], module(x))
    with pytest.raises(RuntimeError, match="cannot be differentiated"):
        kernel(x.detach(), out=torch.empty_like(x))
    with pytest.raises(TypeError, match="a captured array is a table of"):
        lw.kernel(lambda x: x * module.alpha[x.long() % 3])(x).sum().backward()
    ruled = lw.kernel(lambda x: x * module.alpha)
    ruled.partials(lambda y, x: (module.alpha,))
    with pytest.raises(lw.KernelError, match="which its `partials` do not give"):
        ruled(x).sum().backward()
    old, expected = module.alpha, torch.autograd.grad(module(x).sum(), module.alpha)
    y, module.alpha = kernel(x), torch.nn.Parameter(module.alpha + 1)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), old), expected)


def test_functional_calls(torch_library):
    torch = torch_library.module

    class Affine(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = self.bias = torch.nn.Parameter(torch_library.array([1.0, 2, 3]))
            self.inner = torch.nn.Softplus()

        def plain(self, x):
            return self.inner(x * self.weight) * self.bias / self.weight.shape[0]

        fused = lw.kernel(plain)

        def forward(self, x, name):
            return getattr(self, name)(x)

    module, x = Affine(), torch_library.array(X)

    def loss(weight, bias, name):
        state = {"weight": weight, "bias": bias}
        return torch.func.functional_call(module, state, (x, name), tie_weights=False).sum()

    for step in range(3):
        given = [torch_library.array(row + step).requires_grad_() for row in X]
        for find in (
            lambda name: torch.autograd.grad(loss(*given, name), given),  # noqa: B023
            lambda name: torch.func.grad(loss, (0, 1))(*given, name),  # noqa: B023
            lambda name: torch.vmap(torch.func.grad(loss), (0, 0, None))(x, x + 1, name),
        ):
            torch.testing.assert_close(find("fused"), find("plain"))


def test_a_module_is_watched_from_the_fast_path(torch_library):
    torch = torch_library.module

    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch_library.array([1.0, 2, 3]))
            self.inner = torch.nn.ReLU()

        def forward(self, x):
            return self.inner(x - 2) * self.weight

    def unregister():
        del module.weight
        module.weight = x[1]

    module, x = Scale(), torch_library.array(X)
    kernel = lw.kernel(module)
    for change in (
        lambda: setattr(module, "weight", torch.nn.Parameter(x[:, :1])),
        lambda: setattr(module, "inner", torch.nn.Hardtanh()),
        lambda: module.inner.register_forward_hook(lambda module, args, y: y + 1),
        lambda: module.register_forward_pre_hook(lambda module, args: 2 * args[0]),
        lambda: setattr(module, "forward", lambda x: x - module.weight),
        unregister,
        lambda: setattr(module, "weight", torch.nn.Parameter(-x)),
        lambda: torch.nn.utils.parametrize.register_parametrization(
            module, "weight", torch.nn.ReLU()
        ),
    ):
        warm(warm, kernel, x)
        with without_staging():
            torch.testing.assert_close(kernel(x), module(x))
        change()
        torch.testing.assert_close(kernel(x), module(x))


def test_staged_calls_stay_on_the_fast_path(library):
    state = SimpleNamespace(weight=library.array([1.0, 2, 3]))

    def function(x, *, halve=False):
        y = x * state.weight / state.weight.shape[-1] + x.shape[0]
        return {"y": y / 2 if halve else y, "rest": (None, -y)}

    kernel = lw.kernel(function)
    calls = [(library.array(x), halve) for x in (X, X[:1]) for halve in (False, True)]

    def check():
        for x, halve in calls:
            found, expected = kernel(x, halve=halve), function(x, halve=halve)
            np.testing.assert_allclose(library.numpy(found["y"]), library.numpy(expected["y"]))
            assert float(kernel.sum(x, halve=halve)["rest"][1]) == pytest.approx(
                float(expected["rest"][1].sum())
            )

    for weight in ([4.0, 5, 6], [7.0], [[1.0], [2]]):
        state.weight = library.array(weight)
        warm(warm, check)
        state.weight = state.weight + 1
        with without_staging():
            check()


def test_an_array_that_is_reached_in_two_ways():
    first = np.array([1.0, 2, 3])
    state = SimpleNamespace(a=first, b=first, both=(first,))

    def function(x, *, c=first):
        return x * state.a + state.b * 10 + state.both[0] * 100

    kernel = lw.kernel(lambda x: function(x))
    for name, new in (("a", first + 1), ("b", first + 2), ("both", (-first,)), ("a", first)):
        warm(warm, kernel, X)
        setattr(state, name, new)
        assert_same_bits(kernel(X), function(X))


def test_jax():
    jax = pytest.importorskip("jax")
    x, table, state = jax.numpy.asarray(X), np.array([2.0, 3]), SimpleNamespace()
    kernel = lw.kernel(lambda x: x * state.weight * table[1])

    def loss(weight):
        state.weight = weight
        return kernel.sum(x)

    for run in (jax.grad(loss), jax.jit(jax.grad(loss)), jax.grad(loss)):
        assert run(x[0]).tolist() == (3 * X.sum(0)).tolist()
    large = np.array([1, 2**40])
    with jax.enable_x64(False), pytest.raises(OverflowError, match="do not fit in int32"):
        lw.kernel(lambda i: large[i])(jax.numpy.arange(2))


@pytest.mark.parametrize(("module", "wrap"), [("pandas", "DataFrame"), ("dask.array", "asarray")])
def test_containers(module, wrap):
    w, table = np.array([1.0, 2, 3]), np.arange(9.0)
    found = lw.kernel(lambda x: w * table[int(x)])(getattr(pytest.importorskip(module), wrap)(X))
    assert_same_bits(np.asarray(found), X * w)
