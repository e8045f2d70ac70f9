"""Shares out a block's memory traffic among its stages.

Left alone, memory would be waited for in the stages that first touch an operand, and idle in the
others. So each stage asks for a share of what is needed next.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.codegen.cpu_stages import Stage
from lanewise.ir.program import Program

CACHE_LINE = 64
# An operand's block is shared out in this many parts. A usual step then asks for whole cache lines.
PARTS = 4
# Combining a step's terms takes about this many instructions for each vector.
_TOTAL_COST = 2


class Prefetch(NamedTuple):
    """A stage asks for some `parts` of an operand's block, from the `first` on."""

    slot: int
    itemsize: int
    first: int
    parts: int
    is_of_next_block: bool


def share_prefetches(
    program: Program, stages: Sequence[Stage], routes: str
) -> list[list[Prefetch]]:
    """The prefetches of each stage. A lone stage has none, as the processor follows it unaided."""
    found: list[list[Prefetch]] = [[] for _ in stages]
    weights = {i: _weight(stage, routes) for i, stage in enumerate(stages) if not stage.per_row}
    if len(weights) < 2:
        return found
    sizes = [dtype.itemsize for dtype in program.inputs + program.outputs]
    # This is the first stage that uses each operand that streams through memory.
    users = {x: i for i in reversed(weights) for x in stages[i].slots if routes[x] == "d"}
    loads = dict.fromkeys(weights, 0)
    for slot, user in sorted(users.items(), key=lambda pair: (-pair[1], pair[0])):
        # The stages ask in turn, from that one on. But one that stores an output is slowed by
        # asking for it as well.
        counts = dict.fromkeys(sorted(weights, key=lambda i: i < user), 0)
        if slot >= len(program.inputs):
            del counts[user]
        for _ in range(PARTS):
            _, taker = min(((loads[i] + sizes[slot]) / weights[i], i) for i in counts)
            loads[taker] += sizes[slot]
            counts[taker] += 1
        first = 0
        for i, count in counts.items():
            if count:
                found[i].append(Prefetch(slot, sizes[slot], first, count, i >= user))
            first += count
    return found


def _weight(stage: Stage, routes: str) -> int:
    """The square of a stage's instructions, since a light stage keeps the caches busy already."""
    moves = sum(routes[slot] not in "rbp" for slot in stage.slots)
    return (stage.program.cost + moves + _TOTAL_COST * len(stage.totals)) ** 2
