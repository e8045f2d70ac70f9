"""A kernel with a table, under each library that stands between a call and its launch."""

import numpy as np
import pytest

import lanewise as lw

CURVE = np.array([[1.0, 2, 4, 8, 16]], np.float32)
X = np.linspace(0, 0.99, 12, dtype=np.float32).reshape(4, 3)
SLOPE = CURVE[0, (X * 5).astype(int)]


@lw.kernel(tables="curve")
def graded(x, curve, gain):
    return gain * x * curve[0, int(x * curve.shape[1])]


def test_autograd(torch_library):
    torch = torch_library.module
    x, gain = (torch_library.array(a, "float32").requires_grad_() for a in (X, [1, 2, 3]))
    curve = torch_library.array(CURVE)
    for run in (graded, graded.sum, lambda *a: graded.foreach([a[0]], *a[1:])[0], graded):
        found = torch.autograd.grad(run(x, curve, gain).sum(), (x, gain))
        np.testing.assert_allclose(torch_library.numpy(found[0]), SLOPE * [1, 2, 3])
        np.testing.assert_allclose(torch_library.numpy(found[1]), (SLOPE * X).sum(0), 1e-6)
    rows = graded.sum(x[:, 0], curve, gain[0], axis=0)
    assert rows.shape == () and rows.item() == pytest.approx((SLOPE * X)[:, 0].sum())
    with pytest.raises(TypeError, match="'curve' is a table of `graded`, so it has no gradient"):
        graded(x, curve.requires_grad_(), gain).sum().backward()


def test_pytorchs_transforms(torch_library):
    torch = torch_library.module
    x, curve = torch_library.array(X), torch_library.array(CURVE)
    slopes = torch.vmap(torch.func.grad(lambda y: graded(y, curve, 2.0)))(x.flatten())
    _, tangent = torch.func.jvp(lambda y: graded(y, curve, 2.0), (x,), (torch.ones_like(x),))
    for found in (slopes.reshape(4, 3), tangent):
        np.testing.assert_array_equal(torch_library.numpy(found), 2 * SLOPE)
    with pytest.raises(TypeError, match="vmap cannot map it"):
        torch.vmap(lambda t: graded(x, t, 1.0))(curve[None])
    with pytest.raises(TypeError, match="has no gradient"):
        torch.func.jvp(lambda t: graded(x, t, 1.0), (curve,), (curve,))


def test_torch_compile(torch_library):
    torch = torch_library.module
    x, curve = torch_library.array(X).requires_grad_(), torch_library.array(CURVE)
    options = {"backend": "aot_eager", "fullgraph": True, "dynamic": True}
    compiled = torch.compile(lambda x, t: graded(x, t, 2.0) + 1, **options)
    for table in (curve, curve[:, ::2]):
        found = compiled(x, table)
        assert torch.equal(found, graded(x, table, 2.0) + 1)
        assert torch.equal(torch.autograd.grad(found.sum(), x)[0], lw.grad(graded)(x, table, 2.0))


def test_a_table_on_another_device_is_refused(gpu_library):
    other = CURVE if gpu_library.name == "cupy" else gpu_library.module.tensor([[1.0]])
    with pytest.raises(TypeError, match=r"one library|one device"):
        graded(gpu_library.array(X), other, 1.0)


def test_jax():
    jax = pytest.importorskip("jax")
    x, curve = jax.numpy.asarray(X), jax.numpy.asarray(CURVE)
    np.testing.assert_array_equal(jax.jit(graded)(x, curve, 2.0), 2 * X * SLOPE)
    np.testing.assert_array_equal(graded(x, curve[:, :1], 2.0), 2 * X)
    np.testing.assert_array_equal(jax.grad(graded.sum)(x, curve, 2.0), 2 * SLOPE)
    slopes = jax.vmap(jax.grad(graded), (0, None, None))(x[:, 0], curve, 1.0)
    np.testing.assert_array_equal(slopes, SLOPE[:, 0])

    def searched(x, t):
        return jax.numpy.interp(x * 20, t, t), jax.numpy.searchsorted(t, x * 20)

    found = lw.kernel(searched, tables="t")(x, curve[0])
    for ours, theirs in zip(found, searched(x, curve[0]), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-6, strict=True)
    with pytest.raises(TypeError, match="has no gradient"):
        jax.grad(graded.sum, 1)(x, curve, 2.0)
    with pytest.raises(TypeError, match="vmap cannot map it"):
        jax.vmap(graded, (None, 0, None))(x, curve[None], 1.0)


@pytest.mark.parametrize(
    ("module", "wrap"),
    [
        ("numpy.ma", lambda module, x: module.masked_array(x, False)),
        ("pandas", lambda module, x: module.DataFrame(x)),
        ("xarray", lambda module, x: module.DataArray(x)),
        ("dask.array", lambda module, x: module.from_array(x, chunks=2)),
    ],
)
def test_containers_take_plain_tables(module, wrap):
    module = pytest.importorskip(module)
    x = wrap(module, X)
    found = graded(x, CURVE, 2.0)
    assert type(found) is type(x)
    np.testing.assert_array_equal(np.asarray(found), 2 * X * SLOPE)
    means = graded.mean(x, CURVE, 1.0, axis=0)
    np.testing.assert_allclose(np.asarray(means), (X * SLOPE).mean(0), 1e-6)
    for first in (x, X):
        with pytest.raises(TypeError, match="'curve' is a table of `graded`, so it takes a plain"):
            graded(first, wrap(module, CURVE), 2.0)
