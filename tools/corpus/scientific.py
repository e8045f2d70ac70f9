"""Finds a package's public functions of numbers, and arguments on which each of them works.

Arguments come from a function's own doctest, or else from the first of a few ranges that gives
finite results. Only the plain function decides whether it is eligible, never its kernel.
"""

import ast
import contextlib
import doctest
import importlib
import inspect
import pkgutil
import statistics
from functools import partial

import numpy as np

import lanewise as lw
from tools.corpus.case import COUNT, Case, assert_close, leaves

_RANGES = ((0.1, 0.9), (10, 60), (280, 310))
# These hold tests, plots, downloads and generated wrappers, and some need further packages.
_SKIPPED = ("test", "plot", "example", "iotools", "numba", "vectorized", "units", "dataset", "io")
_STANDARD = ("colorsys", "calendar", "statistics")


def candidates(package):
    """The package's public functions by name. "stdlib" stands for the standard library."""
    if package == "stdlib":
        normal = statistics.NormalDist(0.3, 2.0)
        methods = {f"statistics.NormalDist.{x}": getattr(normal, x) for x in _methods(normal)}
        return methods | {k: x for name in _STANDARD for k, x in _functions(name).items()}
    if package == "psychrolib":
        module = importlib.import_module(package)
        module.SetUnitSystem(module.SI)
    found = _functions(package)
    path = getattr(importlib.import_module(package), "__path__", [])
    for module in pkgutil.iter_modules(path):
        if not module.name.startswith((*_SKIPPED, "_")):
            with contextlib.suppress(ImportError):
                found |= candidates(f"{package}.{module.name}")
    return found


def _methods(x):
    return [name for name, _ in inspect.getmembers(x, inspect.ismethod) if name[0] != "_"]


def _functions(module):
    return {
        f"{module}.{name}": x
        for name, x in vars(importlib.import_module(module)).items()
        if name[0] != "_" and callable(x) and inspect.isfunction(inspect.unwrap(x))
        if inspect.unwrap(x).__module__ == module
    }


def make_case(function):
    """None unless the function works element by element on some arguments."""
    for args, kwargs in _arguments(function, np.random.default_rng(0)):
        with contextlib.suppress(Exception):
            expected = _plain(function, args, kwargs)
            parts = leaves(expected)
            if all(x.shape == (COUNT,) and np.isfinite(x).all() for x in parts) and any(
                (x != x[0]).any() for x in parts
            ):
                gradient = partial(_check_gradient, function, args, kwargs, expected)
                return Case(function, args, kwargs, expected, gradient)
    return None


def _arguments(function, rng):
    def spread(x):
        return x * rng.uniform(0.9, 1.1, COUNT) if type(x) is float else x

    for args, kwargs in _documented_calls(function):
        yield tuple(map(spread, args)), {name: spread(x) for name, x in kwargs.items()}
    parameters = inspect.signature(function).parameters.values()
    count = sum(x.default is x.empty and x.kind <= x.POSITIONAL_OR_KEYWORD for x in parameters)
    for bounds in _RANGES:
        yield tuple(rng.uniform(*bounds, COUNT) for _ in range(count)), {}


def _documented_calls(function):
    """The doctest's calls whose arguments are literal numbers, strings or None."""
    calls = []
    with contextlib.suppress(ValueError, SyntaxError):
        for example in doctest.DocTestParser().get_examples(function.__doc__ or ""):
            calls += [x for x in ast.walk(ast.parse(example.source)) if isinstance(x, ast.Call)]
    for call in calls:
        if ast.unparse(call.func).rpartition(".")[2] == function.__name__:
            with contextlib.suppress(ValueError):
                args = [ast.literal_eval(x) for x in call.args]
                kwargs = {x.arg: ast.literal_eval(x.value) for x in call.keywords}
                if all(isinstance(x, float | int | str | None) for x in (*args, *kwargs.values())):
                    yield args, kwargs


def _plain(function, args, kwargs):
    """The function's results on each element in turn, as arrays."""

    def element(x, i):
        return x[i].item() if isinstance(x, np.ndarray) else x

    results = [
        function(*[element(x, i) for x in args], **{k: element(x, i) for k, x in kwargs.items()})
        for i in range(COUNT)
    ]
    columns = [np.array(column) for column in zip(*map(leaves, results), strict=True)]
    return columns if isinstance(results[0], tuple | list | dict) else columns[0]


def _check_gradient(function, args, kwargs, expected, kernel):
    """Against central differences by the first array, wherever two step sizes agree."""
    given = {**dict(enumerate(args)), **kwargs}
    which = next(key for key, x in given.items() if isinstance(x, np.ndarray))
    if isinstance(expected, list) or expected.dtype.kind != "f":
        return

    def at(factor):
        moved = given | {which: given[which] * factor}
        return _plain(function, [moved.pop(i) for i in range(len(args))], moved)

    try:
        wide, narrow = ((at(1 + h) - at(1 - h)) / (2 * h * given[which]) for h in (1e-4, 1e-5))
    except (ArithmeticError, ValueError):
        return
    smooth = np.isclose(wide, narrow, 1e-5, 0) & (abs(narrow * given[which]) > 1e-4 * abs(expected))
    assert_close(lw.grad(kernel, which)(*args, **kwargs)[smooth], narrow[smooth], 1e-3)
