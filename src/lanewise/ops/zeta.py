"""The zeta function."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, floating_function, lw
from lanewise.ops.spellings import floating


def _by_exponent(order: int, s: Value, q: Value) -> Value:
    return _SLOPE.atom(s, q, option=order) if order else lw.zeta(s, q)


def _partials(order: int, s: Value, q: Value) -> tuple[Value, Value]:
    """By q, the sum has the derivative −s·ζ(s + 1, q), to which Leibniz's rule is applied."""
    by_offset = lw.scale(_by_exponent(order, s + 1, q), -s)
    if order:
        by_offset = by_offset - order * _by_exponent(order - 1, s + 1, q)
    return _by_exponent(order + 1, s, q), by_offset


def _scipy_zeta(x: Any, q: Any = None) -> Value:
    """With one argument it is Riemann's function, continued below 0 by the functional equation."""
    if q is not None:
        return lw.zeta(floating(x), floating(q))
    s = lw.cast(x, "float64")
    half_turns = lw.round(0.5 * s)
    sine = lw.sin(math.pi * (0.5 * s - half_turns)) * (1 - 2 * (half_turns % 2))
    root = lw.exp(0.5 * (lw.lgamma(1 - s) + s * math.log(2 * math.pi)))
    reflected = lw.where((sine == 0) & lw.isinf(root), 0, sine / math.pi * root * root)
    continued = _CONTINUED.atom(lw.where(s < _REFLECTED_BELOW, 1 - s, s), option=0)
    return lw.cast(lw.where(s < _REFLECTED_BELOW, reflected, 1) * continued, floating(x).dtype)


# Nearer to 0, the rounding of 1 − s would cost more digits than the direct sum loses.
_REFLECTED_BELOW = -0.125
_SLOPE = floating_function(
    "zeta_slope",
    "A derivative of `zeta` by its exponent.",
    "zeta",
    operands="s q",
    partials=lambda _, order, s, q: _partials(order, s, q),
)
_CONTINUED: Op = floating_function(
    "continued_zeta",
    "Riemann's function or a derivative of it, for an argument that may be below 1.",
    "zeta",
    partials=lambda _, order, s: _CONTINUED.atom(s, option=order + 1),
)

RECORDS = (
    floating_function(
        "zeta",
        "Hurwitz's function, the sum of `(q + k) ** -s` over `k >= 0`, for `s > 1`. A negative `q` "
        "needs a whole `s`.",
        "zeta",
        operands="s q",
        partials=lambda _, s, q: _partials(0, s, q),
        spellings="torch.special.zeta",
        bound=Bound(4, 8),
    ),
)
INTERNAL = (_SLOPE, _CONTINUED)
ADAPTED: dict[str, Callable[..., Any]] = {
    "scipy.special.zeta": _scipy_zeta,
    "jax.scipy.special.zeta": lambda x, q: lw.zeta(x, q),
}
