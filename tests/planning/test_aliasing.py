"""Reads come before writes, and inputs are copied only when they must be."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise as lw
from tests.support.libraries import LIBRARIES, assert_same_bits
from tests.support.paths import only_replays, warm
from tests.support.views import broadcastable, shapes, views


@lw.kernel
def blend(a, b):
    return 3 * a - b


@lw.kernel
def swap(a, b):
    return b, a


@pytest.mark.parametrize(
    "choose",
    [
        lambda x: (x, x, x),
        lambda x: (x, x[:, :1], x),
        lambda x: (x, x[5], x),
        lambda x: (x, x.T, x),
        lambda x: (x[:-1], x[1:], x[1:]),
        lambda x: (x[:, 1:], x[:, 1:], x[:, :-1]),
        lambda x: (x[:, ::2], x[:, 1::2], x[:, 1::2]),
    ],
)
def test_overlap_gives_the_result_that_copies_would(library, choose):
    expected = np.arange(400 * 400, dtype=np.int32).reshape(400, 400)
    x = library.array(expected)
    a, b, out = choose(x)
    warm(blend, *choose(library.array(expected))[:2], out=choose(library.array(expected))[2])
    blend(a, b, out=out)
    a, b, out = choose(expected)
    out[...] = 3 * a - b
    assert_same_bits(library.numpy(x), expected)


@settings(max_examples=80)
@given(data=st.data(), shape=shapes)
def test_random_views_of_one_array(library, data, shape):
    own_shapes = (shape, data.draw(broadcastable(shape)), shape)
    plans = [data.draw(views(each, library.has_negative_strides)) for each in own_shapes]
    expected = np.arange(max(plan.size for plan in plans), dtype=np.int32)
    flat = library.array(expected)
    a, b, out = (library.view(flat, *plan[:3]) for plan in plans)
    blend(a, b, out=out)
    a, b, out = (LIBRARIES["numpy"].view(expected, *plan[:3]) for plan in plans)
    out[...] = 3 * a - b
    assert_same_bits(library.numpy(flat), expected)


def test_the_same_shapes_at_another_distance_are_judged_again(library):
    expected = np.arange(40000, dtype=np.int64)
    x = library.array(expected)
    for shift in (1, 1, 0, 0, 2, 3, 4):
        blend(x[:-8:2], 1, out=x[shift : shift - 8 : 2])
        expected[shift : shift - 8 : 2] = 3 * expected[:-8:2] - 1
        assert_same_bits(library.numpy(x), expected)


def test_interleaved_and_exchanged_outputs_need_no_copy(library):
    x = library.array(np.arange(1000))
    even, odd = x[::2], x[1::2]
    assert "copied" not in swap.explain(even, odd, out=(even, odd))
    warm(swap, even, odd, out=(even, odd))
    with only_replays():
        swap(even, odd, out=(even, odd))
    assert library.numpy(x).tolist() == [i ^ 1 for i in range(1000)]


def test_an_output_of_a_wider_dtype_over_its_input():
    wide = np.zeros(50000, np.float64)
    narrow = wide.view(np.float32)[:50000]
    narrow[:] = np.arange(50000)
    lw.neg(narrow, out=wide)
    assert_same_bits(wide, -np.arange(50000.0))
