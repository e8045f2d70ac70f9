"""The C fast path: what it serves, that it leaks nothing, and threads and forks."""

import gc
import os
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.variants import specialiser
from tests.support.paths import only_replays, warm


@lw.kernel(static=("power",))
def general(x, y, gain=2.0, *, power=1, mode="add", dtype=None):
    assert gain != 0
    result = (x + y if mode == "add" else x - y) * gain * x**power
    return result if dtype is None else lw.cast(result, dtype)


def varied_calls(x, y, out):
    """Functions of no arguments, one for each way of calling."""
    return [
        lambda: general(x, y),
        lambda: general(x, 3, 0.5, power=2, mode="sub"),
        lambda: general(y=True, x=x, out=out),
        lambda: general(x, 1j),
        lambda: general(x, np.float32(2), dtype=x.dtype),
        lambda: general(x[0], y[0]),
        lambda: general(x[:0], y[:0]),
        lambda: general.foreach([x[:0], x], 1.0, out=[out[:0], out])[1],
        lambda: general.mean(x, y, axis=(0,), keepdims=True),
        lambda: general.foreach([x, y], [1.0, 2.0])[1],
        lambda: general.foreach([x], y, out=[out])[0],
    ]


def test_every_way_of_calling_is_replayed_on_new_arrays(library):
    def calls():
        return varied_calls(*(library.array(np.arange(8) + i, "float32") for i in range(3)))

    expected = [library.numpy(warm(call)) for call in calls()]
    with only_replays():
        for call, values in zip(calls(), expected, strict=True):
            np.testing.assert_array_equal(library.numpy(call()), values)


def test_unpickled_arrays_are_replayed():
    x = np.arange(3.0)
    warm(lw.neg, x)
    with only_replays():
        assert lw.neg(pickle.loads(pickle.dumps(x))).tolist() == [0, -1, -2]


def test_no_reference_or_memory_is_leaked(library):
    x, y, out = (library.array(np.arange(8), "float32") for _ in range(3))
    refused = [
        lambda: general(x, y, 0.0),
        lambda: general.foreach([x, x[:0]], 1.0, [1.0, 0.0]),
        lambda: general(x, y[:3], out=out),
        lambda: general.foreach([x, y], y, [1.0, 0.0]),
        lambda: general.foreach([x, y], y, out=[out, out]),
    ]

    def run_all(times):
        for _ in range(times):
            for call in varied_calls(x, y, out):
                call()
            for call in refused:
                with pytest.raises((AssertionError, ValueError)):
                    call()
        gc.collect()
        sys._clear_type_cache()
        return [sys.getrefcount(each) for each in (x, y, out, general)], sys.getallocatedblocks()

    run_all(10)
    counts, blocks = run_all(10)
    later_counts, later_blocks = run_all(200)
    assert later_counts == counts
    assert later_blocks - blocks < 100


def test_memory_is_flat_under_ever_changing_shapes():
    base = np.ones((100, 100), np.int8)
    views = (base[:rows, :columns] for rows in range(1, 100) for columns in range(1, 100))
    ours = os.path.dirname(lw.__file__), __file__, "<string>"  # The last makes named tuples.

    def held_after(count):
        """The blocks and bytes still held that lanewise made, in Python or in a call from here."""
        for _ in range(count):
            lw.neg(next(views))
        gc.collect()  # which also empties the interpreter's free lists
        files = tracemalloc.take_snapshot().statistics("filename")
        files = [x for x in files if x.traceback[0].filename.startswith(ours)]
        return sum(x.count for x in files), sum(x.size for x in files)

    lw.neg(base)
    tracemalloc.start()
    try:
        # The table of 1,024 plans is full by then. A leak would leave a block for each call.
        (blocks, size), (later_blocks, later_size) = held_after(2000), held_after(2500)
        assert later_blocks < blocks + 500
        assert later_size < size + 100_000
    finally:
        tracemalloc.stop()


def test_the_table_of_variants_is_bounded(monkeypatch):
    monkeypatch.setattr(specialiser, "TABLE_LIMIT", 4)
    tagged = lw.kernel(lambda x, tag: x + 1)
    for tag in range(10):
        assert tagged(1, str(tag)) == 2
    assert len(tagged._specialiser.variants) <= 4


def test_a_kernel_in_a_cycle_with_its_own_guards_is_collected():
    space = {}
    space["kernel"] = lw.kernel(eval("lambda x: abs(x)", space))
    assert warm(space["kernel"], -2.0) == 2
    alive = weakref.ref(space["kernel"])
    del space
    gc.collect()
    assert alive() is None


def test_many_threads_compile_and_call_at_once(library):
    shared = lw.kernel(lambda x, k: x * k + 11)

    def work(seed):
        for turn in range(60):
            dtype = ("int32", "float32", "int64", "float64")[(seed + turn) % 4]
            values = np.arange(1 + 977 * turn).astype(dtype)
            result = library.numpy(shared(library.array(values), seed))
            np.testing.assert_array_equal(result, values * seed + 11)
        return seed

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(work, range(6))) == list(range(6))
    finally:
        sys.setswitchinterval(interval)


FORK_WHILE_COMPILING = """
import os, signal, threading
import numpy as np
import lanewise as lw

x = np.ones(1 << 18)
shifted = lw.kernel(lambda x, n: x + n, static=("n",))
stop = threading.Event()

def keep_busy():
    n = 0
    while not stop.is_set():
        n += 1
        shifted(x, n)

thread = threading.Thread(target=keep_busy)
thread.start()
statuses = []
for n in range(1, 9):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(int(shifted.sum(x, -n) != (1 - n) * x.size))
    statuses.append(os.waitpid(child, 0)[1])
stop.set()
thread.join()
print(statuses)
"""


def test_a_child_forked_while_another_thread_compiles_can_compile_and_call():
    environment = {**os.environ, "LANEWISE_NUM_THREADS": "2"}
    command = [sys.executable, "-c", FORK_WHILE_COMPILING]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.stdout.strip() == str([0] * 8), done.stderr
