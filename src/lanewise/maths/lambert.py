"""The two real branches of Lambert's W, the solutions of w·e^w = x."""

from lanewise.frontend.intrinsics import cast, fma, rare, sqrt, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64
from lanewise.maths.coefficients.integrals import LAMBERT
from lanewise.maths.floats import FORMATS, INF, NAN
from lanewise.maths.logarithm_core import log1p_of, log_of, log_of_any
from lanewise.maths.polynomial import shallow_horner
from lanewise.maths.twofloat import add, negated, rounded

# The iteration is of the fourth order, so a step below this leaves no error to correct.
_LAST_STEP = {FLOAT32: 2.0**-7, FLOAT64: 2.0**-15}
# No input needs more than three.
_MOST_STEPS = 8.0


def lambert_branch(k: int, x: Value) -> Value:
    """W₀ or W₋₁: a polynomial in √(1 + e·x) near −1/e, and Fritsch's iteration elsewhere."""
    table = LAMBERT[x.dtype]
    square = 2.0 * fma(x, table.e[1], fma(x, table.e[0], 1.0))
    if k == 0 and rare(~((abs(x) > 0.25 * FORMATS[x.dtype].epsilon) & (abs(x) < INF))):
        return where(x == -INF, NAN, x)
    if k != 0 and rare(~((x < 0) & (x > -INF))):
        return where(x == 0, cast(-INF, x.dtype), NAN)
    if x < (0.5 * table.split**2 - 1) / table.e[0]:
        p = sqrt(square)
        return fma(-p if k else p, shallow_horner(p, table.lower if k else table.upper), -1.0)
    log = log_of_any(abs(x))
    if k == 0:
        w = log.high if x > 1 / FORMATS[x.dtype].epsilon else rounded(log1p_of(x))
    else:
        w = log.high - log_of(1.0 - log.high).high
    steps = cast(0.0, x.dtype)
    while True:
        high, low = add(log, negated(log_of(abs(w))))
        z = (high - w) + low
        q = 2.0 * (1.0 + w) * fma(z, 2 / 3, 1.0 + w)
        step = z * (q - z) / ((1.0 + w) * fma(z, -2.0, q))
        w, steps = fma(w, step, w), steps + 1.0
        if not (abs(step) > _LAST_STEP[x.dtype] and steps < _MOST_STEPS):
            return w
