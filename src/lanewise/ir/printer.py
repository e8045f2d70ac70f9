"""A graph as text, one node a line."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.node import Node, postorder, slots


def listing(roots: Sequence[Node]) -> str:
    """The text of a graph. Graphs that compute alike have the same text."""
    names: dict[Node, str] = {}
    lines: list[str] = []
    for node in postorder(roots):
        if node.op == "const":
            names[node] = f"{node.dtype}({node.attr!r})"
            continue
        names[node] = f"%{len(lines)}"
        if node.op == "loop":
            changes = (f"{names[c]} = {names[a]} then {names[b]}" for c, a, b in slots(node))
            lines.append(f"{names[node]} = loop {'; '.join(changes)}")
            continue
        named = node.attr is not None and node.op not in ("carried", "variable", "seed")
        words = [names[arg] for arg in node.args] + ([repr(node.attr)] if named else [])
        lines.append(f"{names[node]}: {node.dtype} = {node.op} {', '.join(words)}".rstrip())
    return "\n".join([*lines, "return " + ", ".join(names[root] for root in roots)])
