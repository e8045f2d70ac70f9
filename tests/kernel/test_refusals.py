"""A bad call names its cause and writes nothing, though a good one like it came just before."""

import array
import fractions

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm


@lw.kernel
def scaled(x, y, gain=1.0):
    assert gain > 0, "gain must be positive"
    return (x + y) * gain


@lw.kernel
def pair(x):
    return x + 1, x + 2


@pytest.fixture
def arrays(library):
    """Two inputs, and an output that must still be as it was when the test ends."""
    x, y, out = (library.array(np.ones((3, 4)), "float32") for _ in range(3))
    warm(scaled, x, y, 2.0, out=out)
    yield x, y, out
    assert (library.numpy(out) == 4).all()


def test_shapes_that_do_not_broadcast(arrays):
    x, y, out = arrays
    with pytest.raises(ValueError, match=r"'y' has shape \(3, 2\).*\(3, 4\) of 'x'"):
        scaled(x, y[:, :2], 2.0, out=out)


def test_an_output_of_another_shape(arrays):
    x, y, out = arrays
    with pytest.raises(ValueError, match=r"'out' has shape \(3, 4\).*result has shape \(4,\)"):
        scaled(x[0], y[0], 2.0, out=out)


def test_an_output_of_an_unsafe_dtype(library, arrays):
    x, y, _ = arrays
    out = library.array(np.zeros((3, 4)), "int32")
    with pytest.raises(TypeError, match=r"'out' has dtype int32.*float32"):
        scaled(x, y, 2.0, out=out)
    assert not library.numpy(out).any()


def test_a_broadcast_output(library, arrays):
    x, y, out = arrays
    with pytest.raises(ValueError, match="'out' has elements that share memory"):
        scaled(x, y, 2.0, out=library.view(out.reshape(-1), (3, 4), (0, 1)))


def test_outputs_that_overlap_or_are_too_few(arrays):
    x, _, out = arrays
    with pytest.raises(ValueError, match=r"'out\[0\]' and 'out\[1\]' overlap"):
        pair(x, out=(out, out))
    with pytest.raises(ValueError, match="a tuple of 2 arrays"):
        pair(x, out=out)
    with pytest.raises(TypeError, match="'out' must be an array, not a list"):
        pair(x, out=[out, x])


def test_a_failed_check_on_numbers(arrays):
    x, y, out = arrays
    with pytest.raises(AssertionError, match="gain must be positive"):
        scaled(x, y, -2.0, out=out)
    with pytest.raises(AssertionError, match="gain must be positive"):
        scaled(x[:0], y[:0], -2.0)


def test_an_integer_that_does_not_fit(library):
    x = library.array([1, 2], "int8")
    warm(lw.add, x, 0, out=x)
    with pytest.raises(OverflowError, match="300"):
        lw.add(x, 300, out=x)
    assert library.numpy(x).tolist() == [1, 2]


def test_arrays_of_two_libraries(library, arrays):
    if library.name == "numpy":
        pytest.skip("needs a second library")
    x, y, out = arrays
    stranger = np.ones((3, 4), np.float32)
    with pytest.raises(TypeError, match=r"'y' is a NumPy array, but 'x' is a"):
        scaled(x, stranger, 2.0, out=out)
    with pytest.raises(TypeError, match="'out' is a NumPy array"):
        scaled(x, y, 2.0, out=stranger)
    with pytest.raises(TypeError, match="'y' is a list"):
        scaled(x, [1.0], 2.0, out=out)
    with pytest.raises(TypeError, match="use foreach"):
        scaled([x, x], 1.0)


class ForeignArray:
    def __array__(self, dtype=None, copy=None):
        raise AssertionError("converted silently")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (ForeignArray(), "ForeignArray, from an array library"),
        (fractions.Fraction(1, 2), "fractions.Fraction"),
        (array.array("f", [1.0]), "array.array"),
        ({}, "dict"),
        (np.datetime64(1, "ns"), "datetime64"),
        (np.longdouble(1), "long double"),
    ],
)
def test_other_objects_are_refused_by_name(arrays, value, message):
    x, _, out = arrays
    warm(scaled, x, 1, 2.0, out=out)
    with pytest.raises(TypeError, match=f"'y' .*{message}"):
        scaled(x, value, 2.0, out=out)


def test_an_output_too_large_for_memory_and_then_a_good_call(library):
    one = library.array([1.0])
    column, row = library.view(one, (2**25, 1), (0, 0)), library.view(one, (2**25,), (0,))
    with pytest.raises((MemoryError, RuntimeError), match=r"(?i)allocat"):
        lw.add(column, row)
    assert library.numpy(lw.add(one, one))[0] == 2
