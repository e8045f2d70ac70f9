"""The exact values of the functions for likelihoods, from Arb.

Each definition takes floats, and gives an Arb number, or a float at a pole or a limit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from math import inf, nan
from typing import Any

from flint import acb, arb, ctx

import lanewise as lw
from tools.accuracy import incomplete

# Arguments may be 2,000 binades apart, and their logarithms of gamma then cancel.
PRECISIONS = (128, 512, 2600, 8000)
GOOD_BITS = 70
# Beyond this, a function that grows or falls like exp(x) is outside the range of every dtype.
SATURATED = 2000.0


def _is_pole(z: Any) -> bool:
    return bool(z <= 0 and z.is_integer())


def _log_gamma(z: Any) -> tuple[Any, int]:
    """log|Γ(z)| and the sign of Γ(z)."""
    if z > 0:
        return z.lgamma(), 1
    sine = z.sin_pi()
    return (arb.pi() / abs(sine)).log() - (1 - z).lgamma(), 1 if sine > 0 else -1


def _log_beta(a: Any, b: Any) -> tuple[Any, int]:
    with ctx.workprec(PRECISIONS[-2]):
        a, b, total = min(a, b), max(a, b), a + b
        mirror = 1 - total
    if _is_pole(a) and _is_pole(total) and b > 0:
        return _log_beta(mirror, b)[0], -1 if float(b) % 2 else 1
    if _is_pole(a) or _is_pole(b):
        return inf, 1
    if _is_pole(total):
        return -inf, 1
    logs, signs = zip(*map(_log_gamma, (a, b, total)), strict=True)
    return logs[0] + logs[1] - logs[2], math.prod(signs)


def _exp(log: Any, sign: int) -> Any:
    if abs(log) > SATURATED:
        return sign * inf if log > 0 else 0.0
    return sign * log.exp()


def _gamma(x: float) -> Any:
    if x == 0 or x == inf:
        return math.copysign(inf, x)
    return nan if x == -inf or _is_pole(arb(x)) else _exp(*_log_gamma(arb(x)))


def _binom(n: float, k: float) -> Any:
    if n < 0 and n.is_integer():
        return nan
    with ctx.workprec(PRECISIONS[-2]):
        count, first, second = arb(n) + 1, arb(k) + 1, arb(n) - k + 1
    log, sign = _log_beta(first, second)
    if log == -inf:
        return inf
    return 0.0 if log == inf else _exp(-log - abs(count).log(), sign if count > 0 else -sign)


def _divergence(x: float, y: float, linear: int) -> Any:
    if x == 0 and y >= 0:
        return linear * y
    return x * (arb(x) / y).log() + linear * (arb(y) - x) if min(x, y) > 0 else inf


def _on(low: float, high: float, ends: tuple[float, float], function: Callable[[Any], Any]) -> Any:
    """A function of one argument, with its values at the ends of its domain."""

    def definition(x: float) -> Any:
        if low < x < high:
            return function(arb(x))
        return ends[0] if x == low else ends[1] if x == high else nan

    return definition


def _exprel(x: Any) -> Any:
    return inf if x > SATURATED else 1.0 if x == 0 else x.max(-SATURATED).expm1() / x


def _log_expit(x: Any) -> Any:
    return x.min(0) - (-abs(x)).max(-SATURATED).exp().log1p()


def _lambertw(x: float, k: int) -> Any:
    if x == 0 or (x == inf and not k):
        return -inf if k else x
    if not (-1 / math.e < x < (0 if k else inf)):
        return nan
    return arb(x).lambertw(k)


def _gamma_tail(a: float, x: float, is_lower: bool) -> Any:
    if min(a, x) == 0:
        return nan if a == x else float((x > a) == is_lower)
    return (incomplete.gammainc if is_lower else incomplete.gammaincc)(a, x)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "gamma": _gamma,
    "loggamma": _on(0, inf, (inf, inf), arb.lgamma),
    "beta": lambda a, b: _exp(*_log_beta(arb(a), arb(b))),
    "betaln": lambda a, b: _log_beta(arb(a), arb(b))[0],
    "binom": _binom,
    "erfcinv": _on(0, 2, (inf, -inf), arb.erfcinv),
    "log_expit": _on(-inf, inf, (-inf, 0), _log_expit),
    "exprel": _on(-inf, inf, (0, inf), _exprel),
    "rel_entr": partial(_divergence, linear=0),
    "kl_div": partial(_divergence, linear=1),
    "exp1": _on(0, inf, (inf, 0), lambda x: x.min(SATURATED).expint(1)),
    "ellipk": _on(-inf, 1, (0, inf), lambda m: acb(m).elliptic_k().real),
    "ellipe": _on(-inf, 1, (inf, 1), lambda m: acb(m).elliptic_e().real),
    "lambertw": _lambertw,
    "gammainc": partial(_gamma_tail, is_lower=True),
    "gammaincc": partial(_gamma_tail, is_lower=False),
    "betainc": incomplete.betainc,
    "stdtr": incomplete.stdtr,
    "gammaincinv": partial(incomplete.gammaincinv, estimate=lw.gammaincinv),
    "betaincinv": partial(incomplete.betaincinv, estimate=lw.betaincinv),
}


def exact(name: str, *arguments: float) -> Any:
    """The value, to at least 70 bits unless it is far below any float."""
    if any(map(math.isnan, arguments)):
        return nan
    for precision in PRECISIONS:
        with ctx.workprec(precision):
            value = DEFINITIONS[name](*arguments)
        if not isinstance(value, arb):
            return float(value)
        if value.rel_accuracy_bits() >= GOOD_BITS or value.rad() < arb(2) ** -SATURATED:
            return value
    raise ArithmeticError(f"Arb cannot evaluate {name}{arguments}")
