"""JAX's derivatives of kernels, against its derivatives of the same formulas."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.derivatives import NEAR_OVERFLOW, steps_of_time

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def x64(device):
    with jax.enable_x64(True):
        yield


@lw.kernel
def wave(x, y, gain=2.0):
    return gain * lw.sin(x) * y * y


def reference(x, y, gain=2.0):
    return gain * jnp.sin(x) * y * y


def random(*shape, seed=0, dtype=np.float64):
    real, imaginary = np.random.default_rng(seed).uniform(-2, 2, (2, *shape))
    return jnp.asarray(real + 1j * imaginary if dtype is np.complex128 else real, dtype)


def assert_same(found, expected, rtol=1e-12):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(np.asarray(a, complex), np.asarray(b, complex), rtol, rtol)


def summed(function):
    return lambda *args: function(*args).sum()


TRANSFORMS = {
    "grad": lambda f: jax.grad(summed(f), (0, 1, 2)),
    "jacfwd": lambda f: jax.jacfwd(f, (0, 1, 2)),
    "jacrev": lambda f: jax.jacrev(f, (1, 2)),
    "hessian": lambda f: jax.hessian(summed(f), (0, 1)),
    "reverse twice": lambda f: jax.grad(summed(jax.grad(summed(f), 1)), (0, 1)),
    "reverse of forward": lambda f: jax.grad(summed(jax.jacfwd(f, 1)), (0, 1)),
    "forward twice": lambda f: jax.jacfwd(jax.jacfwd(f, 1), 1),
    "grad of vmap": lambda f: jax.grad(summed(jax.vmap(f, (0, None, None))), (0, 1)),
    "vmap of grad": lambda f: jax.vmap(jax.grad(summed(f), 1), (0, None, None)),
    "checkpoint": lambda f: jax.grad(summed(jax.checkpoint(f)), (0, 1)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_with_broadcast_operands_and_a_traced_scalar(name):
    args = random(2, 1), random(3, seed=1), 1.5
    found, expected = (jax.jit(TRANSFORMS[name](f))(*args) for f in (wave, reference))
    assert_same(found, expected)


def test_eagerly():
    args = random(2, 3), random(3, seed=1), 1.5
    assert_same(TRANSFORMS["grad"](wave)(*args), jax.jit(TRANSFORMS["grad"](reference))(*args))


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_reductions(name):
    def transformed(f):
        return jax.jit(lambda x, y: (jax.jacrev(f, (0, 1))(x, y), jax.jacfwd(f, 1)(x, y)))

    ours = transformed(lambda x, y: getattr(wave, name)(y=y, x=x, axis=1))
    theirs = transformed(lambda x, y: getattr(jnp, name)(reference(x, y), axis=1))
    args = random(2, 3), random(3, seed=1)
    assert_same(ours(*args), theirs(*args))


def test_several_outputs_some_unused_or_integral():
    def formula(x, n):
        return x * x * n, x > 0, x * 3

    def loss(f):
        return jax.jit(jax.grad(lambda x, n: jnp.where(f(x, n)[1], f(x, n)[0], 0).sum()))

    args = random(5), jnp.arange(5)
    assert_same(loss(lw.kernel(formula))(*args), loss(formula)(*args))


@pytest.mark.parametrize(
    "formula",
    [lambda z, r: z * z * r, lambda z, r: abs(z) * r, lambda z, r: z.imag * z + 1j * r],
    ids=["holomorphic", "real", "neither"],
)
def test_complex_derivatives_follow_jaxs_convention(formula):
    z, r = random(4, dtype=np.complex128), random(1, seed=1)

    def both(f):
        result, tangent = jax.jvp(f, (z, r), (z * z, r + 1))
        return tangent, jax.vjp(f, z, r)[1](result + 1)

    assert_same(*(jax.jit(lambda f=f: both(f))() for f in (lw.kernel(formula), formula)))


def test_each_gradient_has_its_operands_dtype():
    args = random(64, 3).astype(jnp.bfloat16), random(3, seed=1).astype(jnp.float32), 1.5
    found = TRANSFORMS["grad"](wave)(*args)
    assert [each.dtype for each in found] == [jnp.bfloat16, jnp.float32, jnp.float64]
    wide = TRANSFORMS["grad"](reference)(*[jnp.asarray(x, jnp.float64) for x in args])
    assert_same([x.astype(jnp.float64) for x in found], list(wide), rtol=2e-2)


def test_without_x64_a_weak_scalar_has_a_float32_gradient():
    with jax.enable_x64(False):
        x = jnp.arange(4.0)
        assert_same(jax.grad(lambda gain: lw.mul.sum(x, gain))(2.0), jnp.float32(6))


def test_a_branch_not_taken_and_a_custom_rule():
    root = lw.kernel(lambda x: lw.sqrt(x) if x > 0 else 0.0)
    assert_same(jax.grad(root.sum)(jnp.array([-1.0, 4.0])), jnp.array([0.0, 0.25]))
    rounded = lw.kernel(lambda x: round(x))
    rounded.partials(lambda result, x: (3.0,))
    assert_same(jax.grad(rounded.sum)(random(2)), jnp.array([3.0, 3.0]))


def test_a_linear_kernel_transposes():
    x, weight = random(3), random(2, 3, seed=1)
    (found,) = jax.linear_transpose(lambda x: lw.mul(x, weight), x)(jnp.ones((2, 3)))
    assert_same(found, weight.sum(0))


def test_cross_foreach_and_the_losses():
    def ours(a, b):
        return lw.mse_loss(lw.cross(a, b), a) + sum(map(jnp.sum, wave.foreach([a, b], b)))

    def theirs(a, b):
        return ((jnp.cross(a, b) - a) ** 2).mean() + reference(a, b).sum() + reference(b, b).sum()

    args = random(2, 3), random(3, seed=1)
    assert_same(*(jax.jit(jax.grad(f, (0, 1)))(*args) for f in (ours, theirs)))


def test_a_broadcast_gradient_over_no_elements_is_zero():
    assert_same(jax.grad(lambda y: wave.sum(jnp.zeros((0, 3)), y))(random(3)), jnp.zeros(3))


def test_a_variable_that_changes_before_a_rule_runs_is_refused():
    def net(x):
        for gain in (2.0, 3.0):
            x = lw.kernel(lambda v: v * gain)(x)  # noqa: B023
        return x

    assert jax.jit(net)(jnp.ones(())) == 6
    for transformed in (jax.grad(net), lambda x: jax.vmap(jax.jit(net))(x[None])):
        with pytest.raises(RuntimeError, match="has changed since"):
            transformed(jnp.ones(()))


def test_jax_can_find_where_a_nan_came_from():
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        lw.log(-jnp.ones(3)).block_until_ready()


def test_the_gradient_is_of_the_function_that_ran():
    kernel, fine = lw.kernel(steps_of_time), jnp.array([True])
    found = jax.value_and_grad(lambda x: kernel(x, fine).sum())(jnp.ones(1, jnp.float32))
    assert found == (1024, 1024)


@pytest.mark.parametrize(("function", "x", "expected"), NEAR_OVERFLOW[:4])
def test_a_finite_gradient_does_not_overflow_on_the_way(function, x, expected):
    found = jax.grad(lw.kernel(function))(jnp.float32(x))
    assert float(found) == pytest.approx(expected, rel=1e-6, abs=0)
