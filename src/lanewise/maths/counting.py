"""Divisors, roots, bits and combinations of integers."""

import math

from lanewise.frontend.intrinsics import (
    cast,
    lookup,
    minimum,
    quotient,
    reinterpret,
    sqrt,
    where,
)
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, UINT32, UINT64
from lanewise.maths.integers import unsigned

# A count that does not fit int64 comes out as this or more.
TOO_MANY = 2**63
# An estimate above this belongs to such a count, and one below it to a count that fits uint64.
ESTIMATE_LIMIT = 1.5 * TOO_MANY

_FACTORIALS = tuple(min(math.factorial(n), TOO_MANY) for n in range(22))


def _size(x: Value) -> Value:
    """|x| as an unsigned integer, which holds that of the least integer too."""
    return unsigned(abs(x))


def _euclid(a: Value, b: Value) -> Value:
    while b != 0:
        a, b = b, a - quotient(a, b) * b
    return a


def gcd(a: Value, b: Value) -> Value:
    return reinterpret(_euclid(_size(a), _size(b)), a.dtype)


def lcm(a: Value, b: Value) -> Value:
    first, second = _size(a), _size(b)
    return reinterpret(quotient(first, _euclid(first, second)) * second, a.dtype)


def bit_count(x: Value) -> Value:
    """Adds neighbouring fields of 1, 2 and 4 bits, and then the bytes."""
    bits = _size(x)
    ones = 2**x.dtype.bits - 1
    bits = bits - ((bits >> 1) & (ones // 3))
    bits = (bits & (ones // 5)) + ((bits >> 2) & (ones // 5))
    bits = (bits + (bits >> 4)) & (ones // 17)
    for shift in (8, 16, 32):
        if shift < x.dtype.bits:
            bits = bits + (bits >> shift)
    return reinterpret(bits & 127, x.dtype)


def integer_root(n: Value) -> Value:
    """The float64 root is within 1 of the answer."""
    root = minimum(cast(sqrt(cast(n, FLOAT64)), UINT64), UINT32.max)
    root = root - cast(root * root > n, UINT64)
    return root + cast(n - root * root > root + root, UINT64)


def factorial(n: Value) -> Value:
    return lookup(_FACTORIALS, minimum(n, len(_FACTORIALS) - 1), UINT64)


def permutations(n: Value, k: Value) -> Value:
    """The product at least doubles in each iteration but the last, so the loop is short."""
    count, estimate, taken = cast(k <= n, UINT64), cast(k <= n, FLOAT64), cast(0, UINT64)
    while (taken < k) & (k <= n) & (estimate < ESTIMATE_LIMIT):
        count, estimate = count * (n - taken), estimate * cast(n - taken, FLOAT64)
        taken = taken + 1
    return where(estimate < ESTIMATE_LIMIT, count, TOO_MANY)


def combinations(n: Value, k: Value) -> Value:
    """C(m, i) = C(m − 1, i − 1)·m/i, which at least doubles. The division comes first."""
    k, count = where(k <= n, minimum(k, n - k), 0), cast(k <= n, UINT64)
    estimate, taken = cast(count, FLOAT64), cast(0, UINT64)
    while (taken < k) & (estimate < ESTIMATE_LIMIT):
        taken = taken + 1
        top = n - k + taken
        whole = quotient(count, taken)
        count = whole * top + quotient((count - whole * taken) * top, taken)
        estimate = estimate * cast(top, FLOAT64) / cast(taken, FLOAT64)
    return where(estimate < ESTIMATE_LIMIT, count, TOO_MANY)
