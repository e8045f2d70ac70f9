"""The C fast path at the ends of its fixed arrays, and when its tables change under a call."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm

# MAX_VALUES and MAX_OUTS in native/replay/arguments.h, and TABLE_LIMIT in native/replay/replay.c.
MOST_VALUES, MOST_OUTS, MOST_REPLAYS = 64, 32, 1024
X = np.arange(5.0)


@lw.kernel
def total(*terms, **named):
    return sum(terms) + sum(named.values())


@pytest.mark.parametrize("count", [MOST_VALUES - 1, MOST_VALUES, MOST_VALUES + 1])
def test_many_arguments(count):
    named = {f"term{i}": 1j for i in range(count - 1)}
    assert np.array_equal(warm(total, *[X] * count), X * count)
    assert np.array_equal(warm(total, X, **named), X + (count - 1) * 1j)
    assert np.array_equal(warm(total.foreach, *[[X, X]] * count), [X * count] * 2)


@pytest.mark.parametrize("count", [MOST_OUTS, MOST_OUTS + 1])
def test_many_outputs(count):
    shifts = lw.kernel(lambda x: tuple(x + i for i in range(count)))
    expected = X + np.arange(count)[:, None]
    assert np.array_equal(warm(shifts, X), expected)
    interleaved = np.zeros((X.size, count)).T
    warm(shifts, X, out=tuple(interleaved))
    assert np.array_equal(interleaved, expected)
    assert np.array_equal(warm(shifts.foreach, [X]), expected[:, None])


def test_more_defaults_than_there_are_slots_for_numbers():
    names = [f"n{i}" for i in range(MOST_VALUES + 1)]
    function = eval(f"lambda x, {'=1j, '.join(names)}=1j: x + {' + '.join(names)}")
    assert np.array_equal(warm(lw.kernel(function), X), X + len(names) * 1j)


def test_calls_that_differ_only_past_the_end_of_the_longest_key():
    deep = X.reshape((1,) * 63 + (5,))
    for last in (deep, deep[..., ::-1]):
        assert np.array_equal(warm(total, *[deep] * 9, last), deep * 9 + last)
    pick = lw.kernel(lambda x, table: x + table[-1][-1], static="table")
    for last in (1, 2):
        table = ((0,) * 60,) * 20 + ((last,),)
        assert np.array_equal(warm(pick, X, table), X + last)


def test_a_static_object_at_a_freed_ones_address_is_another():
    scale = lw.kernel(lambda x, digits: x * len(digits), static="digits")
    for length in (3, 4, 5) * 3:
        assert scale(1.0, "9" * length) == length


class Meddler:
    """Reading `value`, as the guard of each call does, runs `action` once."""

    action = None

    @property
    def value(self):
        action, self.action = self.action, None
        if action:
            action()
        return 1


def test_a_replay_outlives_its_eviction_in_mid_call():
    meddler = Meddler()
    kernel = lw.kernel(lambda x: x + meddler.value)
    others = np.zeros(MOST_REPLAYS + 20)
    warm(kernel, X)
    meddler.action = lambda: [kernel(others[:n]) for n in range(10, others.size)]
    assert np.array_equal(kernel(X), X + 1)
    assert meddler.action is None


def test_the_arrays_of_a_list_outlive_its_emptying_in_mid_call():
    meddler = Meddler()
    kernel = lw.kernel(lambda x: x + meddler.value)
    arrays = [np.full(5000, float(i)) for i in range(4)]
    warm(kernel.foreach, arrays)
    meddler.action = arrays.clear
    assert [each.mean() for each in kernel.foreach(arrays)] == [1, 2, 3, 4]
    assert not arrays


class HeapFacts(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def heap_bytes():
    read = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    read.restype = HeapFacts
    facts = read()
    return facts.mapped + facts.used


def test_tables_buffers_and_copies_leak_no_reference_and_no_c_memory(library):
    square, out = (library.array(np.ones((200, 200)), "float32") for _ in range(2))
    half, vectors = library.array(X, "float16"), library.array(np.ones((9, 3)), "float32")
    setting, scalar = (2, 3.5), np.float32(2)
    scaled = lw.kernel(lambda x, by: x * by[1], static="by")
    calls = [
        lambda: lw.lgamma(half, out=half),
        lambda: lw.add(square, square.T, out=out),
        lambda: lw.add(out, out.T, out=out),
        lambda: lw.add.sum(square, square.T, axis=0),
        lambda: lw.add.foreach([square.T, vectors] * 20, scalar),
        lambda: lw.cross(vectors, vectors),
        lambda: scaled(vectors, by=setting),
    ]
    watched = (square, out, half, vectors, setting, scalar, scaled, square.dtype)

    def measure(turns):
        for call in calls * turns:
            call()
        gc.collect()
        sys._clear_type_cache()
        return list(map(sys.getrefcount, watched)), sys.getallocatedblocks(), heap_bytes()

    measure(10)
    (counts, blocks, heap), (later_counts, later_blocks, later_heap) = measure(10), measure(100)
    assert later_counts == counts
    assert later_blocks - blocks < 50
    # A launch's buffers are on the heap only if they take over 8 KiB.
    assert later_heap - heap < 100 * 4096
