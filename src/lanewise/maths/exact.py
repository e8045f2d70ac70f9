"""Exact operations on bools and complex numbers, and others of a single step."""

from __future__ import annotations

from lanewise.frontend.intrinsics import cast, make_complex, where
from lanewise.frontend.value import Value


def either(a: Value, b: Value) -> Value:
    return a | b


def both(a: Value, b: Value) -> Value:
    return a & b


def larger(a: Value, b: Value) -> Value:
    return max(a, b)


def smaller(a: Value, b: Value) -> Value:
    return min(a, b)


def sign(x: Value) -> Value:
    if x.dtype.kind in "bu":
        return cast(x != 0, x.dtype)
    return where(x < 0, -1, cast(x > 0, x.dtype))


def reciprocal(x: Value) -> Value:
    return 1 / x


def complex_add(a: Value, b: Value) -> Value:
    return make_complex(a.real + b.real, a.imag + b.imag)


def complex_sub(a: Value, b: Value) -> Value:
    return make_complex(a.real - b.real, a.imag - b.imag)


def complex_neg(z: Value) -> Value:
    return make_complex(-z.real, -z.imag)


def conj(z: Value) -> Value:
    return make_complex(z.real, -z.imag)


def same(x: Value, *unused: Value) -> Value:
    return x
