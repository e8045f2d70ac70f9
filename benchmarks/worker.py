"""Runs suites in this process, which is limited to their cores before any library starts threads.

Each row is printed as a line of JSON.
"""

import importlib
import json
import os
import platform
import re
import sys
import traceback
from importlib import metadata
from pathlib import Path

from benchmarks.suites import SUITES

LIBRARIES = ("numpy", "scipy", "torch", "jax", "cupy", "numba", "numexpr", "llvmlite")


def _machine(device):
    import torch

    from benchmarks.timing import copy_bandwidth
    from lanewise.runtime.llvm import host

    packages = metadata.packages_distributions()
    versions = {x: metadata.version(packages[x][0]) for x in LIBRARIES if x in packages}
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    found = {"cpu": f"{model[1] if model else platform.machine()} ({host().cpu})"}
    if device == "cuda":
        found |= {"gpu": torch.cuda.get_device_name(), "copy": copy_bandwidth()}
    return found | {"versions": {"Python": platform.python_version(), **versions}}


def main(share, shares, *names):
    """Runs every `shares`th job, from the one numbered `share`."""
    device, cores = SUITES[names[0]].device, SUITES[names[0]].cores
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
        os.environ |= {"OMP_NUM_THREADS": str(cores), "JAX_PLATFORMS": "cpu"}
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    jobs = []
    for name in names:
        module, function = SUITES[name].function.split(".")
        listed = getattr(importlib.import_module(f"benchmarks.suites.{module}"), function)(device)
        jobs += [(name, job) for job in listed]
    jobs = jobs[int(share) :: int(shares)]
    print(json.dumps({"machine": _machine(device), "jobs": len(jobs)}), flush=True)
    for name, job in jobs:
        try:
            message = {"suite": name, "row": job()}
        except Exception:
            message = {"suite": name, "failure": traceback.format_exc()}
        print(json.dumps(message), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
