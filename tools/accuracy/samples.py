"""Draws the inputs on which a function is measured."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tools.accuracy.formats import (
    HALVES,
    Array,
    from_parts,
    limits,
    numpy_dtype,
    parts_of,
    rounded_to,
    widened,
)
from tools.accuracy.points import Input, points_for
from tools.accuracy.subjects import Subject

Generator = np.random.Generator
# Given a count, gives that many values of each argument.
Source = Callable[[int], Sequence[Array]]

# Most functions do their real work between these powers of two, where few bit patterns fall.
MODERATE_EXPONENTS = (-14, 8)
USUAL_SIZE = 6.0
# Some draws are unusable, so they are made in about this many batches until there are enough.
BATCHES = 8


def signs(rng: Generator, count: int) -> Array:
    return rng.choice([-1.0, 1.0], count)


def bit_patterns(rng: Generator, count: int, dtype: str) -> Array:
    """Floats of a dtype, or of its parts, with random bits."""
    part = limits(dtype).dtype
    return widened(np.frombuffer(rng.bytes(count * part.itemsize), part))


def crowded(rng: Generator, centres: Array, dtype: str) -> Array:
    """A float near each centre. The logarithm of the distance is uniform; some are exact."""
    info, count = limits(dtype), len(centres)
    digits = info.nmant + 1
    depths = rng.choice([digits, 3 * digits, digits - info.minexp], count)
    near_zero = np.exp2(-rng.uniform(0, 1.05, count) * depths)
    near_other = centres * np.exp2(-rng.uniform(0, digits + 3, count))
    return np.asarray(centres + signs(rng, count) * np.where(centres == 0, near_zero, near_other))


def as_arguments(inputs: Sequence[Input], subject: Subject) -> list[Array]:
    """Inputs written out as numbers or tuples, as one array per argument."""
    table = np.array(inputs, complex if subject.is_complex else float).reshape(-1, subject.arity)
    return [rounded_to(column, subject.dtype) for column in table.T]


def _joined(parts: Sequence[Array]) -> Array:
    return from_parts(*parts) if len(parts) == 2 else parts[0]


def _general_sources(subject: Subject, rng: Generator) -> list[Source]:
    def by_bits(count: int) -> Array:
        return bit_patterns(rng, count, subject.dtype)

    def moderate(count: int) -> Array:
        return np.asarray(signs(rng, count) * np.exp2(rng.uniform(*MODERATE_EXPONENTS, count)))

    def usual(count: int) -> Array:
        return rng.uniform(-USUAL_SIZE, USUAL_SIZE, count)

    def mixed(count: int) -> Array:
        return np.where(rng.random(count) < 0.5, by_bits(count), moderate(count))

    def every_part(draw: Callable[[int], Array], count: int) -> list[Array]:
        parts = range(2 if subject.is_complex else 1)
        return [_joined([draw(count) for _ in parts]) for _ in range(subject.arity)]

    return [functools.partial(every_part, draw) for draw in (by_bits, moderate, usual, mixed)]


def _listed_sources(subject: Subject, rng: Generator) -> list[Source]:
    points = points_for(*subject.point_keys)
    kind = complex if subject.is_complex else float

    def near(count: int) -> list[Array]:
        table = rng.choice(np.array(points.near, kind).reshape(-1, subject.arity), count)
        return [_joined([crowded(rng, p, subject.dtype) for p in parts_of(c)]) for c in table.T]

    def spanned(count: int) -> list[Array]:
        table = rng.choice(np.array(points.spans, kind).reshape(-1, subject.arity, 2), count)
        return [between(low, high) for low, high in table.transpose(1, 2, 0)]

    def between(lows: Array, highs: Array) -> Array:
        ends = zip(parts_of(lows), parts_of(highs), strict=True)
        return _joined([low + (high - low) * rng.random(len(low)) for low, high in ends])

    def along_curves(count: int) -> list[Array]:
        share = -(-count // len(points.draw))
        dtype = "float32" if subject.dtype == "bfloat16" else subject.dtype
        drawn = [draw(rng, share, dtype) for draw in points.draw]
        return [np.concatenate(column) for column in zip(*drawn, strict=True)]

    listed: list[tuple[Source, Any]] = [(near, points.near), (spanned, points.spans)]
    return [source for source, used in [*listed, (along_curves, points.draw)] if used]


def is_exhaustive(subject: Subject, count: int) -> bool:
    """Whether `draw` gives every input there is."""
    return subject.dtype in HALVES and subject.arity == 1 and count >= 2**16


def draw(subject: Subject, count: int, seed: int) -> list[Array]:
    """At least `count` finite inputs in the subject's region, as one array per argument.

    Half of them come from the function's `Points`, if it has any. A half type's inputs are all
    given, infinities and NaNs included, when they number no more than `count`.
    """
    if is_exhaustive(subject, count):
        everything = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(subject.dtype))
        return [everything[subject.covers(widened(everything))]]
    rng = np.random.default_rng(seed)
    general = _general_sources(subject, rng)
    groups = [general, _listed_sources(subject, rng) or general]
    batches: list[list[Array]] = []
    while sum(len(batch[0]) for batch in batches) < count:
        for group in groups:
            with np.errstate(all="ignore"):
                drawn = [source(count // (BATCHES * len(group)) + 1) for source in group]
            batches += [usable(subject, arguments) for arguments in drawn]
    return [np.concatenate(column) for column in zip(*batches, strict=True)]


def usable(subject: Subject, arguments: Sequence[Array]) -> list[Array]:
    """The inputs that, rounded to the dtype, are finite and in the subject's region."""
    rounded = [rounded_to(argument, subject.dtype) for argument in arguments]
    wide = [widened(argument) for argument in rounded]
    with np.errstate(all="ignore"):
        keep = np.all(np.isfinite(wide), axis=0) & subject.covers(*wide)
    return [argument[keep] for argument in rounded]
