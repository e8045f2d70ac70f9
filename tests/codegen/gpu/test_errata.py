"""Short kernels that CUDA 13.0's assembler got wrong, against NumPy, on every device."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits

CHAINS = {
    "negation": (lambda a, b: -a < b, lambda a, b: -a < b),
    "magnitude": (lambda a, b: abs(a) < b, lambda a, b: abs(a) < b),
    "sign of magnitude": (lambda a, b: lw.sign(abs(a)), lambda a, b: np.sign(abs(a))),
    "negated magnitude": (lambda a, b: -abs(a) == -1, lambda a, b: abs(a) == 1),
    "sign": (lambda a, b: lw.sign(-a), lambda a, b: np.sign(-a)),
    "maximum": (lambda a, b: max(a, 0) // max(a, 0), lambda a, b: (a > 0).astype(a.dtype)),
    "minimum": (lambda a, b: min(a, b) == b, lambda a, b: a >= b),
}


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("chain", CHAINS)
def test_the_extreme_integers_through_short_chains(library, chain, dtype):
    function, oracle = CHAINS[chain]
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.min + 1, -2, -1, 0, 1, 2, limits.max], dtype)
    a, b = (x.ravel() for x in np.meshgrid(edges, edges))
    result = lw.kernel(function)(library.array(a), library.array(b))
    assert_same_bits(library.numpy(result), oracle(a, b))


def bounded(x):
    return abs(x) >= 0, abs(x) > -1, -abs(x) < 1, (1.0 if x > 1 else abs(x)) >= 0


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(64,), (21, 3)])
def test_the_magnitude_of_nan_is_within_no_bound(library, dtype, shape):
    x = np.resize(np.array([np.nan, -2, 0, 3, -np.inf], dtype), shape)
    view = library.array(x) if x.ndim == 1 else library.array(x)[:, 1]
    for result in lw.kernel(bounded)(view):
        assert_same_bits(library.numpy(result), ~np.isnan(library.numpy(view)))


def crowded(x):
    """Twelve truth values outlive a loop."""
    flags = [x % (n + 2) == 0 for n in range(12)]
    while x > 50 + sum(flags):
        x //= 2
    return sum((x + n) << n if flag else n for n, flag in enumerate(flags))


def test_more_truth_values_than_predicates_outlive_a_loop(library):
    result = lw.kernel(crowded)(library.array(range(500), "int32"))
    assert library.numpy(result).tolist() == list(map(crowded, range(500)))


def within(x):
    return abs(x) >= 1e-45, abs(x) > 2, abs(x) <= 3.4e38, not abs(x) < 2, not abs(x) > 1e-45


def test_a_magnitude_is_compared_with_a_positive_constant_as_it_stands(library):
    x = np.resize(np.float32([np.nan, -2, 0, 3, -np.inf, -1e-45, 3e-45]), 64)
    wanted = abs(x) >= 1e-45, abs(x) > 2, abs(x) <= 3.4e38, ~(abs(x) < 2), ~(abs(x) > 1e-45)
    for result, each in zip(lw.kernel(within)(library.array(x)), wanted, strict=True):
        assert_same_bits(library.numpy(result), each)
