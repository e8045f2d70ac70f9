"""Sends a kernel to another process: by name if that can import it, and otherwise by value.

cloudpickle carries a function's bytecode, but branches are read from its source, which the other
process may not have. So the source of each function that goes by value travels with it.
"""

from __future__ import annotations

import io
import pickle
import sys
from functools import lru_cache, partial
from importlib.util import find_spec
from types import FunctionType, MethodType
from typing import Any

from lanewise.frontend.source import Source, adopt, find_source
from lanewise.kernel.kernel import Kernel

# A worker is sent a kernel with each task. It keeps this many, with all that they have compiled.
MOST_CACHED_KERNELS = 256

# Stored pickles name this module and `derivatives` and `wrapping`, and those of version 1 also the
# former home of `Definition`. Each names this module first, so the alias is there in time.
sys.modules["lanewise.kernel.definition"] = sys.modules["lanewise.variants.definition"]


def reduce(kernel: Kernel) -> str | tuple[Any, ...]:
    if _is_importable(kernel):
        return str(kernel.__qualname__)
    if _is_of_a_method(kernel):
        # Its object must be the very one that the rest of the caller's pickle refers to.
        return _in_parts(kernel)
    if "cloudpickle" in sys.modules or find_spec("cloudpickle"):
        return _load, (_origin(kernel) or _dump(kernel),)
    return str(kernel.__qualname__) if _has_its_name(kernel) else _in_parts(kernel)


def _is_of_a_method(kernel: Kernel) -> bool:
    """Whether it is the kernel of a bound method, or is derived from one."""
    function = kernel._definition.function
    if isinstance(function, partial):
        return any(isinstance(x, Kernel) and _is_of_a_method(x) for x in function.args)
    return isinstance(function, MethodType)


def _has_its_name(kernel: Kernel) -> bool:
    found: Any = sys.modules.get(kernel.__module__)
    for name in kernel.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is kernel


def _is_importable(kernel: Kernel) -> bool:
    cloudpickle = sys.modules.get("cloudpickle")
    by_value = ["__main__", *(cloudpickle.list_registry_pickle_by_value() if cloudpickle else ())]
    home = f"{kernel.__module__}."
    return _has_its_name(kernel) and not any(home.startswith(f"{name}.") for name in by_value)


def _in_parts(kernel: Kernel) -> tuple[Any, ...]:
    """Pickles a kernel as a blank that is filled in later, since its function may refer to it."""
    if kernel._bound:
        instance, unbound = kernel._bound
        return getattr, (instance, unbound.__name__)
    method = getattr(kernel._definition.function, "__func__", None)
    source = find_source(method) if isinstance(method, FunctionType) else None
    state = (kernel._definition, kernel.__module__, kernel.__qualname__, source)
    return _blank, (), state, None, None, _fill


def _blank() -> Kernel:
    return Kernel.__new__(Kernel)


def _fill(kernel: Kernel, state: tuple[Any, str, str, Source | None]) -> None:
    definition, module, qualname, source = state
    Kernel.__init__(kernel, definition, module, qualname)
    if source:
        adopt(definition.function.__func__, source)


def _dump(kernel: Kernel) -> bytes:
    """Two pickles that share their objects: the kernel, and its functions with their sources."""
    import cloudpickle

    functions: list[FunctionType] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Kernel) and not _is_importable(value):
                return _in_parts(value)
            reduced = super().reducer_override(value)
            if isinstance(value, FunctionType) and reduced is not NotImplemented:
                functions.append(value)
            return reduced

    stream = io.BytesIO()
    pickler = Pickler(stream)
    pickler.dump(kernel)
    sources = [(each, source) for each in functions if (source := find_source(each))]
    pickler.dump(sources)
    return stream.getvalue()


def _load(payload: bytes) -> Kernel:
    kernel = _load_once(payload)
    return kernel if _origin(kernel) else _load_once.__wrapped__(payload)


@lru_cache(maxsize=MOST_CACHED_KERNELS)
def _load_once(payload: bytes) -> Kernel:
    unpickler = pickle.Unpickler(io.BytesIO(payload))
    kernel: Kernel = unpickler.load()
    for function, source in unpickler.load():
        adopt(function, source)
    vars(kernel)["_loaded"] = payload, kernel._definition.rule
    return kernel


def _origin(kernel: Kernel) -> bytes | None:
    """The bytes that a kernel was loaded from, unless it has since been given another rule.

    A scheduler passes these on, so that a worker knows the kernel again by whatever way it comes.
    """
    payload, rule = vars(kernel).get("_loaded", (None, None))
    return payload if kernel._definition.rule is rule else None
