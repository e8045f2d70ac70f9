"""Each function's definition, in terms of a multiple-precision library's own functions.

A formula takes the library `m`, which answers to mpmath's names, and then that library's numbers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tools.accuracy import special_functions
from tools.accuracy.general_formulas import GENERAL

Formula = Callable[..., Any]


@functools.cache
def cotangent_derivative(order: int) -> tuple[int, ...]:
    """The coefficients, constant first, of the polynomial in cot θ that is its nth derivative."""
    if order == 0:
        return (0, 1)
    slope = [power * c for power, c in enumerate(cotangent_derivative(order - 1))][1:]
    return tuple(-(a + b) for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True))


def reflection_term(m: Any, coefficients: Sequence[float], offset: Any) -> Any:
    """A derivative of π·cot πx, where x is `offset` from the nearest integer."""
    cotangent = m.sin(m.pi * (0.5 - abs(offset))) / m.sin(m.pi * offset)
    total = 0
    for coefficient in reversed(coefficients):
        total = total * cotangent + coefficient
    return total * m.pi ** (len(coefficients) - 1)


def polygamma(m: Any, order: int, x: Any) -> Any:
    """ψₙ(x) for n ≥ 1 away from the poles: Hurwitz's zeta function, reflected below 0."""
    if x > 0:
        return (-1) ** (order + 1) * math.factorial(order) * m.zeta(order + 1, x)
    reflection = reflection_term(m, cotangent_derivative(order), x - round(float(x)))
    return (-1) ** order * polygamma(m, order, 1 - x) - reflection


def _logaddexp(m: Any, a: Any, b: Any) -> Any:
    if a == b:
        return a + m.log(2)
    larger, smaller = (a, b) if a > b else (b, a)
    return larger + m.log1p(m.exp(smaller - larger))


_COMPOSED: dict[str, Formula] = {
    **GENERAL,
    **special_functions.FORMULAS,
    "abs": lambda m, z: abs(z),
    "div": lambda m, z, w: z / w,
    "mul": lambda m, z, w: z * w,
    "pow": lambda m, x, y: x**y,
    "reciprocal": lambda m, z: 1 / z,
    "rsqrt": lambda m, x: 1 / m.sqrt(x),
    "exp2": lambda m, x: 2**x,
    "log2": lambda m, x: m.log(x) / m.log(2),
    "log10": lambda m, x: m.log(x) / m.log(10),
    "ndtr": lambda m, x: m.erfc(-x / m.sqrt(2)) / 2,
    "sigmoid": lambda m, x: 1 / (1 + m.exp(-x)),
    "silu": lambda m, x: 0 if x == -math.inf else x / (1 + m.exp(-x)),
    "softplus": lambda m, x: _logaddexp(m, x, 0),
    "logaddexp": _logaddexp,
    "xlogy": lambda m, x, y: 0 if x == 0 and y == y else x * m.log(y),
    "lerp": lambda m, start, end, weight: (1 - weight) * start + weight * end,
}


def formula(name: str, order: int | None = None) -> Formula:
    """The formula of a built-in; `order` is that of a polygamma function."""
    if order:
        return lambda m, x: polygamma(m, order, x)
    return _COMPOSED.get(name) or (lambda m, *arguments: getattr(m, name)(*arguments))
