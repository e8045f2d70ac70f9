"""pandas objects, against pandas' own arithmetic."""

import numpy as np
import pytest

import lanewise as lw

pd = pytest.importorskip("pandas")
assert_series, assert_frame = pd.testing.assert_series_equal, pd.testing.assert_frame_equal

A = pd.Series([1.0, 2.0, 3.0], list("cab"), name="v")
B = pd.Series([10, 20, 30], list("bcd"), name="v")
C = pd.Series([0.5, 0.25, 2.0, 4.0], list("ebca"), name="w")
MIXED = pd.DataFrame(
    {"i": [1, 2, 3], "f": np.float32([0.5, np.nan, 2]), "n": pd.array([4, None, 6], "Int16")},
    index=list("abc"),
)
PLAIN = pd.DataFrame(np.arange(6.0).reshape(3, 2), list("bcd"), ["f", "g"])


class Foreign:
    def __array__(self, dtype=None, copy=None):
        pytest.fail("it was converted")


@lw.kernel
def blend(x, y, *, weight=1):
    return x + weight * y


@lw.kernel
def split(x, y):
    return x - y, x > y


def test_any_number_of_series_are_aligned_keywords_too():
    assert_series(blend(A, B), A + B)
    assert_series(blend(A, B, weight=C), A + C * B)
    assert_series(blend(A, [1, 2, 3], weight=2.0), A + 2.0 * np.array([1, 2, 3]))


def test_equal_indexes_keep_their_order_and_duplicates_and_attrs():
    series = pd.Series(np.float32([1, 2, 3]), pd.Index([2, 1, 2], name="key"), name="v")
    series.attrs["unit"] = "m"
    result = blend(series, series)
    assert_series(result, series + series)
    assert result.attrs == {"unit": "m"}


def test_a_kernel_is_not_swapped_for_pandas_own_of_that_name():
    @lw.kernel
    def add(x, y):
        return x * y

    assert_series(add(A, B), A * B)
    assert_frame(add(PLAIN, 3), PLAIN * 3)


def test_several_outputs():
    difference, above = split(A, 2)
    assert_series(difference, A - 2)
    assert_series(above, A > 2)
    difference, above = split(MIXED, 2)
    assert_frame(difference, MIXED - 2)
    assert_frame(above, MIXED > 2)


def test_frames_align_on_both_axes_and_each_column_keeps_its_dtype():
    assert_frame(blend(PLAIN, PLAIN.iloc[::-1, ::-1]), PLAIN + PLAIN.iloc[::-1, ::-1])
    assert_frame(blend(MIXED, PLAIN).astype(float), (MIXED + PLAIN).astype(float))
    assert_frame(blend(MIXED, MIXED, weight=2), MIXED + 2 * MIXED)
    assert_frame(blend(MIXED, np.int8([[1], [2], [3]])), MIXED.add(np.int8([1, 2, 3]), axis=0))
    repeated = MIXED.set_axis(["x", "x", "y"], axis=1)
    assert_frame(lw.neg(repeated), -repeated)


def test_a_series_goes_along_a_frames_columns():
    row = pd.Series({"g": 1.0, "f": 2.0})
    assert_frame(blend(row, PLAIN), row + PLAIN)
    row = pd.Series({"i": 1, "f": None, "n": 3}, dtype="Int64")
    assert blend(MIXED, row).sum().tolist() == [9, 0, 16]


@pytest.mark.parametrize("dtype", ["Int8", "UInt64", "Float32", "Float64"])
def test_missing_values_stay_missing(dtype):
    x, y = pd.Series([1, None, 3, 4], dtype=dtype), pd.Series([1, 1, None, 2], dtype=dtype)
    difference, above = split(x, y)
    assert_series(difference, x - y)
    assert_series(above, x > y)
    assert_series(blend(x, pd.NA), x + pd.NA)
    pd.testing.assert_extension_array_equal(blend(x.array, 1), x.array + 1)


