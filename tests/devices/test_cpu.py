"""The CPU device: which calls compile, what is kept, and real loops against guard pages."""

import os
import subprocess
import sys

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices import cpu
from lanewise.runtime import llvm
from tests.support.libraries import assert_same_bits
from tests.support.plans import random_shape, random_view


def built(kernel):
    info = kernel.cache_info()
    return info.compiled + info.loaded


def test_new_sizes_and_strides_compile_nothing():
    kernel = lw.kernel(lambda a, b: a * b + 1001)
    x = np.arange(90_000, dtype=np.float32).reshape(300, 300)
    pairs = [(x, x), (x, x.T), (x[::-1], x[:, ::-1]), (x[:7, :3], x[0, :3]), (x[0, :1], x[1, :1])]
    for a, b in [*pairs, (x, x.astype(">f4")), (x[:, ::3], x[:, 1::3])]:
        assert np.array_equal(kernel(a, b), a * b + 1001)
    assert built(kernel) == 1
    for rows in (300, 20):
        assert np.array_equal(kernel(x[:rows], x[:rows, :1]), x[:rows] * x[:rows, :1] + 1001)
    assert built(kernel) == 2


def test_a_plan_outlives_the_eviction_of_its_loop(monkeypatch):
    monkeypatch.setattr(cpu, "MAX_LOOPS", 2)
    kernel = lw.kernel(static=("n",))(lambda x, n: x * n - 1002)
    x = np.arange(100)
    for n in [*range(3, 9)] * 2:
        assert np.array_equal(kernel(x, n), x * n - 1002)
    assert len(cpu.cpu_device()._loops) == 2


SCRIPT = """
import sys, numpy as np, lanewise as lw
kernel = lw.kernel(lambda x, scale: x * (scale + 1003))
print(kernel(np.arange(3), 2).tolist(), *kernel.cache_info()[:2], "llvmlite.binding" in sys.modules)
"""


def test_a_second_process_reads_the_disk_and_does_not_load_llvm(tmp_path):
    def run():
        environment = {**os.environ, "LANEWISE_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)

    assert [run(), run()] == ["[0, 1005, 2010] 1 0 True\n", "[0, 1005, 2010] 0 1 False\n"]


@pytest.mark.parametrize("dtypes", [("i1", "i1"), ("u2", "i8"), ("i4", "c16"), ("?", "f2")])
def test_generated_loops_stay_between_guard_pages(dtypes):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = random_shape(rng, 30_000)
        a, b = (random_view(rng, shape, np.dtype(dtype), broadcast=True)[0] for dtype in dtypes)
        a[...], b[...] = rng.integers(0, 11, (2, *shape))
        expected = a * b
        out = random_view(rng, shape, expected.dtype)[0]
        assert np.array_equal(lw.mul(a, b, out=out), expected)


def test_padding_is_real_data():
    """The loop would never end on a lane that was padded with zeros."""

    @lw.kernel
    def doublings(x):
        count = 0
        while x < 1000:
            x = x * 2
            count += 1
        return count

    for size in range(1, 70):
        assert doublings(np.ones(size, np.int32)).tolist() == [10] * size


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_code_too_long_to_optimise_gives_the_same_bits(monkeypatch, dtype):
    def formula(x, y):
        return lw.sin(x) * lw.fmod(x, y), lw.pow(x, y) + lw.lgamma(y), lw.cast(x, "int8") // 3

    x, y = np.random.default_rng(0).integers(0, 256, (2, 8000), np.uint8).view(dtype)
    expected = lw.kernel(formula)(x, y)
    monkeypatch.setenv("LANEWISE_CACHE_BYTES", "0")
    monkeypatch.setattr(llvm, "MAX_OPTIMISED_CHARACTERS", 0)
    cpu.cpu_device()._loops.clear()
    kernel = lw.kernel(formula)
    results = kernel(x, y)
    cpu.cpu_device()._loops.clear()
    assert kernel.cache_info().compiled == 1
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def test_explain_says_why():
    x = np.ones((2000, 2000), np.float32)
    assert "because an operand is transposed" in lw.mul.explain(x, x.T)
    assert "because rows are short" in lw.mul.explain(x[:, :3], x[0, :3])
    assert "input 1: one value for each run" in lw.mul.explain(x, x[:, :1])
    assert "input 0: in the other byte order" in lw.neg.explain(x.astype(">f4"))
    assert "mul" in lw.mul.explain(x, x, assembly=True).partition("loop:\n")[2]
