"""Callables that wrap a Python function: `nn.Module`, caches, `np.vectorize` and compilers'."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from lanewise.frontend.captures import admit
from lanewise.frontend.conversion import NUMERIC, as_value, cast_value, derive
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Unreachable
from lanewise.frontend.objects.attributes import read_attribute
from lanewise.frontend.objects.numbers import as_number
from lanewise.frontend.objects.sequences import items
from lanewise.frontend.observation import observe
from lanewise.frontend.origins import PYTORCH, is_library, is_module, is_ours, loaded
from lanewise.frontend.structure import holds_values, leaves
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_postponed
from lanewise.ir.dtypes import BY_NAME, DType, find_dtype
from lanewise.locks import imported

_OF_PYTORCH = ("torch.nn.modules.module", "torch.autograd.function")
_LOG_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "critical": 50}
_CACHE = type(functools.cache(abs))


def plain_function(function: Any) -> Any:
    """The Python function whose parameters a wrapper has, or the callable itself."""
    if is_module(function) or type(function).__name__ == "ScriptMethod":
        imported(PYTORCH).refuse_scripted(function)
        has_own_call = type(function).__call__ is not sys.modules["torch.nn"].Module.__call__
        return function if has_own_call else function.forward
    if isinstance(function, np.vectorize):
        return function.pyfunc
    if type(function).__module__.startswith("numba."):
        return getattr(function, "py_func", None) or getattr(function, "__wrapped__", function)
    if isinstance(function, loaded("torch.jit", "ScriptFunction")):
        return vars(function).get("_torchdynamo_inline", function)
    is_wrapper = isinstance(function, _CACHE) or type(function).__name__ == "PjitFunction"
    return function.__wrapped__ if is_wrapper else function


def unwrapped(function: Any) -> Callable[..., Any] | None:
    """What stands for a wrapper, if this is one."""
    if isinstance(function, FunctionType) and function.__module__ in _OF_PYTORCH:
        # PyTorch's tracers wrap `Module.__call__` while they run.
        known: Callable[..., Any] | None = imported(PYTORCH).MEANINGS.get(inspect.unwrap(function))
        return known
    if isinstance(function, BuiltinMethodType) and function.__name__ == "apply":
        kind = function.__self__
        if isinstance(kind, type) and issubclass(kind, loaded("torch.autograd", "Function")):
            return partial(imported(PYTORCH).apply_function, kind)
    if isinstance(function, FunctionType) and function.__name__ in _LOG_LEVELS:
        return partial(_log, function) if function.__module__ == "logging" else None
    if isinstance(function, _CACHE):
        return partial(_cached, function)
    if isinstance(function, np.vectorize):
        return partial(_vectorised, function)
    if type(function).__module__.startswith("numba.") and plain_function(function) is not function:
        return partial(_jitted, function)
    if type(function).__name__ == "ScriptFunction" and plain_function(function) is not function:
        return partial(imported(PYTORCH).call_script, function, plain_function(function))
    if type(function).__name__ == "PjitFunction" and not current().resolver.resolve(function):
        is_jaxs = is_library(getattr(function, "__module__", None))
        return None if is_jaxs else partial(_on_jaxs_arrays, function.__wrapped__)
    if getattr(getattr(function, "__code__", None), "co_qualname", "").startswith(
        "errstate.__call__"
    ):
        return partial(invoke, function.__wrapped__)
    return None


def _log(function: FunctionType, /, *args: Any, **kwargs: Any) -> None:
    """A message that its logger would drop does nothing."""
    logger = args[0] if "." in function.__qualname__ else sys.modules["logging"].root
    if observe(methodcaller("isEnabledFor", _LOG_LEVELS[function.__name__]), logger, watched=True):
        current().refuse_if_reached(
            f"a kernel cannot write to a log; raise the level of the logger {logger.name!r} above "
            f"{function.__name__.upper()}"
        )
        raise Unreachable


def _on_jaxs_arrays(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if current().rules.library != "JAX":
        raise KernelError("a function under `jax.jit` computes as JAX does; pass it JAX's arrays")
    return invoke(function, *args, **kwargs)


def _call(function: Any, args: tuple[Any, ...], keywords: tuple[Any, ...]) -> Any:
    return function(*args, **dict(keywords))


def _cached(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """On constants the cache itself is asked, since it may remember what the function would not."""
    given = (*args, *kwargs.values())
    # A dtype or a device here is ours, which the library's own functions would not take.
    has_ours = any(is_ours(type(x).__module__) for x in leaves(given))
    if has_ours or holds_values(given) or current().assigned:
        return invoke(function.__wrapped__, *args, **kwargs)
    return admit(observe(_call, function, args, tuple(kwargs.items()), watched=True))


def _on_elements(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Applies a function of numbers to arrays."""
    reading = current().reading
    with reading.setting(
        as_elements=True, is_vectorised=True, branched=reading.branched, as_numbers=()
    ):
        result = invoke(
            function, *map(as_number, args), **{k: as_number(x) for k, x in kwargs.items()}
        )
    results = result if isinstance(result, tuple) else (result,)
    arrays = tuple(as_value(x).duplicate() for x in results)
    return derive(arrays if isinstance(result, tuple) else arrays[0], (*args, *kwargs.values()))


