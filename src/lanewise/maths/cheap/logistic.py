"""sigmoid, silu, softplus and logaddexp. All but silu share e^-|x| with their derivatives."""

from lanewise.frontend.intrinsics import fma, maximum, rare, where
from lanewise.frontend.value import Value
from lanewise.maths import logistic as usual
from lanewise.maths.cheap.core import FINE, decay, exp_factors, ratio
from lanewise.maths.coefficients.cheap import SOFTPLUS
from lanewise.maths.logarithm_core import tail_factors

HEADROOM = 24  # Doublings that make every subnormal float32 normal.


def sigmoid(level: int, x: Value) -> Value:
    """e/(1 + e) below 0 and 1/(1 + e) above, where e = e^-|x|."""
    e = decay(level, -abs(x))
    return ratio(level, where(x < 0, e, 1.0), 1.0 + e)


def silu(level: int, x: Value) -> Value:
    """x/(1 + e^-x)."""
    if rare(abs(x) > usual.MODERATE):
        return usual.silu(x)
    significand, power = exp_factors(level, -x)
    return ratio(level, x, fma(significand, power, 1.0))


def softplus(level: int, x: Value) -> Value:
    """max(x, 0) + log(1 + e^-|x|)."""
    return _add_log1p(level, maximum(x, 0.0), decay(level, -abs(x)))


def logaddexp(level: int, a: Value, b: Value) -> Value:
    """max + log(1 + e^-|a − b|). The ULP is that of the result or of max, whichever is larger."""
    gap = where(a == b, 0.0, -abs(a - b))  # Equal infinities have no difference.
    # A subnormal e^gap still counts beside a tiny max, so it must not vanish.
    smaller = decay(level, gap, HEADROOM) * 2.0**-HEADROOM
    # The two terms can cancel, which leaves no room for a shorter series.
    return _add_log1p(FINE, where(a > b, a, b), smaller)


def _add_log1p(level: int, addend: Value, f: Value) -> Value:
    """addend + log(1 + f), for 0 ≤ f ≤ 1."""
    series = SOFTPLUS[f.dtype][level]
    a, b = tail_factors(f, series, leading=len(series))
    return addend + fma(a, b, f)
