"""Matches the arguments of a call inside a kernel to a function's parameters."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.frontend.errors import KernelError
from lanewise.frontend.structure import own


def bind(parameters: ast.arguments, defaults: Mapping[str, Any], args: Any, kwargs: Any) -> Any:
    """The variables that a call starts with."""
    names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    plain = not (kwargs or parameters.kwonlyargs or parameters.vararg or parameters.kwarg)
    if plain and len(args) == len(names):
        return dict(zip(names, args, strict=True))
    kind = inspect.Parameter
    groups = (
        (parameters.posonlyargs, kind.POSITIONAL_ONLY),
        (parameters.args, kind.POSITIONAL_OR_KEYWORD),
        ([parameters.vararg] if parameters.vararg else [], kind.VAR_POSITIONAL),
        (parameters.kwonlyargs, kind.KEYWORD_ONLY),
        ([parameters.kwarg] if parameters.kwarg else [], kind.VAR_KEYWORD),
    )
    signature = inspect.Signature(
        [
            inspect.Parameter(x.arg, how, default=defaults.get(x.arg, kind.empty))
            for group, how in groups
            for x in group
        ]
    )
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise KernelError(f"the call does not fit the parameters {signature}: {error}") from None
    bound.apply_defaults()
    if parameters.kwarg:
        own(bound.arguments[parameters.kwarg.arg])
    return dict(bound.arguments)


def name_defaults(parameters: ast.arguments, values: Sequence[Any]) -> dict[str, Any]:
    """Pairs the defaults of positional parameters with their names."""
    positional = reversed((*parameters.posonlyargs, *parameters.args))
    return {x.arg: value for x, value in zip(positional, reversed(values), strict=False)}
