"""What a kernel's variables hold while it is being translated."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from lanewise.frontend.errors import IS_NO_KEY, KernelError
from lanewise.frontend.exact import Exact
from lanewise.frontend.trace import current, invoke
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.node import Node
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import cast

Operator = Callable[["Value", Any], "Value"]

# Starts the text of a value, which only a message may hold.
PLACEHOLDER = "<a run-time "


NO_INPUTS: frozenset[int] = frozenset()
next_serial = itertools.count().__next__


def _operate(name: str, *operands: Any) -> Value:
    if hasattr(type(operands[-1]), "stands_in"):
        return NotImplemented  # type: ignore[no-any-return]
    outcome: Value = current().resolver.operate(name, *operands)
    return outcome


def _python(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: invoke(function, *operands)


def _binary(name: str) -> Operator:
    return lambda a, b: _operate(name, a, b)


def _reflected(name: str) -> Operator:
    return lambda a, b: _operate(name, b, a)


def builtin(name: str, *operands: Any) -> Value:
    """Applies the built-in of this name."""
    outcome: Value = current().resolver.builtin(name)(*operands)
    return outcome


class Value:
    """One element: its node, and the type that its array library would give it.

    The node's dtype is the one that is computed in, so it is float32 where `dtype` is float16.
    In code for whole arrays it stands for an array, and `mutation.py` may replace its node.
    """

    __slots__ = (
        *("node", "dtype", "strength", "wide", "exact"),
        *("inputs", "serial", "shares", "is_argument", "is_array"),
    )
    __array_ufunc__ = __iter__ = None

    def __init__(
        self, node: Node, dtype: DType, strength: Strength = Strength.STRONG, wide: bool = False
    ) -> None:
        self.node = node
        self.dtype = dtype
        self.strength = strength
        self.wide = wide
        self.exact: Exact | None = None
        """The true value of a Python integer whose node may have wrapped."""
        self.inputs = NO_INPUTS
        """The positions of the inputs whose shapes broadcast to the array's."""
        self.serial = next_serial()
        self.shares: tuple[Value, ...] = ()
        """Other values that may be the same memory."""
        self.is_argument = False
        self.is_array = False
        """Whether it is certainly an array, so that `+=` changes it in place."""

    def __repr__(self) -> str:
        return format(self)

    def __format__(self, specification: str) -> str:
        node = self.node.args[0] if self.node.op == "seed" else self.node
        if node.op != "const":
            return f"{PLACEHOLDER}{self.dtype}>"
        number = np.dtype(node.dtype.name).type(node.attr)
        return format(number, specification) if specification else str(number)

    def __getattr__(self, name: str) -> Any:
        if name == "node":
            raise KernelError(
                "this array may share its memory with one that was changed in place; "
                "copy it first, or use the changed one"
            )
        if name.startswith("_"):
            raise AttributeError(name)
        return invoke(getattr, self, name)

    def duplicate(self) -> Value:
        """An equal value that is not the same array."""
        twin = Value(self.node, self.dtype, self.strength, self.wide)
        twin.exact, twin.inputs = self.exact, self.inputs
        return twin

    @property
    def typed(self) -> Typed:
        return Typed(self.dtype, self.strength, self.wide)

    @property
    def real(self) -> Value:
        return builtin("real", self)

    @property
    def imag(self) -> Value:
        return builtin("imag", self)

    def conjugate(self) -> Value:
        return builtin("conj", self)

    __add__ = _binary("add")
    __radd__ = _reflected("add")
    __sub__ = _binary("sub")
    __rsub__ = _reflected("sub")
    __mul__ = _binary("mul")
    __rmul__ = _reflected("mul")
    __truediv__ = _binary("div")
    __rtruediv__ = _reflected("div")
    __floordiv__ = _binary("floor_divide")
    __rfloordiv__ = _reflected("floor_divide")
    __mod__ = _binary("remainder")
    __rmod__ = _reflected("remainder")
    __pow__ = _binary("pow")
    __rpow__ = _reflected("pow")
    __and__ = _binary("bitwise_and")
    __rand__ = _reflected("bitwise_and")
    __or__ = _binary("bitwise_or")
    __ror__ = _reflected("bitwise_or")
    __xor__ = _binary("bitwise_xor")
    __rxor__ = _reflected("bitwise_xor")
    __lshift__ = _binary("bitwise_left_shift")
    __rlshift__ = _reflected("bitwise_left_shift")
    __rshift__ = _binary("bitwise_right_shift")
    __rrshift__ = _reflected("bitwise_right_shift")
    __lt__ = _binary("lt")
    __gt__ = _reflected("lt")
    __le__ = _binary("le")
    __ge__ = _reflected("le")
    __iadd__ = _python(operator.iadd)
    __isub__ = _python(operator.isub)
    __imul__ = _python(operator.imul)
    __itruediv__ = _python(operator.itruediv)
    __ifloordiv__ = _python(operator.ifloordiv)
    __imod__ = _python(operator.imod)
    __ipow__ = _python(operator.ipow)
    __iand__ = _python(operator.iand)
    __ior__ = _python(operator.ior)
    __ixor__ = _python(operator.ixor)
    __ilshift__ = _python(operator.ilshift)
    __irshift__ = _python(operator.irshift)
    __getitem__ = _python(operator.getitem)
    __setitem__ = _python(operator.setitem)

    def __eq__(self, other: Any) -> Value:  # type: ignore[override]
        return _operate("eq", self, other)

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return _operate("ne", self, other)

    def __hash__(self) -> NoReturn:
        raise KernelError(IS_NO_KEY)

    def __neg__(self) -> Value:
        return _operate("neg", self)

    def __pos__(self) -> Value:
        return _operate("pos", self)

    def __invert__(self) -> Value:
        return _operate("bitwise_not", self)

    def __abs__(self) -> Value:
        return builtin("abs", self)

    def __round__(self, ndigits: Any = None) -> Value:
        if ndigits is None:
            return builtin("round", self)
        return builtin("round_exactly", self, ndigits)

    def __bool__(self) -> bool:
        """Only code that Python itself runs asks this, such as a function with no source."""
        condition, trace = cast(self.node, BOOL), current()
        if condition.op == "const":
            return bool(condition.attr)
        if trace.decide is None:
            raise KernelError("this compares whole tuples of run-time values; compare the entries")
        if not condition.per_element:
            return trace.decide(condition)
        raise KernelError(
            "a condition that differs from element to element needs the function's source, and "
            "there is none that matches it; write lw.where(condition, a, b) with & and | in the "
            "condition, or define the function in a file or a notebook cell"
        )

    def __index__(self) -> int:
        if self.node.op == "const" and not self.dtype.is_inexact:
            return int(self.node.attr)
        raise KernelError(
            "this needs a constant, but the value is known only when the kernel runs; "
            "name the parameter in lw.kernel(static=...) to compile its value in"
        )
