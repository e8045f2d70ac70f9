"""Writes a job and its constants as text, which is all that a traced graph can hold of them.

The text of a job says all of it but its kernel, so a graph from the compiler's disk cache finds its
backward steps without tracing them again. Kernels and other objects go by tokens, which count the
objects of each name in the order in which this process met them.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable
from typing import Any

import torch

from lanewise.ir.dtypes import BY_NAME, DType
from lanewise.kernel.derivations import Gradient, Placed, Tangent
from lanewise.kernel.job import Job, job_for
from lanewise.ops.reducers import REDUCERS, Reducer
from lanewise.planning.reduction import Reduction
from lanewise.variants.kinds import ConstantArgument, is_mutable

_TOKEN = "lanewise object "
_RECORDS: dict[str, Any] = {each.__name__: each for each in (Gradient, Placed, Tangent, Reduction)}

# Nothing tells when the last graph that holds a token is gone, so these only grow.
_tokens: dict[object, str] = {}
_objects: dict[str, Any] = {}
_counts: Counter[str] = Counter()


def token_for(value: Any) -> str:
    is_fixed = isinstance(value, Hashable) and not is_mutable(value)
    key = ConstantArgument(value) if is_fixed else id(value)
    if key not in _tokens:
        name = getattr(value, "__name__", type(value).__name__)
        while True:
            _counts[name] += 1
            if _objects.setdefault(token := f"{_TOKEN}{name} {_counts[name]}", value) is value:
                break
        _tokens[key] = token
    return _tokens[key]


def from_token(text: str) -> Any:
    """The object of a token. Any other string stands for itself."""
    if text.startswith(_TOKEN) and text not in _objects:
        raise LookupError(text)
    return _objects.get(text, text)


def write(value: Any) -> str:
    return repr(_literal(value))


def read(text: str) -> Any:
    try:
        return _value(ast.literal_eval(text))
    except (LookupError, SyntaxError, TypeError, ValueError):
        raise RuntimeError(
            "the graph calls a kernel, but was traced in another process; a graph that holds "
            "kernels cannot be saved, so trace it again here"
        ) from None


def _literal(value: Any) -> Any:
    """A value as Python literals. A list holds the name of a type and then its contents."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is tuple:
        return tuple(map(_literal, value))
    if type(value) in _RECORDS.values():
        return [type(value).__name__, *map(_literal, value)]
    if isinstance(value, Job):
        return ["Job", *map(_literal, (value.kernel, *value.fields))]
    if isinstance(value, DType | Reducer):
        return [type(value).__name__, value.name]
    if type(value) in (float, complex, torch.dtype):
        return [type(value).__name__, str(value).removeprefix("torch.")]
    return token_for(value)


_MAKERS: dict[str, Any] = _RECORDS | {
    "Job": job_for,
    "DType": BY_NAME.__getitem__,
    "Reducer": REDUCERS.__getitem__,
    "float": float,
    "complex": complex,
    "dtype": vars(torch).__getitem__,
}


def _value(literal: Any) -> Any:
    if isinstance(literal, list):
        return _MAKERS[literal[0]](*map(_value, literal[1:]))
    if isinstance(literal, tuple):
        return tuple(map(_value, literal))
    return from_token(literal) if isinstance(literal, str) else literal
