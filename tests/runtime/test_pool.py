"""Threads, forks and exits around real kernels. What could hang runs in a process of its own."""

import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import lanewise as lw

lw.set_num_threads(3)
x = np.arange(1 << 20, dtype=np.float64)

def is_right():
    return np.array_equal(lw.add(x, x), 2 * x)

def workers():
    names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
    return names.count("lanewise\\n")

def in_a_child(work):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    signal.alarm(60)
    os._exit(0 if work() else 1)
"""


def run_script(tmp_path, body):
    script = tmp_path / "script.py"
    script.write_text(PRELUDE + textwrap.dedent(body))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_small_calls_start_no_thread_and_large_ones_obey_the_limit(tmp_path):
    body = """
    lw.add(x[:1000], x[:1000])
    print(workers(), is_right(), workers())
    lw.set_num_threads(5)
    print(is_right(), workers())
    """
    assert run_script(tmp_path, body) == "0 True 2\nTrue 4"


def test_many_threads_compile_and_call_at_once():
    x = np.arange(300_000, dtype=np.float64)
    together = threading.Barrier(8)

    @lw.kernel(static=("n",))
    def scaled(x, n):
        return x * n + 0.125

    def work(thread):
        together.wait()
        return all(
            np.array_equal(scaled(x[::step], n), x[::step] * n + 0.125)
            for n in (thread, 100, 101)
            for step in (1, -1, 2) * 3
        )

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(8)))


def test_a_child_starts_its_own_workers(tmp_path):
    body = """
    assert is_right()
    print(in_a_child(lambda: is_right() and workers() == 2 and in_a_child(is_right)), is_right())
    """
    assert run_script(tmp_path, body) == "True True"


def test_forks_while_other_threads_run_and_compile(tmp_path):
    body = """
    @lw.kernel(static=("n",))
    def shifted(x, n):
        return x + n

    def is_new_kernel_right(n):
        return np.array_equal(shifted(x[:99], n), x[:99] + n)

    def repeat(work):
        while not stop.is_set():
            results.append(work())

    stop, results = threading.Event(), [is_right(), is_new_kernel_right(0)]
    jobs = [is_right, lambda: is_new_kernel_right(len(results))]
    threads = [threading.Thread(target=repeat, args=[job]) for job in jobs]
    for thread in threads:
        thread.start()
    children = [in_a_child(lambda: is_right() and is_new_kernel_right(-n)) for n in range(1, 9)]
    stop.set()
    for thread in threads:
        thread.join()
    print(all(children), all(results))
    """
    assert run_script(tmp_path, body) == "True True"


def test_a_fork_from_a_signal_handler_leaves_the_child_an_error(tmp_path):
    """The child has lost the blocks that its parent's workers were on."""
    body = """
    def fork(*args):
        if child := os.fork():
            os.waitpid(child, 0)
            raise KeyboardInterrupt

    ones = np.broadcast_to(np.float64(1), (1 << 36,))
    lw.neg.sum(ones[:9999])
    signal.signal(signal.SIGALRM, fork)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        print(lw.neg.sum(ones) == -ones.size)
    except RuntimeError as error:
        print("forked" in str(error) and is_right())
    except KeyboardInterrupt:
        pass
    """
    assert run_script(tmp_path, body) == "True"


def test_exit_with_the_pool_at_work(tmp_path):
    body = """
    def forever():
        while True:
            lw.add(x, x)

    print(is_right())
    for _ in range(2):
        threading.Thread(target=forever, daemon=True).start()
    time.sleep(0.1)
    """
    assert run_script(tmp_path, body) == "True"


def test_a_system_that_refuses_threads_costs_only_time(tmp_path):
    body = """
    import resource

    out = np.empty_like(x)
    lw.add(x[:9], x[:9], out=out[:9])
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (4 << 20), before[1]))  # under one stack
    lw.add(x, x, out=out)
    resource.setrlimit(resource.RLIMIT_AS, before)
    print(workers(), np.array_equal(out, 2 * x), is_right(), workers())
    """
    assert run_script(tmp_path, body) == "0 True True 2"
