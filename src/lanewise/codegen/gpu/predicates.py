"""Keeps a function with many live truth values from holding them in predicates across branches.

A thread has seven predicate registers. If all are taken at a branch, NVIDIA's assembler (12.4 to
13.5 at least) may borrow one for the condition, and give it back on only one of the two ways on.
"""

from __future__ import annotations

import re
from itertools import count

# The seventh register is left for the branch's own condition.
MOST_LIVE = 6

_PREDICATE = re.compile(r"%p\d+")
_ASSIGNED = re.compile(r"\b[a-z]+\.[\w.]+\s+(%p\d+),")
_BRANCH = re.compile(r"\s(@!?%p\d+ )?bra(?:\.uni)?\s+(\S+);")
_DECLARATION = re.compile(r"\t\.reg \.pred\s+%p<(\d+)>;\n")

FORMS = (
    (r"\.reg\s+\.pred\b", _DECLARATION.pattern.removesuffix(r"\n")),
    (r"br[ax]\b", _BRANCH.pattern),
    (r"@!?%", _BRANCH.pattern),
    (r"ret\s*;|exit\s*;", r"\tret;"),
    (r"\n[ \t]*[$\w]+:", r"\$\w+:\s*(?://.*)?"),
    (r"setp\.", rf".*{_ASSIGNED.pattern}.*"),
    (r"\.pred(?<=\w\.pred)", rf".*{_ASSIGNED.pattern}.*"),
)
"""Loose descriptions of the lines that are read here, each with the form that they must have."""

Block = list[str]


def spare_predicates(function: str) -> str:
    """The same PTX function. It must assign each predicate once."""
    declaration = _DECLARATION.search(function)
    if not declaration:
        return function
    blocks = _blocks(function[declaration.end() :].split("\n"))
    assigned = [set(_ASSIGNED.findall("\n".join(block))) for block in blocks]
    taken = [
        set(_PREDICATE.findall("\n".join(block))) - own
        for block, own in zip(blocks, assigned, strict=True)
    ]
    if _most_live(blocks, assigned, taken) <= MOST_LIVE:
        return function
    passed, copies = set().union(*taken), count()
    lines = [
        x for pair in zip(blocks, taken, strict=True) for x in _rewritten(*pair, passed, copies)
    ]
    # All bits are set in %ones, which the assembler must not know, or it would undo all this.
    opening = (
        f"\t.reg .pred %copy<{next(copies) + 1}>;\n"
        f"\t.reg .b32 %held<{declaration[1]}>, %ones, %bit;\n"
        "\tmov.u32 %ones, %lanemask_lt; mov.u32 %bit, %lanemask_ge; or.b32 %ones, %ones, %bit;\n"
    )
    return function[: declaration.end()] + opening + "\n".join(lines)


def _blocks(lines: list[str]) -> list[Block]:
    blocks: list[Block] = [[]]
    for line in lines:
        if line.startswith("$") and blocks[-1]:
            blocks.append([])
        blocks[-1].append(line)
        if _BRANCH.match(line):
            blocks.append([])
    return blocks


def _most_live(blocks: list[Block], assigned: list[set[str]], taken: list[set[str]]) -> int:
    """The most predicates that enter any block and are still needed."""
    labels = {block[0].partition(":")[0]: at for at, block in enumerate(blocks) if block}
    earlier: list[list[int]] = [[] for _ in blocks]
    for at, block in enumerate(blocks[:-1]):
        branch = _BRANCH.match(block[-1])
        if branch:
            earlier[labels[branch[2]]].append(at)
        if branch[1] if branch else "\tret;" not in block:
            earlier[at + 1].append(at)
    live: list[set[str]] = [set() for _ in blocks]
    pending = [(at, name) for at, names in enumerate(taken) for name in names]
    while pending:
        at, name = pending.pop()
        if name not in live[at] and name not in assigned[at]:
            live[at].add(name)
            if len(live[at]) > MOST_LIVE:
                break
            pending += [(before, name) for before in earlier[at]]
    return max(map(len, live))


def _rewritten(block: Block, taken: set[str], passed: set[str], copies: count[int]) -> Block:
    """Holds the `passed` predicates in integers, and makes its own copy of those `taken`.

    Each copy tests another bit, so that the assembler cannot share it with other blocks.
    """
    lines, names = [], dict[str, str]()
    for line in block:
        for name in _PREDICATE.findall(line):
            if name in taken and name not in names:
                number = next(copies)
                names[name] = f"%copy{number}"
                lines.append(f"\tand.b32 %bit, %held{name[2:]}, {number + 1};")
                lines.append(f"\tsetp.ne.b32 {names[name]}, %bit, 0;")
        lines.append(_PREDICATE.sub(lambda found: names.get(found[0], found[0]), line))
        for name in _ASSIGNED.findall(line):
            if name in passed:
                lines.append(f"\tselp.b32 %held{name[2:]}, %ones, 0, {name};")
    return lines
