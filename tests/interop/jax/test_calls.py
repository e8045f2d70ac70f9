"""Kernels on JAX arrays, eagerly and under `jit` and `vmap`."""

import itertools
import math
import threading

import numpy as np
import pytest

import lanewise as lw

jax = pytest.importorskip("jax")
jnp = jax.numpy
pytestmark = pytest.mark.usefixtures("device")

OFFSET = 1.0


@lw.kernel
def huber(x, y, *, delta=1.0):
    assert delta > 0, f"delta is {delta}"
    r = abs(x - y)
    if r < delta:
        return 0.5 * r * r
    return delta * (r - 0.5 * delta)


def expected_huber(x, y, delta=1.0):
    r = np.abs(np.asarray(x, np.float64) - np.asarray(y, np.float64))
    return np.where(r < delta, 0.5 * r * r, delta * (r - 0.5 * delta))


@lw.kernel
def split(x, y):
    return x + y, x > y


def quarters(*shape, seed=0):
    """Values on which sums and products are exact."""
    return jnp.asarray(np.random.default_rng(seed).integers(-12, 12, shape) / 4, jnp.float32)


@pytest.fixture(params=["eager", "jit"])
def mode(request):
    return jax.jit if request.param == "jit" else lambda function: function


def test_broadcasts_and_stays_on_the_device(mode, device):
    x, y = quarters(5, 1, 37), quarters(3, 1, seed=1)
    result = mode(lambda x, y: huber(y=y, x=x, delta=2.0))(x, y)
    assert isinstance(result, jax.Array)
    assert (result.dtype, result.devices()) == (jnp.float32, {device})
    np.testing.assert_array_equal(result, expected_huber(x, y, 2.0))


