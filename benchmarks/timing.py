"""Times several ways of doing one thing, in turns, so that all meet the same conditions."""

import statistics
import time
from functools import partial

import torch

ROUNDS = 7
# A batch of calls lasts about this long, and a slow peer gets no more turns than fit the limit.
BATCH_SECONDS = 0.004
LIMIT_SECONDS = 0.6
# About 1 ms for each call: time for the host to queue a whole batch before the GPU starts on it.
HEAD_START_CYCLES = 2_000_000


def _on_host(run, count):
    start = time.perf_counter()
    for _ in range(count):
        run()
    return (time.perf_counter() - start) / count


def _on_device(run, count, hide_host=False):
    """Between two events on the stream, the first of them queued behind earlier calls."""
    start, end = torch.cuda.Event(True), torch.cuda.Event(True)
    if hide_host:
        torch.cuda._sleep(HEAD_START_CYCLES * (count + 2))
    run()
    run()
    start.record()
    for _ in range(count):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / count


def _until_ready(run, count):
    """JAX has streams of its own, so it is timed on the host, over a longer batch."""
    import jax

    jax.block_until_ready(run())
    start = time.perf_counter()
    for _ in range(4 * count):
        result = run()
    jax.block_until_ready(result)
    return (time.perf_counter() - start) / (4 * count)


def seconds_a_call(runs, device, hide_host=False, rounds=ROUNDS):
    """For each run: on the CPU the best of its batches, and on the GPU their median."""
    on_device = partial(_on_device, hide_host=hide_host)
    clocks = {
        name: _on_host if device == "cpu" else _until_ready if name == "jax.jit" else on_device
        for name in runs
    }
    first = {name: min(clocks[name](run, 1) for _ in range(2)) for name, run in runs.items()}
    times = {name: [] for name in runs}
    for turn in range(rounds * (3 if device == "cpu" else 1)):
        for name, run in runs.items():
            if turn < 2 or turn * first[name] < LIMIT_SECONDS:
                count = max(1 if device == "cpu" else 4, round(BATCH_SECONDS / first[name]))
                times[name].append(clocks[name](run, count))
    pick = min if device == "cpu" else statistics.median
    return {name: pick(found) for name, found in times.items()}


def copy_bandwidth():
    """Bytes read and written a second, in a 1 GiB copy on the GPU."""
    source = torch.randint(0, 256, (2**30,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * 2**30 / seconds_a_call({"copy": lambda: target.copy_(source)}, "cuda")["copy"]
