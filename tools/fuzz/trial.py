"""One trial: a random kernel, on random dtypes, layouts and values."""

import linecache
import random

import numpy as np

import lanewise as lw
from tests.support.libraries import LIBRARIES, assert_same_bits, has_gpu, numpy_dtype
from tools.fuzz import reference
from tools.fuzz.programs import Writer

FLOAT_DTYPES = ("float32", "float32", "float64", "float16", "bfloat16")
INTEGER_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
SHAPES = ((1,), (67,), (3, 23), (17, 4), (2, 5, 7))
SPECIAL = (0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, 1e6)


def define(source: str, name: str, scope: dict):
    """The function `kernel` of some source, which can then be read as if it were in a file."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def _values(rng: np.random.Generator, name: str, size: int) -> np.ndarray:
    dtype, unusual = numpy_dtype(name), rng.random(size) < rng.choice([0, 0.03, 0.3])
    if name in FLOAT_DTYPES:
        return np.where(unusual, rng.choice(SPECIAL, size), rng.normal(0, 3, size)).astype(dtype)
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, limits.max // 2 + 1, limits.max // 3], dtype)
    return np.where(unusual, rng.choice(edges, size), rng.integers(-9, 30, size).astype(dtype))


def _layout(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[list[int], int, int]:
    """Strides that are permuted, stepped, reversed or zero; the offset; the buffer's size."""
    strides, size = [0] * len(shape), 1
    for axis in rng.permutation(len(shape)):
        step = int(rng.choice([1, 1, 1, 1, 2, -1, 0]))
        strides[axis] = step * size
        size *= shape[axis] * abs(step) or 1
    start = int(rng.integers(3))
    offset = start + sum((1 - n) * s for n, s in zip(shape, strides, strict=True) if s < 0)
    return strides, offset, start + size


def run_trial(seed: int) -> None:
    """Raises, with the kernel's source in a note, if any result differs."""
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    source = Writer(choices).kernel()
    real, whole = choices.choice(FLOAT_DTYPES), choices.choice(INTEGER_DTYPES)
    try:
        with np.errstate(all="ignore"):
            _compare(source, f"<fuzz {seed}>", real, whole, choices.choice(SHAPES), rng)
    except Exception as error:
        error.add_note(f"seed {seed}, {real} and {whole}:\n{source}")
        raise


def _compare(source: str, name: str, real: str, whole: str, shape: tuple, rng) -> None:
    computed = "float64" if real == "float64" else "float32"
    numbers = float(rng.normal(0, 2)), int(rng.integers(0, 9))
    layouts = [_layout(rng, shape) for _ in range(4)]
    names = (real, real, whole, whole)
    buffers = [_values(rng, x, size) for x, (_, _, size) in zip(names, layouts, strict=True)]

    def operands(library) -> list:
        pairs = zip(buffers, layouts, strict=True)
        return [library.view(library.array(b), shape, tuple(s), at) for b, (s, at, _) in pairs]

    constants = {"F": computed, "I": whole}
    kernel = lw.kernel(define(source, name, {"lw": lw} | constants))
    arrays = operands(LIBRARIES["numpy"])
    results = kernel(*arrays, *numbers)

    plain = define(source, name, reference.namespace() | constants)
    widened = [x.astype(computed) for x in arrays[:2]] + arrays[2:]
    rows = [plain(*(x[at] for x in widened), *numbers) for at in np.ndindex(shape)]
    for result, column in zip(results, zip(*rows, strict=True), strict=True):
        assert_same_bits(result, np.array(column).astype(result.dtype).reshape(shape))

    gpu = LIBRARIES["cupy"]
    if has_gpu() and gpu.is_available() and gpu.supports(real):
        for result, other in zip(results, kernel(*operands(gpu), *numbers), strict=True):
            assert_same_bits(gpu.numpy(other), result)
