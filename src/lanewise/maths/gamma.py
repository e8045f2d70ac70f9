"""The logarithm of the gamma function, and its first two derivatives.

For x > 0 each has two pieces: a polynomial with the function's zeros and its pole at 0 taken
out, and a fitted form of Stirling's series in 1/x. Negative arguments are reflected, on the rare
path. There lgamma and digamma are differences that vanish between every pair of poles, so both
terms are carried in two float64 parts.
"""

from lanewise.frontend.intrinsics import cast, fma, isnan, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.maths.coefficients.gamma import DIGAMMA, LOG_GAMMA, TRIGAMMA
from lanewise.maths.coefficients.reflection import TANGENT
from lanewise.maths.floats import FORMATS, INF, NAN
from lanewise.maths.logarithm_core import log_of, long_log, reduce_any
from lanewise.maths.polynomial import shallow_horner
from lanewise.maths.reflection import cotangent, is_pole, sine_magnitude
from lanewise.maths.twofloat import TwoFloat, add, multiply, rounded, two_product, two_sum


def lgamma(x: Value) -> Value:
    """log|Γ(x)|: (x − 1)(x − 2) times a polynomial up to 3, and Stirling's form beyond.

    Worst error: float32 1.55 ULP at 2.7797942; float64 1.60 ULP at 2.779427416335367.
    For x < 0, in ULP of max(|result|, 1): float64 2.59 ULP at -3.4861353249088616.

    Below 1 it is lgamma(1 + x) − log(x), so one logarithm serves both pieces.
    """
    if rare(~_is_positive_normal(x)):
        return cast(_reflected_lgamma(cast(x, FLOAT64)), x.dtype)
    log = log_of(x)
    if x < LOG_GAMMA[x.dtype].split:
        near = _near_lgamma(x)
        return (near - log.low) - log.high if x < 1.0 else near
    return fma(x - 0.5, log.high - 1.0, fma(x - 0.5, log.low, _stirling_remainder(x)))


def digamma(x: Value) -> Value:
    """ψ(x): a polynomial about the zero, less 1/x, up to 2.25; log(x) less a series beyond.

    Worst error: float32 1.49 ULP at 0.13309032; float64 1.77 ULP at 0.49969161796037703.
    For x < 0, in ULP of max(|result|, 1): float64 2.54 ULP at -0.3290114644713017.

    Beside the zero, the leading parts of 1/x and of ψ(1 + x) cancel exactly.
    """
    if rare(~_is_positive_normal(x)):
        return cast(_reflected_digamma(cast(x, FLOAT64)), x.dtype)
    table = DIGAMMA[x.dtype]
    inverse = 1.0 / x
    if x < table.split:
        low = fma(fma(x, inverse, -1.0), inverse, table.at_root[1])
        return (table.at_root[0] - inverse) + _digamma_from_root(x, low)
    log = log_of(x)
    return log.high + fma(-inverse, 0.5 + _digamma_series(inverse), log.low)


def trigamma(x: Value) -> Value:
    """ψ′(x): 1/x² plus a polynomial up to 2, and a series in 1/x beyond.

    Worst error: float32 1.65 ULP at -0.2771208; float64 1.63 ULP at 2.4992678824769166.

    For x < 0 it is π² + (π·cot(πx))² − ψ′(1 − x), in which little cancels.
    """
    if rare(x < TRIGAMMA[x.dtype].least):
        return _reflected_trigamma(x)
    inverse = 1.0 / x
    if x < TRIGAMMA[x.dtype].split:
        inverse_low = fma(-x, inverse, 1.0) * inverse
        return 0.5 + fma(inverse, inverse, fma(inverse_low, inverse + inverse, _near_trigamma(x)))
    return fma(inverse * inverse, _trigamma_series(inverse, 0.5), inverse)


def _is_positive_normal(x: Value) -> Value:
    return (x >= FORMATS[x.dtype].smallest_normal) & (x < INF)


