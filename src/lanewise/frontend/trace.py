"""The state of one function's translation into a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

from lanewise.frontend.errors import CannotReport, KernelError, final
from lanewise.frontend.frames import Frames
from lanewise.frontend.guards import Guard
from lanewise.frontend.modes import Reading
from lanewise.ir.dtypes import COMPLEX128, FLOAT64, DType, complex_of
from lanewise.ir.lowering import position
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.promotion import Rules, Strength, Typed
from lanewise.ir.simplify import both, either, negate
from lanewise.tuples import NamedTuple

# Limits that turn a function which would take minutes to compile into an error.
MOST_STEPS = 250_000
DEEPEST_CALL = 32

F = TypeVar("F", bound=Callable[..., Any])

_current: ContextVar[Trace] = ContextVar("lanewise trace")


class Resolver(Protocol):
    """Knows the built-ins, and leads from the front end's lower layers back to its top."""

    def builtin(self, name: str) -> Callable[..., Any]:
        """The built-in of this name."""

    def resolve(self, function: object) -> Callable[..., Any] | None:
        """The built-in that a library's function, such as `math.sin`, stands for."""

    def attribute(self, x: Any, name: str) -> Any:
        """An attribute or a bound method of an array or a dtype, or MISSING."""

    def call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """`calls.call`."""

    def operate(self, name: str, *operands: Any) -> Any:
        """`operators.operate`."""


class Raised(NamedTuple):
    """An error that only some elements raise."""

    condition: Node
    error: BaseException
    possible: Node
    """What the call's Python numbers must satisfy for any element to raise it."""
    variables: Mapping[Any, dict[str, Any]]
    """For each frame that has a `try` around it, the variables at that moment."""


class GradState(NamedTuple):
    is_enabled: bool
    inputs: frozenset[int]
    """The positions of those that require a gradient."""
    differentiating: bool
    """Whether the whole call is being differentiated, and not only a part as by `lw.grad`."""


