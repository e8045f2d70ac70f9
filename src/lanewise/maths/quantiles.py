"""The inverses of the incomplete gamma and beta functions.

Both solve for u, the logarithm or the logit of x, in which the logarithm of either tail is
concave. So the iteration converges from any start, and a tail that underflows does no harm. The
residual is a difference of logarithms in two floats, which keeps x accurate even for tiny shapes,
where it is far more sensitive than the probability.
"""

from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, maximum, minimum, rare, signbit, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.coefficients.tails import NORMAL_SHORTFALL
from lanewise.maths.exponential_core import exp_reduced, reduce
from lanewise.maths.floats import INF, NAN
from lanewise.maths.incomplete_beta import beta_tail, point_at_offset
from lanewise.maths.incomplete_gamma import gamma_tail
from lanewise.maths.logarithm_core import log1p_of
from lanewise.maths.polynomial import horner
from lanewise.maths.stirling import long_log_of
from lanewise.maths.tails import PRECISIONS, Tail
from lanewise.maths.twofloat import TwoFloat, add, exact, fast_two_sum, negated, rounded, scaled

# Two or three steps are usual, and no input is known to need a third of these.
MOST_STEPS = 100.0
# For a larger shape the distribution is narrower than the spacing of floats.
_POINT_MASS = 2.0**120
_LEAST = 2.0**-1074
# Below the first, p is proportional to b. Both are scaled by the second, clear of the subnormals.
_TINY, _LIFT = 2.0**-800, 2.0**200
_LONGEST_STEP = 700.0
# The iteration ends once the error that is left in u is below this.
_TOLERANCES = {FLOAT32: 2.0**-27, FLOAT64: 2.0**-56}


class _Target(NamedTuple):
    lower: TwoFloat  # log p
    upper: TwoFloat  # log(1 − p)
    deviate: Value  # Roughly the standard normal quantile of p.


def _target(p: Value) -> _Target:
    lower, upper = long_log_of(exact(p)), long_log_of(fast_two_sum(1.0, -p))
    t = sqrt(-2.0 * minimum(lower.high, upper.high))
    size = t - horner(1.0 / t, NORMAL_SHORTFALL)
    return _Target(lower, upper, -size if p < 0.5 else size)


def _cube_root_ratio(shape: Value, shift: Value) -> Value:
    """∛(x/shape) by Wilson and Hilferty, for a gamma variable whose deviate is shift/√shape.

    Where that fails, x is so small that the first step from any small start is nearly exact.
    """
    return minimum(maximum(1.0 + (shift - 1 / 3) / (3.0 * shape), 0.125), 2.0**20)


def _step(tail: Tail, target: _Target, drift: Value, tolerance: float) -> tuple[TwoFloat, Value]:
    """e^(the change of u), and whether it is the last. The drift is the log density's slope in u.

    The step is exact if the slope of the tail's logarithm is exponential in u, and is of the third
    order otherwise.
    """
    wanted = target.lower if tail.is_lower else target.upper
    factor = TwoFloat(maximum(tail.factor.high, _LEAST), tail.factor.low)
    residual = rounded(add(add(wanted, negated(tail.log)), negated(long_log_of(factor))))
    slope = tail.hazard if tail.is_lower else -tail.hazard
    newton = where(residual == 0, 0.0, minimum(maximum(residual / slope, -(2.0**60)), 2.0**60))
    bend = minimum(maximum(newton * (drift - slope), -0.875), 2.0**60)
    step = newton * (rounded(log1p_of(bend)) / bend) if abs(bend) > 2.0**-60 else newton
    reduction = reduce(minimum(maximum(step, -_LONGEST_STEP), _LONGEST_STEP))
    reach = step * (abs(drift) + tail.hazard + 1.0)
    is_last = ~((abs(step) * reach * reach > tolerance) & (abs(step) > 2.0**-52))
    return scaled(exp_reduced(reduction), reduction.power), is_last


