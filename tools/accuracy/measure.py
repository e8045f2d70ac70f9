"""Measures one function in one dtype on given inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tools.accuracy import samples
from tools.accuracy.envelopes import envelope_exponent
from tools.accuracy.formats import (
    Array,
    differing,
    input_text,
    limits,
    parse_input,
    parts_of,
    widened,
)
from tools.accuracy.oracle import exact_values
from tools.accuracy.points import points_for
from tools.accuracy.results import Finding, recorded_inputs
from tools.accuracy.stated import stated_errors
from tools.accuracy.subjects import Subject, Unit
from tools.accuracy.ulp import EXPONENT_LIMIT, Exact, exponent_of, modulus_exponent, ulp_errors


def _least_exponents(
    subject: Subject, arguments: Sequence[Array], exact: list[Exact]
) -> list[Array | int]:
    """For each part, the exponent of the size below which the ULP stops shrinking."""
    own = -EXPONENT_LIMIT
    match subject.unit:
        case Unit.RESULT:
            return [own, own]
        case Unit.AT_LEAST_ONE | Unit.OF_ONE:
            return [1]
        case Unit.LARGER_ARGUMENT:
            return [exponent_of(np.maximum(*map(widened, arguments)))]
        case Unit.LARGER_END:
            return [exponent_of(np.maximum(*(abs(widened(end)) for end in arguments[:2])))]
        case Unit.ENVELOPE:
            exponent = envelope_exponent(subject.name, *map(widened, arguments))
            return [exponent.clip(own, EXPONENT_LIMIT).astype(np.int32)]
        case Unit.MODULUS:
            return [modulus_exponent(*exact)] * 2
        case Unit.MODULUS_FOR_REAL:
            return [modulus_exponent(*exact), own]


def errors_of(
    subject: Subject, arguments: Sequence[Array], results: Array, exact: list[Exact]
) -> Array:
    """The error of each result in the subject's unit; for a complex one, of its worse part."""
    parts = zip(parts_of(results), exact, _least_exponents(subject, arguments, exact), strict=False)
    errors = [ulp_errors(part, value, subject.dtype, least) for part, value, least in parts]
    worse = np.max(errors, axis=0)
    if subject.unit is Unit.MODULUS:
        worse[modulus_exponent(*exact) > limits(subject.dtype).maxexp] = 0
    if subject.level:
        worse[(widened(results) == 0) & (exact[0].exponent <= limits(subject.dtype).minexp)] = 0
    return np.asarray(worse)


def errors(subject: Subject, arguments: Sequence[Array]) -> Array:
    """The built-in's error at each input."""
    return errors_of(subject, arguments, subject(*arguments), exact_values(subject, arguments))


def worst_of(subject: Subject, arguments: Sequence[Array], errors: Array) -> Finding:
    index = int(np.argmax(errors))
    worst = [widened(argument)[index] for argument in arguments]
    return Finding(len(errors), float(errors[index]), input_text(worst, subject.dtype))


def known_inputs(subject: Subject) -> list[Array]:
    """Every worst input found so far: listed, named by the docstring, or in the saved results."""
    texts = [*recorded_inputs(subject), *(claim.input for claim in stated_errors(subject))]
    listed = points_for(*subject.point_keys)
    inputs = [*listed.worst, *listed.near, *map(parse_input, texts)]
    rows = [entry if isinstance(entry, tuple) else (entry,) for entry in inputs]
    return samples.usable(subject, samples.as_arguments(rows, subject))


def inputs_for(subject: Subject, count: int, seed: int) -> list[Array]:
    drawn = samples.draw(subject, count, seed)
    if samples.is_exhaustive(subject, count):
        return drawn
    return [np.concatenate(pair) for pair in zip(known_inputs(subject), drawn, strict=True)]


def sample(subject: Subject, count: int, seed: int, with_peer: bool = False) -> Finding:
    """The worst error on the CPU, over the known worst inputs and `count` drawn ones."""
    arguments = inputs_for(subject, count, seed)
    results, exact = subject(*arguments), exact_values(subject, arguments)
    finding = worst_of(subject, arguments, errors_of(subject, arguments, results, exact))
    finding = finding._replace(exhaustive=samples.is_exhaustive(subject, count))
    if not with_peer:
        return finding
    from tools.accuracy import peer  # PyTorch takes seconds to import.

    answer = peer.peer_results(subject, arguments)
    if answer is None:
        return finding
    theirs, asked = answer
    peer_error = np.max(errors_of(subject, arguments, theirs, exact)[asked])
    return finding._replace(peer_error=float(peer_error), peer=peer.description("cpu"))


def compare(subject: Subject, count: int, seed: int, device: Any) -> Finding:
    """How many results on a PyTorch device differ from those on NumPy arrays, and one that does."""
    from tools.accuracy import peer  # PyTorch takes seconds to import.

    arguments = inputs_for(subject, count, seed)
    tensors = [peer.to_tensor(argument).to(device) for argument in arguments]
    different = differing(subject(*arguments), peer.to_array(subject(*tensors)))
    example = worst_of(subject, arguments, different).input if different.any() else None
    return Finding(len(different), input=example, different=int(different.sum()))