class Scope:
    """A kernel, a loop's body or a `try`. Its conditions count from the path at its start."""

    def __init__(self, depth: int, catches: tuple[type, ...] = (), frame: Any = None) -> None:
        self.depth = depth
        self.catches = catches
        self.frame = frame
        self.raised: tuple[Raised, ...] = ()
        self.failed: Node = FALSE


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
        self.scopes = [Scope(0)]
        self.path: list[Node] = []
        """The conditions under which the code being read would run."""
        self.wanted: Node = TRUE
        """Whether this element's results will be used. A loop over elements skips the others."""
        self.masked: Callable[[frozenset[int], frozenset[int] | None], Node] | None = None
        """In a masked call with reductions: whether a value is missing that has these axes, and
        is made of these inputs or else of all."""
        self.decide: Callable[[Node], bool] | None = None
        """Chooses a side for a condition of Python numbers, in a function with no source."""
        self.steps = 0
        self.calls: list[tuple[object, object, int]] = []
        """Each function being read, its arguments, and how many conditions it was called under."""
        self.made: dict[int, tuple[object, frozenset[Node] | None]] = {}
        """The lists, dicts and objects that the function made. See `structure.own`."""
        self.changed: list[int] = []
        """The identity of the object in each change to one of those."""
        self.journal: list[Callable[[], object]] = []
        """What takes back each change to an array or an object."""
        self.assigned: dict[tuple[int, str], Any] = {}
        """The globals that a `with` statement has set for its duration."""
        self.shapes: dict[frozenset[int], tuple[Any, ...]] | None = None
        """If the caller has passed the inputs' shapes: the one that some inputs broadcast to."""
        self.device: str | None = None
        """The arrays' device, if the caller has passed it."""
        self.grad_state: GradState | None = None
        """What PyTorch's autograd follows, if the caller has passed that."""
        self.flattened: object = None
        """The definition whose result the caller flattens, so that it may be any structure."""
        self.scalars: frozenset[int] = frozenset()
        """The positions of the inputs that are NumPy scalars, and not arrays."""
        self.labels: dict[int, str] = {}
        """The parameter that each input goes to, by its position, for errors."""
        self.axes: set[int | None] = set()
        """Those along which the function asks for its position. None stands for C order."""
        self.position: Callable[[int | None], Node] = position
        """Gives that position. In a piece of an array it counts over the whole."""
        self.frames = Frames()
        self.counters: list[Any] = []
        """The `Counter` of each generator that may still draw."""
        self.captured: dict[object, Any] = {}
        """What stands for each array from outside that the call has as an operand.

        Its key is that of the guard which would watch its place, or else its identity."""
        self.unread: set[object] = set()
        """Those of them that the function has not read yet."""
        self.places: dict[int, tuple[object, Guard]] = {}
        """Where each other object from outside was last read, by its identity."""
        self.reading = Reading()

    @property
    def depth(self) -> int:
        return len(self.calls)

    def index(self, axis: int | None) -> Node:
        """The element's position, as `lw.index` gives it."""
        self.axes.add(axis)
        return self.position(axis)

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

    @contextmanager
    def scope(self, catches: tuple[type, ...] = (), frame: Any = None) -> Iterator[Scope]:
        """Collects the errors of elements apart. The caller handles them or passes them on."""
        self.scopes.append(Scope(len(self.path), catches, frame))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    def read(self, key: object, guard: Guard) -> Any:
        """What a guard finds at its place, which is watched from now on unless it is an operand."""
        if key in self.captured:
            self.unread.discard(key)
            return self.captured[key]
        self.guards.setdefault(key, guard)
        self.places[id(guard.expected)] = key, guard
        return guard.expected

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that takes back all that is read from now on, but for guards."""
        scope, checks, changes = self.scopes[-1], len(self.checks), len(self.journal)
        state = scope.raised, scope.failed

        def undo() -> None:
            scope.raised, scope.failed = state
            while len(self.checks) > checks:
                self.checks.popitem()
            while len(self.journal) > changes:
                self.journal.pop()()

        return undo

    def reached(self, *, by_any: bool = False) -> Node:
        """Whether an element gets here, or any might, in a call that passes its checks."""
        failed = reduce(either, self.checks, FALSE)
        steps = (*self.path, *(negate(scope.failed) for scope in self.scopes))
        return reduce(both, (x for x in steps if not (by_any and x.per_element)), negate(failed))

    def catches(self, kind: type) -> bool:
        """Whether a `try` around the code being read handles errors of this class."""
        is_pythons = not issubclass(kind, KernelError)
        return is_pythons and any(issubclass(kind, scope.catches) for scope in self.scopes)

    def check(self, failure: Node, error: BaseException) -> None:
        """Has the call raise, before any launch, where a uniform condition holds."""
        failure = reduce(both, (step for step in self.path if step.is_uniform), failure)
        if failure is TRUE and not self.checks:
            raise error
        if failure is not FALSE:
            self.checks.setdefault(failure, error)

    def fail(self, failure: Node, error: BaseException) -> None:
        """Has each element raise that gets here and meets a condition."""
        caught = (negate(scope.failed) for scope in self.scopes if scope.catches)
        steps = [failure, *self.path, *caught]
        if all(x.is_uniform for x in steps) and not self.catches(type(error)):
            self.check(reduce(both, steps), error)
        else:
            possible = reduce(both, map(_uniform_part, steps), TRUE)
            frames = {x.frame: dict(x.frame.variables) for x in self.scopes if x.frame}
            self.pass_on(Raised(both(failure, self.wanted), error, possible, frames))

    def refuse_if_reached(self, message: str) -> None:
        """Refuses only the calls in which an element gets here, if that varies by element."""
        if not any(x.per_element for x in self.path):
            raise KernelError(message)
        self.fail(TRUE, CannotReport(message))

    def pass_on(self, raised: Raised) -> None:
        """Adds an error to the innermost scope, for the elements that have none yet."""
        scope = self.scopes[-1]
        condition = reduce(both, self.path[scope.depth :], raised.condition)
        if (first := both(condition, negate(scope.failed))) is not FALSE:
            scope.raised += (raised._replace(condition=first),)
            scope.failed = either(scope.failed, condition)

    def step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > MOST_STEPS:
            raise final(
                KernelError(
                    "the kernel is too large: with its helpers inlined and its loops unrolled it "
                    f"has more than {MOST_STEPS:,} expressions; split it, or loop over a range"
                )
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


def _uniform_part(condition: Node, wanted: bool = True, depth: int = 8) -> Node:
    """A condition of Python numbers that holds wherever a condition has the wanted truth."""
    if condition.is_uniform:
        return condition if wanted else negate(condition)
    if depth and condition.op == "bitwise_not":
        return _uniform_part(condition.args[0], not wanted, depth - 1)
    if depth and condition.op in ("bitwise_and", "bitwise_or"):
        join = both if (condition.op == "bitwise_and") == wanted else either
        return join(*map(partial(_uniform_part, wanted=wanted, depth=depth - 1), condition.args))
    return TRUE


def current() -> Trace:
    """The translation in progress."""
    trace = _current.get(None)
    if trace is None:
        raise KernelError("a value from inside a kernel was used after the kernel was compiled")
    return trace


def invoke(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function as the kernel would."""
    return current().resolver.call(function, args, kwargs)


def native(function: F) -> F:
    """Marks a function or class that works on values itself, so it is run and not read."""
    function.runs_natively = True  # type: ignore[attr-defined]
    return function


def keeps_identity(function: F) -> F:
    """Marks a native function that may return or change the very array that it is given."""
    function.keeps_identity = True  # type: ignore[attr-defined]
    return native(function)
