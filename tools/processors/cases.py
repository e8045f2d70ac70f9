"""Calls of every built-in in every dtype, and of random kernels, on awkward values."""

import random
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.api.builtins import builtin
from lanewise.kernel.job import job_for
from lanewise.ops.catalogue import BUILT_INS
from lanewise.planning.call import Call
from tests.support.libraries import DTYPE_NAMES, FLOAT8_NAMES, numpy_dtype
from tools.fuzz.operands import FLOAT_DTYPES, INTEGER_DTYPES, SPECIAL
from tools.fuzz.programs import Writer, define

# A multiple of every loop's width.
COUNT = 2048

_ROUNDINGS = [{"rounding_mode": mode} for mode in (None, "trunc", "floor")]
_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "div": _ROUNDINGS,
    "addcdiv": _ROUNDINGS,
    "gelu": [{}, {"approximate": "tanh"}],
    "round": [{}, {"decimals": 2}, {"decimals": -1}],
}


class Case(NamedTuple):
    name: str
    kernel: lw.Kernel
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def describe(self) -> Call:
        values = (*self.args, *self.kwargs.values())
        return job_for(self.kernel, len(values), tuple(self.kwargs)).describe(values)


@cache
def values(name: str, seed: int) -> np.ndarray:
    """Ordinary numbers, which stay on the usual paths; then those, any bits and edges mixed."""
    rng, dtype = np.random.default_rng(seed), numpy_dtype(name)
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype.name
        return np.stack([values(part, 2 * seed + 100 + i) for i in (0, 1)], 1).view(dtype)[:, 0]
    bits = rng.integers(0, 256, COUNT * dtype.itemsize, np.uint8).view(dtype)
    with np.errstate(all="ignore"):
        if dtype.kind in "biu":
            ordinary = rng.integers(-9, 70, COUNT).astype(dtype)
            top = 1 << 8 * dtype.itemsize - 1
            edges = rng.choice(np.array([0, 1, top, top - 1, 2**64 - 1], np.uint64), COUNT)
        else:
            ordinary = (rng.normal(0, 1, COUNT) * rng.choice([0.3, 3, 40], COUNT)).astype(dtype)
            edges = rng.choice(SPECIAL, COUNT)
        choice = np.where(np.arange(COUNT) < COUNT // 4, 0, rng.integers(0, 3, COUNT))
        return np.where(choice == 0, ordinary, np.where(choice == 1, bits, edges.astype(dtype)))


def _arguments(name: str, dtype: str) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    x = values(dtype, 0)
    if name in ("cast", "bitcast"):
        return [((x, target), {}) for target in (*DTYPE_NAMES, *FLOAT8_NAMES)]
    if name == "lambertw":
        return [((x, branch), {}) for branch in (0, -1)]
    if name == "polygamma":
        return [((order, x), {}) for order in (2, 7)]
    parameters = builtin(name).__signature__.parameters.values()
    count = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
    args = [values(dtype, seed) for seed in range(count)]
    if name == "where":
        args[0] = values("bool", 0)
    return [(tuple(args), options) for options in _OPTIONS.get(name, [{}])]


def builtin_cases(name: str) -> Iterator[Case]:
    """A built-in in each dtype that it takes."""
    for dtype in DTYPE_NAMES:
        for args, kwargs in _arguments(name, dtype):
            options = [x for x in (*args, *kwargs.values()) if isinstance(x, int | str)]
            case = Case(" ".join(map(str, [name, dtype, *options])), builtin(name), args, kwargs)
            try:
                case.describe()
            except TypeError:
                continue
            yield case


def random_case(seed: int) -> Case:
    """One of the fuzzer's kernels, with branches, loops, numbers and some broadcast inputs."""
    choices = random.Random(seed)
    source = Writer(choices).kernel()
    real, whole = choices.choice(FLOAT_DTYPES), choices.choice(INTEGER_DTYPES)
    scope = {"lw": lw, "F": "float64" if real == "float64" else "float32", "I": whole}
    kernel = lw.kernel(define(source, f"<fuzz {seed}>", scope))
    x, *others = (values(name, i) for i, name in enumerate((real, real, whole, whole)))
    others = [each[:1] if choices.random() < 0.25 else each for each in others]
    numbers = choices.gauss(0, 2), choices.randrange(9)
    return Case(f"random kernel {seed}", kernel, (x, *others, *numbers), {})


def every_case(random_count: int) -> Iterator[Case]:
    for name in BUILT_INS:
        yield from builtin_cases(name)
    yield from map(random_case, range(random_count))
