"""Broadcasting, ordering and merging of axes."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanewise.axes import normalise_axes
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import axis_order, dense_strides, merge_axes

shapes = st.lists(st.integers(0, 3), max_size=4).map(tuple)


def offsets(shape, strides):
    return sorted(
        tuple(sum(i * step for i, step in zip(index, steps, strict=True)) for steps in strides)
        for index in itertools.product(*map(range, shape))
    )


@given(st.lists(shapes, max_size=3))
def test_shapes_broadcast_as_in_numpy(given_shapes):
    try:
        expected = np.broadcast_shapes(*given_shapes)
    except ValueError:
        with pytest.raises(ValueError, match="does not broadcast"):
            broadcast_shape(given_shapes, "abc")
    else:
        assert broadcast_shape(given_shapes, "abc") == expected


def test_an_error_names_the_two_shapes_that_disagree():
    with pytest.raises(ValueError, match=r"'c' has shape \(4,\).*\(3,\) of 'b'"):
        broadcast_shape([(2, 1), (3,), (4,)], "abc")


@given(st.data())
def test_merged_axes_visit_the_same_elements(data):
    shape = tuple(data.draw(st.lists(st.integers(1, 3), max_size=4)))
    steps = st.tuples(*[st.sampled_from([0, 1, -1, 2, 3, -3, 6, 9])] * len(shape))
    strides = data.draw(st.lists(steps, min_size=1, max_size=3))
    order = axis_order(shape, strides)
    assert sorted(order) == list(range(len(shape)))
    assert offsets(*merge_axes(shape, strides, order)) == offsets(shape, strides)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(4))))
def test_any_permutation_of_a_dense_array_keeps_its_order_and_merges_to_one_axis(axes):
    array = np.empty((2, 3, 4, 5), np.int8).transpose(axes)
    broadcast = (0, 1, 0, 0)
    order = axis_order(array.shape, [broadcast, array.strides])
    assert dense_strides(array.shape, order, 1) == array.strides
    assert merge_axes(array.shape, [array.strides], order) == ((120,), ((1,),))


def test_reduction_axes():
    assert normalise_axes(None, 2) == [0, 1]
    assert normalise_axes((np.int64(-1), 0), 3) == [2, 0]
    with pytest.raises(ValueError, match="out of range"):
        normalise_axes(2, 2)
    with pytest.raises(ValueError, match="twice"):
        normalise_axes((0, -2), 2)
    with pytest.raises(TypeError, match="integers"):
        normalise_axes(1.0, 2)
