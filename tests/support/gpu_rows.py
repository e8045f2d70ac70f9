"""Runs kernels that reduce along rows on a GPU, simulated or real, with NumPy arrays."""

import numpy as np

from lanewise.devices.device import Counters
from lanewise.ir.dtypes import BY_NAME
from lanewise.ir.lowering import element
from lanewise.ir.node import node
from lanewise.ir.program import Program
from lanewise.ir.reductions import accumulator
from lanewise.ir.simplify import build, cast
from lanewise.kernel.job import job_for
from lanewise.layout.iteration import Layout
from tests.support.gpu_launch import laid_out
from tests.support.libraries import numpy_dtype
from tests.support.pairwise import pairwise


def _run(gpu, plan, arrays, numbers=()):
    scratch = laid_out((max(plan.scratch_bytes, 1),), "uint8")
    with gpu.memory([*arrays, scratch]) as pointers:
        assert plan.run(pointers[:-1], list(numbers), 0, pointers[-1]) == 0


def _array(shape, strides, dtype):
    buffer = laid_out((int(np.prod(shape)) * dtype.itemsize,), "uint8")
    return np.ndarray(shape, numpy_dtype(dtype.name), buffer, 0, strides)


def run_kernel(gpu, kernel, *arrays, outs=None):
    """The kernel's results, and for each of its passes whether that is fused.

    Any `outs` must be laid out as new results would be.
    """
    job = job_for(kernel, len(arrays))
    call = job.describe(arrays)
    launch = job.launch(call)
    outs = outs or [_array(*each) for each in launch.results]
    addresses = [array.ctypes.data for array in (*arrays, *outs)]
    plan, steps = launch.passes(gpu.device, launch.program, launch.layout, addresses)
    _run(gpu, plan, [*arrays, *outs], launch.slots(call.numbers))
    return outs, [step.source.is_fused for step in steps]


def check_columns(gpu, x, combiner="add"):
    """Stores `x` less its row's maximum, and reduces that and `x` down the columns too."""
    dtype = BY_NAME[x.dtype.name]
    term, total = element(0, dtype), accumulator(combiner, dtype)
    shifted = build("sub", dtype, term, node("reduce", dtype, (term,), ("maximum", 0)))
    program = Program([dtype], [dtype] * 3, [shifted, shifted, term])
    totals = [element(0, total), cast(element(1, total), dtype)]
    finish = Program([total] * 2, [total, dtype], totals, [BY_NAME["float64"]])
    outs = [
        laid_out(x.shape, dtype.name),
        *(laid_out(x.shape[-1:], y.name) for y in (total, dtype)),
    ]
    strides = tuple(np.broadcast_to(each, x.shape).strides[::-1] for each in (x, *outs))
    layout = Layout(x.shape[::-1], strides, tuple(y.itemsize for y in (x, *outs)), 1, (False,) * 4)
    addresses = [each.ctypes.data for each in (x, *outs)]
    combiners = (None, combiner, combiner)
    plan = gpu.device.plan_rows(program, finish, combiners, layout, addresses, Counters())
    _run(gpu, plan, [x, *outs])
    expected, down = x - x.max(-1, keepdims=True), range(x.ndim - 2, -1, -1)
    np.testing.assert_array_equal(outs[0], expected)
    np.testing.assert_array_equal(outs[1], pairwise(expected, down, combiner).ravel())
    np.testing.assert_array_equal(outs[2], pairwise(x, down, combiner).ravel().astype(x.dtype))