def gammaincinv(a: Value, p: Value) -> Value:
    """The x with P(a, x) = p, by a third-order iteration from Wilson and Hilferty's estimate.

    Worst error: float32 0.52 ULP at (0.5162949, 0.9006855);
    float64 3.92 ULP at (0.22219807545666248, 0.9391864965659733).
    """
    shape = cast(a, FLOAT64)
    if rare(~((a > 0) & (shape < _POINT_MASS) & (p > 0) & (p < 1.0))):
        inside = where((p > 0) & (p < 1.0) & (a > 0) & (a < INF), a, NAN)
        return where(a >= 0, where(p == 0, 0.0, where(p == 1.0, INF, inside)), NAN)
    target = _target(cast(p, FLOAT64))
    root = _cube_root_ratio(shape, target.deviate * sqrt(shape))
    x, steps = maximum(shape * (root * root * root), _LEAST), cast(0.0, FLOAT64)
    while True:
        tail = gamma_tail(shape, x, PRECISIONS[a.dtype])
        growth, is_last = _step(tail, target, shape - x, _TOLERANCES[a.dtype])
        moved = fma(x, growth.high, x * growth.low)
        steps = steps + 1.0
        if is_last or abs(moved - x) <= _LEAST or steps >= MOST_STEPS:
            return cast(moved, a.dtype)
        x = maximum(moved, _LEAST)


def betaincinv_offset(a: Value, b: Value, p: Value) -> Value:
    """The x with I(a, b, x) = p if that is below 1/2, and else x − 1 with its sign bit set."""
    dtype = a.dtype
    if rare(~((a > 0) & (b > 0) & (maximum(a, b) < INF) & (p > 0) & (p < 1.0))):
        end = where(p == 0, 0.0, where(p == 1.0, cast(-0.0, dtype), NAN))
        return where((a > 0) & (b > 0), end, NAN)
    a, b, p = cast(a, FLOAT64), cast(b, FLOAT64), cast(p, FLOAT64)
    if rare((maximum(b, p) < _TINY) & (a > _TINY * _LIFT**2)):
        b, p = b * _LIFT, p * _LIFT
    least = minimum(a, b)
    if rare(least >= _POINT_MASS):
        mean = 0.5 * least / (0.5 * a + 0.5 * b)
        return cast(mean if a < b else -mean, dtype)
    target = _target(p)
    # The odds are a ratio of two gamma variables, between which the deviate is shared.
    shift = target.deviate * sqrt(least / (1.0 + least / maximum(a, b)))
    of_a, of_b = _cube_root_ratio(a, shift), _cube_root_ratio(b, -shift)
    ratio = of_a / of_b
    offset = _nearer_end(a * minimum(ratio, 1.0) ** 3, b * minimum(1.0 / ratio, 1.0) ** 3)
    steps = cast(0.0, FLOAT64)
    while True:
        offset = where(signbit(offset), minimum(offset, -_LEAST), maximum(offset, _LEAST))
        point = point_at_offset(a, b, offset)
        tail = beta_tail(point, PRECISIONS[dtype])
        drift = point.gap if point.is_lower else -point.gap
        growth, is_last = _step(tail, target, drift, _TOLERANCES[dtype])
        moved = _moved(offset, growth)
        steps = steps + 1.0
        if is_last or abs(moved - offset) <= _LEAST or steps >= MOST_STEPS:
            return cast(moved, dtype)
        offset = moved


def _nearer_end(x: Value, y: Value) -> Value:
    """The offset of the point whose odds are x/y."""
    odds = minimum(x, y) / maximum(maximum(x, y), _LEAST)
    size = odds / (1.0 + odds)
    return size if x < y else -size


def _moved(offset: Value, growth: TwoFloat) -> Value:
    """The offset once the odds have grown by this factor."""
    size = abs(offset)
    x, y = (1.0 - size, size) if signbit(offset) else (size, 1.0 - size)
    excess = (growth.high - 1.0) + growth.low
    if abs(excess) < 0.125:
        return fma(x * y, excess / fma(x, excess, 1.0), offset)
    return _nearer_end(x * rounded(growth), y)
