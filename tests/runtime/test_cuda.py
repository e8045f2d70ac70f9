"""Opening the driver, against a stand-in for it."""

import ctypes

import pytest

from lanewise.runtime.cuda import Driver, Gpu
from tests.support.simulated_gpu import driver_path, simulated_gpu


def test_no_driver(tmp_path):
    with pytest.raises(RuntimeError, match="needs the NVIDIA driver"):
        Driver(str(tmp_path / "libcuda.so.1"))


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("driver_version", 11040, RuntimeError, r"too old: it supports CUDA 11\.4"),
        ("capability", 70, RuntimeError, r"capability 7\.0, and lanewise needs 7\.5"),
        ("init_status", 100, RuntimeError, "no GPU is visible"),
        ("init_status", 3, RuntimeError, "does not survive a fork"),
        ("device_count", 1, ValueError, "there is no GPU 1"),
        ("load_status", 222, RuntimeError, "driver is too old for this kernel"),
        ("load_status", 2, MemoryError, "GPU is out of memory"),
    ],
)
def test_errors_name_their_cause(name, value, error, message):
    with simulated_gpu().setting(name, value), pytest.raises(error, match=message):
        Gpu(Driver(driver_path()), 1).load(b"1", "kernel")


def test_code_loads_in_the_relaxed_capture_mode_which_is_then_left():
    simulated = simulated_gpu()
    assert Gpu(Driver(driver_path()), 0).load(b"1234", "kernel") == 1234
    mode = ctypes.c_int(0)
    simulated.library.cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))
    assert (simulated.variable("load_capture_mode").value, mode.value) == (2, 0)


@pytest.mark.gpu
def test_the_drivers_own_message_explains_bad_ptx():
    with pytest.raises(RuntimeError, match=r"(?s)CUDA_ERROR_INVALID_PTX.*line"):
        Gpu(Driver(), 0).load(b".version 7.8\n.target sm_75\n.address_size 64\nnonsense;", "kernel")
