"""Totals across the threads of a block, against the promised order."""

import numpy as np
import pytest

from lanewise.codegen.builder import F32, I32, constant
from lanewise.codegen.gpu.argument import Argument, Reader
from lanewise.codegen.gpu.kernels import elementwise_kernel
from lanewise.codegen.gpu.totals import Combiner, across_block
from lanewise.devices.device import Counters
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.lowering import element
from lanewise.ir.program import Program
from lanewise.layout.grid import Grid, plan_grid
from lanewise.layout.walk import place
from tests.support.gpu_launch import laid_out, layout_of, on_each_gpu
from tests.support.pairwise import pairwise


@on_each_gpu
@pytest.mark.parametrize(("packs", "lanes", "warps"), [(4, 32, 6), (8, 4, 1), (64, 32, 6)])
def test_every_thread_of_a_team_gets_its_total(gpu, packs, lanes, warps):
    threads, gpu = 192, gpu()
    x = laid_out((threads // lanes, packs, lanes), "float32")
    x[...] = np.random.default_rng(0).normal(size=x.shape)
    by_thread = laid_out((threads, packs), "float32")
    by_thread[...] = x.transpose(0, 2, 1).reshape(threads, packs)
    out, argument = laid_out((threads,), "float64"), Argument(2, 0, 0, 32)

    def emit(thread):
        function, combiner = thread.function, Combiner(thread, "add", FLOAT32)
        source, target = Reader(thread, argument).pointers
        own = thread.load(F32.by(packs), function.offset(source, thread.index, F32.by(packs)), 4)
        total = combiner.packs_across_lanes(function.split(own, 1), lanes)
        if warps > 1:
            level = (packs * lanes).bit_length() - 1
            slots, count = [thread.shared_memory(64)], constant(I32, warps)
            (total,) = across_block(thread, [combiner], [total], slots, 8, count, level)
        total = combiner.widen(total)
        thread.store(total, function.offset(target, thread.index, total.type), 8)
        function.finish()

    program = Program([FLOAT32], [FLOAT32], [element(0, FLOAT32)])
    model = plan_grid(place(layout_of([x], [x], 0), [0, 0], [True]), 1)
    kernel = elementwise_kernel(program, model, False)
    kernel = kernel._replace(key=emit, threads=threads, argument=argument, emit=emit)
    launch = gpu.device._launch(kernel, Grid(None, 1, []), [0, 0], [0, 1], Counters())
    with gpu.memory([by_thread, out]) as pointers:
        gpu.device._plan(program, [launch]).run(pointers, [])
    expected = pairwise(x.reshape(-1, warps * packs * lanes))
    np.testing.assert_array_equal(out, expected.repeat(warps * lanes))
