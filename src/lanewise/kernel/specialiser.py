"""The bounded tables of one kernel's bindings and variants."""

from __future__ import annotations

from typing import Any

from lanewise.frontend.guards import Guard
from lanewise.ir.promotion import Rules
from lanewise.kernel.binding import Binding, bind
from lanewise.kernel.definition import Definition
from lanewise.kernel.device import Counters
from lanewise.kernel.kinds import ConstantArgument, is_mutable
from lanewise.kernel.variant import Variant

# Far more than the mixes of dtypes that a program uses; only ever-changing static values reach it.
TABLE_LIMIT = 512
# How many facts that only its other variants read a kernel keeps watching.
STRAY_GUARDS = 32


class Specialiser:
    """Finds or makes the variant for a call. Its caller holds the planning lock."""

    __slots__ = ("_bindings", "counters", "definition", "variants", "watched")

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.counters = Counters()
        self._bindings: dict[tuple[int, tuple[str, ...]], Binding] = {}
        self.variants: dict[tuple[object, ...], Variant] = {}
        self.watched: dict[object, Guard] | None = {}
        """A guard of each fact that any variant has read; None if that depends on the call."""

    def binding(self, count: int, keywords: tuple[str, ...]) -> Binding:
        binding = self._bindings.get((count, keywords))
        if binding is None:
            binding = bind(self.definition, count, keywords)
            _store(self._bindings, (count, keywords), binding)
        return binding

    def variant(self, kinds: list[Any], keywords: tuple[str, ...], rules: Rules) -> Variant:
        """The variant for arguments of these kinds, the last of which have these keywords."""
        key = (rules, keywords, *kinds)
        variant = self.variants.get(key)
        if variant is not None:
            for guard in variant.guards:
                if not guard.holds():
                    break
            else:
                return variant
        split = len(kinds) - len(keywords)
        named = dict(zip(keywords, kinds[split:], strict=True))
        variant = Variant(self.definition, tuple(kinds[:split]), named, rules)
        _store(self.variants, key, variant)
        self._watch(variant, kinds)
        return variant

    def _watch(self, variant: Variant, kinds: list[Any]) -> None:
        """Replaces `watched` when it grows, so that its identity dates what was made of it."""
        if self.watched is None:
            return
        joined = dict(zip(variant.subjects, variant.guards, strict=True)) | self.watched
        has_grown = len(joined) > len(variant.guards) + STRAY_GUARDS
        if has_grown or any(isinstance(x, ConstantArgument) and is_mutable(x.value) for x in kinds):
            self.watched = None
        elif len(joined) > len(self.watched):
            self.watched = joined


def _store(table: dict[Any, Any], key: object, value: object) -> None:
    if len(table) >= TABLE_LIMIT:
        table.clear()
    table[key] = value
