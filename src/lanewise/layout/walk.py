"""How GPU threads find their elements along a group of axes.

A *walk* numbers the elements of some axes, innermost first. A thread takes *packs*: `width`
consecutive positions of a walk. What machine code depends on is in a `Walk`; lengths and strides
are run-time values, listed by `walk_values`.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from math import gcd, prod
from typing import NamedTuple

from lanewise.layout.iteration import Layout, Shape, Strides

# The widest load or store of one thread.
VECTOR_BYTES = 16
# The threads that run in step, and can read each other's registers.
WARP = 32

# With 32-bit indices a thread may step to twice the element count, and a pack's start may lie one
# vector beyond an operand's reach.
_MOST_NARROW_ELEMENTS = 2**31 - 2**20
_MOST_NARROW_BYTES = 2**31 - 2 * VECTOR_BYTES


class Step(Enum):
    """How an operand moves along a walk."""

    STILL = "the same element throughout"
    DENSE = "gapless"
    ADJACENT = "gapless within a row"
    REPEATED = "one element a row"
    STRIDED = "strided"

    @property
    def has_strides(self) -> bool:
        return self is not Step.STILL and self is not Step.DENSE


class Rows(Enum):
    """How packs meet the ends of the walk's innermost axis."""

    WHOLE = "packs end where rows do"
    SINGLE = "one row, whose last pack may be partial"
    WRAPPED = "a pack may cross into the next row"
    SHORT = "a pack may cover several rows"


class Walk(NamedTuple):
    """`steps` and `vectors` have an entry for each operand: a vector is one access a pack."""

    rank: int
    width: int
    rows: Rows
    steps: tuple[Step, ...]
    vectors: tuple[bool, ...]


class Addressing(NamedTuple):
    """The size of indices and offsets, and the alignment of each operand's elements."""

    bits: int
    alignments: tuple[int, ...]


class Placement(NamedTuple):
    """A layout at known addresses. Only their remainders by `VECTOR_BYTES` matter."""

    shape: Shape
    strides: tuple[Strides, ...]
    itemsizes: tuple[int, ...]
    pointers: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    addressing: Addressing


def place(
    layout: Layout, pointers: Sequence[int], used: Sequence[bool], summed: Sequence[bool] = ()
) -> Placement:
    """Leaves out what cannot matter, so that more layouts are of one kind.

    The last inputs are positions if they have no pointers. They are walked as if they lay at 0,
    and are not among the `inputs`, since they take no loads.
    """
    strides, addresses = list(layout.strides), list(pointers)
    arrays = layout.input_count - (len(strides) - len(pointers))
    addresses[arrays:arrays] = [0] * (layout.input_count - arrays)
    if layout.shape == (1,):
        strides = [(itemsize,) for itemsize in layout.itemsizes]
        for output, is_summed in enumerate(summed, layout.input_count):
            strides[output] = (0,) if is_summed else strides[output]
    for operand, is_used in enumerate(used):
        if not is_used:
            strides[operand], addresses[operand] = (0,) * len(layout.shape), 0
    alignments = tuple(
        gcd(itemsize, address, *steps)
        for itemsize, address, steps in zip(layout.itemsizes, addresses, strides, strict=True)
    )
    return Placement(
        layout.shape,
        tuple(strides),
        layout.itemsizes,
        tuple(addresses),
        tuple(operand for operand, is_used in enumerate(used[:arrays]) if is_used),
        tuple(range(layout.input_count, len(strides))),
        Addressing(index_bits(layout.shape, strides), alignments),
    )


def index_bits(shape: Shape, strides: Sequence[Strides]) -> int:
    reach = max(
        sum(abs(step) * (length - 1) for step, length in zip(steps, shape, strict=True))
        for steps in strides
    )
    return 32 if prod(shape) <= _MOST_NARROW_ELEMENTS and reach <= _MOST_NARROW_BYTES else 64


def plan_walk(placement: Placement, axes: Sequence[int], width: int = 1) -> Walk:
    lengths = [placement.shape[axis] for axis in axes]
    rows = _rows(lengths, width)
    steps = tuple(
        _step([strides[axis] for axis in axes], lengths, itemsize)
        for strides, itemsize in zip(placement.strides, placement.itemsizes, strict=True)
    )
    vectors = []
    for operand, step in enumerate(steps):
        is_gapless = step is Step.DENSE or (step is Step.ADJACENT and rows is Rows.WHOLE)
        covered = axes if step is Step.DENSE else axes[:1]
        vectors.append(width > 1 and is_gapless and _is_aligned(placement, operand, covered, width))
    return Walk(len(axes), width, rows, steps, tuple(vectors))


def _rows(lengths: Sequence[int], width: int) -> Rows:
    if width == 1:
        return Rows.WHOLE
    if len(lengths) == 1:
        return Rows.SINGLE
    if lengths[0] % width == 0:
        return Rows.WHOLE
    return Rows.WRAPPED if lengths[0] > width else Rows.SHORT


def _step(strides: Sequence[int], lengths: Sequence[int], itemsize: int) -> Step:
    if not any(strides):
        return Step.STILL
    if strides[0] != itemsize:
        return Step.STRIDED if strides[0] else Step.REPEATED
    for axis in range(1, len(strides)):
        if strides[axis] != strides[axis - 1] * lengths[axis - 1]:
            return Step.ADJACENT
    return Step.DENSE


def _is_aligned(placement: Placement, operand: int, covered: Sequence[int], width: int) -> bool:
    """Whether every gapless run along the `covered` axes starts on a vector's boundary."""
    others = [step for axis, step in enumerate(placement.strides[operand]) if axis not in covered]
    size = width * placement.itemsizes[operand]
    return gcd(placement.pointers[operand], *others) % size == 0


def walk_values(placement: Placement, axes: Sequence[int], walk: Walk) -> list[int]:
    """The element count, a divisor for each axis but the last, then the strides that can vary."""
    values = [prod(placement.shape[axis] for axis in axes)]
    for axis in axes[:-1]:
        values += divisor(placement.shape[axis], placement.addressing.bits)
    for step, strides in zip(walk.steps, placement.strides, strict=True):
        if step.has_strides:
            values += [strides[axis] for axis in axes]
    return values


def divisor(length: int, bits: int) -> tuple[int, int, int]:
    """(length, m, s) such that n // length == (2n * m) >> (bits + s) for all n < 2^(bits - 1).

    With 2^s the next power of two, m = ceil(2^(bits - 1 + s) / length) fits `bits` and is too large
    by under 1, which moves the quotient by under 2^-s <= 1 / length.
    """
    shift = (length - 1).bit_length()
    return length, ceil_div(1 << (bits - 1 + shift), length), shift


def ceil_div(dividend: int, by: int) -> int:
    return -(-dividend // by)


def log2(power: int) -> int:
    return power.bit_length() - 1


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
