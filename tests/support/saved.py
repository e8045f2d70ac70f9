"""A kernel's call as an exported program would hold it, without the seconds of tracing one."""

from lanewise.interop.torch import abstract, saving
from lanewise.interop.torch.decomposing import decompose
from lanewise.kernel.job import job_for


def packed(kernel, *values):
    """The arguments of the operator."""
    job = job_for(kernel, len(values))
    return saving.pack(job, values, abstract.promise(job, values, ()).outputs)


def run_saved(kernel, *values):
    name, tensors, sizes = packed(kernel, *values)
    return tuple(saving.SAVED[name].call(tensors, sizes))


def run_decomposed(kernel, *values):
    return tuple(decompose(*packed(kernel, *values)))
