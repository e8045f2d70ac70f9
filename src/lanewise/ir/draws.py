"""The random stream, which can never change: see docs/random.md.

`draw(seed, position, count)` is 32 bits of an element's draw number `count`, and its `attr` says
which 32. They are one of the four words of a Philox4x32-10 block. In an element's first four draws
the block is shared with its three neighbours, and later with its own next draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lanewise.ir.dtypes import BOOL, INT64, UINT32
from lanewise.ir.node import Node, fresh, loop, postorder, slots
from lanewise.ir.primitives import usual_arguments
from lanewise.ir.simplify import build, cast, const, rebuild, rewrite, select

WORDS = 4
"""The number of words in a Philox block."""
WIDE = "half of a wide product"

# From Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def _apply(op: str, a: Node, b: Node | int) -> Node:
    operand = b if isinstance(b, Node) else const(b, a.dtype)
    return build(op, BOOL if op in ("lt", "ne") else a.dtype, a, operand)


def _product(x: Node, multiplier: int) -> list[Node]:
    """The high and the low word, marked so that a GPU gets both from one instruction."""
    factor = const(multiplier, UINT32)
    return [build(op, UINT32, x, factor, attr=WIDE) for op in ("multiply_high", "mul")]


def _halves(x: Node) -> list[Node]:
    return [cast(x, UINT32), cast(_apply("shift_right", x, 32), UINT32)]


def block(seed: Node, position: Node, count: Node, part: int) -> list[Node]:
    """The words of the block that starts at this element and this draw."""
    xor = partial(_apply, "bitwise_xor")
    a, b, c, d = *_halves(position), *_halves(_apply("bitwise_or", count, part << 56))
    key = _halves(seed)
    for _ in range(_ROUNDS):
        p, q = map(_product, (a, c), _MULTIPLIERS)
        a, b, c, d = xor(q[0], xor(b, key[0])), q[1], xor(p[0], xor(d, key[1])), p[1]
        key = list(map(partial(_apply, "add"), key, _KEY_STEPS))
    return [a, b, c, d]


def _word_for(words: Sequence[Node], index: Node) -> Node:
    """The word that an index's low two bits name."""
    odd, upper = (_apply("ne", _apply("bitwise_and", cast(index, UINT32), x), 0) for x in (1, 2))
    return select(upper, select(odd, words[3], words[2]), select(odd, words[1], words[0]))


def _aligned(index: Node) -> Node:
    return _apply("bitwise_and", index, -WORDS)


def _first_in_block(count: Node) -> Node:
    return select(_apply("lt", count, WORDS), count, _aligned(count))


def _own_words(seed: Node, position: Node, count: Node, part: int) -> list[Node]:
    """Four words, among which the low two bits of `count` choose the draw."""
    is_shared = _apply("lt", count, WORDS)
    first = select(is_shared, _aligned(position), position)
    words = block(seed, first, _first_in_block(count), part)
    return [select(is_shared, _word_for(words, position), word) for word in words]


def written_out(seed: Node, position: Node, count: Node, part: int) -> Node:
    """A draw in the other primitives."""
    return _word_for(_own_words(seed, position, count, part), count)


def split_count(count: Node) -> tuple[Node, int]:
    """A count as the sum of a node and a constant."""
    if count.op == "add" and count.args[1].op == "const":
        return count.args[0], count.args[1].attr
    return count, 0


def share_blocks(roots: Sequence[Node]) -> list[Node]:
    """Writes out each draw so that an element computes a block once, and not once for each word.

    A loop carries the block from one iteration to the next. Draws that are known to be among the
    first four are left for the code generator, which knows whether its lanes are neighbours.
    """
    order = postorder(roots)
    loops = {x: {leaf.attr for leaf, _, _ in slots(x)} for x in order if x.op == "loop"}
    groups: dict[object, list[Node]] = {}
    homes: dict[Node, tuple[Node, list[Node]]] = {}
    for x in postorder(roots, edges=usual_arguments):
        if x.op == "draw" and x.free:
            seed, position, count = x.args
            home = next(each for each, tokens in loops.items() if tokens & x.free)
            if not loops[home] & seed.free:
                group = groups.setdefault((home, seed, position, split_count(count)[0], x.attr), [])
                group.append(x)
                homes[x] = home, group
    made: dict[Node, Node] = {}
    added: dict[Node, list[tuple[Node, Node, Node]]] = {x: [] for x in loops}

    def change(old: Node, args: list[Node]) -> Node:
        if old in loops:
            rows = [*slots(rebuild(old, args)), *added[old]]
            return loop(*zip(*rows, strict=True))
        if old in homes and old not in made:
            home, group = homes[old]
            offsets = {split_count(x.args[2])[1]: x for x in group}
            start = _apply("sub", args[2], split_count(old.args[2])[1])
            counts = [_apply("add", start, offset) for offset in sorted(offsets)]
            words, rows = _carrying_a_block(args[0], args[1], counts, old.attr)
            made.update(zip(map(offsets.__getitem__, sorted(offsets)), words, strict=True))
            added[home] += rows
        if old in made:
            return made[old]
        if old.op == "draw" and not (args[2].op == "const" and args[2].attr < WORDS):
            return written_out(args[0], args[1], args[2], old.attr)
        return rebuild(old, args)

    return rewrite(roots, change) if any(x.op == "draw" for x in order) else list(roots)


def _carrying_a_block(
    seed: Node, position: Node, counts: Sequence[Node], part: int
) -> tuple[list[Node], list[tuple[Node, Node, Node]]]:
    """One iteration's draws, and the loop's slots for the latest block and for its first count."""
    leaves = [fresh("carried", INT64, per_element=counts[0].per_element)]
    leaves += [fresh("carried", UINT32, per_element=True) for _ in range(WORDS)]
    (held, *words), drawn = leaves, []
    for count in counts:
        is_new = _apply("ne", _first_in_block(count), held)
        words = list(map(partial(select, is_new), _own_words(seed, position, count, part), words))
        held = _first_in_block(count)
        drawn.append(_word_for(words, count))
    first = [const(-1, INT64), *[const(0, UINT32)] * WORDS]
    return drawn, list(zip(leaves, first, [held, *words], strict=True))
