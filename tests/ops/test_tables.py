"""The library functions that search a table, each against that library's own."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.plans import random_view

RNG = np.random.default_rng(0)
POINTS = np.concatenate([np.arange(-2, 22) / 2, RNG.uniform(-1, 11, 50), [np.nan, np.inf, -np.inf]])


def guarded(values):
    view, _ = random_view(RNG, values.shape, values.dtype)
    view[...] = values
    return view


def searches(x, t):
    return np.searchsorted(t, x), np.searchsorted(t, x, side="right")


def bins(x, t):
    return np.digitize(x, t), np.digitize(x, t, right=True)


def assert_as_plain(kernel, *arguments):
    for ours, theirs in zip(kernel(*arguments), kernel.__wrapped__(*arguments), strict=True):
        assert_same_bits(ours, theirs)


def test_searches_at_each_length():
    searched, binned = lw.kernel(searches, tables="t"), lw.kernel(bins, tables="t")
    assert_as_plain(searched, POINTS, np.empty(0))
    for length in (*range(1, 20), 1000):
        table = np.sort(RNG.integers(0, 10, length)).astype(float)
        assert_as_plain(binned, POINTS, guarded(table))
        assert_as_plain(binned, POINTS, guarded(table[::-1]))
        table[length - length // 4 :] = np.nan
        assert_as_plain(searched, POINTS, guarded(table))
    assert_as_plain(searched, np.int8([-3, 0, 5]), np.uint16([0, 0, 4, 60000]))


def test_interp_has_numpys_bits():
    def both(x, xp, fp):
        return np.interp(x, xp, fp), np.interp(x, xp, fp, left=-7, right=9.5)

    kernel = lw.kernel(both, tables=("xp", "fp"))
    for length in (1, 2, 3, 7, 8, 30, 1000):
        xp, fp = np.sort(RNG.integers(0, 10, length)).astype(float), RNG.normal(size=length)
        assert_as_plain(kernel, POINTS, guarded(xp), guarded(fp))
        fp[RNG.random(length) < 0.4] = np.inf
        assert_as_plain(kernel, POINTS, guarded(xp), guarded(fp))
    assert_as_plain(kernel, POINTS.astype("float32"), np.arange(5), np.float32([3, 1, 4, 1, 5]))
    with pytest.raises(ValueError, match="differ in length"):
        kernel(POINTS, xp, fp[1:])
    with pytest.raises(ValueError, match="no entry"):
        kernel(POINTS, xp[:0], fp[:0])


def test_the_slope_of_interp():
    slope = lw.grad(lw.kernel(lambda x, xp, fp: np.interp(x, xp, fp), tables=("xp", "fp")))
    x = np.array([-1, 0, 0.5, 1, 2, 3, 4])
    assert slope(x, [0, 1, 3], [0, 2, 1]).tolist() == [0, 2, 2, -0.5, -0.5, 0, 0]
    assert slope(x, [0, 3, 3], [0, 3, 9]).tolist() == [0, 1, 1, 1, 1, 0, 0]
    assert not slope(x, [1], [5]).any()


def test_tuples_stand_for_tables():
    def constants(x):
        xp = (0, 0.1, 3, 7)
        return *searches(x, xp), *bins(x, xp[::-1]), np.interp(x, xp, [1.1, 2, 0, 5])

    assert_as_plain(lw.kernel(constants), POINTS.astype("float32"))


def test_take_and_polyval():
    def taken(i, t):
        return np.take(t, i % 12 - 6), np.take(t, i, mode="wrap"), np.take(t, i, mode="clip")

    for shape in ((6,), (2, 3), (2, 2, 3)):
        table = guarded(RNG.integers(0, 99, shape))
        assert_as_plain(lw.kernel(taken, tables="t"), np.arange(-20, 20, dtype=np.int8), table)
    polynomial = lw.kernel(lambda x, p: (np.polyval(p, x),), tables="p")
    for length in (1, 2, 9):
        assert_as_plain(polynomial, POINTS[:-3], RNG.normal(size=length))
    assert_as_plain(polynomial, np.arange(5), np.float32([1, 2, 3]))
    slope = lw.grad(lw.kernel(lambda x, p: np.polyval(p, x), tables="p"))
    assert slope(np.arange(3.0), [1, 2, 3]).tolist() == [2, 4, 6]


def test_pytorchs_spellings(torch_library):
    torch = torch_library.module

    def function(x, t):
        i = torch.bucketize(x, t)
        j = torch.searchsorted(t, x, side="right", out_int32=True)
        return i, j, torch.bucketize(x, t, right=True), torch.take(t, i - 1), x * t[t.size(0) - 1]

    x, table = torch_library.array(POINTS, "float32"), torch_library.array([0.0, 1, 1, 4.5])
    found = lw.kernel(function, tables="t")(x, table)
    for ours, theirs in zip(found, function(x, table), strict=True):
        assert_same_bits(torch_library.numpy(ours), torch_library.numpy(theirs))
