"""How time grows with size and falls with threads, and that memory stays flat."""

import itertools
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np

import lanewise as lw
from benchmarks import formulas
from benchmarks.cases import Case, Random, measure


def _product(times, transposed, device):
    side = 8192 if device == "cuda" else 4096
    shape = (side * times, side)
    bases = Random(shape, "float32"), Random(shape[::-1] if transposed else shape, "float32")
    name = f"`a * b{'.T' * transposed}`, {shape[0]}×{side}"
    case = Case(name, formulas.product, bases, lambda a, b: (a, b.T if transposed else b))
    return measure(case, ("lanewise", "PyTorch"), device)


def _gelu(threads):
    before = lw.get_num_threads()
    lw.set_num_threads(threads)
    name = f"tanh-GELU, 2^22 elements, lanewise on {threads} thread{'s' * (threads > 1)}"
    try:
        return measure(
            Case(name, formulas.gelu, (Random((2**22,), "float32"),)), ["lanewise"], "cpu"
        )
    finally:
        lw.set_num_threads(before)


def _resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def _changing_shapes(calls=10**6):
    values, sizes, elements = np.ones(2**20, np.float32), [], 0
    start = time.perf_counter()
    for call, (step, length) in enumerate(itertools.product(range(1, 10_001), range(1, 101))):
        if call == calls // 10:
            sizes.append(_resident_mib())
        elements += lw.neg(values[::step][:length]).size
    return {
        "case": "a million calls, each with a new shape or stride",
        "seconds": {"lanewise": time.perf_counter() - start},
        "elements": elements,
        "note": f"memory grew {_resident_mib() - sizes[0]:.1f} MiB over the last 900,000",
    }


def jobs(device):
    found = [partial(_product, n, turned, device) for turned in (False, True) for n in (1, 10)]
    if device == "cpu":
        found += [partial(_gelu, 1), partial(_gelu, 2), _changing_shapes]
    return found
