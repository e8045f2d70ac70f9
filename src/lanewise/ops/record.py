"""What is recorded about a built-in, and how a call of one is typed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from lanewise.frontend.conversion import as_value, common, convert_all
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import build
from lanewise.tuples import NamedTuple

EVERY = "biufc"
ORDERED = "biuf"
_KIND_NAMES = {"b": "bool", "i": "integer", "u": "integer", "f": "floating", "c": "complex"}


class Bound(NamedTuple):
    """The greatest error of a real function in ULP, or None where it is only measured."""

    float32: float | None
    float64: float | None
    complex: float | None = None
    """For each part of a complex result, in either precision."""


ROUNDED = Bound(0.5, 0.5, 4)
ELEMENTARY = Bound(1, 1, 4)
SPECIAL = Bound(2, 4)
MEASURED = Bound(None, None)


class Typing(Enum):
    """How the operands' dtypes give the one that is computed in."""

    COMMON = auto()
    COUNTING = auto()
    """As COMMON, but bools become the integers that their library divides or shifts them in."""
    FLOATING = auto()
    DIVIDING = auto()


class Linear:
    """In place of partial derivatives: the derivative is the op itself, applied to the tangents."""


@dataclass(frozen=True, eq=False)
class Op:
    """A built-in. Called on values, it adds itself to the graph.

    Most become one node of their name, which is a primitive or is later replaced by its body. One
    with a `formula` is written in terms of others, or of its own node through `atom`.
    """

    name: str
    operands: str
    """Their names, with spaces between. A formula has its own signature."""
    doc: str
    kinds: str = EVERY
    """The kinds of dtype that it computes in."""
    typing: Typing = Typing.COMMON
    bodies: Mapping[str, str] = field(default_factory=dict)
    """For some kinds, a function under `lanewise.maths`, as "module.function"."""
    partials: Callable[..., Any] | type[Linear] | None = None
    """From the result and the operands, each partial derivative; None if all are zero.

    One may be a tuple of factors, which meet the tangent in turn: their product could overflow. A
    bool among them says where the derivative is not zero. Each is given at its limit where the
    function is singular, or as 0 where it has none and the result is not NaN.
    """
    gates: bool = False
    """Whether a partial derivative of zero means that the operand was not the one chosen."""
    formula: Callable[..., Value] | None = None
    spellings: str = ""
    """Other libraries' functions that mean the same in a kernel, with spaces between."""
    bound: Bound | None = None
    static: tuple[str, ...] = ()
    is_large: bool = False
    """Whether its body takes so long to compile that a derivative must not repeat it."""

    runs_natively = True

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        if self.formula:
            return self.formula(*args, **kwargs)
        if kwargs or len(args) != self.operands.count(" ") + 1:
            operands = self.operands.replace(" ", ", ")
            raise KernelError(f"in a kernel, `{self.name}` is called as {self.name}({operands})")
        return self.atom(*args)

    def unify(self, *operands: Any) -> list[Value]:
        """The operands, all in the type that this op computes in."""
        values = [as_value(x) for x in operands]
        typed = self.typed(values)
        return [Value(node, *typed) for node in convert_all(values, typed)]

    def atom(self, *operands: Any, option: Any = None) -> Value:
        """The op's own node."""
        values = [as_value(x) for x in operands]
        typed = self.typed(values)
        nodes = convert_all(values, typed)
        return Value(build(self.name, nodes[0].dtype, *nodes, attr=option), *typed)

    def typed(self, values: Sequence[Value]) -> Typed:
        typed = common(values) if self.typing is not Typing.FLOATING else values[0].typed
        rules = current().rules
        if self.typing is Typing.COUNTING and typed.dtype is BOOL:
            counted = rules.default_int if typed.strength is Strength.WEAK else rules.counted_bool
            typed = Typed(counted or BOOL, typed.strength)
        elif self.typing in (Typing.FLOATING, Typing.DIVIDING) and (
            not typed.dtype.is_inexact or any(x.typed != typed for x in values[1:])
        ):
            operands = (x.typed for x in values)
            typed = rules.floating(operands, dividing=self.typing is Typing.DIVIDING)
        self.require(typed.dtype)
        return typed

    def require(self, dtype: DType) -> None:
        if dtype.kind not in self.kinds:
            raise TypeError(f"{self.name} takes {self.accepted} dtypes, not {dtype}")

    @property
    def accepted(self) -> str:
        """The kinds of dtype that its operands may have, in words."""
        floating = self.typing in (Typing.FLOATING, Typing.DIVIDING)
        *most, last = dict.fromkeys(
            _KIND_NAMES[k] for k in ("biu" if floating else "") + self.kinds
        )
        return f"{', '.join(most)} and {last}" if most else last


def floating_function(
    name: str, doc: str, real: str, complex: str = "", *, operands: str = "x", **more: Any
) -> Op:
    """The record of a function whose bodies have its name, in these modules of the maths."""
    modules = {"f": real, "c": complex} if complex else {"f": real}
    bodies = {kind: f"{module}.{name}" for kind, module in modules.items()}
    return Op(name, operands, doc, "".join(bodies), Typing.FLOATING, bodies, **more)


def in_array_libraries(name: str) -> str:
    """The spellings of a function that NumPy and PyTorch have under this name."""
    return f"numpy.{name} torch.{name}"


def everywhere(name: str) -> str:
    """The spellings of a function that `math` has under this name too."""
    return f"math.{name} {in_array_libraries(name)}"


class _Builtins:
    """Lets a formula or a derivative call any built-in, as a kernel would."""

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return current().resolver.builtin(name)


lw = _Builtins()
