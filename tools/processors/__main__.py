"""Compares every built-in in every dtype, and random kernels, with other processors' code.

A machine whose code cannot run here is only compiled for and linked.
"""

import argparse
import os
import sys
import tempfile
import traceback
from contextlib import ExitStack

from lanewise.runtime import llvm
from tools.processors.cases import every_case
from tools.processors.running import linked, obstacle, runner


def check(machine: str, random_count: int) -> bool:
    """Prints each failure and a summary. Returns whether all went well."""
    reason, count, failures = obstacle(machine), 0, 0
    with ExitStack() as stack:
        running = None if reason else stack.enter_context(runner(machine))
        for case in every_case(random_count):
            count += 1
            try:
                running.compare(case) if running else linked(case.describe(), machine)
            except Exception:
                print(case.name, traceback.format_exc(limit=-1), sep="\n", flush=True)
                failures += 1
    done = f"compiled, not run ({reason})" if reason else f"compared with {llvm.host().cpu}"
    print(f"{machine}: {count} kernels {done}; {failures} failed", flush=True)
    return not failures


def main() -> int:
    others = [name for name, machine in llvm.MACHINES.items() if machine != llvm.host()]
    parser = argparse.ArgumentParser(prog="python -m tools.processors", description=__doc__)
    parser.add_argument("--machine", action="append", choices=others, help="default: all of these")
    parser.add_argument("--random", type=int, default=100, help="the number of random kernels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LANEWISE_CACHE_DIR"] = folder
        passed = [check(machine, options.random) for machine in options.machine or others]
    return int(not all(passed))


sys.exit(main())
