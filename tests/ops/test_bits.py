"""`bitcast` against NumPy's views, and stochastic rounding against its documented rule."""

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import FLOAT8_NAMES, assert_same_bits, numpy_dtype
from tests.support.stream import positions, word


@pytest.mark.parametrize("name", [*FLOAT8_NAMES, "float16", "bfloat16", "float32", "float64"])
def test_bitcast_keeps_every_bit(library, name):
    if not library.supports(name):
        pytest.skip("the library lacks this dtype")
    dtype = numpy_dtype(name)
    bits = np.random.default_rng(0).integers(0, 256, 8192, np.uint8).view(f"i{dtype.itemsize}")
    floats = lw.bitcast(library.array(bits), name)
    assert library.numpy(floats).tobytes() == bits.tobytes()
    assert_same_bits(library.numpy(lw.bitcast(floats, bits.dtype.name)), bits)


def test_bitcast_reads_the_stored_value_and_has_no_gradient():
    x = np.float16([1.0, 3.3])
    assert_same_bits(lw.kernel(lambda x: lw.bitcast(x * x, "int16"))(x), (x * x).view(np.int16))
    there_and_back = lw.kernel(lambda x: lw.bitcast(lw.bitcast(x, "int64"), "float64") * x)
    assert lw.grad(there_and_back)(np.array([3.0])) == 3
    with pytest.raises(TypeError, match="another size"):
        lw.bitcast(x, "int32")
    with pytest.raises(TypeError, match="not bool"):
        lw.bitcast(np.int8([2]), "bool")


@lw.kernel
def rounded(x, dtype, seed=5):
    return lw.cast(x, dtype, rng=lw.Random(seed))


@pytest.mark.parametrize(
    ("source", "name"),
    [("float32", name) for name in (*FLOAT8_NAMES, "float16", "bfloat16")]
    + [("float64", "float32"), ("float64", "bfloat16")],
)
def test_stochastic_rounding(library, source, name):
    if not library.supports(name):
        pytest.skip("the library lacks this dtype")
    limits, rng, size = ml_dtypes.finfo(numpy_dtype(name)), np.random.default_rng(1), 20_000
    least, largest = float(limits.smallest_subnormal), float(limits.max)
    sizes = np.exp(rng.uniform(np.log(least / 8), np.log(largest), size))
    x = (sizes * rng.choice([-1, 1], size)).astype(source)
    sizes = np.abs(x.astype(float))
    gap = np.maximum(np.ldexp(float(limits.eps), np.frexp(sizes)[1] - 1), least)
    u = word(5, positions(size), 0) / 2**32
    expected = np.copysign(np.floor(sizes / gap + u) * gap, x)
    found = library.numpy(rounded(library.array(x), name))
    assert_same_bits(found, expected.astype(numpy_dtype(name)))
    assert abs(np.mean((np.abs(found.astype(float)) - sizes) / gap)) < 2 / size**0.5

    exact = np.repeat(np.array([0, -0.0, least, -largest, 1, np.inf, -np.inf, np.nan], source), 99)
    exact[-50:] = np.array(-1, f"i{exact.itemsize}").view(source)  # a NaN that a carry would wrap
    assert_same_bits(library.numpy(rounded(library.array(exact), name)), lw.cast(exact, name))


def test_stochastic_rounding_has_a_derivative_of_one_and_takes_one_draw():
    @lw.kernel
    def scaled(x, dtype):
        rng = lw.Random(5)
        return lw.cast(lw.cast(x, dtype, rng=rng), "float32") * rng.random()

    x = np.linspace(1, 2, 100, dtype=np.float32)
    for dtype in ("bfloat16", "float32"):
        assert_same_bits(
            lw.grad(scaled)(x, dtype), np.float32((word(5, positions(100), 1) >> 8) / 2**24)
        )
    assert set(rounded(np.full(99, 257), "bfloat16").astype(int)) == {256, 258}
    with pytest.raises(TypeError, match="to a float"):
        rounded(x, "int8")
    with pytest.raises(TypeError, match=r"lw\.Random"):
        lw.cast(x, "float16", rng=3)
