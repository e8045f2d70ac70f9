"""Translates a function whose source cannot be read, by letting Python run it on values.

The function runs as a copy in which every outside name goes through a stand-in, so that
`math.sin` still means the built-in. A condition of Python numbers is tried both ways.
"""

from __future__ import annotations

import builtins
import dis
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import Any

from lanewise.frontend.captures import read_cell, read_global
from lanewise.frontend.errors import ASSIGNS_OUTSIDE, KernelError, Location, locate, original
from lanewise.frontend.flow import Unreachable, merge
from lanewise.frontend.guards import MISSING
from lanewise.frontend.reading.stand_ins import Table, unwrap, wrap
from lanewise.frontend.trace import current
from lanewise.ir.node import TRUE, Node
from lanewise.ir.simplify import negate

_MOST_PATHS = 64
_WRITES = frozenset(("STORE_GLOBAL", "DELETE_GLOBAL"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _with_tables(code: CodeType) -> CodeType:
    """The code, with literal tuples of numbers that a run-time value may index."""

    def changed(x: Any) -> Any:
        if isinstance(x, tuple) and x and not any(isinstance(item, str) for item in x):
            return Table(map(changed, x))
        return _with_tables(x) if isinstance(x, CodeType) else x

    # Python requires the keys of a dict display to be a plain tuple.
    steps = pairwise(dis.get_instructions(code))
    keys = {load.arg for load, use in steps if use.opname == "BUILD_CONST_KEY_MAP"}
    constants = [x if i in keys else changed(x) for i, x in enumerate(code.co_consts)]
    return code.replace(co_consts=tuple(constants))


def _import(*args: Any) -> Any:
    return wrap(builtins.__import__(*args))


def _copy(function: FunctionType) -> FunctionType:
    """The function, with stand-ins for all that it reads from outside."""
    code = function.__code__
    scope: dict[str, Any] = {"__builtins__": {"__import__": _import}}
    instructions = list(_instructions(code))
    for position, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opname == "PUSH_EXC_INFO":
            raise KernelError("`try` and `with` need the function's source; define it in a file")
        if instruction.opname == "LOAD_BUILD_CLASS":
            raise KernelError("`class` is not part of the kernel language; define it outside")
        if instruction.opname == "IS_OP" and any(
            isinstance(x.argval, bool) for x in instructions[position - 2 : position]
        ):
            raise KernelError("without the function's source, write `== True`, not `is True`")
        if instruction.opname in _WRITES or (
            instruction.opname == "STORE_DEREF" and name in code.co_freevars
        ):
            raise KernelError(ASSIGNS_OUTSIDE)
        if instruction.opname == "LOAD_GLOBAL" and name not in scope:
            found = read_global(function, name)
            if found is not MISSING:
                scope[name] = wrap(found)
    if "super" in scope and "__class__" in code.co_freevars:
        raise KernelError("`super` needs the function's source; define it in a file")
    cells = tuple(CellType(wrap(read_cell(cell))) for cell in function.__closure__ or ())
    copy = FunctionType(_with_tables(code), scope, None, wrap(function.__defaults__), cells)
    copy.__kwdefaults__ = {name: wrap(x) for name, x in (function.__kwdefaults__ or {}).items()}
    return copy


def run(function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """What a function returns for these arguments."""
    try:
        named = {name: wrap(x) for name, x in kwargs.items()}
        return _Paths(_copy(function), list(map(wrap, args)), named).explore({})
    except Unreachable:
        raise
    except (NameError, AttributeError) as error:
        raise _located(KernelError(str(error)), error, function.__code__) from None
    except Exception as error:
        raise _located(error, error, function.__code__) from None


def _place(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


def _located(error: Exception, origin: Exception, code: CodeType) -> Exception:
    line, traceback = code.co_firstlineno, origin.__traceback__
    while traceback:
        if _place(traceback.tb_frame.f_code) == _place(code):
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    text = linecache.getline(code.co_filename, line)
    locate(error, Location(code.co_filename, line, code.co_name, text))
    return error


def _is_raised_by(error: Exception, code: CodeType) -> bool:
    """Whether an error comes from a `raise` in the function, and not from a stand-in."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    if traceback is None or _place(traceback.tb_frame.f_code) != _place(code):
        return False
    return dis.opname[traceback.tb_frame.f_code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS"


class _Undecided(BaseException):
    """Stops a run at a condition for which no side has been chosen."""


class _Paths:
    """Runs a function once for each way that its conditions of Python numbers can go."""

    def __init__(self, function: FunctionType, args: list[Any], kwargs: dict[str, Any]) -> None:
        self._run: Callable[[], Any] = lambda: unwrap(function(*args, **kwargs))
        self._code = function.__code__
        self._count = 0

    def explore(self, sides: dict[Node, bool]) -> Any:
        self._count += 1
        if self._count > 2 * _MOST_PATHS:
            raise KernelError(
                f"without its source, a function can take at most {_MOST_PATHS} paths; "
                "define it in a file, or name the parameters in lw.kernel(static=...)"
            )
        undo = current().checkpoint()
        try:
            return self._attempt(sides)
        except _Undecided as stop:
            undo()
            condition = stop.args[0]
        results = []
        for side in (True, False):
            try:
                with current().under(condition if side else negate(condition)):
                    results.append(self.explore(sides | {condition: side}))
            except Unreachable:
                continue
        if not results:
            raise Unreachable
        return merge(condition, results[0], results[-1])

    def _attempt(self, sides: dict[Node, bool]) -> Any:
        def decide(condition: Node) -> bool:
            if condition not in sides:
                raise _Undecided(condition)
            return sides[condition]

        trace = current()
        outer, trace.decide = trace.decide, decide
        try:
            return self._run()
        except (KernelError, NameError, Unreachable):
            raise
        except Exception as error:
            if not _is_raised_by(error, self._code) and not (sides and original(error)):
                raise
            if not sides and all(x is TRUE for x in trace.path) and not trace.catches(type(error)):
                raise
            trace.fail(TRUE, _located(error, error, self._code))
            raise Unreachable from None
        finally:
            trace.decide = outer
