"""Trials of tables of random dtypes and layouts, at wild indices, against NumPy's indexing."""

import numpy as np

import lanewise as lw
from tests.support.libraries import DTYPE_NAMES
from tools.fuzz.operands import GPU, HOST, INTEGER_DTYPES, expect, gpu_takes, irregular, values

_KERNELS = [
    lw.kernel(function, tables="t")
    for function in (
        lambda t, *at: t[at],
        lambda t, first, *rest: t[first][rest] if rest else t[first],
        lambda t, *at: t[at] if at[0] % 2 else t[tuple(i * 1 for i in at)],
    )
]


def picked(table: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    """NumPy's indexing, with NaN or 0 where an index is out of range."""
    exact = np.broadcast_arrays(*[np.asarray(i).astype(object) for i in indices])
    inside = np.all([(-n <= i) & (i < n) for i, n in zip(exact, table.shape, strict=True)], 0)
    dtype = table.dtype.newbyteorder("=") if table.dtype.kind in "iufc" else table.dtype
    expected = np.full(inside.shape, 0 if dtype.kind in "biu" else np.nan).astype(dtype)
    expected[inside] = table[tuple(i[inside].astype(np.int64) for i in exact)]
    return expected


def table(seed: int) -> None:
    rng = np.random.default_rng(seed)
    shape = tuple(map(int, rng.choice([1, 2, 7, 20, 33], rng.integers(1, 4))))
    elements = tuple(map(int, rng.choice([1, 3, 16, 65, 130], 2)))
    dtypes = [str(rng.choice(DTYPE_NAMES)), *map(str, rng.choice(INTEGER_DTYPES, len(shape)))]
    views = [irregular(rng, shape), *(irregular(rng, elements) for _ in shape)]
    with np.errstate(all="ignore"):
        inputs = [(x, values(rng, name, x.size)) for x, name in zip(views, dtypes, strict=True)]
        expected = picked(*(view.holding(HOST, x) for view, x in inputs))
    for library in (HOST, GPU) if gpu_takes(*dtypes) else (HOST,):
        kernel = _KERNELS[seed % len(_KERNELS)]
        entries, *indices = (view.holding(library, x) for view, x in inputs)
        expect(library, kernel(entries, *indices), [expected])
        expect(library, _capturing(kernel, entries, indices[-1])(*indices[:-1]), [expected])


def _capturing(kernel: lw.Kernel, entries: np.ndarray, last: np.ndarray) -> lw.Kernel:
    return lw.kernel(lambda *first: kernel(entries, *first, last))
