"""Finds the activations, norms and distributions of packages that are built on PyTorch."""

import contextlib
import importlib.util
import inspect
import sys
from functools import partial

import torch

from tools.corpus.case import COUNT, Case, assert_close

# A package that is not listed is taken to be one module of functions and `nn.Module`s.
_MODULES = {
    "timm": ("layers.activations", "layers.activations_me", "layers.norm"),
    "transformers": (
        "activations",
        *(f"models.{x}.modeling_{x}" for x in ("llama", "gemma", "t5", "cohere", "olmo2")),
    ),
}
_OF_A_VALUE = ("log_prob", "cdf", "icdf")
_OF_PARAMETERS = ("entropy", "mean", "variance")
RANGES = ((-3, 3), (0.05, 0.95), (1.1, 4))


def candidates(package):
    """Functions of tensors by name."""
    if package == "torch.distributions":
        return _distributions()
    found = {}
    for name in ("timm", "timm.layers") if package == "timm" else ():
        # These are left empty, since their own code imports every model and torchvision.
        sys.modules.setdefault(
            name, importlib.util.module_from_spec(importlib.util.find_spec(name))
        )
    for name in [f"{package}.{x}" for x in _MODULES.get(package, ())] or [package]:
        for key, x in vars(importlib.import_module(name)).items():
            is_wanted = "modeling" not in name or key.endswith("Norm")
            if key[0] != "_" and getattr(x, "__module__", None) == name and is_wanted:
                found[f"{name}.{key}"] = x if inspect.isfunction(x) else instance(x)
    return {name: x for name, x in found.items() if x is not None}


def instance(kind):
    if isinstance(kind, type) and issubclass(kind, torch.nn.Module):
        for args in ((), (COUNT,)):
            with contextlib.suppress(Exception):
                return kind(*args).double().eval()
    if isinstance(kind, type) and issubclass(kind, torch.distributions.Transform):
        with contextlib.suppress(Exception):
            return kind()
    return None


def _distributions():
    found = {}
    for name in torch.distributions.__all__:
        kind = getattr(torch.distributions, name)
        if isinstance(kind, type) and issubclass(kind, torch.distributions.Distribution):
            count = required(kind) or 1
            for member in (*_OF_A_VALUE, *_OF_PARAMETERS):
                found[f"torch.distributions.{name}.{member}"] = _member(kind, count, member)
    return found


def _member(kind, count, name):
    """What a user would write to make a distribution and ask it one thing."""

    def function(*tensors):
        member = getattr(kind(*tensors[:count]), name)
        return member(*tensors[count:]) if name not in ("mean", "variance") else member

    function.count = count + (name in _OF_A_VALUE)
    return function


def required(function):
    parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    return sum(x.default is x.empty and x.kind <= x.POSITIONAL_OR_KEYWORD for x in parameters)


def _arguments(count):
    """Tensors from one range, in rising order, and then with whole numbers for the last one."""
    generator = torch.Generator().manual_seed(0)
    for low, high in RANGES:
        drawn = torch.rand(count, 3, COUNT, dtype=torch.float64, generator=generator)
        args = [x.requires_grad_() for x in (low + (high - low) * drawn).sort(0).values]
        yield args
        yield [*args[:-1], args[-1].detach().round()]
        yield [*args[:1], *args[:0:-1]]


def make_case(function):
    """None unless the function takes tensors of one shape to a tensor of that shape."""
    for args in _arguments(getattr(function, "count", None) or required(function) or 1):
        with contextlib.suppress(Exception):
            expected = function(*args)
            if expected.shape == args[0].shape and torch.equal(expected, function(*args)):
                tolerance = _tolerance(function, args, expected)
                check = partial(_check, args, expected, 100 * tolerance)
                return Case(function, tuple(args), {}, expected, check, tolerance)
    return None


def _tolerance(function, args, expected):
    """A function that gives the same for inputs rounded to float32 computes in float32."""
    is_single = torch.equal(expected, function(*[x.float().double() for x in args]))
    return 1e-6 if is_single else 1e-7


def _is_differentiable(result, args):
    try:
        result.sum().backward(inputs=[x for x in args if x.requires_grad], retain_graph=True)
    except NotImplementedError:
        return False
    return True


def _check(args, expected, tolerance, kernel):
    # PyTorch has no derivative of a few functions, which leaves nothing to compare with.
    if expected.requires_grad and _is_differentiable(expected, args):
        needed = [x for x in args if x.requires_grad]
        # With equal weights, the gradient of a norm would be only rounding error.
        weights = torch.linspace(0.5, 2, expected.numel()).to(expected).view_as(expected)
        ours, theirs = (
            torch.autograd.grad(y, needed, weights, True, materialize_grads=True)
            for y in (kernel(*args), expected)
        )
        for a, b in zip(ours, theirs, strict=True):
            known = b.isfinite() & expected.isfinite()
            assert_close(a[known], b[known], tolerance)
