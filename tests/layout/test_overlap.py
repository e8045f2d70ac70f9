"""Overlap analysis against the bytes that the views really cover."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.layout.overlap import extent, near_pairs, overlaps_itself, same_elements, share_bytes


class View(NamedTuple):
    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int


def view_of(array):
    return View(array.ctypes.data, array.shape, array.strides, array.itemsize)


def covered(view):
    starts = (
        view.pointer + sum(i * stride for i, stride in zip(index, view.strides, strict=True))
        for index in itertools.product(*map(range, view.shape))
    )
    return Counter(start + byte for start in starts for byte in range(view.itemsize))


def random_views(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        rank, unit = rng.integers(4), int(rng.choice([1, 1, 4]))
        shape = tuple(rng.integers(1, 5, rank).tolist())
        strides = tuple((rng.integers(-30, 31, rank) * unit).tolist())
        yield View(1000 + int(rng.integers(24)), shape, strides, int(rng.choice([1, 2, 4, 8])))


def test_two_views_share_bytes_exactly_when_they_cover_a_common_one():
    answers = Counter()
    for first, second in itertools.pairwise(random_views(4000)):
        expected = bool(covered(first).keys() & covered(second).keys())
        assert share_bytes(first, second) == expected, (first, second)
        answers[expected] += 1
    assert min(answers[True], answers[False]) > 500


def test_a_view_overlaps_itself_exactly_when_it_covers_a_byte_twice():
    for view in random_views(4000):
        bytes_covered = covered(view)
        assert overlaps_itself(view) == (max(bytes_covered.values()) > 1), view
        assert extent(view) == (min(bytes_covered), max(bytes_covered) + 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.s_[:, ::2], np.s_[:, 1::2]),
        (np.s_[:, :500], np.s_[:, 500:]),
        (np.s_[::2, :5], np.s_[::3, 5:]),
        (np.s_[::-2, ::7], np.s_[1:-1:2, ::-3]),
        (np.s_[::4, ::6], np.s_[::6, 3::12]),
    ],
)
def test_large_interleaved_slices_are_told_apart_in_a_few_steps(first, second):
    base = np.empty((2001, 1001), np.float32)
    assert not np.shares_memory(base[first], base[second])
    assert not share_bytes(view_of(base[first]), view_of(base[second]), effort=50)


def test_a_search_that_runs_out_of_effort_assumes_overlap():
    first, second = View(0, (4, 4), (29, 11), 1), View(4, (3,), (23,), 1)
    assert not share_bytes(first, second)
    assert share_bytes(first, second, effort=0)


def test_same_elements_ignores_axes_of_length_one():
    base = np.empty((4, 4))
    assert same_elements(view_of(base[None]), view_of(base))
    assert not same_elements(view_of(base.T), view_of(base))
    assert not same_elements(view_of(base[:1]), view_of(base))


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)), max_size=7), st.integers(0, 7))
def test_near_pairs_are_those_with_an_output_whose_extents_meet(spans, output_count):
    views = [View(start, (length,), (1,), 1) for start, length in spans]
    expected = [
        (i, j)
        for i, j in itertools.combinations(range(len(views)), 2)
        if i < output_count and covered(views[i]).keys() & covered(views[j]).keys()
    ]
    pairs = list(near_pairs(views, output_count))
    assert sorted(tuple(sorted(pair)) for pair in pairs) == expected
    assert all(output < output_count for output, _ in pairs)


@settings(max_examples=200)
@given(st.data(), st.integers(5, 12), st.integers(1, 6))
def test_near_pairs_of_interleaved_views_include_all_that_share_a_byte(data, row, output_count):
    strides = st.tuples(st.sampled_from([row, -row, 2 * row, row + 1]), st.sampled_from([1, 2]))
    shapes = st.tuples(st.integers(1, 5), st.integers(1, 3))
    view = st.builds(View, st.integers(100, 130), shapes, strides, st.sampled_from([1, 2]))
    views = data.draw(st.lists(view, min_size=4, max_size=8))
    pairs = {tuple(sorted(pair)) for pair in near_pairs(views, output_count)}
    for i, j in itertools.combinations(range(len(views)), 2):
        if i < output_count and covered(views[i]).keys() & covered(views[j]).keys():
            assert (i, j) in pairs


def test_the_columns_of_a_matrix_make_no_pairs():
    base = np.empty((3, 7, 500))
    for columns in (base[0].T, base.T, base[:, ::-2].T, np.split(base, 250, axis=2)):
        views = [view_of(each) for each in columns]
        assert not list(near_pairs(views, len(views)))