def test_the_function_never_sees_a_missing_row():
    @lw.kernel
    def collatz_steps(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    expected = pd.Series([8, None], dtype="Int64")
    assert_series(collatz_steps(pd.Series([6, None], dtype="Int64")), expected)


def test_results_that_have_no_nullable_dtype_of_their_own():
    x = pd.Series([4, None], dtype="Int8")
    assert_series(lw.sqrt(x), pd.Series([2, None], dtype="Float32"))
    assert_series(lw.mul(x, 1j), pd.Series([4j, np.nan]))


def test_bools_with_labels_missing_become_nullable():
    flags = pd.Series([True, False], list("ab"))
    expected = pd.Series([None, True, False], list("cab"), "boolean").sort_index()
    assert_series(lw.logical_and(flags, A), expected)
    assert_series(lw.logical_and(flags.to_frame("v"), A.to_frame())["v"], expected.rename("v"))


def test_an_index_and_empty_objects():
    pd.testing.assert_index_equal(
        lw.neg(pd.RangeIndex(3, name="i")), pd.Index([0, -1, -2], name="i")
    )
    assert_series(lw.neg(A[:0]), A[:0])
    assert_frame(lw.neg(MIXED[:0]), MIXED[:0])
    assert lw.neg(PLAIN[[]]).shape == (3, 0)


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_sum_and_mean_leave_out_what_is_missing(name):
    ours = getattr(blend, name)
    assert ours(A, B) == getattr(A + B, name)()
    assert ours(MIXED["n"], 1) == getattr(MIXED["n"] + 1, name)()
    for frame in (PLAIN.where(PLAIN != 2), MIXED):
        for axis in (0, "columns"):
            assert_series(ours(frame, 1, axis=axis), getattr(frame + 1, name)(axis=axis))
        assert ours(frame, 1) == getattr(np, f"nan{name}")((frame + 1).astype(float).to_numpy())


def test_foreach_the_losses_and_explain():
    first, second = blend.foreach([A, PLAIN], 1)
    assert_series(first, A + 1)
    assert_frame(second, PLAIN + 1)
    assert lw.mse_loss(A, B) == ((A - B) ** 2).mean()
    assert_series(lw.mse_loss_backward(1.0, A, B), A - B)
    assert "float64 (3,)" in blend.explain(A, 1)


def test_explain_aligns_and_names_axes_as_a_call_does():
    frame, series = pd.DataFrame(np.ones((2, 3))), pd.Series([1.0, 2], [2, 3])
    assert f"out: float64 {(frame + series).shape}" in blend.explain(frame, series)
    centred = lw.kernel(lambda x: x - x.mean("index"))
    for each in (frame, frame.astype({0: "Int8"})):
        assert "in rows of 2 " in centred.explain(each)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: blend(A, A, out=A), TypeError, "no 'out'"),
        (lambda: blend(A, pd.Series(list("xyz"), A.index)), TypeError, "'y' has dtype"),
        (lambda: blend(A.astype("category"), 1), TypeError, "'x' has dtype category"),
        (lambda: blend(MIXED.assign(s="text"), 1), TypeError, "'x' has dtype"),
        (lambda: blend(pd.date_range("2020", periods=2), 1), TypeError, "'x' has dtype datetime"),
        (lambda: blend(A, np.ones((2, 3))), ValueError, r"'y' has shape \(2, 3\)"),
        (lambda: blend(A, Foreign()), TypeError, "'y' is a .*Foreign"),
        (lambda: blend(A, np.ones(2)), ValueError, r"'y' has shape \(2,\)"),
        (lambda: blend.sum(A, 1, keepdims=True), TypeError, "keepdims"),
        (lambda: lw.cross(A, A), TypeError, "without labels"),
    ],
)
def test_refusals(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


LEVELS = pd.Series(
    [1.0, 2, 3, 4], pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["l", "n"])
)
BY_LEVEL = pd.Series([10.0, 20], pd.Index(["b", "a"], name="l"))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (LEVELS, BY_LEVEL),
        (BY_LEVEL, LEVELS),
        (LEVELS, LEVELS.swaplevel()),
        (pd.Series([1.0, 2, 3], list("aab")), pd.Series([10.0, 20, 30], list("aba"))),
    ],
)
def test_levels_and_repeated_labels_are_joined_as_pandas_joins_them(a, b):
    assert_series(lw.sub(a, b), a - b)
    assert_series(lw.fma(a, b, a), a * b + a)


def test_the_mean_of_a_mixed_frame_does_not_overflow():
    frame = pd.DataFrame({"time": np.full(10, 17 * 10**17), "zero": np.zeros(10)})
    assert lw.abs.mean(frame) == 8.5e17


def test_sums_of_signed_and_unsigned_columns_are_exact():
    frame = pd.DataFrame({"a": [2**60 + 1, 2], "b": np.uint8([1, 255]), "c": [True, False]})
    same = lw.kernel(lambda x: x)
    assert same.sum(frame[["a", "b"]], axis=1).tolist() == [2**60 + 2, 257]
    assert same.sum(frame[["a", "b"]]) == 2**60 + 259
    assert same.sum(frame[["b", "c"]], axis=0).tolist() == [256, 1]
