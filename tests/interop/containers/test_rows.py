"""Kernels with reductions of their own, against each library's own reductions."""

import numpy as np
import pytest

import lanewise as lw
from tests.support.row_functions import FUNCTIONS, KERNELS, W, X, of_many_shapes, softmax

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

HOLES = np.zeros(X.shape, bool)
HOLES[0, 0] = HOLES[1, 3] = HOLES[2] = True
WITH_NAN = np.where(HOLES, np.nan, X)
LABELS = np.array([1, 0, 5, 2])
centre = lw.kernel(lambda x, axis=-1: x - lw.mean(x, axis, keepdims=True), static="axis")
row_loss = lw.kernel(lambda x, w: lw.logsumexp(x * w, -1))


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def close(found, expected):
    if isinstance(found, da.Array):
        declared, found = (found.shape, found.dtype), found.compute()
        assert found is np.ma.masked or declared == (found.shape, found.dtype)
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_allclose(np.ma.filled(found, 0), np.ma.filled(expected, 0), 1e-13, 1e-14)


@pytest.mark.parametrize("chunks", [(3, 6), ((2, 2), (2, 0, 1, 3))], ids=["rows", "blocks"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_dask_chunks_do_not_change_the_meaning(function, chunks):
    found = KERNELS[function](da.from_array(X, chunks), W)
    for each, expected in zip(found, function(np, X, W), strict=True):
        close(each, expected)


def test_dask_results_keep_their_chunks_and_whole_rows_keep_their_bits():
    x = da.from_array(X, (3, 6))
    found = KERNELS[of_many_shapes](x, W)
    assert [each.chunks for each in found] == [x.chunks, ((3, 1),), (), x.chunks]
    np.testing.assert_array_equal(lw.softmax(x).compute(), lw.softmax(X))


def test_dask_reduces_every_axis_and_lengths_that_are_not_known():
    x = da.from_array(X, (3, 4))
    close(lw.argmax(x), X.argmax())
    close(row_loss.mean(x, W), np.log(np.exp(X * W).sum(-1)).mean())
    chosen = x[x[:, 0] > 0]
    close(lw.var(chosen, 0, correction=1), X[X[:, 0] > 0].var(0, ddof=1))
    close(lw.mean(chosen, 1).compute(), X[X[:, 0] > 0].mean(1))
    close(lw.sum(x[x > 9]), 0.0)


def test_dask_raises_for_whole_rows_and_not_for_their_chunks():
    @lw.kernel
    def shares(x):
        total = lw.sum(x, -1, keepdims=True)
        if total == 0:
            raise ZeroDivisionError("nothing to share")
        return x / total

    close(shares(da.from_array(np.array([[0, 0, 1, 3.0]]), 2)), [[0, 0, 0.25, 0.75]])
    with pytest.raises(ZeroDivisionError, match="nothing to share"):
        shares(da.from_array(np.array([[1, 1, 1, -3.0]]), 2)).compute()
    with pytest.raises(ValueError, match="over an axis of length 0"):
        lw.amax(da.zeros((4, 0), chunks=2), -1)
    hidden = da.from_array(np.array([1, np.nan, 2, 6]), 2).map_blocks(
        np.ma.masked_invalid, meta=X[0]
    )
    assert lw.abs.mean(hidden).compute() == 3
    with pytest.raises(TypeError, match="masked `meta`"):
        lw.mean(da.ones(4, chunks=2).map_blocks(np.ma.masked_invalid, meta=X[0])).compute()


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: da.from_array(x, 3, asarray=False)])
def test_masked_terms_are_left_out(wrap):
    masked = np.ma.MaskedArray(np.where(HOLES, 100, X), HOLES)
    x = wrap(masked)
    close(centre(x), masked - masked.mean(-1, keepdims=True))
    close(lw.var(x, 0, correction=1), masked.var(0, ddof=1))
    close(lw.argmax(x, -1), np.ma.MaskedArray(masked.argmax(-1), HOLES.all(-1)))
    close(row_loss.mean(x, W), np.ma.log(np.ma.exp(masked * W).sum(-1)).mean())


