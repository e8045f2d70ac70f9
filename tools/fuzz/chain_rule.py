"""The gradient of a formula in multiple precision, at the values that its steps really had."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from tests.support.exact_functions import FORMULAS, mp

# A product of two such sizes, or of their reciprocals, is normal in float32.
_MODERATE = 2.0**60
# The error allowed, as a share of the sum over all paths. A slope may magnify its operand's
# rounding some hundred times, as that of `pow` does.
_TOLERANCE = {True: 2.0**-38, False: 2.0**-15}


class Step(NamedTuple):
    name: str
    text: str
    """A formula with a numbered field for each operand."""
    operands: tuple[str, ...]
    """Names or literals."""
    dtype: str

    @property
    def source(self) -> str:
        operands = (f"({x})" if x[0] == "-" else x for x in self.operands)
        return f"lw.cast({self.text.format(*operands)}, {self.dtype!r})"


class Truth(NamedTuple):
    """A derivative, which is NaN where a path meets a kink or a value that is not finite."""

    value: Any
    size: Any
    """The sum of the sizes of all its paths."""
    spread: Any
    """The greatest size, or reciprocal of a size, of any value, slope or partial product."""
    is_double: bool

    def __str__(self) -> str:
        return f"true {mp.nstr(self.value, 9)}, size {mp.nstr(self.size, 3)}"

    def is_moderate(self, weight: float) -> bool:
        return mp.isfinite(self.value * weight) and self.spread * _spread(weight) < _MODERATE

    def is_finite(self, dtype: torch.dtype, weight: float, *, unknown: bool) -> bool:
        """Whether all paths together fit a dtype. `unknown` is the answer where it is NaN."""
        size = self.size * abs(weight)
        return unknown if mp.isnan(size) else size < torch.finfo(dtype).max / 2

    def matches(self, found: torch.Tensor, weight: float) -> bool:
        limits, value = torch.finfo(found.dtype), self.value * weight
        if not mp.isfinite(value):
            return False
        allowed = _TOLERANCE[self.is_double] * self.size * abs(weight)
        allowed += limits.eps * abs(value) + limits.tiny
        return abs(value) + allowed > limits.max or abs(found.item() - value) <= allowed


def true_gradients(
    steps: Sequence[Step], values: Mapping[str, float], is_double: bool
) -> dict[str, Truth]:
    """The derivative of the last step by each value, for one element."""
    found = {name: Truth(mp.zero, mp.zero, mp.one, is_double) for name in values}
    found[steps[-1].name] = Truth(mp.one, mp.one, mp.one, is_double)
    for step in reversed(steps):
        outer = found[step.name]
        place = [values[x] if x in values else float(x) for x in step.operands]
        for i, name in enumerate(step.operands):
            if name in values and outer.size != 0:
                slope, size = _slope(step.text, place, i, values[step.name])
                spread = max(map(_spread, (*place, values[step.name], size, size * outer.size)))
                known = found[name]
                found[name] = known._replace(
                    value=known.value + slope * outer.value,
                    size=known.size + size * outer.size,
                    spread=max(known.spread, outer.spread, spread),
                )
    return found


def _spread(x: Any) -> Any:
    return max(abs(x), 1 / abs(mp.mpf(x))) if x else mp.one


@cache
def _function(text: str) -> Callable[..., Any]:
    return eval(
        f"lambda *x: {text.format('x[0]', 'x[1]', 'x[2]')}", {"lw": SimpleNamespace(**FORMULAS)}
    )


def _slope(text: str, place: Sequence[float], i: int, result: float) -> tuple[Any, Any]:
    """A partial derivative by differences from both sides, and the size that its error follows."""
    unknown = mp.nan, mp.nan
    if not all(map(math.isfinite, (*place, result))) or ("lw." in text and 0 in place):
        return unknown
    # mpmath takes a step for each unit by which a polygamma function's argument is negative.
    if "igamma" in text and place[0] < -1000:
        return unknown
    function, step = _function(text), mp.ldexp(min(1, abs(place[i]) or 1), -120)
    with mp.workprec(400 + max(math.frexp(x)[1] for x in (*place, 1))):
        try:
            below, at, above = (
                function(*(mp.mpf(x) + side * step * (j == i) for j, x in enumerate(place)))
                for side in (-1, 0, 1)
            )
        except (ArithmeticError, ValueError):
            return unknown
        left, right = (at - below) / step, (above - at) / step
        is_lost = abs(right * step) <= mp.ldexp(abs(at), 70 - mp.prec)
    is_unchosen = left == right == 0 and any(word in text for word in (" if ", "max", "min"))
    if mp.im(left) or abs(left - right) > 1e-20 * abs(right) or (is_lost and not is_unchosen):
        return unknown
    # These slopes are differences, whose terms can cancel.
    floor = mp.sigmoid(place[0]) if "silu" in text else 1 if "lerp" in text and i < 2 else 0
    return right, max(abs(right), floor)
