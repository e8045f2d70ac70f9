"""Trials of random kernels with branches and loops: the CPU against Python, and the GPU."""

import functools
import random

import numpy as np

import lanewise as lw
from lanewise.planning.results import as_tuple
from tests.support.libraries import assert_same_bits
from tools.fuzz import reference
from tools.fuzz.operands import (
    FLOAT_DTYPES,
    GPU,
    HOST,
    INTEGER_DTYPES,
    View,
    dense,
    expect,
    gpu_takes,
    irregular,
    values,
)
from tools.fuzz.programs import ExpressionWriter, LogicWriter, Writer, define
from tools.fuzz.shrinking import shrunk

SHAPES = ((1,), (67,), (3, 23), (17, 4), (2, 5, 7))
# Few values may take a miscompiled path, and a launch costs far less than a compilation.
GPU_ROUNDS = 12
GPU_ELEMENTS = 1031


def language(seed: int) -> None:
    """All of the language, with the maths functions."""
    _trial(seed, Writer)


def logic(seed: int) -> None:
    """Many truth values at once, more than a GPU has registers for."""
    _trial(seed, LogicWriter)


def expressions(seed: int) -> None:
    """Short chains of cheap operations, mostly on integers."""
    _trial(seed, ExpressionWriter)


def _trial(seed: int, writer: type[Writer]) -> None:
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    source = writer(choices).kernel()
    real, whole = choices.choice(FLOAT_DTYPES), choices.choice(INTEGER_DTYPES)
    try:
        with np.errstate(all="ignore"):
            _compare(source, real, whole, choices.choice(SHAPES), rng)
    except Exception as error:
        error.add_note(f"{real} and {whole}:\n{source}")
        raise


def _numbers(rng: np.random.Generator) -> tuple[float, int]:
    return float(rng.normal(0, 2)), int(rng.integers(0, 9))


def _compare(source: str, real: str, whole: str, shape: tuple, rng) -> None:
    computed = "float64" if real == "float64" else "float32"
    dtypes, numbers = (real, real, whole, whole), _numbers(rng)
    views = [irregular(rng, shape) for _ in dtypes]
    pairs = zip(views, dtypes, strict=True)
    arrays = [view.holding(HOST, values(rng, dtype, view.size)) for view, dtype in pairs]

    scope = {"F": computed, "I": whole}
    kernel = _kernel(source, computed, whole)
    plain = define(source, "<plain>", reference.namespace() | scope)
    widened = [x.astype(computed) for x in arrays[:2]] + arrays[2:]
    rows = [plain(*(x[at] for x in widened), *numbers) for at in np.ndindex(shape)]
    for result, column in zip(kernel(*arrays, *numbers), zip(*rows, strict=True), strict=True):
        assert_same_bits(result, np.array(column).astype(result.dtype).reshape(shape))

    if gpu_takes(*dtypes):
        for layout in (views, [dense((GPU_ELEMENTS,))] * len(dtypes)):
            _compare_or_shrink(source, scope, list(zip(layout, dtypes, strict=True)))


def _compare_or_shrink(source: str, scope: dict, operands: list[tuple[View, str]]) -> None:
    def fails(shorter: str) -> bool:
        try:
            _compare_devices(shorter, scope, operands)
        except Exception as error:
            return isinstance(error, AssertionError)
        return False

    try:
        _compare_devices(source, scope, operands)
    except AssertionError as error:
        error.add_note(f"on {operands}, this fails too:\n{shrunk(source, fails)}")
        raise


@functools.lru_cache(maxsize=1)
def _kernel(source: str, computed: str, whole: str) -> lw.Kernel:
    return lw.kernel(
        define(source, f"<fuzz {hash(source)}>", {"lw": lw, "F": computed, "I": whole})
    )


def _compare_devices(source: str, scope: dict, operands: list[tuple[View, str]]) -> None:
    kernel, rng = _kernel(source, *scope.values()), np.random.default_rng(0)
    for _ in range(GPU_ROUNDS):
        filled = [(view, values(rng, dtype, view.size)) for view, dtype in operands]
        numbers = _numbers(rng)
        expected, actual = (
            kernel(*(view.holding(library, content) for view, content in filled), *numbers)
            for library in (HOST, GPU)
        )
        expect(GPU, actual, as_tuple(expected))
