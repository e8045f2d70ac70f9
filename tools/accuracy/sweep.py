"""Tries every float32 input of a real function of one argument.

Each result is screened against a float64 reference on the same device. The worst input of every
run of neighbours is kept, and the worst of those are measured again in multiple precision,
along with every input at which the reference is in doubt.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch

from tools.accuracy import peer
from tools.accuracy.envelopes import ENVELOPES
from tools.accuracy.formats import Array
from tools.accuracy.measure import errors_of, worst_of
from tools.accuracy.oracle import exact_values
from tools.accuracy.peer import Tensor
from tools.accuracy.results import Finding
from tools.accuracy.subjects import Subject

# Inputs per step: on the CPU they stay in cache, and on a GPU they hide the cost of a launch.
CPU_CHUNK = 2**16
GPU_CHUNK = 2**25
RUN_LENGTH = 2**16
CONFIRMED = 128
PAST_LARGEST = 2.0**128
FLOAT64_EXPONENT_FIELD = 0x7FF << 52


def all_bit_patterns(subject: Subject) -> range:
    """The subject's inputs, as the int32 values of their bits."""
    return range(0 if subject.sign > 0 else -(2**31), 0 if subject.sign < 0 else 2**31)


class Screen:
    """Errors against float64 values, by the rules of `ulp.ulp_errors`."""

    def __init__(self, subject: Subject, x: Tensor) -> None:
        self.expected = expected = peer.reference(subject, x.double())
        self.doubtful = peer.doubtful(subject, expected)
        self.undefined = expected.isnan()
        self.may_vanish = expected.abs() < 2.0**-126 if subject.level else None
        self.overflowed = expected.abs().clamp_(min=PAST_LARGEST)
        size = expected
        if subject.name in ENVELOPES:
            size = expected.abs().maximum(ENVELOPES[subject.name](torch, x.double()).exp())
        binade = (size.view(torch.int64) & FLOAT64_EXPONENT_FIELD).view(torch.float64)
        self.ulp = binade.clamp_(min=2.0**-126).mul_(2.0**-23)

    def errors(self, results: Tensor) -> Tensor:
        wide = torch.where(results.isinf(), self.overflowed.copysign(results), results)
        right = (wide == self.expected) | (results.isnan() & self.undefined)
        if self.may_vanish is not None:
            right |= self.may_vanish & (results == 0)
        errors = wide.sub_(self.expected).abs_().div_(self.ulp)
        return errors.nan_to_num_(math.inf, math.inf).masked_fill_(right, 0)


class Suspects:
    """Inputs to confirm, with their results. They stay on the device until then."""

    def __init__(self) -> None:
        self.worst_of_runs: list[tuple[Tensor, Tensor, Tensor]] = []
        self.unjudged: list[tuple[Tensor, Tensor, Tensor]] = []

    def add(self, x: Tensor, results: Tensor, screen: Screen) -> None:
        errors = screen.errors(results)
        if screen.doubtful is not None and screen.doubtful.any():
            doubtful = screen.doubtful
            self.unjudged.append((errors[doubtful], x[doubtful], results[doubtful]))
            errors.masked_fill_(doubtful, 0)
        worst, where = errors.view(-1, RUN_LENGTH).max(dim=1, keepdim=True)
        inputs, outputs = (column.view(-1, RUN_LENGTH).gather(1, where) for column in (x, results))
        self.worst_of_runs.append((worst[:, 0], inputs[:, 0], outputs[:, 0]))

    def confirm(self, subject: Subject) -> Finding:
        columns = [torch.cat(column) for column in zip(*self.worst_of_runs, strict=True)]
        chosen = columns[0].argsort(descending=True, stable=True)[:CONFIRMED]
        rows = [tuple(column[chosen] for column in columns), *self.unjudged]
        errors, inputs, outputs = (peer.to_array(torch.cat(c)) for c in zip(*rows, strict=True))
        # mpmath has no rules for a signed zero, an infinity or a NaN, so there the screen stands.
        regular = np.isfinite(inputs) & (inputs != 0)
        if regular.any():
            errors[regular] = _confirmed(subject, inputs[regular], outputs[regular])
        return worst_of(subject, [inputs], errors)


def _confirmed(subject: Subject, inputs: Array, outputs: Array) -> Array:
    return errors_of(subject, [inputs], outputs, exact_values(subject, [inputs]))


class HostCheck:
    """Counts the results that differ from the CPU's."""

    def __init__(self, size: int, device: str) -> None:
        self.offsets = np.arange(size, dtype=np.int32)
        self.buffer = torch.empty(size, dtype=torch.float32, pin_memory=device != "cpu")
        self.different = torch.zeros((), dtype=torch.int64, device=device)

    def add(self, subject: Subject, start: int, results: Tensor) -> None:
        host = self.buffer.numpy()
        np.add(self.offsets, np.int32(start), out=host.view(np.int32))
        subject(host, out=host)
        expected = self.buffer.to(results.device)
        unequal = expected.view(torch.int32) != results.view(torch.int32)
        self.different += (unequal & ~(expected.isnan() & results.isnan())).sum()


def _chunks(patterns: range, size: int, device: str) -> Iterator[tuple[int, Tensor]]:
    offsets = torch.arange(size, dtype=torch.int32, device=device)
    for start in patterns[::size]:
        yield start, (offsets + start).view(torch.float32)


def sweep(subject: Subject, device: str, patterns: range, against_host: bool) -> Finding:
    """The worst error over a range of bit patterns, whose length is a whole number of chunks."""
    size = CPU_CHUNK if device == "cpu" else GPU_CHUNK
    with_peer = peer.has_peer(subject) and not (subject.name == "polygamma" and subject.sign < 0)
    with_peer &= not subject.level
    ours, theirs = Suspects(), Suspects()
    host = HostCheck(size, device) if against_host else None
    for start, x in _chunks(patterns, size, device):
        results = subject(x)
        if host:
            host.add(subject, start, results)
        screen = Screen(subject, x)
        ours.add(x, results, screen)
        if with_peer:
            other = peer.peer_function(subject)(x)
            theirs.add(x, other, screen)
    return ours.confirm(subject)._replace(
        inputs=len(patterns),
        exhaustive=patterns == all_bit_patterns(subject),
        peer_error=theirs.confirm(subject).error if with_peer else None,
        peer=peer.description(device),
        different=int(host.different) if host else None,
    )
