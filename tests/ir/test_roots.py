"""A root is compared with a constant as its rounded value would be."""

import math

import numpy as np
import pytest

import lanewise as lw


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bound", [2.0, 0.1, 1e-22, 1e-30, 1.8446743e19, 1e30])
def test_a_root_is_compared_with_a_constant_exactly(dtype, bound):
    def compared(x):
        root = math.sqrt(x)
        return root < bound, root <= bound, root > bound, root >= bound

    with np.errstate(all="ignore"):
        square = np.array([bound], dtype) ** 2
        near = (square.view(f"i{square.itemsize}") + np.arange(-8, 9, dtype=np.int8)).view(dtype)
        x = np.concatenate([near, np.array([-1, -0.0, 0, np.inf, np.nan], dtype)])
        root = np.sqrt(x)
    wanted = root < bound, root <= bound, root > bound, root >= bound
    np.testing.assert_array_equal(lw.kernel(compared)(x), wanted)


@pytest.mark.parametrize("bound", [2.0, 1e-30, 1e30])
def test_a_modulus_is_compared_as_its_value_would_be(library, bound):
    z = (bound * np.exp(1j * np.linspace(0, 7, 999))).astype(np.complex64)
    z = library.array([*z, complex(np.inf, np.nan), complex(np.nan, 0), 0], "complex64")
    size = library.numpy(lw.abs(z))
    found = lw.kernel(lambda z: (abs(z) > bound, abs(z) <= bound))(z)
    np.testing.assert_array_equal([library.numpy(x) for x in found], [size > bound, size <= bound])
