"""Whether strided views share a byte, decided exactly.

Two views meet if a sum of multiples of their strides lands in a short interval: a bounded linear
Diophantine problem. It is hard in general, but slices of one array leave a few candidates a step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import gcd, inf
from typing import Protocol

from lanewise.layout.iteration import Shape, Strides

Term = tuple[int, int]  # a positive stride, and the greatest multiple of it that may be taken
Interval = tuple[int, int, int]  # its first address, the one past its last, and a view's index

# Among fewer views than this, trying every pair is quicker than finding a better order.
_FEW_VIEWS = 4


class View(Protocol):
    """Elements in memory. None of the functions here takes an empty view."""

    pointer: int
    shape: Shape
    strides: Strides
    itemsize: int


def extent(view: View) -> tuple[int, int]:
    """The address of a view's lowest byte, and the one just past its highest."""
    low, high = view.pointer, view.pointer + view.itemsize
    for axis, length in enumerate(view.shape):
        reach = view.strides[axis] * (length - 1)
        if reach < 0:
            low += reach
        else:
            high += reach
    return low, high


def same_elements(first: View, second: View) -> bool:
    """Whether two views that broadcast together hold each element at the same address."""
    if first.pointer != second.pointer or first.itemsize != second.itemsize:
        return False
    return _long_axes(first) == _long_axes(second)


def share_bytes(first: View, second: View, effort: float = inf) -> bool:
    """Whether any byte lies in both views. Once `effort` steps are spent, the answer is yes."""
    # An element at p in the first meets one at q in the second if -first.itemsize < p - q <
    # second.itemsize. Count p up from the first's lowest element and q down from the second's top.
    gap = extent(second)[1] - second.itemsize - extent(first)[0]
    search = _Search(_terms(first) + _terms(second), effort)
    return search.reaches(gap - first.itemsize + 1, gap + second.itemsize - 1)


def overlaps_itself(view: View) -> bool:
    """Whether two elements of a view share a byte."""
    terms = sorted(_terms(view))
    if len(terms) < len(view.shape) - view.shape.count(1):
        return True
    span = view.itemsize
    for count, (stride, last) in enumerate(terms):
        if stride < span:
            # Two elements that differ on this axis and no wider one: by 1 to `last` steps on it,
            # and by up to the whole length, either way, on the narrower ones.
            narrower = [(step, 2 * most) for step, most in terms[:count]]
            centre = span - view.itemsize - stride
            search = _Search([*narrower, (stride, last - 1)], inf)
            if search.reaches(centre - view.itemsize + 1, centre + view.itemsize - 1):
                return True
        span += stride * last
    return False


def near_pairs(views: Sequence[View], output_count: int) -> Iterator[tuple[int, int]]:
    """Pairs (output, other view) of indices that may share a byte. The outputs come first."""
    run: list[Interval] = []
    end = 0
    for low, high, index in sorted([(*extent(view), i) for i, view in enumerate(views)]):
        if low >= end:
            yield from _meeting(_sparsest(run, views), output_count)
            run = []
        run.append((low, high, index))
        end = max(end, high)
    yield from _meeting(_sparsest(run, views), output_count)


def _sparsest(run: list[Interval], views: Sequence[View]) -> list[Interval]:
    """The extents, or the addresses modulo some stride if that crowds them less.

    The extents of a matrix's columns all meet, but modulo the length of a row no two do.
    """
    if len(run) < _FEW_VIEWS:
        return run
    strides = sorted(
        {x for _, _, i in (run[0], run[-1]) for x, _ in _terms(views[i])}, reverse=True
    )
    periods = {*strides, *accumulate(strides, gcd)}
    return min([run, *(_folded(run, views, period) for period in periods)], key=_crowding)


def _folded(run: list[Interval], views: Sequence[View], period: int) -> list[Interval]:
    intervals = []
    for low, _, index in run:
        width = sum(stride * last for stride, last in _terms(views[index]) if stride % period)
        start = low % period
        end = start + min(period, width + views[index].itemsize)
        intervals += [(start, end, index)] + [(0, end - period, index)] * (end > period)
    return sorted(intervals)


def _crowding(intervals: list[Interval]) -> float:
    """How many of some sorted intervals cover a point, on average."""
    covered = max(high for _, high, _ in intervals) - intervals[0][0]
    return sum(high - low for low, high, _ in intervals) / covered


def _meeting(intervals: list[Interval], output_count: int) -> Iterator[tuple[int, int]]:
    outputs: list[tuple[int, int]] = []
    inputs: list[tuple[int, int]] = []
    for low, high, index in intervals:
        outputs = [each for each in outputs if each[0] > low]
        for _, output in outputs:
            yield output, index
        if index < output_count:
            inputs = [each for each in inputs if each[0] > low]
            for _, other in inputs:
                yield index, other
        (outputs if index < output_count else inputs).append((high, index))


def _long_axes(view: View) -> list[tuple[int, int, int]]:
    rank = len(view.shape)
    return [(axis - rank, n, view.strides[axis]) for axis, n in enumerate(view.shape) if n != 1]


def _terms(view: View) -> list[Term]:
    axes = zip(view.strides, view.shape, strict=True)
    return [(abs(stride), length - 1) for stride, length in axes if stride and length > 1]


def _simplify(terms: list[Term]) -> list[Term]:
    """Folds a stride into a narrower one whose multiples fill the gaps between its own."""
    kept: list[Term] = []
    for stride, last in sorted(terms):
        for index, (step, most) in enumerate(kept):
            if stride % step == 0 and stride <= step * (most + 1):
                kept[index] = (step, most + last * stride // step)
                break
        else:
            kept.append((stride, last))
    return kept


class _Search:
    """A depth-first search for multiples of the strides, the widest first."""

    def __init__(self, terms: list[Term], effort: float) -> None:
        self.terms = _simplify(terms)
        self.reach = list(accumulate((stride * last for stride, last in self.terms), initial=0))
        self.effort = effort

    def reaches(self, low: int, high: int) -> bool:
        """Whether some sum lies between `low` and `high`, both included."""
        return self._search(len(self.terms), low, high)

    def _search(self, count: int, low: int, high: int) -> bool:
        if high < 0 or low > self.reach[count] or not self._divisible(count, low, high):
            return False
        if count == 0:
            return True
        stride, last = self.terms[count - 1]
        fewest = max(0, -((self.reach[count - 1] - low) // stride))
        for multiple in range(fewest, min(last, high // stride) + 1):
            self.effort -= 1
            offset = multiple * stride
            if self.effort < 0 or self._search(count - 1, low - offset, high - offset):
                return True
        return False

    def _divisible(self, count: int, low: int, high: int) -> bool:
        """The wide terms sum to a multiple of their divisor, which the rest must be able to fix."""
        divisor = 0
        for split in range(count - 1, -1, -1):
            divisor = gcd(divisor, self.terms[split][0])
            if high - high % divisor < low - self.reach[split]:
                return False
        return True
