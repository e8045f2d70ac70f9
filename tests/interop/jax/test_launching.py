"""What XLA is handed: GPU plans run on the simulated GPU, and calls that it cannot run."""

import os
import subprocess
import sys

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


def test_a_later_process_runs_what_the_persistent_cache_holds(tmp_path):
    script = (
        "import jax, lanewise as lw\n"
        "jax.monitoring.register_event_listener(lambda event, **_: print(event))\n"
        "print(jax.jit(lambda x: lw.mul.sum(x, 3.0))(jax.device_put(2.0)))"
    )
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [sys.executable, "-c", script]
    first, second = (
        subprocess.check_output(command, env=os.environ | settings, text=True) for _ in range(2)
    )
    assert ("cache_hits" in first, "cache_hits" in second) == (False, True)
    assert first.split()[-1] == second.split()[-1] == "6.0"
