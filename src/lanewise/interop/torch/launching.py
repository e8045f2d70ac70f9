"""Runs a job below autograd: on the tensors' memory, or as an operator if PyTorch must see it."""

from __future__ import annotations

from typing import Any

from lanewise.arrays.torch_private import modes_are_active
from lanewise.interop.torch.tensors import is_traced
from lanewise.kernel.job import Job, Values
from lanewise.locks import imported
from lanewise.planning.foreach import flatten
from lanewise.variants.specialiser import Selection

# It is loaded on first need, so eager training never pays for registering the operators.
_OPERATOR = "lanewise.interop.torch.operator"


def launch(job: Job, values: Values, out: Any = None, ran: list[Selection] | None = None) -> Any:
    """Runs a call. The fast path adds the variant that it ran to `ran`."""
    results = job.replay(values, out, ran)
    if results is not NotImplemented:
        return results
    if modes_are_active() or any(map(is_traced, flatten(values, out))):
        return imported(_OPERATOR).call(job, values, out)
    return job.run_in_python(values, out)


def launch_each(job: Job, values: Values, out: Any, ran: list[Selection] | None = None) -> Any:
    """Runs a foreach, as `launch` does a call."""
    if modes_are_active() or any(map(is_traced, flatten(values, out))):
        return imported(_OPERATOR).foreach(job, values, out)
    return job.run_each(values, out, ran)
