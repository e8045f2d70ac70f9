"""Translates a function whose source cannot be read, by letting Python run it on values.

The function runs as a copy in which every outside name goes through a stand-in, so that
`math.sin` still means the built-in. A condition of Python numbers is tried both ways.
"""

from __future__ import annotations

import builtins
import dis
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from lanewise.frontend.calls import call
from lanewise.frontend.captures import admit, read_attribute, read_cell, read_global
from lanewise.frontend.conversion import NUMERIC, refuse_array
from lanewise.frontend.errors import (
    ASSIGNS_OUTSIDE,
    CHANGES_A_CONTAINER,
    KernelError,
    Location,
    locate,
)
from lanewise.frontend.flow import Unreachable, like, merge
from lanewise.frontend.guards import MISSING
from lanewise.frontend.sequences import Span, subscript
from lanewise.frontend.trace import current
from lanewise.ir.dtypes import DType, find_dtype
from lanewise.ir.node import TRUE, Node
from lanewise.ir.simplify import negate

_MOST_PATHS = 64
_PLAIN = (*NUMERIC, str, bytes, range, Span, Enum, DType, BaseException, type(None))
_WRITES = frozenset(("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR"))


class _StandIn:
    """An outside object, whose attributes and calls get their meaning inside a kernel."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        return _wrap(read_attribute(self._target, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        named = {name: _unwrap(x) for name, x in kwargs.items()}
        return _wrap(call(self._target, _unwrap(args), named))

    def __getitem__(self, index: Any) -> Any:
        return _wrap(subscript(self._target, _unwrap(index)))

    def __eq__(self, other: object) -> Any:
        return self._target == _unwrap(other)

    def __bool__(self) -> bool:
        return bool(self._target)


_stand_ins: WeakValueDictionary[int, _StandIn] = WeakValueDictionary()


class _Table(tuple[Any, ...]):
    """A tuple from outside, which a run-time value may index."""

    def __getitem__(self, index: Any) -> Any:
        return subscript(tuple(self), index)


def _refuse_change(*args: Any, **kwargs: Any) -> NoReturn:
    raise KernelError(CHANGES_A_CONTAINER)


class _List(list[Any]):
    """A copy of a list from outside the function, whose owner would not see a change."""

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse_change
    __iadd__ = __imul__ = __delitem__ = _refuse_change


class _Dict(dict[Any, Any]):
    """The same for a dict."""

    update = setdefault = pop = popitem = clear = __ior__ = __delitem__ = _refuse_change


def _wrap(x: Any) -> Any:
    x = x if isinstance(x, tuple | list | dict) else admit(x)
    if isinstance(x, (*_PLAIN, _StandIn)) or (isinstance(x, type) and issubclass(x, BaseException)):
        return x
    if type(x) in (tuple, _Table):
        return _Table(map(_wrap, x))
    if isinstance(x, tuple):
        return like(x, map(_wrap, x))
    if isinstance(x, list):
        return _List(map(_wrap, x))
    if isinstance(x, dict):
        return _Dict({key: _wrap(item) for key, item in x.items()})
    if isinstance(x, set | frozenset):
        return frozenset(x)
    refuse_array(x)
    if not callable(x) and (dtype := find_dtype(x)):
        return dtype
    # One for each object, so that `is` still tells them apart.
    return _stand_ins.setdefault(id(x), _StandIn(x))


def _unwrap(x: Any) -> Any:
    if isinstance(x, _StandIn):
        return x._target
    if isinstance(x, _Table | Iterator):
        return tuple(map(_unwrap, x))
    if isinstance(x, list):
        return list(map(_unwrap, x))
    return like(x, map(_unwrap, x)) if isinstance(x, tuple) else x


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _with_tables(code: CodeType) -> CodeType:
    """The code, with literal tuples of numbers that a run-time value may index."""

    def changed(x: Any) -> Any:
        if isinstance(x, tuple) and x and not any(isinstance(item, str) for item in x):
            return _Table(map(changed, x))
        return _with_tables(x) if isinstance(x, CodeType) else x

    return code.replace(co_consts=tuple(map(changed, code.co_consts)))


def _import(*args: Any) -> Any:
    module: ModuleType = builtins.__import__(*args)
    return _StandIn(module)


def _copy(function: FunctionType) -> FunctionType:
    """The function, with stand-ins for all that it reads from outside."""
    code = function.__code__
    scope: dict[str, Any] = {"__builtins__": {"__import__": _import}}
    instructions = list(_instructions(code))
    for position, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opname == "PUSH_EXC_INFO":
            raise KernelError("`try` and `with` are not part of the kernel language")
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
                scope[name] = _wrap(found)
    cells = tuple(CellType(_wrap(read_cell(cell))) for cell in function.__closure__ or ())
    copy = FunctionType(_with_tables(code), scope, None, _wrap(admit(function.__defaults__)), cells)
    copy.__kwdefaults__ = _wrap(admit(function.__kwdefaults__))
    return copy


def run(function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """What a function returns for these arguments."""
    try:
        return _Paths(_copy(function), _wrap(list(args)), _wrap(dict(kwargs))).explore({})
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


class _Undecided(BaseException):
    """Stops a run at a condition for which no side has been chosen."""


class _Paths:
    """Runs a function once for each way that its conditions of Python numbers can go."""

    def __init__(self, function: FunctionType, args: list[Any], kwargs: dict[str, Any]) -> None:
        self._run: Callable[[], Any] = lambda: _unwrap(function(*args, **kwargs))
        self._code = function.__code__
        self._count = 0

    def explore(self, sides: dict[Node, bool]) -> Any:
        self._count += 1
        if self._count > 2 * _MOST_PATHS:
            raise KernelError(
                f"without its source, a function can take at most {_MOST_PATHS} paths; "
                "define it in a file, or name the parameters in lw.kernel(static=...)"
            )
        try:
            return self._attempt(sides)
        except _Undecided as stop:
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
            if not sides or not all(condition.is_uniform for condition in sides):
                raise
            trace.check(TRUE, _located(error, error, self._code))
            raise Unreachable from None
        finally:
            trace.decide = outer
