"""One table of sums and means, on every library. Expected values are worked out by hand."""

from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import LIBRARIES

same = lw.kernel(lambda x: x)
shifted = lw.kernel(lambda x, s: s * (1e4 + x), compute="float64")
shrunk = lw.kernel(lambda x: x / 3000)
NAN, TINY = float("nan"), 2.0**-14


class Case(NamedTuple):
    kernel: lw.Kernel
    arrays: tuple
    sum: complex
    mean: complex
    dtypes: str
    """Those of the sum and the mean, or only their kinds where the libraries differ."""


CASES = {
    "widened": Case(shifted, (np.float32([TINY, 0]), np.float32([1, -1])), TINY, TINY / 2, "f4 f4"),
    "widened derivative": Case(
        lw.grad(lw.kernel(lambda x, s, t: t * s * (1e4 + x), compute="float64"), "t"),
        (np.float32([TINY, 0]), np.float32([1, -1]), np.float32([1, 1])),
        *(TINY, TINY / 2, "f4 f4"),
    ),
    "half": Case(same, (np.full(3000, 150, np.float16),), np.inf, 150, "f2 f2"),
    "half terms": Case(shrunk, (np.full(3000, 1, np.float16),), 1, np.float16(1 / 3000), "f2 f2"),
    "half that cancels": Case(
        same, (np.float16([6e4] * 3 + [-6e4] * 3 + [3, 1]),), 4, 0.5, "f2 f2"
    ),
    "integer": Case(same, (np.full(1000, 127, np.int8),), 127000, 127, "i f"),
    "bool": Case(same, (np.array([True, False, True, True]),), 3, 0.75, "i f"),
    "complex": Case(same, (np.complex64([1 + 2j, 3 - 1j]),), 4 + 1j, 2 + 0.5j, "c8 c8"),
    "empty": Case(same, (np.zeros(0, np.float32),), 0, NAN, "f4 f4"),
}


def module(name):
    return pytest.importorskip(name)


def plain(name):
    def make(x):
        if not LIBRARIES[name].is_available():
            pytest.skip(f"{name} is not installed")
        return LIBRARIES[name].array(x)

    return make


def chunked(x):
    return module("dask.array").from_array(x, chunks=max(1, len(x) // 2), asarray=False)


def labelled(x):
    return module("xarray").DataArray(x, dims="time")


def nullable(x):
    if x.dtype.kind == "c" or x.dtype == np.float16:
        pytest.skip("pandas has no such nullable dtype")
    return module("pandas").Series(module("pandas").array(x))


def mixed_frame(x):
    """A second column that holds nothing, so that the frame is not one array."""
    if x.dtype.kind != "f":
        pytest.skip("the second column would change the dtype")
    return module("pandas").DataFrame({"a": x, "b": np.full(len(x), NAN, np.float16)})


WRAPPERS = {
    **{name: plain(name) for name in LIBRARIES},
    "torch-autograd": lambda x: plain("torch")(x).requires_grad_(x.dtype.kind in "fc"),
    "jax": lambda x: module("jax.numpy").asarray(x),
    "masked": lambda x: np.ma.MaskedArray(x, np.zeros(x.shape, bool)),
    "dask": chunked,
    "dask-masked": lambda x: chunked(np.ma.MaskedArray(x, np.zeros(x.shape, bool))),
    "pandas": lambda x: module("pandas").Series(x),
    "pandas-frame": lambda x: module("pandas").DataFrame({"a": x}),
    "pandas-nullable": nullable,
    "pandas-mixed": mixed_frame,
    "xarray": labelled,
    "xarray-dask": lambda x: labelled(chunked(x)),
    "xarray-dataset": lambda x: labelled(x).to_dataset(name="a"),
    "xarray-dask-dataset": lambda x: labelled(chunked(x)).to_dataset(name="a"),
}
ON_GPU = [name for name, each in LIBRARIES.items() if each.on_gpu]
EVERY = [pytest.param(x, marks=[pytest.mark.gpu] * (x in ON_GPU)) for x in WRAPPERS]


def bare(name, result):
    if name.split("-autograd")[0] in LIBRARIES:
        return LIBRARIES[name.split("-autograd")[0]].numpy(result)
    result = result["a"] if name.endswith("dataset") else result
    result = result.compute() if "dask" in name else result
    is_missing = result is np.ma.masked or type(result).__name__ == "NAType"
    return None if is_missing else np.asarray(result)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("name", EVERY)
def test_the_table(name, case):
    arrays = [WRAPPERS[name](x) for x in case.arrays]
    for method, dtype in zip(("sum", "mean"), case.dtypes.split(), strict=True):
        result = bare(name, getattr(case.kernel, method)(*arrays))
        if result is None:  # a library with a mark for missing values may use it for no terms
            assert not len(case.arrays[0]) and ("masked" in name or method == "mean")
            continue
        np.testing.assert_array_equal(result, getattr(case, method))
        if name not in ("pandas-nullable", "pandas-mixed") or len(case.arrays[0]):
            assert result.dtype.str[1:].startswith(dtype)


@pytest.mark.parametrize("name", EVERY)
def test_missing_values(name):
    """NaN is missing where there are labels, a mask where there is one, and otherwise nothing."""
    x, s = np.float32([TINY, NAN, 0, NAN]), np.float32([1, 1, -1, 1])
    arrays = [WRAPPERS[name](each) for each in (x, s)]
    if "masked" in name:
        arrays[0] = (chunked if "dask" in name else np.ma.asarray)(np.ma.masked_invalid(x))
    skips = name.startswith(("pandas", "xarray")) or "masked" in name
    found = [bare(name, reduce(*arrays)) for reduce in (shifted.sum, shifted.mean)]
    np.testing.assert_array_equal(found, [TINY, TINY / 2] if skips else [NAN, NAN])