def test_a_masked_row_enters_no_loop_and_masked_outputs_are_written():
    @lw.kernel
    def halvings(x):
        total, count = lw.sum(x, -1), 0
        while total != 1:
            total, count = total / 2, count + 1
        return count

    x = np.ma.masked_less([[3.0, -1, 5], [-1, -1, -1], [1, 0, 1]], 0)
    out = np.ma.zeros(3, int)
    assert halvings(x, out=out) is out
    assert [each.tolist() for each in (out, *halvings.foreach([x]))] == [[3, None, 1]] * 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("chunks", [None, {"x": 4}])
def test_xarray_names_axes_keeps_labels_and_skips_nan(chunks):
    coords = {"time": [10, 20, 30, 40], "x": list("abcdef")}
    field = xr.DataArray(WITH_NAN, coords, name="field", attrs={"unit": "K"})
    weight, x = xr.DataArray(W, {"x": coords["x"]})[::-1], field.chunk(chunks) if chunks else field
    _, spread, norm, _ = KERNELS[of_many_shapes](x, weight)
    xr.testing.assert_allclose(spread, field.var("x", ddof=1))
    assert (norm.dims, float(norm)) == ((), W @ W)
    xr.testing.assert_identical(lw.amax(x, "x"), field.max("x", keep_attrs=True))
    xr.testing.assert_allclose(lw.mean(x, "time", keepdims=True), field.mean("time", keepdims=True))
    xr.testing.assert_allclose(centre(x.T, "x"), (field - field.mean("x")).T)
    xr.testing.assert_allclose(lw.sum(x[:1], "x"), field[:1].sum("x"))
    assert lw.argmax(x, "x").values.tolist() == [2, 4, -1, 0]
    both = xr.Dataset({"a": x, "b": x[0].drop_vars("time")})
    xr.testing.assert_allclose(lw.std(both, "x"), both.std("x"))
    with pytest.raises(ValueError, match="'y', which is not among the dimensions"):
        lw.sum(x, "y")


@pytest.mark.parametrize("dtypes", ["float64", "Float64", {"b": "Int8", "c": "float32"}], ids=str)
def test_pandas_keeps_labels_and_skips_what_is_missing(dtypes):
    plain = pd.DataFrame(WITH_NAN, list("wxyz"), list("abcdef"))
    frame = plain.astype(dtypes)
    for found, expected in (
        (lw.var(frame, "columns", correction=1), plain.var(axis=1)),
        (lw.amin(frame, 0), plain.min()),
        (centre(frame), plain.sub(plain.mean(axis=1), axis=0)),
        (centre(frame["a"]), plain["a"] - plain["a"].mean()),
        (lw.mean(frame[:1], 1, keepdims=True), plain[:1].mean(axis=1)),
    ):
        assert all(a.equals(b) for a, b in zip(found.axes, expected.axes, strict=True))
        close(found.to_numpy(float, na_value=np.nan), expected.to_numpy())
    assert lw.any(frame["b"] * 0) == np.False_
    close(row_loss.sum(frame[3:], W), np.log(np.exp(X[3] * W).sum()))


def standardised(x):
    return (x - x.mean()) / np.sqrt(abs(x)).std(), x.max() + x.var(ddof=0), (x > 0).all()


@pytest.mark.parametrize("x", [pd.DataFrame(WITH_NAN[:, :4]), pd.Series(WITH_NAN[0])], ids=type)
def test_methods_have_the_defaults_of_pandas(x):
    for found, expected in zip(lw.kernel(standardised)(x), standardised(x), strict=True):
        assert type(found) is type(expected)
        close(np.asarray(found), np.asarray(expected))
    close(lw.kernel(lambda x: np.std(x, axis=None))(x), np.nanstd(x.to_numpy()))


def test_a_default_is_refused_where_pandas_and_numpy_differ():
    x = pd.Series(X[0])
    with pytest.raises(lw.KernelError, match="give it `ddof`"):
        lw.kernel(lambda x: np.where(x > 0, x, 0).std())(x)
    with pytest.raises(lw.KernelError, match="give it `ddof`"):
        lw.kernel(lambda x, w: x / w.std())(x, W)
    close(lw.kernel(lambda x: np.asarray(x).std(ddof=0))(x), X[0].std())


