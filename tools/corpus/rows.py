"""Finds functions of PyTorch's or JAX's arrays that work on elements, or reduce along axes.

Such a function is known by its plain results alone: shuffling an axis of all its arguments
shuffles that axis of the result, or leaves the result as it is.
"""

import contextlib
import importlib
import inspect
import itertools
import pkgutil
from functools import partial

import numpy as np
import torch

from tools.corpus.case import Case, assert_close, leaves
from tools.corpus.networks import RANGES, instance, required

# No two lengths are equal, so a result's axes can be told by theirs.
_SHAPES = ((5, 12), (2, 5, 4, 12), (12,))


def candidates(package):
    """The public functions and modules of a package and of those within it, by name."""
    module = importlib.import_module(package)
    found = {
        f"{package}.{name}": x if inspect.isfunction(inspect.unwrap(x)) else instance(x)
        for name, x in list(vars(module).items())
        if name[0] != "_" and callable(x) and getattr(x, "__module__", None) == package
    }
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if "test" not in inner.name and "deprecated" not in inner.name:
            with contextlib.suppress(ImportError):
                found |= candidates(f"{package}.{inner.name}")
    return {name: x for name, x in found.items() if x is not None}


def make_case(function, library):
    """None unless the function takes arrays of one shape, and treats all positions alike."""
    if library == "jax":
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    convert = torch.tensor if library == "rows" else importlib.import_module("jax.numpy").asarray
    rng = np.random.default_rng(0)
    for shape, bounds in itertools.product(_SHAPES, RANGES):
        with contextlib.suppress(Exception):
            arrays = rng.uniform(*bounds, (required(function) or 1, *shape))
            if _is_symmetric(lambda given: leaves(function(*map(convert, given))), arrays):
                args = tuple(map(convert, arrays))
                pull = _pull_in_jax if library == "jax" else _pull_in_torch
                check = partial(_check, pull, function, args)
                return Case(function, args, {}, function(*args), check, 1e-6)
    return None


def _is_symmetric(results, arrays):
    expected = results(arrays)
    for axis, length in list(enumerate(arrays.shape))[1:]:
        order = np.random.default_rng(1).permutation(length) if length > 2 else [1, 0]
        for x, moved in zip(expected, results(arrays.take(order, axis)), strict=True):
            x = x.take(order, x.shape.index(length)) if length in x.shape else x
            if not (np.allclose(x, moved, 1e-5, 0) and set(x.shape) <= {1, *arrays.shape[1:]}):
                return False
    return any((x != y).any() for x, y in zip(expected, results(arrays * 0.9), strict=True))


def _weights(result):
    return np.linspace(0.5, 2, leaves(result)[0].size).reshape(result.shape)


def _pull_in_torch(function, args):
    args = [x.clone().requires_grad_() for x in args]
    result = function(*args)
    results = [y for y in (result if isinstance(result, tuple) else [result]) if y.requires_grad]
    weights = [torch.tensor(_weights(y)).to(y) for y in results]
    return torch.autograd.grad(results, args, weights, materialize_grads=True)


def _pull_in_jax(function, args):
    result, pull = importlib.import_module("jax").vjp(function, *args)
    return pull(_weights(result).astype(result.dtype))


def _check(pull, function, args, kernel):
    """Shapes and dtypes, and the gradient where the plain function has one."""
    ours, theirs = ([(x.shape, x.dtype) for x in leaves(f(*args))] for f in (kernel, function))
    assert ours == theirs, f"Not equal to the plain function's {theirs}: {ours}"
    try:
        expected = leaves(pull(function, args))
    except (RuntimeError, AttributeError, TypeError, ValueError):
        return
    for a, b in zip(leaves(pull(kernel, args)), expected, strict=True):
        assert_close(a[np.isfinite(b)], b[np.isfinite(b)], 1e-4)
