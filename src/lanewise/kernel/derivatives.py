"""Kernels that are derivatives of other kernels. Each can be differentiated in its turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from lanewise.autodiff.derivatives import gradients, partial_derivative, tangents
from lanewise.frontend.conversion import as_value
from lanewise.frontend.value import Value
from lanewise.kernel.kernel import Kernel
from lanewise.kernel.wrapping import Derived, kept
from lanewise.variants.definition import Definition

Which = int | str


def _inline(kernel: Kernel, keywords: Sequence[str], values: Sequence[Any]) -> Any:
    split = len(values) - len(keywords)
    return kernel._definition(*values[:split], **dict(zip(keywords, values[split:], strict=True)))


def grad(kernel: Kernel, wrt: Which | tuple[Which, ...] = 0) -> Kernel:
    """The kernel of an elementwise partial derivative, with the same signature and output dtype.

    `wrt` is a parameter's position or name. A tuple of them gives a kernel that returns a tuple.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"grad takes a lanewise.Kernel, not {type(kernel).__name__}")
    source = kernel._definition
    if wrt == ():
        raise ValueError("wrt names no parameter")
    for which in wrt if isinstance(wrt, tuple) else (wrt,):
        _check(source, which)
    name = f"grad({source.name})"
    definition = Derived(name, source.signature, source.static, _partials, kernel, wrt)
    definition.doc = f"A derivative of `{kernel.__name__}`."
    return Kernel(definition, kernel.__module__, name)


def _check(source: Definition, which: Which) -> None:
    if isinstance(which, bool) or not isinstance(which, int | str):
        raise TypeError(f"wrt is a position, a name or a tuple of them, not {which!r}")
    parameters = source.signature.parameters.values()
    named = [x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    if isinstance(which, int) and 0 <= which < len(named):
        which = named[which]
    elif isinstance(which, int) and any(x.kind is x.VAR_POSITIONAL for x in parameters):
        which = which if which < 0 else ""
    if which and which not in named:
        raise ValueError(f"wrt={which!r} is not a parameter of {source.name}{source.signature}")
    if which in source.static:
        raise ValueError(f"`{which}` is a static parameter of `{source.name}`; choose another wrt")


def _partials(kernel: Kernel, wrt: Which | tuple[Which, ...], /, *args: Any, **kwargs: Any) -> Any:
    source = kernel._definition
    bound = source.bind(args, kwargs)
    if not source.keeps_keywords:
        args, kwargs = bound.args, bound.kwargs
    values, keywords = [*args, *kwargs.values()], list(kwargs)
    names = list(source.signature.parameters)

    def one(which: Which) -> Value:
        if source.keeps_keywords and isinstance(which, int) and len(args) <= which < len(names):
            which = names[which]
        if which in keywords:
            which = len(args) + keywords.index(str(which))
        elif isinstance(which, str):
            if names.index(which) >= len(args):
                raise ValueError(f"wrt={which!r}, but `{source.name}` was not given that argument")
            which = names.index(which)
        if which >= len(values):
            raise ValueError(f"wrt={which}, but `{source.name}` has only {len(values)} arguments")
        return partial_derivative(source.name, partial(_inline, kernel, keywords), values, which)

    return tuple(map(one, wrt)) if isinstance(wrt, tuple) else one(wrt)


@kept
def backward_kernel(
    kernel: Kernel,
    count: int,
    keywords: tuple[str, ...],
    needed: tuple[int, ...],
    given: tuple[bool, ...],
    scaled: bool = False,
) -> Kernel:
    """From a call's values and its outputs' gradients, the gradient for each `needed` position.

    The call has `count` values, the last of which have these `keywords`. `given` says which outputs
    have a gradient. A `scaled` kernel takes one more number, by which it multiplies those.
    """
    options = (needed, given)
    return _flat("backward", _backward, kernel, count, keywords, sum(given), scaled, options)


@kept
def tangent_kernel(
    kernel: Kernel,
    count: int,
    keywords: tuple[str, ...],
    moving: tuple[int, ...],
    scaled: bool = False,
) -> Kernel:
    """From a call's values and a tangent for each `moving` position, each output's tangent."""
    return _flat("tangent", _tangent, kernel, count, keywords, len(moving), scaled, (moving,))


def _flat(
    role: str,
    derive: Callable[..., Any],
    kernel: Kernel,
    count: int,
    keywords: tuple[str, ...],
    extra: int,
    scaled: bool,
    options: tuple[Any, ...],
) -> Kernel:
    """A kernel that takes a call's values by position, and then `extra` more."""
    names = [f"value{i}" for i in range(count + extra + scaled)]
    slots = kernel._specialiser.binding(count, keywords).slots
    static = [names[slot.source] for slot in slots if slot.static and slot.source < count]
    signature = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
    name = f"{role}({kernel.__name__})"
    shared = (derive, count, keywords, scaled, options)
    definition = Derived(name, signature, static, _split, kernel, *shared)
    return Kernel(definition, kernel.__module__, name)


def _split(
    kernel: Kernel,
    derive: Callable[..., Any],
    count: int,
    keywords: tuple[str, ...],
    scaled: bool,
    options: tuple[Any, ...],
    *values: Any,
) -> Any:
    extra = [as_value(x) for x in values[count:]]
    if scaled:
        extra = [x * extra[-1] for x in extra[:-1]]
    return derive(partial(_inline, kernel, keywords), values[:count], extra, *options)


def _backward(
    inline: Any, values: Any, extra: list[Value], needed: tuple[int, ...], given: tuple[bool, ...]
) -> tuple[Value, ...]:
    weights = iter(extra)
    return gradients(inline, values, needed, [next(weights) if flag else None for flag in given])


def _tangent(
    inline: Any, values: Any, extra: list[Value], moving: tuple[int, ...]
) -> tuple[Value, ...]:
    return tangents(inline, values, dict(zip(moving, extra, strict=True)))
