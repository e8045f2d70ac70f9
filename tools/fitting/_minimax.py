"""Weighted minimax polynomials with machine coefficients, by Remez exchange on a grid."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from mpmath import mp

from tools.fitting._formats import Format, Real

POINTS_PER_TERM = 16  # Chebyshev nodes this dense find each peak of the error to within 0.5%.
LEVEL_TOLERANCE = 1.005  # The exchange stops when the worst error is this near the least possible.
MAX_EXCHANGES = 40
FIXED_POINT_BITS = 384
# A refit that gains less than this is chasing an error that its terms cannot reach, such as the
# rounding of the constant term at 0, and would only spread that error over the whole interval.
WORTHWHILE_GAIN = 0.99


class Fit(NamedTuple):
    """A polynomial's fitted coefficients, lowest power first, without the fixed ones."""

    coefficients: tuple[float, ...]
    lows: tuple[float, ...]  # The low parts of the first `doubled` coefficients.
    error: float  # The largest weighted error, with the coefficients as rounded.


class _Sample(NamedTuple):
    x: Real
    value: Real
    weight: Real

    def without(self, constant: Real) -> "_Sample":
        """The same problem for q, once the polynomial is known to be constant + x·q(x)."""
        return _Sample(self.x, (self.value - constant) / self.x, self.weight * abs(self.x))


def minimax(
    function: Callable[[Real], Real],
    low: Real,
    high: Real,
    *,
    terms: int,
    format: Format,
    fixed: Sequence[Real] = (),
    weight: Callable[[Real], Real] | None = None,
    doubled: int = 0,
) -> Fit:
    """The polynomial p that minimises max |weight(x)·(p(x) − function(x))| on (low, high).

    p begins with the `fixed` coefficients, and `terms` fitted ones follow. Each is rounded in
    turn, the first `doubled` of them to two parts, and the rest are fitted again to make up for
    it. The default weight gives relative error. For an odd or even function, fit in s = x².
    Neither the ends nor the middle are evaluated, so a removable singularity may lie there.
    """
    samples = _sample(function, weight, mp.mpf(low), mp.mpf(high), POINTS_PER_TERM * (terms + 2))
    for constant in fixed:
        samples = [sample.without(constant) for sample in samples]
    rest, error = _remez(samples, terms)
    rounded = []
    while rest:
        parts = format.split(rest[0], 2 if len(rounded) < doubled else 1)
        rounded.append(parts)
        constant = mp.fsum(parts)
        samples = [sample.without(constant) for sample in samples]
        rest, error = _refit(samples, rest[1:], error)
    highs = tuple(parts[0] for parts in rounded)
    return Fit(highs, tuple(parts[1] for parts in rounded[:doubled]), float(error))


def _sample(
    function: Callable[[Real], Real],
    weight: Callable[[Real], Real] | None,
    low: Real,
    high: Real,
    count: int,
) -> list[_Sample]:
    samples = []
    for index in range(count):
        x = (low + high) / 2 - (high - low) / 2 * mp.cospi(mp.mpf(2 * index + 1) / (2 * count))
        value = mp.mpf(function(x))
        samples.append(_Sample(x, value, abs(mp.mpf(weight(x)) if weight else 1 / value)))
    return samples


def _refit(samples: list[_Sample], kept: list[Real], before: Real) -> tuple[list[Real], Real]:
    """The remaining coefficients after one was rounded, and their error."""
    error = max(map(abs, _errors(samples, kept)))
    if not kept or error * WORTHWHILE_GAIN < before:
        return kept, error
    fitted, fitted_error = _remez(samples, len(kept))
    return (fitted, fitted_error) if fitted_error < error * WORTHWHILE_GAIN else (kept, error)


def _remez(samples: list[_Sample], terms: int) -> tuple[list[Real], Real]:
    reference = [(2 * k + 1) * len(samples) // (2 * terms + 2) for k in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        coefficients, level = _levelled([samples[index] for index in reference])
        errors = _errors(samples, coefficients)
        worst = max(map(abs, errors))
        if worst <= abs(level) * LEVEL_TOLERANCE or worst < mp.sqrt(mp.eps):
            return coefficients, worst
        reference = _alternating_peaks(errors, terms + 1)
    raise ArithmeticError("the Remez exchange did not converge: is the function smooth?")


def _errors(samples: list[_Sample], coefficients: list[Real]) -> list[Real]:
    """The weighted errors. Most of a fit's time goes here, so the sums are in fixed point."""
    descending = [mp.mpf(c).to_fixed(FIXED_POINT_BITS) for c in reversed(coefficients)]
    errors = []
    for x, value, weight in samples:
        total, fixed_x = 0, x.to_fixed(FIXED_POINT_BITS)
        for coefficient in descending:
            total = (total * fixed_x >> FIXED_POINT_BITS) + coefficient
        errors.append(weight * (mp.mpf((total, -FIXED_POINT_BITS)) - value))
    return errors


def _levelled(reference: list[_Sample]) -> tuple[list[Real], Real]:
    """The polynomial whose errors at these points have one size and alternate in sign."""
    nodes = [sample.x for sample in reference]
    values = _divided_differences(nodes, [sample.value for sample in reference])
    swings = _divided_differences(nodes, [(-1) ** k / s.weight for k, s in enumerate(reference)])
    level = values[-1] / swings[-1]
    powers: list[Real] = []
    for k in reversed(range(len(nodes) - 1)):
        raised = [values[k] - level * swings[k], *powers]
        powers = [a - nodes[k] * b for a, b in zip(raised, [*powers, 0], strict=True)]
    return powers, level


def _divided_differences(nodes: list[Real], values: list[Real]) -> list[Real]:
    table = list(values)
    for order in range(1, len(nodes)):
        for k in reversed(range(order, len(nodes))):
            table[k] = (table[k] - table[k - 1]) / (nodes[k] - nodes[k - order])
    return table


def _alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The indices of the `count` largest peaks that alternate in sign."""

    def size(index: int) -> Real:
        return abs(errors[index])

    runs = groupby(range(len(errors)), key=lambda index: errors[index] > 0)
    peaks = [max(run, key=size) for _, run in runs]
    if len(peaks) < count:
        raise ArithmeticError("the error does not alternate: fit a symmetric function in x²")
    while len(peaks) > count:
        least = peaks.index(min(peaks, key=size))
        if len(peaks) == count + 1 or least in (0, len(peaks) - 1):
            peaks.remove(min(peaks[0], peaks[-1], key=size))
        else:
            peaks[least - 1 : least + 2] = [max(peaks[least - 1], peaks[least + 1], key=size)]
    return peaks
