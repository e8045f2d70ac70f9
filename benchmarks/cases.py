"""A piece of elementwise work: its inputs, and how it is run, checked and timed for each peer."""

import functools
import sys
from collections.abc import Callable
from typing import NamedTuple

import torch

from benchmarks.peers import PEERS, to_tensor
from benchmarks.timing import ROUNDS, seconds_a_call

# The mean difference from our result that a peer may show, relative to the mean size. Eager
# libraries round each step to a half type.
_TOLERANCES = {
    torch.float8_e4m3fn: 3e-2,
    torch.bfloat16: 3e-2,
    torch.float16: 5e-3,
    torch.float64: 1e-8,
}
_USUAL_TOLERANCE = 1e-4


class Random(NamedTuple):
    """An array of uniform values; with no `low`, of random bits."""

    shape: tuple[int, ...]
    dtype: str
    low: float | None = -6
    high: float = 6

    def make(self, device):
        dtype = getattr(torch, self.dtype)
        if self.low is None:
            bits = torch.randint(-(2**15), 2**15, self.shape, dtype=torch.int16, device=device)
            return bits.view(dtype)
        if dtype.is_complex:
            parts = Random((*self.shape, 2), str(dtype.to_real())[6:], -2, 2)
            return torch.view_as_complex(parts.make(device))
        drawn = torch.float64 if dtype is torch.float64 else torch.float32
        values = torch.empty(self.shape, dtype=drawn, device=device)
        return values.uniform_(self.low, self.high).to(dtype)


class Case(NamedTuple):
    name: str
    formula: Callable
    bases: tuple[Random, ...]
    view: Callable = lambda *arrays: arrays
    """Takes the operands from the bases, in a way that every array library can."""
    group: str = ""


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def agree(ours, theirs, least_tolerance=0):
    for a, b in zip(as_tuple(ours), as_tuple(theirs), strict=True):
        a, b = to_tensor(a).detach(), to_tensor(b).detach()
        if a.shape != b.shape:
            return False
        if not (a.is_floating_point() or a.is_complex()):
            close = torch.equal(a, b.to(a.dtype))
        else:
            tolerance = max(_TOLERANCES.get(a.dtype, _USUAL_TOLERANCE), least_tolerance)
            a, b = (x.float() if x.element_size() <= 2 else x for x in (a, b))
            # Squashed, so that the few huge values beside a pole do not decide.
            difference = ((a - b).abs() / (1 + a.abs())).nan_to_num(0, 1, 1)
            size = (a.abs() / (1 + a.abs())).nan_to_num(0)
            unlike = (a.isfinite() != b.isfinite()).float().mean()
            close = difference.mean() <= tolerance * size.mean() and unlike <= tolerance
        if not close:
            return False
    return True


def compare(name, makers, device, hide_host=False, least_tolerance=0, rounds=ROUNDS, **facts):
    """A row of results. `makers` give each library's call, lanewise's first and its oracle next."""
    runs, differing, ours = {}, [], None
    for peer, make in makers.items():
        try:
            run = make()
            result = run()
        except Exception as error:
            if peer == "lanewise":
                raise
            print(f"{name}: {peer} is left out: {error!r:.120}", file=sys.stderr)
            continue
        if peer == "jax.jit":
            sys.modules["jax"].block_until_ready(result)
        if peer == "lanewise":
            ours = result
        elif not agree(ours, result, least_tolerance):
            if len(runs) == 1:
                raise AssertionError(f"{name}: lanewise and {peer} disagree")
            differing.append(peer)
        runs[peer] = run
    seconds = seconds_a_call(runs, device, hide_host, rounds)
    return {"case": name, "seconds": seconds, "differing": differing, **facts}


def _peak_bytes(run):
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    run()
    return torch.cuda.max_memory_allocated() - before


def peak_memory(runs):
    """A note of the GPU memory that each peer's call takes."""
    peaks = (f"{peer} {_peak_bytes(run) / 2**20:.0f}" for peer, run in runs.items())
    return f"peak MiB: {', '.join(peaks)}"


def measure(case, peers, device):
    torch.manual_seed(0)
    bases = [base.make(device) for base in case.bases]
    if device == "cuda":
        torch.cuda.synchronize()
    results = [to_tensor(x) for x in as_tuple(PEERS["lanewise"](case, bases)())]
    moved = sum(x.numel() * x.element_size() for x in (*case.view(*bases), *results))
    facts = {"bytes": moved, "elements": results[0].numel(), "group": case.group}
    del results
    makers = {peer: functools.partial(PEERS[peer], case, bases) for peer in peers}
    return compare(case.name, makers, device, **facts)


def jobs_for(cases, peers, device):
    return [functools.partial(measure, case, peers, device) for case in cases]
