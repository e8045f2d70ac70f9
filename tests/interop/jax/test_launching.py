"""What XLA is handed: GPU plans run on the simulated GPU, and calls that it cannot run."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.simulated_gpu import simulated_gpu

jax = pytest.importorskip("jax")
launching = pytest.importorskip("lanewise.interop.jax.launching")


@pytest.fixture(autouse=True)
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def test_gpu_plans_get_their_uniforms_and_scratch(monkeypatch):
    @lw.kernel
    def affine(x, gain, steps, negate):
        for _ in range(steps):
            x = x * (gain / 2) + 7
        return -x if negate else x

    monkeypatch.setattr(launching, "device_for", lambda index: simulated_gpu().device)
    values = np.arange(100_003, dtype=np.float32) % 4
    x, expected = jax.device_put(values), -(4 * values + 21)
    np.testing.assert_array_equal(affine(x, 4.0, 2, True), expected)
    total = jax.jit(lambda x: affine.sum(x, 4.0, 2, True))
    assert total.lower(x).as_text().count("xui8>") > 2
    assert total(x) == expected.sum(dtype=np.float64)


def test_a_call_that_this_process_did_not_plan_is_an_error():
    x = lw.neg(jax.numpy.ones(2))
    unknown = jax.ffi.ffi_call(launching.TARGET, x)
    with pytest.raises(jax.errors.JaxRuntimeError, match="has not traced the kernel"):
        unknown(x, key="0" * 32).block_until_ready()


def test_other_platforms_are_refused():
    with pytest.raises(TypeError, match="not on tpu"):
        jax.jit(lw.neg).trace(np.ones(2, np.float32)).lower(lowering_platforms=("tpu",))