def test_several_outputs(mode):
    x, y = quarters(70), quarters(70, seed=1)
    total, above = mode(split)(x, y)
    np.testing.assert_array_equal(total, x + y, strict=True)
    np.testing.assert_array_equal(above, x > y, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16", "complex64"])
def test_the_bits_are_numpys_even_for_subnormals(dtype, mode):
    kernel = lw.kernel(lambda x, scale: lw.sin(x) * (scale / 2))
    dtype = jnp.dtype(dtype)
    tiny = float(jnp.finfo(dtype).smallest_normal)
    values = np.concatenate([np.linspace(-6, 6, 1 << 16), tiny * np.linspace(-1, 1, 99)])
    x = values.astype(dtype)
    with jax.enable_x64(True):
        result = np.asarray(mode(lambda x: kernel(x, 1.5))(jax.device_put(x)))
    assert 0 < abs(complex(result[-1])) < tiny
    assert result.tobytes() == kernel(x, 1.5).tobytes()


def test_a_costly_half_precision_kernel_matches_numpys():
    x = np.arange(1 << 14, dtype=np.uint16).view(jnp.bfloat16)
    assert np.asarray(lw.lgamma(jax.device_put(x))).tobytes() == lw.lgamma(x).tobytes()


@pytest.mark.parametrize("x64", [False, True])
def test_promotion_is_jaxs(x64):
    names = "bool uint8 int8 uint32 int32 bfloat16 float16 float32 complex64".split()
    names += ["int64", "uint64", "float64"] * x64
    with jax.enable_x64(x64):
        types = [jax.ShapeDtypeStruct((2,), name) for name in names]
        types += [jax.ShapeDtypeStruct((), jnp.result_type(x), weak_type=True) for x in (2, 2.0)]
        for ours, theirs in [(lw.mul, jnp.multiply), (lw.div, jnp.true_divide)]:
            for a, b in itertools.combinations(types, 2):
                found, expected = (jax.eval_shape(f, a, b) for f in (ours, theirs))
                assert found.dtype == expected.dtype, (ours, a, b)
            for a, number in itertools.product(types, (2, 2.0, 2j)):
                found, expected = (
                    jax.eval_shape(lambda a, f=f, n=number: f(a, n), a) for f in (ours, theirs)
                )
                assert found.dtype == expected.dtype, (ours, a, number)


def test_weak_types_yield_and_last(mode):
    half = quarters(9).astype(jnp.bfloat16)
    scaled = mode(lw.mul)(half, jnp.asarray(0.5))
    np.testing.assert_array_equal(scaled, half * 0.5, strict=True)
    assert mode(lw.mul)(jnp.arange(3), 0.5).weak_type
    assert not scaled.weak_type


def test_x64_is_read_at_each_call():
    x = jnp.arange(5, dtype=jnp.int32)
    assert lw.mul(x, 0.1).dtype == jnp.float32
    with jax.enable_x64(True):
        np.testing.assert_array_equal(lw.mul(x, 0.1), np.arange(5) * 0.1, strict=True)


def test_traced_scalars_bound_loops():
    @lw.kernel
    def repeated(x, steps):
        for _ in range(steps):
            x = x + x
        return x

    x, run = quarters(11), jax.jit(repeated)
    for steps in (0, 3):
        np.testing.assert_array_equal(run(x, steps), x * 2**steps)
        np.testing.assert_array_equal(repeated(x, steps), x * 2**steps)


def test_a_new_number_compiles_nothing(caplog):
    x = quarters(13)
    huber(x, 0.25, delta=0.5)
    before = huber.cache_info()
    with jax.log_compiles():
        results = {delta: huber(x, 0.25, delta=delta) for delta in (1.0, 2.0, 4.0)}
    assert (huber.cache_info(), caplog.records) == (before, [])
    for delta, result in results.items():
        np.testing.assert_array_equal(result, expected_huber(x, 0.25, delta))


def test_repeated_numbers_leak_no_tracer():
    x = quarters(14)
    with jax.checking_leaks():
        total = jax.jit(lambda: sum(lw.mul(x, 3.0) for _ in range(3)))()
    np.testing.assert_array_equal(total, 9 * x)
    for number in (3.0, 3.0, 2.0, 3.0):
        np.testing.assert_array_equal(lw.mul(x, number), number * x)


def test_equal_numbers_of_other_sign_or_type_are_told_apart(mode):
    signs = mode(lambda x: [lw.copysign(x, zero) for zero in (0.0, -0.0)])(jnp.ones(1))
    assert [float(each[0]) for each in signs] == [1.0, -1.0]
    x = jnp.arange(3)
    assert [lw.mul(x, n).dtype for n in (1, 1.0, np.int64(1))] == ["int32", "float32", "int32"]


def test_static_and_string_arguments(mode):
    @lw.kernel(static="power")
    def raised(x, power, dtype):
        return lw.cast(x**power, dtype)

    x = quarters(6)
    square, cube = mode(lambda x: (raised(x, 2, "float16"), raised(x, 3, jnp.float32)))(x)
    np.testing.assert_array_equal(square, (x * x).astype(jnp.float16), strict=True)
    np.testing.assert_array_equal(cube, x * x * x, strict=True)


def test_checks_on_numbers_raise_before_launch(mode):
    x = quarters(4)
    with pytest.raises(AssertionError, match=r"delta is -2\.0"):
        mode(lambda x: huber(x, x, delta=-2.0))(x)
    with pytest.raises(AssertionError, match="delta"):
        mode(lambda x: huber(x, x, delta=-2.0))(x[:0])
    with pytest.raises(OverflowError, match="int8"):
        mode(lambda x: lw.add(x, 300))(x.astype(jnp.int8))


def test_a_changed_global_is_seen(monkeypatch):
    shifted, x = lw.kernel(lambda x: x + OFFSET), quarters(4)
    np.testing.assert_array_equal(shifted(x), x + 1)
    monkeypatch.setitem(globals(), "OFFSET", 5.0)
    np.testing.assert_array_equal(shifted(x), x + 5)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, True), ((0, -1), False)])
def test_sum_and_mean(axis, keepdims, mode):
    x, y = quarters(64, 5, 512), quarters(512, seed=1)
    options = {"axis": axis, "keepdims": keepdims}
    total, mean = mode(lambda x, y: (huber.sum(x, y, **options), huber.mean(x, y, **options)))(x, y)
    assert total.shape == mean.shape == np.sum(x, **options).shape
    np.testing.assert_allclose(total, expected_huber(x, y).sum(**options), rtol=1e-6)
    np.testing.assert_allclose(mean, expected_huber(x, y).mean(**options), rtol=1e-6)


def test_totals_have_jaxs_dtypes_and_halves_accumulate_unrounded():
    ones = jnp.ones(4096, jnp.bfloat16)
    np.testing.assert_array_equal(lw.abs.sum(ones), jnp.bfloat16(4096), strict=True)
    small = jnp.full(1000, 100, jnp.int8)
    np.testing.assert_array_equal(lw.abs.sum(small), small.sum(), strict=True)
    np.testing.assert_array_equal(lw.abs.mean(small), jnp.float32(100), strict=True)


