"""The CPU's reductions of terms that are only copied, bit for bit against the promised order."""

import math
from functools import cache

import numpy as np
import pytest

from lanewise.devices.cpu import cpu_device
from lanewise.devices.device import Counters
from lanewise.ir.lowering import element
from lanewise.ir.program import Program
from lanewise.ir.reductions import IDENTITIES, TERM_DTYPES, accumulator
from lanewise.layout.iteration import Layout
from lanewise.runtime import _native
from lanewise.runtime.threads import set_num_threads
from tests.support.pairwise import pairwise
from tests.support.plans import addresses, random_shape, random_view

DTYPES = {dtype.name: dtype for dtype in TERM_DTYPES}


@cache
def programs(name, combiners):
    dtype = DTYPES[name]
    totals = [accumulator(each, dtype) for each in combiners if each]
    program = Program([dtype], [dtype] * len(combiners), [element(0, dtype)] * len(combiners))
    return program, Program(totals, totals, [element(*each) for each in enumerate(totals)])


def planned(terms, outputs, combiners):
    """The axes are not merged, and the last is the innermost whatever the strides."""
    arrays = [terms, *outputs]
    strides = [terms.strides[::-1]]
    for out in outputs:
        pairs = zip(out.strides, out.shape, terms.shape, strict=True)
        strides.append(tuple(step * (n == whole) for step, n, whole in pairs)[::-1])
    sizes, swapped = zip(*[(x.itemsize, not x.dtype.isnative) for x in arrays], strict=True)
    layout = Layout(terms.shape[::-1], tuple(strides), sizes, 1, swapped)
    code, pointers = programs(terms.dtype.name, combiners), addresses(*arrays)
    return cpu_device().plan_reduction(*code, combiners, layout, pointers, Counters()), pointers


def expected(terms, axes, combiner):
    with np.errstate(all="ignore"):
        totals = pairwise(terms.astype(terms.dtype.name), sorted(axes, reverse=True), combiner)
    return totals.astype(accumulator(combiner, DTYPES[terms.dtype.name]).name)


def reduced(terms, axes, combiner="add"):
    shape = [1 if axis in axes else n for axis, n in enumerate(terms.shape)]
    out = np.empty(shape, accumulator(combiner, DTYPES[terms.dtype.name]).name)
    plan, pointers = planned(terms, [out], (combiner,))
    assert plan.run(pointers, []) == 0
    return out


def random_terms(rng, shape, dtype, combiner):
    """Products stay finite and odd, so that a wrong term or order shows."""
    if np.dtype(dtype).kind != "f":
        return rng.integers(0, 2**64, shape, "u8").astype(dtype) | 1
    terms = rng.normal(size=shape)
    return (1 + terms / 1024 if combiner == "mul" else terms).astype(dtype)


@pytest.mark.parametrize("combiner", IDENTITIES)
@pytest.mark.parametrize("name", DTYPES)
def test_random_layouts_and_axes(name, combiner):
    rng = np.random.default_rng([list(DTYPES).index(name), list(IDENTITIES).index(combiner)])
    for _ in range(300 if (name, combiner) == ("float32", "add") else 20):
        shape = tuple(n for n in random_shape(rng, 200_000) if n > 1) or (2,)
        axes = [axis for axis in range(len(shape)) if rng.random() < 0.6]
        dtype = np.dtype(name).newbyteorder(">" if rng.random() < 0.1 else "=")
        terms = random_view(rng, shape, dtype, broadcast=True)[0]
        terms[...] = random_terms(rng, shape, name, combiner)
        totals = expected(terms, axes, combiner)
        out = random_view(rng, totals.shape, totals.dtype)[0]
        copy = random_view(rng, shape, np.dtype(name))[0]
        whole = (name, combiner) == ("float32", "add") and rng.random() < 0.3
        plan, pointers = planned(terms, [copy] * whole + [out], (None,) * whole + (combiner,))
        assert plan.run(pointers, []) == 0
        assert np.array_equal(out, totals), (shape, axes, terms.strides)
        assert not whole or np.array_equal(copy, terms)


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_every_length_near_a_power_of_two(name):
    terms = random_terms(np.random.default_rng(0), (3, 2**17 + 2), name, "add")
    for length in {*range(2, 70), *(2**k + d for k in range(7, 18) for d in (-1, 0, 1))}:
        rows = terms[:, :length]
        totals = expected(rows, [1], "add")
        assert np.array_equal(reduced(rows, [1]), totals), length
        assert np.array_equal(reduced(rows.T.copy(), [0]), totals.T), length
        assert reduced(rows[1], [0]) == totals[1], length


