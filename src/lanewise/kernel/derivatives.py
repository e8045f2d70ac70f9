"""`grad`: the kernel of a partial derivative, which can itself be differentiated."""

from __future__ import annotations

from functools import partial
from typing import Any

from lanewise.kernel.derivations import autodiff
from lanewise.kernel.kernel import Kernel
from lanewise.kernel.wrapping import Derived
from lanewise.planning.results import as_tuple
from lanewise.variants.definition import Definition, inline

Which = int | str


def grad(kernel: Kernel, wrt: Which | tuple[Which, ...] = 0) -> Kernel:
    """The kernel of an elementwise partial derivative, with the same signature and output dtype.

    `wrt` is a parameter's position or name. A tuple of them gives a kernel that returns a tuple.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"grad takes a lanewise.Kernel, not {type(kernel).__name__}")
    source = kernel._definition
    if wrt == ():
        raise ValueError("wrt names no parameter")
    for which in as_tuple(wrt):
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
    if which in source.tables:
        raise ValueError(f"`{which}` is a table of `{source.name}`, and a table has no gradient")
    if which in source.static:
        raise ValueError(f"`{which}` is a static parameter of `{source.name}`; choose another wrt")


def _partials(kernel: Kernel, wrt: Which | tuple[Which, ...], /, *args: Any, **kwargs: Any) -> Any:
    source = kernel._definition
    bound = source.bind(args, kwargs)
    if not source.keeps_keywords:
        args, kwargs = bound.args, bound.kwargs
    values, keywords = [*args, *kwargs.values()], list(kwargs)
    names = list(source.signature.parameters)

    def position(which: Which) -> int:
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
        return which

    positions = [position(which) for which in as_tuple(wrt)]
    function = partial(inline, source, keywords)
    found = autodiff().partial_derivatives(source.name, function, values, positions)
    return found if isinstance(wrt, tuple) else found[0]
