"""`lw.index`, and `lw.Random`, whose draws follow from it. Both are for use inside a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.frontend.calls import call
from lanewise.frontend.conversion import as_value, convert, unwrap
from lanewise.frontend.counters import Counter
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import Trace, current, native
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import refuse_array
from lanewise.ir.dtypes import BOOL, FLOAT64, INT64, UINT32, UINT64, DType
from lanewise.ir.node import Node
from lanewise.ir.promotion import NUMPY, Strength, Typed
from lanewise.ir.simplify import build, cast, const
from lanewise.maths import sampling


def _position(name: str, axis: int | None) -> Node:
    try:
        trace = current()
    except KernelError:
        raise KernelError(f"lw.{name} is for use inside a kernel") from None
    return trace.index(axis)


@native
def index(axis: int | None = None) -> Any:
    """The element's position along an axis of the broadcast shape, or in C order over all of it."""
    if isinstance(axis, Value):
        axis = axis.__index__()
    if axis is not None and type(axis) is not int:
        raise TypeError(f"lw.index takes an integer or None, not {type(axis).__name__}")
    position, dtype = _position("index", axis), current().rules.available(INT64)
    return Value(cast(position, dtype), dtype)


@native
class Random:
    """This element's own generator. A draw depends on the seed, `index()` and the draws before."""

    def __init__(self, seed: Any) -> None:
        self._position = _position("Random", None)
        self._seed = cast(_integer(seed, "the seed of lw.Random").node, INT64)
        self._counter = Counter()

    @native
    def random(self) -> Any:
        """A float that is uniform in [0, 1)."""
        return self._float(sampling.unit)

    @native
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        """A float that is uniform between `low` and `high`."""
        for bound in (low, high):
            refuse_array(bound)
        return low + (high - low) * self.random()

    @native
    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        """A normal deviate, with this mean and standard deviation."""
        for parameter in (loc, scale):
            refuse_array(parameter)
        deviation = scale * self._float(sampling.normal)
        return deviation if type(unwrap(loc)) is float and unwrap(loc) == 0 else loc + deviation

    @native
    def integers(self, low: Any, high: Any = None) -> Any:
        """An integer from `low` up to but not including `high`; with one bound, from 0 up to it."""
        bounds = (0, low) if high is None else (low, high)
        low, high = map(_bound, bounds)
        if (is_empty := build("le", BOOL, high, low)).is_uniform:
            current().check(is_empty, ValueError("rng.integers needs low < high"))
        drawn = _apply(sampling.integer, FLOAT64, low, high, *self._words(4))
        return Value(drawn, INT64, Strength.WEAK, wide=True)

    def _words(self, how_many: int) -> list[Node]:
        """The leading words of the next draw. Only those that are used are ever computed."""
        operands = self._seed, self._position, self._counter.advance()
        return [build("draw", UINT32, *operands, attr=part) for part in range(how_many)]

    def _float(self, function: Callable[..., Value]) -> Value:
        dtype = current().computed(Typed(FLOAT64, Strength.WEAK), True)
        return Value(_apply(function, dtype, dtype, *self._words(2)), FLOAT64, Strength.WEAK)


def _integer(x: Any, what: str) -> Value:
    refuse_array(x)
    value = as_value(x) if isinstance(x, Value | int | float) else None
    if value is None or not value.dtype.is_integer:
        raise TypeError(
            f"{what} must be an integer, not {value.dtype if value is not None else x!r}"
        )
    if not value.node.dtype.is_integer:
        raise OverflowError(f"{what} must fit in 64 bits")
    return value


def _bound(x: Any) -> Node:
    value = _integer(x, "a bound of integers")
    bound = convert(value, INT64)
    if value.dtype is UINT64:
        has_wrapped = build("lt", BOOL, bound, const(0, INT64))
        current().fail(has_wrapped, OverflowError("a bound of integers must fit in int64"))
    return bound


def _apply(function: Callable[..., Value], dtype: DType, *operands: Node | DType) -> Node:
    """Reads a function of the maths under NumPy's rules, which it is written for."""
    values = [Value(x, x.dtype) if isinstance(x, Node) else x for x in operands]
    with Trace(current().resolver, NUMPY, dtype).active():
        return as_value(call(function, values, {})).node
