"""Exact values, from MPFR and Arb where they are installed and from mpmath where they are not."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tools.accuracy import special_functions
from tools.accuracy.formats import Array, widened
from tools.accuracy.formulas import Formula, formula
from tools.accuracy.subjects import FOR_LIKELIHOODS, Subject
from tools.accuracy.ulp import EXPONENT_LIMIT, Exact

# One real number as `Exact` holds it.
Split = tuple[float, float, int]

# Enough for a float64 result that cancels to its argument's last bit, beside a zero.
REAL_PRECISION = 128
# A series may cancel, and a part of a complex result may be thousands of binades below the other.
# So Arb's precision rises until each part has these many good bits, or is far below any float.
ARB_PRECISIONS = (128, 512, 2400, 8000, 16000)
GOOD_BITS = 70
NEGLIGIBLE_EXPONENT = -1200
# Neither Arb nor mpmath has a signed zero. On a branch cut ±2^this stands in for one.
ZERO_EXPONENT = -3000
WITH_CUTS = {"sqrt", "rsqrt", "log", "log1p", "pow", "asin", "acos", "atan"}
WITH_CUTS |= {"asinh", "acosh", "atanh", "log2", "log10"}


def _split_integer(significand: int, exponent: int) -> Split:
    if not significand:
        return 0.0, 0.0, -EXPONENT_LIMIT
    length = significand.bit_length()
    leading = (significand << 106) >> length
    high = float(leading)
    exponent = max(-EXPONENT_LIMIT, min(exponent + length, EXPONENT_LIMIT))
    return high * 2.0**-106, float(leading - int(high)) * 2.0**-106, exponent


def _split_float(number: float) -> Split:
    high, exponent = math.frexp(number)
    return high, 0.0, exponent if number else -EXPONENT_LIMIT


class Mpfr:
    """Real functions by gmpy2, which knows IEEE 754's special values."""

    def __init__(self) -> None:
        self.gmpy2 = importlib.import_module("gmpy2")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.gmpy2, name)

    def lgamma(self, x: Any) -> Any:
        return self.gmpy2.lgamma(x)[0]

    def real(self, function: Formula, arguments: Sequence[float]) -> Split:
        with self.gmpy2.context(precision=REAL_PRECISION):
            value = function(self, *map(self.gmpy2.mpfr, arguments))
        if not value or not self.gmpy2.is_finite(value):
            return _split_float(float(value))
        return _split_integer(*map(int, value.as_mantissa_exp()))


class Arb:
    """Ball arithmetic by python-flint, whose functions are methods of their argument."""

    def __init__(self) -> None:
        self.flint = importlib.import_module("flint")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("bessel"):
            return lambda order, x: getattr(x, f"bessel_{name[-1]}")(order)
        return lambda x: getattr(self.flint.arb(x) if isinstance(x, int) else x, name)()

    @property
    def pi(self) -> Any:
        return self.flint.arb.pi()

    def zeta(self, s: int, x: Any) -> Any:
        return self.flint.arb(s).zeta(x)

    hurwitz = zeta

    def mpf(self, x: float) -> Any:
        return self.flint.arb(x)

    def hyperu(self, a: float, b: float, x: Any) -> Any:
        return x.hypgeom_u(a, b)

    def airyai(self, x: Any) -> Any:
        return x.airy_ai()

    def real(self, function: Formula, arguments: Sequence[float]) -> Split:
        for precision in ARB_PRECISIONS:
            with self.flint.ctx.workprec(precision):
                value = self.flint.arb(function(self, *map(self.flint.arb, arguments)))
            if self._is_settled(value):
                return self._split(value)
        return _split_float(math.nan)

    def complex(self, function: Formula, arguments: Sequence[complex], cut: bool) -> list[Split]:
        arb, acb = self.flint.arb, self.flint.acb
        balls = [acb(*_sided(z, arb) if cut else (z.real, z.imag)) for z in arguments]
        for precision in ARB_PRECISIONS:
            with self.flint.ctx.workprec(precision):
                value = acb(function(self, *balls))
            if self._is_settled(value.real) and self._is_settled(value.imag):
                return [self._split(value.real), self._split(value.imag)]
        return [_split_float(math.nan)] * 2

    def _is_settled(self, ball: Any) -> bool:
        if ball.rel_accuracy_bits() >= GOOD_BITS:
            return True
        return bool(ball.rad() < self.flint.arb(2) ** NEGLIGIBLE_EXPONENT)

    def _split(self, ball: Any) -> Split:
        if not ball.is_finite():
            return _split_float(math.nan)
        return _split_integer(*map(int, ball.mid().man_exp()))


