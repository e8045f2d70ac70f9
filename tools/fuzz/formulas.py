"""Trials of random formulas of the built-ins, on mixed dtypes and layouts, in each form of call.

The fused kernel must give what its steps give one by one, on plain arrays on the CPU.
"""

import inspect
import random
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.ops.catalogue import OPS
from lanewise.planning.results import as_tuple
from tests.support.libraries import DTYPE_NAMES, Library, assert_same_bits
from tools.fuzz.operands import (
    GPU,
    HOST,
    View,
    dense,
    expect,
    gpu_takes,
    irregular,
    values,
)
from tools.fuzz.programs import define, indent

LENGTHS = (1, 2, 3, 5, 8, 9, 16, 24, 33, 64, 65, 96, 130, 257, 1001, 4096)
MOST_ELEMENTS = 40_000
MAX_ULPS = (None, None, None, 4, 256)
LITERALS = ("0", "0", "1", "-1", "2", "3", "127", "0.0", "-0.0", "0.5", "-1.0", "True")
# Three take an option, two read the unpromised sign of a NaN, and one has two results.
_LEFT_OUT = ("cast", "bitcast", "polygamma", "signbit", "copysign", "frexp")
_NAMES = [name for name in OPS if name not in _LEFT_OUT]
# Their few instructions are what a compiler most likes to combine.
_CHEAP = [name for name in _NAMES if OPS[name].bound is None]


class Case(NamedTuple):
    kernel: lw.Kernel
    inputs: list[tuple[View, np.ndarray]]
    expected: list[np.ndarray]

    def arrays(self, library: Library) -> list[Any]:
        return [view.holding(library, content) for view, content in self.inputs]


def formula(seed: int) -> None:
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    max_ulp = MAX_ULPS[seed % len(MAX_ULPS)]
    shape, dtypes = _shape(choices), choices.choices(DTYPE_NAMES, k=2)
    views = [_view(rng, shape) for _ in range(choices.randint(1, 4))]
    with np.errstate(all="ignore"):
        inputs = [(view, values(rng, choices.choice(dtypes), view.size)) for view in views]
        arrays = [view.holding(HOST, x).copy() for view, x in inputs]
        source, expected = _write(choices, arrays, max_ulp)
        function = define(source, f"<formula {seed}>", {"lw": lw})
        case = Case(lw.kernel(function, max_ulp=max_ulp), inputs, expected)
        check = choices.choice([_call, _into, _into, _foreach, _sum, _sum, _gradient])
        try:
            for library in (HOST, GPU) if gpu_takes(*DTYPE_NAMES) else (HOST,):
                check(case, library, np.random.default_rng(seed))
        except Exception as error:
            operands = "\n".join(f"{content.dtype} {view}" for view, content in inputs)
            error.add_note(f"{check.__name__} under {library}, {max_ulp=}:\n{operands}\n{source}")
            raise


def _shape(choices: random.Random) -> tuple[int, ...]:
    shape: list[int] = []
    for _ in range(choices.randint(1, 3)):
        shape.append(choices.choice([n for n in LENGTHS if n * np.prod(shape) <= MOST_ELEMENTS]))
    return tuple(shape)


def _view(rng: np.random.Generator, shape: tuple[int, ...], repeats: bool = True) -> View:
    """Mostly regular, as each irregularity hides the vector path of the others."""
    kind = int(rng.integers(4))
    if kind < 2:
        return dense(shape)
    view = irregular(rng, shape, (1, 1, 1, *[0] * repeats, *[2, -1] * (kind == 3)))
    return view._replace(offset=0) if kind == 2 else view


