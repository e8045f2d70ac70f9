"""Kernels on a real GPU among PyTorch's and CuPy's own work."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits

pytestmark = pytest.mark.gpu

# Of `torch.cuda._sleep`: about 50 ms, in which a launch on the wrong stream would run too early.
DELAY_CYCLES = 10**8


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch was built without CUDA")
    yield torch
    torch.cuda.empty_cache()


def affine(factor):
    """A kernel whose code no other test has loaded, if the factor is new."""
    return lw.kernel(lambda x, shift: x * factor + shift)


def test_a_side_stream_is_followed_and_not_waited_for(torch):
    kernel, x = affine(2), torch.zeros(2**20, device="cuda")

    def calls():
        return kernel(x, 1.0), kernel.sum(x, 1.0), kernel.foreach([x, x], 1.0)[1]

    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda.synchronize()
        x.fill_(1)
        calls()
        torch.cuda._sleep(10 * DELAY_CYCLES)
        x.fill_(3)
        result, total, entry = calls()
        assert not stream.query()
    stream.synchronize()
    assert (result == 7).all() and (entry == 7).all() and total == 7 * 2**20


@pytest.mark.parametrize("per_thread", [False, True])
def test_cupy_streams(per_thread):
    cupy = pytest.importorskip("cupy")
    delay = cupy.RawKernel(
        'extern "C" __global__ void delay(float* x, long long cycles) {'
        "long long start = clock64(); while (clock64() - start < cycles); x[threadIdx.x] = 3; }",
        "delay",
    )
    kernel = affine(2)
    with cupy.cuda.Stream.ptds if per_thread else cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(256, "float32")
        kernel(x, 1.0)
        delay((1,), (256,), (x, np.int64(DELAY_CYCLES)))
        assert (kernel(x, 1.0).get() == 7).all()


def test_first_calls_from_new_threads(torch):
    x = torch.arange(1000.0, device="cuda")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda factor: affine(factor)(x, 1.0), range(101, 109)))
    for factor, result in enumerate(results, 101):
        assert torch.equal(result, x * factor + 1)


def test_first_calls_under_graph_capture(torch):
    kernel, tabled = affine(37), lw.kernel(lambda x: lw.lgamma(x) + 37 * x)
    x, shift = torch.zeros(300, 1000, device="cuda"), torch.zeros((), device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = kernel(x, shift)
        rows = kernel.sum(x, shift, axis=0)
        entries = kernel.foreach([x, x[1]], shift)
        looked_up = tabled(x.half())
    for value in (1, 2):
        x.fill_(value)
        shift.fill_(5 * value)
        graph.replay()
        assert all((each == 42 * value).all() for each in (result, *entries))
        assert (rows == 300 * 42 * value).all()
        assert (looked_up == 37 * value).all()


@pytest.mark.parametrize("side", [46_341, 65_537], ids=["2^31", "2^32"])
def test_more_elements_than_32_bits_count(torch, side):
    if torch.cuda.mem_get_info()[0] < 5 * side * side:
        pytest.skip("needs more GPU memory")
    x = torch.randint(-100, 100, (side, side), dtype=torch.int8, device="cuda")
    for other in (x, x[0], x.T):
        assert torch.equal(lw.add(x, other), x + other)
    rows = torch.cat([part.sum(1) for part in x.split(1024)])
    identity = lw.kernel(lambda value: value)
    assert torch.equal(identity.sum(x, axis=1), rows)
    assert identity.sum(x) == rows.sum()


def test_a_small_view_whose_offsets_pass_32_bits(torch):
    view = torch.empty(2**32 + 200, dtype=torch.int8, device="cuda").as_strided((3, 50), (2**31, 1))
    values = torch.arange(-75, 75, dtype=torch.int8, device="cuda").reshape(3, 50)
    lw.neg(values, out=view)
    assert torch.equal(lw.neg(view), values)


def test_the_next_call_works_after_an_output_that_does_not_fit(torch):
    x = torch.ones(2**20, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        lw.mul(x, x[:, None])
    assert torch.equal(lw.mul(x, x), x)


def mixture(x, y):
    if x > y:
        return lw.tanh(x) * y + lw.lgamma(abs(y)) / x
    return lw.sin(x * y) - lw.sqrt(abs(x)) * lw.exp(y) + x // y


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_any_bit_pattern_gives_the_cpus_bits(gpu_library, dtype):
    generator = np.random.default_rng(0)
    patterns = generator.integers(0, 256, (2, 2**18), np.uint8).view(dtype)
    x, y = np.concatenate([patterns, generator.uniform(-6, 6, (2, 2**16)).astype(dtype)], axis=1)
    kernel = lw.kernel(mixture)
    result = kernel(gpu_library.array(x), gpu_library.array(y))
    assert_same_bits(gpu_library.numpy(result), kernel(x, y))


GREEN_CONTEXT = """
import torch, lanewise as lw
from torch.cuda.green_contexts import GreenContext

x = torch.zeros(1 << 20, device="cuda")
lw.add(x, x), lw.add(x, x), torch.cuda.synchronize()
context = GreenContext.create(num_sms=16, device_id=0)
context.set_context()
for kernel in (lw.add, lw.kernel(lambda a, b: a + b + 0 * a)):
    x.fill_(0)
    torch.cuda._sleep(400_000_000)
    x.fill_(1)
    print(kernel(x, x).min().item())
"""


def test_launches_are_ordered_within_a_green_context():
    """The first kernel was loaded before the context was made, and the second inside it."""
    pytest.importorskip("torch.cuda.green_contexts")
    output = subprocess.check_output([sys.executable, "-c", GREEN_CONTEXT], text=True)
    assert output.split() == ["2.0", "2.0"]


FOREIGN_CONTEXT = """
import ctypes, torch, lanewise as lw

x, y = torch.zeros(2, 1 << 20, device="cuda")
lw.add(x, x, out=y), torch.cuda.synchronize()
assert not ctypes.CDLL("libcuda.so.1").cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)
torch.cuda._sleep(400_000_000)
x.fill_(1)
print(lw.add(x, x, out=y).min().item())
"""


def test_launches_are_ordered_within_a_foreign_context():
    pytest.importorskip("torch")
    assert subprocess.check_output([sys.executable, "-c", FOREIGN_CONTEXT], text=True) == "2.0\n"
