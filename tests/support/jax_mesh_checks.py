"""Checks on four JAX devices. A process fixes its devices as it starts, so this is a script."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import NamedSharding, P
from jax.sharding import AxisType

import lanewise as lw
from tests.support import row_functions as rows

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)

X = np.arange(32, dtype=np.float32).reshape(4, 8)
Y = np.arange(8, dtype=np.float32)
equal = np.testing.assert_array_equal


@lw.kernel
def scaled(x, y, gain=2.0):
    return gain * x * y


def mesh_of(kind):
    return jax.make_mesh((2, 2), ("rows", "columns"), axis_types=(kind, kind))


def placed(mesh, array, *spec):
    return jax.device_put(array, NamedSharding(mesh, P(*spec)))


def check_results_stay_on_their_device():
    third = jax.devices()[2]
    result = scaled(jax.device_put(X, third), 1.0)
    assert result.devices() == {third}
    equal(result, 2 * X)
    with pytest.raises(ValueError, match="incompatible devices"):
        scaled(result, jax.device_put(Y, jax.devices()[1]))


def check_repeated_numbers_serve_any_device():
    x = jnp.asarray(X)
    with jax.set_mesh(mesh_of(AxisType.Auto)):
        for _ in range(3):
            equal(scaled(x, 3.0), 6 * X)
    for device in jax.devices()[:2]:
        result = scaled(jax.device_put(X, device), 3.0)
        assert result.devices() == {device}
        equal(result, 6 * X)
    mesh = mesh_of(AxisType.Auto)
    local = jax.shard_map(
        lambda: scaled(x, 5.0) + scaled(x, 5.0), mesh=mesh, in_specs=(), out_specs=P()
    )
    equal(local(), 20 * X)
    equal(jax.jit(local)(), 20 * X)
    equal(scaled(x, 5.0), 10 * X)


def check_explicit_shardings_are_kept_and_nothing_is_gathered():
    mesh = mesh_of(AxisType.Explicit)
    x, y = placed(mesh, X, "rows", "columns"), placed(mesh, Y)
    for result in (scaled(x, y), jax.jit(scaled)(x, y), jax.vmap(scaled, (0, None))(x, y)):
        assert result.sharding.is_equivalent_to(x.sharding, 2)
        equal(result, 2 * X * Y)
    equal(scaled(x, jnp.asarray(Y)), 2 * X * Y)
    equal(scaled.sum(x, y, axis=0), 2 * X.sum(0) * Y)
    y = placed(mesh, Y, "columns")
    with jax.set_mesh(mesh):
        step = jax.jit(jax.value_and_grad(scaled.mean, (0, 1)))
        mean, (by_x, by_y) = step(x, y)
        assert "all-gather" not in step.lower(x, y).compile().as_text()
    equal(mean, (2 * X * Y).mean())
    equal(by_x, np.broadcast_to(Y / 16, X.shape))
    equal(by_y, X.sum(0) / 16)
    with pytest.raises(TypeError, match="shardings"):
        scaled(x, placed(mesh, Y, "rows"))


def check_shards_hand_on_unrounded_sums():
    mesh = mesh_of(AxisType.Explicit)
    halves = placed(mesh, np.float16([6e4] * 3 + [3] + [-6e4] * 3 + [1]), "rows")
    same = lw.kernel(lambda x: x)
    assert (same.sum(halves), same.mean(halves), same.mean(halves).dtype) == (4, 0.5, np.float16)
    widened = lw.kernel(lambda x, s: s * (1e4 + x), compute="float64")
    x, s = (placed(mesh, np.float32(each), "rows") for each in ([2.0**-14, 0], [1, -1]))
    with jax.enable_x64(True):
        assert (widened.sum(x, s), widened.mean(x, s)) == (2**-14, 2**-15)


def check_automatic_shardings_give_the_right_values():
    mesh = mesh_of(AxisType.Auto)
    x, y = placed(mesh, X, "rows", "columns"), placed(mesh, Y, "columns")
    equal(scaled(x, y), 2 * X * Y)
    equal(jax.jit(jax.grad(scaled.sum, 1))(x, y), 2 * X.sum(0))


def check_positions_count_over_the_whole():
    mesh = mesh_of(AxisType.Explicit)
    noisy = lw.kernel(lambda x, seed: x * (lw.Random(seed).random() + lw.index(-1)))
    factors = noisy(jnp.ones_like(X), 3)
    for spec in (("rows", "columns"), (("columns", "rows"), None)):
        x = placed(mesh, X, *spec)
        equal(noisy(x, 3), X * factors)
        equal(jax.jit(jax.grad(lambda x: noisy.sum(x, 3)))(x), factors)
        equal(jax.vmap(lambda row: noisy(row, 3))(x), X * factors[0])
    equal(noisy(placed(mesh_of(AxisType.Auto), X, "rows", "columns"), 3), X * factors)


def check_kernels_with_reductions():
    mesh = mesh_of(AxisType.Explicit)
    x, w = rows.X.astype("f4"), rows.W.astype("f4")

    def both_passes(function):
        def loss(x, w):
            results = function(x, w)
            return sum(jnp.sin(each / 64).sum() for each in results), results

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))

    specs = [("rows", "columns"), ("columns",), (None, "rows"), ("rows", "columns")]
    for function, spec in zip(rows.FUNCTIONS, specs, strict=True):
        expected = both_passes(partial(function, jnp))(x, w)
        with jax.set_mesh(mesh):
            found = both_passes(rows.KERNELS[function])(placed(mesh, x, *spec), placed(mesh, w))
        jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6), found, expected)
    found = rows.KERNELS[rows.of_many_shapes](placed(mesh, x, "rows", "columns"), placed(mesh, w))
    assert [each.sharding.spec for each in found[:3]] == [P("rows", "columns"), P("rows"), P()]
    tiny = placed(mesh, np.float32([[0, 1e-44, 3e-44, 0], [0, 0, 1, np.nan]]), "rows", "columns")
    equal(jax.vmap(lw.argmax)(tiny), [2, 3])
    widened = lw.kernel(lambda x: lw.argmax(x / 3), compute="float64")
    with pytest.raises(ValueError, match="reshard the arguments so that the reduced axes"):
        widened(tiny)


def check_norms_and_cross_entropy():
    mesh, labels = mesh_of(AxisType.Explicit), np.array([7, 0, 3, 4])

    def ours(x, w, labels):
        return lw.cross_entropy(lw.layer_norm(lw.rms_norm(x, 8, w, 0.5), 8, w), labels)

    def theirs(x, w):
        x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 0.5) * w
        return -jax.nn.log_softmax(jax.nn.standardize(x) * w)[np.arange(4), labels].mean()

    expected = jax.jit(jax.value_and_grad(theirs, (0, 1)))(X, Y)
    with jax.set_mesh(mesh):
        step = jax.jit(jax.value_and_grad(ours, (0, 1)))
        arguments = placed(mesh, X, "rows"), placed(mesh, Y), placed(mesh, labels, "rows")
        compiled = step.lower(*arguments).compile()
        found = compiled(*arguments)
    assert "all-gather" not in compiled.as_text()
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), found, expected)


def check_within_shard_map():
    mesh = mesh_of(AxisType.Auto)
    local = jax.shard_map(scaled, mesh=mesh, in_specs=(P("rows"), P()), out_specs=P("rows"))
    x, y = placed(mesh, X, "rows"), placed(mesh, Y)
    equal(local(x, y), 2 * X * Y)
    equal(jax.jit(jax.grad(lambda y: local(x, y).sum()))(y), 2 * X.sum(0))


def check_each_device_reads_the_whole_table():
    kernel, mesh = lw.kernel(lambda x, t: t[int(x) % 8], tables="t"), mesh_of(AxisType.Explicit)
    for spec in (("rows", "columns"), ()):
        for table in (placed(mesh, Y), placed(mesh, Y, "rows")):
            equal(kernel(placed(mesh, X, *spec), table), X % 8)


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
            print(name)
