"""Trials of random kernels that draw random numbers and read their positions, in any layout."""

import random
from functools import partial

import numpy as np

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.stream import Generator
from tools.fuzz import reference
from tools.fuzz.operands import GPU, HOST, expect, gpu_takes, irregular, values
from tools.fuzz.programs import Writer, define

SHAPES = ((131,), (3, 24), (18, 5), (2, 5, 7))


class DrawWriter(Writer):
    def kernel(self) -> str:
        """The kernel makes a generator, and passes it to the helper."""
        source = super().kernel().replace(", a, n)", ", a, n, rng)")
        return source.replace(
            "kernel(x, y, i, j, a, n, rng):", "kernel(x, y, i, j, a, n):\n    rng = lw.Random(n)"
        )

    def real(self, depth: int) -> str:
        if self.rng.random() < 0.25:
            return "lw.cast(rng.random(), F)"
        return super().real(min(depth, 2))

    def whole(self, depth: int) -> str:
        if self.rng.random() < 0.1:
            return f"lw.cast(lw.index({self.rng.choice(['', '0', '-1'])}), I)"
        return super().whole(min(depth, 1))


def _index(at: tuple, shape: tuple, axis: int | None = None) -> np.int64:
    return np.int64(np.ravel_multi_index(at, shape) if axis is None else at[axis])


def draws(seed: int) -> None:
    """Draws in branches, loops and helpers, against the documented stream."""
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    source, shape = DrawWriter(choices).kernel(), choices.choice(SHAPES)
    real = choices.choice(("float32", "float32", "float64"))
    dtypes, scope = (real, real, "int32", "int32"), {"F": real, "I": "int32"}
    views = [irregular(rng, shape) for _ in dtypes]
    filled = [(view, values(rng, x, view.size)) for view, x in zip(views, dtypes, strict=True)]
    numbers = float(rng.normal(0, 2)), int(rng.integers(0, 9))
    kernel = lw.kernel(define(source, f"<draws {seed}>", {"lw": lw} | scope))
    names = reference.namespace() | scope
    plain, rows = define(source, "<plain>", names), []
    try:
        with np.errstate(all="ignore"):
            arrays = [view.holding(HOST, content) for view, content in filled]
            for position, at in enumerate(np.ndindex(shape)):
                names["lw"].Random = partial(
                    Generator, index=position, size=arrays[0].size, dtype=real
                )
                names["lw"].index = partial(_index, at, shape)
                rows.append(plain(*(x[at] for x in arrays), *numbers))
            results = kernel(*arrays, *numbers)
            for result, column in zip(results, zip(*rows, strict=True), strict=True):
                assert_same_bits(result, np.array(column).astype(result.dtype).reshape(shape))
        if gpu_takes(*dtypes):
            expect(GPU, kernel(*(view.holding(GPU, x) for view, x in filled), *numbers), results)
    except Exception as error:
        error.add_note(f"{real}, {shape}:\n{source}")
        raise
