"""Writes a job and its constants as text, which is all that a traced graph can hold of them.

The text of a job describes all of it but its kernel, so a graph from the compiler's disk cache
finds its backward steps without tracing them again. Kernels and other objects are written as
tokens. A site's token holds the digest of the graph that was traced, so it can never name another
kernel.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable
from typing import Any

import torch

from lanewise.ir.dtypes import BY_NAME, DType
from lanewise.kernel.derivations import Gradient, Placed, Reduced, Saving, Tangent
from lanewise.kernel.job import Job, job_for
from lanewise.kernel.piecewise import Piecewise
from lanewise.ops.reducers import REDUCERS, Reducer
from lanewise.variants.kinds import ConstantArgument, is_mutable

_TOKEN = "lanewise object "
_RECORDS: dict[str, Any] = {
    each.__name__: each for each in (Gradient, Placed, Piecewise, Reduced, Saving, Tangent)
}

# Nothing tells when the last graph that holds a token is gone, so these only grow.
_tokens: dict[tuple[object, str], str] = {}
_objects: dict[str, Any] = {}
_counts: Counter[str] = Counter()
_latest: dict[object, str] = {}


def _key(value: Any) -> object:
    is_fixed = isinstance(value, Hashable) and not is_mutable(value)
    return ConstantArgument(value) if is_fixed else id(value)


def _token(key: object, value: Any, label: str) -> str:
    """Objects with one label are numbered in the order in which this process met them."""
    if (key, label) not in _tokens:
        while True:
            _counts[label] += 1
            if _objects.setdefault(token := f"{_TOKEN}{label} {_counts[label]}", value) is value:
                break
        _tokens[key, label] = token
    return _tokens[key, label]


def token_for(value: Any, label: str = "") -> str:
    return _token(_key(value), value, label or getattr(value, "__name__", type(value).__name__))


def from_token(text: str) -> Any:
    """The object of a token. Any other string stands for itself."""
    if text.startswith(_TOKEN) and text not in _objects:
        raise LookupError(text)
    return _objects.get(text, text)


def write(value: Any, content: str, is_later: bool) -> str:
    """Writes a value as text. One token stands for all its objects, and names their `content`.

    A process that finds a graph in the disk cache has traced only its forward calls. So a value
    that `is_later`, such as a backward step, reuses the token of the latest forward call.
    """
    objects: dict[object, Any] = {}
    literal = _literal(value, objects)
    key = tuple(objects)
    if not (is_later and key in _latest):
        _latest[key] = _token(key, [*objects.values()], content)
    return repr((_latest[key], literal))


def read(text: str) -> Any:
    try:
        token, literal = ast.literal_eval(text)
        return _value(literal, _objects[token])
    except (LookupError, SyntaxError, TypeError, ValueError):
        raise RuntimeError(
            "the graph calls a kernel, but was traced in another process; trace it again here, "
            "or make it with torch.export, which saves its kernels"
        ) from None


def _literal(value: Any, objects: dict[object, Any]) -> Any:
    """A value as Python literals. A list holds the name of a type and then its contents."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is tuple:
        return tuple([_literal(each, objects) for each in value])
    if type(value) in _RECORDS.values():
        return [type(value).__name__, *_literal(tuple(value), objects)]
    if isinstance(value, Job):
        return ["Job", *_literal((value.kernel, *value.fields), objects)]
    if isinstance(value, DType | Reducer):
        return [type(value).__name__, value.name]
    if type(value) in (float, complex, torch.dtype):
        return [type(value).__name__, str(value).removeprefix("torch.")]
    objects.setdefault(key := _key(value), value)
    return ["object", list(objects).index(key)]


_MAKERS: dict[str, Any] = _RECORDS | {
    "Job": job_for,
    "DType": BY_NAME.__getitem__,
    "Reducer": REDUCERS.__getitem__,
    "float": float,
    "complex": complex,
    "dtype": vars(torch).__getitem__,
}


def _value(literal: Any, objects: list[Any]) -> Any:
    if isinstance(literal, tuple):
        return tuple([_value(each, objects) for each in literal])
    if not isinstance(literal, list):
        return literal
    kind, *contents = literal
    return (
        objects[contents[0]]
        if kind == "object"
        else _MAKERS[kind](*_value(tuple(contents), objects))
    )
