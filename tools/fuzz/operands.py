"""Random values in random layouts, the same in each array library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.planning.results import as_tuple
from tests.support.libraries import LIBRARIES, Library, assert_same_bits, has_gpu, numpy_dtype

FLOAT_DTYPES = ("float32", "float32", "float64", "float16", "bfloat16")
INTEGER_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
SPECIAL = (0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, 1e6)

# Both follow NumPy's rules of promotion.
HOST, GPU = LIBRARIES["numpy"], LIBRARIES["cupy"]


def gpu_takes(*dtypes: str) -> bool:
    return has_gpu() and GPU.is_available() and all(map(GPU.supports, dtypes))


def values(rng: np.random.Generator, name: str, size: int) -> np.ndarray:
    dtype = numpy_dtype(name)
    if name == "bool":
        return rng.random(size) < 0.5
    if dtype.kind == "c":
        return values(rng, f"float{4 * dtype.itemsize}", 2 * size).view(dtype)
    unusual = rng.random(size) < rng.choice([0, 0.03, 0.3])
    if name in FLOAT_DTYPES:
        return np.where(unusual, rng.choice(SPECIAL, size), rng.normal(0, 3, size)).astype(dtype)
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, limits.max // 2 + 1, limits.max // 3], dtype)
    edges = np.concatenate([edges, rng.integers(limits.min, limits.max, 2, dtype)])
    return np.where(unusual, rng.choice(edges, size), rng.integers(-9, 30, size).astype(dtype))


class View(NamedTuple):
    """A view of a flat array of `size` elements; strides and offset count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    size: int

    def of(self, library: Library, flat: Any) -> Any:
        return library.view(flat, self.shape, self.strides, self.offset)

    def holding(self, library: Library, content: np.ndarray) -> Any:
        return self.of(library, library.array(content))


def dense(shape: tuple[int, ...]) -> View:
    strides = tuple(int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))
    return View(shape, strides, 0, int(np.prod(shape)))


def irregular(
    rng: np.random.Generator, shape: tuple[int, ...], steps: tuple = (1, 1, 1, 1, 2, -1, 0)
) -> View:
    """Permuted and offset, with each axis taken in one of these steps."""
    strides, size = [0] * len(shape), 1
    for axis in rng.permutation(len(shape)):
        step = int(rng.choice(steps))
        strides[axis] = step * size
        size *= shape[axis] * abs(step) or 1
    start = int(rng.integers(3))
    offset = start + sum((1 - n) * s for n, s in zip(shape, strides, strict=True) if s < 0)
    return View(shape, tuple(strides), offset, start + size)


def expect(library: Library, results: Any, expected: Sequence[np.ndarray]) -> None:
    for result, wanted in zip(as_tuple(results), expected, strict=True):
        assert_same_bits(library.numpy(result), wanted)
