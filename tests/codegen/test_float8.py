"""float8 against ml_dtypes, which differs only in giving NaN where float8_e4m3fn overflows."""

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.cuda_code import CAPABILITIES
from lanewise.ir.dtypes import BY_NAME
from lanewise.ir.evaluate import convert, from_bits, to_bits
from tests.codegen.gpu.test_ptx import check, contiguous_ptx
from tests.support.gpu_launch import launch, variant_of
from tests.support.libraries import FLOAT8_NAMES, assert_same_bits, numpy_dtype
from tests.support.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.parametrize("name", FLOAT8_NAMES)


def codes(name):
    return np.arange(256, dtype=np.uint8).view(numpy_dtype(name))


def boundaries():
    """Every float32 with 16 low bits of zeros, which includes each tie, and its two neighbours."""
    ties = np.arange(1 << 16, dtype=np.uint32) << 16
    return np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)


def rounded(x, name):
    with np.errstate(all="ignore"):
        return (np.clip(x, -448, 448) if name == "float8_e4m3fn" else x).astype(numpy_dtype(name))


def identity(x):
    return x


@pytest.mark.parametrize("step", [1, 3])
def test_every_code_and_every_boundary(library, name, step):
    if not library.supports(name):
        pytest.skip("the library has no float8")
    x = np.repeat(boundaries(), step)
    narrowed = lw.cast(library.array(x)[::step], name)
    assert_same_bits(library.numpy(narrowed), rounded(boundaries(), name))
    widened = lw.cast(library.array(np.repeat(codes(name), step))[::step], "float32")
    assert_same_bits(library.numpy(widened), codes(name).astype(np.float32))


def test_the_simulated_gpu(name):
    x, narrow, wide = boundaries(), codes(name), np.empty(256, np.float32)
    result = np.empty(x.shape, narrow.dtype)
    launch(simulated_gpu(), identity, [x], [result])
    launch(simulated_gpu(), identity, [narrow], [wide])
    assert_same_bits(result, rounded(x, name))
    assert_same_bits(wide, narrow.astype(np.float32))


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_ptx_assembles(name, capability, tmp_path):
    x = codes(name)
    ptx = contiguous_ptx(variant_of(lambda x: x * x if x > 0 else x, [x]).program(), capability)
    assert ("satfinite" in ptx) == (capability == 90)
    check(ptx, capability, tmp_path)


def test_constants_fold_alike(name):
    dtype, x = BY_NAME[name], boundaries()[::7]
    values = [from_bits(code, dtype) for code in range(256)]
    assert_same_bits(np.array(values), codes(name).astype(np.float64))
    assert all(to_bits(x, dtype) == code for code, x in enumerate(values) if x == x)
    folded = np.array([convert(each, dtype) for each in (*x.tolist(), np.inf, 1e300)])
    expected = rounded(np.append(x, np.float32([np.inf, np.inf])), name)
    assert_same_bits(folded, expected.astype(np.float64))


def test_float64_rounds_once(name):
    step = float(ml_dtypes.finfo(numpy_dtype(name)).eps)
    x = 1 + step / 2 + np.array([-(2.0**-40), 0, 2.0**-40])
    assert lw.cast(x, name).astype(np.float64).tolist() == [1, 1, 1 + step]


def test_a_kernel_computes_in_float32_and_rounds_once(name):
    x, limits = codes(name), ml_dtypes.finfo(numpy_dtype(name))
    wide = x.astype(np.float32)
    with np.errstate(all="ignore"):
        assert_same_bits(
            lw.kernel(lambda x: x * x * 0.3 + x)(x), rounded(wide**2 * 0.3 + wide, name)
        )
        assert_same_bits(lw.mul(x, np.float32([0.1])), wide * np.float32(0.1))
    assert lw.mul(x, np.float16([2])).dtype == np.float16
    assert lw.add(*map(codes, FLOAT8_NAMES)).dtype == np.float32
    assert lw.kernel(identity).sum(np.full(4096, 1 / 16, x.dtype)) == 256
    assert lw.kernel(lambda x: x * 0 + ml_dtypes.finfo(x.dtype).max)(x[:1]) == limits.max
    assert_same_bits(lw.nextafter(x[:100], x[120:121]), x[1:101])


def test_a_gradient_passes_through_a_cast(torch_library, name):
    x = torch_library.array([0.3, -2.1], "float32").requires_grad_()
    lw.kernel(lambda x: lw.cast(x, name) * x).sum(x).backward()
    expected = np.float32([0.3, -2.1]) + rounded(np.float32([0.3, -2.1]), name).astype(np.float32)
    assert_same_bits(torch_library.numpy(x.grad), expected)


def test_jax(name):
    jax = pytest.importorskip("jax")
    x = boundaries()[(1 << 16) :: 5]
    there = jax.jit(lambda x: lw.cast(x, name))(jax.numpy.asarray(x))
    assert_same_bits(np.asarray(there), rounded(x, name))
    assert_same_bits(np.asarray(lw.cast(there, "float32")), rounded(x, name).astype(np.float32))
