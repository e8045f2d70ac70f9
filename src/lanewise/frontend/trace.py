"""The state of one function's translation into a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any, Protocol

from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import Guard
from lanewise.ir.dtypes import COMPLEX128, FLOAT64, DType, complex_of
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.promotion import Rules, Strength, Typed
from lanewise.ir.simplify import both, either, negate

# Limits that turn a function which would take minutes to compile into an error.
MOST_STEPS = 250_000
DEEPEST_CALL = 32

_current: ContextVar[Trace] = ContextVar("lanewise trace")


class Resolver(Protocol):
    """Knows the built-ins, which the front end does not."""

    def builtin(self, name: str) -> Callable[..., Any]:
        """The built-in of this name."""

    def resolve(self, function: object) -> Callable[..., Any] | None:
        """The built-in that a library's function, such as `math.sin`, stands for."""


class Trace:
    """Collects what a graph depends on, and what must be checked before it runs."""

    def __init__(self, resolver: Resolver, rules: Rules, float_dtype: DType) -> None:
        self.resolver = resolver
        self.rules = rules
        self.float_dtype = float_dtype
        """The dtype of a weak float that is returned, or varies from element to element."""
        self.widened = False
        """Whether all floating arithmetic is in float64."""
        self.differentiating = False
        """Whether a derivative will be taken of what is being read."""
        self.guards: dict[object, Guard] = {}
        self.checks: dict[Node, BaseException] = {}
        """Conditions of Python numbers, each with the error that it stands for."""
        self.path: list[Node] = []
        """The conditions under which the code being read would run."""
        self.wanted: Node = TRUE
        """Whether this element's results will be used. A loop over elements skips the others."""
        self.decide: Callable[[Node], bool] | None = None
        """Chooses a side for a condition of Python numbers, in a function with no source."""
        self.steps = 0
        self.depth = 0

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def under(self, *conditions: Node) -> Iterator[None]:
        """Extends the path, and at the end takes back all that was added to it."""
        depth = len(self.path)
        self.path += conditions
        try:
            yield
        finally:
            del self.path[depth:]

    def reached(self, *, by_any: bool = False) -> Node:
        """Whether an element gets here, or any might, in a call that passes its checks."""
        failed = reduce(either, self.checks, FALSE)
        steps = (step for step in self.path if not (by_any and step.per_element))
        return reduce(both, steps, negate(failed))

    def check(self, failure: Node, error: BaseException) -> None:
        """Has the call raise, before any launch, where a uniform condition holds."""
        failure = reduce(both, (step for step in self.path if step.is_uniform), failure)
        if failure is TRUE and not self.checks:
            raise error
        if failure is not FALSE:
            self.checks.setdefault(failure, error)

    def step(self) -> None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise KernelError(
                f"the kernel is too large: with its helpers inlined and its loops unrolled it has "
                f"more than {MOST_STEPS:,} expressions; split it, or loop over a range"
            )

    def computed(self, typed: Typed, per_element: bool) -> DType:
        """The dtype that values of a type are held and computed in."""
        dtype = typed.dtype
        if not dtype.is_inexact:
            return dtype
        if self.widened:
            return FLOAT64 if dtype.kind == "f" else COMPLEX128
        if typed.strength is Strength.WEAK and per_element:
            dtype = self.settled(dtype)
        return dtype.computed

    def settled(self, weak: DType) -> DType:
        """The dtype that a weak value takes when it has to have one."""
        if weak.is_inexact:
            return self.float_dtype if weak.kind == "f" else complex_of(self.float_dtype)
        return self.rules.default(weak)


def current() -> Trace:
    """The translation in progress."""
    trace = _current.get(None)
    if trace is None:
        raise KernelError("a value from inside a kernel was used after the kernel was compiled")
    return trace
