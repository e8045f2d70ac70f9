"""The bounded tables of one kernel's bindings and variants."""

from __future__ import annotations

from typing import Any

from lanewise.devices.device import Counters
from lanewise.ir.promotion import Rules
from lanewise.variants.binding import Binding, bind
from lanewise.variants.definition import Definition
from lanewise.variants.variant import Variant

# Far more than the mixes of dtypes that a program uses; only ever-changing static values reach it.
TABLE_LIMIT = 512


class Specialiser:
    """Finds or makes the variant for a call. Its caller holds the planning lock."""

    __slots__ = ("_bindings", "counters", "definition", "variants")

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.counters = Counters()
        self._bindings: dict[tuple[int, tuple[str, ...]], Binding] = {}
        self.variants: dict[tuple[object, ...], Variant] = {}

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
        return variant


def _store(table: dict[Any, Any], key: object, value: object) -> None:
    if len(table) >= TABLE_LIMIT:
        table.clear()
    table[key] = value
