"""Tells lanewise's own code, and that of Python and the array libraries, from the user's."""

from __future__ import annotations

import sys
from types import FunctionType

PYTORCH = "lanewise.frontend.objects.pytorch"
"""The module that reads PyTorch's objects, which is loaded when a kernel meets one."""

_LIBRARIES = frozenset(("numpy", "scipy", "torch", "jax", "jaxlib", "cupy", "ml_dtypes", "numba"))
_RANDOM_MODULES = (
    *("random.", "_random.", "numpy.random.", "cupy.random."),
    *("jax.random.", "jax._src.random."),
)
_RANDOM_IN_TORCH = frozenset(
    (
        *("rand", "rand_like", "randn", "randn_like", "randint", "randint_like"),
        *("bernoulli", "normal", "poisson"),
    )
)


def is_ours(module: str | None) -> bool:
    return (module or "").startswith("lanewise.")


def is_library(module: str | None) -> bool:
    """Whether a module is part of Python or of an array library, whose functions do not change."""
    package = (module or "").partition(".")[0]
    if package in _LIBRARIES:
        return True
    if package not in sys.stdlib_module_names or package not in sys.modules:
        return False
    # A user's own module may have the name of a standard one.
    file = getattr(sys.modules[package], "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))


def is_random(function: object) -> bool:
    """Whether it is a library's function, method or class that makes random numbers."""
    module = getattr(function, "__module__", None)
    if module == "torch":
        return getattr(function, "__name__", None) in _RANDOM_IN_TORCH
    homes = module, type(getattr(function, "__self__", None)).__module__
    return any(f"{each}.".startswith(_RANDOM_MODULES) and is_library(each) for each in homes)


def home(function: FunctionType) -> str | None:
    """The module that a function was written in, whatever a decorator has made it claim."""
    return function.__globals__.get("__name__")


def is_module(x: object) -> bool:
    return isinstance(x, loaded("torch.nn", "Module"))


def loaded(module: str, name: str) -> tuple[type, ...]:
    """A library's class for `isinstance`, or no class if the library has not been imported."""
    found = getattr(sys.modules.get(module), name, None)
    return () if found is None else (found,)
