"""Tables: arrays that a kernel indexes. NumPy's own indexing is the oracle."""

import pickle

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import DTYPE_NAMES, FLOAT8_NAMES, assert_same_bits, numpy_dtype
from tests.support.paths import in_python, only_replays, warm
from tests.support.plans import random_view
from tools.fuzz.tables import picked

pick = lw.kernel(lambda i, t: t[i], tables="t")
pick2 = lw.kernel(lambda i, j, t: t[i, j], tables="t")


@lw.kernel(tables="curve", like="x")
def graded(x, curve, gain=1.0):
    return gain * x * curve[int(lw.clamp(x, 0, 1) * (len(curve) - 1))]


def wild(name, length):
    limits = np.iinfo(name)
    near = [
        *range(-length - 2, length + 2),
        limits.min,
        limits.max,
        limits.max - 1,
        2**32,
        -(2**32),
    ]
    return np.array([i for i in near if limits.min <= i <= limits.max], name)


@pytest.mark.parametrize("name", [*DTYPE_NAMES, *FLOAT8_NAMES])
def test_each_dtype_of_table(name):
    table, index = (np.arange(7) % 5).astype(numpy_dtype(name)), wild("int32", 7)
    assert_same_bits(pick(index, table), picked(table, index))


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint32", "int64", "uint64"])
def test_no_index_reads_outside_its_table(name):
    rng = np.random.default_rng(0)
    for length in (1, 2, 127, 128, 256, 300):
        for dtype in ("<i2", ">i2"):
            table, _ = random_view(rng, (length,), np.dtype(dtype), broadcast=True)
            index = wild(name, length)
            assert_same_bits(in_python(pick, index, table), picked(table, index))
            assert_same_bits(warm(pick, index, table), picked(table, index))


def test_two_axes_with_any_strides():
    rng = np.random.default_rng(1)
    i, j = wild("int64", 5)[:, None], wild("int8", 3)
    rows = lw.kernel(lambda i, j, t: t[i][j], tables="t")
    for _ in range(10):
        table, _ = random_view(rng, (5, 3), np.dtype("int32"), broadcast=True)
        assert_same_bits(pick2(i, j, table), picked(table, i, j))
        assert_same_bits(rows(i, j, table), picked(table, i, j))


def test_indices_from_floats_in_branches_and_loops():
    @lw.kernel(tables="t")
    def walk(x, t):
        if x < 3:
            return t[int(x * 1e30)]
        i = int(x)
        while t[i] > 0:
            i += 1
        return t[i - 1] + i

    table, _ = random_view(np.random.default_rng(2), (6,), np.dtype("float64"))
    table[:] = 7, 1, 2, 3, 4, 5
    x = np.array([np.nan, -np.inf, 0, 1, 3, 5, 6, 1e300, np.inf])
    expected = [11, np.nan, 7, np.nan, 11, 11, 11, np.nan, np.nan]
    np.testing.assert_array_equal(walk(x, table), expected)


def test_empty_tables():
    assert np.isnan(pick(np.arange(-2, 3), np.empty(0))).all()
    assert not pick2(np.uint8([0, 1]), 0, np.empty((0, 3), np.int8)).any()
    with pytest.raises(IndexError):
        pick(0, np.empty(0))


def test_a_python_index_out_of_range_raises():
    table, at = np.arange(4.0), lw.kernel(lambda x, n, t: x + t[n], tables="t")
    for _ in range(3):
        assert at(np.ones(2), -1, table).tolist() == [4, 4]
        for n in (4, -5, 2**63, 2**64, -(2**70)):
            with pytest.raises(IndexError, match="table index out of range"):
                at(np.ones(2), n, table)


def test_a_handler_and_a_raise_see_each_element():
    @lw.kernel(tables="t")
    def checked(i, t):
        try:
            entry = t[i]
        except IndexError:
            return -1.0
        if entry < 0:
            raise ValueError("negative")
        return entry

    assert checked(np.array([0, 5]), np.array([2.0, -3])).tolist() == [2, -1]
    with pytest.raises(ValueError, match="negative"):
        checked(np.array([0, 1]), np.array([2.0, -3]))


def test_shape_loops_and_helpers():
    def total(row):
        found = 0
        for entry in row:
            found += entry
        return found

    @lw.kernel(tables="t")
    def described(i, t):
        assert isinstance(t, np.ndarray) and t.ndim == 2
        return total(np.asarray(t)[i]) + t.shape[1] * 100 + len(t) * 1000 + t.size * 10_000

    table = np.arange(6).reshape(2, 3)
    assert described(np.array([0, 1]), table).tolist() == [62303, 62312]
    assert described(np.array([0]), table.T).tolist() == [63203]


