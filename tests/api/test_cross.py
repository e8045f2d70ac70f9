"""The cross product."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.paths import only_replays, warm


def integers(shape, dtype, seed):
    return np.random.default_rng(seed).integers(-7, 8, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.parametrize(
    ("first", "second", "dim"),
    [
        ((3,), (3,), -1),
        ((301, 3), (3,), 1),
        ((3, 77), (3, 1), 0),
        ((2, 3, 5), (4, 1, 3, 5), -2),
        ((0, 3), (1, 3), -1),
    ],
)
def test_values_are_numpys(library, dtype, first, second, dim):
    a, b = integers(first, dtype, 0), integers(second, dtype, 1)
    result = lw.cross(library.array(a), library.array(b), dim=dim)
    np.testing.assert_array_equal(
        library.numpy(result), np.cross(*np.broadcast_arrays(a, b), axis=dim), strict=True
    )


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_vector_with_itself_gives_exactly_zero(library, dtype):
    values = np.random.default_rng(0).normal(size=(500, 3, 2))
    a = library.array(
        values.view(complex)[..., 0] if dtype == "complex64" else values[..., 0], dtype
    )
    assert not library.numpy(lw.cross(a, a)).any()


@pytest.mark.parametrize("target", [0, 1])
def test_out_may_be_an_input(library, target):
    values = [integers((20000, 3), "int32", seed) for seed in range(2)]
    arrays = [library.array(each) for each in values]
    assert lw.cross(*arrays, out=arrays[target]) is arrays[target]
    assert_same_bits(library.numpy(arrays[target]), np.cross(*values))


def test_later_calls_are_replayed_for_each_dim(library):
    first, second, a, b = (integers((3, 3), "int32", seed) for seed in range(4))
    for dim in (0, 1):
        warm(lw.cross, library.array(first).T, library.array(second), dim=dim)
        with only_replays():
            result = lw.cross(library.array(a).T, library.array(b), dim=dim)
        assert_same_bits(library.numpy(result), np.cross(a.T, b, axis=dim))


def test_reversed_components_and_an_output_shifted_over_an_input():
    x, b = integers((5001, 3), "int64", 0), integers(3, "int64", 1)
    for _ in range(2):
        assert_same_bits(lw.cross(x[:, ::-1], b), np.cross(x[:, ::-1], b))
        expected = np.cross(x[:-1], b)
        assert_same_bits(lw.cross(x[:-1], b, out=x[1:]), expected)


def test_a_lone_vector_promotes_as_an_array_and_the_memory_order_is_kept(library):
    a = library.array(np.ones((3, 5)), "float32").T
    result = lw.cross(a, library.array([1.0, 2.0, 3.0], "float64"))
    assert (library.numpy(result).dtype, library.strides(result)) == (np.float64, (1, 5))


def test_lists_and_bad_arguments():
    assert lw.cross([1, 0, 0], [0, 1, 0]).tolist() == [0, 0, 1]
    x = np.ones((2, 3))
    with pytest.raises(ValueError, match=r"'a' has shape \(2, 3\); cross needs length 3"):
        lw.cross(x, x, dim=0)
    with pytest.raises(ValueError, match="'dim' is 2"):
        lw.cross(x, x, dim=2)
    with pytest.raises(ValueError, match=r"'out' has shape \(2, 4\)"):
        lw.cross(x, x, out=np.ones((2, 4)))
    with pytest.raises(TypeError, match=r"cross takes .* not bool"):
        lw.cross(x > 0, x > 0)
    with pytest.raises(TypeError, match="'b' is a float"):
        lw.cross(x, 1.0)
