"""The definitions of the activations and the further elementary functions, as in `formulas`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

# The constants of SELU in its paper, times 10^31.
_SELU_SCALE, _SELU_ALPHA = 10507009873554804934193349852946, 16732632423543772848170429916717
# Below this size, x − tanh(x) would cancel too many of the working bits, and four terms suffice.
_SERIES_LIMIT = 2.0**-12


def _vanishing(formula: Callable[..., Any]) -> Callable[..., Any]:
    """A product that tends to 0 at −∞, where its formula is ∞·0."""
    return lambda m, x: -0.0 * m.exp(x) if x == -math.inf else formula(m, x)


def _softplus(m: Any, x: Any) -> Any:
    return x + m.log1p(m.exp(-x)) if x > 0 else m.log1p(m.exp(x))


def _gelu_tanh(m: Any, x: Any) -> Any:
    return x / (1 + m.exp(-m.sqrt(8 / m.acos(-1)) * (x + 44715 * x**3 / 10**6)))


def _tanhshrink(m: Any, x: Any) -> Any:
    if abs(x) < _SERIES_LIMIT:
        return x**3 / 3 - 2 * x**5 / 15 + 17 * x**7 / 315 - 62 * x**9 / 2835
    return x - m.tanh(x)


def _sinc(m: Any, x: Any) -> Any:
    if not 0 < abs(x) < math.inf:
        return 1 + x - x
    pi, whole = m.acos(-1), round(float(x))
    return (1 - 2 * (whole % 2)) * m.sin(pi * (x - whole)) / (pi * x)


def _logaddexp2(m: Any, a: Any, b: Any) -> Any:
    larger, smaller = (a, b) if a > b else (b, a)
    return a + 1 if a == b else larger + m.log1p(2 ** (smaller - larger)) / m.log(2)


def _ramp(x: Any) -> Any:
    return x**0 - 1 if x <= -3 else x**0 if x >= 3 else (x + 3) / 6


GENERAL: dict[str, Callable[..., Any]] = {
    "gelu": _vanishing(lambda m, x: x * m.erfc(-x / m.sqrt(2)) / 2),
    "gelu_tanh": _vanishing(_gelu_tanh),
    **dict.fromkeys(("elu", "celu"), lambda m, x: x if x > 0 else m.expm1(x)),
    "selu": lambda m, x: (x if x > 0 else m.expm1(x) * _SELU_ALPHA / 10**31) * _SELU_SCALE / 10**31,
    "mish": _vanishing(lambda m, x: x * m.tanh(_softplus(m, x))),
    "logsigmoid": lambda m, x: -_softplus(m, -x),
    "tanhshrink": _tanhshrink,
    "softsign": lambda m, x: m.tanh(x) if abs(x) == math.inf else x / (1 + abs(x)),
    "hardsigmoid": lambda m, x: _ramp(x),
    "hardswish": _vanishing(lambda m, x: x * _ramp(x)),
    "cbrt": lambda m, x: -m.cbrt(-x) if x < 0 else m.cbrt(x),
    "sinc": _sinc,
    "logit": lambda m, x: m.log(x / (1 - x)),
    "logaddexp2": _logaddexp2,
}
