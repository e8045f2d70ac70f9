"""The way in while `torch.compile` reads bytecode. Dynamo imports this, and steps through it.

A call goes into the graph whole, as `_call`. The next stage runs that on fake tensors, where it
takes the same path as an eager call and leaves operators behind.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from lanewise.interop.torch import calls
from lanewise.interop.torch.assignments import refuse_pending
from lanewise.interop.torch.job import job_for
from lanewise.kernel.kernel import Kernel
from lanewise.kernel.registry import KERNELS
from lanewise.planning.launch import Reduction

_LITERALS = (Tensor, bool, int, float, complex, str, torch.dtype, type(None))
_TOKEN = "lanewise object "

# What graphs refer to by token. Nothing tells when the last such graph is gone.
_objects: dict[str, Any] = {}


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    results = _enter(kernel, "__call__", args, kwargs, {"out": out})
    return _with_outs(results, out)


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    options = {"axis": reduction.axis, "keepdims": reduction.keepdims}
    return _enter(kernel, "mean" if reduction.mean else "sum", args, kwargs, options)


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    return _enter(kernel, "foreach", args, kwargs, {"out": out})


def split(array: Any, axis: int) -> Any:
    return array.split(1, axis) if isinstance(array, Tensor) else np.split(array, 3, axis)


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    if not isinstance(parts[0], Tensor):
        joined = np.concatenate(parts, axis)
    else:
        joined = torch.cat(list(parts), axis)
    return joined if out is None else call(calls.CROSS_RESULT, (joined,), {}, out)


def unwrap(value: Any) -> Any:
    return value


def _with_outs(results: Any, out: Any) -> Any:
    """The very tensors that were given, where the graph has only aliases of them."""
    if not isinstance(results, tuple):
        return out if isinstance(out, Tensor) else results
    if not isinstance(out, tuple):
        return results
    return tuple([x if given is None else given for x, given in zip(results, out, strict=True)])


def _enter(
    kernel: Kernel,
    method: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    values = (*args, *kwargs.values())
    if not _holds_tensor((*values, *options.values())):
        return _call_outside(kernel, method, args, {**kwargs, **options})
    encoded = {name: _encode(value) for name, value in options.items()}
    return _call(_encode(kernel), method, tuple(kwargs), _encode(values), encoded, _dual_level())


def _holds_tensor(value: Any) -> bool:
    """An empty list may be taken for one of tensors."""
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
    # `id` makes Dynamo guard on the very object. It does not take a kernel for a constant.
    return _token_for(id(value), None if isinstance(value, Kernel) else value)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _token_for(identity: int, value: Any) -> str:
    _objects[f"{_TOKEN}{identity}"] = KERNELS[identity] if value is None else value
    return f"{_TOKEN}{identity}"


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(each) for each in value]
    if isinstance(value, tuple):
        return tuple([_decode(each) for each in value])
    return _objects.get(value, value) if isinstance(value, str) else value


def _fixed(value: Any) -> Any:
    """A value that is compiled in. Asking a symbol for its value makes Dynamo guard on it."""
    if isinstance(value, (list, tuple)) and not hasattr(value, "_fields"):
        return type(value)(map(_fixed, value))
    kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(value))
    return value if kind is None else kind(value)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _dual_level() -> int:
    return int(forward_ad._current_level)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(
    token: str, method: str, keywords: tuple[str, ...], encoded: Any, options: Any, level: int
) -> Any:
    """A graph enters forward mode without telling Python, where a kernel looks for its `level`."""
    job = job_for(_objects[token], tuple(keywords))
    values = _decode(tuple(encoded))
    static = job.static_positions(len(values))
    args, kwargs = job.split(tuple([_fixed(x) if i in static else x for i, x in enumerate(values)]))
    kwargs |= {name: _fixed(_decode(value)) for name, value in options.items()}
    run, outer = getattr(job.kernel, method), forward_ad._current_level
    forward_ad._current_level = max(level, outer)
    try:
        results = run(*args, **kwargs)
    finally:
        forward_ad._current_level = outer
    refuse_pending(job.kernel)
    return results