@pytest.mark.parametrize("name", ["float32", "float64", "int64"])
def test_an_extreme_is_found_in_a_short_last_block(name):
    rising = np.arange(2**15 + 70).astype(name)
    for length in range(2**15, len(rising)):
        assert reduced(rising[:length], [0], "maximum") == length - 1


SHAPES = [
    (((1 << 20) + 77,), (0,)),
    ((300_000, 3), (0,)),
    ((3, 300_000), (1,)),
    ((3, 300_000), (0, 1)),
    ((1100, 900), (0, 1)),
    ((200, 5000), (0,)),
    ((9000, 130), (0,)),
    ((100, 7, 1001), (0, 2)),
]


@pytest.mark.parametrize(("shape", "axes"), SHAPES)
def test_bits_do_not_depend_on_threads_or_strides(shape, axes):
    terms = random_terms(np.random.default_rng(0), shape, "float32", "add")
    totals = expected(terms, axes, "add")
    for threads in (1, 2, 5):
        set_num_threads(threads)
        for view in (terms, np.asfortranarray(terms)):
            assert np.array_equal(reduced(view, axes), totals)


def test_outputs_with_different_combiners_in_a_batch():
    rng, combiners = np.random.default_rng(0), ("maximum", "add", "minimum", "mul")
    entries = []
    for shape, axes in [*SHAPES[1::3], ((5,), (0,)), ((40, 50), (1,)), ((40, 50), (0,))]:
        terms = random_terms(rng, shape, "float32", "mul")
        totals = [expected(terms, axes, each) for each in combiners]
        entries.append((terms, [np.empty_like(each) for each in totals], totals))
    plans, pointers = zip(*[planned(x, outs, combiners) for x, outs, _ in entries], strict=True)
    assert _native.run_many(plans, pointers, [[]] * len(plans)) == (0, 0)
    for _, outs, totals in entries:
        np.testing.assert_equal(outs, totals)


@pytest.mark.parametrize(("shape", "axes"), SHAPES[:3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_error_is_small_for_long_sums(dtype, shape, axes):
    """Equal terms are the worst case for a running sum: all its errors have one sign."""
    for terms in (np.full(shape, 0.1, dtype), np.random.default_rng(0).random(shape, dtype)):
        rows = np.moveaxis(terms, axes[0], -1).reshape(-1, shape[axes[0]])
        exact = np.array([math.fsum(row.tolist()) for row in rows])
        error = abs(reduced(terms, axes).reshape(-1) - exact) / exact
        assert error.max() <= 2 * np.finfo(dtype).eps


@pytest.mark.parametrize("combiner", ["add", "maximum", "minimum"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_infinities_and_nan(dtype, combiner):
    terms = np.ones((300, 400), dtype)
    terms[5, 7] = terms[290, 9] = np.inf
    for extra in (1, -np.inf, np.nan, -np.nan):
        terms[200, 7] = extra
        for axes in [(0,), (1,), (0, 1)]:
            np.testing.assert_equal(reduced(terms, axes, combiner), expected(terms, axes, combiner))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_extremes_order_the_zeros(dtype):
    zeros = np.where(np.eye(100, 99), 0.0, -0.0).astype(dtype)
    for terms, axis in ((zeros, 1), (zeros.T.copy(), 0)):
        assert np.signbit(reduced(terms, [axis], "maximum")).nonzero()[1 - axis] == [99]
        assert (~np.signbit(reduced(-terms, [axis], "minimum"))).nonzero()[1 - axis] == [99]


def test_memory_does_not_grow_with_the_arrays():
    for axes in [(0,), (1,), (0, 1)]:
        terms = np.broadcast_to(np.ones(1, "f4"), (1 << 24, 1 << 24))
        out = np.broadcast_to(np.ones(1), [1 if axis in axes else 1 << 24 for axis in range(2)])
        out = np.lib.stride_tricks.as_strided(out, strides=(8, 8))
        assert planned(terms, [out], ("add",))[0].workspace_bytes < 1 << 20


def test_more_than_2_to_the_32_terms():
    terms = np.broadcast_to(np.ones(1024, "f4"), (5 << 20, 1024))
    assert reduced(terms, (0, 1)) == 5 << 30
