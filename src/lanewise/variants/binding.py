"""Matches the arguments of a call to a function's parameters."""

from __future__ import annotations

from inspect import Parameter
from typing import TYPE_CHECKING

from lanewise.tuples import NamedTuple

if TYPE_CHECKING:
    from lanewise.axes import Frame
    from lanewise.variants.definition import Definition


class Slot(NamedTuple):
    """One argument that the function receives."""

    source: int
    """Its index among the call's values: positional ones, keyword ones, then defaults."""
    label: str
    static: bool
    scalar: bool = False
    """Whether an array here promotes as if it had no axes."""
    table: bool = False
    """Whether an array here is indexed by the kernel, and not broadcast."""
    frame: Frame | None = None
    """The frame in which the function sees an array here, or None to go by its shape."""


class Binding(NamedTuple):
    """One way of calling a function, put in the order of its parameters.

    The last `len(keywords)` slots are passed by keyword. So `k(a, y=b)` and `k(a, b)` bind alike,
    and share a variant.
    """

    slots: tuple[Slot, ...]
    keywords: tuple[str, ...]
    defaults: tuple[object, ...]
    batch_rank: int = 0
    """How many leading axes of the call the function does not see."""


def bind(definition: Definition, count: int, keywords: tuple[str, ...]) -> Binding:
    """The binding of `count` values, the last of which have these keywords."""
    positional_count = count - len(keywords)
    by_keyword = {name: index for index, name in enumerate(keywords, positional_count)}
    try:
        given = definition.signature.bind(*range(positional_count), **by_keyword).arguments
    except TypeError as error:
        raise TypeError(f"{definition.name}(): {error}") from None

    positional: list[Slot] = []
    named: dict[str, Slot] = {}
    defaults: list[object] = []
    has_gap = False
    for name, parameter in definition.signature.parameters.items():
        static, table = name in definition.static, name in definition.tables
        if parameter.kind is Parameter.VAR_POSITIONAL:
            sources = enumerate(given.get(name, ()))
            positional += [
                Slot(source, f"{name}[{i}]", static, table=table) for i, source in sources
            ]
        elif parameter.kind is Parameter.VAR_KEYWORD:
            named |= {k: Slot(i, k, static, table=table) for k, i in given.get(name, {}).items()}
        elif name not in given and definition.bakes_defaults:
            has_gap = True
        else:
            if name in given:
                slot = Slot(given[name], name, static, table=table)
            else:
                static = static or _is_constant(parameter.default)
                slot = Slot(count + len(defaults), name, static, table=table and not static)
                defaults.append(parameter.default)
            stays_named = definition.keeps_keywords and name in by_keyword
            if has_gap or stays_named or parameter.kind is Parameter.KEYWORD_ONLY:
                named[name] = slot
            else:
                positional.append(slot)
    return Binding((*positional, *named.values()), tuple(named), tuple(defaults))


def _is_constant(default: object) -> bool:
    """Whether a default, such as a function or a tuple of coefficients, can only be compiled in."""
    is_array = hasattr(default, "shape") and not isinstance(default, type)
    return not (is_array or isinstance(default, (int, float, complex, list)))


def static_positions(definition: Definition) -> int:
    """A mask of the first 64 positional arguments that go to static parameters."""
    mask = 0
    for index, (name, parameter) in enumerate(definition.signature.parameters.items()):
        if name not in definition.static:
            continue
        if parameter.kind is Parameter.VAR_POSITIONAL:
            mask |= -1 << index
        elif parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            mask |= 1 << index
    return mask % 2**64
