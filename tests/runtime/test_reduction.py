"""The C executor's sums, with a loop that only copies its input."""

import math

import numpy as np
import pytest

from lanewise.runtime.threads import set_num_threads
from tests.support.plans import addresses, random_shape, random_view, subtracting_plan

DTYPES = ["f4", "f8", "c8", "c16", "i8"]


def summed(terms, axes, out=None, copy=None, **options):
    shape = [1 if axis in axes else n for axis, n in enumerate(terms.shape)]
    out = np.empty(shape, terms.dtype) if out is None else out
    outputs = [*([] if copy is None else [copy]), np.broadcast_to(out, terms.shape)]
    flags = [False] * (len(outputs) - 1) + [True]
    plan = subtracting_plan([terms], outputs, summed=flags, **options)
    assert plan.run(addresses(terms, *outputs), []) == 0
    return out


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_layouts_and_axes(dtype):
    """The terms are small integers, so every order of adding them is exact."""
    rng, dtype = np.random.default_rng(DTYPES.index(dtype)), np.dtype(dtype)
    for _ in range(250):
        shape = random_shape(rng, 100_000)
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
        terms = random_view(rng, shape, dtype, broadcast=True)[0]
        terms[...] = rng.integers(-9, 10, shape)
        if dtype.kind == "c":
            terms.imag = rng.integers(-9, 10, shape)
        expected = terms.sum(axes, keepdims=True)
        out = random_view(rng, expected.shape, dtype)[0]
        copy = random_view(rng, shape, dtype)[0] if rng.random() < 0.3 else None
        summed(terms, axes, out, copy, instructions=float(rng.choice([1, 300])))
        assert np.array_equal(out, expected), (shape, axes, terms.strides)
        assert copy is None or np.array_equal(copy, terms)


SHAPES = [
    ((1 << 20,), (0,)),
    ((300_000, 3), (0,)),
    ((3, 300_000), (1,)),
    ((200, 5000), (0,)),
    ((100, 7, 1001), (0, 2)),
]


@pytest.mark.parametrize(("shape", "axes"), SHAPES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_bits_do_not_depend_on_threads_or_alignment(dtype, shape, axes):
    terms = np.random.default_rng(0).normal(size=shape).astype(dtype)
    shifted = np.empty(terms.size + 1, dtype)[1:].reshape(shape)
    shifted[...] = terms
    results = set()
    for threads in (1, 2, 5):
        set_num_threads(threads)
        results |= {summed(terms, axes).tobytes(), summed(shifted, axes).tobytes()}
    assert len(results) == 1


@pytest.mark.parametrize(("shape", "axes"), SHAPES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_error_does_not_grow_with_the_length(dtype, shape, axes):
    """Equal terms are the worst case for a running sum: all its errors have one sign."""
    for terms in (np.full(shape, 0.1, dtype), np.random.default_rng(0).random(shape, dtype)):
        rows = np.moveaxis(terms, axes, range(-len(axes), 0))
        rows = rows.reshape(-1, math.prod(shape[axis] for axis in axes))[:7]
        exact = np.array([math.fsum(row.tolist()) for row in rows])
        error = abs(summed(terms, axes).reshape(-1)[:7] - exact) / exact
        assert error.max() <= 2 * np.finfo(dtype).eps


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_infinities_and_nan(dtype, axes):
    terms = np.ones((3000, 400), dtype)
    terms[5, 7] = terms[2900, 9] = np.inf
    for extra in (1, -np.inf, np.nan):
        terms[2000, 7] = extra
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(summed(terms, axes), terms.sum(axes, keepdims=True))


def test_integers_wrap():
    terms = np.full(100_003, (1 << 63) - 5, "u8")
    assert summed(terms, (0,))[0] == terms.size * ((1 << 63) - 5) % (1 << 64)


def test_more_than_2_to_the_32_terms():
    terms = np.broadcast_to(np.ones(1024, "f4"), (5 << 20, 1024))
    assert summed(terms, (0, 1), width=32) == 5 << 30
