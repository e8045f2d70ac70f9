"""The bounded tables of one function's bindings and variants."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from lanewise.axes import Frame
from lanewise.devices.device import Counters
from lanewise.frontend.guards import Guard
from lanewise.ir.promotion import Rules
from lanewise.tuples import NamedTuple
from lanewise.variants.binding import Binding, bind
from lanewise.variants.definition import Definition
from lanewise.variants.kinds import Argument
from lanewise.variants.variant import Variant

T = TypeVar("T")

# Far more than the mixes of dtypes that a program uses; only ever-changing static values reach it.
TABLE_LIMIT = 512


class Specialiser:
    """Finds or makes the variant for a call. Two threads may make one each, which does no harm."""

    __slots__ = ("_bindings", "_derived", "counters", "definition", "variants")

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.counters = Counters(definition.name)
        self._bindings: dict[tuple[int, tuple[str, ...]], Binding] = {}
        self._derived: dict[Hashable, Specialiser] = {}
        self.variants: dict[tuple[object, ...], Variant] = {}

    def binding(self, count: int, keywords: tuple[str, ...]) -> Binding:
        key = count, keywords
        return self._bindings.get(key) or store(self._bindings, key, bind(self.definition, *key))

    def derived(self, key: Hashable, define: Callable[[Definition], Definition]) -> Specialiser:
        """The specialiser of a function that is derived from this one."""
        known = self._derived.get(key)
        return known or store(self._derived, key, Specialiser(define(self.definition)))

    def forget(self, key: Hashable) -> None:
        self._derived.pop(key, None)

    def variant(
        self,
        kinds: list[Any],
        keywords: tuple[str, ...],
        rules: Rules,
        frames: Callable[[], tuple[Frame, ...]] = tuple,
    ) -> Variant:
        """The variant for arguments of these kinds, the last of which have these keywords.

        Only a function that reduces has one for each way in which its inputs broadcast.
        """
        key = (rules, keywords, *kinds)
        variant = self.variants.get(key)
        if variant is not None and variant.frames is not None and variant.input_frames != frames():
            key = (*key, frames())
            variant = self.variants.get(key)
        if variant is not None and all_hold(variant.guards):
            return variant
        return store(self.variants, key, Variant(self.definition, kinds, keywords, rules, frames()))


class Selection(NamedTuple):
    """The variant that a call ran. Work that follows the call later asks if it is still current."""

    variant: Variant
    kinds: Sequence[Argument]
    """The call's own arguments. The variant may have been traced on other, equal static objects."""
    guards: Sequence[Guard]
    """These hold for as long as the arguments would still select this variant."""

    def is_current(self) -> bool:
        """Whether the call would still compute the same.

        A guard can fail though nothing has changed, for example on a property that makes a new
        list. So the function is then traced again, and the graphs are compared.
        """
        if all_hold(self.guards):
            return True
        try:
            return self.variant.traced_again(self.kinds).digest == self.variant.digest
        except Exception:  # the function no longer accepts these arguments
            return False


def all_hold(guards: Sequence[Guard]) -> bool:
    for guard in guards:  # noqa: SIM110, since a generator would double the time
        if not guard.holds():
            return False
    return True


def store(table: dict[Any, Any], key: object, value: T) -> T:
    """Adds to a table, which is emptied when it is full."""
    if len(table) >= TABLE_LIMIT:
        table.clear()
    table[key] = value
    return value