def _write(
    choices: random.Random, arrays: list[np.ndarray], max_ulp: int | None
) -> tuple[str, list[np.ndarray]]:
    """A kernel's source and its results. Each step is cast, so that half types round as alone."""
    known = {f"v{i}": array for i, array in enumerate(arrays)}
    head, lines, count = f"def kernel({', '.join(known)}):", [], choices.randint(1, 12)
    unused: dict[str, None] = {}
    while len(lines) < count:
        name = choices.choice(choices.choice([_NAMES, _CHEAP, _CHEAP, ["cast"]]))
        operands: list = choices.choices(list(known)[-4:], k=_arity(name))
        if name == "cast":
            operands[1] = repr(choices.choice(DTYPE_NAMES))
        elif len(operands) > 1 and choices.random() < 0.4:
            operands[choices.randrange(len(operands))] = choices.choice(LITERALS)
        call = f"lw.{name}({', '.join(operands)})"
        try:
            result = eval(call, {"lw": lw}, known)
        except (TypeError, OverflowError, lw.KernelError):
            continue
        if max_ulp:
            # A built-in takes no option, so the step becomes a kernel of its own.
            used = {x: known[x] for x in operands if x in known}
            step = eval(f"lambda {', '.join(used)}: {call}", {"lw": lw})
            result = lw.kernel(step, max_ulp=max_ulp)(*used.values())
        variable = f"v{len(known)}"
        lines.append(f"{variable} = lw.cast({call}, {result.dtype.name!r})")
        known[variable] = result
        unused = {x: None for x in (*unused, variable) if x not in operands}
    returned = list(unused)[-choices.choice([1, 6, 6]) :]
    lines.append(f"return {', '.join(returned)}")
    return "\n".join([head, *indent(lines), ""]), [known[x] for x in returned]


def _arity(name: str) -> int:
    parameters = inspect.signature(getattr(lw, name)).parameters.values()
    return sum(each.default is each.empty or each.name in ("min", "max") for each in parameters)


def _call(case: Case, library: Library, rng: np.random.Generator) -> None:
    expect(library, case.kernel(*case.arrays(library)), case.expected)


def _into(case: Case, library: Library, rng: np.random.Generator) -> None:
    """Writes to views, and to nothing between their elements."""
    views = [_view(rng, x.shape, repeats=False) for x in case.expected]
    pairs = list(zip(views, case.expected, strict=True))
    wanted = [values(rng, x.dtype.name, view.size) for view, x in pairs]
    buffers = tuple(map(library.array, wanted))
    out = tuple(view.of(library, flat) for view, flat in zip(views, buffers, strict=True))
    case.kernel(*case.arrays(library), out=out if len(out) > 1 else out[0])
    for (view, x), flat in zip(pairs, wanted, strict=True):
        view.of(HOST, flat)[...] = x
    expect(library, buffers, wanted)


def _foreach(case: Case, library: Library, rng: np.random.Generator) -> None:
    cuts = [slice(None), *(slice(start, None) for start in rng.integers(0, 4, 2))]
    lists = as_tuple(case.kernel.foreach(*([x[cut] for cut in cuts] for x in case.arrays(library))))
    for cut, results in zip(cuts, zip(*lists, strict=True), strict=True):
        expect(library, results, [x[cut] for x in case.expected])


def _sum(case: Case, library: Library, rng: np.random.Generator) -> None:
    """Integers add up exactly, and floats within what any order of addition allows."""
    axis = tuple(np.flatnonzero(rng.random(case.expected[0].ndim) < 0.6).tolist()) or None
    totals = as_tuple(case.kernel.sum(*case.arrays(library), axis=axis))
    for total, terms in zip(map(library.numpy, totals), case.expected, strict=True):
        if terms.dtype.kind in "biu":
            assert_same_bits(total, terms.sum(axis))
            continue
        wide = terms.astype(np.complex128)
        size = np.abs(wide).sum(axis)
        rounding = 2.0**-7 if terms.itemsize == 2 else 2.0**-16
        error = np.abs(total.astype(np.complex128) - wide.sum(axis))
        overflows = ~(size < (6e4 if terms.dtype == np.float16 else 1e38))
        assert (overflows | (error <= rounding * size + 1e-7)).all(), (total, wide.sum(axis))


def _gradient(case: Case, library: Library, rng: np.random.Generator) -> None:
    """A derivative has no other reference here than itself, on plain arrays on the CPU."""
    derivative = lw.grad(case.kernel)
    try:
        expected = derivative(*(x.copy() for x in case.arrays(HOST)))
    except (TypeError, lw.KernelError):
        return _call(case, library, rng)
    return expect(library, derivative(*case.arrays(library)), [expected])
