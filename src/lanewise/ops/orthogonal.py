"""The orthogonal polynomials."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.value import Value
from lanewise.ops.record import Bound, Op, Typing, floating_function, lw
from lanewise.ops.spellings import floating

_KINDS = {"t": "first", "u": "second", "v": "third", "w": "fourth"}
_MEANINGS = {
    **{
        f"chebyshev_polynomial_{letter}": f"Chebyshev's polynomial of the {kind} kind."
        for letter, kind in _KINDS.items()
    },
    **{
        f"shifted_chebyshev_polynomial_{letter}": f"`chebyshev_polynomial_{letter}(2 * x - 1, n)`."
        for letter in _KINDS
    },
    "hermite_polynomial_h": "Hermite's polynomial, for the weight `exp(-x * x)`.",
    "hermite_polynomial_he": "Hermite's polynomial, for the weight `exp(-x * x / 2)`.",
    "laguerre_polynomial_l": "Laguerre's polynomial.",
    "legendre_polynomial_p": "Legendre's polynomial.",
}
_DEGREE = "The degree `n` is truncated. Below 0 it gives 0, and above 2²⁰ NaN."

_POLYNOMIAL: Op = floating_function(
    "polynomial",
    "An orthogonal polynomial or a derivative of it, given the family's name and the order.",
    "orthogonal",
    operands="x n",
    partials=lambda _, option, x, n: (
        _POLYNOMIAL.atom(x, n, option=(option[0], option[1] + 1)),
        None,
    ),
)


def _record(name: str, meaning: str) -> Op:
    return Op(
        name,
        "",
        f"{meaning} {_DEGREE}",
        "f",
        Typing.FLOATING,
        formula=lambda x, /, n: _POLYNOMIAL.atom(x, n, option=(name, 0)),
        spellings=f"torch.special.{name}",
        bound=Bound(1, 1),
    )


def _in_scipy(name: str, mirror: int | None, sign: int, n: Any, x: Any) -> Value:
    """SciPy takes the degree first. For most, a negative one gives `sign` times `mirror - n`'s."""
    if as_value(n).dtype.is_inexact:
        raise TypeError(
            "SciPy's polynomials are hypergeometric functions for a floating degree, which a "
            "kernel does not have; pass the degree as an integer"
        )
    function: Callable[..., Value] = getattr(lw, name)
    x, n = floating(x), as_value(n)
    if mirror is None:
        return function(x, n) if sign == 0 else lw.where(n < 0, float("nan"), function(x, n))
    return lw.where(n < 0, sign, 1) * function(x, lw.where(n < 0, mirror - floating(n), n))


RECORDS = tuple(_record(name, meaning) for name, meaning in _MEANINGS.items())
INTERNAL = (_POLYNOMIAL,)
ADAPTED: dict[str, Callable[..., Any]] = {
    "scipy.special.eval_chebyt": partial(_in_scipy, "chebyshev_polynomial_t", 0, 1),
    "scipy.special.eval_chebyu": partial(_in_scipy, "chebyshev_polynomial_u", -2, -1),
    "scipy.special.eval_sh_chebyt": partial(_in_scipy, "shifted_chebyshev_polynomial_t", 0, 1),
    "scipy.special.eval_sh_chebyu": partial(_in_scipy, "shifted_chebyshev_polynomial_u", -2, -1),
    "scipy.special.eval_hermite": partial(_in_scipy, "hermite_polynomial_h", None, 1),
    "scipy.special.eval_hermitenorm": partial(_in_scipy, "hermite_polynomial_he", None, 1),
    "scipy.special.eval_laguerre": partial(_in_scipy, "laguerre_polynomial_l", None, 0),
    "scipy.special.eval_legendre": partial(_in_scipy, "legendre_polynomial_p", -1, 1),
}
