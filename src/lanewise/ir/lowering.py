"""The passes between an expanded graph and a program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lanewise.ir.dtypes import BOOL, INT64, DType
from lanewise.ir.node import Node, fresh, loop, node, postorder, result, slots
from lanewise.ir.simplify import build, cast, const, either, rebuild, rewrite, select


def parts(x: Node) -> tuple[Node, ...]:
    """A complex node's real and imaginary parts; any other node alone."""
    if x.dtype.kind != "c":
        return (x,)
    return build("real", x.dtype.part, x), build("imag", x.dtype.part, x)


def _flatten(nodes: Iterable[Node]) -> list[Node]:
    return [part for x in nodes for part in parts(x)]


def split_complex(roots: Sequence[Node]) -> list[Node]:
    """The graph of the roots' parts, in real dtypes only.

    Complex arithmetic has been expanded by now. What is left only moves complex values about.
    """
    if all(x.dtype.kind != "c" for x in postorder(roots)):
        return list(roots)
    return _flatten(rewrite(roots, _split))


def _split(old: Node, args: list[Node]) -> Node:
    dtype, part = old.dtype, old.dtype.part
    pieces: Sequence[Node]
    if old.op == "loop":
        return node("loop", BOOL, tuple(_flatten(args)))
    if old.op == "result":
        start = sum(len(leaf.dtype.parts) for leaf in old.args[0].args[: old.attr])
        pieces = [result(args[0], start + i) for i in range(len(dtype.parts))]
    elif old.op == "cast" and dtype is BOOL and args[0].dtype.kind == "c":
        return either(*(cast(piece, BOOL) for piece in parts(args[0])))
    elif old.op == "cast":
        pieces = [cast(piece, part) for piece in (*parts(args[0]), const(0, part))]
    elif dtype.kind != "c" or old.op in ("const", "complex"):
        return rebuild(old, args)
    elif old.op == "select":
        pieces = [
            select(args[0], *branches) for branches in zip(*map(parts, args[1:]), strict=True)
        ]
    elif old.op == "carried":
        pieces = [fresh("carried", part), fresh("carried", part)]
    else:
        assert old.op == "input", old
        pieces = [node("input", part, attr=(old.attr[0], i)) for i in range(2)]
    return build("complex", dtype, *pieces[:2]) if dtype.kind == "c" else pieces[0]


def prune_loops(roots: Sequence[Node]) -> list[Node]:
    """The graph without the carried values that no result depends on."""
    loops = [x for x in postorder(roots) if x.op == "loop"]
    if not loops:
        return list(roots)
    sources = {leaf: rest for x in loops for leaf, *rest in slots(x)}

    def needs(x: Node) -> Iterable[Node]:
        if x.op == "result":
            return x.args[0].args[0], x.args[0].args[x.attr]
        return sources.get(x, x.args)

    live = set(postorder(roots, edges=needs))
    kept = {x: [i for i, slot in enumerate(slots(x)) if slot[0] in live] for x in loops}

    def change(old: Node, args: list[Node]) -> Node:
        if old.op == "loop":
            count = len(args) // 3
            return loop(*([args[group * count + i] for i in kept[old]] for group in range(3)))
        if old.op == "result":
            positions = kept[old.args[0]]
            if old.attr not in positions:
                return const(0, old.dtype)
            return result(args[0], positions.index(old.attr))
        return rebuild(old, args)

    return rewrite(roots, change)


def hoist_uniforms(roots: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Splits off what is the same for all elements: the new roots, and each uniform's graph."""

    def hoisted(x: Node) -> bool:
        return x.is_uniform and x.op not in ("const", "rare")

    frontier = postorder(roots, edges=lambda x: () if hoisted(x) else x.args)
    sources = [x for x in frontier if hoisted(x)]
    if not sources:
        return list(roots), []
    leaves = {x: uniform(slot, x.dtype) for slot, x in enumerate(sources)}
    return rewrite(roots, replacements=leaves), sources


def read_positions(roots: Sequence[Node]) -> tuple[list[Node], list[int | None]]:
    """Makes each position an input, counted from the last. Returns the roots, and their axes."""
    found = [x for x in postorder(roots) if x.op == "position"]
    if not found:
        return list(roots), []
    leaves = {x: element(i - len(found), INT64) for i, x in enumerate(found)}
    return rewrite(roots, replacements=leaves), [x.attr for x in found]


def read_counts(roots: Sequence[Node], first: int) -> tuple[list[Node], list[tuple[int, ...]]]:
    """Makes each count a number, from this slot on. Returns the roots, and the counts' axes."""
    found = [x for x in postorder(roots) if x.op == "count"]
    if not found:
        return list(roots), []
    leaves = {x: node("number", x.dtype, attr=slot) for slot, x in enumerate(found, first)}
    return rewrite(roots, replacements=leaves), [x.attr for x in found]


def position(axis: int | None) -> Node:
    """The leaf for an element's index along an axis of the launch, or over all in C order."""
    return node("position", INT64, attr=axis)


def uniform(slot: int, dtype: DType) -> Node:
    """The leaf for a value that the prologue worked out."""
    return node("uniform", dtype, attr=slot)


def element(position: int, dtype: DType) -> Node:
    """The leaf for an array's element, as it is stored."""
    return node("input", dtype, attr=(position, 0))
