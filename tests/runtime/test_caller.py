"""What a run does to the calling thread: Ctrl-C, the GIL and the floating-point mode."""

import ctypes
import os
import platform
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import lanewise as lw
from lanewise.runtime._native import DefaultFloatMode

# A run that stopped polling would never return to Python, where the usual timeout is raised.
pytestmark = pytest.mark.timeout(120, method="thread")


@lw.kernel
def count_down(x):
    while x != 0:
        x = x - 1
    return x


@lw.kernel
def count_down_a_number(x, n):
    while n != 0:
        n = n - 1
    return x + n


@contextmanager
def ctrl_c_soon():
    """The signal comes from a Python thread, so it also shows that the GIL was released."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("size", "endless"), [(8, slice(None)), (1 << 20, slice(None)), (1 << 20, -1), (1 << 20, 0)]
)
def test_ctrl_c_ends_an_endless_loop_in_any_thread(size, endless):
    x = np.full(size, 3.0)
    assert not count_down(x).any()
    x[endless] = 0.5
    with ctrl_c_soon():
        count_down(x)
    assert not count_down(np.full(size, 3.0)).any()


def test_ctrl_c_ends_an_endless_loop_over_numbers_with_nothing_written():
    x, out = np.ones(8), np.zeros(8)
    count_down_a_number(x, 3.0, out=np.empty(8))
    with ctrl_c_soon():
        count_down_a_number(x, 0.5, out=out)
    assert not out.any()


def test_ctrl_c_ends_a_loop_within_a_row_and_a_long_pass_over_rows():
    @lw.kernel
    def spread(x):
        return lw.sum(count_down(x - lw.amin(x, -1, keepdims=True)), -1)

    x = np.ones((300, 40))
    assert not spread(x).any()
    x[200, 7] = 1.5
    with ctrl_c_soon():
        spread(x)
    rows = np.broadcast_to(np.ones(1 << 15), (1 << 22, 1 << 15))
    spread(rows[:9])
    with ctrl_c_soon():
        spread(rows, out=np.empty(len(rows)))


def test_ctrl_c_ends_a_long_sum_and_a_batch():
    ones = np.broadcast_to(np.float32(1), (1 << 48,))
    lw.neg.sum(ones[:9999])
    with ctrl_c_soon():
        lw.neg.sum(ones)
    count_down.foreach([np.ones(5), np.ones(9)])
    with ctrl_c_soon():
        count_down.foreach([np.ones(5), np.full(9, 0.5)])


def test_a_signal_handler_may_call_a_kernel():
    x, results = np.arange(1 << 19, dtype=np.float64), []

    def handle(*args):
        results.append(np.array_equal(lw.add(x[::-1], x), x[::-1] + x))
        raise KeyboardInterrupt

    count_down(np.ones(1 << 19))
    with ctrl_c_soon():
        signal.signal(signal.SIGINT, handle)
        count_down(np.full(1 << 19, 0.5))
    assert results == [True]


# Where the C library's fenv_t keeps the control register, and its bits for flushing subnormals and
# rounding towards zero.
CONTROL_WORD, HOSTILE_BITS = (7, 0xE040) if platform.machine() == "x86_64" else (0, 0x1C0_0000)


def float_mode():
    environment = (ctypes.c_uint32 * 8)()
    ctypes.CDLL("libm.so.6").fegetenv(environment)
    return environment


def is_hostile():
    return float_mode()[CONTROL_WORD] & HOSTILE_BITS == HOSTILE_BITS


@contextmanager
def flushing_and_truncating():
    before, hostile = float_mode(), float_mode()
    hostile[CONTROL_WORD] |= HOSTILE_BITS
    ctypes.CDLL("libm.so.6").fesetenv(hostile)
    try:
        yield
    finally:
        ctypes.CDLL("libm.so.6").fesetenv(before)


@pytest.mark.parametrize("size", [8, 1 << 20])
def test_the_callers_float_mode_changes_no_bit_and_is_left_as_it_was(size):
    @lw.kernel
    def scaled(x, a, b):
        return x * (a * b) + 1e-320

    x = np.random.default_rng(0).random(size)
    expected = x * (1e-160 * 3e-150) + 1e-320
    lw.set_num_threads(9)  # some workers are born in the hostile mode
    with flushing_and_truncating():
        results = [scaled(x, 1e-160, 3e-150) for _ in range(3)]
        total = scaled.sum(x, 1e-160, 3e-150)
        assert is_hostile()
    assert all(np.array_equal(result, expected) for result in results)
    assert total == scaled.sum(x, 1e-160, 3e-150) > 0


def test_the_default_mode_as_a_context():
    with flushing_and_truncating():
        with DefaultFloatMode():
            assert not float_mode()[CONTROL_WORD] & HOSTILE_BITS
        assert is_hostile()