def test_empty_arrays(mode):
    x = jnp.zeros((0, 3))
    assert mode(lw.sin)(x).shape == (0, 3)
    np.testing.assert_array_equal(mode(lambda x: lw.sin.sum(x, axis=0))(x), np.zeros(3))
    assert math.isnan(mode(lw.sin.mean)(x))


@pytest.mark.parametrize("in_axes", [(0, None), (1, 0), (None, 1)])
def test_vmap(in_axes):
    x, y = quarters(4, 4, 4), quarters(4, 4, seed=1)
    for function in (huber, lambda x, y: huber.sum(x, y, axis=0)):
        pairs = [
            [a if axis is None else jnp.take(a, i, axis) for a, axis in zip((x, y), in_axes)]  # noqa: B905
            for i in range(4)
        ]
        expected = np.stack([function(*pair) for pair in pairs])
        np.testing.assert_array_equal(jax.vmap(function, in_axes)(x, y), expected)


def test_nested_vmap_over_scalars_within_jit():
    x, y = quarters(3), quarters(5, seed=1)
    table = jax.jit(jax.vmap(jax.vmap(huber, (None, 0)), (0, None)))(x, y)
    np.testing.assert_array_equal(table, expected_huber(x[:, None], y))


def test_in_control_flow_and_on_constants():
    x = quarters(8)

    def step(carry, _):
        return jax.lax.cond(True, lambda c: lw.add(c, lw.mul(x, 2.0)), lw.neg, carry), None

    np.testing.assert_array_equal(jax.lax.scan(step, x, length=3)[0], 7 * x)
    with jax.disable_jit():
        np.testing.assert_array_equal(lw.mul(x, 2.0), 2 * x)


def test_foreach(mode):
    xs, ys = [quarters(3), quarters(2, 2)], [quarters(3, seed=1), quarters(2, seed=2)]
    totals, flags = mode(split.foreach)(xs, ys)
    for x, y, total, flag in zip(xs, ys, totals, flags, strict=True):
        np.testing.assert_array_equal(total, x + y)
        np.testing.assert_array_equal(flag, x > y)


def test_cross_and_the_losses(mode):
    a, b = quarters(4, 3), quarters(3, seed=1)
    np.testing.assert_array_equal(mode(lw.cross)(a, b), np.cross(a, b))
    np.testing.assert_allclose(mode(lw.huber_loss)(a, b), expected_huber(a, b).mean(), rtol=1e-6)
    slope = mode(lw.mse_loss_backward)(jnp.float32(1), a, b)
    np.testing.assert_allclose(slope, (a - b) / 6, rtol=1e-6)


def test_explain_uses_jaxs_promotion():
    text = lw.mul.explain(jnp.arange(3), jnp.ones(3, jnp.float16))
    assert "JAX's promotion" in text
    assert "out: float16 (3,)" in text


def test_threads_share_a_kernel(device):
    x, results = quarters(1 << 16), {}

    def work(n):
        results[n] = np.asarray(huber(x, float(n)))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for n in range(4):
        np.testing.assert_array_equal(results[n], expected_huber(x, n))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: huber(x, x, out=x), TypeError, "no 'out'"),
        (lambda x: huber(np.ones(3), 1.0, out=x), TypeError, "no 'out'"),
        (lambda x: huber.foreach([x], [x], out=[x]), TypeError, "no 'out'"),
        (lambda x: lw.cross(x, x, out=x), TypeError, "no 'out'"),
        (lambda x: huber(x, np.ones(3)), TypeError, "'y' is a NumPy array.*JAX"),
        (lambda x: huber(x, [1.0, 2.0, 3.0]), TypeError, "'y' is a list"),
        (lambda x: huber.foreach([x, np.ones(3)], 1.0), TypeError, "entry 1 has no JAX"),
        (lambda x: huber(x, x[:2]), ValueError, r"'y' has shape \(2,\)"),
        (lambda x: huber.sum(x, x, axis=1), ValueError, "out of range"),
        (lambda x: huber(x, jax.random.key(0)), TypeError, "'y' has dtype key"),
        (lambda x: huber(x.astype(jnp.float8_e4m3fnuz), x), TypeError, "'x' has dtype float8"),
        (lambda x: lw.polygamma(x, x), TypeError, "static"),
    ],
)
def test_refusals(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(jnp.ones(3))
