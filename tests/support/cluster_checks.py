"""A user's script for a Dask cluster. Its kernels are in a cell, which workers cannot read."""

import linecache
import sys
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import lanewise as lw

WORKERS, WORKER_BYTES = 2, 400 * 2**20
CHUNK, CHUNKS = 2**21, 64

CELL = """
import lanewise as lw

def fold(x):
    if x > 1:
        return 2 - x
    return x

@lw.kernel
def tent(x, height=1.0):
    return height * fold(x)
"""


def run_cell():
    linecache.cache["<cell>"] = (len(CELL), None, CELL.splitlines(True), "<cell>")
    variables = {"__name__": "__main__"}
    exec(compile(CELL, "<cell>", "exec"), variables)
    return variables["tent"]


def ramp(block_id=None):
    return np.tile([0.0, 0.5, 1.0, 1.5], CHUNK // 4)


def pool_threads():
    names = [path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")]
    return names.count("lanewise")


def variants(kernel):
    return sum(kernel.cache_info())


def check(client):
    tent = run_cell()
    x = da.map_blocks(ramp, chunks=((CHUNK,) * CHUNKS,), meta=np.empty(0))
    assert x.nbytes > WORKERS * WORKER_BYTES
    client.run(lw.set_num_threads, 4)
    assert tent.mean(x, height=4.0).compute() == 2.0
    assert lw.grad(tent).sum(x).compute() == x.size / 2
    assert tent(x).max().compute() == 1.0
    assert tent(x, height=3.0)[-4:].compute().tolist() == [0.0, 1.5, 3.0, 1.5]
    assert list(client.run(variants, tent).values()) == [1] * WORKERS
    assert list(client.run(pool_threads).values()) == [0] * WORKERS
    client.run(lambda: lw.exp(ramp()).size)
    assert all(client.run(pool_threads).values())


if __name__ == "__main__":
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=2,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=sys.argv[1],
        ) as cluster,
        Client(cluster) as client,
    ):
        check(client)
    print("passed")