def _cast(x: Any, dtype: DType | None) -> Any:
    if dtype is None:
        raise KernelError("a wrapper declares a dtype that a kernel does not have")
    return derive(cast_value(x, dtype), [x])


def _vectorised(wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    options = {name: read_attribute(wrapper, name) for name in ("pyfunc", "otypes", "signature")}
    return vectorise(**options)(*args, **kwargs)


def vectorise(pyfunc: Any, otypes: Any = None, *, signature: Any = None, cache: Any = False) -> Any:
    """What `np.vectorize` makes."""
    if signature:
        raise KernelError("np.vectorize with a signature does not work element by element")
    return keeps_identity(partial(_with_otypes, pyfunc, otypes))


def _with_otypes(function: Any, otypes: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = _on_elements(function, args, kwargs)
    if not otypes:
        return result
    dtypes = [find_dtype(x if isinstance(x, DType) else np.dtype(x)) for x in items(otypes)]
    return (
        tuple(map(_cast, result, dtypes)) if isinstance(result, tuple) else _cast(result, dtypes[0])
    )


def _jitted(wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A function of Numba's. One with declared signatures converts its arguments and its result."""
    function, is_ufunc = plain_function(wrapper), not hasattr(wrapper, "py_func")
    if getattr(wrapper, "signature", None):
        raise KernelError("Numba's guvectorize does not work element by element")
    signatures = _declared(wrapper, is_ufunc)
    if signatures:
        refuse_postponed(*args)
        if kwargs or not all(isinstance(x, NUMERIC) for x in args):
            raise KernelError("a Numba function with a signature takes numbers, by position")
        given = [as_value(x).dtype.computed.name for x in args]
        fitting = [x for x in signatures if x[:-1] == given]
        fitting += [
            x for x in signatures if len(x) == len(given) + 1 and all(map(np.can_cast, given, x))
        ]
        *parameters, returned = (fitting or signatures)[0]
        args = tuple(map(_cast, args, map(BY_NAME.get, parameters)))
    result = _on_elements(function, args, kwargs) if is_ufunc else invoke(function, *args, **kwargs)
    is_declared = signatures and isinstance(result, Value | int | float | complex)
    return _cast(result, BY_NAME.get(returned)) if is_declared else result


def _declared(wrapper: Any, is_ufunc: bool) -> list[list[str]]:
    """The dtypes of each signature, with the result's last. Empty if Numba compiles on demand."""
    if is_ufunc:
        loops = wrapper.types if wrapper._frozen else ()
        return [[np.dtype(code).name for code in loop.replace("->", "")] for loop in loops]
    signatures = () if wrapper._can_compile else wrapper.nopython_signatures
    types = ([getattr(x, "dtype", x) for x in (*s.args, s.return_type)] for s in signatures)
    return [[str(x).replace("boolean", "bool") for x in row] for row in types]