def test_a_new_table_compiles_nothing_and_is_replayed(library):
    kernel, x = (
        lw.kernel(lambda i, t: t[i] * len(t), tables="t"),
        library.array([0, 2, -1], "int64"),
    )
    counts = set()
    for length in (3, 50, 1000):
        table = library.array(np.arange(length), "float32")
        warm(kernel, x, table)
        counts.add(kernel.cache_info())
        other = table * 2
        with only_replays():
            found = kernel(x, other)
        assert library.numpy(found).tolist() == [0, 4 * length, 2 * (length - 1) * length]
    assert len(counts) == 1


def test_a_table_that_overlaps_an_output_is_read_first(library):
    for _ in range(3):
        table, index = library.array(np.arange(300), "int64"), library.array(np.arange(300)[::-1])
        pick(index, table, out=table)
        assert library.numpy(table).tolist() == list(range(300))[::-1]
        pick(index, index, out=index)
        assert library.numpy(index).tolist() == list(range(300))


def test_foreach_sums_defaults_and_derivatives(library):
    x, curve = np.linspace(0, 1, 11), np.array([1.0, 2, 4])
    slope = curve[(x * 2).astype(int)]
    xs, table = library.array(x), library.array(curve)
    for _ in range(2):
        shared = graded.foreach([xs, xs[:3]], table)
        assert_same_bits(library.numpy(shared[1]), (x * slope)[:3])
        assert_same_bits(library.numpy(graded.foreach([xs, xs], [table, table[:1]])[1]), x)
        assert float(graded.sum(xs, curve=table)) == pytest.approx((x * slope).sum())
    assert_same_bits(library.numpy(lw.grad(graded)(xs, table, 2.0)), 2 * slope)


def test_lists_defaults_pickles_and_staged_calls():
    default = np.array([5, 6])

    assert lw.kernel(lambda i, t=default: t[i], tables="t")(np.array([1, 0])).tolist() == [6, 5]

    @lw.kernel(tables="t")
    def named(i, t):
        return {"entry": t[i] + i.shape[0]}

    assert named(np.array([1, 0, 1]), default)["entry"].tolist() == [9, 8, 9]
    assert pick(np.array([1]), [3, 4]) == 4
    again = pickle.loads(pickle.dumps(lw.grad(lw.kernel(lambda x, t: x * t[1], tables="t"))))
    assert again(np.ones(3), np.array([2.0, 3])).tolist() == [3, 3, 3]
    assert "t (a table): int64 (2,)" in pick.explain(np.arange(5), default)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, t: x * t, "a table is not one element"),
        (lambda x, t: t == x, "a table is not one element"),
        (lambda x, t: np.sin(t), "a table is not one element"),
        (lambda x, t: sum(t), "a table is not one element"),
        (lambda x, t: t, "must return a number"),
        (lambda x, t: t[x], r"not float64; write int\(...\)"),
        (lambda x, t: t[x > 0], "not bool"),
        (lambda x, t: t[1:][0], "slice it before the call"),
        (lambda x, t: t[0, 0], "too many"),
        (lambda x, t: t.T[0], "has no `T`"),
        (lambda x, t: x[int(t[0])], r'name it in lw.kernel\(tables="x"\)'),
        (lambda x, t: np.interp(1.0, x, t), r'name it in lw.kernel\(tables="x"\)'),
    ],
)
def test_refusals(function, message):
    with pytest.raises(lw.KernelError, match=message):
        lw.kernel(function, tables="t")(np.ones(3), np.ones(3))


def test_bad_options_and_arguments():
    with pytest.raises(ValueError, match="tables names 'u'"):
        lw.kernel(lambda t: t[0], tables="u")
    with pytest.raises(ValueError, match="both static and a table"):
        lw.kernel(lambda t: t[0], tables="t", static="t")
    with pytest.raises(TypeError, match="names of parameters"):
        lw.kernel(lambda t: t[0], tables=np.ones(3))
    with pytest.raises(ValueError, match="a table has no gradient"):
        lw.grad(graded, "curve")
    for scalar in (1.0, np.float32(1), np.ones(())):
        with pytest.raises(TypeError, match="'t' is a table, so it takes an array"):
            pick(np.arange(2), scalar)
