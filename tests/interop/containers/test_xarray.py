"""xarray objects, against xarray's own arithmetic."""

import numpy as np
import pytest

import lanewise as lw

xr = pytest.importorskip("xarray")
assert_identical = xr.testing.assert_identical

A = xr.DataArray(
    np.float32([[1, 2, np.nan], [4, 5, 6]]), {"t": [0, 1], "x": [10, 20, 30]}, name="v"
)
B = xr.DataArray(np.float32([3, 2, 1]), {"x": [30, 20, 40]}, name="v")
C = xr.DataArray(np.float32([[1, 2], [3, 4]]), {"z": ["p", "q"], "t": [1, 0]}, name="v")


@lw.kernel
def blend(x, y, *, weight=1):
    return x + weight * y


@lw.kernel
def split(x, y):
    return x - y, x > y


def test_any_number_of_operands_are_aligned_and_broadcast_by_name():
    assert_identical(blend(A, B, weight=C), (A + C * B).transpose("t", "x", "z"))
    assert_identical(blend(A, np.float32([1, 2, 3])), A + np.float32([1, 2, 3]))
    assert_identical(blend(A.variable, 2), A.variable + 2)
    assert_identical(blend(A[0, 0], 2), A[0, 0] + 2)


def test_xarrays_options_apply():
    with xr.set_options(arithmetic_join="outer"):
        assert_identical(blend(A, B), A + B)
    described = A.assign_attrs(unit="m")
    assert_identical(lw.floor(described), np.floor(described))
    with xr.set_options(keep_attrs=False):
        assert not lw.floor(described).attrs


def test_several_outputs_and_datasets():
    both = xr.Dataset({"a": A, "c": C.astype(np.int8)})
    for x in (A, both):
        difference, above = split(x, B)
        assert_identical(difference, x - B)
        assert_identical(above, x > B)
    assert_identical(blend.mean(both, 1, axis="t"), (both + 1).mean("t"))
    (alone,) = lw.kernel(lambda x: (-x,))(A)
    assert_identical(alone, -A)


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize(
    ("axis", "dims"), [(None, ...), ("t", "t"), (-1, "z"), (("z", 1), ["x", "z"])]
)
def test_sum_and_mean_take_names_and_leave_out_nan(name, axis, dims):
    terms = (A + C * B).transpose("t", "x", "z")
    found = getattr(blend, name)(A, B, weight=C, axis=axis)
    expected = getattr(terms, name)(dims)
    xr.testing.assert_allclose(found, expected)
    assert found.dtype == np.float32


def test_keepdims():
    assert_identical(blend.sum(A, 1, axis="t", keepdims=True), (A + 1).sum("t", keepdims=True))


def test_over_dask_it_stays_lazy():
    dask = pytest.importorskip("dask")
    chunked = A.chunk({"x": 2})
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("it was computed")):
        lazy = [*split(chunked, B), blend.mean(chunked, C, axis="x"), lw.mse_loss(chunked, B)]
    expected = [A - B, A > B, (A + C).mean("x"), ((A - B) ** 2).mean()]
    for found, each in zip(lazy, expected, strict=True):
        assert found.chunks is not None
        assert found.dtype == each.dtype
        xr.testing.assert_allclose(found.compute(), each)


def test_foreach_the_losses_and_explain():
    first, second = blend.foreach([A, C], B)
    assert_identical(first, A + B)
    assert_identical(second, C + B)
    xr.testing.assert_allclose(lw.mse_loss_backward(1.0, A, B), 2 * (A - B) / 3)
    assert "float32 (2, 3)" in blend.explain(A, 1)


def test_explain_pairs_and_names_dimensions_as_a_call_does():
    assert f"out: float32 {(A + C).shape}" in blend.explain(A, C)
    assert f"out: float32 {(A + B).shape}" in blend.explain(A, B)
    centred = lw.kernel(lambda x: x - x.mean("t"))
    for each in (A, A.T, A.to_dataset()):
        assert "in rows of 2 " in centred.explain(each)
    with pytest.raises(ValueError, match="'t'"):
        centred.explain(B)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: blend(A, A, out=A), TypeError, "no 'out'"),
        (lambda: blend(A, B.to_pandas()), TypeError, "'y' is a pandas.Series"),
        (lambda: blend(A, C["z"]), TypeError, "'y' has dtype"),
        (lambda: blend(A.coords, 1), TypeError, "'x' is a xarray.DataArrayCoordinates"),
        (lambda: blend.sum(A, 1, axis="y"), ValueError, "not among the dimensions"),
        (lambda: blend.sum(A, 1, axis=("t", 0)), ValueError, "twice"),
        (lambda: lw.cross(A, A), TypeError, "without labels"),
    ],
)
def test_refusals(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_attributes_that_conflict_are_dropped():
    a, b = (xr.DataArray([1.0], attrs={"units": units, "site": "x"}) for units in "CK")
    assert lw.add(a, b).attrs == {"site": "x"}


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_variables_that_lack_the_reduced_dimension_are_left_alone(name):
    data = xr.Dataset({"v": ("x", [np.nan, 2]), "i": ("x", np.int8([1, 2])), "w": ("y", [1.0, 4])})
    result, expected = getattr(lw.abs, name)(data, axis="y"), getattr(data, name)("y")
    xr.testing.assert_identical(result, expected)
    assert result.dtypes == expected.dtypes
    assert len(getattr(lw.kernel(lambda x: (x, x)), name)(xr.Dataset())) == 2
