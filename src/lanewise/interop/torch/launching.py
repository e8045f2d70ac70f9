"""Runs a job below autograd: on the tensors' memory, or as an operator if PyTorch must see it."""

from __future__ import annotations

import importlib
from typing import Any

from lanewise.interop.torch.job import Job
from lanewise.interop.torch.tensors import is_traced, modes_are_active
from lanewise.kernel.registry import flatten


def launch(job: Job, values: tuple[Any, ...], out: Any = None) -> Any:
    results = job.replay(*job.split(values), out, job.reduction)
    if results is not NotImplemented:
        return results
    if modes_are_active() or any(map(is_traced, flatten(values, out))):
        return _operator().call(job, values, out)
    return job.run(values, out)


def launch_each(job: Job, values: tuple[Any, ...], out: Any = None) -> Any:
    """The same for a foreach."""
    if modes_are_active() or any(map(is_traced, flatten(values, out))):
        return _operator().foreach(job, values, out)
    return job.kernel._run_foreach(*job.split(values), out)


def _operator() -> Any:
    """Loaded on first need: eager training never pays for registering the operators."""
    return importlib.import_module("lanewise.interop.torch.operator")
