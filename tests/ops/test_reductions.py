"""The built-in reductions on arrays, against NumPy and the promised order."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.pairwise import pairwise

NAMES = "sum mean prod amax amin argmax argmin any all var std logsumexp".split()
RANDOM = np.random.default_rng(0)


def oracle(name):
    return scipy.special.logsumexp if name == "logsumexp" else getattr(np, name)


@pytest.mark.parametrize("name", NAMES)
def test_values_and_shapes_are_numpys(library, name):
    x = RANDOM.normal(size=(3, 1, 4, 5))
    x[x > 1.2] = 0
    axes = [None, 0, 1, -1] + [(0, 2), (1, 3), ()] * (name[:3] != "arg")
    for i, axis in enumerate(axes):
        found = getattr(lw, name)(library.array(x), axis, keepdims=bool(i % 2))
        expected = oracle(name)(x, axis=axis, keepdims=bool(i % 2))
        np.testing.assert_allclose(library.numpy(found), expected, 1e-13, 1e-15, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "uint64", "float16", "complex64"])
def test_dtypes_are_numpys(dtype):
    x = (RANDOM.integers(0, 3, (4, 6)) * (1 + 1j if dtype == "complex64" else 1)).astype(dtype)
    real_only = ["prod", "amax", "argmin"] * (dtype != "complex64")
    for name in ["sum", "mean", "any", "var", *real_only]:
        expected = oracle(name)(x, axis=1)
        np.testing.assert_allclose(getattr(lw, name)(x, 1), expected, 2e-3, strict=True)


def test_dtype_is_that_of_the_terms_and_the_result():
    x = np.array([1.5, 2.5, 2.0**24, 1], np.float32)
    for dtype in ("float64", "int32"):
        assert_same_bits(lw.sum(x, dtype=dtype), np.sum(x, dtype=dtype))
    assert_same_bits(lw.sum(np.full(3, 100, np.int8), dtype="int8"), np.int8(44))
    with pytest.raises(TypeError, match="floating or complex"):
        lw.mean(x, dtype="int32")
    with pytest.raises(TypeError, match=r"amax takes .* not complex128"):
        lw.amax(np.ones(2, complex))


@pytest.mark.parametrize("length", [1, 2, 37, 4096, 4097, 70_001])
def test_bits_follow_the_order_in_any_layout_and_batch(library, length):
    x = RANDOM.normal(size=(3, length)).astype(np.float32)
    totals = pairwise(x)[:, 0]
    rows, columns = library.array(x), library.array(x.T)
    for name, expected in (("sum", totals), ("mean", totals / length)):
        function, expected = getattr(lw, name), expected.astype(np.float32)
        assert_same_bits(library.numpy(function(rows, -1)), expected)
        assert_same_bits(library.numpy(function(columns, 0)), expected)
        assert_same_bits(library.numpy(function(rows[1])), expected[1])


def test_a_long_mean_of_ones_is_one():
    assert lw.mean(np.broadcast_to(np.float32(1), 2**25 + 2)) == 1


def test_variance_is_accurate_far_from_zero(library):
    x = (RANDOM.normal(size=1001) + 1e6).astype(np.float32)
    exact = [Fraction(float(each)) for each in x]
    mean = sum(exact) / len(x)
    expected = float(sum((each - mean) ** 2 for each in exact) / (len(x) - 1))
    found = library.numpy(lw.var(library.array(x), correction=1))
    assert abs(found - expected) < 4e-7 * expected
    assert library.numpy(lw.std(library.array(np.full(7, 0.1)))) == 0


def test_nan_infinity_and_ties(library):
    nan, inf = math.nan, math.inf
    x = np.array([[1, 3, 3], [1, nan, nan], [-inf, -inf, -inf], [inf, 0, inf], [-0.0, -0.0, -0.0]])
    for name in ("amax", "amin", "argmax", "argmin", "any", "all", "logsumexp"):
        with warnings.catch_warnings(action="ignore"):
            expected = oracle(name)(x, axis=1)
        np.testing.assert_allclose(library.numpy(getattr(lw, name)(library.array(x), 1)), expected)


def test_no_terms(library):
    x = library.array(np.ones((3, 0)))
    empty = {"sum": 0, "prod": 1, "any": False, "all": True, "logsumexp": -math.inf}
    for name, expected in (empty | dict.fromkeys(("mean", "var"), math.nan)).items():
        np.testing.assert_array_equal(library.numpy(getattr(lw, name)(x, 1)), [expected] * 3)
    for name in ("amax", "amin", "argmax", "argmin"):
        with pytest.raises(ValueError, match=f"{name} has no value over an axis of length 0"):
            getattr(lw, name)(x, 1)
        assert getattr(lw, name)(x, 0).shape == (0,)


@pytest.mark.parametrize(
    ("axis", "error", "text"),
    [(2, IndexError, "out of range"), ((0, -2), ValueError, "twice"), (0.5, TypeError, "integers")],
)
def test_a_bad_axis_is_refused(axis, error, text):
    with pytest.raises(error, match=text):
        lw.sum(np.ones((2, 3)), axis)


def test_a_star_import_leaves_pythons_own_functions():
    names = {}
    exec("from lanewise import *", names)
    assert {"amax", "softmax"} <= names.keys()
    assert not {"sum", "any", "all", "max"} & names.keys()