class Mpmath:
    """Both kinds of function by mpmath: slower, and without error bounds."""

    def __init__(self) -> None:
        self.mp = importlib.import_module("mpmath").mp.clone()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.mp, name)

    def lgamma(self, x: Any) -> Any:
        return self.mp.loggamma(x).real

    def erfc(self, x: Any) -> Any:
        return self.mp.erfc(max(-100, min(x, 100)))  # Saturated in any dtype; mpmath may overflow.

    def zeta(self, s: int, x: Any) -> Any:
        return abs(self.mp.psi(s - 1, x)) / math.factorial(s - 1)  # mp.zeta's error is absolute.

    def hurwitz(self, s: Any, q: Any) -> Any:
        """Zeta for any real s > 1, with a small relative error, by the Euler–Maclaurin formula."""
        mp, far = self.mp, q + 60
        terms = (mp.bernoulli(k) / mp.fac(k) * mp.rf(s, k - 1) / far**k for k in range(0, 40, 2))
        tail = far ** (1 - s) * (mp.fsum(terms) + 0.5 / far)
        return mp.fsum((q + k) ** -s for k in range(60)) + tail

    def real(self, function: Formula, arguments: Sequence[float]) -> Split:
        self.mp.prec = REAL_PRECISION
        try:
            value = self.mp.convert(function(self, *map(self.mp.mpf, arguments)))
        except ZeroDivisionError:
            return _split_float(math.inf)
        return _split_float(math.nan) if value.imag else self._split(value.real)

    def complex(self, function: Formula, arguments: Sequence[complex], cut: bool) -> list[Split]:
        sides = [_sided(z, self.mp.mpf) if cut else (z.real, z.imag) for z in arguments]
        spread = max((abs(self.mp.mag(p)) for side in sides for p in side if p), default=0)
        self.mp.prec = 2 * REAL_PRECISION + 4 * spread
        value = self.mp.mpc(function(self, *(self.mp.mpc(*side) for side in sides)))
        return [self._split(value.real), self._split(value.imag)]

    def _split(self, value: Any) -> Split:
        if not self.mp.isfinite(value):
            return _split_float(float(value))
        sign, significand, exponent, _ = value._mpf_
        return _split_integer((-1) ** sign * int(significand), int(exponent))


def _sided(z: complex, number: Callable[[float], Any]) -> list[Any]:
    return [
        number(part) if part else number(math.copysign(1, part)) * number(2) ** ZERO_EXPONENT
        for part in (z.real, z.imag)
    ]


@functools.cache
def default_library(name: str, is_complex: bool) -> Any:
    """The best installed library for a function."""
    if is_complex or name in ("erfinv", "trigamma", "polygamma", *special_functions.IN_ARB):
        return Arb() if importlib.util.find_spec("flint") else Mpmath()
    return Mpfr() if importlib.util.find_spec("gmpy2") else Mpmath()


def _edge(subject: Subject, x: float) -> float | None:
    """A value at a pole or a limit, for the functions where the libraries have none or disagree."""
    at_pole = x <= 0 and (math.isinf(x) or x == math.floor(x))
    if subject.name == "erfinv" and not abs(x) < 1:
        return x * math.inf if abs(x) == 1 else math.nan
    if subject.name == "lgamma" and (at_pole or x == math.inf):
        return math.inf
    if subject.name in ("lgamma", "digamma") and math.isnan(x):
        return x
    if subject.name == "digamma" or subject.order:
        order = subject.order or 0
        if x == math.inf:
            return 0.0 if order else x
        if x == 0:
            return math.inf if order % 2 else -math.copysign(math.inf, x)
        if at_pole or math.isnan(x):
            return math.inf if order % 2 and math.isfinite(x) else math.nan
    return special_functions.edge(subject.name, x)


def _for_likelihoods(subject: Subject, numbers: Sequence[float]) -> Split:
    """These have a module of their own, which needs Arb."""
    branch = (subject.branch,) if subject.name == "lambertw" else ()
    exact = importlib.import_module("tools.accuracy.likelihood").exact
    value = exact(subject.name, *numbers, *branch)
    if isinstance(value, float):
        return _split_float(value)
    return _split_integer(*map(int, value.mid().man_exp()))


def exact_values(subject: Subject, arguments: Sequence[Array], library: Any = None) -> list[Exact]:
    """The exact results, one `Exact` for each part. Complex arguments must be finite."""
    library = library or default_library(subject.name, subject.is_complex)
    function = formula(subject.name, subject.order)

    def evaluate(numbers: Sequence[Any]) -> list[Split]:
        if subject.is_complex:
            return list(library.complex(function, numbers, subject.name in WITH_CUTS))
        if subject.name in FOR_LIKELIHOODS:
            return [_for_likelihoods(subject, numbers)]
        edge = _edge(subject, numbers[0])
        return [library.real(function, numbers) if edge is None else _split_float(edge)]

    inputs = zip(*(widened(argument).tolist() for argument in arguments), strict=True)
    table = np.array([evaluate(numbers) for numbers in inputs]).transpose(1, 2, 0)
    return [Exact(high, low, exponent.astype(np.int32)) for high, low, exponent in table]
