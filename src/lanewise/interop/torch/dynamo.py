"""The entry point while `torch.compile` reads bytecode. Dynamo imports this, and steps through it.

A call goes into the graph whole, as `_call`. The next stage runs that on fake tensors, where it
takes the same path as an eager call and leaves operators behind. For each of those, Inductor's code
calls the site directly.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_private import FORWARD_LEVEL, FORWARD_STATE
from lanewise.frontend.captured_views import SUBSTITUTE
from lanewise.interop.torch import lifting
from lanewise.interop.torch.names import from_token, token_for
from lanewise.interop.torch.operator import OVERLOADS
from lanewise.interop.torch.sites import PACKING, Packing
from lanewise.interop.torch.staleness import refuse_pending
from lanewise.interop.torch.subclasses import result_class
from lanewise.kernel import methods
from lanewise.kernel.job import job_for
from lanewise.kernel.kernel import Kernel
from lanewise.kernel.registry import KERNELS
from lanewise.planning.foreach import flatten
from lanewise.planning.results import map_results, map_with_outs
from lanewise.runtime.cache import package_version

_LITERALS = (Tensor, bool, int, float, complex, str, torch.dtype, type(None))
_while_compiling = private.comptime()
_guarded: ContextVar[str] = ContextVar("lanewise guarded token")


def enter(
    kernel: Kernel,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """Stands for a method of a kernel. `options` are the keywords that the method itself takes."""
    values = (*args, *kwargs.values())
    kinds = [type(x) for x in flatten(values, options.get("out")) if isinstance(x, Tensor)]
    kind = _result_class(_encode(kernel), *kinds)
    if not _holds_tensor((*values, *options.values())) or (
        kind is not None and method == "foreach"
    ):
        return _call_outside(kernel, method, args, {**kwargs, **options})
    encoded = {name: _encode(value) for name, value in options.items()}
    call = _encode(kernel), method, tuple(kwargs), _encode(values), encoded, _dual_level()
    results = _call(*call, {})
    if results is None:
        results = _call(*call, lifting.fetch())
    if kind is not None:
        results = map_results(lambda each: each.as_subclass(kind), results)
    if method != "__call__":
        return results
    # The graph has only aliases of the tensors that were given.
    return map_with_outs(lambda x, given: x if given is None else given, results, options["out"])


def bound(method: Kernel, instance: Any) -> Any:
    """A method's kernel is made outside the graph, unless an earlier call has made it."""
    found = methods.known(method, instance)
    return _bind_outside(method, instance) if found is None else found


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _bind_outside(method: Kernel, instance: Any) -> Kernel:
    return methods.bound(method, instance, Kernel)


def components(array: Any, axis: int) -> Any:
    return array.split(1, axis) if isinstance(array, Tensor) else np.split(array, 3, axis)


def concatenate(parts: Sequence[Any], axis: int) -> Any:
    return (torch.cat if isinstance(parts[0], Tensor) else np.concatenate)(list(parts), axis)


def _holds_tensor(value: Any) -> bool:
    """Whether a value is or holds a tensor. An empty list counts as a list of tensors."""
    if isinstance(value, (list, tuple)):
        return (isinstance(value, list) and not value) or any(_holds_tensor(each) for each in value)
    return isinstance(value, Tensor)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _call_outside(kernel: Kernel, method: str, args: Any, kwargs: Any) -> Any:
    return getattr(kernel, method)(*args, **kwargs)


def _encode(value: Any) -> Any:
    """A value as something that a graph can hold."""
    if isinstance(value, _LITERALS):
        return value
    if isinstance(value, np.ndarray):  # which is how Dynamo sees a NumPy scalar too
        if value.ndim:
            raise TypeError("the arrays of a call must come from one library")
        return value.item()
    if type(value) is list:
        return [_encode(each) for each in value]
    if type(value) is tuple:
        return tuple([_encode(each) for each in value])
    if not isinstance(value, Kernel):
        _while_compiling(_guard_value)
        if token := _guarded_token():
            return token
    # `id` makes Dynamo guard on the very object. It does not take a kernel for a constant.
    return _token(id(value), None if isinstance(value, Kernel) else value)


