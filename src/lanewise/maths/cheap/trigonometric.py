"""sin and cos from one polynomial over a half turn, and tan. The reduced angle has no low part."""

from lanewise.frontend.intrinsics import fma, from_bits, maximum, minimum, rare, to_bits, where
from lanewise.frontend.value import Value
from lanewise.maths import trigonometric as usual
from lanewise.maths.angles import CODY_WAITE_LIMIT
from lanewise.maths.coefficients.cheap import COT, PI, SIN
from lanewise.maths.coefficients.trigonometric import ANGLES
from lanewise.maths.floats import nearest_multiple
from lanewise.maths.polynomial import horner


def sin(level: int, x: Value) -> Value:
    """±sin(r), where x = n·π + r."""
    if rare(abs(x) > CODY_WAITE_LIMIT[x.dtype]):
        return usual.sin(x)
    n, bits = nearest_multiple(x, ANGLES[x.dtype].two_over_pi / 2)
    return _sine(level, _reduced(x, n, 1.0), bits)


def cos(level: int, x: Value) -> Value:
    """∓sin(r), where x = (n + 1/2)·π + r."""
    if rare(abs(x) > CODY_WAITE_LIMIT[x.dtype]):
        return usual.cos(x)
    n, bits = nearest_multiple(fma(x, ANGLES[x.dtype].two_over_pi / 2, -0.5), 1)
    return _sine(level, -_reduced(x, n + 0.5, 1.0), bits)


def tan(level: int, x: Value) -> Value:
    """r/q or −q/r, where x = n·π/2 + r and q = r·cot(r)."""
    if rare(abs(x) > CODY_WAITE_LIMIT[x.dtype]):
        return usual.tan(x)
    n, bits = nearest_multiple(x, ANGLES[x.dtype].two_over_pi)
    r = _reduced(x, n, 0.5)
    q = horner(r * r, (1.0, *COT[x.dtype][level]))
    odd = bits << (x.dtype.bits - 1)
    value = where(odd < 0, q, r) / where(odd < 0, r, q)
    return from_bits(to_bits(value) ^ odd)


def _reduced(angle: Value, count: Value, half_turns: float) -> Value:
    """angle − count·half_turns·π. It takes three parts of π to stay accurate near a zero."""
    for part in PI[angle.dtype]:
        angle = fma(count, -half_turns * part, angle)
    return angle


def _sine(level: int, r: Value, half_turns: Value) -> Value:
    """sin(r), kept within ±1, and negated where the integer `half_turns` is odd."""
    value = r * horner(r * r, (1.0, *SIN[r.dtype][level]))
    sign = half_turns << (r.dtype.bits - 1)
    return from_bits(to_bits(maximum(minimum(value, 1.0), -1.0)) ^ sign)
