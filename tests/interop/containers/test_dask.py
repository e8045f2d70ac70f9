"""Dask arrays, on the local schedulers and on a cluster of worker processes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import numpy_dtype

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X = np.arange(-12.0, 12.0, dtype=np.float32).reshape(4, 6)
Y = np.arange(6, dtype=np.int8)


@lw.kernel
def leaky(x, y, *, name=0.5):
    assert name > 0
    return x * y if x > 0 else name * x


@lw.kernel
def split(x, y):
    return x + y, x > y


def refusing_to_compute():
    return dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("it was computed"))


def assert_computes_to(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


@pytest.mark.parametrize("y", [da.from_array(Y, 4), Y, Y[:1], np.int8(2), da.from_array(Y)[2]])
def test_a_call_is_lazy_and_broadcasts(y):
    with refusing_to_compute():
        lazy = leaky(da.from_array(X, (3, 3)), y=y, name=2.0)
    assert_computes_to(lazy, np.where(X > 0, X * np.asarray(y), 2 * X))


def test_several_outputs():
    with refusing_to_compute():
        total, above = split(da.from_array(X, 2), Y)
    assert_computes_to(total, X + Y)
    assert_computes_to(above, X > Y)
    assert_computes_to(total[1:, 2], (X + Y)[1:, 2])


def test_tasks_are_named_by_the_kernel_and_all_its_arguments():
    x = da.from_array(X, 2)
    assert leaky(x, 1.0).name == leaky(x, 1.0).name
    others = [leaky(x, 2.0), leaky(1.0, x), leaky(x, 1.0, name=3.0), leaky(x, 1.0)]
    others += [lw.kernel(lambda x, n=n: x + n)(x) for n in (1, 2)]
    assert len({each.name for each in others}) == len(others)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, False), ((-1,), True)])
@pytest.mark.parametrize("name", ["sum", "mean"])
def test_sum_and_mean(name, axis, keepdims):
    options = {"axis": axis, "keepdims": keepdims}
    with refusing_to_compute():
        totals = getattr(split, name)(da.from_array(X, (3, 4)), Y, **options)
    for total, terms in zip(totals, (X + Y, X > Y), strict=True):
        assert_computes_to(total, getattr(np, name)(terms, **options))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_accumulate_unrounded(dtype):
    ones = np.ones(3, numpy_dtype(dtype))
    signs = da.from_array(np.array([1, -1, 1], ones.dtype), 1)
    tilted = lw.kernel(lambda sign: sign + 2.0**-12)
    assert_computes_to(tilted.sum(signs[:2]), ones[0] * ones.dtype.type(2.0**-11))
    assert_computes_to(lw.abs.mean(da.ones(70_000, dtype=ones.dtype, chunks=30_000)), ones[0])


def test_unknown_lengths_empty_arrays_and_nan():
    x = da.from_array(X.ravel(), 5)
    positive = x[x > 0]
    assert lw.mul(positive, positive).compute().tolist() == [n * n for n in range(1, 12)]
    assert lw.neg.mean(positive).compute() == -6
    assert lw.mse_loss_backward(1.0, positive, 0.0).compute()[-1] == pytest.approx(2)
    assert lw.neg.sum(x[:0]).compute() == 0
    assert np.isnan(lw.neg.mean(x[:0]).compute())
    assert np.isnan(lw.sqrt.sum(x).compute())


def test_masked_chunks():
    x = da.ma.masked_less(da.from_array(X, 3), 0)
    np.testing.assert_array_equal(lw.neg(x).compute().mask, X < 0)
    assert lw.neg.mean(x).compute() == -5.5


def test_foreach_cross_the_losses_and_explain():
    x = da.from_array(X, 2)
    with refusing_to_compute():
        first, second = lw.mul.foreach([x, x[0]], 2)
        crossed, loss = lw.cross(x[:, :3], X[0, 3:]), lw.mse_loss(x, 0.0)
        assert "float32 (4, 6)" in leaky.explain(x, 1.0)
    assert_computes_to(first, 2 * X)
    assert_computes_to(second, 2 * X[0])
    assert_computes_to(crossed, np.cross(X[:, :3], X[0, 3:]))
    assert_computes_to(loss, (X * X).mean())


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: leaky(x, x, name=-1.0), AssertionError, "name > 0"),
        (lambda x: leaky.sum(x, x, name=-1.0), AssertionError, "name > 0"),
        (lambda x: leaky(x, x, out=x), TypeError, "no 'out'"),
        (lambda x: leaky(x, x[:3]), ValueError, r"'y' has shape \(3, 6\)"),
        (lambda x: leaky(x.astype(object), 1), TypeError, "'x' has dtype object"),
        (lambda x: leaky(x, dask.delayed(1)), TypeError, "'y' is a dask.Delayed"),
        (lambda x: lw.polygamma(x, 1.0), TypeError, "static"),
        (lambda x: leaky.sum(x, 1, axis=2), ValueError, "out of range"),
    ],
)
def test_refusals_come_before_anything_is_computed(misuse, error, message):
    with refusing_to_compute(), pytest.raises(error, match=message):
        misuse(da.from_array(X, 2))


def test_a_cluster_runs_a_scripts_kernels_on_more_than_its_memory(tmp_path):
    pytest.importorskip("distributed")
    script = Path(__file__).parents[2] / "support/cluster_checks.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["passed"]), done.stderr


def test_a_variable_that_changes_before_the_computation_is_refused():
    gain = 1.0
    kernel = lw.kernel(lambda x: x * gain)
    early = kernel.sum(da.ones(4, chunks=2))
    gain = 2.0
    assert kernel.sum(da.ones(4, chunks=2)).compute() == 8
    with pytest.raises(RuntimeError, match="has changed since"):
        early.compute()


@pytest.mark.timeout(60)
@pytest.mark.parametrize("way", ["property", "static", "failure"])
def test_tracing_may_wait_for_kernels_on_other_threads(way):
    """Each way runs the user's code while a call is planned, and that code waits for Dask."""

    def elsewhere():
        fresh = lw.kernel(lambda x: abs(x))
        return float(fresh.mean(da.full(8, -3.0, chunks=2)).compute(scheduler="threads"))

    class Model:
        scale = property(lambda self: elsewhere())

        def __hash__(self):
            return int(elsewhere())

    def scaled(x, model, limit):
        scale = model.scale if way != "static" else 3.0
        assert limit > 0, "too low"
        return x * scale

    kernel, model = lw.kernel(scaled, static="model"), Model()
    if way == "failure":
        with pytest.raises(AssertionError, match="too low"):
            kernel(np.ones(2), model, -1)
    else:
        assert kernel(np.ones(2), model, 1).tolist() == [3, 3]
