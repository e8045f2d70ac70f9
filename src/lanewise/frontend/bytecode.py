"""Compares a syntax tree with compiled code, to catch a file that was edited after import."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import warnings
from bisect import bisect_left
from types import CodeType

# Instructions that depend on the code around a function, but do not change what it does.
_INCIDENTAL = frozenset(("NOP", "PUSH_NULL", "EXTENDED_ARG", "RESUME", "PRECALL", "NOT_TAKEN"))
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))


def compiles_to(tree: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    """Whether a definition does what a code object does."""
    # pytest rewrites asserts, and `python -O` drops them on both sides alike.
    rewritten = _has_rewritten_asserts(code)
    ignored = {
        line
        for part in (ast.walk(tree) if rewritten else ())
        if isinstance(part, ast.Assert)
        for line in range(part.lineno, (part.end_lineno or part.lineno) + 1)
    }
    try:
        compiled = _compile(tree, code)
    except SyntaxError:
        return False
    return _meaning(compiled, ignored) == _meaning(code, ignored)


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _has_rewritten_asserts(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(_has_rewritten_asserts, _inner(code)))


def _compile(tree: ast.FunctionDef | ast.Lambda, model: CodeType) -> CodeType:
    """Compiles a definition inside a function that provides the model's closure variables."""
    module = ast.parse(f"def scope({', '.join(model.co_freevars)}): pass")
    scope = module.body[0]
    assert isinstance(scope, ast.FunctionDef)
    if isinstance(tree, ast.Lambda):
        scope.body = [ast.copy_location(ast.Expr(tree), tree)]
    else:
        # Under its own name the function would capture itself.
        renamed = copy.copy(tree)
        renamed.name = "<definition>"
        # Type parameters would put it in a further scope. Any that it reads are in its closure.
        vars(renamed)["type_params"] = []
        scope.body = [renamed]
    flags = model.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        outer = _inner(compile(module, model.co_filename, "exec", flags, dont_inherit=True))[0]
    return _inner(outer)[-1]


def _meaning(code: CodeType, ignored: set[int]) -> list[object]:
    """A code object's parameters and instructions, less those on the ignored lines."""
    kept = [
        instruction
        for instruction in dis.get_instructions(code)
        if instruction.opname not in _INCIDENTAL and _line(instruction) not in ignored
    ]
    offsets = [instruction.offset for instruction in kept]
    steps: list[object] = []
    for instruction in kept:
        name, argument = instruction.opname, instruction.argval
        if ignored and (instruction.opcode in _JUMPS or _line(instruction) is None):
            continue
        if instruction.opcode in _JUMPS:
            argument = bisect_left(offsets, argument)
        elif isinstance(argument, CodeType):
            argument = _meaning(argument, ignored)
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        name = "LOAD_FAST" if name.startswith("LOAD_FAST") else name.replace("METHOD", "ATTR")
        steps.append((name, repr(argument)))
    count = code.co_argcount + code.co_kwonlyargcount
    return [code.co_posonlyargcount, code.co_argcount, code.co_varnames[:count], *steps]


def _line(instruction: dis.Instruction) -> int | None:
    return instruction.positions.lineno if instruction.positions else None