@pytest.mark.parametrize("dim", "ac")
def test_xarray_pairs_a_total_with_its_array_by_name(dim):
    def anomaly(x, w):
        return (x - x.mean("b")) / x.std("b") * w, x.max("b") * w

    x = xr.DataArray(np.arange(27.0).reshape(3, 3, 3) ** 1.5, dims=list("abc"))
    w = xr.DataArray(W[:3], dims=dim)
    for found, expected in zip(lw.kernel(anomaly)(x, w), anomaly(x, w), strict=True):
        xr.testing.assert_allclose(found, expected)
    with pytest.raises(lw.KernelError, match="keepdims"):
        lw.kernel(lambda x: np.asarray(x) - np.asarray(x).mean(1))(x)


def apart(x, y, w):
    return x.sum(axis=0), y.mean(axis=0), (x * y).sum(axis=0), (x * w).sum(axis=0) / w.sum(axis=0)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: da.from_array(x, 3, asarray=False)])
def test_a_reduction_ignores_the_masks_of_other_arguments(wrap):
    x, y = np.ma.MaskedArray(X, np.eye(4, 6)), np.ma.MaskedArray(X * X, np.eye(4, 6, 1))
    found = lw.kernel(apart)(wrap(x), wrap(y), X + 9)
    for each, expected in zip(found, apart(x, y, X + 9), strict=True):
        close(each, expected)


def test_a_reduction_ignores_what_is_missing_in_other_series():
    given = [pd.Series(x, dtype="Int64") for x in ([1, None, 3], [4, 5, None], [6, 7, 8])]
    assert lw.kernel(apart)(*given) == apart(*given)
    assert lw.kernel(lambda x, y, w: w).sum(*given) == 6


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        lambda x: x.to_xarray(),
        lambda x: x.to_frame("v").to_xarray(),
    ],
    ids=["series", "array", "dataset"],
)
def test_alignment_does_not_change_a_reduction(wrap):
    x, y = wrap(pd.Series([1.0, 2, 4], [0, 1, 2])), wrap(pd.Series([8.0, 16, 32], [1, 2, 3]))
    with pytest.raises(lw.KernelError, match="different labels along 'index'"):
        lw.kernel(lambda x, y: x - (y > 9).mean())(x, y)
    assert lw.kernel(lambda x, y: (x * y).sum())(x, y) == (x * y).sum()


def test_an_argument_is_not_broadcast_to_a_datasets_variables():
    both = xr.Dataset({"a": (("t", "x"), X), "b": ("x", X[0])})
    w = xr.DataArray(W, dims="x")
    xr.testing.assert_allclose(lw.kernel(lambda x, w: x / w.sum())(both, w), both / w.sum())
    with pytest.raises(lw.KernelError, match="give the dimension's name"):
        lw.kernel(lambda x, w: x / w.sum(axis=0))(both, w)


WRAPPERS = {
    "dask": lambda x: da.from_array(x, 3),
    "masked": np.ma.asarray,
    "pandas": lambda x: pd.DataFrame(x) if x.ndim == 2 else pd.Series(x),
    "xarray": lambda x: xr.DataArray(x, dims=[{4: "row", 6: "class"}[n] for n in x.shape]),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_the_norms_and_cross_entropy(wrap):
    x, w, centred = wrap(X), wrap(W), X - X.mean(-1, keepdims=True)
    rms = X / np.sqrt((X * X).mean(-1, keepdims=True) + 0.5) * W
    close(np.asarray(lw.rms_norm(x, 6, w, 0.5)), rms)
    layer = centred / np.sqrt(X.var(-1, keepdims=True) + 1e-5) * W + W
    close(np.asarray(lw.layer_norm(x, 6, w, w)), layer)
    losses = -np.log(softmax(np, X, 1)[0][range(4), LABELS])
    close(np.asarray(lw.cross_entropy(x, wrap(LABELS), reduction="none")), losses)
    close(np.asarray(lw.cross_entropy(x, wrap(LABELS), ignore_index=1)), losses[1:].mean())