def _guard_value(context: Any) -> None:
    """Left to itself, Dynamo may take all the closures of one function for the same."""
    value = private.guard_identity(context, "value")
    _guarded.set("" if value is None else token_for(value))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _guarded_token() -> str:
    return _guarded.get()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _token(identity: int, value: Any) -> str:
    return token_for(KERNELS[identity] if value is None else value)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _result_class(token: str, *kinds: Any) -> Any:
    return result_class(from_token(token).__name__, *kinds)


def _decode(value: Any, fixed: bool) -> Any:
    """Undoes `_encode`. A symbol that must be `fixed` is evaluated, so Dynamo guards on it."""
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(_decode(each, fixed) for each in value)
    kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(value))
    if kind and fixed:
        return kind(value)
    return from_token(value) if isinstance(value, str) else value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _dual_level() -> int:
    return int(FORWARD_STATE[FORWARD_LEVEL])


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(
    token: str,
    method: str,
    keywords: Any,
    encoded: Any,
    options: Any,
    level: int,
    captured: Any,
) -> Any:
    """Calls a method of a kernel. This is the one node that Dynamo puts in its graph.

    A graph enters forward mode without telling Python, so the dual `level` is passed in and set
    here. The names of the call's sites say all that compiled code assumes of the function. Their
    digest goes into the token, since the graph's text is the key of the compiler's disk cache. This
    returns None if the kernel captures arrays that are not yet in `captured`.
    """
    kernel, count = from_token(token), len(encoded) - len(keywords)
    static = job_for(kernel, len(encoded), tuple(keywords)).static
    values = [_decode(value, position in static) for position, value in enumerate(encoded)]
    kwargs = dict(zip(keywords, values[count:], strict=True))
    kwargs |= {name: _decode(value, fixed=True) for name, value in options.items()}
    node = private.node_being_added()
    packing, outer = Packing(node is not None, []), FORWARD_STATE[FORWARD_LEVEL]
    marks = (
        PACKING.set(packing),
        SUBSTITUTE.set(partial(lifting.substitute, captured, node is not None)),
    )
    FORWARD_STATE[FORWARD_LEVEL] = max(level, outer)
    try:
        results = getattr(kernel, method)(*values[:count], **kwargs)
    finally:
        FORWARD_STATE[FORWARD_LEVEL] = outer
        PACKING.reset(marks[0])
        SUBSTITUTE.reset(marks[1])
    if node is None:
        return results
    refuse_pending(kernel)
    if not _fits_a_graph(results):
        raise TypeError(
            f"under torch.compile, `{kernel.__name__}` cannot return a dict or an object; "
            "return a tuple, or call it inside torch.compiler.disable"
        )
    if node.target is _call:
        if lifting.ask_for([job for job, _ in packing.sites], captured):
            node.target, node.args = _nothing, ()
            return None
        sites = blake2b(
            repr([name for _, name in packing.sites]).encode(), digest_size=16
        ).hexdigest()
        node.update_arg(0, token_for(kernel, f"{kernel.__name__} {sites}"))
    return results


def _nothing() -> None:
    """Takes the place in the graph of a call that had to be made again."""


def _fits_a_graph(results: Any) -> bool:
    if isinstance(results, tuple | list):
        return all(map(_fits_a_graph, results))
    return results is None or isinstance(results, Tensor)


def _direct_call(method: str, result: str, arguments: list[str]) -> str:
    """The line of Inductor's code that calls a site without going through the dispatcher."""
    name, *rest = arguments
    return f"{result} = torch.ops.lanewise.sites[{name}].{method}({', '.join(rest)})"


private.mark_cacheable(_call, package_version())
private.mark_cacheable(_nothing, package_version())
for _method, _operators in OVERLOADS.items():
    for _operator in _operators:
        private.emit_with(_operator, partial(_direct_call, _method))
