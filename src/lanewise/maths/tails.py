"""The steps that the incomplete gamma and beta functions share. All work in float64.

The tail on the near side of the mean is a power of x, held as a logarithm in two floats, times a
factor of moderate size. The other tail is its complement. The factor comes from

    a power series, where that tail's shape is below 1, so that its complement may be tiny;
    a quadrature of fixed length, within a few standard deviations of the mean of large shapes;
    a continued fraction elsewhere, which then needs at most about 160 terms for any shapes.

Each takes jets, so it gives the derivatives by the shapes as well.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.frontend.intrinsics import cast, fma, lookup, maximum, rare, where
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32
from lanewise.maths import jets
from lanewise.maths.coefficients.logarithm import LOGARITHM
from lanewise.maths.coefficients.tails import DOUBLE_RULE, SINGLE_RULE, Rule
from lanewise.maths.exponential_core import split_exp
from lanewise.maths.floats import INF, exact_power_of_two, scale
from lanewise.maths.jets import Jet
from lanewise.maths.logarithm_core import long_log, reduce_any, tail_factors
from lanewise.maths.polynomial import horner
from lanewise.maths.stirling import exp_parts
from lanewise.maths.twofloat import (
    TwoFloat,
    add,
    divided,
    exact,
    multiply,
    multiply_float,
    negated,
    rounded,
)

# From this shape on, the quadrature's interval keeps log(1 + f) within its fitted range.
LARGE_SHAPE = 1024.0
# Beyond this many standard deviations the continued fraction is short, whatever the shapes.
CENTRAL_DEVIATIONS = 3.0
# No input needs half as many terms. The limit only makes it plain that the loops end.
MOST_TERMS = 400.0
# Nearer to the mean than this share of the shape, even two floats cancel.
_BESIDE_THE_MEAN = 2.0**-16


class Precision(NamedTuple):
    """How far to go for results of one dtype."""

    tolerance: float  # A term below this share of the sum is the last.
    rule: Rule


PRECISIONS = {FLOAT32: Precision(2.0**-27, SINGLE_RULE), FLOAT64: Precision(2.0**-55, DOUBLE_RULE)}


class Tail(NamedTuple):
    """The probability factor·e^log, which lies below x or above it."""

    log: TwoFloat
    factor: TwoFloat
    is_lower: Value
    hazard: Value  # The size of its logarithm's derivative by log x, or by the logit of x.


class Power(NamedTuple):
    """With c = max(shape, 1): log(z/c), and shape·log(z/c) − gap."""

    log: TwoFloat
    exponent: TwoFloat


def power(shape: Value, z: TwoFloat, gap: TwoFloat, doublings: Value | float = 0.0) -> Power:
    """The power of z·2^doublings. From a shape of 1 on, the gap is that number less the shape."""
    size = maximum(shape, 1.0)
    ratio = z.high / size
    f, exponent = reduce_any(ratio)
    high, low = long_log(f, exponent + doublings)
    log = TwoFloat(high, low + (fma(-ratio, size, z.high) + z.low) / z.high)
    if rare((abs(gap.high) < _BESIDE_THE_MEAN * shape) & (shape >= 1.0)):
        share = divided(gap, exact(shape))
        rest = share.high * horner(share.high, (1 / 3, -1 / 4, 1 / 5, -1 / 6))
        shortfall = multiply(share, TwoFloat(cast(-0.5, FLOAT64), rest))
        shortfall = TwoFloat(shortfall.high, fma(share.low, rest, shortfall.low))
        excess = add(multiply_float(gap, shortfall.high), multiply_float(gap, shortfall.low))
        return Power(exact(fma(share.high, rounded(shortfall), share.high)), excess)
    return Power(log, add(multiply_float(log, shape), negated(gap)))


def probability(tail: Tail, is_lower: Value | bool) -> Value:
    """The probability below x, or that above it."""
    significand, n = exp_parts(tail.log, tail.factor)
    if tail.is_lower == is_lower:
        return scale(rounded(significand), n)
    # Below 2^-200 the tail leaves no trace in its complement.
    size = exact_power_of_two(maximum(n, -200.0))
    return fma(-size, significand.low, fma(-size, significand.high, 1.0))


def power_series(shape: Jet, x: Value | float, rate: Jet, precision: Precision) -> Jet:
    """Σ (x − rate)(x − rate/2)…(x − rate/k)/(shape + k) from k = 1, for x ≤ 1/2 and rate ≤ 1."""
    product = jets.widened(jets.fma(rate, -1.0, x), shape)
    first = jets.multiply(product, jets.reciprocal(jets.add(shape, 1.0)))
    rest = jets.widened(cast(0.0, FLOAT64), shape)
    k = cast(2.0, FLOAT64)
    while True:
        # Two terms share one division.
        near, far = jets.add(shape, k), jets.add(shape, k + 1.0)
        earlier = jets.multiply(product, jets.fma(rate, -1.0 / k, x))
        product = jets.multiply(earlier, jets.fma(rate, -1.0 / (k + 1.0), x))
        both = jets.fma(earlier, far, jets.multiply(product, near))
        term = jets.multiply(both, jets.reciprocal(jets.multiply(near, far)))
        rest = jets.add(rest, term)
        k = k + 2.0
        if not (jets.changes(term, first, precision.tolerance) and k < MOST_TERMS):
            return jets.add(first, rest)


def continued_fraction(
    first: Jet, terms: Callable[[Value], tuple[Jet, Jet]], precision: Precision
) -> Jet:
    """1/(first + α₁/(β₁ + α₂/(β₂ + …))), where `terms(k)` gives αₖ and βₖ.

    It sums the differences of every second convergent. They need one division each, and they do
    not alternate in sign, so nothing cancels.
    """
    growth = first  # The next convergent's denominator over this one's.
    weight = jets.widened(cast(1.0, FLOAT64), first)
    total = jets.widened(cast(0.0, FLOAT64), first)
    lost, k = cast(0.0, FLOAT64), cast(1.0, FLOAT64)
    while True:
        (alpha, beta), (next_alpha, next_beta) = terms(k), terms(k + 1.0)
        inverse = jets.reciprocal(jets.fma(beta, growth, alpha))
        term = jets.multiply(weight, beta, inverse)
        share = jets.multiply(next_alpha, inverse)
        weight = jets.multiply(weight, alpha, inverse, share)
        growth = jets.fma(share, growth, next_beta)
        before, total = total[0], jets.add(total, term)
        lost = lost + ((before - total[0]) + term[0])
        k = k + 2.0
        if not (jets.changes(term, total, precision.tolerance) and k < MOST_TERMS):
            return jets.add(total, lost)


def quadrature(
    deviation: Value, slope: Jet, powers: Sequence[tuple[Jet, Value]], precision: Precision
) -> Jet:
    """∫ e^(−slope·v)·Π ((1 + rate·v)·e^(−rate·v))^exponent dv from 0 on, over (exponent, rate).

    The integrand must be close to a Gaussian of this standard deviation, past its peak.
    """
    nodes, weights = precision.rule
    total = jets.widened(cast(0.0, FLOAT64), slope)
    index = cast(len(nodes), INT32)
    while index > 0:
        index = index - 1
        v = deviation * lookup(nodes, index, FLOAT64)
        log = jets.multiply(slope, -v)
        for exponent, rate in powers:
            a, b = tail_factors(rate * v, LOGARITHM[FLOAT64].series)
            log = jets.fma(exponent, a * b, log)
        significand, scaling, _ = split_exp(log[0])
        height = significand * scaling
        total = jets.fma(jets.exp(log, height), lookup(weights, index, FLOAT64), total)
    return jets.multiply(total, deviation)


def at_the_origin(
    shape: Value, by_shape: int, by_other: int, by_x: int, leading: Sequence[Value | float]
) -> Value:
    """A derivative, of the second order at most, of a lower tail at x = 0.

    There the density is c·x^(shape − 1)·(1 + d·x + …). `leading` holds c, its derivative by the
    other shape and c·d for a shape of 1, and then c for a shape of 2.
    """
    zero = cast(0.0, FLOAT64)
    if by_x == 0:
        return zero
    if by_shape:
        return where(shape <= 1.0, -INF, zero)
    if by_x == 1:
        return where(shape < 1.0, INF, where(shape == 1.0, leading[by_other], zero))
    from_one = where(shape < 2.0, INF, where(shape == 2.0, leading[3], zero))
    return where(shape < 1.0, -INF, where(shape == 1.0, leading[2], from_one))
