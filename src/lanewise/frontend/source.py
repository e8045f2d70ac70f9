"""Finds a function's syntax tree, and proves that it is the code that Python would run."""

from __future__ import annotations

import ast
import copy
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from lanewise.frontend.bytecode import compiles_to
from lanewise.frontend.origins import home, is_ours
from lanewise.locks import PLANNING
from lanewise.tuples import NamedTuple

Tree = ast.FunctionDef | ast.Lambda
_NAME_FIELDS: dict[type, str] = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.arg: "arg",
    ast.FunctionDef: "name",
}


def signature_of(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """That of a user's function, whose annotations may name what only a type checker imports."""
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    return inspect.signature(function, follow_wrapped=follow_wrapped, **options)


class Source(NamedTuple):
    tree: Tree
    lines: Sequence[str]
    """The text, from the line `tree.lineno` on."""

    def line(self, number: int) -> str:
        return "".join(self.lines[number - self.tree.lineno :][:1])


_found: WeakKeyDictionary[CodeType, Source] = WeakKeyDictionary()
_texts: WeakKeyDictionary[CodeType, list[str]] = WeakKeyDictionary()
# By function, since equal code objects share an entry above, which lasts only as long as the first.
_adopted: WeakKeyDictionary[FunctionType, tuple[CodeType, Source]] = WeakKeyDictionary()


def remember(function: FunctionType) -> None:
    """Keeps the text of a function's file as it is now, in case it is edited before a call."""
    _texts[function.__code__] = _read(function)


def adopt(function: FunctionType, source: Source) -> None:
    """Takes the source that another process found for a function."""
    with PLANNING:
        is_its_own = compiles_to(source.tree, function.__code__)
    if is_its_own:
        _adopted[function] = function.__code__, source


def find_source(function: FunctionType) -> Source | None:
    with PLANNING:
        return _find_source(function)


def _find_source(function: FunctionType) -> Source | None:
    code = function.__code__
    if (adopted := _adopted.get(function)) and adopted[0] is code:
        return adopted[1]
    if (known := _found.get(code)) is None:
        trusted = is_ours(home(function)) and code.co_name != "<lambda>"
        for lines in _versions(function):
            for written in _candidates(code, lines):
                tree = _mangled(written, code.co_qualname)
                if trusted or compiles_to(tree, code):
                    known = _found[code] = Source(tree, lines[tree.lineno - 1 : tree.end_lineno])
                    return known
    return known


def _read(function: FunctionType) -> list[str]:
    code = function.__code__
    # Python 3.13 files the text of its prompt, and of `python -c`, under the code object.
    typed = getattr(linecache, "_getlines_from_code", None)
    return (typed and typed(code)) or linecache.getlines(code.co_filename, function.__globals__)


def _versions(function: FunctionType) -> Iterator[list[str]]:
    yield _texts.get(function.__code__) or _read(function)
    linecache.checkcache(function.__code__.co_filename)
    yield _read(function)
    # A frozen module's code names no file, and that of a moved one names the old place.
    if isinstance(file := function.__globals__.get("__file__"), str):
        yield linecache.getlines(file, function.__globals__)


def _mangled(tree: Tree, qualname: str) -> Tree:
    """The tree with each private name, such as `__slope`, as Python spells it inside a class."""
    scopes = pairwise(qualname.split("."))
    classes = [name for name, inner in scopes if "<" not in name and inner != "<locals>"]
    prefix = classes[-1].lstrip("_") if classes else ""
    if prefix and any(_private_names(tree)):
        tree = copy.deepcopy(tree)
        for part, field in _private_names(tree):
            setattr(part, field, f"_{prefix}{getattr(part, field)}")
    return tree


def _private_names(tree: Tree) -> Iterator[tuple[ast.AST, str]]:
    for part in ast.walk(tree):
        field = _NAME_FIELDS.get(type(part), "")
        name = getattr(part, field, "")
        if part is not tree and name.startswith("__") and not name.endswith("__"):
            yield part, field


def _candidates(code: CodeType, lines: list[str]) -> Iterator[Tree]:
    start = code.co_firstlineno
    if not 0 < start <= len(lines):
        return
    if code.co_name != "<lambda>" and (tree := _parse_definition(code, lines)):
        yield tree
    for found in _definitions("".join(lines)):
        first = min(part.lineno for part in (found, *getattr(found, "decorator_list", ())))
        if first == start and getattr(found, "name", "<lambda>") == code.co_name:
            yield found


def _parse_definition(code: CodeType, lines: list[str]) -> Tree | None:
    """Parses one `def` alone, which is much quicker than parsing its file."""
    start = code.co_firstlineno
    margin = _indentation(lines[start - 1])
    end = max(start, *filter(None, map(itemgetter(2), code.co_lines())))
    while end < len(lines) and (
        lines[end].strip()[:1] in ("", "#", ")") or _indentation(lines[end]) > margin
    ):
        end += 1
    opening = "if 1:" if margin else ""
    text = opening + "\n" * (start - 1) + "".join(lines[start - 1 : end])
    try:
        statement = ast.parse(text).body[0]
    except (SyntaxError, ValueError, IndexError):
        return None
    tree = statement.body[0] if isinstance(statement, ast.If) else statement
    return tree if isinstance(tree, ast.FunctionDef) and tree.name == code.co_name else None


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=4)
def _definitions(text: str) -> list[Tree]:
    try:
        return [part for part in ast.walk(ast.parse(text)) if isinstance(part, Tree)]
    except (SyntaxError, ValueError):
        return []
