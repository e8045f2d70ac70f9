"""Unusual NumPy arrays give what clean ones do, or are refused by name."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.paths import warm

CLEAN = np.arange(600, dtype=np.float64).reshape(20, 30) - 7.5


def unaligned(folder):
    array = np.zeros(CLEAN.nbytes + 1, np.uint8)[1:].view(CLEAN.dtype).reshape(CLEAN.shape)
    array[...] = CLEAN
    return array


def field(folder):
    records = np.zeros(CLEAN.shape, [("tag", "u1"), ("value", "f8")])
    records["value"] = CLEAN
    return records["value"]


def memory_mapped(folder):
    np.save(folder / "clean.npy", CLEAN)
    return np.load(folder / "clean.npy", mmap_mode="r+")


def big_endian(folder):
    return CLEAN.astype(">f8")


def fortran(folder):
    return np.asfortranarray(CLEAN)


@pytest.mark.parametrize("make", [unaligned, field, memory_mapped, big_endian, fortran])
def test_an_unusual_array_as_input_and_output(make, tmp_path):
    warm(lw.mul, CLEAN, 3.0)
    warm(lw.mul, CLEAN, 3.0, out=CLEAN.copy())
    array = make(tmp_path)
    result = lw.mul(array, 3.0)
    assert type(result) is np.ndarray
    assert_same_bits(result, CLEAN * 3)
    assert lw.mul(CLEAN, 3.0, out=array) is array
    np.testing.assert_array_equal(array, CLEAN * 3)


def test_a_read_only_array_is_an_input_but_not_an_output():
    array = CLEAN.copy()
    warm(lw.neg, array, out=array)
    array.flags.writeable = False
    assert_same_bits(lw.neg(array), -CLEAN)
    with pytest.raises(ValueError, match="'out' is read-only"):
        lw.neg(array, out=array)
    assert_same_bits(array, CLEAN)


def test_big_endian_complex_parts_are_swapped_one_by_one():
    z = (CLEAN + 2j * CLEAN[::-1]).astype(np.complex64)
    assert_same_bits(lw.neg(z.astype(">c8")), -z)


def test_any_byte_but_zero_is_true():
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert lw.mul(flags, 5).tolist() == [0, 5, 5, 5]


def test_sixty_four_axes():
    x = np.arange(64).reshape((2, *(1,) * 10) * 5 + (1,) * 8 + (2,)).T
    assert x.ndim == 64
    result = warm(lw.mul, x, x.T)
    assert result.shape == (x * x.T).shape
    assert_same_bits(result.squeeze(), (x * x.T).squeeze())  # NumPy 2.0's `tobytes` takes 32 axes


def test_a_small_view_whose_offsets_pass_four_gigabytes(tmp_path):
    sparse = np.memmap(tmp_path / "sparse", np.int8, "w+", shape=2**33)
    view = np.asarray(sparse)[:: 2**31]
    view[:] = [1, 2, 3, 4]
    lw.mul(view[::-1], 3, out=view)
    assert view.tolist() == [12, 9, 6, 3]


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (object, "object"),
        ("U2", "string"),
        ("M8[s]", "datetime64"),
        ("m8[s]", "timedelta64"),
        (np.longdouble, "long double"),
        ([("a", "f8")], "structured"),
    ],
)
def test_other_dtypes_are_refused_by_name(dtype, name):
    warm(lw.neg, np.zeros(2))
    with pytest.raises(TypeError, match=name):
        lw.neg(np.zeros(2, dtype))


def test_ragged_lists_are_refused():
    with pytest.raises(ValueError, match="does not form an array"):
        lw.neg([[1], [1, 2]])


def test_a_subclass_is_kept_unless_it_has_its_own_arithmetic():
    class Tagged(np.ndarray):
        pass

    class Metres(np.ndarray):
        def __array_ufunc__(self, *args, **kwargs):
            return NotImplemented

    assert type(lw.neg(CLEAN.view(Tagged))) is Tagged
    with pytest.raises(TypeError, match="Metres, which has its own rules"):
        lw.neg(CLEAN.view(Metres))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_subclass_never_reshapes_a_result():
    assert lw.neg.sum(np.matrix(np.ones((2, 3))), axis=1).tolist() == [-3, -3]
