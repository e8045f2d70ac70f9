"""Tables for costly kernels of one 16-bit operand give the bits that computing gives."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.device import Counters
from lanewise.devices.memo import MemoisingDevice
from tests.support.gpu_launch import laid_out, layout_of, on_each_gpu, variant_of
from tests.support.libraries import assert_same_bits, numpy_dtype


def costly(x):
    return lw.lgamma(x) * lw.tanh(x)


def with_a_number(x, scale):
    return costly(x) * scale


def with_a_loop(x):
    while x != 1:
        x = x - 1
    return costly(x)


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))


def computed(x):
    """Half types are computed in float32 and rounded once."""
    with np.errstate(all="ignore"):
        return lw.kernel(costly)(x.astype(np.float32)).astype(x.dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_value(library, dtype):
    if not library.supports(dtype):
        pytest.skip(f"{library} has no {dtype}")
    x, kernel = every_value(dtype), lw.kernel(costly)
    assert "memo" in kernel.explain(library.array(x))
    assert_same_bits(library.numpy(kernel(library.array(x))), computed(x))


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "arrangement"),
    [((5,), {}), ((70_001,), {}), ((300, 301), {"padding": 3}), ((128, 96), {"order": (0, 1)})],
)
def test_any_layout_on_the_gpu(gpu, shape, arrangement):
    x, out = laid_out(shape, "float16", **arrangement), laid_out(shape, "float16")
    x[...] = np.random.default_rng(0).choice(every_value("float16"), shape)
    device = MemoisingDevice(gpu().device, 0, gpu().device.upload)
    with gpu().memory([x, out]) as pointers:
        program = variant_of(costly, [x]).program()
        device.plan(program, layout_of([x], [out], 1), pointers, Counters()).run(pointers, [])
    assert_same_bits(out, computed(x))


@pytest.mark.parametrize(
    ("function", "numbers"), [(lambda x: -x, ()), (with_a_number, (2.0,)), (with_a_loop, ())]
)
def test_kernels_that_get_no_table(function, numbers):
    assert "memo" not in lw.kernel(function).explain(np.ones(4, np.float16), *numbers)
