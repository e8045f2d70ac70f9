"""The heights of the waves of oscillating functions, against which errors near zeros are measured.

Each function gives the natural logarithm of its envelope's leading term, and −inf where it does not
oscillate. It takes NumPy or PyTorch as `m`, and then that library's float64 arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np


def _bessel(m: Any, x: Any, *, start: float) -> Any:
    return m.where(abs(x) > start, -m.log(math.pi / 2 * abs(x).clip(2, 1e308)) / 2, -inf)


def _airy(m: Any, x: Any) -> Any:
    return m.where(x < -1, -m.log(math.pi**2 * abs(x)) / 4, -inf)


def _chebyshev(m: Any, x: Any, n: Any, *, kind: str, shifted: bool) -> Any:
    # These are (1 + y)/2 and (1 − y)/2, where y is the argument of the unshifted polynomial.
    left, right = (x, 1 - x) if shifted else ((1 + x) / 2, (1 - x) / 2)
    weight = {"t": 1 + 0 * x, "u": 4 * left * right, "v": left, "w": right}[kind]
    return m.where(left * right >= 0, m.minimum(-m.log(weight) / 2, m.log(n + 1)), -inf)


def _legendre(m: Any, x: Any, n: Any) -> Any:
    inside = -m.log(math.pi / 2 * (n + 0.5) * m.sqrt(1 - x * x)) / 2
    return m.where(abs(x) <= 1, m.minimum(inside, 0), -inf)


def _laguerre(m: Any, x: Any, n: Any) -> Any:
    inside = x / 2 + m.minimum(-m.log(math.pi**2 * (n + 0.5) * x) / 4, 0)
    return m.where((x > 0) & (x < 4 * n), inside, -inf)


def _hermite(m: Any, x: Any, n: Any, *, scale: float) -> Any:
    """√(n!)·(2/πn)^¼ is about √2·(n/e)^(n/2)."""
    inside = (math.log(2) + n * (m.log(scale * n) - 1)) / 2 + scale * x * x / 4
    return m.where(scale * x * x < 4 * n, inside, -inf)


ENVELOPES: dict[str, Callable[..., Any]] = {
    "bessel_j0": partial(_bessel, start=1.5),
    "bessel_j1": partial(_bessel, start=2),
    "bessel_y0": partial(_bessel, start=0.5),
    "bessel_y1": partial(_bessel, start=1.5),
    "airy_ai": _airy,
    **{
        f"{prefix}chebyshev_polynomial_{kind}": partial(_chebyshev, kind=kind, shifted=bool(prefix))
        for prefix in ("", "shifted_")
        for kind in "tuvw"
    },
    "hermite_polynomial_h": partial(_hermite, scale=2),
    "hermite_polynomial_he": partial(_hermite, scale=1),
    "laguerre_polynomial_l": _laguerre,
    "legendre_polynomial_p": _legendre,
}


def envelope_exponent(name: str, x: Any, *degree: Any) -> Any:
    """The exponent of the envelope in the convention of `ulp.Exact`, as a float, or −inf."""
    with np.errstate(all="ignore"):
        log = ENVELOPES[name](np, x, *(np.trunc(n).clip(0) for n in degree))
    return np.floor(np.where(np.isfinite(x), log, -inf) / math.log(2)) + 1
