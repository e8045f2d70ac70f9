"""Rewrites PTX that NVIDIA's assembler is known to get wrong."""

from __future__ import annotations

import re

_LOGIC = re.compile(r"\t(and|or)\.pred\s+(%p\d+), (%p\d+), (%p\d+);")


def avoid_errata(ptx: str) -> str:
    """PTX of the same meaning, with no `or` of two predicates beside their `and`.

    CUDA 13.0 joins those two into one instruction with two results. If it then finds no use for
    the first, it gives the `and` in place of the `or`.
    """
    return "\n}".join(map(_without_twin_logic, ptx.split("\n}")))


def _without_twin_logic(function: str) -> str:
    conjoined = {frozenset(pair) for op, _, *pair in _LOGIC.findall(function) if op == "and"}

    def respelled(found: re.Match[str]) -> str:
        op, result, a, b = found.groups()
        if op == "and" or frozenset((a, b)) not in conjoined:
            return found[0]
        return (
            f"\t{{ .reg .pred one, both; xor.pred one, {a}, {b}; and.pred both, {a}, {b}; "
            f"xor.pred {result}, one, both; }}"
        )

    return _LOGIC.sub(respelled, function)
