"""One place in a traced graph that runs a job. Its arguments are a name, tensors and numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from lanewise.interop.torch import abstract, names
from lanewise.interop.torch.captured import check_traced, selections
from lanewise.kernel.job import Job, Values
from lanewise.planning.results import as_tuple, by_entry
from lanewise.variants.specialiser import Selection

# Where a value is found when the graph runs: it is the next tensor, the next tensor's only element,
# or the next number. A constant is written out instead, in a tuple of its own.
_TENSOR, _BOXED, _NUMBER = range(3)


class Site:
    """A call, or the entries of a foreach, with the outputs that the graph was promised."""

    def __init__(self, name: str) -> None:
        self.job: Job
        self.job, self.is_foreach, self._sources, promised = names.read(name.partition(": ")[2])
        self.outputs = [[abstract.Output(*each) for each in row] for row in promised]
        self._has_only_tensors = all(x == _TENSOR for row in self._sources for x in row)
        self._verified: Selection | None = None

    def rows(self, tensors: Sequence[Any], numbers: Sequence[Any], fake: bool = False) -> Any:
        """Each entry's values. A `fake` tensor holds no number, so a boxed one is then None."""
        next_tensor, next_number = iter(tensors).__next__, iter(numbers).__next__

        def take(source: Any) -> Any:
            if source == _TENSOR:
                return next_tensor()
            if source != _BOXED:
                return next_number() if source == _NUMBER else source[0]
            box = next_tensor()
            return None if fake else box.item()

        return [tuple(map(take, row)) for row in self._sources]

    def call(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        """Returns the outputs of one entry after another."""
        job = self.job
        ran: list[Selection] = []
        if self.is_foreach:
            rows = self.rows(tensors, numbers)
            entries = by_entry(job.run_each(job.columns(rows), None, ran))
        else:
            rows = [tuple(tensors)] if self._has_only_tensors else self.rows(tensors, numbers)
            entries = [job.run(rows[0], None, ran)]
        check_traced(job, ran or selections(job, rows))
        # One plan of the fast path always gives the same dtypes and strides.
        if len(ran) == 1 and ran[0] is self._verified:
            return as_tuple(entries[0])
        results = [result for entry in entries for result in as_tuple(entry)]
        promised = list(map(self._as_promised, results, [x for row in self.outputs for x in row]))
        if len(ran) == 1 and all(x is y for x, y in zip(promised, results, strict=True)):
            self._verified = ran[0]
        return promised

    def call_into(self, tensors: Sequence[Any], numbers: Sequence[Any], outs: list[Any]) -> None:
        """`outs` has the outputs of one entry after another."""
        rows, width = self.rows(tensors, numbers), len(self.outputs[0])
        if self.is_foreach:
            self.job.run_each(self.job.columns(rows), tuple([outs[i::width] for i in range(width)]))
        else:
            self.job.run(rows[0], tuple(outs))

    def _as_promised(self, result: Any, output: abstract.Output) -> Any:
        """Compiled code relies on the strides that it traced, even if its inputs' have changed."""
        if result.dtype is not output.dtype:
            raise RuntimeError(
                f"`{self.job.name}` gave {output.dtype} when it was traced, but now gives "
                f"{result.dtype}; trace it again"
            )
        if result.permute(output.order).is_contiguous():
            return result
        return abstract.empty(output, result.shape, result.device).copy_(result)


class _Sites(dict[str, Site]):
    def __missing__(self, name: str) -> Site:
        return self.setdefault(name, Site(name))


SITES = _Sites()
"""By name. Nothing tells when the last graph that holds one is gone."""

PACKED: ContextVar[list[str] | None] = ContextVar("lanewise sites", default=None)
"""A list that is told the text of each site that is packed, if one is set."""


def pack(
    job: Job, is_foreach: bool, rows: Sequence[Values], outputs: Sequence[Sequence[abstract.Output]]
) -> tuple[str, list[Any], list[Any]]:
    """The name of the site for these rows of values, and its tensors and numbers."""
    tensors: list[Any] = []
    numbers: list[Any] = []
    boxes: dict[int, Any] = {}

    def add(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors.append(value)
            return _TENSOR
        if isinstance(value, torch.SymFloat):
            # The compiler keeps a float symbolic only while it is used in arithmetic on tensors.
            if id(value) not in boxes:
                boxes[id(value)] = torch.ones((), dtype=torch.float64, device="cpu") * value
            tensors.append(boxes[id(value)])
            return _BOXED
        if _is_exact(value):
            numbers.append(value)
            return _NUMBER
        return (bool(value) if isinstance(value, torch.SymBool) else value,)

    sources = [tuple([(x,) if i in job.static else add(x) for i, x in enumerate(y)]) for y in rows]
    promised = tuple([tuple(map(tuple, row)) for row in outputs])
    text = names.write((job, is_foreach, tuple(sources), promised))
    if (packed := PACKED.get()) is not None:
        packed.append(text)
    return f"{job.name.replace(':', '')}: {text}", tensors, numbers


def _is_exact(value: Any) -> bool:
    """Whether it is a number that a graph keeps exactly. A graph takes 0.0 and -0.0 for equal."""
    if type(value) is float:
        return value != 0 and math.isfinite(value)
    return isinstance(value, torch.SymInt) or (type(value) is int and abs(value) < 2**63)