def _near_lgamma(x: Value) -> Value:
    """lgamma(x) from 1 up to the split, and lgamma(1 + x) below 1."""
    from_one = x if x < 1.0 else x - 1.0
    from_two = from_one - 1.0
    zeros = two_product(from_one, from_two)
    excess = shallow_horner(from_two, LOG_GAMMA[x.dtype].near)
    return fma(zeros.high, 0.5, fma(zeros.high, excess, 0.5 * zeros.low))


def _stirling_remainder(x: Value) -> Value:
    """lgamma(x) − (x − 1/2)(log(x) − 1), beyond the split."""
    table = LOG_GAMMA[x.dtype]
    inverse = 1.0 / x
    return fma(inverse, shallow_horner(inverse * inverse, table.far), table.offset)


def _reflected_lgamma(x: Value) -> Value:
    """lgamma for a float64 x that is not a positive normal number.

    With y = −x it is −log(|sin(πy)|/π) − lgamma(1 + y). That also serves a positive subnormal x,
    for which it comes to −log(x).
    """
    y = abs(x)
    log = long_log(*reduce_any(y))
    if y < 1.0:
        shifted = TwoFloat(_near_lgamma(y), cast(0.0, FLOAT64))
    elif y < LOG_GAMMA[FLOAT64].split:
        shifted = TwoFloat(log.high, log.low + _near_lgamma(y))
    else:
        lead = multiply(TwoFloat(log.high - 1.0, log.low), two_sum(0.5, y))
        shifted = TwoFloat(lead.high, lead.low + (_stirling_remainder(y) + 1.0))
    if is_pole(x):
        return cast(INF, FLOAT64)
    return x if isnan(x) else -rounded(add(shifted, long_log(*reduce_any(sine_magnitude(x)))))


def _digamma_from_root(x: Value, addend: Value | float) -> Value:
    """ψ(1 + x) − ψ(1 + root) + addend, up to the split."""
    table = DIGAMMA[x.dtype]
    distance = x - table.root
    return fma(distance, shallow_horner(distance, table.near), addend)


def _digamma_series(inverse: Value) -> Value:
    """x·(log(x) − ψ(x)) − 1/2 beyond the split, given 1/x."""
    return inverse * shallow_horner(inverse * inverse, DIGAMMA[inverse.dtype].far)


def _reflected_digamma(x: Value) -> Value:
    """ψ for a float64 x that is not a positive normal number: ψ(1 − x) − π·cot(πx)."""
    table = DIGAMMA[FLOAT64]
    y = abs(x)
    if y < table.split:
        high, low = cast(table.at_root[0], FLOAT64), _digamma_from_root(y, table.at_root[1])
    else:
        high, low = log_of(y)
        low = fma(1.0 / y, 0.5 - _digamma_series(1.0 / y), low)
    if y < FORMATS[FLOAT64].smallest_normal:
        return -1.0 / x
    if is_pole(x):
        return where(x == INF, x, NAN)
    cot = cotangent(x)
    return (high - cot.high) + (low - cot.low)


def _near_trigamma(x: Value) -> Value:
    """ψ′(1 + x) − 1/2, up to the split."""
    table = TRIGAMMA[x.dtype]
    return shallow_horner(x - table.centre, table.near)


def _trigamma_series(inverse: Value, addend: float) -> Value:
    """x²·ψ′(x) − x − 1/2 + addend beyond the split, given 1/x."""
    return fma(inverse, shallow_horner(inverse * inverse, TRIGAMMA[inverse.dtype].far), addend)


def _reflected_trigamma(x: Value) -> Value:
    """ψ′ for an x that is negative, or so small that the result overflows."""
    y = abs(x)
    if y < TRIGAMMA[x.dtype].split:
        shifted = 0.5 + _near_trigamma(y)
    else:
        inverse = 1.0 / y
        shifted = fma(inverse * inverse, _trigamma_series(inverse, -0.5), inverse)
    cot = cotangent(x)
    pi_squared, pi_squared_low = TANGENT[x.dtype].pi_squared
    low = fma(cot.high + cot.high, cot.low, pi_squared_low - shifted)
    if abs(cot.high) * TRIGAMMA[x.dtype].least > 1.0:
        return cast(INF, x.dtype)
    return fma(cot.high, cot.high, pi_squared + low)
