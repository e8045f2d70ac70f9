"""What is measured: each inexact built-in, in each dtype, as its record describes it."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.api.builtins import builtin
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.ops import distributions, factorials, integrals
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.record import Bound, Op
from tools.accuracy import special_functions
from tools.accuracy.envelopes import ENVELOPES
from tools.accuracy.formats import COMPLEXES, HALVES, REALS, Array, limits

CORRECTLY_ROUNDED = 0.5
ORDERS: dict[str, Sequence[int | None]] = {"trigamma": [1], "polygamma": range(2, 21)}
# These are promised less in float64 below 0, so each side is a subject.
GAMMA_FAMILY = ("lgamma", "digamma", "trigamma", "polygamma")
# The error of complex pow grows with the exponent, so it is measured up to this modulus.
LARGEST_COMPLEX_EXPONENT = 16
# That of complex exp2 grows with the imaginary part, once that is beyond this size.
LARGEST_EXP2_ANGLE = 2**20
# Their exact values come from `likelihood.py`.
FOR_LIKELIHOODS = {
    op.name for each in (factorials, distributions, integrals) for op in each.RECORDS
}
# With both shapes below this, x moves by over a hundred ULP for each one of the probability.
LEAST_INVERTED_SHAPE = 2.0**-8


class Unit(enum.Enum):
    """Whose ULP an error is counted in."""

    RESULT = "of the result"
    AT_LEAST_ONE = "in float64 below 0, that of the result or of 1, whichever is larger"
    LARGER_ARGUMENT = "that of the result or of max(a, b), whichever is larger in size"
    OF_ONE = "that of the result or of 1, whichever is larger"
    LARGER_END = "that of the result or of the larger end, over inputs where end − start is finite"
    ENVELOPE = "where it oscillates, that of the result or of its envelope, whichever is larger"
    MODULUS = "that of the result's modulus, over inputs where that is finite"
    MODULUS_FOR_REAL = "for the real part, that of the result's modulus"


_UNITS = {
    **dict.fromkeys(ENVELOPES, Unit.ENVELOPE),
    "logaddexp": Unit.LARGER_ARGUMENT,
    "logaddexp2": Unit.LARGER_ARGUMENT,
    "betaln": Unit.OF_ONE,
    "lerp": Unit.LARGER_END,
    "complex mul": Unit.MODULUS,
    "complex pow": Unit.MODULUS,
    "complex exp2": Unit.MODULUS,
    "complex sigmoid": Unit.MODULUS_FOR_REAL,
    "complex expm1": Unit.MODULUS_FOR_REAL,
}


class Subject(NamedTuple):
    """One function in one dtype. Calling it calls the public built-in."""

    name: str
    dtype: str
    order: int | None = None  # Of a polygamma function; trigamma's is 1.
    sign: int = 0  # ±1 to take only the inputs of that sign.
    level: int = 0  # The `max_ulp` of a cheaper version.
    branch: int = 0  # Of lambertw.

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self.level:
            return _cheaper(self._replace(level=0), self.level)(*arguments, **options)
        options |= {"k": self.branch} if self.branch else {}
        leading = (self.order,) if self.name == "polygamma" else ()
        return _function(self.name)(*leading, *arguments, **options)

    @property
    def is_complex(self) -> bool:
        return self.dtype in COMPLEXES

    @property
    def arity(self) -> int:
        op = EVERY_OP[self.name]
        if op.formula and not op.operands:
            return len(inspect.signature(op.formula).parameters)
        return len(op.operands.split())

    @property
    def point_keys(self) -> tuple[str, ...]:
        """The names under which `points` lists this function, the most specific last."""
        if self.name == "polygamma":
            return self.name, f"{self.name} {self.order}"
        return (f"complex {self.name}" if self.is_complex else self.name,)

    @property
    def names(self) -> tuple[str, ...]:
        """What selects this subject on the command line."""
        return self.name, *self.point_keys

    @property
    def label(self) -> str:
        if self.branch:
            return f"{self.name}, k = {self.branch}"
        return self.point_keys[-1] + {0: "", 1: ", x > 0", -1: ", x < 0"}[self.sign]

    @property
    def key(self) -> str:
        return f"{self.label} {self.dtype}" + (f", max_ulp={self.level}" if self.level else "")

    @property
    def unit(self) -> Unit:
        if self.sign < 0 and self.dtype == "float64":
            return Unit.AT_LEAST_ONE
        return _UNITS.get(self.label, Unit.RESULT)

    @property
    def bound(self) -> float | None:
        """The promised error in ULP, or None where it is only measured."""
        if self.level:
            return self.level
        bound: Bound | None = EVERY_OP[self.name].bound
        assert bound is not None
        if self.is_complex:
            return bound.complex
        if self.dtype == "float64":
            return None if self.name == "polygamma" and self.sign < 0 else bound.float64
        if self.dtype in HALVES and bound.float32 is not None:
            ulp_ratio = float(limits("float32").eps) / float(limits(self.dtype).eps)
            return CORRECTLY_ROUNDED + bound.float32 * ulp_ratio
        return bound.float32

    def covers(self, *arguments: Array) -> Array:
        """Which of these inputs belong to the subject."""
        first = arguments[0]
        if self.sign:
            return np.asarray(np.signbit(first) == (self.sign < 0))
        if self.name in ("betainc", "stdtr", "gammaincinv", "betaincinv"):
            *shapes, last = arguments
            inside = (np.min(shapes, 0) > 0) & (((last > 0) & (last < 1)) | (self.name == "stdtr"))
            least = LEAST_INVERTED_SHAPE if self.name == "betaincinv" else 0
            return np.asarray(inside & (np.max(shapes, 0) >= least))
        if self.name in ("gammainc", "gammaincc"):
            return np.asarray(np.min(arguments, 0) >= 0)
        if self.name == "lerp":
            return np.asarray(abs(arguments[1] - first) <= float(limits(self.dtype).max))
        if not self.is_complex:
            return special_functions.covers(self.name, *arguments)
        # Poles are left to the tests of special values.
        pole = {"atanh": 1, "atan": 1j}.get(self.name, 0)
        regular = (arguments[-1] != pole) & (arguments[-1] != -pole) & (first != 0)
        if self.name == "log1p":
            regular &= first != -1
        if self.name == "exp2":
            regular &= abs(first.imag) <= LARGEST_EXP2_ANGLE
        if self.name == "pow":
            regular &= abs(arguments[1]) <= LARGEST_COMPLEX_EXPONENT
        return np.asarray(regular)


def _function(name: str) -> Callable[..., Any]:
    if name == "gelu_tanh":
        return functools.partial(builtin("gelu"), approximate="tanh")
    return builtin(name)


@functools.cache
def _cheaper(usual: Subject, level: int) -> Kernel:
    function = _function(usual.name)
    return kernel(lambda *operands: function(*operands), max_ulp=level)


def _subjects_of(op: Op) -> Iterator[Subject]:
    assert op.bound is not None
    if op.bound.float32 is None or op.bound.float32 > CORRECTLY_ROUNDED:
        for order in ORDERS.get(op.name, [None]):
            for sign in (1, -1) if op.name in GAMMA_FAMILY else (0,):
                yield from (Subject(op.name, dtype, order, sign) for dtype in REALS)
    if op.name == "lambertw":
        yield from (Subject(op.name, dtype, branch=-1) for dtype in REALS)
    if "c" in op.bodies:
        yield from (Subject(op.name, dtype) for dtype in COMPLEXES)


def all_subjects() -> list[Subject]:
    return [subject for op in EVERY_OP.values() if op.bound for subject in _subjects_of(op)]
