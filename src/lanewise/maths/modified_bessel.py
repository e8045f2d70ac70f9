"""The modified Bessel functions I and K of orders 0 and 1, plain and scaled.

Near 0 the plain functions are their power series, refitted. Far out the scaled ones are 1/√x times
a polynomial. In each region, the other form takes one exponential.
"""

from lanewise.frontend.intrinsics import copysign, where
from lanewise.frontend.value import Value
from lanewise.maths.asymptotic import evaluate, times_exp
from lanewise.maths.bessel import second_kind
from lanewise.maths.coefficients.bessel import DECAYING, GROWING
from lanewise.maths.floats import INF
from lanewise.maths.polynomial import horner
from lanewise.maths.power import rsqrt


def i0(x: Value) -> Value:
    """I₀(x), which overflows only where its value does.

    Worst error: float32 3.16 ULP at 8.791868; float64 3.55 ULP at 5.789682796520183.
    """
    return _growing(0, abs(x), scaled=False)


def i0e(x: Value) -> Value:
    """exp(−|x|)·I₀(x).

    Worst error: float32 2.40 ULP at 2.9766788; float64 3.34 ULP at 5.999999999999031.
    """
    return _growing(0, abs(x), scaled=True)


def i1(x: Value) -> Value:
    """I₁(x), which overflows only where its value does.

    Worst error: float32 3.06 ULP at 24.660175; float64 3.52 ULP at 5.99999999999901.
    """
    return copysign(_growing(1, abs(x), scaled=False), x)


def i1e(x: Value) -> Value:
    """exp(−|x|)·I₁(x).

    Worst error: float32 2.71 ULP at 0.34389135; float64 2.55 ULP at 5.6870912855373135.
    """
    return copysign(_growing(1, abs(x), scaled=True), x)


def modified_bessel_k0(x: Value) -> Value:
    """K₀(x), which underflows gradually.

    Worst error: float32 3.68 ULP at 3.731759; float64 2.41 ULP at 247.01302522253434.
    """
    return _decaying(0, x, scaled=False)


def scaled_modified_bessel_k0(x: Value) -> Value:
    """exp(x)·K₀(x).

    Worst error: float32 3.21 ULP at 0.34820995; float64 2.43 ULP at 0.3643824061359964.
    """
    return _decaying(0, x, scaled=True)


def modified_bessel_k1(x: Value) -> Value:
    """K₁(x), which underflows gradually.

    Worst error: float32 3.49 ULP at 3.8283362; float64 2.71 ULP at 250.4726679904784.
    """
    return _decaying(1, x, scaled=False)


def scaled_modified_bessel_k1(x: Value) -> Value:
    """exp(x)·K₁(x).

    Worst error: float32 3.20 ULP at 0.9862312; float64 2.82 ULP at 0.9999999999999648.
    """
    return _decaying(1, x, scaled=True)


def _growing(order: int, size: Value, scaled: bool) -> Value:
    table = GROWING[order][size.dtype]
    if size < table.split:
        series = horner(size * size, table.near)
        near = size * series if order else series
        return times_exp(near, -size, bounded=True) if scaled else near
    root = rsqrt(size)
    far = root * evaluate(table.far, root * root)
    return far if scaled else times_exp(far, size)


def _decaying(order: int, x: Value, scaled: bool) -> Value:
    table = DECAYING[order][x.dtype]
    if x < table.split:
        near = second_kind(x, table.near)
        return where(near == INF, near, times_exp(near, x, bounded=True)) if scaled else near
    root = rsqrt(x)
    far = root * evaluate(table.far, root)
    return far if scaled else times_exp(far, -x)
