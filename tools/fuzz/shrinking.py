"""Cuts a failing kernel down to the few lines that matter."""

import ast
import re
import time
from collections.abc import Callable, Iterator

# What keeps loops short: the counter of a `while`, and the mask on a bound of a `range`.
_COUNTING = re.compile(r"t\d+ (= 0|\+= 1|[<>] \d)|& 3\b")


def shrunk(source: str, fails: Callable[[str], bool], seconds: float = 40) -> str:
    """A source that still fails, from which no single cut does, or the shortest found in time."""
    position, refused, deadline = 0, 0, time.monotonic() + seconds
    while refused < len(cuts := _cuts(ast.parse(source))) and time.monotonic() < deadline:
        tree = ast.parse(source)
        holder, field, replacement = _cuts(tree)[position % len(cuts)]
        setattr(holder, field, replacement)
        shorter = ast.unparse(tree) + "\n"
        if fails(shorter):
            source, refused = shorter, 0
        else:
            position, refused = position + 1, refused + 1
    return source


def _cuts(tree: ast.AST) -> list[tuple[ast.AST, str, object]]:
    """Each node's field with something smaller for it: statements first, and outer ones first."""
    fields = [(node, *field) for node in ast.walk(tree) for field in ast.iter_fields(node)]
    fields.sort(key=lambda field: field[1] not in ("body", "orelse"))
    return [
        (node, name, smaller)
        for node, name, value in fields
        if name not in ("func", "target", "targets") and not isinstance(node, ast.arguments)
        for smaller in _smaller(value, may_vanish=name in ("orelse", "elts"))
    ]


def _smaller(value: object, may_vanish: bool = False) -> Iterator[object]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            if isinstance(item, ast.stmt):
                pieces = [] if _is_counting(item) else [[], *_blocks(item)]
            else:
                pieces = [[]] * may_vanish + [[part] for part in _smaller(item)]
            lists = ([*value[:at], *piece, *value[at + 1 :]] for piece in pieces)
            yield from (each for each in lists if each or may_vanish)
    elif isinstance(value, ast.expr):
        parts = value.args if isinstance(value, ast.Call) else ast.iter_child_nodes(value)
        for part in parts:
            if isinstance(part, ast.expr) and _is_counting(part) == _is_counting(value):
                yield part


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    if not isinstance(statement, ast.If | ast.For | ast.While):
        return []
    return [block for block in (statement.body, statement.orelse) if block]


def _is_counting(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return _is_counting(node.test)
    is_compound = isinstance(node, ast.FunctionDef | ast.For | ast.While)
    return not is_compound and bool(_COUNTING.search(ast.unparse(node)))
