"""Polynomial evaluation. Coefficients are listed from the constant term upwards."""

from collections.abc import Sequence
from typing import Any

from lanewise.frontend.intrinsics import cast, fma
from lanewise.frontend.value import Value

Coefficients = Sequence[Value | float]


def horner(x: Value, coefficients: Coefficients) -> Value:
    """c₀ + x·(c₁ + x·(c₂ + …)): the fewest operations and the least rounding error."""
    total = cast(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def even_odd(x: Value, coefficients: Coefficients) -> Value:
    """The same polynomial as two independent chains in x², for half the latency.

    It costs one more multiplication, and one more rounding at the size of the result.
    """
    square = x * x
    return fma(horner(square, coefficients[1::2]), x, horner(square, coefficients[0::2]))


def shallow_horner(x: Value, coefficients: Coefficients, leading: int = 2) -> Value:
    """Horner's rule for the `leading` terms, which decide the error, and `even_odd` beyond."""
    if len(coefficients) < leading + 4:
        return horner(x, coefficients)
    return horner(x, (*coefficients[:leading], even_odd(x, coefficients[leading:])))


def horner_in_steps(table: Any, x: Value, total: Value) -> Value:
    """Horner's rule as NumPy rounds it, over a table that starts with the highest power."""
    for coefficient in table:
        total = total * x + coefficient
    return total
