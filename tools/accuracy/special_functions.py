"""The definitions of the Bessel functions, the orthogonal polynomials and their like.

The formulas are in the terms of `formulas.py`. Those of `IN_ARB` need functions that MPFR lacks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from math import inf, nan
from statistics import NormalDist
from typing import Any

import numpy as np

from tools.accuracy.formats import Array

# Beyond this, a function that grows or falls like exp(x) is outside the range of every dtype.
SATURATED = 2000
LEAST_AIRY_INPUT = -(2.0**32)
# The exact values take longer beyond these, where only the tests in tests/maths go.
HIGHEST_DEGREE, MOST_DIMENSIONS, LARGEST_ZETA_EXPONENT = 1200, 200, 300


def _clamped(m: Any, x: Any) -> Any:
    return x if abs(x) < SATURATED else m.mpf(math.copysign(SATURATED, x))


def _erfcx(m: Any, x: Any) -> Any:
    if x > 50:
        return m.hyperu(0.5, 0.5, x * x) / m.sqrt(m.pi)
    return m.exp(_clamped(m, x) ** 2) * m.erfc(x)


def _log_ndtr(m: Any, x: Any) -> Any:
    if x > 0:
        return m.log1p(-m.erfc(_clamped(m, x) / m.sqrt(m.mpf(2))) / 2)
    return m.log(_erfcx(m, -x / m.sqrt(m.mpf(2))) / 2) - x * x / 2


def _ndtri(m: Any, p: Any) -> Any:
    """One step of Newton's method doubles the digits of the standard library's value."""
    if p > 0.5:
        return -_ndtri(m, 1 - p)
    x = m.mpf(NormalDist().inv_cdf(float(p)))
    return x - (m.erfc(-x / m.sqrt(m.mpf(2))) / 2 - p) * m.sqrt(2 * m.pi) * m.exp(x * x / 2)


def _multigammaln(m: Any, x: Any, p: Any) -> Any:
    return p * (p - 1) / 4 * m.log(m.acos(-1)) + sum(m.lgamma(x - j / 2) for j in range(int(p)))


def _first_kind(m: Any, x: Any, *, order: int, scaled: bool) -> Any:
    size = abs(x if scaled else _clamped(m, x))
    return m.besseli(order, size) * m.exp(-size * scaled) * (-1 if order and x < 0 else 1)


def _polynomial(m: Any, x: Any, n: Any, *, first: Any, step: Any, shifted: bool = False) -> Any:
    x = 2 * x - 1 if shifted else x
    before, now = 1 + 0 * x, first(x)
    for k in range(1, int(float(n))):
        before, now = now, step(k, x, now, before)
    return 0 * x if n <= -1 else before if n < 1 else now


_FIRST_CHEBYSHEV: dict[str, Callable[[Any], Any]] = {
    "t": lambda x: x,
    "u": lambda x: 2 * x,
    "v": lambda x: 2 * x - 1,
    "w": lambda x: 2 * x + 1,
}
POLYNOMIALS: dict[str, Callable[..., Any]] = {
    **{
        f"{prefix}chebyshev_polynomial_{kind}": partial(
            _polynomial, first=first, step=lambda k, x, p, q: 2 * x * p - q, shifted=bool(prefix)
        )
        for prefix in ("", "shifted_")
        for kind, first in _FIRST_CHEBYSHEV.items()
    },
    "hermite_polynomial_h": partial(
        _polynomial, first=lambda x: 2 * x, step=lambda k, x, p, q: 2 * (x * p - k * q)
    ),
    "hermite_polynomial_he": partial(
        _polynomial, first=lambda x: x, step=lambda k, x, p, q: x * p - k * q
    ),
    "laguerre_polynomial_l": partial(
        _polynomial,
        first=lambda x: 1 - x,
        step=lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
    ),
    "legendre_polynomial_p": partial(
        _polynomial,
        first=lambda x: x,
        step=lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1),
    ),
}

IN_ARB: dict[str, Callable[..., Any]] = {
    "erfcx": _erfcx,
    "log_ndtr": _log_ndtr,
    "ndtri": _ndtri,
    "zeta": lambda m, s, q: m.hurwitz(s, q),
    "airy_ai": lambda m, x: m.airyai(_clamped(m, x) if x > 0 else x),
    "bessel_j0": lambda m, x: m.besselj(0, abs(x)),
    "bessel_j1": lambda m, x: m.besselj(1, abs(x)) * (-1 if x < 0 else 1),
    "bessel_y0": lambda m, x: m.bessely(0, x),
    "bessel_y1": lambda m, x: m.bessely(1, x),
    "modified_bessel_k0": lambda m, x: m.besselk(0, _clamped(m, x)),
    "modified_bessel_k1": lambda m, x: m.besselk(1, _clamped(m, x)),
    "scaled_modified_bessel_k0": lambda m, x: m.besselk(0, x) * m.exp(x),
    "scaled_modified_bessel_k1": lambda m, x: m.besselk(1, x) * m.exp(x),
    **{
        name: partial(_first_kind, order=order, scaled=name.endswith("e"))
        for order in (0, 1)
        for name in (f"i{order}", f"i{order}e", f"modified_bessel_i{order}")
    },
}
FORMULAS: dict[str, Callable[..., Any]] = {
    **IN_ARB,
    **POLYNOMIALS,
    "entr": lambda m, x: -x * m.log(x),
    "xlog1py": lambda m, x, y: 0 if x == 0 and y == y else x * m.log1p(y),
    "multigammaln": _multigammaln,
    "spherical_bessel_j0": lambda m, x: m.sin(x) / x,
}

# The values at −inf, 0 and inf. None is an ordinary point.
_LIMITS: dict[str, tuple[float, float | None, float]] = {
    "erfcx": (inf, 1, 0),
    "log_ndtr": (-inf, None, 0),
    "ndtri": (nan, -inf, nan),
    "entr": (-inf, 0, -inf),
    "airy_ai": (0, None, 0),
    **dict.fromkeys(("bessel_j0", "spherical_bessel_j0", "i0e"), (0, 1, 0)),
    **dict.fromkeys(("bessel_j1", "i1e"), (0, 0, 0)),
    **dict.fromkeys(("bessel_y0", "bessel_y1"), (nan, -inf, 0)),
    **dict.fromkeys(("i0", "modified_bessel_i0"), (inf, 1, inf)),
    **dict.fromkeys(("i1", "modified_bessel_i1"), (-inf, 0, inf)),
    **{name: (nan, inf, 0) for name in IN_ARB if "bessel_k" in name},
}


def edge(name: str, x: float) -> float | None:
    """The value of a function of one argument at a limit, at a pole or outside its domain."""
    if name not in _LIMITS:
        return None
    below, at_zero, above = _LIMITS[name]
    if x == -inf or (x < 0 and (math.isnan(below) or name == "entr")):
        return below
    if math.isnan(x) or (name == "airy_ai" and x < LEAST_AIRY_INPUT):
        return nan
    if name == "ndtri" and x >= 1:
        return inf if x == 1 else nan
    return above if x == inf else at_zero if x == 0 else None


def covers(name: str, *arguments: Array) -> Array:
    """Which inputs are measured, for a function of two arguments."""
    first, last = arguments[0], arguments[-1]
    if name == "zeta":
        return (first > 1) & (first <= LARGEST_ZETA_EXPONENT) & (last > 0)
    if name == "multigammaln":
        return np.isin(last, range(1, MOST_DIMENSIONS + 1)) & (first > (last - 1) / 2)
    return last <= HIGHEST_DEGREE if name in POLYNOMIALS else np.ones(len(first), bool)
