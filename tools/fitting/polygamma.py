"""The constants of the Euler–Maclaurin sum and of the reflection formula, for each order."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import DOUBLE, round_to_bits

HIGHEST_ORDER = 32  # Leaves room to differentiate the highest public order, 20, a dozen times.
BERNOULLI_TERMS = 10


class Order(NamedTuple):
    """The float64 constants of polygamma(n, x).

    n! = factor·rootⁿ⁺¹ with a factor just above 1, so that (root/x)ⁿ⁺¹ overflows only when
    n!/xⁿ⁺¹ does, and underflows no sooner. With c = π·cot(πx), the n-th derivative of c is
    −factor·cotangent(c²) for odd n and factor·c·cotangent(c²) for even n.
    """

    root: float
    factor: tuple[float, ...]  # In two parts.
    cotangent: tuple[float, ...]
    constant_low: float  # The low part of that polynomial's constant term.


def cotangent_derivative(n: int) -> list[int]:
    """The polynomial in cot(x) that is (−1)ⁿ times its n-th derivative, lowest power first."""
    powers = [0, 1]
    for _ in range(n):
        slope = [k * coefficient for k, coefficient in enumerate(powers)][1:]
        powers = [a + b for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]
    return powers


def order(n: int) -> Order:
    root = round_to_bits(mp.root(mp.factorial(n), n + 1) * 0.998, 12)
    factor = mp.factorial(n) / mp.mpf(root) ** (n + 1)
    exact = [c * mp.pi ** (n + 1 - k) / factor for k, c in enumerate(cotangent_derivative(n)) if c]
    cotangent = tuple(map(DOUBLE.round, exact))
    return Order(root, DOUBLE.split(factor), cotangent, DOUBLE.split(exact[0])[1])


def tables() -> dict[str, object]:
    evens = range(2, 2 * BERNOULLI_TERMS + 1, 2)
    return {
        "BERNOULLI_RATIOS": tuple(DOUBLE.round(mp.bernoulli(k) / mp.factorial(k)) for k in evens),
        "ORDERS": {n: order(n) for n in range(2, HIGHEST_ORDER + 1)},
    }
