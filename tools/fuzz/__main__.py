"""Runs trials for some minutes, and prints each one that fails."""

import argparse
import itertools
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from lanewise.devices.cuda_code import CAPABILITIES
from tools.fuzz.array_code import arrays
from tools.fuzz.compilers import compile_with
from tools.fuzz.control_flow import expressions, language, logic
from tools.fuzz.draws import draws
from tools.fuzz.formulas import formula
from tools.fuzz.gradients import gradient, modes
from tools.fuzz.objects import objects
from tools.fuzz.rows import rows
from tools.fuzz.saved import saved
from tools.fuzz.tables import table
from tools.fuzz.workers import Worker

_TRIALS = (language, logic, expressions, formula, table, draws, gradient, modes)
_TRIALS += (arrays, objects, rows, saved)
KINDS = {trial.__name__: trial for trial in _TRIALS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0, help="the first seed of each kind")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--capability", type=int, choices=CAPABILITIES, help="write an older PTX")
    parser.add_argument("--ptxas", help="an assembler to use in place of the driver's")
    options = parser.parse_args()
    deadline, turns, failed = time.monotonic() + 60 * options.minutes, itertools.count(), []

    def work(_: int) -> None:
        with closing(Worker(partial(compile_with, options.capability, options.ptxas))) as worker:
            while time.monotonic() < deadline:
                offset, position = divmod(next(turns), len(options.kinds))
                kind, seed = options.kinds[position], options.seed + offset
                if failure := worker.run(KINDS[kind], seed):
                    print(f"FAILED {kind} {seed}\n{failure}", flush=True)
                    failed.append(f"{kind} {seed}")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        os.environ |= {"LANEWISE_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
        list(pool.map(work, range(options.jobs)))
    print(f"{next(turns)} trials; those that failed: {', '.join(failed) or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
