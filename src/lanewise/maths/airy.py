"""Airy's function Ai, and its derivative."""

from lanewise.frontend.intrinsics import cast, fma, minimum, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.asymptotic import evaluate, times_exp, wave
from lanewise.maths.coefficients.airy import AIRY
from lanewise.maths.floats import INF, NAN
from lanewise.maths.power import rsqrt
from lanewise.maths.twofloat import TwoFloat, constant, multiply, multiply_float

# Up to this |x|, two floats hold the phase ⅔|x|^(3/2) to the dtype's precision. At float64's limit,
# neighbouring arguments are already 1/16 of a radian apart.
PHASE_LIMIT = {FLOAT32: 2.0**11, FLOAT64: 2.0**32}


def airy_ai(x: Value) -> Value:
    """Ai(x): a polynomial on each side of 0, then an exponential or a wave in ⅔|x|^(3/2).

    Worst error: float32 3.53 ULP at 13.598569; float64 2.80 ULP at 11.252006371681276.
    """
    return _airy(0, x)


def airy_ai_slope(x: Value) -> Value:
    """Ai′(x), by the same method."""
    return _airy(1, x)


def _airy(order: int, x: Value) -> Value:
    table = AIRY[order][x.dtype]
    if abs(x) < table.split:
        return evaluate(table.left, x) if x < 0 else evaluate(table.right, x)
    if rare(x < -PHASE_LIMIT[x.dtype]):
        if x < -PHASE_LIMIT[FLOAT64]:
            return where(x == -INF, cast(0.0, x.dtype), NAN)
        if x.dtype is FLOAT32:
            return cast(_oscillating(order, cast(-x, FLOAT64)), FLOAT32)
    size = minimum(abs(x), PHASE_LIMIT[x.dtype])
    return _oscillating(order, size) if x < 0 else _decaying(order, size)


def _oscillating(order: int, size: Value) -> Value:
    table = AIRY[order][size.dtype]
    power, u, zeta = _powers(order, size)
    shift = fma(u, evaluate(table.phase, u), zeta.low)
    return power * evaluate(table.amplitude, u) * wave(zeta.high, shift, order)


def _decaying(order: int, size: Value) -> Value:
    power, u, zeta = _powers(order, size)
    value = times_exp(power * evaluate(AIRY[order][size.dtype].decay, u), -zeta.high, -zeta.low)
    return -value if order else value


def _powers(order: int, size: Value) -> tuple[Value, Value, TwoFloat]:
    """size^(order/2 − 1/4), size^(−3/2) and ⅔·size^(3/2)."""
    inverse = rsqrt(size)
    high = size * inverse
    root = TwoFloat(high, fma(-high, high, size) * (0.5 * inverse))
    zeta = multiply(
        root, multiply_float(constant(AIRY[0][size.dtype].two_thirds, size.dtype), size)
    )
    return sqrt(high if order else inverse), inverse * inverse * inverse, zeta
